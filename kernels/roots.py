"""The reciprocal square root, and the root of a sum of squares."""

from .coefficients import RSQRT_ESTIMATE
from .floats import EXPONENT_BIAS, FRACTION_BITS, SMALLEST_NORMAL, UNSIGNED, WHOLE_FROM, is_outside
from .operators import copysign, isinf
from .primitives import (
    bitcast,
    by_dtype,
    derivative,
    dtype_of,
    fma,
    inf,
    polynomial,
    sqrt,
)

# Less half the bits of x, this is a float y with 3/4 <= x y^2 <= 27/32, the narrowest such range.
GUESS_BITS = (6 * EXPONENT_BIAS - 1) << (FRACTION_BITS - 2)

# Dividing a huge float by this, or multiplying a tiny one, leaves its square far from both limits.
SQUARE_RESCALING = by_dtype(float32=2.0**100, float64=2.0**700)


@derivative(x=lambda result: -0.5 * result * result * result)
def rsqrt(x: float) -> float:
    """With neither a division nor a square root."""
    y: float = bitcast(GUESS_BITS - (bitcast(x, UNSIGNED) >> 1), dtype_of(x))
    y *= polynomial(x * y * y, RSQRT_ESTIMATE)
    # The answer is y (1 - e)^(-1/2), and two terms of that series triple the correct bits.
    e = fma(-x * y, y, 1.0)
    usual = fma(y * e, fma(e, 0.375, 0.5), y)
    return 1.0 / sqrt(x) if is_outside(x, SMALLEST_NORMAL, inf) else usual


def cosine_of(side: float, hypotenuse: float) -> float:
    """`side / hypotenuse`, with its limit along an infinite side, and 0 at the origin."""
    if isinf(side):
        return copysign(1.0, side)
    return 0.0 if hypotenuse == 0.0 else side / hypotenuse


@derivative(a=lambda a, result: cosine_of(a, result), b=lambda b, result: cosine_of(b, result))
def hypot(a: float, b: float) -> float:
    square = fma(a, a, b * b)
    usual = sqrt(square)
    if is_outside(square, SMALLEST_NORMAL * WHOLE_FROM, inf):
        scale = 1.0 / SQUARE_RESCALING if square > 1.0 else SQUARE_RESCALING
        rescaled = sqrt(fma(a * scale, a * scale, (b * scale) * (b * scale))) / scale
        return inf if isinf(a) or isinf(b) else rescaled
    return usual
