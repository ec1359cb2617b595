"""The logarithm of the multivariate gamma function."""

from .double_word import narrow, two_sum, wide_add, wide_multiply
from .floats import WHOLE_FROM
from .gamma import digamma, lgamma
from .gamma_coefficients import SINE_SERIES
from .half_turns import offset_from_whole, pi_cot_pi
from .incomplete_gamma_coefficients import LOG_PI
from .logarithm import log
from .operators import isfinite, isnan
from .polynomials import odd_series
from .primitives import derivative, float64, fma, inf


def is_reflected(high: float, low: float) -> bool:
    """Below zero, the low word of an argument may be all that parts it from a pole."""
    return high < 0.0 and low != 0.0


def offset_from_pole(high: float, low: float) -> float:
    return offset_from_whole(high) + offset_from_whole(low)


def lgamma_of_sum(high: float, low: float) -> float:
    result = lgamma(1.0 - high if is_reflected(high, low) else high)
    if is_reflected(high, low):
        r = abs(offset_from_pole(high, low))
        return -log(odd_series(r, SINE_SERIES)) - result if r > 0.0 else inf
    return result


def multidigamma(x: float, p: int) -> float:
    total = float(0)
    for k in range(p):
        high, low = two_sum(x, float(-0.5 * k))
        total += digamma(1.0 - high if is_reflected(high, low) else high)
        if is_reflected(high, low):
            total -= pi_cot_pi(offset_from_pole(high, low))
    return total


@derivative(x=lambda x, p: multidigamma(x, p))
def multigammaln(x: float, p: int) -> float:
    count = 0.25 * p * (p - 1)
    total = wide_multiply(LOG_PI, (float(count), float(count - float64(float(count)))))
    lost = float(0)
    for k in range(p):
        high, low = two_sum(x, float(-0.5 * k))
        total, lost = wide_add(total, (lgamma_of_sum(high, low), float(0))), lost + low
    if x >= WHOLE_FROM:
        # Here the halves are rounded away, and lgamma is nearly proportional to its argument.
        total = (total[0], fma(total[0], lost / p / x, total[1]))
    # Where a term overflows below zero, another is at a pole.
    return narrow(total) if isfinite(total[0]) or isnan(x) else inf
