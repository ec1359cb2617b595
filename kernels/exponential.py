"""exp, and the functions that are built on its range reduction.

Here and in the sibling files, the usual result is computed before the test for a rare case. SIMD
code then tests its lanes once, where an early return would test them for each side.
"""

from .coefficients import EXP2_SERIES, EXPM1_SERIES, LN2, LOG2_E, TANH_SERIES
from .floats import (
    EXPONENT_BIAS,
    EXPONENT_ROUNDER,
    flip_sign,
    power_from_sum,
    scale_in_steps,
    within,
)
from .operators import copysign
from .polynomials import odd_series, series
from .primitives import by_dtype, derivative, floor, fma, lesser, polynomial, to_bits

# Up to here, exp(x) and exp(-x) are both normal.
NORMAL_UP_TO = by_dtype(float32=87.0, float64=708.0)

# From here, exp(x) is infinite and exp(-x) is zero.
SATURATED_FROM = by_dtype(float32=105.0, float64=746.0)

# `times_decay` keeps its power of two this many doublings up, where it is normal.
HEADROOM = by_dtype(float32=64, float64=128)

# Down to here, `times_decay` works. No moderate factor lifts its result above zero.
DECAYED_FROM = by_dtype(float32=-118.0, float64=-770.0)

# From here, tanh(x) rounds to 1.
TANH_FLAT_FROM = by_dtype(float32=10.0, float64=20.0)


def nearest_power(x: float) -> tuple[float, float]:
    """The whole number k that is nearest to `x / log(2)`, and 2^k if that is normal."""
    total = fma(x, LOG2_E, EXPONENT_ROUNDER)
    return total - EXPONENT_ROUNDER, power_from_sum(total)


def exp_remainder(x: float, k: float) -> float:
    """`x - k log(2)`."""
    return fma(k, -LN2[1], fma(k, -LN2[0], x))


def wide_remainder(x: tuple[float, float], k: float) -> float:
    return fma(k, -LN2[0], x[0]) + fma(k, -LN2[1], x[1])


def exp_near_zero(r: float) -> float:
    return fma(fma(polynomial(r, EXPM1_SERIES), r, 1.0), r, 1.0)


def exp_parts(x: float) -> tuple[float, float]:
    """y and k such that `exp(x) = y 2^k`, or that overflow or underflow as it does."""
    x = within(x, SATURATED_FROM)
    k, _ = nearest_power(x)
    return exp_near_zero(exp_remainder(x, k)), k


def exp_of_any(x: float) -> float:
    return scale_in_steps(*exp_parts(x))


def wide_exp(x: tuple[float, float]) -> float:
    """The exponential of a double word. Beside a huge high word, the low one may be anything."""
    k, power = nearest_power(x[0])
    usual = power * exp_near_zero(wide_remainder(x, k))
    if abs(x[0]) > NORMAL_UP_TO:
        high = within(x[0], SATURATED_FROM)
        k, _ = nearest_power(high)
        r = wide_remainder((high, x[1] if high == x[0] else 0.0), k)
        return scale_in_steps(exp_near_zero(r), k)
    return usual


def exp_in_words(x: tuple[float, float]) -> tuple[float, float]:
    """`exp(x)` and the error of its last rounding, for x no larger in size than NORMAL_UP_TO."""
    k, power = nearest_power(x[0])
    excess = series(wide_remainder(x, k), EXPM1_SERIES)
    high = fma(power, excess, power)
    return high, fma(power, excess, power - high)


def times_decay(factor: float, x: tuple[float, float], doublings: int = 0) -> float:
    """`factor exp(x) 2^doublings`, for x from DECAYED_FROM to 0, with no branch."""
    total = fma(x[0], LOG2_E, EXPONENT_ROUNDER + HEADROOM)
    excess = series(wide_remainder(x, total - (EXPONENT_ROUNDER + HEADROOM)), EXPM1_SERIES)
    return fma(factor, excess, factor) * power_from_sum(total) * 2.0 ** (doublings - HEADROOM)


def exp2_parts(x: float) -> tuple[float, float]:
    """y and `k + EXPONENT_ROUNDER`, such that `2^x = y 2^k`."""
    total = x + EXPONENT_ROUNDER
    f = x - (total - EXPONENT_ROUNDER)
    return fma(f, polynomial(f, EXP2_SERIES), 1.0), total


@derivative(x=lambda result: LN2[0] * result)
def exp2(x: float) -> float:
    y, total = exp2_parts(x)
    usual = y * power_from_sum(total)
    if abs(x) > EXPONENT_BIAS - 1:
        y, total = exp2_parts(within(x, 1.5 * EXPONENT_BIAS))
        return scale_in_steps(y, total - EXPONENT_ROUNDER)
    return usual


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


def one_plus_exp(power: float, r: float) -> float:
    """`1 + power exp(r)`, rounded only once at its full size."""
    total = power + 1.0
    return total + fma(power, series(r, EXPM1_SERIES), 1.0 - (total - power))


@derivative(x=lambda x, result: -result * tanh(0.5 * x), value=lambda: 0)
def sigmoid_slope_beside(x: float, value: float) -> float:
    """As `sigmoid_slope`, given the sigmoid's value, with which it shares its exponential."""
    k, power = nearest_power(-x)
    usual = value * (fma(power, series(exp_remainder(-x, k), EXPM1_SERIES), power) * value)
    return exp_of_any(-abs(x)) if abs(x) > NORMAL_UP_TO else usual


@derivative(x=lambda x, result: sigmoid_slope_beside(x, result))
def sigmoid(x: float) -> float:
    k, power = nearest_power(-x)
    usual = 1.0 / one_plus_exp(power, exp_remainder(-x, k))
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
