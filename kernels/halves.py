"""Shorter forms for results that are rounded to float16 or bfloat16.

They take and return float32, and are good to about 14 bits. On a GPU the full functions would cost
more instructions than the memory traffic of a half-precision element can hide.
"""

from .coefficients import (
    HALF_EXP2_SERIES,
    HALF_LOG_SERIES,
    HALF_SIN_SERIES,
    HALF_TANH_RATIO,
    LOG2_E,
)
from .exponential import SATURATED_FROM, sigmoid_slope
from .floats import EXPONENT_ROUNDER, ROUNDER, flip_sign, power_from_sum, within
from .logarithm import log1p_by_series, log_by_series
from .polynomials import odd_series, rational
from .primitives import derivative, fma, greater, lesser, pi, polynomial, to_bits
from .trigonometric import MODERATE_UP_TO, cos, sin, subtract_quadrants

# From here, tanh and sigmoid round to 1 in both half types.
TANH_FLAT_FROM = 5.0
SIGMOID_FLAT_FROM = 16.0


def exp_up_to(x: float, limit: float) -> float:
    """The square of `exp(x / 2)`, which overflows and underflows with no branch."""
    x = greater(-SATURATED_FROM, lesser(limit, x))
    total = fma(x, 0.5 * LOG2_E, EXPONENT_ROUNDER)
    f = fma(x, 0.5 * LOG2_E, EXPONENT_ROUNDER - total)
    root = power_from_sum(total) * fma(f, polynomial(f, HALF_EXP2_SERIES), 1.0)
    return root * root


@derivative(x=lambda result: result)
def exp_for_halves(x: float) -> float:
    return exp_up_to(x, SATURATED_FROM)


@derivative(x=lambda x: sigmoid_slope(x))
def sigmoid_for_halves(x: float) -> float:
    odds = exp_up_to(x, SIGMOID_FLAT_FROM)
    return odds / (1.0 + odds)


@derivative(x=lambda x: 4.0 * sigmoid_slope(2.0 * x))
def tanh_for_halves(x: float) -> float:
    x = within(x, TANH_FLAT_FROM)
    return x * rational(x * x, HALF_TANH_RATIO)


@derivative(x=lambda x: 1.0 / x)
def log_for_halves(x: float) -> float:
    return log_by_series(x, HALF_LOG_SERIES)


@derivative(x=lambda x: 1.0 / (1.0 + x))
def log1p_for_halves(x: float) -> float:
    return log1p_by_series(x, HALF_LOG_SERIES)


@derivative(x=lambda x: cos_for_halves(x))
def sin_for_halves(x: float) -> float:
    size = abs(x)
    if size > MODERATE_UP_TO:
        return sin(x)
    total = fma(size, 1.0 / pi, ROUNDER)
    r = subtract_quadrants(size, fma(2.0, total, -2.0 * ROUNDER))
    return flip_sign(odd_series(r, HALF_SIN_SERIES), to_bits(x) ^ (to_bits(total) << 31))


@derivative(x=lambda x: -sin_for_halves(x))
def cos_for_halves(x: float) -> float:
    if abs(x) > MODERATE_UP_TO:
        return cos(x)
    total = fma(x, 1.0 / pi, 0.5) + ROUNDER
    r = subtract_quadrants(x, fma(2.0, total - ROUNDER, -1.0))
    return flip_sign(odd_series(r, HALF_SIN_SERIES), to_bits(total) << 31)
