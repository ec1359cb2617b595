"""What the gamma family approximates. Each problem is made for a precision in bits."""

from mpmath import mp, mpf

from .elementary import odd_series
from .minimax import Problem, round_to
from .tables import Table, constant, exact, polynomial, rational

LGAMMA_SLOPE = 0.5


def digamma_root(precision: int) -> float:
    return round_to(mp.findroot(mp.digamma, 1.46), precision)


def digamma_residue(precision: int) -> mpf:
    root = mpf(digamma_root(precision))
    return root * mp.digamma(root)


def digamma(precision: int) -> Problem:
    root, residue = digamma_root(precision), digamma_residue(precision)
    level = round_to(mp.ln2, precision)

    def target(x: mpf) -> mpf:
        d = x - root
        return (x * (mp.digamma(x) - mp.log1p(d / 2)) - residue) / d - level

    return Problem(target, lambda x: (x - root) / (x * mp.digamma(x)), mpf(0), mp.inf)


def trigamma(_: int) -> Problem:
    return Problem(
        lambda x: 1 - x * mp.psi(1, x + 1), lambda x: 1 / (x * mp.psi(1, x)), mpf(0), mp.inf
    )


def cotangent(_: int) -> Problem:
    def factor(z: mpf) -> mpf:
        angle = mp.pi * mp.sqrt(z)
        return angle * mp.cot(angle) / (1 - 4 * z)

    return Problem(lambda z: (factor(z) - 1) / z, lambda z: z / factor(z), mpf(0), mpf(0.25))


def cosecant_squared(_: int) -> Problem:
    def whole(z: mpf) -> mpf:
        return (mp.pi / mp.sinpi(mp.sqrt(z))) ** 2

    return Problem(lambda z: whole(z) - 1 / z, lambda z: 1 / whole(z), mpf(0), mpf(0.25))


def sine(_: int) -> Problem:
    return odd_series(lambda r: mp.sinpi(r) / mp.pi, mpf(0.5))


def lgamma(_: int) -> Problem:
    def divisor(d: mpf) -> mpf:
        return d * (d - 1) / mp.loggamma(1 + d)

    return Problem(
        lambda t: (divisor(t - 0.5) - 1 / mp.euler) / (t - 0.5) - LGAMMA_SLOPE,
        lambda t: (t - 0.5) / divisor(t - 0.5),
        mpf(0),
        mpf(5.5),
    )


def stirling_remainder(x: mpf) -> mpf:
    return mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2


def stirling(_: int) -> Problem:
    return Problem(
        lambda z: stirling_remainder(1 / mp.sqrt(z)) / mp.sqrt(z),
        lambda z: mp.sqrt(z) / mp.loggamma(1 / mp.sqrt(z)),
        mpf(0),
        mpf(1) / 25,
    )


def factorial(_: int) -> Problem:
    return Problem(lambda t: mp.expm1(stirling_remainder(1 / t)) / t, lambda t: t, mpf(0), mpf(0.5))


def euler_maclaurin(precision: int) -> tuple[tuple[int, float], ...]:
    terms = 6 if precision == 24 else 14
    return tuple(
        (k, round_to(mp.bernoulli(k) / mp.factorial(k), precision)) for k in range(2 * terms, 0, -2)
    )


def taylor_terms(precision: int) -> int:
    """The derivative of order 2k + 1 adds about 9^-k of the result."""
    return 7 if precision == 24 else 16


def odd_derivatives(precision: int) -> tuple[float, ...]:
    return tuple(
        round_to(2 * mp.psi(2 * k + 1, 1.5), precision) for k in range(taylor_terms(precision))
    )


def inverse_factorials(precision: int) -> tuple[float, ...]:
    return tuple(
        round_to(1 / mp.factorial(k), precision) for k in range(2 * taylor_terms(precision))
    )


OUTPUT = "gamma_coefficients.py"
TABLES = (
    exact("DIGAMMA_ROOT", "The float nearest to digamma's positive root.", digamma_root),
    exact(
        "DIGAMMA_RESIDUE",
        "x digamma(x) at DIGAMMA_ROOT.",
        lambda precision: round_to(digamma_residue(precision), precision),
    ),
    Table(
        "DIGAMMA_RATIO",
        "digamma(x) = log1p(d / 2) + (d (LN2 + R(x)) + RESIDUE) / x, for x > 0 and d = x - ROOT.",
        rational(digamma, 3, 4),
        rational(digamma, 9, 10),
    ),
    Table(
        "TRIGAMMA_RATIO",
        "trigamma(x) = (1 + 1/x - R(x)) / x, for x > 0.",
        rational(trigamma, 3, 4),
        rational(trigamma, 8, 9),
    ),
    Table(
        "COTANGENT_SERIES",
        "pi cot(pi r) = (1 - 4 r^2) (1 + r^2 P(r^2)) / r, for |r| <= 1/2.",
        polynomial(cotangent, 6),
        polynomial(cotangent, 14),
    ),
    Table(
        "COSECANT_SERIES",
        "(pi / sin(pi r))^2 = 1 / r^2 + P(r^2), for |r| <= 1/2.",
        polynomial(cosecant_squared, 8),
        polynomial(cosecant_squared, 16),
    ),
    Table(
        "SINE_SERIES",
        "sin(pi r) / pi = r + r^3 P(r^2), for |r| <= 1/2.",
        polynomial(sine, 4),
        polynomial(sine, 8),
    ),
    constant("INVERSE_EULER", "1 / Euler's constant, in two words.", lambda: 1 / mp.euler, words=2),
    exact("LGAMMA_SLOPE", "See LGAMMA_RATIO.", lambda _: LGAMMA_SLOPE),
    Table(
        "LGAMMA_RATIO",
        "lgamma(1 + d) = d (d - 1) / (INVERSE_EULER + d (SLOPE + R(d + 1/2))), for -1/2 <= d <= 5.",
        rational(lgamma, 5, 4),
        rational(lgamma, 10, 10),
    ),
    constant("LOG_SQRT_TWO_PI", "log(2 pi) / 2.", lambda: mp.log(2 * mp.pi) / 2),
    Table(
        "STIRLING_SERIES",
        "lgamma(x) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x^2) / x, for x >= 5.",
        polynomial(stirling, 2),
        polynomial(stirling, 7),
    ),
    constant("INVERSE_E", "1 / e, in two words.", lambda: 1 / mp.e, words=2),
    constant(
        "E_SQRT_TWO_PI", "e sqrt(2 pi), in two words.", lambda: mp.e * mp.sqrt(2 * mp.pi), words=2
    ),
    Table(
        "FACTORIAL_SERIES",
        "n! = sqrt(2 pi n) (n / e)^n (1 + P(1 / n) / n), for n >= 2.",
        polynomial(factorial, 5),
        polynomial(factorial, 15),
    ),
    exact(
        "EULER_MACLAURIN",
        "k and B(k) / k!, for the even Bernoulli numbers from the last that is used down.",
        euler_maclaurin,
    ),
    exact("ODD_DERIVATIVES", "2 polygamma(2k + 1, 3/2), from k = 0.", odd_derivatives),
    exact("INVERSE_FACTORIALS", "1 / k!, from k = 0.", inverse_factorials),
)
