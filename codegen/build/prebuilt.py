"""Keeps Opsmith's own binaries in the cache.

A package made by `opsmith new` names Opsmith by its source, and pip builds that afresh for each
isolated build. With these it takes seconds, wherever the source was unpacked.
"""

from __future__ import annotations

import json
import sysconfig
from contextlib import suppress
from pathlib import Path

from opsmith.cache import BINARIES, GENERATOR, SIZE, cache_folder, digest, sources_digest
from opsmith.snapshot import BUILT_IN_SCHEMA
from opsmith.system import library_file

from ..schema.reader import read_entries
from ..stubs import render_stub
from .cuda_compiler import requested_nvcc
from .eviction import build_folder, make_room_for
from .folder import RUNTIME, replace_file
from .package import build_package
from .parallel import untyped
from .toolchain import Toolchain

_DIGESTS = ".digests.json"


def provide_binaries(package: Path, reuse: bool) -> None:
    """Puts them in the folder `package`. Where the cache cannot be used, it builds them."""
    key = binaries_key()
    with suppress(OSError, ValueError):
        if reuse and _copy_out(key, package):
            return
    build_package(package)
    with suppress(OSError):
        if key == binaries_key():  # No source has changed during the build.
            keep_binaries(key, package)


def write_stub(package: Path) -> None:
    stub = render_stub([untyped(entry) for entry in read_entries(BUILT_IN_SCHEMA)])
    replace_file(package / "ops.pyi", stub.encode())


def binaries_key() -> list[object]:
    nvcc, toolchain = requested_nvcc(), Toolchain.find()
    sources = sources_digest([*GENERATOR, RUNTIME], BUILT_IN_SCHEMA)
    python = sysconfig.get_config_var("EXT_SUFFIX")
    return [sources, python, toolchain.identity, toolchain.machine, nvcc and nvcc.command]


def keep_binaries(key: list[object], package: Path) -> None:
    folder = cache_folder(key, "opsmith")
    # A checkout may also hold the modules of other Pythons.
    module = package / f"_core{sysconfig.get_config_var('EXT_SUFFIX')}"
    paths = {module, *package.glob(library_file("*"))} - ({*package.glob("_core.*")} - {module})
    contents = {path.name: path.read_bytes() for path in paths}
    with build_folder(folder):
        for name, content in contents.items():
            replace_file(folder / BINARIES / name, content)
        digests = {name: digest(content) for name, content in contents.items()}
        replace_file(folder / _DIGESTS, json.dumps(digests).encode())
        make_room_for(folder)


def _copy_out(key: list[object], package: Path) -> bool:
    folder = cache_folder(key, "opsmith")
    digests = json.loads((folder / _DIGESTS).read_bytes())
    contents = {name: (folder / BINARIES / name).read_bytes() for name in digests}
    if digests != {name: digest(content) for name, content in contents.items()}:
        return False
    for name, content in contents.items():
        replace_file(package / name, content)
    (folder / SIZE).touch()
    return True
