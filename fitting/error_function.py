"""What the error function family approximates. Each problem is made for a precision in bits."""

from collections.abc import Callable
from functools import cache

from mpmath import mp, mpf

from .minimax import Problem, round_to
from .tables import Table, constant, exact, polynomial, rational


def erfcx(x: mpf) -> mpf:
    return mp.exp(x * x) * mp.erfc(x)


def erf_flat_from(precision: int) -> float:
    return 3.9375 if precision == 24 else 5.9375


def erf(precision: int) -> Problem:
    return Problem(
        lambda x: -mp.log(mp.erfc(x), 2) / x,
        lambda x: x * mp.ln2 * mp.erfc(x) / mp.erf(x),
        mpf(0),
        mpf(erf_flat_from(precision)),
    )


def growth(_: int) -> Problem:
    return Problem(lambda f: (2**f - 1) / f, lambda f: f / (2**f - 1), mpf(-0.5), mpf(0.5))


def inverse_erfcx(squared_unit: int) -> Callable[[int], Problem]:
    """R in `1 / erfcx(x / unit) = 1 + x (slope - R(x))`, where the slope has been rounded."""

    def problem(precision: int) -> Problem:
        unit = mp.sqrt(squared_unit)
        slope = round_to(mp.sqrt(mp.pi) / unit, precision)
        return Problem(
            lambda x: slope - (1 / erfcx(x / unit) - 1) / x,
            lambda x: x * erfcx(x / unit),
            mpf(0),
            mp.inf,
        )

    return problem


def excess(_: int) -> Problem:
    def target(x: mpf) -> mpf:
        return 1 / erfcx(x) - mp.sqrt(mp.pi) * x

    return Problem(target, lambda x: 1 / target(x), mpf(0), mp.inf)


def squared_quantile_ratio(w: mpf) -> mpf:
    """`(erfinv(x) / x)^2`, where `1 - x^2 = exp(-w)`."""
    x = mp.sqrt(-mp.expm1(-w))
    log_tail = -w - mp.log1p(x)
    # Newton's method. The logarithm of erfc is concave, so it converges from above.
    y = mp.sqrt(w)
    while True:
        tail = mp.erfc(y)
        step = (mp.log(tail) - log_tail) * tail * mp.exp(y * y) * mp.sqrt(mp.pi) / 2
        y += step
        if abs(step) < y * mpf(2) ** -60:
            return (y / x) ** 2


def quantile_tail_from(precision: int) -> float:
    """Beyond any w that `erfinv` can meet."""
    return 16.0 if precision == 24 else 36.25


def quantile(precision: int) -> Problem:
    ratio = cache(squared_quantile_ratio)
    return Problem(
        lambda w: 1 - (ratio(w) - mp.pi / 4) / w,
        lambda w: w / ratio(w) / 2,
        mpf(0),
        mpf(quantile_tail_from(precision)),
    )


def quantile_tail(precision: int) -> Problem:
    ratio = cache(squared_quantile_ratio)
    return Problem(
        lambda s: s * s - ratio(s * s),
        lambda s: 1 / ratio(s * s) / 2,
        mp.sqrt(quantile_tail_from(precision)),
        mp.sqrt(102 if precision == 24 else 744),
    )


OUTPUT = "error_function_coefficients.py"
TABLES = (
    exact("ERF_FLAT_FROM", "From here, erf(x) rounds to 1.", erf_flat_from),
    Table(
        "ERF_SERIES",
        "-log2(erfc(x)) = x P(x), for x >= 0. The error is that of erf.",
        polynomial(erf, 8),
        polynomial(erf, 24),
    ),
    Table(
        "GROWTH_SERIES",
        "2^f - 1 = f P(f), for |f| <= 1/2.",
        polynomial(growth, 6),
        polynomial(growth, 11),
    ),
    constant("SQRT_PI", "sqrt(pi).", lambda: mp.sqrt(mp.pi)),
    Table(
        "ERFCX_RATIO",
        "1 / erfcx(x) = 1 + x (SQRT_PI - R(x)), for x >= 0.",
        rational(inverse_erfcx(1), 5, 5),
        rational(inverse_erfcx(1), 10, 10),
    ),
    constant("SQRT_HALF_PI", "sqrt(pi / 2).", lambda: mp.sqrt(mp.pi / 2)),
    Table(
        "NORMAL_RATIO",
        "1 / erfcx(x / sqrt(2)) = 1 + x (SQRT_HALF_PI - R(x)), for x >= 0.",
        rational(inverse_erfcx(2), 4, 5),
        rational(inverse_erfcx(2), 10, 10),
    ),
    Table(
        "EXCESS_RATIO",
        "1 / erfcx(x) - sqrt(pi) x = R(x), for x >= 0.",
        rational(excess, 4, 5),
        rational(excess, 10, 11),
    ),
    exact("QUANTILE_TAIL_FROM", "See QUANTILE_RATIO.", quantile_tail_from),
    Table(
        "QUANTILE_RATIO",
        "(erfinv(x) / x)^2 = pi/4 + w (1 - R(w)), for w = -log(1 - x^2) up to QUANTILE_TAIL_FROM.",
        rational(quantile, 4, 5),
        rational(quantile, 13, 14),
    ),
    Table(
        "QUANTILE_TAIL_RATIO",
        "Beyond that, it is w - R(sqrt(w)).",
        rational(quantile_tail, 2, 2),
        rational(quantile_tail, 8, 7),
    ),
)
