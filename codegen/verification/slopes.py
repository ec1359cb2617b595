"""The slopes of an op's high-precision reference, by finite differences."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from mpmath import mp

from ..dtypes import Kind
from . import sampling
from .backends import Backend, Outcome, Request
from .calls import Blank, Call, as_columns, filled
from .exact.model import expect
from .exact.numbers import WORKING_BITS, Number, real
from .exact.tensors import Tensor
from .floats import Array, is_floating, widen
from .references import Arguments
from .subjects import Subject

# Small enough for float64, and large enough for a reference that only has float64's digits.
_STEP = 2.0**-24
# The elements in an elementwise op's point.
COLUMN = 48
_CALLS = 3
# The most input elements whose slopes are taken, for one tensor of one call.
_MOST_MOVED = 16
_STEPS_FOR_SLOPES = 12_000
# A slope that changes by more than this share over one step has met a corner.
_CORNER = 2.0**-10


@dataclass(frozen=True)
class Slopes:
    """Of every result's elements, laid end to end, as each of a tensor's `places` moves.

    An elementwise op's elements all move at once, in a single row. NaN marks what is unknown.
    """

    places: Array
    central: Array
    # The difference between the two one-sided slopes.
    bend: Array


@dataclass(frozen=True)
class Point:
    call: Call
    # Its floats fit every dtype, so that one set of slopes serves all.
    arguments: Arguments
    shapes: Sequence[tuple[int, ...]]
    # Of the results' elements, for a floor under the tolerance.
    typical: float
    slopes: dict[str, Slopes]


@dataclass
class SlopeFinder:
    subject: Subject
    # Says which calls the op accepts.
    backend: Backend
    random: sampling.Random
    # Whether some call has had floats both going in and coming out.
    has_seen_floats: bool = False

    def points(self, calls: Sequence[Call]) -> list[Point]:
        points: list[Point] = []
        # An elementwise op's calls are cheap, and differ in what matters: their settings.
        for call in calls if self.subject.is_elementwise else calls[:_CALLS]:
            if self._has_stray_zero(call):
                continue
            column = as_columns(call, COLUMN)
            is_column = (
                self.subject.is_elementwise and not self._run(filled(column, self.random)).error
            )
            is_new = not is_column or all(repr(point.call) != repr(column) for point in points)
            if is_new and (point := self._point(column if is_column else call, is_column)):
                points.append(point)
        return points

    def _has_stray_zero(self, call: Call) -> bool:
        """A value may have a limit where a scalar divides by zero, and its derivative none."""
        return any(
            isinstance(call[p.name], float)
            and call[p.name] == 0
            and 0 not in (p.default, *self.subject.domains[p.name].literals)
            for p in self.subject.entry.parameters
        )

    def _run(self, arguments: Arguments) -> Outcome:
        return self.backend.run(Request(self.subject.name, arguments))

    def _point(self, call: Call, is_column: bool) -> Point | None:
        arguments = filled(call, self.random)
        moving = [k for k, v in call.items() if isinstance(v, Blank) and is_floating(v.dtype)]
        for name in moving if is_column else ():
            # Beside the values that were found to give finite results.
            others = sampling.ordinary(
                self.random, call[name].dtype, COLUMN // 2, self.subject.domains[name]
            )
            arguments[name][: len(others)] = others
        arguments |= {name: _coarse(arguments[name]) for name in moving}
        outcome = self._run(arguments)
        if outcome.error or not moving or not any(is_floating(a.dtype) for a in outcome.arrays):
            return None
        self.has_seen_floats = True
        cost = expect(self.subject, arguments).steps if not is_column else 0
        base = self._values(arguments, sum(array.size for array in outcome.arrays))
        count = min(_MOST_MOVED, max(int(_STEPS_FOR_SLOPES / (cost + 1)), 2))
        finite = [abs(float(value)) for value in base if mp.isfinite(value)]
        if not finite:
            return None
        slopes = {
            name: self._slopes(arguments, name, base, None if is_column else count)
            for name in moving
        }
        shapes = [array.shape for array in outcome.arrays]
        return Point(call, arguments, shapes, float(np.median(finite)), slopes)

    def _values(self, arguments: Arguments, count: int) -> list[Any]:
        expected = expect(self.subject, arguments)
        values = [_value(number, tensor) for tensor in expected.results for number in tensor]
        return values if len(values) == count and not expected.faults else [math.nan] * count

    def _slopes(
        self, arguments: Arguments, name: str, base: list[Any], count: int | None
    ) -> Slopes:
        """Of `count` elements, one by one, or else of all at once."""
        is_column = count is None
        tensor = Tensor.of(arguments[name])
        size = len(tensor.numbers)
        places = np.arange(size) if is_column else self.random.permutation(size)[:count]

        def slope(moved: Sequence[int], step: float) -> list[float]:
            numbers = [*tensor.numbers]
            for place in moved:
                numbers[place] = Number(real(mp.fadd(numbers[place].value, step, exact=True)))
            values = self._values({**arguments, name: replace(tensor, numbers=numbers)}, len(base))
            return [
                float((after - before) / step) for before, after in zip(base, values, strict=True)
            ]

        groups = [places.tolist()] if is_column else [[place] for place in places.tolist()]
        with mp.workprec(WORKING_BITS), np.errstate(all="ignore"):
            up, down = (
                np.array([slope(group, step) for group in groups]) for step in (_STEP, -_STEP)
            )
            central, bend = (up + down) / 2, np.abs(up - down)
            central[~(bend <= _CORNER * (np.abs(central) + 2**-8))] = np.nan
        return Slopes(places, central, bend)


def _value(number: Number, tensor: Tensor) -> Any:
    """NaN stands for what is unknown, and 0 for what is no float."""
    if tensor.dtype.kind is not Kind.FLOAT:
        return 0.0
    return math.nan if number.doubt and number.doubt.spoils_value else number.value


def _coarse(values: Array) -> Array:
    """With 8 bits, and none below 2^-12."""
    grid = np.round(widen(values) * 2**12) / 2**12
    return sampling.converted(sampling.converted(grid, "bfloat16"), values.dtype)
