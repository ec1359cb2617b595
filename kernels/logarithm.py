"""log and log1p. Both scale their argument by a power of two into [3/4, 3/2)."""

from .coefficients import LN2, LOG_SERIES
from .floats import EXPONENT_BIAS, FRACTION_BITS, SMALLEST_NORMAL, WHOLE_FROM, is_outside
from .polynomials import series
from .primitives import (
    bitcast,
    by_dtype,
    derivative,
    dtype_of,
    float32,
    float64,
    fma,
    from_bits,
    inf,
    nan,
    polynomial,
    to_bits,
    uint64,
)

ONE_BITS = EXPONENT_BIAS << FRACTION_BITS
LAST_REDUCED_BITS = ONE_BITS + (1 << (FRACTION_BITS - 1)) - 1

# From here, adding 1 changes a logarithm by far less than an ULP.
LOG1P_IS_LOG_FROM = by_dtype(float32=2.0**30, float64=2.0**60)


def doublings(x: float) -> tuple[float, int]:
    """The k that puts `x 2^k` in [3/4, 3/2), and what that adds to the bits of a normal x."""
    step = (LAST_REDUCED_BITS - to_bits(x)) & (-1 << FRACTION_BITS)
    if dtype_of(x) == float32:
        return float(step >> FRACTION_BITS), step
    # AVX2 can neither shift nor convert signed 64-bit lanes, so k goes into a float's low bits.
    offset = WHOLE_FROM + 2048.0
    field = bitcast(step, uint64) >> FRACTION_BITS
    return bitcast(field ^ bitcast(float64(offset), uint64), float64) - offset, step


def log1p_near_zero(f: float, coefficients: tuple[float, ...]) -> float:
    if dtype_of(f) == float32:
        return series(f, coefficients)
    # The series in s has a third of the terms. Its first, 2s, is f - s f, and f is exact.
    s = f / (2.0 + f)
    square = s * s
    return fma(s, fma(square, polynomial(square, coefficients), -f), f)


def log_parts(x: float, coefficients: tuple[float, ...] = LOG_SERIES) -> tuple[float, float]:
    """k and y such that `log(x) = y - k log(2)`, for a positive normal x."""
    k, step = doublings(x)
    return k, log1p_near_zero(from_bits(to_bits(x) + step) - 1.0, coefficients)


def log_of_any(x: float, coefficients: tuple[float, ...]) -> float:
    if not 0.0 < x < inf:
        return x if x > 0.0 else -inf if x == 0.0 else nan
    subnormal = x < SMALLEST_NORMAL
    k, y = log_parts(x * WHOLE_FROM if subnormal else x, coefficients)
    return fma(k + FRACTION_BITS if subnormal else k, -LN2[0], y)


def log_by_series(x: float, coefficients: tuple[float, ...]) -> float:
    k, y = log_parts(x, coefficients)
    usual = fma(k, -LN2[0], y)
    return log_of_any(x, coefficients) if is_outside(x, SMALLEST_NORMAL, inf) else usual


@derivative(x=lambda x: 1.0 / (1.0 + x))
def log1p_of_moderate(x: float, coefficients: tuple[float, ...] = LOG_SERIES) -> float:
    """For x above -1, and small enough that `1 / x` is normal."""
    k, step = doublings(1.0 + x)
    scale = from_bits(ONE_BITS + step)
    # This is (1 + x) * scale - 1 with no rounding. The negation keeps the sign of a zero.
    f = fma(x, scale, -(1.0 - scale))
    return fma(k, -LN2[0], log1p_near_zero(f, coefficients))


def log1p_by_series(x: float, coefficients: tuple[float, ...]) -> float:
    usual = log1p_of_moderate(x, coefficients)
    if is_outside(1.0 + x, SMALLEST_NORMAL, LOG1P_IS_LOG_FROM):
        return log_of_any(1.0 + x, coefficients)
    return usual


@derivative(x=lambda x: 1.0 / x)
def log(x: float) -> float:
    return log_by_series(x, LOG_SERIES)


@derivative(x=lambda x: 1.0 / (1.0 + x))
def log1p(x: float) -> float:
    return log1p_by_series(x, LOG_SERIES)
