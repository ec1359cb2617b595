"""Logarithms. Each scales its argument by a power of two into an octave around 1."""

from .coefficients import (
    CENTRED_LOG_SERIES,
    LN2,
    LOG10_2,
    LOG10_E,
    LOG_SERIES,
    SHORT_LN2,
    WIDE_LOG2_E,
    WIDE_LOG_SERIES,
)
from .double_word import ordered_two_sum, two_product
from .floats import EXPONENT_MASK, FRACTION_BITS, ONE_BITS, SMALLEST_NORMAL, WHOLE_FROM, is_outside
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
    int32,
    nan,
    polynomial,
    to_bits,
    uint64,
)

LAST_REDUCED_BITS = ONE_BITS + (1 << (FRACTION_BITS - 1)) - 1

# From here, adding 1 changes a logarithm by far less than an ULP.
LOG1P_IS_LOG_FROM = by_dtype(float32=2.0**30, float64=2.0**60)


def doublings(x: float, last: int = LAST_REDUCED_BITS) -> tuple[float, int]:
    """The k that puts `x 2^k` in [3/4, 3/2), and what that adds to the bits of a normal x.

    For another octave, `last` is the bits of its last float.
    """
    step = (last - to_bits(x)) & EXPONENT_MASK
    return doublings_in(step), step


def doublings_in(step: int) -> float:
    """The k for which adding `step` to a float's bits multiplies it by 2^k."""
    if dtype_of(step) == int32:
        return float(step >> FRACTION_BITS)
    # AVX2 can neither shift nor convert signed 64-bit lanes, so k goes into a float's low bits.
    offset = WHOLE_FROM + 2048.0
    field = bitcast(step, uint64) >> FRACTION_BITS
    return bitcast(field ^ bitcast(float64(offset), uint64), float64) - offset


def centred(x: float) -> tuple[float, int]:
    """As `doublings`, for the octave from sqrt(1/2) to sqrt(2)."""
    return doublings(x, to_bits(2.0**0.5))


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


def log_limit(x: float) -> float:
    """Any logarithm of an x that is not both positive and finite."""
    return x if x > 0.0 else -inf if x == 0.0 else nan


def log_of_any(x: float, coefficients: tuple[float, ...]) -> float:
    if not 0.0 < x < inf:
        return log_limit(x)
    subnormal = x < SMALLEST_NORMAL
    k, y = log_parts(x * WHOLE_FROM if subnormal else x, coefficients)
    return fma(k + FRACTION_BITS if subnormal else k, -LN2[0], y)


def log_of_normal(x: float, coefficients: tuple[float, ...] = LOG_SERIES) -> float:
    k, y = log_parts(x, coefficients)
    return fma(k, -LN2[0], y)


def log_by_series(x: float, coefficients: tuple[float, ...]) -> float:
    usual = log_of_normal(x, coefficients)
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


def log1p_tail(f: float) -> tuple[float, float]:
    """Two factors of `log1p(f) - f`, for `1 + f` in the centred octave."""
    if dtype_of(f) == float32:
        return f * f, polynomial(f, CENTRED_LOG_SERIES)
    s = f / (2.0 + f)
    return s, fma(s * s, polynomial(s * s, CENTRED_LOG_SERIES), -f)


def octaves_between(high: float, low: float) -> tuple[float, float]:
    """A whole k, and 2^k, for which `high / (low 2^k)` is from 0.94 to 2.13."""
    step = (to_bits(high) - to_bits(low)) & EXPONENT_MASK
    return doublings_in(step), from_bits(ONE_BITS + step)


def log_in_words(x: tuple[float, float]) -> float:
    """The logarithm of a double word that is at least 1, and whose inverse is normal."""
    k, step = centred(x[0])
    f, low = from_bits(to_bits(x[0]) + step) - 1.0, x[1] * from_bits(ONE_BITS + step)
    return fma(k, -LN2[0], f + fma(*log1p_tail(f), fma(-low, f, low)))


def shifted_log(
    x: float, of_e: tuple[float, float], of_two: tuple[float, float], shift: float
) -> float:
    """The logarithm of `x / 2^shift`, in a base whose logarithms of e and of two are given."""
    k, step = centred(x)
    f, k = from_bits(to_bits(x) + step) - 1.0, k + shift
    first, second = log1p_tail(f)
    rest = fma(first * second, of_e[0], fma(f, of_e[1], k * -of_two[1]))
    return fma(k, -of_two[0], fma(f, of_e[0], rest))


def log_in_base(x: float, of_e: tuple[float, float], of_two: tuple[float, float]) -> float:
    usual = shifted_log(x, of_e, of_two, -0.0)
    if is_outside(x, SMALLEST_NORMAL, inf):
        lifted = shifted_log(x * WHOLE_FROM, of_e, of_two, FRACTION_BITS)
        return lifted if 0.0 < x < inf else log_limit(x)
    return usual


@derivative(x=lambda x: WIDE_LOG2_E[0] / x)
def log2(x: float) -> float:
    return log_in_base(x, WIDE_LOG2_E, (1.0, 0.0))


@derivative(x=lambda x: LOG10_E[0] / x)
def log10(x: float) -> float:
    return log_in_base(x, LOG10_E, LOG10_2)


def wide_log(x: float) -> tuple[float, float]:
    """The logarithm of a positive finite x, to about 11 bits more than a float holds."""
    subnormal = x < SMALLEST_NORMAL
    x = x * WHOLE_FROM if subnormal else x
    k, step = centred(x)
    k = k + FRACTION_BITS if subnormal else k
    f = from_bits(to_bits(x) + step) - 1.0
    half = 0.5 * f
    inverse = 1.0 / (1.0 + half)
    s = f * inverse
    s_error = fma(-s, half, f - s) * inverse
    # The series is s + s^3 / 12 + ..., and those two terms are taken with their rounding errors.
    square, square_error = two_product(s, s)
    cube, cube_error = two_product(s, square)
    head = fma(cube, 1.0 / 12.0, s)
    low = fma(fma(s, square_error, cube_error), 1.0 / 12.0, fma(cube, 1.0 / 12.0, s - head))
    low = fma(s_error, polynomial(square, (1.0, 0.25, 0.0625)), fma(k, -SHORT_LN2[1], low))
    high = fma(k, -SHORT_LN2[0], head)
    low += fma(k, -SHORT_LN2[0], -high) + head
    return ordered_two_sum(high, fma(cube, polynomial(square, WIDE_LOG_SERIES), low))
