"""Whole quotients and remainders, of integers or of floats, and what is built on them."""

from typing import Any

from .floats import EXPONENT_MASK, FRACTION_BITS, WHOLE_FROM
from .operators import copysign, is_floating, isinf
from .primitives import (
    cast,
    derivative,
    dtype_of,
    floor,
    fma,
    from_bits,
    greater,
    inf,
    nan,
    quotient,
    to_bits,
    trunc,
)


def promoted(a: int | float, b: int | float) -> tuple[Any, Any]:
    return cast(a, dtype_of(a * b)), cast(b, dtype_of(a * b))


def integer_division(a: Any, b: Any) -> tuple[int, int]:
    """Of two integers of one type, the quotient towards zero and its remainder."""
    whole = quotient(a, b)
    rest = a - whole * b
    if b == 0:
        raise ZeroDivisionError("integer division or remainder by zero")
    return whole, rest


def opposes(rest: int | float, divisor: int | float) -> bool:
    """Whether a quotient that leaves this remainder is above the floor."""
    return rest != 0 and (rest < 0) != (divisor < 0)


def short_remainder(a: float, b: float) -> float:
    """Exact, for positive floats whose quotient is below WHOLE_FROM."""
    rest = fma(-trunc(a / b), b, a)
    return a if a < b else rest + b if rest < 0.0 else rest


def long_remainder(a: float, b: float) -> float:
    """Long division, by multiples of b that each clear nearly a significand's worth of bits."""
    a = a if a < inf and b > 0.0 else nan
    least = b * WHOLE_FROM
    while a >= least:
        gap = to_bits(a) - to_bits(least) - ((FRACTION_BITS - 2) << FRACTION_BITS)
        a = short_remainder(a, from_bits(to_bits(least) + greater(gap & EXPONENT_MASK, 0)))
    return short_remainder(a, b)


@derivative(a=lambda: 1.0, b=lambda a, b, result: -round((a - result) / b))
def float_fmod(a: float, b: float) -> float:
    usual = short_remainder(abs(a), abs(b))
    is_long = abs(a) >= abs(b) * WHOLE_FROM
    return copysign(long_remainder(abs(a), abs(b)) if is_long else usual, a)


@derivative(a=lambda: 0.0, b=lambda: 0.0)
def float_floor_divide(a: float, b: float) -> float:
    """The floor of the exact quotient, which may be one less than that of the rounded quotient."""
    whole = floor(a / b)
    rest = a if whole == 0.0 else fma(-whole, b, a)
    is_above = opposes(rest, b) and abs(whole) <= 2.0 * WHOLE_FROM
    return nan if isinf(a) and b != 0.0 else whole - 1.0 if is_above else whole


def fmod(a: int | float, b: int | float) -> float:
    a, b = promoted(a, b)
    return float_fmod(a, b) if is_floating(a) else integer_division(a, b)[1]


def remainder(a: int | float, b: int | float) -> float:
    a, b = promoted(a, b)
    rest = fmod(a, b)
    return rest + b if opposes(rest, b) else rest


def trunc_divide(a: int | float, b: int | float) -> float:
    a, b = promoted(a, b)
    return trunc(a / b) if is_floating(a) else integer_division(a, b)[0]


def floor_divide(a: int | float, b: int | float) -> float:
    a, b = promoted(a, b)
    if is_floating(a):
        return float_floor_divide(a, b)
    whole, rest = integer_division(a, b)
    return whole - 1 if opposes(rest, b) else whole


def gcd(a: int, b: int) -> int:
    """Euclid's algorithm. It keeps the signs to the end, since the least integer has no size."""
    pair: tuple[int, int] = promoted(a, b)
    a, b = pair
    while b != 0:
        a, b = b, a - quotient(a, b) * b
    return abs(a)


def lcm(a: int, b: int) -> int:
    return abs(quotient(a, gcd(a, b)) * b)
