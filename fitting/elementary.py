"""What the elementary functions approximate. Each problem is made for a precision in bits."""

from collections.abc import Callable
from dataclasses import replace

from mpmath import mp, mpf

from .minimax import Problem, round_to
from .tables import Table, constant, exact, polynomial, rational

# The slope of the line that stays nearest to log2(1 + f), as a function of s = f / (2 + f).
POWER_LOG_SLOPE = 2.90625


def odd_series(function: Callable[[mpf], mpf], limit: mpf) -> Problem:
    """P in `function(r) = r + r^3 P(r^2)`, for r up to `limit`."""
    return Problem(
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        mpf(0),
        limit**2,
    )


def even_series(function: Callable[[mpf], mpf], limit: mpf) -> Problem:
    """P in `function(r) = 1 + r^2 P(r^2)`, for r up to `limit`."""
    return Problem(
        lambda z: (function(mp.sqrt(z)) - 1) / z,
        lambda z: z / function(mp.sqrt(z)),
        mpf(0),
        limit**2,
    )


def series(function: Callable[[mpf], mpf], low: mpf, high: mpf) -> Problem:
    """P in `function(r) = r + r^2 P(r)`."""
    return Problem(lambda r: (function(r) - r) / r**2, lambda r: r**2 / function(r), low, high)


def expm1(_: int) -> Problem:
    limit = mp.ln2 / 2 * 1.001
    return series(mp.expm1, -limit, limit)


def tanh(_: int) -> Problem:
    return odd_series(mp.tanh, mp.ln2 / 2)


def log1p(_: int) -> Problem:
    return series(mp.log1p, mpf(-0.25), mpf(0.5))


def twice_atanh(limit: mpf) -> Problem:
    base = odd_series(mp.atanh, limit)
    return Problem(lambda z: 2 * base.target(z), lambda z: base.weight(z) / 2, base.low, base.high)


def centred_log(precision: int) -> Problem:
    if precision == 24:
        return series(mp.log1p, mp.sqrt(0.5) - 1, mp.sqrt(2) - 1)
    return twice_atanh(3 - mp.sqrt(8))


def wide_log(precision: int) -> Problem:
    base, twelfth = odd_series(lambda s: 2 * mp.atanh(s / 2), 6 - mp.sqrt(32)), 1 / mpf(12)
    return replace(base, target=lambda z: base.target(z) - round_to(twelfth, precision))


def power_log(_: int) -> Problem:
    return Problem(
        lambda z: 2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) / mp.ln2 - POWER_LOG_SLOPE,
        mp.sqrt,
        mpf(0),
        (3 - mp.sqrt(8)) ** 2,
    )


def short_ln2(precision: int) -> tuple[float, float]:
    high = round_to(mp.ln2, 15 if precision == 24 else 41)
    return high, round_to(mp.ln2 - high, precision)


def atanh(_: int) -> Problem:
    return odd_series(mp.atanh, mpf(0.37))


def sinh(_: int) -> Problem:
    return odd_series(mp.sinh, mp.ln2 / 2 * 1.001)


def cosh(_: int) -> Problem:
    return even_series(mp.cosh, mp.ln2 / 2 * 1.001)


def gelu_offset(precision: int) -> tuple[float, float]:
    offset = 1 / mpf("0.044715")
    high = round_to(offset, precision - 6)
    return high, round_to(offset - high, precision)


def reduced_angle_limit(precision: int) -> mpf:
    """A little over pi/4, because the nearest multiple of pi/2 is found with a rounded 2/pi."""
    return mp.pi / 4 * (1.06 if precision == 24 else 1.002)


def sin(precision: int) -> Problem:
    return odd_series(mp.sin, reduced_angle_limit(precision))


def cos(precision: int) -> Problem:
    return even_series(mp.cos, reduced_angle_limit(precision))


def tan(precision: int) -> Problem:
    return odd_series(mp.tan, reduced_angle_limit(precision))


def sinc_slope(_: int) -> Problem:
    def target(z: mpf) -> mpf:
        return (mp.cospi(mp.sqrt(z)) - mp.sincpi(mp.sqrt(z))) / z

    return Problem(target, lambda z: 1 / target(z), mpf(0), mpf(0.25))


def asin(_: int) -> Problem:
    return odd_series(mp.asin, mpf(0.5))


def atan(_: int) -> Problem:
    return odd_series(mp.atan, mpf(1))


def two_over_pi_digits(precision: int) -> tuple[int, ...]:
    bits, largest_exponent = (12, 128) if precision == 24 else (27, 1024)
    count = (largest_exponent - precision) // bits + 10
    with mp.workprec(bits * count + 64):
        return tuple(int(mp.ldexp(2 / mp.pi, bits * (k - 1))) % 2**bits for k in range(count))


def rsqrt(_: int) -> Problem:
    return Problem(lambda t: 1 / mp.sqrt(t), mp.sqrt, mpf(3) / 4, mpf(27) / 32)


def exp2_up_to(limit: mpf) -> Problem:
    return Problem(lambda f: (2**f - 1) / f, lambda f: f / 2**f, -limit, limit)


def exp2(_: int) -> Problem:
    """A little over 1/2, because a power finds its nearest whole number from a rough logarithm."""
    return exp2_up_to(mpf(0.525))


def half_tanh(_: int) -> Problem:
    def target(z: mpf) -> mpf:
        return mp.tanh(mp.sqrt(z)) / mp.sqrt(z)

    return Problem(target, lambda z: 1 / target(z), mpf(0), mpf(25))


def half_sin(_: int) -> Problem:
    return odd_series(mp.sin, mp.pi / 2 * 1.03)


OUTPUT = "coefficients.py"
TABLES = (
    constant("LN2", "log(2), in two words.", lambda: mp.ln2, words=2),
    constant("LOG2_E", "1 / log(2).", lambda: 1 / mp.ln2),
    exact("SHORT_LN2", "log(2), in two words. The first times any exponent is exact.", short_ln2),
    constant("WIDE_LOG2_E", "1 / log(2), in two words.", lambda: 1 / mp.ln2, words=2),
    constant("LOG10_E", "1 / log(10), in two words.", lambda: 1 / mp.ln10, words=2),
    constant("LOG10_2", "log(2) / log(10), in two words.", lambda: mp.ln2 / mp.ln10, words=2),
    constant("HALF_PI", "pi / 2, in three words.", lambda: mp.pi / 2, words=3),
    Table(
        "EXPM1_SERIES",
        "expm1(r) = r + r^2 P(r), for |r| <= log(2) / 2.",
        polynomial(expm1, 5),
        polynomial(expm1, 10),
    ),
    Table(
        "EXP2_SERIES",
        "2^f = 1 + f P(f), for |f| <= 1/2.",
        polynomial(exp2, 6),
        polynomial(exp2, 11),
    ),
    Table(
        "SINH_SERIES",
        "sinh(r) = r + r^3 P(r^2), for |r| <= log(2) / 2.",
        polynomial(sinh, 3),
        polynomial(sinh, 5),
    ),
    Table(
        "COSH_SERIES",
        "cosh(r) = 1 + r^2 P(r^2), for |r| <= log(2) / 2.",
        polynomial(cosh, 3),
        polynomial(cosh, 5),
    ),
    Table(
        "TANH_SERIES",
        "tanh(r) = r + r^3 P(r^2), for |r| <= log(2) / 2.",
        polynomial(tanh, 4),
        polynomial(tanh, 8),
    ),
    Table(
        "LOG_SERIES",
        "For -1/4 <= f <= 1/2, log1p(f) = f + f^2 P(f) in float32, and 2s + s^3 P(s^2) with "
        "s = f / (2 + f) in float64.",
        polynomial(log1p, 8),
        polynomial(lambda _: twice_atanh(mpf(1) / 5), 7),
    ),
    Table(
        "CENTRED_LOG_SERIES",
        "As LOG_SERIES, for sqrt(1/2) <= 1 + f <= sqrt(2).",
        polynomial(centred_log, 9),
        polynomial(centred_log, 7),
    ),
    Table(
        "WIDE_LOG_SERIES",
        "There, log1p(f) = s + s^3 (1/12 + P(s^2)), with s = f / (1 + f/2) and 1/12 rounded.",
        polynomial(wide_log, 4),
        polynomial(wide_log, 8),
    ),
    exact("POWER_LOG_SLOPE", "See POWER_LOG_SERIES.", lambda _: POWER_LOG_SLOPE),
    Table(
        "POWER_LOG_SERIES",
        "There, log2(1 + f) = s (SLOPE + P(s^2)), with s = f / (2 + f). The error is absolute.",
        polynomial(power_log, 4),
        polynomial(power_log, 8),
    ),
    Table(
        "ATANH_SERIES",
        "atanh(s) = s + s^3 P(s^2), for |s| <= 0.37.",
        polynomial(atanh, 4),
        polynomial(atanh, 10),
    ),
    Table(
        "SIN_SERIES",
        "sin(r) = r + r^3 P(r^2), for |r| <= pi/4.",
        polynomial(sin, 3),
        polynomial(sin, 6),
    ),
    Table(
        "COS_SERIES",
        "cos(r) = 1 + r^2 P(r^2), for |r| <= pi/4.",
        polynomial(cos, 4),
        polynomial(cos, 7),
    ),
    Table(
        "TAN_SERIES",
        "tan(r) = r + r^3 P(r^2), for |r| <= pi/4.",
        polynomial(tan, 7),
        polynomial(tan, 14),
    ),
    Table(
        "SINC_SLOPE_SERIES",
        "The derivative of sinc(x) is x P(x^2), for |x| <= 1/2.",
        polynomial(sinc_slope, 5),
        polynomial(sinc_slope, 9),
    ),
    Table(
        "ASIN_SERIES",
        "asin(t) = t + t^3 P(t^2), for |t| <= 1/2.",
        polynomial(asin, 5),
        polynomial(asin, 12),
    ),
    Table(
        "ATAN_SERIES",
        "atan(t) = t + t^3 P(t^2), for |t| <= 1.",
        polynomial(atan, 8),
        polynomial(atan, 20),
    ),
    exact(
        "TWO_OVER_PI_DIGITS",
        "2 / pi in base 2^12 and 2^27, from two digits before the point.",
        two_over_pi_digits,
    ),
    Table(
        "RSQRT_ESTIMATE",
        "1 / sqrt(t) = P(t), for 3/4 <= t <= 27/32.",
        polynomial(rsqrt, 2),
        polynomial(rsqrt, 4),
    ),
    exact("GELU_OFFSET", "1 / 0.044715, in two words. The first ends in six zeros.", gelu_offset),
    constant(
        "GELU_FACTOR",
        "0.044715 sqrt(8 / pi), in two words.",
        lambda: mpf("0.044715") * mp.sqrt(8 / mp.pi),
        words=2,
    ),
    Table(
        "HALF_EXP2_SERIES",
        "2^f = 1 + f P(f), for |f| <= 1/2.",
        polynomial(lambda _: exp2_up_to(mpf(0.5)), 4),
    ),
    Table("HALF_TANH_RATIO", "tanh(x) = x R(x^2), for |x| <= 5.", rational(half_tanh, 2, 2)),
    Table("HALF_LOG_SERIES", "As LOG_SERIES.", polynomial(log1p, 4)),
    Table("HALF_SIN_SERIES", "As SIN_SERIES, for |r| <= pi/2.", polynomial(half_sin, 3)),
)
