"""Holds `opsmith.vjp` and `opsmith.jvp` to the slopes of an op's high-precision reference."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from mpmath import mp

from ..dtypes import Kind
from ..ir import primitives
from ..ir.nodes import applications
from . import cases, floats, sampling
from .backends import Backend, Outcome, Request
from .calls import Blank, Call, Choice, filled
from .exact.model import expect
from .exact.numbers import WORKING_BITS, Number, real
from .exact.tensors import Tensor
from .floats import Array, is_floating, widen
from .references import Arguments
from .results import DTypeResult, Example, Failure, OpResult
from .subjects import Subject

# Small enough for float64, and large enough for a reference that only has float64's digits.
_STEP = 2.0**-24
_COLUMN = 48
_CALLS = 3
# The most input elements whose slopes are taken, for one tensor of one call.
_MOST_MOVED = 16
_STEPS_FOR_SLOPES = 12_000
# A slope that changes by more than this share over one step has met a corner.
_CORNER = 2.0**-10


@dataclass(frozen=True)
class _Slopes:
    """Of every result's elements, laid end to end, as each of a tensor's `places` moves.

    An elementwise op's elements all move at once, in a single row. NaN marks what is unknown.
    """

    places: Array
    central: Array
    # The difference between the two one-sided slopes.
    bend: Array


@dataclass(frozen=True)
class _Point:
    call: Call
    # Its floats fit every dtype, so that one set of slopes serves all.
    arguments: Arguments
    shapes: Sequence[tuple[int, ...]]
    # Of the results' elements, for a floor under the tolerance.
    typical: float
    slopes: dict[str, _Slopes]


class GradientCheck:
    """On the first back end and on GPUs. Each other one would have to compile the derived ops."""

    def __init__(
        self, subject: Subject, backends: Sequence[Backend], op: OpResult, seed: int
    ) -> None:
        self.subject, self.op, self.random = subject, op, np.random.default_rng(seed)
        self.backends = [b for b in backends if b is backends[0] or not b.is_cpu]
        self.points: list[_Point] | None = None
        # Whether some call has floats both going in and coming out.
        self.is_expected = False

    def run(self, calls: Sequence[Call], choice: Choice, found: DTypeResult) -> None:
        if choice[0].size == 1:
            return
        if self.points is None:
            self.points, self.widest = self._points(calls), choice[0].name
        for point in self.points:
            arguments = {name: self._retyped(name, point, choice) for name in point.arguments}
            for backend in self.backends:
                _Comparison(self, point, arguments, backend, found).run()
        if (
            self.is_expected
            and not found.gradients
            and not any("jvp" in gap for gap in self.op.gaps)
        ):
            self.op.leave_out("gradients: its reference gave no slopes to hold them to")

    def _retyped(self, name: str, point: _Point, choice: Choice) -> Any:
        value, sources = point.arguments[name], self.subject.entry.tensor_dtypes
        if not isinstance(value, np.ndarray):
            return choice[0].name if value == self.widest else value
        position = getattr(sources.get(name), "value", None if sources else 0)
        follows = is_floating(value.dtype) and position in range(len(choice))
        return sampling.converted(value, choice[position or 0].name) if follows else value

    def _points(self, calls: Sequence[Call]) -> list[_Point]:
        points: list[_Point] = []
        kernels = self.subject.op.kernels[-1:]
        if any(any(applications(k.function.body, primitives.ROUND_TO_NARROW)) for k in kernels):
            self.op.leave_out("gradients: the body rounds to a narrow dtype, which has no slope")
            return points
        # An elementwise op's calls are cheap, and differ in what matters: their settings.
        for call in calls if self.subject.is_elementwise else calls[:_CALLS]:
            if self._has_stray_zero(call):
                continue
            column = cases.as_columns(call, _COLUMN)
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
        return self.backends[0].run(Request(self.subject.name, arguments))

    def _point(self, call: Call, is_column: bool) -> _Point | None:
        arguments = filled(call, self.random)
        moving = [k for k, v in call.items() if isinstance(v, Blank) and is_floating(v.dtype)]
        for name in moving if is_column else ():
            # Beside the values that were found to give finite results.
            others = sampling.ordinary(
                self.random, call[name].dtype, _COLUMN // 2, self.subject.domains[name]
            )
            arguments[name][: len(others)] = others
        arguments |= {name: _coarse(arguments[name]) for name in moving}
        outcome = self._run(arguments)
        if outcome.error or not moving or not any(is_floating(a.dtype) for a in outcome.arrays):
            return None
        self.is_expected = True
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
        return _Point(call, arguments, shapes, float(np.median(finite)), slopes)

    def _values(self, arguments: Arguments, count: int) -> list[Any]:
        """NaN stands for what is unknown, and 0 for what is no float."""
        expected = expect(self.subject, arguments)
        values = [
            (math.nan if n.doubt and n.doubt.spoils_value else n.value)
            if t.dtype.kind is Kind.FLOAT
            else 0.0
            for t in expected.results
            for n in t
        ]
        return values if len(values) == count and not expected.faults else [math.nan] * count

    def _slopes(
        self, arguments: Arguments, name: str, base: list[Any], count: int | None
    ) -> _Slopes:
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
        return _Slopes(places, central, bend)


def _coarse(values: Array) -> Array:
    """With 8 bits, and none below 2^-12."""
    grid = np.round(widen(values) * 2**12) / 2**12
    return sampling.converted(sampling.converted(grid, "bfloat16"), values.dtype)


@dataclass
class _Comparison:
    check: GradientCheck
    point: _Point
    arguments: Arguments
    backend: Backend
    found: DTypeResult

    def ask(self, **request: Any) -> Outcome:
        self.found.calls += 1
        return self.backend.run(Request(self.check.subject.name, self.arguments, **request))

    def weights(self, shape: tuple[int, ...], dtype: Any) -> Array:
        return sampling.converted(self.check.random.choice([-1.5, -1, 0.5, 0.75, 2], shape), dtype)

    def run(self) -> None:
        results = self.ask().arrays
        if [array.shape for array in results] != [*self.point.shapes]:
            return
        for name, slopes in self.point.slopes.items():
            if self.forward(name, slopes, results):
                self.backward(name, slopes, results)

    def forward(self, name: str, slopes: _Slopes, results: Sequence[Array]) -> bool:
        """Gives whether the op has this derivative."""
        argument = self.arguments[name]
        tangent, moved = np.zeros_like(argument), self.weights(slopes.places.shape, argument.dtype)
        tangent.flat[slopes.places] = moved
        outcome = self.ask(tangents={name: tangent})
        if not self.has_answer("jvp", name, outcome):
            return False
        weights = widen(moved)[:, None]
        if len(slopes.central) < len(slopes.places):
            weights = np.tile(widen(moved), len(results))[None, :]
        actual = [
            np.zeros(result.size) if array is None else widen(array).ravel()
            for array, result in zip(outcome.arrays, results, strict=True)
        ]
        labels = [
            (result.name, array.shape, place)
            for result, array in zip(self.check.subject.entry.results, results, strict=True)
            for place in range(array.size)
        ]
        terms = slopes.central * weights, slopes.bend * np.abs(weights)
        self.compare(
            f"jvp along '{name}'",
            np.concatenate(actual),
            *terms,
            labels,
            results,
            {"tangent": tangent},
        )
        return True

    def backward(self, name: str, slopes: _Slopes, results: Sequence[Array]) -> None:
        cotangents = [
            self.weights(r.shape, r.dtype) if is_floating(r.dtype) else None for r in results
        ]
        outcome = self.ask(cotangents=cotangents, wanted=[name])
        if not self.has_answer("vjp", name, outcome):
            return
        weights = np.concatenate(
            [
                np.zeros(r.size) if c is None else widen(c).ravel()
                for c, r in zip(cotangents, results, strict=True)
            ]
        )
        terms = [
            (x * w).T.reshape(-1, len(slopes.places))
            for x, w in ((slopes.central, weights), (slopes.bend, np.abs(weights)))
        ]
        (gradient,), shape = outcome.arrays, self.arguments[name].shape
        actual = (
            np.zeros(len(slopes.places))
            if gradient is None
            else widen(gradient).ravel()[slopes.places]
        )
        labels = [(name, shape, place) for place in slopes.places.tolist()]
        self.compare(
            f"vjp for '{name}'",
            actual,
            terms[0],
            terms[1],
            labels,
            results,
            {"cotangent": cotangents[0]},
        )

    def has_answer(self, mode: str, name: str, outcome: Outcome) -> bool:
        if outcome.error == "NotImplementedError":
            self.check.op.leave_out(f"the {mode} for '{name}': {outcome.message}")
        elif outcome.error:
            message = f"its {mode} for '{name}' failed with {outcome.error}: {outcome.message}"
            self.found.fail(
                "gradient", Failure(self.backend.name, message, Example(self.arguments))
            )
        return not outcome.error and not outcome.skipped

    def compare(
        self,
        what: str,
        actual: Array,
        terms: Array,
        bends: Array,
        labels: Sequence[tuple[str, tuple[int, ...], int]],
        results: Sequence[Array],
        weights: Arguments,
    ) -> None:
        """Each element is the sum of a column of terms, and must have half of its digits right."""
        arrays = [*results, *(v for v in self.arguments.values() if isinstance(v, np.ndarray))]
        forms = [floats.format_of(a.dtype) for a in arrays if is_floating(a.dtype)]
        expected, sizes = terms.sum(0), np.abs(terms).sum(0)
        known = np.flatnonzero(sizes < min(form.largest for form in forms))
        if not len(known):
            return
        floor = np.median(sizes[known]) + self.point.typical / 16
        digits = math.sqrt(max(form.epsilon for form in forms))
        allowed = (
            digits * (sizes[known] + floor)
            + bends.sum(0)[known]
            + max(f.smallest_normal for f in forms)
        )
        ratios = np.nan_to_num(np.abs(actual[known] - expected[known]) / allowed, nan=np.inf)
        self.found.gradients += len(known)
        if ratios.max() <= 1:
            return
        place = int(known[ratios.argmax()])
        name, shape, flat = labels[place]
        shown, index = {**self.arguments, **weights}, list(map(int, np.unravel_index(flat, shape)))
        if self.check.subject.is_elementwise and shape == (_COLUMN,):
            shown, index = dict(cases.taken(shown, (flat, ...))), []
        example = Example(
            shown,
            f"the derivative at {name}{index or ''}",
            float(actual[place]),
            float(expected[place]),
        )
        message = f"its {what} is not the slope of its reference"
        self.found.fail(
            "gradient", Failure(self.backend.name, message, example, float(ratios.max()))
        )
