"""The inverses of erf and of the normal distribution.

With `w = -log(1 - x^2)`, the square of `erfinv(x) / x` is nearly a straight line in w, and its root
halves the rounding errors.
"""

from .error_function import inverse_erfcx, inverse_normal_ratio
from .error_function_coefficients import (
    QUANTILE_RATIO,
    QUANTILE_TAIL_FROM,
    QUANTILE_TAIL_RATIO,
    SQRT_HALF_PI,
    SQRT_PI,
)
from .logarithm import log, log_of_normal
from .operators import copysign
from .polynomials import rational
from .primitives import derivative, fma, inf, lesser, nan, pi, sqrt


def squared_ratio(w: float) -> float:
    return w + fma(-w, rational(w, QUANTILE_RATIO), 0.25 * pi)


@derivative(x=lambda y, result: 2.0 * y * result * result, y=lambda: 0)
def erfinv_slope(x: float, y: float) -> float:
    """`sqrt(pi) exp(y^2) / 2` at `y = erfinv(x)`, in a form that does not magnify y's error."""
    usual = 0.5 * SQRT_PI / (inverse_erfcx(abs(y)) * (1.0 - abs(x)))
    return inf if abs(x) == 1.0 else usual


@derivative(x=lambda x, result: erfinv_slope(x, result))
def erfinv(x: float) -> float:
    ratio = sqrt(squared_ratio(-log_of_normal(fma(-x, x, 1.0))))
    return x * (ratio if abs(x) < 1.0 else inf if abs(x) == 1.0 else nan)


@derivative(p=lambda y, result: y * result * result, y=lambda: 0)
def ndtri_slope(p: float, y: float) -> float:
    """`sqrt(2 pi) exp(y^2 / 2)` at `y = ndtri(p)`, likewise."""
    tail = lesser(p, 1.0 - p)
    usual = SQRT_HALF_PI / inverse_normal_ratio(abs(y)) / tail
    return inf if tail == 0.0 else usual


@derivative(p=lambda p, result: ndtri_slope(p, result))
def ndtri(p: float) -> float:
    w = -log(fma(-4.0 * p, p, 4.0 * p))
    ratio = sqrt(2.0 * squared_ratio(w))
    if w > QUANTILE_TAIL_FROM:
        if w == inf:
            return copysign(inf, p - 0.5)
        ratio = sqrt(2.0 * (w - rational(sqrt(w), QUANTILE_TAIL_RATIO)))
    return fma(2.0 * p, ratio, -ratio)
