"""sin, cos and tan, by reduction to `quadrant * pi/2 + r` with r no larger than about pi/4."""

from .coefficients import COS_SERIES, HALF_PI, SIN_SERIES, TAN_SERIES, TWO_OVER_PI_DIGITS
from .double_word import narrow, ordered_two_sum, two_product, wide_multiply, wide_scale
from .floats import EXPONENT_BIAS, FRACTION_BITS, ROUNDER, flip_sign
from .polynomials import odd_series
from .primitives import (
    by_dtype,
    cast,
    derivative,
    dtype_of,
    floor,
    fma,
    inf,
    nan,
    pi,
    polynomial,
    to_bits,
)

# Up to here, three words of pi/2 leave even the smallest remainder its full precision.
MODERATE_UP_TO = by_dtype(float32=2.0**20, float64=2.0**44)

# Two digits hold a significand, and their products fit the integer of the float's width.
DIGIT_BITS = by_dtype(float32=12, float64=27)
DIGIT_MASK = (1 << DIGIT_BITS) - 1

# Enough for a significand, the 30 or 61 bits that can cancel, and the result's own bits.
FRACTION_DIGITS = 7

QUADRANT_TO_SIGN = by_dtype(float32=30, float64=62)


def subtract_quadrants(x: float, count: float) -> float:
    """`x - count * pi/2`."""
    for word in HALF_PI:
        x = fma(count, -word, x)
    return x


def reduce_large_in_words(x: float) -> tuple[int, tuple[float, float]]:
    """Payne and Hanek's reduction: a long multiplication by only the digits of 2/pi that matter.

    The digits before them add whole turns, and those after them add too little to see.
    """
    bits = to_bits(x)
    significand = (bits & ((1 << FRACTION_BITS) - 1)) | (1 << FRACTION_BITS)
    low, high = significand & DIGIT_MASK, significand >> DIGIT_BITS
    # x is the significand times 2^(DIGIT_BITS * (first - 1) + shift).
    exponent = (bits >> FRACTION_BITS) - (EXPONENT_BIAS + FRACTION_BITS - DIGIT_BITS)
    first = cast(floor((exponent + 0.5) / DIGIT_BITS), dtype_of(bits))
    shift = exponent - first * DIGIT_BITS

    following = cast(TWO_OVER_PI_DIGITS[first + FRACTION_DIGITS + 1], dtype_of(bits))
    carry = bits & 0
    fraction = (float(0), float(0))
    for place in range(FRACTION_DIGITS, -1, -1):
        entry = cast(TWO_OVER_PI_DIGITS[first + place], dtype_of(bits))
        factor = ((entry << shift) | (following >> (DIGIT_BITS - shift))) & DIGIT_MASK
        following = entry
        column = carry + low * factor
        if place == 0:
            carry = column
            break
        # Digits of both signs round the quadrant to nearest, so their sum cannot cancel.
        excess = (column + (1 << (DIGIT_BITS - 1))) >> DIGIT_BITS
        carry = excess + high * factor
        total, error = ordered_two_sum(float(column - (excess << DIGIT_BITS)), fraction[0])
        fraction = wide_scale((total, error + fraction[1]), 1.0 / (1 << DIGIT_BITS))
    r = wide_multiply(fraction, (HALF_PI[0], HALF_PI[1]))
    return carry, (r[0] if x < inf else nan, r[1])


def reduce_large(x: float) -> tuple[int, float]:
    quadrant, r = reduce_large_in_words(x)
    return quadrant, narrow(r)


def reduce_angle(x: float) -> tuple[int, float]:
    """For `x >= 0`, an integer whose last two bits are the quadrant, and the remainder."""
    if x > MODERATE_UP_TO:
        return reduce_large(x)
    total = fma(x, 2.0 / pi, ROUNDER)
    return to_bits(total), subtract_quadrants(x, total - ROUNDER)


def sin_in_quadrant(quadrant: int, r: float, sign: int) -> float:
    """`sin(quadrant * pi/2 + r)`, negated if the top bit of `sign` is set."""
    sine = odd_series(r, SIN_SERIES)
    cosine = fma(r * r, polynomial(r * r, COS_SERIES), 1.0)
    return flip_sign(sine if quadrant & 1 == 0 else cosine, sign ^ (quadrant << QUADRANT_TO_SIGN))


@derivative(x=lambda x: cos(x))
def sin(x: float) -> float:
    quadrant, r = reduce_angle(abs(x))
    return sin_in_quadrant(quadrant, r, to_bits(x))


@derivative(x=lambda x: -sin(x))
def cos(x: float) -> float:
    quadrant, r = reduce_angle(abs(x))
    return sin_in_quadrant(quadrant + 1, r, 0)


def reduce_angle_in_words(x: float) -> tuple[int, tuple[float, float]]:
    """As `reduce_angle`. Where the remainder is tiny, its low word may be as large as its high."""
    total = fma(x, 2.0 / pi, ROUNDER)
    count = total - ROUNDER
    second, second_error = two_product(count, -HALF_PI[1])
    high, error = ordered_two_sum(fma(count, -HALF_PI[0], x), second)
    usual = to_bits(total), (high, error + fma(count, -HALF_PI[2], second_error))
    return reduce_large_in_words(x) if x > MODERATE_UP_TO else usual


@derivative(x=lambda result: fma(result, result, 1.0))
def tan(x: float) -> float:
    quadrant, (r, low) = reduce_angle_in_words(abs(x))
    square = r * r
    rest = fma(r * square, polynomial(square, TAN_SERIES), fma(low, square, low))
    tangent, error = ordered_two_sum(r, rest)
    inverse = -1.0 / tangent
    cotangent = fma(inverse * inverse, error, inverse)
    return flip_sign(tangent if quadrant & 1 == 0 else cotangent, to_bits(x))
