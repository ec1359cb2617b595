"""The files of the module that holds a package's ops."""

from __future__ import annotations

import json
from pathlib import Path

from opsmith.snapshot import PACKAGED_ANSWERS, Snapshot

from ..build.portable import STUB, build_portable
from ..build.reuse import read_everything
from ..emit.templates import render
from ..language.library import compile_schema
from ..schema.includes import included_headers
from ..stubs import render_stub


def library_name(module: str) -> str:
    """The package's, where the module is a private part of it."""
    return module.removesuffix("._ops").replace(".", "_")


def built_module(module: str, schema: Path, folder: Path, gradients: int) -> dict[str, bytes]:
    """For a wheel. It builds in `folder`."""
    snapshot = Snapshot(schema)
    # The text goes along, for derivatives of a higher order and GPU kernels that were not built.
    headers = _read_sources(snapshot)
    binary = build_portable(snapshot, folder, gradients, cuda=False, show_progress=True)
    top = snapshot.schema.parent
    opener = render("ops_module.py", name=library_name(module), schema=schema.name, editable=False)
    return {
        **{str(h.relative_to(top)): h.read_bytes() for h in headers if h.is_relative_to(top)},
        "__init__.py": opener.encode(),
        "__init__.pyi": (folder / STUB).read_bytes(),
        binary.name: binary.read_bytes(),
        PACKAGED_ANSWERS: json.dumps(snapshot.answers, sort_keys=True).encode(),
    }


def editable_module(module: str, schema: Path) -> dict[str, bytes]:
    """It loads the schema, so an edit takes effect at the next import."""
    path = str(schema.absolute())
    opener = render("ops_module.py", name=library_name(module), schema=path, editable=True)
    stub = render_stub(compile_schema(schema))
    return {"__init__.py": opener.encode(), "__init__.pyi": stub.encode()}


def source_files(schema: Path) -> list[Path]:
    """All that a build of the schema reads, for an sdist."""
    snapshot = Snapshot(schema)
    headers = _read_sources(snapshot)
    return [*snapshot.files(), *headers]


def _read_sources(snapshot: Snapshot) -> set[Path]:
    """Fills the snapshot, and gives the headers that hand-written kernels have of their own."""
    with snapshot.in_use() as schema:
        entries = read_everything(schema)
    sources = (source.path for entry in entries for source in entry.sources.values())
    return {header for source in sources for header in included_headers(source)}
