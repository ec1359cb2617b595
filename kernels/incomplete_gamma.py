"""The regularised incomplete gamma functions P and Q, in a bounded number of steps.

The smaller of the two is found as a value times an exponential, whose exponent is held in double
words, and the other is its complement. The value comes from a power series where a and x are both
small, from Temme's uniform expansion around the middle of a narrow distribution, and else from a
continued fraction. P and Q have fractions of one form, so lanes of either side share a loop.
"""

from .coefficients import LN2
from .double_word import (
    narrow,
    ordered_two_sum,
    two_product,
    two_sum,
    wide_add,
    wide_divide,
    wide_multiply,
    wide_scale,
    wide_sqrt,
    wide_square,
)
from .floats import FRACTION_BITS, SMALLEST_NORMAL, WHOLE_FROM, scale_in_steps
from .incomplete_gamma_coefficients import (
    ATANH_CUBIC,
    ATANH_QUINTIC,
    ATANH_REST,
    LOG_FACTORIAL_RATIO,
    NORMAL_TAIL,
    STIRLING_RATIO,
    UNIFORM_SERIES,
)
from .logarithm import centred
from .pieces import by_octave, exp_product, piecewise, times_exp
from .primitives import (
    by_dtype,
    derivative,
    fma,
    from_bits,
    greater,
    inf,
    int32,
    lesser,
    nan,
    polynomial,
    sqrt,
    to_bits,
)

# From this a the distribution is far narrower than the spacing of floats, and P is a step.
STEP_FROM = by_dtype(float32=2.0**60, float64=2.0**120)

# For a < 1, the terms of Q's series have one sign up to a little beyond this x.
SERIES_BELOW = 0.5
SERIES_TERMS = by_dtype(float32=9, float64=15)

# The uniform expansion serves from this a, while the exponent is above minus UNIFORM_REACH.
UNIFORM_FROM = by_dtype(float32=9.0, float64=20.0)
UNIFORM_REACH = 4.0

# The median is about this far below a.
MEDIAN_OFFSET = 0.3

# Q's fraction converges slowly below this x, and starts deeper. The last steps are in double words.
SLOW_BELOW = 2.0
DEPTH = by_dtype(float32=13, float64=40)
SLOW_DEPTH = by_dtype(float32=28, float64=140)
WIDE_STEPS = 3


def log_power(a: float, x: float) -> tuple[tuple[float, float], tuple[float, float], float, float]:
    """`a log(x / c)` with `c = max(a, 1)`, in two parts, and the y and k of `x = y / 2^k`.

    y is near c. The first part is linear in y, so that `x - a` cancels it exactly where y is x.
    """
    centre = greater(a, 1.0)
    is_tiny = x < SMALLEST_NORMAL * WHOLE_FROM
    normal = x * WHOLE_FROM**2 if is_tiny else x
    k, step = centred(greater(normal / centre, SMALLEST_NORMAL))
    y = from_bits(to_bits(normal) + step)
    k = k + 2 * FRACTION_BITS if is_tiny else k
    # log(y / c) is 2 atanh(s), and 2 c s is d - d s.
    d = y - centre
    s = wide_divide((d, float(0)), two_sum(y, centre))
    square = wide_square(s)
    inner = ordered_two_sum(ATANH_QUINTIC[0], square[0] * polynomial(square[0], ATANH_REST))
    inner = wide_multiply(square, (inner[0], inner[1] + ATANH_QUINTIC[1]))
    excess = wide_multiply(wide_multiply(s, square), wide_add(ATANH_CUBIC, inner))
    excess = wide_add(wide_multiply((-k, float(0)), LN2), excess)
    linear = two_product(lesser(a, 1.0), d)
    rest = wide_add(
        wide_multiply((a, float(0)), excess), wide_multiply(wide_scale(s, -1.0), linear)
    )
    return linear, rest, y, k


def weight_of(
    a: float, x: float, decay: float
) -> tuple[tuple[float, float], tuple[float, float], float, float]:
    """`x^a exp(-decay) / gamma(a)` as a factor and an exponent, and `log_power`'s y and k."""
    linear, rest, y, k = log_power(a, x)
    if a < 1.0:
        factor = (a, float(0))
        ratio = piecewise(a, int32(4.0 * a), LOG_FACTORIAL_RATIO)
        rest = wide_add(rest, wide_multiply((-a, float(0)), ordered_two_sum(ratio[0], ratio[1])))
    else:
        factor = wide_multiply(by_octave(a, STIRLING_RATIO), wide_sqrt((a, float(0))))
    high, low = wide_add(wide_add(linear, two_sum(0.0 if a < 1.0 else a, -decay)), rest)
    return factor, two_sum(high, low), y, k


def power_series(a: float, x: float) -> tuple[float, float]:
    """`1 + a (sum of (-x)^k / (k! (a + k)))`, from k = 1."""
    numerator, denominator = float(0), float(1)
    for k in range(SERIES_TERMS, 1, -1):
        numerator = fma(numerator, a + k, denominator) * (x * (-1.0 / k))
        denominator *= a + k
    first = wide_divide((float(1), float(0)), ordered_two_sum(1.0, a))
    total = wide_multiply(two_product(-a, x), wide_add(first, (numerator / denominator, float(0))))
    high, low = ordered_two_sum(1.0, total[0])
    return high, low + total[1]


def uniform_expansion(a: float, exponent: float, factor: float, sign: float) -> tuple[float, float]:
    """Q if the sign is 1, and P if it is -1, over `exp(exponent)`.

    The expansion's coefficients follow from those of one series, by a backward recurrence.
    """
    z, inverse = sqrt(greater(-exponent, 0.0)), 1.0 / a
    eta = sign * z * sqrt(2.0 * inverse)
    total, following, second = float(0), float(0), float(0)
    for k in range(len(UNIFORM_SERIES) - 1, -1, -1):
        following, second = fma((k + 2) * inverse, second, UNIFORM_SERIES[k]), following
        total = fma(total, eta, following)
    high, rest = piecewise(z, int32(2.0 * z), NORMAL_TAIL)
    return high, fma(sign * factor * inverse, total, rest)


def descend(
    fraction: tuple[float, float], terms: tuple[float, ...], start: int, stop: int
) -> tuple[float, float]:
    """Takes a tail, as a numerator and a denominator, from level `start` down to `stop`."""
    offset, stride, weight, shrink = terms
    above, below = fraction
    for k in range(start, stop, -1):
        partial = k * fma(-k, shrink, weight)
        above, below = fma(fma(k - 1, stride, offset), above, partial * below), above
    return above, below


def continued_fraction(a: float, x: float, upper: bool) -> tuple[float, float]:
    """`x^a exp(-x)` over the upper or the lower incomplete gamma function.

    It is t(0) in `t(k - 1) = offset + (k - 1) stride + k (weight - k shrink) / t(k)`.
    """
    shrink, weight = (1.0, a) if upper else (0.0, x)
    stride = shrink + 1.0
    offset = wide_add(two_sum(x if upper else a, -weight), (shrink, float(0)))
    is_slow = upper and x < SLOW_BELOW
    depth = float(SLOW_DEPTH if is_slow else DEPTH)

    # Scaled to about 1, the tails need no division. The deepest is guessed from their growth.
    last = fma(depth, stride, offset[0])
    scale = 1.0 / last
    terms = (offset[0] * scale, stride * scale, weight * scale * scale, shrink * scale * scale)
    growth = scale * fma(shrink, SLOW_DEPTH**-0.5 * 0.375 if is_slow else DEPTH**-0.5 * 0.75, 1.0)
    mean, partial = 0.5 + 0.5 * growth, (depth + 1.0) * fma(-1.0 - depth, terms[3], terms[2])
    fraction = (mean - growth + sqrt(fma(mean, mean, partial)), float(1))
    if is_slow:
        fraction = descend(fraction, terms, SLOW_DEPTH, DEPTH)
    above, below = descend(fraction, terms, DEPTH, WIDE_STEPS)

    tail = (above * last / below, float(0))
    for k in range(WIDE_STEPS, 0, -1):
        numerator = wide_multiply(two_sum(weight, -k * shrink), (float(k), float(0)))
        level = wide_add(offset, ((k - 1) * stride, float(0)))
        tail = wide_add(level, wide_divide(numerator, tail))
    return tail


def is_ordinary(a: float, x: float) -> bool:
    return 0.0 < a < STEP_FROM and 0.0 < x < 2.0 * STEP_FROM


def limit_of_lower(a: float, x: float) -> float:
    """P where the arguments are not ordinary."""
    if not (a >= 0.0 and x >= 0.0):
        return nan
    return 1.0 if x > a else 0.0 if x < a else 0.5 if 0.0 < a < inf else nan


def incomplete_gamma(a: float, x: float, wants_upper: bool) -> float:
    is_small = a < 1.0 and x < SERIES_BELOW
    factor, exponent, _, _ = weight_of(a, x, 0.0 if is_small else x)
    if is_small:
        value, upper = power_series(a, x), False
    elif a >= UNIFORM_FROM and exponent[0] > -UNIFORM_REACH:
        upper = x >= a
        value = uniform_expansion(a, exponent[0], narrow(factor), 1.0 if upper else -1.0)
    else:
        upper = x > a - MEDIAN_OFFSET
        value = wide_divide(factor, continued_fraction(a, x, upper))
    (high, rest), k = exp_product(value, exponent[0], exponent[1])
    power = scale_in_steps(1.0, k)
    complement = fma(-power, rest, fma(-power, high, 1.0))
    result = scale_in_steps(high + rest, k) if upper == wants_upper else complement
    if not is_ordinary(a, x):
        return 1.0 - limit_of_lower(a, x) if wants_upper else limit_of_lower(a, x)
    return result


@derivative(x=lambda a, x, result: gamma_density_slope(a, x, result))
def gamma_density(a: float, x: float) -> float:
    """`x^(a - 1) exp(-x) / gamma(a)`."""
    factor, exponent, y, k = weight_of(a, x, x)
    high, low = wide_add(exponent, wide_multiply((k, float(0)), LN2))
    high, low = two_sum(high, low)
    result = times_exp(factor, high, low, y)
    if is_ordinary(a, x):
        return result
    if x == 0.0 and a > 0.0:
        return inf if a < 1.0 else 1.0 if a == 1.0 else 0.0
    return factor[0] / a if x == a > 0.0 else 0.0 * limit_of_lower(a, x)


def gamma_density_slope(a: float, x: float, density: float) -> float:
    if x == 0.0 and a > 0.0:
        return -density if a <= 1.0 else inf if a < 2.0 else 1.0 if a == 2.0 else 0.0
    return 0.0 if density == 0.0 else density / x * ((a - x) - 1.0 if a > 2.0 else (a - 1.0) - x)


@derivative(x=lambda a, x: gamma_density(a, x))
def gammainc(a: float, x: float) -> float:
    return incomplete_gamma(a, x, False)


@derivative(x=lambda a, x: -gamma_density(a, x))
def gammaincc(a: float, x: float) -> float:
    return incomplete_gamma(a, x, True)
