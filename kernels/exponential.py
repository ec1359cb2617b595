"""exp, and the functions that are built on its range reduction.

Here and in the sibling files, the usual result is computed before the test for a rare case. SIMD
code then tests its lanes once, where an early return would test them for each side.
"""

from .coefficients import EXPM1_SERIES, LN2, LOG2_E, TANH_SERIES
from .floats import EXPONENT_ROUNDER, flip_sign, power_from_sum, power_of_two
from .operators import copysign
from .polynomials import odd_series, series
from .primitives import by_dtype, derivative, floor, fma, greater, lesser, polynomial, to_bits

# Up to here, exp(x) and exp(-x) are both normal.
NORMAL_UP_TO = by_dtype(float32=87.0, float64=708.0)

# From here, exp(x) is infinite and exp(-x) is zero.
SATURATED_FROM = by_dtype(float32=105.0, float64=746.0)

# From here, tanh(x) rounds to 1.
TANH_FLAT_FROM = by_dtype(float32=10.0, float64=20.0)


def nearest_power(x: float) -> tuple[float, float]:
    """The whole number k that is nearest to `x / log(2)`, and 2^k if that is normal."""
    total = fma(x, LOG2_E, EXPONENT_ROUNDER)
    return total - EXPONENT_ROUNDER, power_from_sum(total)


def exp_remainder(x: float, k: float) -> float:
    """`x - k log(2)`."""
    return fma(k, -LN2[1], fma(k, -LN2[0], x))


def exp_near_zero(r: float) -> float:
    return fma(fma(polynomial(r, EXPM1_SERIES), r, 1.0), r, 1.0)


def exp_of_any(x: float) -> float:
    """Scales in two steps, so that only the last can overflow or round to a subnormal."""
    x = greater(-SATURATED_FROM, lesser(SATURATED_FROM, x))
    k, _ = nearest_power(x)
    half = floor(0.5 * k)
    return exp_near_zero(exp_remainder(x, k)) * power_of_two(half) * power_of_two(k - half)


@derivative(x=lambda result: result)
def exp(x: float) -> float:
    k, power = nearest_power(x)
    usual = power * exp_near_zero(exp_remainder(x, k))
    return exp_of_any(x) if abs(x) > NORMAL_UP_TO else usual


@derivative(x=lambda x: exp(x))
def expm1(x: float) -> float:
    k, power = nearest_power(x)
    # Subtracting 1 cancels up to two bits, so the exact part of the remainder stays apart.
    head, tail = fma(k, -LN2[0], x), k * -LN2[1]
    r = head + tail
    rest = fma(r * r, polynomial(r, EXPM1_SERIES), tail)
    usual = copysign(fma(power, rest, fma(power, head, power - 1.0)), x)
    return exp_of_any(x) - 1.0 if abs(x) > NORMAL_UP_TO else usual


@derivative(x=lambda x, result: -result * tanh(0.5 * x))
def sigmoid_slope(x: float) -> float:
    """`s (1 - s)`, without the `1 - s` that cancels where the sigmoid s is near 1."""
    odds = exp(-abs(x))
    return odds / ((1.0 + odds) * (1.0 + odds))


@derivative(x=lambda x: sigmoid_slope(x))
def sigmoid(x: float) -> float:
    k, power = nearest_power(-x)
    excess = series(exp_remainder(-x, k), EXPM1_SERIES)
    # 1 + exp(-x) is 1 + power + power * excess, which this rounds only once at its full size.
    total = power + 1.0
    lost = 1.0 - (total - power)
    usual = 1.0 / (total + fma(power, excess, lost))
    return lesser(exp_of_any(x), 1.0) if abs(x) > NORMAL_UP_TO else usual


@derivative(x=lambda x: 4.0 * sigmoid_slope(2.0 * x))
def tanh(x: float) -> float:
    """The addition formula, for `|x| = k log(2) / 2 + r`. With `r >= 0` nothing cancels."""
    size = lesser(TANH_FLAT_FROM, abs(x))
    k = floor(size * (2.0 * LOG2_E))
    t = odd_series(fma(k, -0.5 * LN2[0], size), TANH_SERIES)
    half_power = power_from_sum(k + (EXPONENT_ROUNDER - 1.0))
    numerator = fma(half_power + 0.5, t, half_power - 0.5)
    # Built on the numerator, the denominator shares its rounding error, and is never smaller.
    return flip_sign(numerator / (numerator + (1.0 - t)), to_bits(x))
