"""Calls a library's ops and their derivatives from Python, and keeps what they gave."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from opsmith import _core, gradients
from opsmith.codegen.dtypes import ARRAY_DTYPES
from opsmith.codegen.verification import cases, sampling
from opsmith.codegen.verification.backends import REFUSALS, Outcome
from opsmith.codegen.verification.calls import (
    Call,
    blanks_of,
    choices_of,
    elements,
    filled,
    resized,
)
from opsmith.codegen.verification.devices import laid_out
from opsmith.codegen.verification.references import Arguments
from opsmith.codegen.verification.search import Search
from opsmith.codegen.verification.subjects import Schema, Subject
from opsmith.library import Library
from opsmith.overloads import Overload

from .wire import Answer, encode_call

_CALLS, _VALUES = 4, 300
# The side of a square that threads share, with a ragged edge for tiles and vectors.
_LARGE_SIDE = 267


@dataclass(frozen=True)
class Recorded:
    op: str
    # Which call it is, for a report.
    label: str
    request: bytes
    answer: Answer
    # It may add floats up, in an order that depends on the ISA.
    reduces: bool
    # Its values are of moderate size, so that any such order gives much the same.
    is_tame: bool


def record(schema: Path, binary: Path, patterns: Sequence[str] = ()) -> list[Recorded]:
    """Of the ops that match a pattern, or all. Only derivatives that `binary` holds are called."""
    recorder = _Recorder(_Built("recorded", binary, schema))
    for subject in Schema(schema).chosen(patterns):
        recorder.add_op(subject)
    return recorder.calls


class _Built(Library):
    """It never builds a derivative."""

    def _op(self, name: str, overload: str) -> _core.Op:
        if op := _core.find_op(self, os.fsencode(self._binary), name, overload):
            return op
        raise NotImplementedError(name)


@dataclass
class _Recorder:
    library: Library
    calls: list[Recorded] = field(default_factory=list)
    random: sampling.Random = field(default_factory=lambda: np.random.default_rng(0))
    label: str = ""
    is_tame: bool = False

    def add_op(self, subject: Subject) -> None:
        signature = subject.entry.signature
        overload = self.library._overload(signature.name, signature.overload or "")
        if overload.kind == "factory" and not any(r.fill for r in subject.entry.results):
            return  # Its elements are whatever the memory held.

        def ask(arguments: Arguments) -> Outcome:
            try:
                return Outcome(overload.run(overload.bind((), arguments)))
            except REFUSALS as error:
                return Outcome(error=type(error).__name__, message=str(error))

        search = Search(subject, ask, seed=0)
        for choice in choices_of(subject):
            calls = search.calls(choice, _CALLS)
            if overload.kind == "compose":  # C++ callers get PyTorch's promotion, and not NumPy's.
                calls = [call for call in calls if _has_one_float_dtype(call)]
            if calls:
                for case in self._cases(subject, calls):
                    self.label = f"{', '.join(map(str, choice))}, {case.kind}"
                    self.is_tame = case.is_guess or case.kind in ("ordinary values", "large")
                    arguments = overload.bind((), case.arguments)
                    with suppress(*REFUSALS, NotImplementedError):
                        self._add_case(overload, tuple(map(self._in_some_layout, arguments)))

    def _cases(self, subject: Subject, calls: Sequence[Call]) -> Iterator[cases.Case]:
        first = calls[0]
        yield from cases.shaped_cases(subject, calls, self.random, _VALUES // 3)
        if subject.is_elementwise:
            for case in cases.column_cases(subject, first, self.random, _VALUES):
                yield case
            if chooser := subject.entry.variables[0].parameter:
                for dtype in ARRAY_DTYPES:
                    yield cases.Case(f"to {dtype}", {**case.arguments, chooser.name: dtype.name})
        if any(blank.dtype == "float32" for blank in blanks_of(first).values()):
            for size in {n for blank in blanks_of(first).values() for n in blank.shape}:
                first = resized(first, size, _LARGE_SIDE + size) if size > 2 else first
            if elements(first) < 16 * _LARGE_SIDE**2:
                yield cases.Case("large", filled(first, self.random))

    def _in_some_layout(self, value: Any) -> Any:
        if not isinstance(value, np.ndarray) or self.random.random() < 0.5:
            return value
        steps = self.random.choice([1, 1, 2, -1], value.ndim).tolist()
        return laid_out(value, self.random.permutation(value.ndim), steps, offset=1)

    def _add_case(self, overload: Overload, arguments: Sequence[Any]) -> None:
        results = self._call(overload, arguments)
        wanted = [k for k, value in enumerate(arguments) if _is_floating_array(value)]
        if not wanted or gradients.is_traced(overload):
            return

        def noise(model: Any) -> Any:
            if not _is_floating_array(model):
                return None
            return sampling.ordinary(self.random, model.dtype, model.size).reshape(model.shape)

        def zeros_like(models: Sequence[Any]) -> gradients.Zeros:
            return lambda index: np.zeros_like(models[index])

        cotangents, tangents = [*map(noise, results)], [*map(noise, arguments)]
        # Some gradients are then absent.
        wanted = wanted if self.random.random() < 0.7 else wanted[-1:]
        call = self._call
        gradients.pull_back(overload, arguments, cotangents, wanted, call, zeros_like(results))
        gradients.push_forward(overload, arguments, tangents, call, zeros_like(arguments))

    def _call(self, overload: Overload, arguments: Sequence[Any]) -> tuple[Any, ...]:
        given = [
            value.copy() if parameter.mutated and value is not None else value
            for parameter, value in zip(overload.parameters, arguments, strict=True)
        ]
        request = encode_call(overload, given)

        def keep(answer: Answer) -> None:
            if overload.library is self.library:
                traits = _reduces(overload, given), self.is_tame
                self.calls.append(Recorded(overload.name, self.label, request, answer, *traits))

        try:
            results = overload.run(given)
        except (ValueError, IndexError, ZeroDivisionError) as error:
            keep(Answer(str(error)))
            raise
        pairs = zip(overload.results, results, strict=True)
        arrays = [array for result, array in pairs if result.mutates is None]
        arrays += [v for p, v in zip(overload.parameters, given, strict=True) if p.mutated]
        keep(Answer(arrays=[np.array(array) for array in arrays if array is not None]))
        return results


def _has_one_float_dtype(call: Call) -> bool:
    dtypes = {blank.dtype for blank in blanks_of(call).values()}
    return len(dtypes) == 1 and "float" in dtypes.pop()


def _reduces(overload: Overload, arguments: Sequence[Any]) -> bool:
    """An indexed op may for a gradient, and a pointwise one for that of a broadcast argument."""
    if overload.kind == "pointwise" and overload.wanted is not None:
        return len({value.shape for value in arguments if _is_array(value)}) > 1
    if overload.kind == "indexed":
        return overload.wanted is not None
    return overload.kind in ("rowwise", "compose")


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic)


def _is_floating_array(value: Any) -> bool:
    return _is_array(value) and gradients.is_floating(value)
