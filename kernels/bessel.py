"""The Bessel functions J and Y of orders 0 and 1, and the spherical j0.

Below 1 they are the power series of I and K, at `-x^2`. From there each is a wave with a slowly
changing amplitude and phase, and x is reduced exactly however large it is.
"""

from .bessel_coefficients import (
    I0_SERIES,
    I1_SERIES,
    I1_SLOPE_SERIES,
    K0_SERIES,
    K1_SERIES,
    ORDER_0_AMPLITUDE,
    ORDER_0_PHASE,
    ORDER_1_AMPLITUDE,
    ORDER_1_PHASE,
    SPHERICAL_SLOPE_SERIES,
)
from .coefficients import COS_SERIES, HALF_PI, SIN_SERIES
from .double_word import ordered_two_sum
from .floats import ROUNDER, flip_sign
from .logarithm import log
from .pieces import by_octave
from .primitives import derivative, fma, inf, pi, polynomial, sqrt, to_bits
from .trigonometric import MODERATE_UP_TO, QUADRANT_TO_SIGN, cos, reduce_large_in_words, sin


def k0_series(x: float, square: float) -> float:
    """K0(x) if `square` is x^2, and `-pi/2 Y0(x)` if it is `-x^2`."""
    logarithm = log(x)
    rest = fma(-logarithm * square, polynomial(square, I0_SERIES), polynomial(square, K0_SERIES))
    return inf if x == 0.0 else rest - logarithm


def k1_series(x: float, square: float) -> float:
    """`x K1(x) - 1` if `square` is x^2, and `-pi/2 x Y1(x) - 1` if it is `-x^2`."""
    rest = fma(log(x), polynomial(square, I1_SERIES), -polynomial(square, K1_SERIES))
    return 0.0 if x == 0.0 else square * rest


def split_angle(x: float) -> tuple[int, float, float]:
    """For a moderate x, its quadrant and a remainder in two parts, of which the first is exact."""
    total = fma(x, 2.0 / pi, ROUNDER)
    count = total - ROUNDER
    return to_bits(total), fma(count, -HALF_PI[0], x), count * -HALF_PI[1]


def lagging_sine(quadrant: int, head: float, tail: float, amplitude: tuple[float, float]) -> float:
    """`amplitude * sin(quadrant * pi/2 + head + tail - pi/4)`, for `|head + tail| <= pi/2`."""
    ahead = head > -tail
    quadrant, half = (quadrant, -0.5) if ahead else (quadrant - 1, 0.5)
    r, low = ordered_two_sum(fma(half, HALF_PI[0], head), fma(half, HALF_PI[1], tail))
    square = r * r
    sine = fma(r * square, polynomial(square, SIN_SERIES), low)
    cosine = fma(square, polynomial(square, COS_SERIES), -r * low)
    lead, rest = (r, sine) if quadrant & 1 == 0 else (float(1), cosine)
    product = fma(amplitude[0], lead, fma(amplitude[0], rest, amplitude[1] * (lead + rest)))
    return flip_sign(product, quadrant << QUADRANT_TO_SIGN)


def wave(x: float, order: int, lead: int) -> float:
    """For `x >= 1`, Y of this order if `lead` is 0, and J, a quadrant ahead, if it is 1."""
    quadrant, head, tail = split_angle(x)
    if x > MODERATE_UP_TO:
        quadrant, (head, tail) = reduce_large_in_words(x)
    phase, rest = by_octave(x, ORDER_1_PHASE if order == 1 else ORDER_0_PHASE)
    tail = phase + (rest + tail)
    amplitude, rest = by_octave(x, ORDER_1_AMPLITUDE if order == 1 else ORDER_0_AMPLITUDE)
    # The amplitude makes up for the rounding of the root.
    root = sqrt(x)
    rest = fma(fma(root, root, -x) * (1.0 / x), 0.5 * amplitude, rest)
    result = lagging_sine(quadrant + (lead - order), head, tail, (amplitude, rest)) / root
    return 0.0 if x == inf else result


@derivative(x=lambda x: -bessel_j1(x))
def bessel_j0(x: float) -> float:
    square = -(x * x)
    near = fma(square, polynomial(square, I0_SERIES), 1.0)
    return wave(abs(x), 0, 1) if abs(x) >= 1.0 else near


@derivative(x=lambda x: bessel_j1_slope(x))
def bessel_j1(x: float) -> float:
    near = x * polynomial(-(x * x), I1_SERIES)
    return flip_sign(wave(abs(x), 1, 1), to_bits(x)) if abs(x) >= 1.0 else near


@derivative(x=lambda x: -bessel_y1(x))
def bessel_y0(x: float) -> float:
    return wave(x, 0, 0) if x >= 1.0 else (-2.0 / pi) * k0_series(x, -(x * x))


@derivative(x=lambda x: bessel_y1_slope(x))
def bessel_y1(x: float) -> float:
    if x >= 1.0:
        return wave(x, 1, 0)
    return fma(-2.0 / pi, k1_series(x, -(x * x)), -2.0 / pi) / abs(x)


@derivative(x=lambda x, result: (1.0 / (x * x) - 1.0) * bessel_j1(x) - result / x)
def distant_j1_slope(x: float) -> float:
    return bessel_j0(x) - bessel_j1(x) / x


def bessel_j1_slope(x: float) -> float:
    return distant_j1_slope(x) if abs(x) >= 1.0 else polynomial(-(x * x), I1_SLOPE_SERIES)


@derivative(x=lambda x, result: (1.0 / (x * x) - 1.0) * bessel_y1(x) - result / abs(x))
def bessel_y1_slope(x: float) -> float:
    return inf if x == 0.0 else bessel_y0(x) - bessel_y1(x) / x


@derivative(x=lambda x: spherical_j0_slope(x))
def spherical_bessel_j0(x: float) -> float:
    ratio = sin(x) / x
    return 1.0 if x == 0.0 else 0.0 if abs(x) == inf else ratio


@derivative(x=lambda x, result: -2.0 * result / x - spherical_bessel_j0(x))
def distant_spherical_slope(x: float) -> float:
    return 0.0 if abs(x) == inf else (cos(x) - sin(x) / x) / x


def spherical_j0_slope(x: float) -> float:
    if abs(x) >= 1.0:
        return distant_spherical_slope(x)
    return x * polynomial(x * x, SPHERICAL_SLOPE_SERIES)
