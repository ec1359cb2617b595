"""A value in high precision, how far a kernel's may be from it, and why that may not hold."""

from __future__ import annotations

import enum
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from mpmath import mp

from ...dtypes import DType, Kind
from ..floats import Exact, format_of

WORKING_BITS = 256
# Beyond 2 to this power a value is infinite, or `exp(exp(x))` would fill the memory.
_MOST_EXPONENT = 1 << 13


class Doubt(enum.Enum):
    """Why a kernel may be further from a value than its bound says."""

    RANGE = "an intermediate overflows or underflows"
    ROUNDING = "rounding can tip a comparison, or swamp an intermediate"
    ORDER = "several positions store to one place"
    NAN_BITS = "the body reads the bits of a NaN"
    BITS = "the body builds a float from the bits of a rounded one; name a 'reference:'"
    NO_VALUE = "the reference has no value"
    UNFINISHED = "the body takes too many steps; narrow the arguments with 'samples:'"
    NO_BOUND = "no 'ulp:' is stated and none can be derived, so half of the digits had to be right"
    SIGN = "a reference cannot see the sign of a zero"
    UNSPECIFIED = "the result is unspecified"

    @property
    def spoils_value(self) -> bool:
        """Whether the value itself is in doubt, and not just the bound."""
        return self not in (Doubt.RANGE, Doubt.ROUNDING, Doubt.NO_BOUND, Doubt.SIGN)

    @property
    def gravity(self) -> int:
        """The graver of two is kept. An overflow is the cause of much doubt about rounding."""
        return 2 if self.spoils_value else int(self is not Doubt.ROUNDING)


class Number(NamedTuple):
    # A bool, an int, or else Exact.
    value: Any
    error: float = 0.0
    doubt: Doubt | None = None

    @property
    def size(self) -> float:
        return abs(float(self.value))

    @property
    def is_finite(self) -> bool:
        return not isinstance(self.value, float) or math.isfinite(self.value)

    def doubting(self, doubt: Doubt | None) -> Number:
        if doubt is None or (self.doubt and self.doubt.gravity >= doubt.gravity):
            return self
        return Number(self.value, self.error, doubt)


def unknown(doubt: Doubt) -> Number:
    return Number(0, 0.0, doubt)


def doubt_among(numbers: Iterable[Number]) -> Doubt | None:
    found = None
    for number in numbers:
        if number.doubt and (found is None or number.doubt.gravity > found.gravity):
            found = number.doubt
    return found


def real(value: Exact) -> Exact:
    """In the one form that arithmetic expects: a float if it is zero or not finite."""
    if isinstance(value, float) and not (value and math.isfinite(value)):
        return value
    if not isinstance(value, mp.mpf):
        value = mp.mpf(value)
    _, digits, exponent, count = value._mpf_
    if not digits:
        return float(value)
    if abs(magnitude := exponent + count) > _MOST_EXPONENT:
        return math.copysign(math.inf if magnitude > 0 else 0.0, mp.sign(value))
    return value


def given(value: float) -> Number:
    """An element of an array, or an argument."""
    return Number(real(value) if isinstance(value, float) else value)


def fits(value: Exact, dtype: DType) -> bool:
    """Whether a float of that dtype holds it exactly."""
    if isinstance(value := real(value), float):
        return True
    form = format_of(dtype.name)
    size = abs(float(value))
    return bool(size <= form.largest and value.exp >= math.frexp(form.spacing(size))[1] - 1)


def rounded(exact: Exact, error: float, dtype: DType) -> Number:
    """The result of one operation, whose operands' errors amount to `error`."""
    value, form = real(exact), format_of(dtype.name)
    if isinstance(value, float) and exact != value and exact == exact:
        return Number(value, 0.0, Doubt.RANGE)
    if not error and fits(value, dtype):
        return Number(value)
    if isinstance(value, float) and value:
        return Number(value)
    size = abs(float(value))
    if not error < math.inf:
        return Number(value, math.inf, Doubt.RANGE if size > form.largest else Doubt.ROUNDING)
    in_range = size + error <= form.largest and (size >= form.smallest_normal or not value)
    half = max(0.5 * form.spacing(size + error), math.ulp(0.0))
    return Number(value, error + half, None if in_range else Doubt.RANGE)


def converted(number: Number, dtype: DType) -> Number:
    """Cast, or stored. A float keeps its digits, and the rounding counts as error."""
    value = number.value
    if dtype.kind is Kind.FLOAT:
        if dtype.name == "float8_e4m3fn" and abs(value) > (
            largest := format_of(dtype.name).largest
        ):
            value = largest if value > 0 else -largest
        return rounded(real(value), number.error, dtype).doubting(number.doubt)
    if isinstance(value, int):
        return Number(dtype.represent(value), 0.0, number.doubt)

    def cast(x: Exact) -> float:
        if dtype.kind is Kind.BOOL or isinstance(x, float):
            return dtype.represent(x)
        return min(max(int(x), dtype.values[0]), dtype.values[-1])

    is_close = number.error and (
        number.size <= number.error
        if dtype.kind is Kind.BOOL
        else cast(real(value - number.error)) != cast(real(value + number.error))
    )
    return Number(cast(value), 0.0, Doubt.ROUNDING if is_close else None).doubting(number.doubt)
