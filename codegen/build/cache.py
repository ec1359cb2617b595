"""Builds in the cache, for this machine alone."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from opsmith.cache import (
    BINARIES,
    RECORD,
    Record,
    cache_folder,
    digest,
    find_binary,
    keep_open,
    opsmith_digest,
    schema_folder,
    version_digest,
)
from opsmith.snapshot import Snapshot, read_bytes
from opsmith.system import library_file

from ..emit.library import render_library
from ..ir.op import Op
from .cuda_compiler import requested_nvcc
from .eviction import build_folder, make_room_for
from .folder import replace_file
from .library import LIBRARY, library_project, sources_project
from .reuse import render_reusing
from .toolchain import Toolchain


def build_schema(
    snapshot: Snapshot,
    isa: str,
    derived: tuple[str, str] | None = None,
    *,
    cuda: bool = False,
    show_progress: bool = False,
) -> Path:
    """Builds what is stale of a schema's ops, or of one op `derived` from them, and opens it."""
    folder = schema_folder(snapshot, isa, derived)
    with snapshot.in_use() as schema:
        read_bytes(schema)  # A mistyped path leaves nothing in the cache.
    with build_folder(folder):
        if not cuda and (binary := find_binary(folder, snapshot)):
            return binary  # Another process built it while this one waited.
        version = opsmith_digest()
        with snapshot.in_use() as schema:
            if derived:
                from .selection import derived_op  # Here, so that no `load` pays for it.

                sources = render_library([derived_op(schema, *derived)], [isa])
            else:
                sources = render_reusing(schema, [isa], folder, version)
        toolchain, nvcc = Toolchain.find(), requested_nvcc(cuda)
        commands = [toolchain.compiler, *([nvcc.command[:1]] if nvcc else [])]
        compilers = [(command, version_digest(command)) for command in commands]
        headers = sources_project(sources, toolchain, [isa], nvcc).build(folder, show_progress)
        binary = keep_open(publish(folder))
        op = ".".join(filter(None, derived or ()))
        record = Record(
            str(snapshot.schema), op, binary.name, version, snapshot.answers, compilers, headers
        )
        replace_file(folder / RECORD, json.dumps(record._asdict()).encode())
        return binary


def build_ops(key: Iterable[object], ops: Sequence[Op], isas: Sequence[str]) -> Path:
    """Builds and opens ops that no schema has as they are. Calls with one `key` share objects."""
    folder = cache_folder([*key, *isas], "ops")
    with build_folder(folder):
        library_project(ops, Toolchain.find(), isas, requested_nvcc()).build(folder)
        return keep_open(publish(folder))


def publish(folder: Path) -> Path:
    """Names the binary by its content, since a process opens any one path only once."""
    content = (folder / LIBRARY).read_bytes()
    binary = folder / BINARIES / library_file(digest(content))
    replace_file(binary, content)
    for older in binary.parent.iterdir():
        if older != binary:
            with suppress(PermissionError):  # Windows keeps a library that a process has open.
                older.unlink()
    make_room_for(folder)
    return binary
