"""Lays out and builds a library: a shared object with no Python in it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from opsmith.system import library_file

from ..emit.library import LibrarySources, OpSources, render_library
from ..ir.op import Op
from .bundles import bundle
from .cuda_compiler import CudaCompiler
from .folder import runtime_files, write_files
from .ledger import run_checked
from .ninja import Graph
from .toolchain import Toolchain

STEM = "library"
# For this machine. A cross compiler may give its own another suffix.
LIBRARY = library_file(STEM)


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
    sources: LibrarySources,
    toolchain: Toolchain,
    isas: Sequence[str],
    cuda: CudaCompiler | None,
    *,
    bundled: bool = False,
) -> Project:
    """A `bundled` library builds sooner as a whole, but takes longer after an edit to one op."""
    files, graph = sources.files(), Graph()
    objects = cuda.add_module(graph, files, sources.ops, True, bundled) if cuda else []

    def units(ops: Sequence[OpSources], folder: str, header: str) -> list[str]:
        families = {f"{folder}/{op.slug}.cpp": op.family for op in ops}
        if not bundled:
            return [*families]
        bundles = bundle(families, f"{folder}_{{}}.cpp", header)
        files.update(bundles)
        return [*bundles]

    def add(rule: str, command: Sequence[str], names: Sequence[str], folder: str) -> None:
        objects.extend(graph.compile(rule, command, name, f"{folder}/{name}.o") for name in names)

    # The linker keeps the first copy of an inline function, so the plainest code must come first.
    tables = [*units(sources.ops, "ops", "compose.h"), "library.cpp"]
    add("table", toolchain.compile_command("-Iinclude"), tables, "objects")
    on_cpu = [op for op in sources.ops if op.cpu]
    written = {op.slug: own for op in on_cpu if (own := op.op.entry.sources.get("cpu"))}
    rendered = [op for op in on_cpu if op.slug not in written]
    kernels = units(rendered, "cpu", "cpu_lanes.h")
    for isa in isas:
        # The baseline has no speed target.
        level = ["-O1"] if isa == "baseline" else []
        command = toolchain.compile_command("-Iinclude", *level, isa=isa)
        add(f"kernels_{isa}", command, kernels, f"objects/{isa}")
        for slug, own in written.items():
            # Its text is rendered into the build folder, but its headers stay beside it.
            beside = f"-iquote{own.path.resolve().parent}"
            command = toolchain.compile_command("-Iinclude", beside, isa=isa)
            add(f"kernels_{isa}_{slug}", command, [f"cpu/{slug}.cpp"], f"objects/{isa}")
    libraries = cuda.libraries if cuda else ()
    binary, command = (
        toolchain.library_file(STEM),
        toolchain.link_command(*toolchain.exports("include")),
    )
    graph.link("link_library", command, objects, binary, *libraries)
    return Project({**files, **runtime_files("include")}, graph)
