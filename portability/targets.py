"""The compilers and systems of the matrix, and what runs each one's programs on x86-64 Linux."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field

from opsmith.codegen.build.toolchain import Toolchain

from .checkout import CHECKOUT

FOLDER = CHECKOUT / "build" / "portability"
ZIG_FOLDER = FOLDER / "zig"


@dataclass(frozen=True)
class Runner:
    name: str
    command: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    # Whether this machine's own processor runs the instructions.
    is_direct: bool = True


@dataclass(frozen=True)
class Target:
    name: str
    system: str
    compiler: tuple[str, ...]
    # None where nothing here can run its programs.
    runner: Runner | None

    def toolchain(self) -> Toolchain:
        os.environ["ZIG_GLOBAL_CACHE_DIR"] = str(FOLDER / "zig-cache")
        os.environ["ZIG_LOCAL_CACHE_DIR"] = str(FOLDER / "zig-cache")
        return Toolchain.of(self.compiler, ["-Werror"])


def is_installed(command: tuple[str, ...]) -> bool:
    return not command or shutil.which(command[0]) is not None


def _zig(triple: str) -> tuple[str, ...]:
    return str(ZIG_FOLDER / "ziglang" / "zig"), "c++", "-target", triple


NATIVE = Runner("natively")
# It has SSE2 and little more, so a later instruction ends the process.
OLD_PROCESSOR = Runner(
    "under qemu, with no AVX", ("qemu-x86_64", "-cpu", "qemu64"), is_direct=False
)
_QEMU = Runner("under qemu", ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"), is_direct=False)
# Wine reads file names in the locale's encoding.
_WINE_SETTINGS = {"WINEPREFIX": str(FOLDER / "wine"), "WINEDEBUG": "-all", "LC_ALL": "C.UTF-8"}
_WINE = Runner("under Wine", ("wine",), _WINE_SETTINGS)

GCC = Target("gcc", "Linux x86-64", ("g++",), NATIVE)
CLANG = Target("clang", "Linux x86-64", ("clang++",), NATIVE)
TARGETS = (
    GCC,
    CLANG,
    Target("aarch64-gcc", "Linux AArch64", ("aarch64-linux-gnu-g++",), _QEMU),
    Target("aarch64-clang", "Linux AArch64", ("clang++", "--target=aarch64-linux-gnu"), _QEMU),
    Target("windows", "Windows x86-64", _zig("x86_64-windows-gnu"), _WINE),
    Target("macos", "macOS arm64", _zig("aarch64-macos"), None),
)
