"""The error function, its complements, and the normal distribution.

All but erf rest on `1 / erfcx(x)` for `x >= 0`, which is nearly a straight line, so the rounding
errors of the fitted part hardly show. The square in a Gaussian is never rounded.
"""

from .double_word import two_product
from .error_function_coefficients import (
    ERF_FLAT_FROM,
    ERF_SERIES,
    ERFCX_RATIO,
    EXCESS_RATIO,
    GROWTH_SERIES,
    NORMAL_RATIO,
    SQRT_HALF_PI,
    SQRT_PI,
)
from .exponential import DECAYED_FROM, times_decay, wide_exp
from .floats import EXPONENT_ROUNDER, flip_sign, power_from_sum, within
from .logarithm import log1p_of_moderate
from .polynomials import long_polynomial, rational
from .primitives import by_dtype, derivative, fma, greater, lesser, pi, polynomial, to_bits

# From here, the fitted part of `1 / erfcx(x)` is too small to see. Its polynomials are finite.
STRAIGHT_FROM = by_dtype(float32=2.0**13, float64=2.0**28)

# From here, exp(-x^2) and exp(-x^2 / 2) have underflowed, even times a power of x.
GAUSSIAN_FADED_FROM = (-DECAYED_FROM) ** 0.5
NORMAL_FADED_FROM: float = (-2.0 * DECAYED_FROM) ** 0.5

# From here, a tail is lost beside 1. Stopping there avoids subnormals, which are slow.
FLAT_FROM = 9.0

TWO_OVER_SQRT_PI: float = 2.0 / pi**0.5
NORMAL_PEAK = (2.0 * pi) ** -0.5
SQRT_HALF = 0.5**0.5


def inverse_erfcx(x: float) -> float:
    """For x from 0 to STRAIGHT_FROM."""
    return fma(x, SQRT_PI - rational(x, ERFCX_RATIO), 1.0)


def inverse_normal_ratio(x: float) -> float:
    """`1 / erfcx(x / sqrt(2))`, likewise."""
    return fma(x, SQRT_HALF_PI - rational(x, NORMAL_RATIO), 1.0)


def excess(x: float) -> float:
    """`1 / erfcx(x) - sqrt(pi) x`, for `x >= 0`, with nothing left to cancel."""
    return 0.5 * SQRT_PI / x if x > STRAIGHT_FROM else rational(x, EXCESS_RATIO)


@derivative(x=lambda x, result: -2.0 * within(x, GAUSSIAN_FADED_FROM) * result)
def erf_slope(x: float) -> float:
    size = lesser(GAUSSIAN_FADED_FROM, abs(x))
    return times_decay(TWO_OVER_SQRT_PI, two_product(-size, size))


@derivative(x=lambda x: erf_slope(x))
def erf(x: float) -> float:
    """`1 - 2^-q`, for `q = -log2(erfc(|x|))`. The larger q is, the less its error matters."""
    size = lesser(ERF_FLAT_FROM, abs(x))
    rate = long_polynomial(size, ERF_SERIES)
    total = fma(-size, rate, EXPONENT_ROUNDER)
    f, power = fma(-size, rate, EXPONENT_ROUNDER - total), power_from_sum(total)
    return flip_sign(fma(-(power * f), polynomial(f, GROWTH_SERIES), 1.0 - power), to_bits(x))


@derivative(x=lambda x: -erf_slope(x))
def erfc(x: float) -> float:
    size = lesser(GAUSSIAN_FADED_FROM, abs(greater(-FLAT_FROM, x)))
    tail = times_decay(1.0 / inverse_erfcx(size), two_product(-size, size))
    return 2.0 - tail if x < 0.0 else tail


def erfcx_slope(x: float, value: float) -> float:
    if x < 0.0:
        return fma(2.0 * x, value, -TWO_OVER_SQRT_PI)
    return -TWO_OVER_SQRT_PI * excess(x) * value


@derivative(x=lambda x, result: erfcx_slope(x, result))
def erfcx(x: float) -> float:
    size = abs(x)
    near = lesser(STRAIGHT_FROM, size)
    # Halved, the line cannot overflow.
    of_size = 0.5 / fma(size, 0.5 * SQRT_PI, fma(-0.5 * near, rational(near, ERFCX_RATIO), 0.5))
    if x < 0.0:
        return fma(2.0, wide_exp(two_product(near, near)), -of_size)
    return of_size


def half_square(x: float) -> tuple[float, float]:
    """`-x^2 / 2`, exactly."""
    return two_product(-0.5 * x, x)


@derivative(x=lambda x, result: -within(x, NORMAL_FADED_FROM) * result)
def normal_density(x: float) -> float:
    return times_decay(NORMAL_PEAK, half_square(lesser(NORMAL_FADED_FROM, abs(x))))


def normal_tail(size: float, factor: float = 1.0) -> float:
    """`factor ndtr(-size)`, for a size up to NORMAL_FADED_FROM."""
    return times_decay(factor / inverse_normal_ratio(size), half_square(size), -1)


@derivative(x=lambda x: normal_density(x))
def ndtr(x: float) -> float:
    tail = normal_tail(lesser(NORMAL_FADED_FROM, abs(lesser(FLAT_FROM, x))))
    return 1.0 - tail if x > 0.0 else tail


def hazard_curve(x: float, hazard: float) -> float:
    """`-hazard (x + hazard)`, whose sum cancels below zero."""
    if x < 0.0:
        # The product is taken at a finite x, where it has long reached its limit.
        far = greater(x, -STRAIGHT_FROM)
        return -(hazard if x == far else -far) * excess(-SQRT_HALF * far) / SQRT_HALF_PI
    return -hazard * (lesser(x, NORMAL_FADED_FROM) + hazard)


@derivative(x=lambda x, result: hazard_curve(x, result))
def log_ndtr_slope(x: float) -> float:
    ratio = inverse_normal_ratio(lesser(STRAIGHT_FROM, abs(x)))
    if x < 0.0:
        return -x if x < -STRAIGHT_FROM else ratio / SQRT_HALF_PI
    density = normal_density(x)
    return density / (1.0 - density * SQRT_HALF_PI / ratio)


@derivative(x=lambda x: log_ndtr_slope(x))
def log_ndtr(x: float) -> float:
    """One logarithm serves both sides: of `1 - tail`, or of the tail's ratio to its Gaussian."""
    ratio = inverse_normal_ratio(lesser(STRAIGHT_FROM, abs(x)))
    inverse, (high, low) = 1.0 / ratio, half_square(lesser(NORMAL_FADED_FROM, greater(0.0, x)))
    # The logarithm magnifies the tail's error, so the exponent makes up for the inverse's rounding.
    tail = times_decay(inverse, (high, low + fma(-inverse, ratio, 1.0)), -1)
    logarithm = log1p_of_moderate(fma(2.0, ratio, -1.0) if x < 0.0 else -tail)
    return fma(-0.5 * x, x, -logarithm) if x < 0.0 else logarithm
