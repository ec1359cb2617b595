"""The logarithms of information theory and of probabilities."""

from .coefficients import ATANH_SERIES, LN2, LOG_SERIES
from .double_word import two_sum
from .exponential import NORMAL_UP_TO, exp_in_words, sigmoid, wide_exp
from .floats import SMALLEST_NORMAL, flip_sign, is_outside
from .logarithm import log, log1p, log_of_any, log_of_normal, octaves_between
from .operators import isfinite, isinf, isnan
from .polynomials import odd_series
from .primitives import derivative, fma, greater, inf, lesser, nan, polynomial, to_bits


def times_or_zero(x: float, y: float, logarithm: float) -> float:
    return 0.0 if x == 0.0 and not isnan(y) else x * logarithm


def over_or_zero(x: float, y: float) -> float:
    """`x / y`, but 0 for `0 / 0`. Elsewhere it keeps the quotient's own derivatives."""
    return 0.0 if x == 0.0 and y == 0.0 else x / y


@derivative(
    x=lambda x, y: 0.0 if x == 0.0 and y <= 0.0 else log(y), y=lambda x, y: over_or_zero(x, y)
)
def xlogy(x: float, y: float) -> float:
    usual = 0.0 if x == 0.0 else x * log_of_normal(y)
    if is_outside(y, SMALLEST_NORMAL, inf):
        return times_or_zero(x, y, log_of_any(y, LOG_SERIES))
    return usual


@derivative(
    x=lambda x, y: 0.0 if x == 0.0 and y <= -1.0 else log1p(y),
    y=lambda x, y: over_or_zero(x, 1.0 + y),
)
def xlog1py(x: float, y: float) -> float:
    return times_or_zero(x, y, log1p(y))


@derivative(x=lambda x: -1.0 - log(x))
def entr(x: float) -> float:
    usual = -x * log_of_normal(x)
    if is_outside(x, SMALLEST_NORMAL, inf):
        return -inf if x < 0.0 else times_or_zero(-x, x, log_of_any(x, LOG_SERIES))
    return usual


@derivative(p=lambda p: 1.0 / fma(-p, p, p) if 0.0 <= p <= 1.0 else nan)
def log_odds(p: float) -> float:
    """Taken at the lesser of p and `1 - p`, which is exact, as `k log(2) + 2 atanh(s)`."""
    least = lesser(1.0 - p, p)
    k, power = octaves_between(1.0 - least, least)
    s = fma(-1.0 - power, least, 1.0) / fma(power - 1.0, least, 1.0)
    half = odd_series(s, ATANH_SERIES)
    usual = fma(k, LN2[0], half + half)
    size = -log_of_any(least, LOG_SERIES) if is_outside(least, SMALLEST_NORMAL, 1.0) else usual
    return flip_sign(size, to_bits(p - 0.5))


def logit(p: float, eps: float | None = None) -> float:
    """With `eps`, p is first clamped to `[eps, 1 - eps]`, whose upper end is not rounded."""
    if eps is None:
        return log_odds(p)
    below, above = p < eps, 1.0 - p < eps
    value = log_odds(eps if below or above else p)
    return -value if above and not below else value


def plus_log1p_exp(base: float, x: tuple[float, float]) -> float:
    """`base + log1p(exp(x))`, for `x <= 0`. The series is that of `2 atanh(e / (2 + e))`."""
    e, error = exp_in_words(x)
    s = e / (2.0 + e)
    square = s * s
    rest = fma(s, fma(2.0 * square, polynomial(square, ATANH_SERIES), -e), fma(-s, error, error))
    usual = e + (base + rest)
    return base + wide_exp(x) if x[0] < -NORMAL_UP_TO else usual


def share_of(a: float, b: float) -> float:
    """`exp(a) / (exp(a) + exp(b))`. Two equal infinities have a half each."""
    gap, error = two_sum(a, -b)
    share = sigmoid(0.0 if isinf(a) and a == b else gap)
    return fma(share * (1.0 - share), error, share) if isfinite(gap) else share


@derivative(a=lambda a, b: share_of(a, b), b=lambda a, b: share_of(b, a))
def logaddexp(a: float, b: float) -> float:
    high, low = greater(a, b), lesser(b, a)
    usual = plus_log1p_exp(high, two_sum(low, -high))
    return high if isinf(high) and low == high else usual
