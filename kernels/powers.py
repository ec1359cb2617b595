"""A power of integers, or of floats with the special values of C's `pow`."""

from .double_word import two_product, two_sum
from .exponential import wide_exp
from .floats import EXPONENT_MASK, SIGN_BIT, is_outside
from .logarithm import log, wide_log
from .operators import is_floating, isfinite, isnan, signbit
from .primitives import (
    cast,
    derivative,
    dtype_of,
    floor,
    fma,
    from_bits,
    inf,
    lesser,
    nan,
    sqrt,
    to_bits,
)


def integer_power(x: int, n: int) -> int:
    """It wraps. A negative power is rounded towards zero."""
    power = cast(1 if n >= 0 or abs(x) == 1 else 0, dtype_of(x))
    n = n if n >= 0 else n & 1
    while n > 0:
        power = power * x if n & 1 == 1 else power
        x, n = x * x, n >> 1
    return power


def is_simple(y: float) -> bool:
    """Whether y is 3, or 1/2, 1 or 2 with either sign."""
    power_of_two = from_bits(to_bits(y) & (EXPONENT_MASK & ~SIGN_BIT))
    return (abs(y) == lesser(power_of_two, 2.0) and power_of_two >= 0.5) or y == 3.0


def simple_power(x: float, y: float) -> float:
    if y >= 1.0:
        return x * x if y == 2.0 else x if y == 1.0 else x * x * x
    if abs(y) == 0.5:
        root = inf if x == -inf else sqrt(x + 0.0)
        return root if y > 0.0 else 1.0 / root
    inverse = 1.0 / x
    return inverse if y == -1.0 else inverse / x


def unusual_power(x: float, y: float, of_size: float) -> float:
    """Where x is not positive, or either is not finite. `of_size` is `|x|^y` where it can be."""
    size = abs(x)
    if y == 0.0 or x == 1.0:
        return 1.0
    if isnan(x) or isnan(y) or (-inf < x < 0.0 and floor(y) != y):
        return nan
    limit = 1.0 if size == 1.0 else inf if (size > 1.0) == (y > 0.0) else 0.0
    power = of_size if 0.0 < size < inf and isfinite(y) else limit
    odd = floor(y) == y and 2.0 * floor(0.5 * y) != y
    return -power if odd and signbit(x) else power


def slope_in_base(x: float, y: float) -> float:
    """`y x^(y - 1)`, mended for the rounding of that exponent, which log(x) magnifies."""
    if y == 0.0 and not isfinite(1.0 / x):
        return 0.0
    lowered, error = two_sum(y, -1.0)
    power = float_power(x, lowered)
    if abs(error) > 0.0 and 0.0 < abs(power) < inf:
        # An even y too large to be lowered keeps its parity, where it should lose it.
        power = fma(power, error * log(abs(x)), power)
        return -y * power if x < 0.0 and abs(error) == 1.0 else y * power
    return y * power if power != 0.0 or isfinite(y) else power


@derivative(
    x=lambda x, y: 0.0 if y == 0.0 and isnan(x) else slope_in_base(x, y),
    y=lambda x, y, result: (
        0.0 if (x == 0.0 and y >= 0.0) or (x == inf and y < 0.0) else result * log(x)
    ),
)
def float_power(x: float, y: float) -> float:
    if is_simple(y):
        return simple_power(x, y)
    high, low = wide_log(abs(x))
    product, error = two_product(y, high)
    usual = wide_exp((product, fma(y, low, error)))
    if is_outside(x, from_bits(1), inf) or not isfinite(y):
        return unusual_power(x, y, usual)
    return usual


def pow(x: int | float, y: int | float) -> float:
    if is_floating(x * y):
        return float_power(x, y)
    return integer_power(cast(x, dtype_of(x * y)), cast(y, dtype_of(x * y)))
