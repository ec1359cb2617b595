"""The layout of float32 and float64, and the bit tricks that rest on it."""

from .primitives import by_dtype, floor, from_bits, greater, lesser, to_bits, uint32, uint64

FRACTION_BITS = by_dtype(float32=23, float64=52)
EXPONENT_BIAS = by_dtype(float32=127, float64=1023)
ONE_BITS = EXPONENT_BIAS << FRACTION_BITS
EXPONENT_MASK = -1 << FRACTION_BITS
SIGN_BIT = by_dtype(float32=-(1 << 31), float64=-(1 << 63))
UNSIGNED = by_dtype(float32=uint32, float64=uint64)
SMALLEST_NORMAL = by_dtype(float32=2.0**-126, float64=2.0**-1022)
LARGEST = by_dtype(float32=(2.0 - 2.0**-23) * 2.0**127, float64=(2.0 - 2.0**-52) * 2.0**1023)

# Every float from here up is a whole number.
WHOLE_FROM = by_dtype(float32=2.0**23, float64=2.0**52)

# Adding this rounds a small float to a whole number, and leaves that number in the sum's low bits.
ROUNDER = 1.5 * WHOLE_FROM

# As ROUNDER, but the low bits are the exponent field of 2 to the power of the number.
EXPONENT_ROUNDER = ROUNDER + EXPONENT_BIAS


def power_from_sum(total: float) -> float:
    """2^k, given `k + EXPONENT_ROUNDER`. The power must be normal."""
    return from_bits(to_bits(total) << FRACTION_BITS)


def power_of_two(k: float) -> float:
    """2^k for a whole k. The power must be normal."""
    return power_from_sum(k + EXPONENT_ROUNDER)


def scale_in_steps(y: float, k: float) -> float:
    """`y 2^k` for a whole k, in two steps, so that only the last can overflow or be subnormal."""
    half = floor(0.5 * k)
    return y * power_of_two(half) * power_of_two(k - half)


def rough_half_inverse(x: float) -> float:
    """`1 / (2 x)` to within an eighth, and exactly at a power of two. It is finite at zero."""
    return from_bits((2 * ONE_BITS - (1 << FRACTION_BITS)) - to_bits(x))


def flip_sign(x: float, bits: int) -> float:
    """x, negated if the top bit of `bits` is set."""
    return from_bits(to_bits(x) ^ (bits & SIGN_BIT))


def within(x: float, limit: float) -> float:
    """x, brought to between `-limit` and `limit`. NaN stays."""
    return greater(-limit, lesser(limit, x))


def is_odd(n: float) -> bool:
    """Of a finite whole number."""
    return n > 2.0 * floor(0.5 * n)


def is_outside(x: float, low: float, high: float) -> bool:
    """Whether x is NaN, -0 or not in `[low, high)`, where `low >= 0`, with a single comparison."""
    bias = SIGN_BIT - to_bits(low)
    return to_bits(x) + bias > to_bits(high) + bias - 1
