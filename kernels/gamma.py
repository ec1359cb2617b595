"""lgamma and its first two derivatives.

Each has a form for positive arguments in which nothing cancels. A negative x is reflected to
`1 - x`, with a periodic term in `x - round(x)`, which is exact however near x is to a pole.
"""

from .coefficients import LN2
from .floats import is_outside
from .gamma_coefficients import (
    COSECANT_SERIES,
    DIGAMMA_RATIO,
    DIGAMMA_RESIDUE,
    DIGAMMA_ROOT,
    INVERSE_EULER,
    LGAMMA_RATIO,
    LGAMMA_SLOPE,
    LOG_SQRT_TWO_PI,
    SINE_SERIES,
    STIRLING_SERIES,
    TRIGAMMA_RATIO,
)
from .half_turns import offset_from_whole, pi_cot_pi
from .logarithm import log, log1p_of_moderate, log_parts
from .polygamma import polygamma
from .polynomials import odd_series, rational
from .primitives import by_dtype, derivative, fma, inf, lesser, nan, polynomial

# From here digamma(x) rounds as log(x), and trigamma(x) as 1 / x. Below, no polynomial overflows.
ASYMPTOTIC_FROM = by_dtype(float32=2.0**30, float64=2.0**60)

# LGAMMA_RATIO serves lgamma(1 + d) up to this d, and Stirling's series beyond it.
STIRLING_FROM = 5.0


def digamma_of_positive(x: float, from_root: float) -> float:
    """Both terms have the sign of `from_root`, and the fitted part is a small correction."""
    correction = fma(from_root, rational(x, DIGAMMA_RATIO), DIGAMMA_RESIDUE)
    return log1p_of_moderate(0.5 * from_root) + fma(from_root, LN2[0], correction) / x


@derivative(x=lambda x: trigamma(x))
def digamma(x: float) -> float:
    from_root = x - DIGAMMA_ROOT
    extra = float(0)
    if is_outside(x, 0.0, ASYMPTOTIC_FROM):
        if -ASYMPTOTIC_FROM < x < 0.0:
            r = offset_from_whole(x)
            extra = nan if r == 0.0 else -pi_cot_pi(r)
            x, from_root = 1.0 - x, (1.0 - DIGAMMA_ROOT) - x
        else:
            # Far enough below zero every float is a pole, where log gives the NaN. A zero is -0.
            extra = inf if x == 0.0 else log(x)
            x, from_root = DIGAMMA_ROOT, 0.0
    return digamma_of_positive(x, from_root) + extra


def trigamma_of_positive(x: float) -> float:
    inverse = 1.0 / x
    return fma(inverse, inverse - rational(lesser(x, ASYMPTOTIC_FROM), TRIGAMMA_RATIO), inverse)


@derivative(x=lambda x: polygamma(2, x))
def trigamma(x: float) -> float:
    reflected = x <= 0.0
    result = trigamma_of_positive(1.0 - x if reflected else x)
    if reflected:
        r = offset_from_whole(x)
        inverse = 1.0 / r
        return fma(inverse, inverse, polynomial(r * r, COSECANT_SERIES) - result)
    return result


def lgamma_near_roots(d: float) -> float:
    """`lgamma(1 + d)`, with its roots at 0 and 1 factored out."""
    # In a variable that is never negative, the terms of the denominator do not cancel.
    correction = fma(d, rational(d + 0.5, LGAMMA_RATIO), INVERSE_EULER[1])
    return fma(d, d, -d) / (fma(d, LGAMMA_SLOPE, correction) + INVERSE_EULER[0])


def stirling(x: float, half: float) -> float:
    """`lgamma(x + 1/2 + half)`, where `half` is 1/2 or -1/2."""
    k, y = log_parts(x)
    inverse = 1.0 / x
    rest = fma(inverse, polynomial(inverse * inverse, STIRLING_SERIES), LOG_SQRT_TWO_PI + half)
    return fma(x + half, fma(k, -LN2[0], -1.0) + y, rest)


@derivative(x=lambda x: digamma(x))
def lgamma(x: float) -> float:
    # Below 1/2, both the recurrence and the reflection lead to 1 + |x|.
    shifted = x < 0.5
    size = abs(x)
    d = size if shifted else size - 1.0
    result = lgamma_near_roots(d) if d < STIRLING_FROM else stirling(size, 0.5 if shifted else -0.5)
    if not shifted:
        return result
    if x < 0.0:
        r = abs(offset_from_whole(x))
        if not r > 0.0:
            return inf
        size, result = odd_series(r, SINE_SERIES), -result
    return result - log(size)
