"""Hurwitz's zeta function: a few terms of its sum, and the Euler-Maclaurin formula for the rest.

A power multiplies the error of its base's logarithm by up to several hundred, so both are held in
double words.
"""

from .double_word import narrow, ordered_two_sum, two_sum, wide_add, wide_divide, wide_multiply
from .floats import is_odd
from .gamma_coefficients import EULER_MACLAURIN
from .half_turns import offset_from_whole
from .logarithm import wide_log
from .operators import isnan
from .pieces import times_exp
from .polygamma import DIRECT_TERMS
from .primitives import by_dtype, derivative, floor, fma, inf, lesser, nan

# From this s, every power but that of 1 overflows or vanishes.
SATURATED_EXPONENT = by_dtype(float32=2.0**40, float64=2.0**70)

# Where s is this many times the base, the formula diverges, but its terms are too small to matter.
DIVERGENT_FROM = 8.0

# Sums that may be subnormal are taken at this many times their size, and so are rounded only once.
HEADROOM = 16.0


def tail_factor(s: float, base: float) -> tuple[float, float]:
    """The sum of the terms from `base^-s` on, over `base^(1 - s)`."""
    inverse = 1.0 / base
    ratio = lesser(s * inverse, DIVERGENT_FROM)
    total = float(0)
    for k, coefficient in EULER_MACLAURIN:
        total = fma(fma(k - 1, inverse, ratio) * fma(k, inverse, ratio), total, coefficient)
    integral = wide_divide((float(1), float(0)), ordered_two_sum(s, -1.0))
    return wide_add(integral, (fma(ratio, total, 0.5) * inverse, float(0)))


def power_sum(s: float, q: tuple[float, float]) -> float:
    """The sum of `(q + k)^-s` from k = 0, for a positive q."""
    scale = HEADROOM if q[0] > 2.0 else 1.0
    total = (float(0), float(0))
    for k in range(DIRECT_TERMS + 1):
        base, lost = two_sum(q[0], float(k))
        factor, exponent = (float(1), float(0)), -s
        if k == DIRECT_TERMS:
            factor, exponent = tail_factor(s, base), 1.0 - s
        high, low = wide_log(base)
        logarithm = ordered_two_sum(high, low + (lost + q[1]) / base)
        high, low = wide_multiply(logarithm, (exponent, float(0)))
        term = times_exp((factor[0] * scale, factor[1] * scale), high, low)
        total = wide_add(total, (term, float(0)))
    return total[0] if total[0] == inf else narrow(total) / scale


@derivative(q=lambda s, q: -s * zeta(s + 1.0, q))
def zeta(s: float, q: float) -> float:
    """For a positive q this is one sum. Below zero it has three parts.

    The first two run each way from zero, the nearer side first, and so cover every whole k. The
    third takes away the terms that lie before q.
    """
    exponent, r = lesser(SATURATED_EXPONENT, s), offset_from_whole(q)
    reflected = q < 0.0 and abs(r) > 0.0 and s == floor(s)
    sign = -1.0 if is_odd(exponent) else 1.0
    # At a half the terms of an odd power cancel in pairs, even where they overflow.
    part = 0.0 if reflected and not (sign < 0.0 and abs(r) == 0.5) else 2.0
    result = float(0)
    while part < 3.0 and abs(result) < inf:
        start, weight = (q, float(0)), float(1)
        if reflected:
            start = (
                (abs(r), float(0)) if part == 0.0 else two_sum(1.0, -abs(r) if part == 1.0 else -q)
            )
            weight = -sign if part == 2.0 else sign if (r < 0.0) == (part == 0.0) else 1.0
        result = fma(weight, power_sum(exponent, start), result)
        part += 1.0
    if s > 1.0 and (0.0 < q < inf or reflected):
        return result
    if isnan(q) or not s >= 1.0:
        return nan
    return inf if s == 1.0 else 0.0 if q == inf else inf if q == floor(q) else nan
