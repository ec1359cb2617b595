"""The polynomials of Hermite, Laguerre and Legendre, by their recurrences with three terms.

They work at twice the precision of the result: in float64 for float32, and in double words for
float64. A short form serves the usual arguments, and a long one high degrees and overflows.
"""

from .double_word import (
    narrow,
    ordered_two_sum,
    two_product,
    two_sum,
    wide_add,
    wide_divide,
    wide_multiply,
    wide_scale,
)
from .floats import within
from .operators import isfinite
from .primitives import (
    derivative,
    dtype_of,
    float64,
    floor,
    fma,
    greater,
    inf,
    lesser,
    nan,
)

# A recurrence takes a step for each degree, and this many take some milliseconds.
HIGHEST_DEGREE = 2.0**20

# Up to this degree, neither a factorial nor a low word grows out of hand. Below this |x|, a whole
# number that is smaller than GRID adds exactly to x or its square, once that is on the grid.
SHORT_UP_TO = 128.0
SHORT_BELOW = 2.0**25
GRID = 1.5 * 2.0**10

# Beyond this x every polynomial overflows, unless it is linear.
LINEAR_FROM = 2.0**520

# Terms start at the square of START, clear of the subnormals, and are kept below CEILING by steps
# of the square of RESCALE. Then a result that overflows still has the right sign.
START = 2.0**30
CEILING = 2.0**400
RESCALE = 2.0**100


def combine(
    a: tuple[float, float], b: tuple[float, float], c: tuple[float, float], wide: bool
) -> tuple[float, float]:
    """`a b - c`."""
    if wide:
        return wide_add(wide_multiply(a, b), (-c[0], -c[1]))
    return fma(a[0], b[0], -c[0]), float(0)


def product(a: tuple[float, float], factor: float) -> tuple[float, float]:
    high = a[0] * factor
    return high, fma(a[1], factor, fma(a[0], factor, -high))


def with_conventions(result: float, x: float, n: float) -> float:
    """An odd polynomial keeps the sign of a zero."""
    result = x if x == 0.0 and result == 0.0 else result
    return 0.0 if n < 0.0 else result if n < inf else nan


def coefficients(family: str, x: float, k: float, order: int) -> tuple[tuple[float, float], float]:
    """a and b in `c Y(k + 1) = a Y(k) - b Y(k - 1)`. For Hermite c is 1, and else it is k + 1."""
    if family == "hermite":
        return (x * order, float(0)), k * order
    if family == "legendre":
        return two_product(x, 2.0 * k + (2 * order + 1)), k + 2 * order
    return two_sum(2.0 * k + (order + 1), -x), k + order


def on_grid(high: float, low: float) -> tuple[float, float]:
    """The same sum, with a high word to which a short recurrence can add whole numbers exactly."""
    rounded = (high + GRID) - GRID
    return rounded, (high - rounded) + low


def short_hermite(x: float, n: float, weight: int, wide: bool) -> float:
    """Takes two degrees at a step, by a recurrence in x^2."""
    square = two_product(x * weight, x * weight)
    high, low = on_grid(square[0], square[1]) if wide else square
    k = fma(floor(0.5 * n), -2.0, n)
    last, before = (x * weight if k > 0.0 else 1.0, float(0)), (float(0), float(0))
    while k < n:
        a, b = fma(k, -2 * weight, high - weight), fma(k, k, -k) * (weight * weight)
        last, before = combine((a, low), last, product(before, b), wide), last
        k += 2.0
    return narrow(last) if wide else last[0]


def short_recurrence(family: str, x: float, n: float, order: int, wide: bool) -> float:
    """Divides by every c at the end."""
    last, before, divisor = (float(1), float(0)), (float(0), float(0)), (float(1), float(0))
    high, low = on_grid(-x, float(0)) if wide else (-x, float(0))
    k = float(0)
    while k < n:
        a, b = coefficients(family, x, k, order)
        if family == "laguerre":
            a = (high + (2.0 * k + (order + 1)), low)
        last, before = combine(a, last, product(before, b * k), wide), last
        k += 1.0
        divisor = product(divisor, k)
    return narrow(wide_divide(last, divisor)) if wide else last[0] / divisor[0]


def long_recurrence(family: str, x: float, n: float, order: int) -> float:
    limited = within(x, LINEAR_FROM)
    last, before = (float(START * START), float(0)), (float(0), float(0))
    scale, k = float(1.0 / START), float(0)
    while k < n:
        a, b = coefficients(family, limited, k, order)
        k += 1.0
        total = combine(a, last, product(before, b), True)
        total = total if family == "hermite" else wide_divide(total, (k, float(0)))
        last, before = ordered_two_sum(total[0], total[1]), last
        while abs(last[0]) > CEILING:
            last, before = wide_scale(last, RESCALE**-2), wide_scale(before, RESCALE**-2)
            scale = lesser(scale * RESCALE, RESCALE**9)
    return last[0] * scale * scale * greater(abs(x) / LINEAR_FROM if n > 0.0 else 1.0, 1.0)


def classical(family: str, x: float, n: float, order: int) -> float:
    is_short, wide = n <= SHORT_UP_TO and abs(x) < SHORT_BELOW, dtype_of(x) == float64
    steps = float64(n if is_short else 0.0)
    if family == "hermite":
        result = short_hermite(float64(x), steps, order, wide)
    else:
        result = short_recurrence(family, float64(x), steps, order, wide)
    if n > HIGHEST_DEGREE:
        result = nan
    elif not (is_short and isfinite(result)):
        result = long_recurrence(family, float64(x), float64(n), order)
    return with_conventions(float(result), x, n)


@derivative(x=lambda x, n, weight: weight * greater(n, 0.0) * hermite(x, n - 1.0, weight))
def hermite(x: float, n: float, weight: int) -> float:
    """He if the weight is 1, and H if it is 2."""
    return classical("hermite", x, n, weight)


@derivative(x=lambda x, n, order: -laguerre(x, n - 1.0, order + 1))
def laguerre(x: float, n: float, order: int) -> float:
    """The generalised polynomial of this order."""
    return classical("laguerre", x, n, order)


@derivative(x=lambda x, n, order: (2 * order + 1) * gegenbauer(x, n - 1.0, order + 1))
def gegenbauer(x: float, n: float, order: int) -> float:
    """The polynomial whose parameter is `order + 1/2`."""
    return classical("legendre", x, n, order)
