"""Functions of `pi x`. Their reduction is exact, however large x is."""

from .coefficients import SINC_SLOPE_SERIES
from .floats import flip_sign
from .gamma_coefficients import COTANGENT_SERIES, SINE_SERIES
from .operators import isinf
from .polynomials import odd_series
from .primitives import derivative, fma, lesser, pi, polynomial, to_bits


def offset_from_whole(x: float) -> float:
    return x - round(x)


def pi_cot_pi(r: float) -> float:
    """`pi cot(pi r)` for `|r| <= 1/2`, with its zeros factored out."""
    square = r * r
    zeros = fma(-4.0 * r, r, 1.0)
    return fma(zeros * square, polynomial(square, COTANGENT_SERIES), zeros) / r


def within_turn(x: float) -> float:
    """x less the nearest even number."""
    return fma(round(0.5 * x), -2.0, x)


def sin_pi_over_pi(x: float) -> float:
    r = within_turn(x)
    return flip_sign(odd_series(lesser(abs(r), 1.0 - abs(r)), SINE_SERIES), to_bits(r))


@derivative(x=lambda x: pi * cos_pi(x))
def sin_pi(x: float) -> float:
    return pi * sin_pi_over_pi(x)


@derivative(x=lambda x: -pi * sin_pi(x))
def cos_pi(x: float) -> float:
    return pi * odd_series(0.5 - abs(within_turn(x)), SINE_SERIES)


def sinc_slope_over(x: float) -> float:
    """The derivative of sinc, over x."""
    near = polynomial(x * x, SINC_SLOPE_SERIES)
    return near if abs(x) < 0.5 else 0.0 if isinf(x) else (cos_pi(x) - sinc(x)) / x / x


@derivative(x=lambda x: fma(-pi * pi, sinc(x), -2.0 * sinc_slope_over(x)))
def sinc_slope(x: float) -> float:
    near = x * polynomial(x * x, SINC_SLOPE_SERIES)
    return near if abs(x) < 0.5 else 0.0 if isinf(x) else (cos_pi(x) - sinc(x)) / x


@derivative(x=lambda x: sinc_slope(x))
def sinc(x: float) -> float:
    usual = sin_pi_over_pi(abs(x)) / abs(x)
    return 1.0 if x == 0.0 else 0.0 if isinf(x) else usual
