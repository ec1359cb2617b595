"""Runs ops on each back end, in a process of its own.

A process has one instruction set for life. And a kernel that crashes or never ends must not take
the report with it.
"""

from __future__ import annotations

import importlib.util
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import opsmith

from ..build.cuda_toolkit import find_gpus
from ..build.ninja import BuildError
from ..build.toolchain import Toolchain
from ..system import ran_out_of_time
from .floats import Array
from .references import Arguments

CUDA, EXECUTOR = "cuda", "host-executor"
# Of processor time, for one call. Differentiating an op takes some of it.
CALL_SECONDS = 10
# What an op raises for a call that it does not take.
REFUSALS = (TypeError, ValueError, IndexError, ZeroDivisionError)


@dataclass(frozen=True)
class Request:
    op: str
    arguments: Arguments
    # Draws the inputs' strides, or else they have C order.
    layout: int | None = None
    # For each result; or by argument.
    cotangents: Sequence[Array | None] | None = None
    tangents: Arguments | None = None
    # The arguments to differentiate by, with `cotangents`.
    wanted: Sequence[str] = ()


@dataclass(frozen=True)
class Outcome:
    # The results, or the gradients.
    arrays: Sequence[Any] = ()
    # Of the results, in elements.
    strides: Sequence[tuple[int, ...]] = ()
    # What was raised, by name.
    error: str = ""
    message: str = ""
    # The inputs that it should have left alone.
    damaged: Sequence[str] = field(default_factory=list)
    # The back end's arrays cannot hold the call's dtypes.
    skipped: bool = False

    @property
    def is_refusal(self) -> bool:
        return self.error in (refusal.__name__ for refusal in REFUSALS)


class Backend:
    def __init__(self, name: str, schema: Path) -> None:
        self.name, self.schema = name, schema
        self._start()

    @property
    def is_cpu(self) -> bool:
        return self.name not in (CUDA, EXECUTOR)

    def _start(self) -> None:
        """It builds the library while other back ends build theirs."""
        self._is_ready = False
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker", self.schema, self.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ({"OPSMITH_CPU_ISA": self.name} if self.is_cpu else {}),
        )

    def _receive(self) -> Outcome:
        assert self._process.stdout
        try:
            outcome: Outcome = pickle.load(self._process.stdout)
        except EOFError:
            status = self._process.wait()
            if ran_out_of_time(status):
                return Outcome(error="Timeout", message=f"it did not end in {CALL_SECONDS} s")
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            return Outcome(error="Crash", message=f"it ended its process ({cause})")
        return outcome

    def run(self, request: Request) -> Outcome:
        if self._process.poll() is not None and self._is_ready:
            self.close()
            self._start()
        if not self._is_ready and (greeting := self._receive()).error:
            raise BuildError(f"the back end {self.name} cannot start: {greeting.message}")
        self._is_ready = True
        assert self._process.stdin
        pickle.dump(request, self._process.stdin)
        self._process.stdin.flush()
        return self._receive()

    def close(self) -> None:
        self._process.terminate()
        with suppress(BrokenPipeError), self._process:
            pass


def cpu_isas() -> list[str]:
    """The one in use, and then those below it."""
    isas = Toolchain.find().isas
    return [*isas[isas.index(opsmith.cpu_isa()) :: -1]]


def why_no_cuda() -> str | None:
    if not find_gpus():
        return "there is no GPU"
    if not any(map(importlib.util.find_spec, ("cupy", "torch"))):
        return "neither CuPy nor PyTorch is installed"
    return None
