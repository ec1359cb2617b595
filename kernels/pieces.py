"""Functions that are fitted piece by piece, and the factors by which they are multiplied.

Each lane picks its own coefficients from rows of 4 or 8, which SIMD code holds in registers. So
inputs that mix the pieces cost no more than those that do not. A value comes as a pair: the
constant term, which is nearly exact, and a far smaller rest. A product with it rounds only once.
"""

from .coefficients import EXPM1_SERIES, LN2
from .exponential import SATURATED_FROM, nearest_power
from .floats import FRACTION_BITS, UNSIGNED, scale_in_steps, within
from .polynomials import series
from .primitives import bitcast, fma, int32

# From here, a product with exp(x) overflows or underflows even if its other factor is far from 1.
PRODUCT_SATURATED_FROM = SATURATED_FROM + 32.0


def piecewise(x: float, piece: int, table: tuple[tuple[float, ...], ...]) -> tuple[float, float]:
    """The table has a row of centres, and then one for each power from the highest down."""
    offset = x - table[0][piece]
    # Odd and even powers make two chains, which a CPU runs side by side.
    upper, lower = table[1][piece], table[2][piece]
    for row in table[3:-1]:
        upper, lower = lower, fma(upper, offset * offset, row[piece])
    return table[-1][piece], fma(upper, offset, lower) * offset


def steps_above(x: float, start: float, bits: int) -> int:
    """How far x lies above `start`, in steps of which an octave has `2^bits`."""
    return int32((bitcast(x, UNSIGNED) - bitcast(start, UNSIGNED)) >> (FRACTION_BITS - bits))


def by_octave(x: float, table: tuple[tuple[float, ...], ...]) -> tuple[float, float]:
    """For `x >= 1`. The pieces are in `1 / x`, and the last has no end."""
    return piecewise(1.0 / x, steps_above(x, 1.0, 0), table)


def times(value: tuple[float, float], factor: float) -> float:
    return fma(value[0], factor, value[1] * factor)


def times_exp_near_zero(value: tuple[float, float], r: float) -> tuple[float, float]:
    excess = series(r, EXPM1_SERIES)
    return value[0], fma(value[0], excess, fma(value[1], excess, value[1]))


def exp_product(
    value: tuple[float, float], x: float, low: float = 0.0
) -> tuple[tuple[float, float], float]:
    """A pair and a whole k such that `value * exp(x + low)` is the pair times 2^k."""
    limited = within(x, PRODUCT_SATURATED_FROM)
    k, _ = nearest_power(limited)
    r = fma(k, -LN2[0], limited) + fma(k, -LN2[1], low if limited == x else 0.0)
    return times_exp_near_zero(value, r), k


def times_exp(
    value: tuple[float, float], x: float, low: float = 0.0, divisor: float = 1.0
) -> float:
    """`value * exp(x + low) / divisor`, which overflows only if the result does."""
    (high, rest), k = exp_product(value, x, low)
    return scale_in_steps((high + rest) / divisor, k)
