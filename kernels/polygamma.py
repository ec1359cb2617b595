"""polygamma of any order, from the sum of `n! / (x + k)^(n + 1)` over k.

With `c = n / e`, a term is `factor * (c / (x + k))^(n + 1)`, where Stirling's formula gives a
factor that is near 1. So neither the factorial nor the power is formed, and nothing overflows
unless the result does. A power multiplies its base's error by n, so it is taken in double words.
"""

from .double_word import (
    narrow,
    ordered_two_sum,
    two_sum,
    wide_add,
    wide_divide,
    wide_multiply,
    wide_scale,
    wide_sqrt,
    wide_square,
)
from .floats import LARGEST
from .gamma import digamma, trigamma
from .gamma_coefficients import (
    E_SQRT_TWO_PI,
    EULER_MACLAURIN,
    FACTORIAL_SERIES,
    INVERSE_E,
    INVERSE_FACTORIALS,
    ODD_DERIVATIVES,
)
from .half_turns import offset_from_whole
from .operators import isnan
from .primitives import by_dtype, derivative, fma, inf, lesser, polynomial

# The Euler-Maclaurin formula sums the rest. At every n and x, either it converges by then, or
# the rest is too small to matter.
DIRECT_TERMS = by_dtype(float32=3, float64=6)

# Terms are scaled towards 1 by the square of this, to keep their low words from underflowing
# and their sums from overflowing.
HEADROOM = by_dtype(float32=2.0**20, float64=2.0**40)

# Above this order, a power's low word would grow enough to cost precision.
RENORMALISE_ABOVE = 64


def wide_order(n: int) -> tuple[float, float]:
    return float(n), float(n - int(float(n)))


def stirling_base(n: int) -> tuple[float, float]:
    """`c = n / e`."""
    return wide_multiply(wide_order(n), INVERSE_E)


def stirling_factor(n: int) -> tuple[float, float]:
    """`n! / c^(n + 1)`."""
    high, low = wide_divide(E_SQRT_TWO_PI, wide_sqrt(wide_order(n)))
    inverse = 1.0 / float(n)
    return ordered_two_sum(high, fma(high * inverse, polynomial(inverse, FACTORIAL_SERIES), low))


def scaled_power(base: tuple[float, float], n: int, scale: float) -> tuple[float, float]:
    """`base^n * scale^2` for `n >= 2`, by squaring from the top bit of n down."""
    bit = 1
    while bit <= n >> 2:
        bit <<= 1
    power = base
    while bit > 0:
        if bit == 1:
            power = wide_scale(power, scale)
        power = wide_square(power)
        if n & bit != 0:
            power = wide_multiply(power, base)
        if n > RENORMALISE_ABOVE:
            power = ordered_two_sum(power[0], power[1])
        bit >>= 1
    return power


def tail_weight(n: int, base: tuple[float, float]) -> tuple[float, float]:
    """The sum of a term and all that follow it, over `base^n`, by the Euler-Maclaurin formula."""
    order, inverse_c = float(n), 1.0 / stirling_base(n)[0]
    rounded = narrow(base)
    square = rounded * rounded
    total = float(0)
    for k, coefficient in EULER_MACLAURIN:
        growth = ((order + k) * inverse_c) * ((order + (k + 1)) * inverse_c)
        total = fma(growth * square, total, coefficient)
    corrections = (order + 1.0) * inverse_c * square * total
    return wide_add(INVERSE_E, wide_add(wide_scale(base, 0.5), (corrections, 0.0)))


def base_at(n: int, x: float, k: float) -> tuple[float, float]:
    """`c / (x + k)`."""
    return wide_divide(stirling_base(n), two_sum(x, k))


def scaled_term(n: int, x: float, k: float, scale: float) -> tuple[float, float]:
    base = base_at(n, x, k)
    return wide_multiply(scaled_power(base, n, scale), base)


def unscaled(n: int, total: tuple[float, float], scale: float) -> float:
    """Applies the factor, and undoes the scale. Double words leave a NaN where they overflow."""
    result = narrow(wide_multiply(total, stirling_factor(n))) * (1.0 / (scale * scale))
    return inf if isnan(result) else result


def terms_from(n: int, x: float, first: float) -> float:
    """The sum of `n! / (x + k)^(n + 1)` from `k = first`, where `x + first > 0`."""
    scale = HEADROOM if x + first > stirling_base(n)[0] else 1.0 / HEADROOM
    x = lesser(LARGEST, x)
    base = base_at(n, x, first + DIRECT_TERMS)
    total = wide_multiply(scaled_power(base, n, scale), tail_weight(n, base))
    for k in range(DIRECT_TERMS):
        total = wide_add(total, scaled_term(n, x, first + k, scale))
    return unscaled(n, total, scale)


def distant_terms(n: int, offset: float) -> float:
    """The sum of `n! / (1/2 - offset + k)^(n + 1)` over all whole k but 0 and -1.

    This is the Taylor series about 3/2 of two polygammas, in which every other term cancels.
    """
    total = float(0)
    for k in range(len(ODD_DERIVATIVES) - 1, (n >> 1) - 1, -1):
        total = fma(total, offset * offset, ODD_DERIVATIVES[k] * INVERSE_FACTORIALS[2 * k + 1 - n])
    return total if n & 1 == 1 else total * offset


def periodic_terms(n: int, r: float) -> float:
    """The sum of `n! / (r + k)^(n + 1)` over all whole k, for `0 < r <= 1/2`."""
    scale = 1.0 / HEADROOM
    nearest = wide_add(scaled_term(n, r, 0.0, scale), scaled_term(n, r, -1.0, scale))
    return unscaled(n, nearest, scale) + distant_terms(n, 0.5 - r)


def factorial_zeta(n: int, x: float) -> float:
    """The sum of `n! / (x + k)^(n + 1)` from `k = 0`. Like PyTorch's zeta, it is +inf at a pole."""
    reflected = x <= 0.0
    result = terms_from(n, abs(x), 1.0 if reflected else 0.0)
    if not reflected:
        return x if isnan(x) else result
    r = offset_from_whole(x)
    if not abs(r) > 0.0:
        return inf
    # The sum over all whole k has too many terms: those of 1 - x, with the sign of (-1)^(n + 1).
    periodic = periodic_terms(n, abs(r))
    if n & 1 == 1:
        return inf if periodic == inf else periodic - result
    if abs(r) == 0.5:
        # The terms cancel in pairs, even where they overflow.
        return result
    signed = periodic if r > 0.0 else -periodic
    return signed if periodic == inf else signed + result


@derivative(x=lambda n, x: polygamma(n + 1, x))
def polygamma(n: int, x: float) -> float:
    if n == 0:
        return digamma(x)
    if n == 1:
        return trigamma(x)
    result = factorial_zeta(n, x)
    return result if n & 1 == 1 else -result
