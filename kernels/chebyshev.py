"""Chebyshev's polynomials of the four kinds, in a step for each bit of the degree.

All obey one recurrence in t, which is x or `2x - 1`, and differ only in their term of degree -1.
Precision and conventions are those of recurrences.py.
"""

from .double_word import narrow, ordered_two_sum, two_sum, wide_add, wide_multiply, wide_scale
from .floats import is_odd
from .operators import isfinite
from .primitives import derivative, dtype_of, float64, floor, inf, nan, trunc
from .recurrences import combine, with_conventions

# The ladder's errors can grow as the square of the degree. Up to here float64 hides them from
# float32, and a low word that gathers them stays small.
LADDER_UP_TO = 2.0**10

# A power's errors grow as the degree. Above this one, not even double words hide them.
HIGHEST_DEGREE = 2.0**46


def first_terms(x: float, kind: str, shifted: bool) -> tuple[tuple[float, float], ...]:
    """t, and the polynomial of degree -1."""
    t = two_sum(2.0 * x, -1.0) if shifted else (x, float(0))
    return t, t if kind == "T" else (
        float(0 if kind == "U" else 1 if kind == "V" else -1),
        float(0),
    )


def or_infinity(result: float, x: float, n: float) -> float:
    """Terms that overflow leave a NaN. The factor x gives the infinity's derivative a sign."""
    return result if isfinite(result) else (x if is_odd(n) else abs(x)) * inf


def ladder(x: float, n: float, kind: str, shifted: bool, wide: bool) -> float:
    """Climbs the bits of n from the lowest, by `Y(k + d) = 2 T(d) Y(k) - Y(k - d)`.

    With d the value of the next bit and k that of the bits below it, the pair is Y(k) and Y(k - d).
    """
    t, before = first_terms(x, kind, shifted)
    outside = abs(t[0]) > 1.0
    # A product can be twice the result, and must not overflow before it.
    scale = 0.5 if outside else 1.0
    pair = ((scale, float(0)), wide_scale(before, scale))
    left, was_set = (n if n < inf else 0.0), True
    while left > 0.0:
        half = floor(0.5 * left)
        is_set = left > 2.0 * half
        moved, other = pair if is_set == was_set else (pair[1], pair[0])
        pair = (combine(t, wide_scale(moved, 2.0), other, wide), other)
        t = combine(t, wide_scale(t, 2.0), (float(1), float(0)), wide)
        left, was_set = half, is_set
    return or_infinity(narrow(pair[0]) if wide else pair[0][0], x, n) * (2.0 if outside else 1.0)


def root_product(
    first: tuple[tuple[float, float], ...],
    second: tuple[tuple[float, float], ...],
    square: tuple[float, float],
) -> tuple[tuple[float, float], ...]:
    """The product of two numbers of the form `a + b sqrt(square)`."""
    (a, b), (c, d) = first, second
    plain = wide_add(wide_multiply(a, c), wide_multiply(wide_multiply(square, b), d))
    rooted = wide_add(wide_multiply(a, d), wide_multiply(b, c))
    return ordered_two_sum(*plain), ordered_two_sum(*rooted)


def by_power(x: float, n: float, kind: str, shifted: bool) -> float:
    """From `(t + sqrt(t^2 - 1))^n = T(n) + U(n - 1) sqrt(t^2 - 1)`, in double words."""
    t, before = first_terms(x, kind, shifted)
    zero, one = (float(0), float(0)), (float(1), float(0))
    below, above = two_sum(*wide_add(t, wide_scale(one, -1.0))), two_sum(*wide_add(t, one))
    square = wide_multiply(below, above)
    inside = square[0] < 0.0
    scale = 1.0 if inside or square[0] == 0.0 else HIGHEST_DEGREE
    # Just outside the interval U can be n times T, and is scaled down so as not to overflow first.
    square = wide_scale(square, scale * scale)
    base: tuple[tuple[float, float], ...] = (t, wide_scale(one, 1.0 / scale))
    power: tuple[tuple[float, float], ...] = (one, zero)
    left = n if n < inf else 0.0
    while left > 0.0:
        half = floor(0.5 * left)
        if left > 2.0 * half:
            power = root_product(power, base, square)
        base, left = root_product(base, base, square), half
    weight = wide_scale(two_sum(*wide_add(t, wide_scale(before, -1.0))), scale)
    result = or_infinity(narrow(wide_add(power[0], wide_multiply(weight, power[1]))), x, n)
    # At either end of the interval nothing is rounded, and far outside it nothing is finite.
    is_known = n <= HIGHEST_DEGREE or square[0] == 0.0 or not (inside or isfinite(result))
    return result if is_known else nan


@derivative(rough=lambda: 1.0, x=lambda: 0.0)
def refined(rough: float, x: float, n: float, kind: str, shifted: bool) -> float:
    """The derivative is that of `rough`, the same polynomial in single words."""
    result = ladder(x, n, kind, shifted, wide=True) if dtype_of(x) == float64 else rough
    if n > LADDER_UP_TO:
        result = float(by_power(float64(x), float64(n), kind, shifted))
    return with_conventions(result, x, n)


def chebyshev(x: float, n: float, kind: str, shifted: bool = False) -> float:
    n = trunc(n)
    rough = float(ladder(float64(x), float64(n), kind, shifted, wide=False))
    return refined(rough, x, n, kind, shifted)
