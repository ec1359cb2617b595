"""Operators that are more than one primitive, and the small functions that every body needs."""

from .primitives import (
    by_dtype,
    cast,
    derivative,
    dtype_of,
    float32,
    float64,
    from_bits,
    greater,
    inf,
    lesser,
    quotient,
    to_bits,
)

_SIGN_BIT = by_dtype(float32=-(1 << 31), float64=-(1 << 63))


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
    return from_bits((to_bits(magnitude) & ~_SIGN_BIT) | (to_bits(sign) & _SIGN_BIT))


@derivative(a=lambda share: share, b=lambda share: 1.0 - share)
def _tie(a: float, b: float, negative_zero: bool, share: float) -> float:
    """One of two equal numbers, of which `a` takes this share of the gradient."""
    return from_bits(to_bits(a) | to_bits(b) if negative_zero else to_bits(a) & to_bits(b))


def _larger(a: int | float, b: int | float, share: float) -> float:
    larger = greater(a, b)
    if dtype_of(larger) not in (float32, float64):
        return larger
    a, b = cast(a, dtype_of(larger)), cast(b, dtype_of(larger))
    if a == b:
        return _tie(a, b, False, share)
    return a if isnan(a) else larger


def _smaller(a: int | float, b: int | float, share: float) -> float:
    smaller = lesser(a, b)
    if dtype_of(smaller) not in (float32, float64):
        return smaller
    a, b = cast(a, dtype_of(smaller)), cast(b, dtype_of(smaller))
    if a == b:
        return _tie(a, b, True, share)
    return a if isnan(a) else smaller


def maximum(a: int | float, b: int | float) -> float:
    return _larger(a, b, 0.5)


def minimum(a: int | float, b: int | float) -> float:
    return _smaller(a, b, 0.5)


def clamp(x: int | float, low: int | float, high: int | float) -> float:
    return _smaller(_larger(x, low, 1.0), high, 1.0)


def where(condition: bool, chosen: int | float, other: int | float) -> float:
    return chosen if condition else other


def _divmod(a: int, b: int) -> tuple[int, int]:
    """What `//` and `%` mean, for two integers of one type."""
    if b == 0:
        raise ZeroDivisionError("integer division or remainder by zero")
    whole = quotient(a, b)
    rest = a - whole * b
    if rest != 0 and (rest < 0) != (b < 0):
        return whole - 1, rest + b
    return whole, rest
