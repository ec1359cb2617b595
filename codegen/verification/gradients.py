"""Holds `opsmith.vjp` and `opsmith.jvp` to the slopes of an op's high-precision reference."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..ir import primitives
from ..ir.nodes import applications
from . import cases, floats, sampling
from .backends import Backend, Outcome, Request
from .calls import Call, Choice
from .floats import Array, is_floating, widen
from .references import Arguments
from .results import DTypeResult, Example, Failure, OpResult
from .slopes import COLUMN, Point, SlopeFinder, Slopes
from .subjects import Subject


class GradientCheck:
    """On the first back end and on GPUs. Each other one would have to compile the derived ops."""

    def __init__(
        self, subject: Subject, backends: Sequence[Backend], op: OpResult, seed: int
    ) -> None:
        self.subject, self.op, self.random = subject, op, np.random.default_rng(seed)
        self.backends = [b for b in backends if b is backends[0] or not b.is_cpu]
        self.points: list[Point] | None = None
        self.finder = SlopeFinder(subject, backends[0], self.random)

    def run(self, calls: Sequence[Call], choice: Choice, found: DTypeResult) -> None:
        if choice[0].size == 1:
            return
        if self.points is None:
            self.points, self.widest = self._points(calls), choice[0].name
        for point in self.points:
            arguments = {name: self._retyped(name, point, choice) for name in point.arguments}
            for backend in self.backends:
                _Comparison(self, point, arguments, backend, found).run()
        is_explained = any("jvp" in gap for gap in self.op.gaps)
        if self.finder.has_seen_floats and not found.gradients and not is_explained:
            self.op.leave_out("gradients: its reference gave no slopes to hold them to")

    def _retyped(self, name: str, point: Point, choice: Choice) -> Any:
        value, sources = point.arguments[name], self.subject.entry.tensor_dtypes
        if not isinstance(value, np.ndarray):
            return choice[0].name if value == self.widest else value
        position = getattr(sources.get(name), "value", None if sources else 0)
        follows = is_floating(value.dtype) and position in range(len(choice))
        return sampling.converted(value, choice[position or 0].name) if follows else value

    def _points(self, calls: Sequence[Call]) -> list[Point]:
        kernels = self.subject.op.kernels[-1:]
        if any(any(applications(k.function.body, primitives.ROUND_TO_NARROW)) for k in kernels):
            self.op.leave_out("gradients: the body rounds to a narrow dtype, which has no slope")
            return []
        return self.finder.points(calls)


@dataclass
class _Comparison:
    check: GradientCheck
    point: Point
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

    def forward(self, name: str, slopes: Slopes, results: Sequence[Array]) -> bool:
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

    def backward(self, name: str, slopes: Slopes, results: Sequence[Array]) -> None:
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
        if self.check.subject.is_elementwise and shape == (COLUMN,):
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
