"""asin, acos, atan and atan2. Each is a multiple of pi/2 plus an odd series of a reduced t."""

from .coefficients import ASIN_SERIES, ATAN_SERIES, HALF_PI
from .floats import flip_sign
from .operators import copysign, signbit
from .polynomials import long_polynomial
from .primitives import derivative, fma, lesser, sqrt, to_bits
from .roots import cosine_of, hypot

# pi/2, in two parts. The first plus t is exact wherever the angle is below 1.
QUADRANT = (1.5, (HALF_PI[0] - 1.5) + HALF_PI[1])


def plus_quadrants(count: float, t: float, square: float, series: tuple[float, ...]) -> float:
    """`count pi/2 + t + t square P(square)`."""
    rest = fma(t * square, long_polynomial(square, series), count * QUADRANT[1])
    return fma(count, QUADRANT[0], t) + rest


def halved(size: float) -> tuple[float, float]:
    """`2 sin(a / 2)` for the angle a whose cosine is `size`, and the argument of ASIN_SERIES."""
    return sqrt(fma(size, -2.0, 2.0)), lesser(size * size, fma(size, -0.5, 0.5))


@derivative(x=lambda x: 1.0 / sqrt(fma(-x, x, 1.0)))
def asin(x: float) -> float:
    size = abs(x)
    chord, square = halved(size)
    count, t = (0.0, size) if size < 0.5 else (1.0, -chord)
    return flip_sign(plus_quadrants(count, t, square, ASIN_SERIES), to_bits(x))


@derivative(x=lambda x: -1.0 / sqrt(fma(-x, x, 1.0)))
def acos(x: float) -> float:
    chord, square = halved(abs(x))
    count, t = (1.0, -x) if abs(x) < 0.5 else (1.0 - copysign(1.0, x), copysign(chord, x))
    return plus_quadrants(count, t, square, ASIN_SERIES)


@derivative(x=lambda x: -2.0 * cosine_of(x, hypot(x, 1.0)) * (1.0 / hypot(x, 1.0)) ** 3)
def atan_slope(x: float) -> float:
    """`1 / (1 + x^2)`, which is still above zero a little beyond where the square overflows."""
    scaled = x * 2.0**-32
    return 1.0 / fma(x, x, 1.0) if abs(x) < 2.0**60 else 2.0**-64 / (scaled * scaled)


@derivative(x=lambda x: atan_slope(x))
def atan(x: float) -> float:
    size = abs(x)
    inverse = -1.0 / size
    count, t = (1.0, inverse) if size > 1.0 else (0.0, size)
    return flip_sign(plus_quadrants(count, t, t * t, ATAN_SERIES), to_bits(x))


def over_squared_radius(a: float, b: float) -> float:
    """`a / (a^2 + b^2)`, with no overflow on the way, and 0 at the origin."""
    radius = hypot(a, b)
    return 0.0 if radius == 0.0 else cosine_of(a, radius) / radius


@derivative(y=lambda y, x: over_squared_radius(x, y), x=lambda y, x: -over_squared_radius(y, x))
def atan2(y: float, x: float) -> float:
    steep = abs(y) > abs(x)
    short, long = (abs(x), abs(y)) if steep else (abs(y), abs(x))
    ratio = short / long
    # Two zeros lie along the axis, and two infinities along the diagonal.
    ratio = (0.0 if long == 0.0 else 1.0) if short == long else ratio
    t = flip_sign(-ratio if steep else ratio, to_bits(x))
    count = 1.0 if steep else 2.0 if signbit(x) else 0.0
    return copysign(plus_quadrants(count, t, ratio * ratio, ATAN_SERIES), y)
