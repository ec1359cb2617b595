"""High-precision references for the Bessel functions, orthogonal polynomials and their kin.

They follow the rules of `opsmith.references`, and PyTorch's conventions outside a domain.
"""

from collections.abc import Callable
from functools import partial

from mpmath import mp, mpf

# Enough to keep the last bit of the smallest float64 beside 1.
_EXACT_BITS = 1200

_SLOW_GAMMA_FROM = 500
_UNDERFLOWING_EXPONENT = -800
_DIRECT_TERMS = 40


def _bessel(function: Callable[[int, mpf], mpf], order: int, growth: int, x: mpf) -> mpf:
    """Times `exp(growth * |x|)`. mpmath's own functions refuse an infinity."""
    if mp.isinf(x):
        raise ValueError("the argument must be finite")
    return function(order, x) * mp.exp(growth * abs(x))


bessel_j0 = partial(_bessel, mp.besselj, 0, 0)
bessel_j1 = partial(_bessel, mp.besselj, 1, 0)
bessel_y0 = partial(_bessel, mp.bessely, 0, 0)
bessel_y1 = partial(_bessel, mp.bessely, 1, 0)
i0 = partial(_bessel, mp.besseli, 0, 0)
i1 = partial(_bessel, mp.besseli, 1, 0)
i0e = partial(_bessel, mp.besseli, 0, -1)
i1e = partial(_bessel, mp.besseli, 1, -1)
modified_bessel_k0 = partial(_bessel, mp.besselk, 0, 0)
modified_bessel_k1 = partial(_bessel, mp.besselk, 1, 0)
scaled_modified_bessel_k0 = partial(_bessel, mp.besselk, 0, 1)
scaled_modified_bessel_k1 = partial(_bessel, mp.besselk, 1, 1)


def airy_ai(x: mpf) -> mpf:
    return mpf(0) if mp.isinf(x) else mp.airyai(x)


def _recurrence(n: mpf, before: mpf, step: Callable[[int, mpf, mpf], mpf]) -> mpf:
    """The term of degree n, given that of degree -1 and the step from the two up to degree k."""
    last = mpf(int(n) >= 0)
    with mp.extraprec(_EXACT_BITS):
        for k in range(int(n)):
            last, before = step(k, last, before), last
    return last


def _chebyshev(kind: str, shifted: bool, x: mpf, n: mpf) -> mpf:
    y = mp.fsub(2 * x, 1, exact=True) if shifted else x
    before = {"T": y, "U": 0, "V": 1, "W": -1}[kind]
    return _recurrence(n, before, lambda _, last, before: 2 * y * last - before)


chebyshev_polynomial_t = partial(_chebyshev, "T", False)
chebyshev_polynomial_u = partial(_chebyshev, "U", False)
chebyshev_polynomial_v = partial(_chebyshev, "V", False)
chebyshev_polynomial_w = partial(_chebyshev, "W", False)
shifted_chebyshev_polynomial_t = partial(_chebyshev, "T", True)
shifted_chebyshev_polynomial_u = partial(_chebyshev, "U", True)
shifted_chebyshev_polynomial_v = partial(_chebyshev, "V", True)
shifted_chebyshev_polynomial_w = partial(_chebyshev, "W", True)


def hermite_polynomial_h(x: mpf, n: mpf) -> mpf:
    return _recurrence(n, 0, lambda k, last, before: 2 * (x * last - k * before))


def hermite_polynomial_he(x: mpf, n: mpf) -> mpf:
    return _recurrence(n, 0, lambda k, last, before: x * last - k * before)


def laguerre_polynomial_l(x: mpf, n: mpf) -> mpf:
    return _recurrence(
        n, 0, lambda k, last, before: ((2 * k + 1 - x) * last - k * before) / (k + 1)
    )


def legendre_polynomial_p(x: mpf, n: mpf) -> mpf:
    return _recurrence(
        n, 0, lambda k, last, before: ((2 * k + 1) * x * last - k * before) / (k + 1)
    )


def _gamma_tail(a: mpf, x: mpf) -> mpf:
    """The integral of the density from x away from a, where mpmath's series would be slow."""
    with mp.extraprec(mp.mag(a)):
        exponent = (a - 1) * mp.log(x) - x - mp.loggamma(a)
        slope = (a - 1 - x) / x
    if exponent < 2 * _UNDERFLOWING_EXPONENT:
        return mp.exp(exponent)
    width = (1 if x >= a else -1) / (abs(slope) + mp.sqrt(a) / x)

    def density(t: mpf) -> mpf:
        with mp.extraprec(mp.mag(a)):
            return mp.exp((a - 1) * mp.log(1 + width * t / x) - width * t)

    with mp.workprec(80):
        area = mp.quad(density, (0, 4, 16, min(64, x / abs(width))), method="gauss-legendre")
    return mp.exp(exponent) * abs(width) * area


def _incomplete_gamma(upper: bool, a: mpf, x: mpf) -> mpf:
    if a < 0 or x < 0:
        return mp.nan
    if not (0 < a < mp.inf and 0 < x < mp.inf):
        return mp.nan if a == x else mpf((x < a) == upper)
    if a > _SLOW_GAMMA_FROM:
        return _gamma_tail(a, x) if upper == (x >= a) else 1 - _gamma_tail(a, x)
    if x > 8 * _SLOW_GAMMA_FROM:
        return mpf(not upper)
    if upper and a < mp.eps:
        return a * mp.e1(x)
    return mp.gammainc(a, *((x, mp.inf) if upper else (0, x)), regularized=True)


gammainc = partial(_incomplete_gamma, False)
gammaincc = partial(_incomplete_gamma, True)


def _power_sum(s: mpf, q: mpf) -> mpf:
    """By the Euler-Maclaurin formula. mpmath's own bounds only the absolute error."""
    base = q + _DIRECT_TERMS
    total = mp.fsum((q + k) ** -s for k in range(_DIRECT_TERMS))
    if s > 2 * base:
        return total
    rest, growth = base / (s - 1) + 0.5, s / base
    for k in range(2, _DIRECT_TERMS, 2):
        rest += mp.bernoulli(k) / mp.factorial(k) * growth
        growth *= (s + k - 1) * (s + k) / base**2
    return total + rest * base**-s


def zeta(s: mpf, q: mpf) -> mpf:
    if s <= 1:
        return mp.inf if s == 1 else mp.nan
    if q > 0:
        return _power_sum(s, q)
    if mp.isint(q):
        return mp.inf
    if not mp.isint(s):
        return mp.nan
    above, below = mp.fsub(q, mp.floor(q), exact=True), mp.fsub(mp.ceil(q), q, exact=True)
    sign = -1 if int(s) % 2 else 1
    periodic = _power_sum(s, above) + sign * _power_sum(s, below)
    return periodic - sign * _power_sum(s, mp.fsub(1, q, exact=True))


def multigammaln(x: mpf, p: int) -> mpf:
    terms = (mp.loggamma(mp.fsub(x, mpf(k) / 2, exact=True)).real for k in range(p))
    return mp.fsum(terms) + p * (p - 1) * mp.log(mp.pi) / 4
