"""The forms in which fitted coefficients are evaluated."""

from .primitives import fma, polynomial


def series(x: float, coefficients: tuple[float, ...]) -> float:
    """`x + x^2 P(x)`. The leading term is exact, which damps the rounding errors of P."""
    return fma(x * x, polynomial(x, coefficients), x)


def odd_series(x: float, coefficients: tuple[float, ...]) -> float:
    """`x + x^3 P(x^2)`."""
    square = x * x
    return fma(x * square, polynomial(square, coefficients), x)


def rational(x: float, coefficients: tuple[tuple[float, ...], tuple[float, ...]]) -> float:
    numerator, denominator = coefficients
    return polynomial(x, numerator) / polynomial(x, denominator)


def long_polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    """As `polynomial`, but a long one takes its later terms in two chains that run side by side."""
    if len(coefficients) < 18:
        return polynomial(x, coefficients)
    square = x * x
    fourth = square * square
    later = fma(
        fourth * fourth, polynomial(x, coefficients[12:]), polynomial(x, coefficients[4:12])
    )
    return polynomial(x, (*coefficients[:4], later))
