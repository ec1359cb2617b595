"""Installs what the matrix needs. What cannot be installed is then reported as missing."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

from .targets import FOLDER, ZIG_FOLDER

OLDEST_PYTHON = 11
_ZIG = "ziglang==0.17.1"
# By a program that each holds.
_DEBIAN_PACKAGES = {
    "g++": "g++",
    "clang++": "clang",
    "aarch64-linux-gnu-g++": "g++-aarch64-linux-gnu",
    "qemu-aarch64": "qemu-user",
    "llvm-nm": "llvm",
    "wine": "wine wine64",
}
_PYTHONS = FOLDER / "pythons"


def _run(*command: str | Path) -> bool:
    print("+", *command, flush=True)
    return shutil.which(command[0]) is not None and subprocess.call(command) == 0


def install_compilers() -> None:
    missing = [name for program, name in _DEBIAN_PACKAGES.items() if not shutil.which(program)]
    apt = ["sudo", "apt-get"] if os.geteuid() else ["apt-get"]
    if missing and _run(*apt, "update", "-qq"):
        _run(*apt, "install", "-qqy", "--no-install-recommends", *" ".join(missing).split())
    if not ZIG_FOLDER.exists():
        _run(sys.executable, "-m", "pip", "install", "-q", "--target", ZIG_FOLDER, _ZIG)


def install_pythons() -> None:
    """The newest that conda-forge has, and then each one before it."""

    def create(name: str, requirement: str) -> None:
        if not (_PYTHONS / name).exists():
            where = ("--root-prefix", FOLDER / "mamba", "--prefix", _PYTHONS / name)
            _run("micromamba", "create", "-qy", *where, "-c", "conda-forge", requirement)

    create("newest", "python")
    for minor in range(OLDEST_PYTHON, max(installed_pythons(), default=0)):
        create(f"3.{minor}", f"python=3.{minor}")


def installed_pythons() -> dict[int, Path]:
    """By minor version."""
    programs = _PYTHONS.glob("*/bin/python3.[1-9][0-9]")
    return dict(sorted((int(program.suffix[1:]), program) for program in programs))
