"""Runs each row of the matrix, and says how far it got."""

from __future__ import annotations

import enum
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import opsmith
from opsmith.codegen.build.ninja import BuildError
from opsmith.codegen.build.toolchain import Toolchain

from . import assembly, programs
from .installs import INTERFACE_TESTS, KERNEL_TESTS, Install
from .recording import Recorded, record
from .targets import FOLDER, GCC, NATIVE, OLD_PROCESSOR, Runner, Target, is_installed
from .toolchains import OLDEST_PYTHON, installed_pythons
from .wire import Answer

_X86_ISAS = ("baseline", "avx2", "avx512")


class Status(enum.Enum):
    RUN = "run"
    COMPILED = "only compiled"
    NEITHER = "neither"
    FAILED = "FAILED"


@dataclass(frozen=True)
class Row:
    subject: str
    status: Status
    detail: str
    faults: Sequence[str] = ()


def _checked(subject: str, faults: Sequence[str], detail: str) -> Row:
    if faults:
        return Row(subject, Status.FAILED, f"faults: {len(faults)}", faults)
    return Row(subject, Status.RUN, detail)


def machine_lacks(isa: str) -> bool:
    """It is also held to lack what OPSMITH_CPU_ISA rules out."""
    return isa not in _X86_ISAS[: _X86_ISAS.index(opsmith.cpu_isa()) + 1]


def _compiler_name(toolchain: Toolchain) -> str:
    version = subprocess.check_output([*toolchain.compiler, "--version"], text=True)
    major = re.findall(r"(\d+)\.\d+\.\d+", version)[0]
    return f"{'Clang' if 'clang' in version else 'GCC'} {major}"


@dataclass(frozen=True)
class Kernels:
    """One library on each target. What Python gets from GCC's build is the reference."""

    schema: Path
    # That of the highest derivatives.
    order: int
    isas: Sequence[str]
    # By ISA, the first target that ran it, and its answers.
    _first_on: dict[str, tuple[str, list[Answer]]] = field(default_factory=dict)

    def _library(self, target: Target) -> Path:
        toolchain, folder = target.toolchain(), FOLDER / target.name / self.schema.stem
        needed = {*self.isas, opsmith.cpu_isa()} if target is GCC else self.isas
        isas = [isa for isa in toolchain.isas if isa in needed]
        return programs.build_library(toolchain, self.schema, self.order, isas, folder)

    @cached_property
    def calls(self) -> list[Recorded]:
        return record(self.schema, self._library(GCC))

    def rows(self, target: Target) -> Iterator[Row]:
        if not is_installed(target.compiler):
            missing = Path(target.compiler[0]).name
            yield Row(target.system, Status.NEITHER, f"{missing} is not installed")
            return
        toolchain, folder = target.toolchain(), FOLDER / target.name
        subject = f"{target.system}, {_compiler_name(toolchain)}"
        try:
            core = programs.build_core(toolchain, folder / "core")
            replay = programs.build_replay(toolchain, core, folder / "replay")
            program = programs.Program(replay, core, self._library(target))
        except BuildError as error:
            yield Row(subject, Status.FAILED, "the build", [str(error)])
            return
        for isa in toolchain.isas:
            yield self._replayed(f"{subject}, {isa}", program, target.runner, isa)
        if target.runner is NATIVE:
            yield self._replayed(f"{subject}, by default", program, OLD_PROCESSOR, "")
        yield _inspected(f"{subject}, assembly", toolchain, [core, program.library])

    def _replayed(
        self, subject: str, program: programs.Program, runner: Runner | None, isa: str
    ) -> Row:
        if (isa or "baseline") not in self.isas:
            return Row(subject, Status.NEITHER, "left out by --isas")
        if not runner:
            return Row(subject, Status.COMPILED, "linked; nothing here runs it")
        if not is_installed(runner.command):
            return Row(subject, Status.COMPILED, f"{runner.command[0]} is not installed")
        if runner.is_direct and machine_lacks(isa):
            return Row(subject, Status.COMPILED, f"this machine lacks {isa}")
        try:
            answers = program.answers(self.calls, runner, isa)
        except programs.Crash as crash:
            return Row(subject, Status.FAILED, runner.name, [str(crash)])
        first, peers = self._first_on.setdefault(isa or "baseline", (subject, answers))
        reducing = sum(call.reduces for call in self.calls)
        detail = f"{runner.name}: {len(self.calls) - reducing:,} calls with the same bits, and "
        detail += f"{reducing:,} reductions " + ("close" if peers is answers else f"as {first}")
        return _checked(subject, programs.differences(self.calls, answers, peers), detail)


def _inspected(subject: str, toolchain: Toolchain, binaries: Sequence[Path]) -> Row:
    if not is_installed(("llvm-nm",)):
        return Row(subject, Status.NEITHER, "llvm-nm is not installed")
    faults = [fault for binary in binaries for fault in assembly.stray_exports(binary)]
    with tempfile.TemporaryDirectory() as folder:
        for isa in toolchain.isas[1:]:
            faults += assembly.scalarised(toolchain, isa, assembly.vector_cases(isa), Path(folder))
    detail = "no scalar loop, no stray export"
    if toolchain.machine == "x86_64":
        faults += [fault for path in binaries for fault in assembly.avx_in_baseline(path.parent)]
        detail += ", no AVX in the baseline"
    return _checked(subject, faults, detail)


def compiler_rows(compiler: str, all_tests: bool) -> Iterator[Row]:
    """Opsmith installed with this compiler, or else the usual one, and tested on each ISA."""
    if compiler and not is_installed((compiler,)):
        yield Row(f"pip install with {compiler}", Status.NEITHER, "it is not installed")
        return
    toolchain = Toolchain.of([compiler]) if compiler else Toolchain.find()
    subject = f"pip install with {_compiler_name(toolchain)}"
    install = Install(Path(sys.executable), compiler)
    yield from _installed(subject, install, all_tests, KERNEL_TESTS, _X86_ISAS)


def python_rows(all_tests: bool) -> Iterator[Row]:
    pythons = installed_pythons()
    for minor in range(OLDEST_PYTHON, max(pythons, default=OLDEST_PYTHON) + 1):
        if minor not in pythons:
            subject = f"Python 3.{minor}" if pythons else "Other Pythons"
            yield Row(subject, Status.NEITHER, "not installed; that needs micromamba")
            continue
        numpy = "numpy==2.0.*" if minor == OLDEST_PYTHON else "numpy"
        install = Install(pythons[minor], numpy=numpy)
        yield from _installed(f"Python 3.{minor}", install, all_tests, INTERFACE_TESTS, [""])


def _installed(
    subject: str, install: Install, all_tests: bool, some_tests: Sequence[str], isas: Sequence[str]
) -> Iterator[Row]:
    try:
        subject += f", NumPy {install.install(all_tests)}"
    except BuildError as error:
        yield Row(subject, Status.FAILED, "the install", [str(error)])
        return
    tests, which = ((), "all tests") if all_tests else (some_tests, f"{len(some_tests)} test files")
    for isa in isas:
        named = f"{subject}, {isa}" if isa else subject
        if isa and machine_lacks(isa):
            yield Row(named, Status.COMPILED, f"this machine lacks {isa}")
            continue
        try:
            yield Row(named, Status.RUN, f"{which}: {install.test(tests, isa)}")
        except BuildError as error:
            yield Row(named, Status.FAILED, which, [str(error)])
