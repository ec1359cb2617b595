"""The orthogonal polynomials. As in PyTorch, n is rounded towards zero, and below zero gives 0."""

from .chebyshev import chebyshev
from .primitives import trunc
from .recurrences import gegenbauer, hermite, laguerre


def chebyshev_polynomial_t(x: float, n: float) -> float:
    return chebyshev(x, n, "T")


def chebyshev_polynomial_u(x: float, n: float) -> float:
    return chebyshev(x, n, "U")


def chebyshev_polynomial_v(x: float, n: float) -> float:
    return chebyshev(x, n, "V")


def chebyshev_polynomial_w(x: float, n: float) -> float:
    return chebyshev(x, n, "W")


def shifted_chebyshev_polynomial_t(x: float, n: float) -> float:
    return chebyshev(x, n, "T", shifted=True)


def shifted_chebyshev_polynomial_u(x: float, n: float) -> float:
    return chebyshev(x, n, "U", shifted=True)


def shifted_chebyshev_polynomial_v(x: float, n: float) -> float:
    return chebyshev(x, n, "V", shifted=True)


def shifted_chebyshev_polynomial_w(x: float, n: float) -> float:
    return chebyshev(x, n, "W", shifted=True)


def hermite_polynomial_h(x: float, n: float) -> float:
    return hermite(x, trunc(n), 2)


def hermite_polynomial_he(x: float, n: float) -> float:
    return hermite(x, trunc(n), 1)


def laguerre_polynomial_l(x: float, n: float) -> float:
    return laguerre(x, trunc(n), 0)


def legendre_polynomial_p(x: float, n: float) -> float:
    return gegenbauer(x, trunc(n), 0)
