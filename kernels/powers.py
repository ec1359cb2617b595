"""A power of integers, or of floats with the special values of C's `pow`."""

from .coefficients import EXP2_SERIES, LOG2_E, POWER_LOG_SERIES, POWER_LOG_SLOPE
from .double_word import two_product, two_sum
from .exponential import wide_exp
from .floats import (
    EXPONENT_BIAS,
    EXPONENT_ROUNDER,
    FRACTION_BITS,
    SIGN_BIT,
    SMALLEST_NORMAL,
    is_outside,
    power_from_sum,
)
from .logarithm import centred, log, wide_log
from .operators import is_floating, isfinite, isnan, signbit
from .primitives import (
    cast,
    derivative,
    dtype_of,
    floor,
    fma,
    from_bits,
    greater,
    inf,
    nan,
    polynomial,
    sqrt,
    to_bits,
)

# An exponent multiplies the logarithm's error. Up to here, a few bits to spare make up for that.
MODERATE_EXPONENT = 16.0


def integer_power(x: int, n: int) -> int:
    """It wraps. A negative power is rounded towards zero."""
    base = x if n >= 0 or abs(x) == 1 else 0
    power: int = cast(base if n & 1 == 1 else 1 if n >= 0 else abs(base), dtype_of(x))
    while n > 1:
        x, n = x * x, n >> 1
        power = power * x if n & 1 == 1 else power
    return power


def is_simple(y: float) -> bool:
    """Whether y is 3, or is 1/4, 1/2, 1 or 2 with either sign."""
    return ((to_bits(y) - to_bits(0.25)) & ~(SIGN_BIT | 3 << FRACTION_BITS) == 0) | (y == 3.0)


def simple_power(x: float, y: float) -> float:
    if y >= 1.0:
        return x * x if y == 2.0 else x if y == 1.0 else x * x * x
    if y <= -1.0:
        inverse = 1.0 / x
        return inverse if y == -1.0 else inverse / x
    root = inf if x == -inf else sqrt(x + 0.0)
    root = 1.0 / root if y < 0.0 else root
    return sqrt(root) if abs(y) == 0.25 else root


def moderate_power(x: float, y: float) -> tuple[float, float]:
    """`x^y` and roughly its logarithm in base 2, for a positive normal x and a normal result."""
    k, step = centred(x)
    m = from_bits(to_bits(x) + step)
    f = m - 1.0
    s = f / (m + 1.0)
    residue = fma(-s, f, f - (s + s))
    high = fma(s, POWER_LOG_SLOPE, -k)
    low = fma(residue, fma(s, -LOG2_E, LOG2_E), fma(s, POWER_LOG_SLOPE, -k - high))
    low = fma(s, polynomial(s * s, POWER_LOG_SERIES), low)
    total = fma(y, high, EXPONENT_ROUNDER)
    whole = total - EXPONENT_ROUNDER
    r = fma(y, low, fma(y, high, -whole))
    return fma(r, polynomial(r, EXP2_SERIES), 1.0) * power_from_sum(total), whole


def any_power(x: float, y: float, y_error: float = 0.0) -> float:
    size = abs(x)
    high, low = wide_log(size)
    product, error = two_product(y, high)
    of_size = wide_exp((product, fma(y, low, fma(y_error, high, error))))
    if y == 0.0 or x == 1.0:
        return 1.0
    if isnan(x) or isnan(y) or (-inf < x < 0.0 and floor(y) != y):
        return nan
    limit = 1.0 if size == 1.0 else inf if (size > 1.0) == (y > 0.0) else 0.0
    power = of_size if 0.0 < size < inf and isfinite(y) else limit
    odd = floor(y) == y and 2.0 * floor(0.5 * y) != y
    return -power if odd and signbit(x) else power


def slope_in_exponent(x: float, y: float, power: float) -> float:
    vanishes = (x == 0.0 and y >= 0.0) or (x == inf and y < 0.0)
    return 0.0 if vanishes else power * log(x)


def slope_in_base(x: float, y: float, power: float) -> float:
    lowered = lowered_power(x, y, power)
    slope = y * lowered
    return 0.0 if isnan(slope) and (y == 0.0 or lowered == 0.0) else slope


@derivative(
    x=lambda x, y, result: slope_in_base(x, y - 1.0, result),
    y=lambda x, y, result: slope_in_exponent(x, y - 1.0, result),
    power=lambda: 0,
)
def lowered_power(x: float, y: float, power: float) -> float:
    """`x^(y - 1)`, given `x^y`. The exponent is not rounded, since log(x) would magnify that."""
    usual = x if y == 2.0 else 1.0 if y == 1.0 else power / x
    if is_outside(abs(power), SMALLEST_NORMAL, inf) and y not in (1.0, 2.0):
        return any_power(x, *two_sum(y, -1.0))
    return usual


@derivative(
    x=lambda x, y, result: slope_in_base(x, y, result),
    y=lambda x, y, result: slope_in_exponent(x, y, result),
)
def float_power(x: float, y: float) -> float:
    if is_simple(y):
        return simple_power(x, y)
    usual, doublings = moderate_power(x, y)
    size = greater(abs(doublings), abs(y) * ((EXPONENT_BIAS - 2) / MODERATE_EXPONENT))
    return (
        usual
        if size <= EXPONENT_BIAS - 2 and not is_outside(x, SMALLEST_NORMAL, inf)
        else any_power(x, y)
    )


def pow(x: int | float, y: int | float) -> float:
    if is_floating(x * y):
        return float_power(x, y)
    return integer_power(cast(x, dtype_of(x * y)), cast(y, dtype_of(x * y)))
