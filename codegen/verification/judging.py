"""Holds a call's results to what was expected of them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from mpmath import mp

from ..dtypes import Kind
from . import floats
from .exact.numbers import WORKING_BITS, Doubt, Number
from .exact.tensors import Tensor
from .floats import Array
from .references import Arguments
from .subjects import Subject

# An element this close is right, whatever became of its intermediates.
_HARMLESS_ULP = 4
# The bound is itself computed in floats.
_SLACK = 1 + 2**-20


@dataclass(frozen=True)
class Reading:
    """One element of a result, beside its reference."""

    result: int
    # In C order.
    place: int
    actual: Any
    exact: Any
    # In ULP. For integers, 0 or infinite.
    error: float
    allowed: float
    # Why it was not held to its bound.
    excuse: Doubt | None = None
    # Whether `allowed` is only a last resort.
    is_loose: bool = False

    @property
    def fails(self) -> bool:
        return not self.excuse and self.error > self.allowed

    @property
    def severity(self) -> float:
        return self.error / self.allowed if self.allowed else self.error and math.inf


def readings(
    subject: Subject, arguments: Arguments, expected: Sequence[Tensor], actual: Sequence[Array]
) -> list[Reading]:
    is_scaled = subject.entry.error_scale and any(t.dtype.kind is Kind.FLOAT for t in expected)
    scales = subject.error_scales(arguments) if is_scaled else [np.zeros(t.shape) for t in expected]
    with mp.workprec(WORKING_BITS):
        return [
            Reading(result, place, *reading)
            for result, each in enumerate(zip(expected, actual, scales, strict=True))
            for place, reading in enumerate(_of_result(subject.entry.ulp, *each))
        ]


def _of_result(
    declared: float | None, expected: Tensor, actual: Array, scales: Array
) -> Iterator[tuple[Any, ...]]:
    pairs = [*zip(floats.as_list(actual), expected, strict=True)]
    if expected.dtype.kind is not Kind.FLOAT:
        for found, number in pairs:
            is_right = found == number.value
            is_excused = number.doubt and (number.doubt.spoils_value or not is_right)
            yield (
                found,
                number.value,
                0.0 if is_right else math.inf,
                0.0,
                number.doubt if is_excused else None,
            )
        return
    typical = float(np.median([n.size for _, n in pairs if n.is_finite] or [0.0]))
    for (found, number), scale in zip(pairs, scales.ravel().tolist(), strict=True):
        yield found, number.value, *_of_float(declared, expected, found, number, scale, typical)


def _of_float(
    declared: float | None,
    tensor: Tensor,
    found: float,
    number: Number,
    scale: float,
    typical: float,
) -> tuple[float, float, Doubt | None, bool]:
    form, doubt = floats.format_of(tensor.dtype.name), number.doubt
    if doubt and doubt.spoils_value:
        return 0.0, 0.0, doubt, False
    pair = (abs(found), abs(number.value)) if doubt is Doubt.SIGN else (found, number.value)
    if declared is not None:
        error = floats.ulps(*pair, form, scale)
        allowed = floats.bound_in(tensor.dtype.name, declared)
        terms_overflow = scale > floats.format_of(tensor.dtype.compute.name).largest
        return error, allowed, Doubt.RANGE if terms_overflow and error > allowed else None, False
    if doubt is Doubt.NO_BOUND:
        return floats.ulps(*pair, form, max(scale, typical)), form.epsilon**-0.5, None, True
    error = floats.ulps(*pair, form)
    allowed = _SLACK * number.error / form.spacing(floats.size_of(number.value, form))
    if _HARMLESS_ULP < error <= allowed and number.error >= number.size:
        # The bound vouches for no digit.
        return error, allowed, doubt or Doubt.ROUNDING, False
    if doubt in (Doubt.RANGE, Doubt.ROUNDING):
        if error > (_HARMLESS_ULP if doubt is Doubt.RANGE or allowed == math.inf else allowed):
            return error, allowed, doubt, False
        allowed = max(allowed if allowed < math.inf else 0.0, error)
    return error, allowed, None, False
