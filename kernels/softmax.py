"""softmax and logsumexp across a row.

`exp(x - max)` would lose up to 64 ULP as the difference rounds. These take `exp(x)` itself, and
move it into range with a power of two. `short` picks a cheaper form, for half types.
"""

from .coefficients import HALF_EXP2_SERIES, LN2, LOG2_E
from .double_word import two_sum, wide_divide
from .exponential import exp_near_zero, exp_remainder
from .floats import EXPONENT_BIAS, EXPONENT_ROUNDER, power_from_sum
from .logarithm import log1p_of_moderate
from .operators import isinf
from .primitives import by_dtype, derivative, fma, greater, inf, max, polynomial, row_length, sum

# The largest weight is near 2 to this power, so that a weight whose share is subnormal is not.
HEADROOM = by_dtype(float32=48.0, float64=96.0)

# Rounded by this, weights add up exactly in any order, up to thousands of times the largest.
COARSE_ROUNDER = by_dtype(float32=2.0**59, float64=2.0**122)

# From here, `x - max` is exact for every x that has a share.
EXACT_DIFFERENCES_FROM = by_dtype(float32=256.0, float64=2048.0)


# Its factor cancels wherever it is used.
@derivative(x=lambda result: result, top=lambda: 0)
def weight(x: float, top: float, short: bool) -> float:
    """`exp(x)` times a factor set by `top`, the largest x. It is NaN if that is infinite."""
    offset = top if short or abs(top) > EXACT_DIFFERENCES_FROM else 0.0
    doublings = HEADROOM if short else HEADROOM - round((top - offset) * LOG2_E)
    # At this bound the power's exponent field is 0, so a masked element gives 0 with no branch.
    x = greater((EXPONENT_BIAS + doublings) * -LN2[0], x - offset)
    rounder = EXPONENT_ROUNDER + doublings
    total = fma(x, LOG2_E, rounder)
    if short:
        f = fma(x, LOG2_E, rounder - total)
        return power_from_sum(total) * fma(f, polynomial(f, HALF_EXP2_SERIES), 1.0)
    return power_from_sum(total) * exp_near_zero(exp_remainder(x, total - rounder))


def softmax(x: float, short: bool) -> float:
    share = weight(x, max(x), short)
    if short:
        return share * (1.0 / sum(share))
    coarse = (share + COARSE_ROUNDER) - COARSE_ROUNDER
    high, low = wide_divide((1.0, 0.0), two_sum(sum(coarse), sum(share - coarse)))
    return fma(share, high, share * low)


def softmax_gradient(x: float, grad: float, short: bool) -> float:
    share = weight(x, max(x), short)
    inverse = 1.0 / sum(share)
    return share * inverse * (grad - sum(grad * share) * inverse)


def spread_by_softmax(x: float, total: float, short: bool) -> float:
    """`total * softmax(x)`, of a row that may be empty."""
    share = weight(x, max(x) if row_length() > 0 else 0.0, short)
    return share * (1.0 / sum(share)) * total


def log_of_total(x: float, top: float, short: bool) -> float:
    """`log(sum(exp(x - top)))`. The top's own term stays out of the sum, which it would swamp."""
    lower = sum(weight(x, top, short) if x < top else 0.0)
    ties = sum(0.0 if x < top else 1.0)
    return log1p_of_moderate(lower / weight(top, top, short) + (ties - 1.0))


def log_softmax(x: float, short: bool) -> float:
    top = max(x)
    return (x - top) - log_of_total(x, top, short)


def logsumexp(x: float, short: bool) -> float:
    top = max(x) if row_length() > 0 else -inf
    rest = log_of_total(x, top, short)
    return top if isinf(top) else top + rest
