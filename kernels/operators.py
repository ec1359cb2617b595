"""The small functions that every body needs: tests, signs, extremes and choices."""

from .floats import SIGN_BIT
from .primitives import (
    cast,
    derivative,
    dtype_of,
    float32,
    float64,
    from_bits,
    greater,
    inf,
    lesser,
    to_bits,
)


def is_floating(x: int | float) -> bool:
    """Known when the kernel is generated, so that an `if` on it leaves only one branch."""
    return dtype_of(x) in (float32, float64)


def isnan(x: float) -> bool:
    return x != x


def isinf(x: float) -> bool:
    return abs(x) == inf


def isfinite(x: float) -> bool:
    return abs(x) < inf


def signbit(x: float) -> bool:
    return to_bits(x) < 0


@derivative(
    magnitude=lambda magnitude, result: (
        0.0 if magnitude == 0.0 else 1.0 if magnitude == result else -1.0
    ),
    sign=lambda: 0.0,
)
def copysign(magnitude: float, sign: float) -> float:
    return from_bits((to_bits(magnitude) & ~SIGN_BIT) | (to_bits(sign) & SIGN_BIT))


@derivative(a=lambda: 0.5, b=lambda: 0.5)
def _tie(a: float, b: float, negative_zero: bool) -> float:
    """One of two equal numbers, which share the gradient."""
    return from_bits(to_bits(a) | to_bits(b) if negative_zero else to_bits(a) & to_bits(b))


def maximum(a: int | float, b: int | float) -> float:
    larger = greater(a, b)
    if not is_floating(larger):
        return larger
    a, b = cast(a, dtype_of(larger)), cast(b, dtype_of(larger))
    if a == b:
        return _tie(a, b, False)
    return a if isnan(a) else larger


def minimum(a: int | float, b: int | float) -> float:
    smaller = lesser(a, b)
    if not is_floating(smaller):
        return smaller
    a, b = cast(a, dtype_of(smaller)), cast(b, dtype_of(smaller))
    if a == b:
        return _tie(a, b, True)
    return a if isnan(a) else smaller


def at_least(x: int | float, low: int | float) -> float:
    """Unlike `maximum` it keeps x at a tie: the sign of its zero, and all of the gradient."""
    return low if low != low else greater(low, x)


def at_most(x: int | float, high: int | float) -> float:
    return high if high != high else lesser(high, x)


def clamp(x: int | float, low: int | float, high: int | float) -> float:
    return at_most(at_least(x, low), high)


def sign(x: int | float) -> float:
    unit: float = cast(1 if x > 0 else -1 if x < 0 else 0, dtype_of(x))
    return unit


def where(condition: bool, chosen: int | float, other: int | float) -> float:
    return chosen if condition else other
