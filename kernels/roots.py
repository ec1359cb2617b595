"""The reciprocal square root, with neither a division nor a square root."""

from .coefficients import RSQRT_ESTIMATE
from .floats import EXPONENT_BIAS, FRACTION_BITS, SMALLEST_NORMAL, is_outside
from .primitives import (
    bitcast,
    by_dtype,
    derivative,
    dtype_of,
    fma,
    inf,
    polynomial,
    sqrt,
    uint32,
    uint64,
)

UNSIGNED = by_dtype(float32=uint32, float64=uint64)

# Less half the bits of x, this is a float y with 3/4 <= x y^2 <= 27/32, the narrowest such range.
GUESS_BITS = (6 * EXPONENT_BIAS - 1) << (FRACTION_BITS - 2)


@derivative(x=lambda result: -0.5 * result * result * result)
def rsqrt(x: float) -> float:
    y: float = bitcast(GUESS_BITS - (bitcast(x, UNSIGNED) >> 1), dtype_of(x))
    y *= polynomial(x * y * y, RSQRT_ESTIMATE)
    # The answer is y (1 - e)^(-1/2), and two terms of that series triple the correct bits.
    e = fma(-x * y, y, 1.0)
    usual = fma(y * e, fma(e, 0.375, 0.5), y)
    return 1.0 / sqrt(x) if is_outside(x, SMALLEST_NORMAL, inf) else usual
