"""The commands that compile and link `.cu` files, and their steps in a build graph."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..emit.library import OpSources
from ..emit.templates import render
from .bundles import bundle
from .cuda_toolkit import choose_architectures, find_toolkit
from .folder import runtime_files
from .ninja import Graph
from .toolchain import Toolchain

_FLAGS = ("-std=c++17", "-O2", "-Xcompiler=-fPIC,-fvisibility=hidden,-Wall,-Wextra")
# Every operation rounds as written, in kernels and in the host code that works out their uniforms.
_NUMERICS = ("-fmad=false", "-ftz=false", "-prec-div=true", "-prec-sqrt=true")
_HOST_NUMERICS = "-Xcompiler=-ffp-contract=off"


@dataclass(frozen=True)
class CudaCompiler:
    # Says what the code is for, in the names of cache folders.
    target: str
    toolchain: Toolchain
    command: tuple[str, ...]
    # They follow the objects in a link.
    libraries: tuple[str, ...]

    def compile(self, graph: Graph, source: str, folder: Path | None = None) -> str:
        """A hand-written kernel can include files from its own `folder`."""
        command = [*self.command, "-Iinclude", *([f"-I{folder.absolute()}"] if folder else [])]
        rule = f"cuda_{Path(source).stem}" if folder else "cuda"
        return graph.compile(rule, command, source, f"objects/{source}.o")

    def add_module(
        self,
        graph: Graph,
        files: dict[str, str],
        ops: Sequence[OpSources],
        services: bool,
        bundled: bool = False,
    ) -> list[str]:
        """Adds the files and steps of a CUDA table to a project's, and gives their objects."""
        named = {f"cuda/{op.slug}.cu": op for op in ops if op.cuda}
        written = {name: op.op.entry.sources.get("cuda") for name, op in named.items()}
        folders = {name: source.path.parent for name, source in written.items() if source}
        families = {name: op.family for name, op in named.items() if bundled and not written[name]}
        # The services are first, since they take longest.
        sources = runtime_files("cuda", "*.cu*", "services") if services else {}
        sources |= {name: op.cuda or "" for name, op in named.items()}
        sources |= bundle(families, "cuda_{}.cu", "body.h")
        table, slugs = "cuda_module.cpp", [op.slug for op in named.values()]
        files |= {**sources, table: render(table, slugs=slugs, services=services)}
        units = [name for name in sources if name.endswith(".cu") and name not in families]
        command = self.toolchain.compile_command("-Iinclude")
        return [
            *(self.compile(graph, name, folders.get(name)) for name in units),
            graph.compile("cuda_table", command, table, f"objects/{table}.o"),
        ]


def nvcc(architectures: Sequence[int] = ()) -> CudaCompiler:
    """By default it builds for OPSMITH_CUDA_ARCHS, or else for this machine's GPUs."""
    toolkit, toolchain = find_toolkit(), Toolchain.find()
    architectures = architectures or choose_architectures(toolkit)
    # nvcc takes one program, so it gets the compiler without a launcher or flags.
    program = [word for word in toolchain.compiler if not word.startswith("-")][-1]
    command = (
        *(str(toolkit.nvcc), "-ccbin", os.environ.get("NVCC_CCBIN") or program),
        *(*_FLAGS, *_NUMERICS, _HOST_NUMERICS, *toolkit.code_flags(architectures)),
        # In every command, so that a new compiler rebuilds.
        f"-DOPSMITH_COMPILER_{toolchain.identity}_{'_'.join(map(str, toolkit.version))}",
    )
    # Linked statically, so that the binary loads where there is no driver.
    libraries = (str(toolkit.static_runtime), "-ldl", "-lrt", "-pthread")
    return CudaCompiler("-".join(f"sm_{n}" for n in architectures), toolchain, command, libraries)


def requested_nvcc(asked: bool = False) -> CudaCompiler | None:
    """The compiler, if libraries are to hold their CUDA kernels from the start."""
    return nvcc() if asked or os.environ.get("OPSMITH_CUDA_ARCHS", "").strip() else None
