"""The steps that build the core, for any system. It has no Python in it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from .folder import RUNTIME
from .ninja import Graph
from .toolchain import Toolchain

CPP_LIBRARY = "libopsmith"
BUILT_INS = "_builtins"


class Core:
    """Its graph, for a build in `folder`, starts with the library that C++ callers use."""

    def __init__(self, toolchain: Toolchain, folder: Path) -> None:
        self.toolchain, self.graph = toolchain, Graph()
        self._runtime = Path(os.path.relpath(RUNTIME, folder)).as_posix()
        self._objects = self.compiled("core", self.command(), "core")
        for isa in toolchain.isas:
            self._objects += self.compiled(f"core_{isa}", self.command(isa=isa), "core/simd")
        built_ins = f'-DOPSMITH_BUILT_INS="{toolchain.library_file(BUILT_INS)}"'
        file = toolchain.library_file(CPP_LIBRARY)
        host = self.compiled("cpp", self.command(built_ins), "cpp")
        self.link("link_cpp", host, file, *toolchain.own_name(file))

    def command(self, *flags: str, isa: str = "baseline") -> list[str]:
        own = (f"-I{self._runtime}/include", f"-I{self._runtime}", "-pthread")
        return self.toolchain.compile_command(*own, *flags, isa=isa)

    def compiled(self, rule: str, command: Sequence[str], folder: str) -> list[str]:
        """The objects of the files in one of the runtime's folders."""
        names = sorted(path.name for path in (RUNTIME / folder).glob("*.cpp"))
        return [
            self.graph.compile(
                rule, command, f"{self._runtime}/{folder}/{name}", f"objects/{rule}/{name}.o"
            )
            for name in names
        ]

    def link(self, rule: str, host: Sequence[str], output: str, *flags: str) -> None:
        command = self.toolchain.link_command(*self.toolchain.exports(f"{self._runtime}/include"))
        # The linker keeps the first copy of an inline function, so the plainest code comes first.
        objects = [*host, *self._objects]
        self.graph.link(rule, command, objects, output, *flags, *self.toolchain.core_libraries)
