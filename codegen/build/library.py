"""Lays out and builds a library: a shared object with no Python in it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import filelock

from opsmith.cache import cache_root as cache_root

from ..cuda.compiler import CudaCompiler
from ..emit.library import LibrarySources, render_library
from ..ir.op import Op
from .folder import LOCK, runtime_files, write_files
from .ledger import run_checked
from .ninja import Graph
from .toolchain import Toolchain

LIBRARY = "library.so"


@dataclass
class Project:
    """The files of a build folder, and the steps that build them."""

    files: dict[str, str]
    graph: Graph

    def write(self, folder: Path) -> list[str]:
        return write_files(folder, {**self.files, "build.ninja": self.graph.text()})

    def build(self, folder: Path, show_progress: bool = False) -> dict[str, str]:
        """Builds what is stale or damaged, and gives the digests of the outside headers it read."""
        self.write(folder)
        return run_checked(folder, self.files, show_progress)


def library_project(
    ops: Sequence[Op], toolchain: Toolchain, isas: Sequence[str], cuda: CudaCompiler | None = None
) -> Project:
    return sources_project(render_library(ops, isas), toolchain, isas, cuda)


def sources_project(
    sources: LibrarySources, toolchain: Toolchain, isas: Sequence[str], cuda: CudaCompiler | None
) -> Project:
    files, graph = sources.files(), Graph()
    objects = cuda.add_module(graph, files, sources.ops, services=True) if cuda else []
    for isa in isas:
        for op in (op for op in sources.ops if op.cpu):
            name, rule, flags = f"cpu/{op.slug}.cpp", f"kernels_{isa}", ["-Iinclude"]
            if own := op.op.entry.sources.get("cpu"):
                # Its text is rendered into the build folder, but its headers stay beside it.
                rule, flags = f"{rule}_{op.slug}", [*flags, f"-iquote{own.path.resolve().parent}"]
            command = toolchain.compile_command(*flags, isa=isa)
            objects.append(graph.compile(rule, command, name, f"objects/{isa}/{name}.o"))
    command = toolchain.compile_command("-Iinclude")
    objects += [
        graph.compile("table", command, name, f"objects/{name}.o")
        for name in files
        if name.startswith("ops/") or name == "library.cpp"
    ]
    libraries = cuda.libraries if cuda else ()
    graph.link("link_library", toolchain.link_command(), objects, LIBRARY, *libraries)
    return Project({**files, **runtime_files("include")}, graph)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Creates a build folder, and keeps other builds out. The lock dies with its holder."""
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / LOCK):
        yield
