"""The modified Bessel functions I and K of orders 0 and 1, with and without their exponentials.

The derivative of a scaled function is a small difference of two others, so it has its own table.
"""

from .bessel import k0_series, k1_series
from .bessel_coefficients import (
    I1_SLOPE_SERIES,
    SCALED_I0,
    SCALED_I0_SLOPE,
    SCALED_I1,
    SCALED_I1_SLOPE,
    SCALED_K0,
    SCALED_K0_SLOPE,
    SCALED_K1,
    SCALED_K1_SLOPE,
)
from .coefficients import LOG2_E
from .double_word import narrow
from .exponential import exp, exp_remainder
from .floats import EXPONENT_ROUNDER, LARGEST, flip_sign, power_from_sum
from .operators import isinf
from .pieces import (
    by_octave,
    piecewise,
    steps_above,
    times,
    times_exp,
    times_exp_near_zero,
)
from .primitives import by_dtype, derivative, fma, inf, lesser, polynomial, sqrt, to_bits

# The pieces of I are the half octaves of x plus this. The eighth has no end.
PIECE_OFFSET = 1.5
SECOND_PIECE_FROM = 2.0
LAST_PIECE_FROM = 16.0

# From here I0 and I1 overflow. Up to here, exp(x) over 2 to this power does not.
INFINITE_FROM = by_dtype(float32=93.0, float64=715.0)
SPARE_DOUBLINGS = 16


def scaled_i(
    size: float, table: tuple[tuple[float, ...], ...]
) -> tuple[tuple[float, float], float]:
    """The table's value, and the factor that it lacks."""
    variable, factor = size, float(1)
    if size + PIECE_OFFSET >= LAST_PIECE_FROM:
        # The inverse of the largest float would be subnormal.
        variable = 4.0 / size
        factor = sqrt(variable)
    return piecewise(variable, steps_above(size + PIECE_OFFSET, PIECE_OFFSET, 1), table), factor


def scaled_i1(size: float) -> tuple[tuple[float, float], float]:
    value, factor = scaled_i(size, SCALED_I1)
    return value, size if size + PIECE_OFFSET < SECOND_PIECE_FROM else factor


def unscaled_i(value: tuple[float, float], factor: float, size: float) -> float:
    total = fma(size, LOG2_E, EXPONENT_ROUNDER - SPARE_DOUBLINGS)
    k = total - (EXPONENT_ROUNDER - SPARE_DOUBLINGS)
    product = times_exp_near_zero(value, exp_remainder(size, k))
    return times(product, factor * (1 << SPARE_DOUBLINGS)) * power_from_sum(total)


@derivative(x=lambda x: i0e_slope(x))
def i0e(x: float) -> float:
    value, factor = scaled_i(abs(x), SCALED_I0)
    return times(value, factor)


@derivative(x=lambda x: scaled_i_slope(abs(x), SCALED_I1_SLOPE))
def i1e(x: float) -> float:
    value, factor = scaled_i1(abs(x))
    return flip_sign(narrow(value) * factor, to_bits(x))


@derivative(x=lambda x: i1(x))
def i0(x: float) -> float:
    size = lesser(INFINITE_FROM, abs(x))
    value, factor = scaled_i(size, SCALED_I0)
    return unscaled_i(value, factor, size)


@derivative(x=lambda x: i1_slope(x))
def i1(x: float) -> float:
    size = lesser(INFINITE_FROM, abs(x))
    value, factor = scaled_i1(size)
    return flip_sign(unscaled_i(value, factor, size), to_bits(x))


def scaled_i_slope(size: float, table: tuple[tuple[float, ...], ...]) -> float:
    size = lesser(LARGEST, size)
    value, factor = scaled_i(size, table)
    return narrow(value) * (factor * factor * factor)


def i0e_slope(x: float) -> float:
    """As with `abs`, the slope at the peak is zero."""
    slope = scaled_i_slope(abs(x), SCALED_I0_SLOPE)
    return 0.0 if x == 0.0 else -slope if x < 0.0 else slope


@derivative(
    x=lambda x, result: x * inf if isinf(result) else (1.0 / (x * x) + 1.0) * i1(x) - result / x
)
def distant_i1_slope(x: float) -> float:
    even = i0(x)
    return inf if isinf(even) else even - i1(x) / x


def i1_slope(x: float) -> float:
    return distant_i1_slope(x) if abs(x) >= 1.0 else polynomial(x * x, I1_SLOPE_SERIES)


def k1_near_zero(x: float) -> float:
    return (1.0 + k1_series(x, x * x)) / abs(x)


@derivative(x=lambda x: -modified_bessel_k1(x))
def modified_bessel_k0(x: float) -> float:
    if x >= 1.0:
        return times_exp(by_octave(x, SCALED_K0), -x, divisor=sqrt(x))
    return k0_series(x, x * x)


@derivative(x=lambda x, result: -modified_bessel_k0(x) - result / (x + 0.0))
def modified_bessel_k1(x: float) -> float:
    if x >= 1.0:
        return times_exp(by_octave(x, SCALED_K1), -x, divisor=sqrt(x))
    return k1_near_zero(x)


@derivative(x=lambda x: scaled_k_slope(x, 0))
def scaled_modified_bessel_k0(x: float) -> float:
    if x >= 1.0:
        return narrow(by_octave(x, SCALED_K0)) / sqrt(x)
    return inf if x == 0.0 else times_exp((k0_series(x, x * x), float(0)), x)


@derivative(x=lambda x: scaled_k_slope(x, 1))
def scaled_modified_bessel_k1(x: float) -> float:
    if x >= 1.0:
        return narrow(by_octave(x, SCALED_K1)) / sqrt(x)
    return times_exp((float(1), k1_series(x, x * x)), x, divisor=abs(x))


def scaled_k_slope(x: float, order: int) -> float:
    if x >= 1.0:
        return (
            narrow(by_octave(x, SCALED_K1_SLOPE if order == 1 else SCALED_K0_SLOPE)) / x / sqrt(x)
        )
    k0, k1 = k0_series(x, x * x), k1_near_zero(x)
    if isinf(k1 / x if order == 1 else k1):
        # The factor gives this infinity a derivative, of the other sign.
        return (x - 1.0) * inf
    return exp(x) * (k1 - k0 - k1 / x if order == 1 else k0 - k1)
