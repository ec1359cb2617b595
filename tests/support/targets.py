"""Compilers and instruction sets, for tests that build C++ of their own and run it."""

import platform
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from opsmith.codegen.build.toolchain import Toolchain

RUNTIME = Path(__file__).resolve().parents[2] / "runtime"

_AVX2 = ("avx2", "fma", "f16c", "bmi2")
_FEATURES = {
    "baseline": (),
    "avx2": _AVX2,
    "avx512": (*_AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl"),
    "neon": (),
}
_ON_ARM = platform.machine() in ("aarch64", "arm64")


def machine_runs(isa: str) -> bool:
    """Whether this machine runs `isa`, going by the kernel's list of features."""
    if isa in ("baseline", "neon"):
        return isa == "baseline" or _ON_ARM
    cpuinfo = Path("/proc/cpuinfo")
    return cpuinfo.exists() and set(_FEATURES[isa]) <= set(cpuinfo.read_text().split())


@dataclass(frozen=True)
class Target:
    compiler: str
    isa: str

    def __str__(self) -> str:
        return f"{self.compiler}-{self.isa}"

    @property
    def register_bytes(self) -> int:
        return {"avx2": 32, "avx512": 64}.get(self.isa, 16)

    @property
    def _emulated(self) -> bool:
        return self.isa == "neon" and not _ON_ARM

    def toolchain(self) -> Toolchain:
        """It skips the test if the compiler is not installed."""
        if _ON_ARM and self.isa.startswith("avx"):
            pytest.skip(f"no compiler for {self.isa} on this machine")
        command = [self.compiler]
        if self._emulated:
            cross = _require("aarch64-linux-gnu-g++")
            is_clang = self.compiler == "clang++"
            command = [self.compiler, "--target=aarch64-linux-gnu"] if is_clang else [cross]
        _require(command[0])
        return Toolchain.of(command, ["-Werror"])

    def compile(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        """Runs the compiler with the build's flags."""
        flags = (f"-I{RUNTIME}", f"-I{RUNTIME / 'include'}")
        command = self.toolchain().compile_command(*flags, isa=self.isa)
        return subprocess.run([*command, *arguments], capture_output=True, text=True)

    def build_and_run(self, folder: Path, *arguments: str | Path) -> bytes:
        """Builds a program, runs it in `folder` and returns what it printed."""
        if not self._emulated and not machine_runs(self.isa):
            pytest.skip(f"this machine lacks {self.isa}")
        emulator = [_require("qemu-aarch64")] if self._emulated else []
        program = folder / str(self)
        built = self.compile(*arguments, "-o", program, *(["-static"] if emulator else []))
        assert built.returncode == 0, built.stderr
        return subprocess.check_output([*emulator, program], cwd=folder)


def _require(program: str) -> str:
    if shutil.which(program) is None:
        pytest.skip(f"{program} is not installed")
    return program


TARGETS = [Target(compiler, isa) for compiler in ("g++", "clang++") for isa in _FEATURES]
