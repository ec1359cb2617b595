"""Installs Opsmith as a user would, with some Python and compiler, and runs tests against that."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from opsmith.codegen.build.ninja import BuildError

from .checkout import CHECKOUT, copy_checkout
from .targets import FOLDER

# What depends on Python's or NumPy's version: the C interfaces, `ast`, argparse and pickle.
INTERFACE_TESTS = (
    "tests/portability/test_interfaces.py",
    "tests/runtime/test_small_calls.py",
    "tests/gradients/test_calls.py",
    "tests/bridges/test_pickling.py",
    "tests/codegen/test_diagnostics.py",
    "tests/authoring/test_check.py",
)
# What depends on the compiler and the instruction set, for the built-in ops.
KERNEL_TESTS = (
    "tests/maths/test_special_values.py",
    "tests/ops/test_moments.py",
    "tests/ops/test_softmax.py",
    "tests/runtime/test_copy.py",
)
_SMALL_REQUIREMENTS = ("pytest", "pytest-xdist")


@dataclass(frozen=True)
class Install:
    python: Path
    # With none, it is that of the checkout's own build, whose objects then serve.
    compiler: str = ""
    # A requirement on NumPy, besides Opsmith's own.
    numpy: str = "numpy"

    @property
    def _source(self) -> Path:
        """Installs with one compiler share it, and so all that has no Python in it."""
        return FOLDER / f"install-{self.compiler or 'default'}" / "source"

    @property
    def _environment(self) -> Path:
        return self._source.with_name(self.python.name)

    def install(self, with_everything: bool) -> str:
        """Gives NumPy's version."""
        self._copy_checkout()
        self._run(self.python, "-m", "venv", self._environment)
        wanted = [".[dev]"] if with_everything else [".", *_SMALL_REQUIREMENTS]
        self._python("-m", "pip", "install", "-q", "--no-compile", *wanted, self.numpy)
        return self._python("-c", "import numpy; print(numpy.__version__)")

    def test(self, tests: Sequence[str], isa: str = "") -> str:
        """Gives pytest's count."""
        return self._python("-m", "pytest", "-q", *tests, OPSMITH_CPU_ISA=isa).splitlines()[-1]

    def _copy_checkout(self) -> None:
        if not self._source.exists():  # ninja keeps those objects that suit the compiler.
            shutil.copytree(CHECKOUT / "generated", self._source / "generated")
        for folder in self._source.iterdir():
            if folder.is_dir() and folder.name != "generated":
                shutil.rmtree(folder)
        copy_checkout(self._source)

    def _python(self, *arguments: str, **settings: str) -> str:
        return self._run(self._environment / "bin" / "python", *arguments, **settings)

    def _run(self, *command: str | Path, **settings: str) -> str:
        settings |= {"CXX": self.compiler, "CXXFLAGS": "-Werror"} if self.compiler else {}
        settings |= {"OPSMITH_CACHE_DIR": str(FOLDER / "cache")}
        finished = subprocess.run(
            command, cwd=self._source, env=os.environ | settings, capture_output=True, text=True
        )
        if finished.returncode:
            raise BuildError(finished.stdout + finished.stderr)
        return finished.stdout.strip()
