"""What the incomplete gamma functions approximate."""

from functools import cache

from mpmath import mp, mpf

from .bessel import taylor
from .minimax import Problem
from .pieces import between, by_octave, piecewise
from .tables import Table, constant, polynomial

OUTPUT = "incomplete_gamma_coefficients.py"


def atanh_rest(_: int) -> Problem:
    def target(z: mpf) -> mpf:
        s = mp.sqrt(z)
        return ((2 * (mp.atanh(s) - s) / s**3 - mpf(2) / 3) / z - mpf(2) / 5) / z

    # An exponent of several hundred multiplies the error.
    return Problem(target, lambda z: 256 * z**2.5, mpf(0), mpf(0.1716) ** 2)


@cache
def ratio_term(k: int) -> mpf:
    """Of `m(eta)`, where `m - log1p(m) = eta^2 / 2`. It follows from `m m' = eta (1 + m)`."""
    if k == 1:
        return mpf(1)
    products = mp.fsum(ratio_term(j) * ratio_term(k + 1 - j) for j in range(2, k))
    return ratio_term(k - 1) / (k + 1) - products / 2


@cache
def uniform_term(k: int) -> mpf:
    """Of `eta / m(eta)`."""
    if k == 0:
        return mpf(1)
    return -mp.fsum(ratio_term(j + 1) * uniform_term(k - j) for j in range(1, k + 1))


TABLES = (
    constant("LOG_PI", "log(pi), in two words.", lambda: mp.log(mp.pi), words=2),
    constant("ATANH_CUBIC", "2 / 3, in two words.", lambda: mpf(2) / 3, words=2),
    constant("ATANH_QUINTIC", "2 / 5, in two words.", lambda: mpf(2) / 5, words=2),
    Table(
        "ATANH_REST",
        "2 atanh(s) = 2s + CUBIC s^3 + QUINTIC s^5 + s^7 P(s^2), for |s| <= 0.1716.",
        polynomial(atanh_rest, 2),
        polynomial(atanh_rest, 7),
    ),
    piecewise(
        "LOG_FACTORIAL_RATIO",
        "lgamma(1 + a) / a, for 0 <= a <= 1.",
        between(lambda a: mp.loggamma(1 + a) / a, (0, 0.25, 0.5, 0.75, 1)),
        (7, 13),
    ),
    by_octave(
        "STIRLING_RATIO",
        "a^(a - 1/2) exp(-a) / gamma(a), for a >= 1.",
        lambda a: a ** (a - 0.5) * mp.exp(-a) * mp.rgamma(a),
        (6, 14),
    ),
    piecewise(
        "NORMAL_TAIL",
        "exp(z^2) erfc(z) / 2, for 0 <= z <= 2.",
        between(lambda z: mp.exp(z * z) * mp.erfc(z) / 2, (0, 0.5, 1, 1.5, 2)),
        (8, 15),
    ),
    taylor(
        "UNIFORM_SERIES",
        "eta / m = 1 + eta P(eta), where m - log1p(m) = eta^2 / 2.",
        lambda k: uniform_term(k + 1),
        (12, 24),
    ),
)
