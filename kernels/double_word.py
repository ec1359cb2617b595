"""Arithmetic on a pair `(high, low)` of floats that stands for their sum, at twice the precision.

Only `two_sum` and `ordered_two_sum` give a `high` that is the rounded sum. The others let `low`
grow by about an ULP of `high` for each operation, which is harmless in a short chain.
"""

from .primitives import fma, sqrt


def two_sum(a: float, b: float) -> tuple[float, float]:
    """`a + b`, exactly."""
    high = a + b
    b_kept = high - a
    return high, (a - (high - b_kept)) + (b - b_kept)


def ordered_two_sum(a: float, b: float) -> tuple[float, float]:
    """`a + b`, exactly, where `a` is zero or no smaller than `b` in size."""
    high = a + b
    return high, b - (high - a)


def two_product(a: float, b: float) -> tuple[float, float]:
    """`a b`, exactly."""
    high = a * b
    return high, fma(a, b, -high)


def wide_add(a: tuple[float, float], b: tuple[float, float]) -> tuple[float, float]:
    high, error = two_sum(a[0], b[0])
    return high, error + (a[1] + b[1])


def wide_multiply(a: tuple[float, float], b: tuple[float, float]) -> tuple[float, float]:
    high = a[0] * b[0]
    return high, fma(a[1], b[0], fma(a[0], b[1], fma(a[0], b[0], -high)))


def wide_scale(a: tuple[float, float], factor: float) -> tuple[float, float]:
    """`a` times a power of two, of either sign."""
    return a[0] * factor, a[1] * factor


def wide_square(a: tuple[float, float]) -> tuple[float, float]:
    high = a[0] * a[0]
    return high, fma(fma(2.0, a[0], a[1]), a[1], fma(a[0], a[0], -high))


def wide_divide(a: tuple[float, float], b: tuple[float, float]) -> tuple[float, float]:
    inverse = 1.0 / b[0]
    high = a[0] * inverse
    remainder = fma(-high, b[1], fma(-high, b[0], a[0]) + a[1])
    return high, remainder * inverse


def wide_sqrt(a: tuple[float, float]) -> tuple[float, float]:
    high = sqrt(a[0])
    return high, (fma(-high, high, a[0]) + a[1]) / (2.0 * high)


def narrow(a: tuple[float, float]) -> float:
    """The nearest float."""
    return a[0] + a[1]
