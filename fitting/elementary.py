"""What the elementary functions approximate. Each problem is made for a precision in bits."""

from collections.abc import Callable

from mpmath import mp, mpf

from .minimax import Problem
from .tables import Table, constant, exact, polynomial, rational


def odd_series(function: Callable[[mpf], mpf], limit: mpf) -> Problem:
    """P in `function(r) = r + r^3 P(r^2)`, for r up to `limit`."""
    return Problem(
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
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


def twice_atanh(_: int) -> Problem:
    base = odd_series(mp.atanh, mpf(1) / 5)
    return Problem(lambda z: 2 * base.target(z), lambda z: base.weight(z) / 2, base.low, base.high)


def reduced_angle_limit(precision: int) -> mpf:
    """A little over pi/4, because the nearest multiple of pi/2 is found with a rounded 2/pi."""
    return mp.pi / 4 * (1.06 if precision == 24 else 1.002)


def sin(precision: int) -> Problem:
    return odd_series(mp.sin, reduced_angle_limit(precision))


def cos(precision: int) -> Problem:
    return Problem(
        lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
        lambda z: z / mp.cos(mp.sqrt(z)),
        mpf(0),
        reduced_angle_limit(precision) ** 2,
    )


def two_over_pi_digits(precision: int) -> tuple[int, ...]:
    bits, largest_exponent = (12, 128) if precision == 24 else (27, 1024)
    count = (largest_exponent - precision) // bits + 10
    with mp.workprec(bits * count + 64):
        return tuple(int(mp.ldexp(2 / mp.pi, bits * (k - 1))) % 2**bits for k in range(count))


def rsqrt(_: int) -> Problem:
    return Problem(lambda t: 1 / mp.sqrt(t), mp.sqrt, mpf(3) / 4, mpf(27) / 32)


def half_exp2(_: int) -> Problem:
    return Problem(lambda f: (2**f - 1) / f, lambda f: f / 2**f, mpf(-0.5), mpf(0.5))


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
    constant("HALF_PI", "pi / 2, in three words.", lambda: mp.pi / 2, words=3),
    Table(
        "EXPM1_SERIES",
        "expm1(r) = r + r^2 P(r), for |r| <= log(2) / 2.",
        polynomial(expm1, 5),
        polynomial(expm1, 10),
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
        polynomial(twice_atanh, 7),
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
    Table("HALF_EXP2_SERIES", "2^f = 1 + f P(f), for |f| <= 1/2.", polynomial(half_exp2, 4)),
    Table("HALF_TANH_RATIO", "tanh(x) = x R(x^2), for |x| <= 5.", rational(half_tanh, 2, 2)),
    Table("HALF_LOG_SERIES", "As LOG_SERIES.", polynomial(log1p, 4)),
    Table("HALF_SIN_SERIES", "As SIN_SERIES, for |r| <= pi/2.", polynomial(half_sin, 3)),
)
