"""The C++ compiler, and the flags for each instruction set."""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from opsmith.system import library_file

from ..system import join_command, split_command
from .ninja import BuildError

_AVX2 = ("-mavx2", "-mfma", "-mf16c", "-mbmi2")
_ISA_FLAGS = {
    "baseline": (),
    "avx2": _AVX2,
    "avx512": (*_AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"),
    "neon": (),
}
_ISAS_BY_MACHINE = {
    "x86_64": ("baseline", "avx2", "avx512"),
    "aarch64": ("baseline", "neon"),
    "arm64": ("baseline", "neon"),
}
# By a part of the compiler's target triple, the name that `sys.platform` gives its system.
_SYSTEMS = {"darwin|macos": "darwin", "windows|mingw": "win32"}
_FLAGS = ("-std=c++17", "-O2", "-fPIC", "-fvisibility=hidden", "-Wall", "-Wextra")
# They follow CXXFLAGS, so that nothing there can change a result's bits.
_NUMERICS = ("-fno-fast-math", "-ffp-contract=off", "-fno-math-errno")
# Linked with fast maths, a library makes the whole process flush subnormals when it is loaded.
_LINK_NUMERICS = ("-O2", "-fno-fast-math", "-fno-unsafe-math-optimizations")


@dataclass(frozen=True)
class Toolchain:
    compiler: tuple[str, ...]
    user_flags: tuple[str, ...]
    # What it builds for, which need not be what it runs on.
    machine: str
    system: str
    # Of the compiler's version. It is in every command, so that a new compiler rebuilds.
    identity: str

    @staticmethod
    def find() -> Toolchain:
        return Toolchain.of(_words("CXX") or ("c++",), _words("CXXFLAGS"))

    @staticmethod
    def of(command: Sequence[str], flags: Sequence[str] = ()) -> Toolchain:
        program = Path(command[0])
        # ninja runs in another folder.
        compiler = (
            str(program if program.name == command[0] else program.absolute()),
            *command[1:],
        )
        version, triple = (_ask(compiler, flag) for flag in ("--version", "-dumpmachine"))
        system = next((name for part, name in _SYSTEMS.items() if re.search(part, triple)), "linux")
        identity = hashlib.sha256(version.encode()).hexdigest()[:12]
        return Toolchain(compiler, tuple(flags), triple.split("-")[0], system, identity)

    @property
    def isas(self) -> tuple[str, ...]:
        return _ISAS_BY_MACHINE.get(self.machine, ("baseline",))

    def compile_command(self, *flags: str, isa: str = "baseline") -> list[str]:
        return [
            *self.compiler,
            *_FLAGS,
            *self.user_flags,
            *_NUMERICS,
            *_ISA_FLAGS[isa],
            f"-DOPSMITH_TARGET={isa}",
            f"-DOPSMITH_COMPILER_{self.identity}",
            *flags,
        ]

    def link_command(self, *flags: str) -> list[str]:
        return [*self.compiler, "-shared", *_words("LDFLAGS"), *_LINK_NUMERICS, *flags]

    def library_file(self, stem: str) -> str:
        return library_file(stem, self.system)

    def exports(self, include: str) -> list[str]:
        """The flags that export only what is marked OPSMITH_EXPORT, given the headers' folder."""
        script = f"-Wl,--version-script={include}/opsmith/exports.map"
        return [script] if self.system == "linux" else []

    def own_name(self, file: str) -> list[str]:
        """The flags by which programs that link to a library look for it on their search path."""
        flags = {"linux": [f"-Wl,-soname,{file}"], "darwin": [f"-Wl,-install_name,@rpath/{file}"]}
        return flags.get(self.system, [])

    @property
    def core_libraries(self) -> list[str]:
        """For threads, and for opening other libraries."""
        return ["-pthread", "-ldl"] if self.system == "linux" else []

    @property
    def python_libraries(self) -> list[str]:
        """For a module, which gets Python's own symbols from the interpreter that imports it."""
        if self.system == "win32":
            folder = Path(sys.base_prefix, "libs")
            return [f"-L{folder}", f"-lpython{sysconfig.get_config_var('VERSION')}"]
        return ["-undefined", "dynamic_lookup"] if self.system == "darwin" else []


def _words(variable: str) -> tuple[str, ...]:
    try:
        return tuple(split_command(os.environ.get(variable, "")))
    except ValueError as error:
        raise BuildError(f"cannot read {variable}: {error}") from None


def _ask(compiler: tuple[str, ...], flag: str) -> str:
    try:
        return subprocess.check_output([*compiler, flag], errors="replace")
    except (OSError, subprocess.CalledProcessError):
        raise BuildError(
            f"the C++ compiler '{join_command(compiler)}' does not run; "
            "install g++ or clang++, or name one in CXX"
        ) from None
