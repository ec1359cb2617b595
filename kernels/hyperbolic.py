"""sinh, cosh and the inverse hyperbolic functions."""

from .coefficients import ATANH_SERIES, COSH_SERIES, LN2, LOG_SERIES, SINH_SERIES
from .double_word import ordered_two_sum, two_product
from .exponential import NORMAL_UP_TO, exp_near_zero, exp_parts, exp_remainder, nearest_power
from .floats import (
    flip_sign,
    is_outside,
    rough_half_inverse,
    scale_in_steps,
)
from .logarithm import log_in_words, log_parts, octaves_between
from .polynomials import odd_series
from .primitives import by_dtype, derivative, fma, inf, nan, polynomial, sqrt, to_bits
from .roots import hypot

# Up to here a square is finite, and from here asinh(x) and acosh(x) are log(2 x).
SQUARE_UP_TO = by_dtype(float32=2.0**60, float64=2.0**500)


def half_exp_of_large(x: float) -> float:
    y, k = exp_parts(x)
    return scale_in_steps(y, k - 1.0)


@derivative(x=lambda x: sinh(x))
def cosh(x: float) -> float:
    size = abs(x)
    k, power = nearest_power(size)
    half = (0.5 * power) * exp_near_zero(exp_remainder(size, k))
    usual = half + 0.25 / half
    return half_exp_of_large(size) if size > NORMAL_UP_TO else usual


@derivative(x=lambda x: cosh(x))
def sinh(x: float) -> float:
    """The addition formula, for `|x| = k log(2) + r`. Its two leading terms are fused."""
    size = abs(x)
    k, power = nearest_power(size)
    r = exp_remainder(size, k)
    square = r * r
    half_inverse = rough_half_inverse(power)
    sinh_k, cosh_k = fma(0.5, power, -half_inverse), fma(0.5, power, half_inverse)
    rest = fma(
        cosh_k * r, polynomial(square, SINH_SERIES), sinh_k * polynomial(square, COSH_SERIES)
    )
    usual = fma(rest, square, fma(cosh_k, r, sinh_k))
    # There the inverse of the power is no longer normal.
    return flip_sign(half_exp_of_large(size) if size > NORMAL_UP_TO - 2.0 else usual, to_bits(x))


def log_of_twice(x: float) -> float:
    """For a large x, an infinite one or NaN."""
    k, y = log_parts(x, LOG_SERIES)
    return fma(k - 1.0, -LN2[0], y) if x < inf else x


@derivative(x=lambda x: 1.0 / hypot(x, 1.0))
def asinh(x: float) -> float:
    size = abs(x)
    square = fma(size, size, 1.0)
    root = sqrt(square)
    residue = fma(-root, root, square) + fma(size, size, 1.0 - square)
    high, low = ordered_two_sum(root, size)
    usual = log_in_words((high, fma(residue, rough_half_inverse(root), low)))
    return flip_sign(log_of_twice(size) if size > SQUARE_UP_TO else usual, to_bits(x))


@derivative(x=lambda x: 1.0 / (sqrt(x - 1.0) * sqrt(x + 1.0)))
def acosh(x: float) -> float:
    square, square_error = two_product(x, x)
    root = sqrt(fma(x, x, -1.0))
    residue = fma(-root, root, square - 1.0) + square_error
    high, low = ordered_two_sum(x, root)
    usual = log_in_words((high, fma(residue, rough_half_inverse(root), low)))
    if is_outside(x, 1.0, SQUARE_UP_TO):
        return log_of_twice(x) if x > 1.0 else nan
    return usual


@derivative(x=lambda x: 1.0 / fma(-x, x, 1.0))
def atanh(x: float) -> float:
    """`k log(2) / 2 + atanh(s)`, where 2^k is just below `(1 + |x|) / (1 - |x|)`."""
    size = abs(x)
    below = 1.0 - size
    k, power = octaves_between(1.0 + size, below)
    # This is `power (1 - size) - 1`, which is exact where k is 0.
    excess = fma(power, (1.0 - below) - size, fma(power, below, -1.0))
    s = (size - excess) / (2.0 + (size + excess))
    usual = fma(k, 0.5 * LN2[0], odd_series(s, ATANH_SERIES))
    return flip_sign(usual if size < 1.0 else inf if size == 1.0 else nan, to_bits(x))
