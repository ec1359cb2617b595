"""Enters the readings of one call into an op's result."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .cases import Case
from .exact.numbers import Doubt
from .floats import Array, view_at, widen
from .judging import Reading
from .results import DTypeResult, Example, Failure, OpResult, Worst
from .subjects import Subject

# These are conventions or plain absences, and no news to an author.
_UNREMARKABLE = (Doubt.UNSPECIFIED, Doubt.NAN_BITS)


@dataclass(frozen=True)
class Recorder:
    subject: Subject
    case: Case
    results: Sequence[Array]

    def errors(self, readings: Sequence[Reading], backend: str, found: DTypeResult) -> None:
        judged = [reading for reading in readings if not reading.excuse]
        if failing := [reading for reading in judged if reading.fails]:
            worst = max(failing, key=lambda reading: reading.severity)
            amount = f"{worst.error:.3g} ULP off, where {worst.allowed:.3g} is allowed"
            message = f"with {self.case.kind}, a result is "
            message += amount if worst.error < math.inf else "wrong"
            found.fail("value", Failure(backend, message, self.example(worst), worst.severity))
        if judged:
            worst = max(judged, key=lambda reading: reading.error)
            if not found.worst or worst.error > found.worst.error:
                found.worst = Worst(worst.error, worst.allowed, self.example(worst))

    def counts(self, readings: Sequence[Reading], op: OpResult, found: DTypeResult) -> None:
        judged = [reading for reading in readings if not reading.excuse]
        found.compared += len(judged)
        found.points += self._points(judged)
        for reading in readings:
            if reading.is_loose:
                op.leave_out(f"to the last digits, since {Doubt.NO_BOUND.value}", 1)
            elif reading.excuse and reading.excuse not in _UNREMARKABLE:
                what = f"where {reading.excuse.value}"
                is_shown = what not in op.gaps and not reading.excuse.spoils_value
                op.leave_out(what, 1, self.example(reading) if is_shown else None)

    def _points(self, readings: Sequence[Reading]) -> list[tuple[float, float]]:
        """Each error, with the first input's element at the same place, or else its largest."""
        given = self.case.arguments.values()
        if not (arrays := [v for v in given if isinstance(v, np.ndarray) and v.size]):
            return []
        x = widen(arrays[0]).ravel()
        largest = x[np.argmax(np.nan_to_num(np.abs(x)))]
        return [
            (x[r.place] if self.results[r.result].shape == arrays[0].shape else largest, r.error)
            for r in readings
        ]

    def example(self, reading: Reading) -> Example:
        name = self.subject.entry.results[reading.result].name
        shape, arguments = self.results[reading.result].shape, self.case.arguments
        index = tuple(map(int, np.unravel_index(reading.place, shape)))
        if not self.subject.is_elementwise:
            element = f"{name}{list(index)}" if index else name
            return Example(arguments, element, reading.actual, reading.exact)
        at_index = {
            key: view_at(np.broadcast_to(v, shape), index) if isinstance(v, np.ndarray) else v
            for key, v in arguments.items()
        }
        return Example(at_index, name, reading.actual, reading.exact)
