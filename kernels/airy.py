"""Airy's function Ai and its derivative.

Away from zero both depend on `z = 2/3 |x|^(3/2)`: on the right they decay as `exp(-z)`, and on the
left z is the phase of a wave. It is held in two words, and where those are too few, in digits.
"""

from .airy_coefficients import (
    AI_AMPLITUDE,
    AI_CENTRAL,
    AI_DECAY,
    AI_PHASE,
    AI_SLOPE_AMPLITUDE,
    AI_SLOPE_CENTRAL,
    AI_SLOPE_DECAY,
    AI_SLOPE_PHASE,
    PHASE_DIGITS,
    TWO_THIRDS,
)
from .bessel import lagging_sine, split_angle
from .coefficients import HALF_PI
from .double_word import narrow, two_product, wide_add, wide_multiply, wide_sqrt
from .floats import LARGEST, ROUNDER, power_of_two
from .pieces import by_octave, piecewise, steps_above, times_exp
from .primitives import by_dtype, derivative, floor, fma, inf, int32, lesser, nan, sqrt, to_bits

# Here z is a little above 1.
DISTANT_FROM = 1.32

# From here Ai(x) and its derivative are zero.
VANISHED_FROM = 128.0

# Up to this |x|, two words hold the phase to a small part of an ULP of 1.
TWO_WORDS_UP_TO = by_dtype(float32=2.0**12, float64=2.0**29)

# |x| is scaled to between 1 and 4 times this. The root of its cube then starts far above a digit,
# which keeps the later digits small, and every sum of their products exact.
ROOT_START = by_dtype(float32=2.0**8, float64=2.0**18)
DIGIT_BITS = by_dtype(float32=7, float64=20)
BASE = 1 << DIGIT_BITS

# The digits that matter after the point: of the root, and of a product with its first digit.
ROOT_PLACES = by_dtype(float32=5, float64=4)
PRODUCT_PLACES = by_dtype(float32=8, float64=7)

# The largest x needs this many digits of the root. A product of two has one from the first half.
ROOT_DIGITS = by_dtype(float32=31, float64=80)
FIVE_ZEROS = (0.0, 0.0, 0.0, 0.0, 0.0)
FIFTEEN_ZEROS = (*FIVE_ZEROS, *FIVE_ZEROS, *FIVE_ZEROS)
HALF_THE_DIGITS = by_dtype(
    float32=FIFTEEN_ZEROS, float64=(*FIFTEEN_ZEROS, *FIFTEEN_ZEROS, *FIVE_ZEROS, *FIVE_ZEROS)
)


def exact_cube(m: float) -> tuple[float, ...]:
    """Four floats whose sum is m^3."""
    square, rest = two_product(m, m)
    return (*two_product(square, m), *two_product(rest, m))


def bring_down(remainder: float, parts: tuple[float, ...]) -> tuple[float, tuple[float, ...]]:
    """Appends the next digit of a sum of floats to a remainder, and gives what is left of them."""
    remainder *= BASE
    left: tuple[float, ...] = ()
    for part in parts:
        whole = round(part * BASE)
        remainder, left = remainder + whole, (*left, fma(part, BASE, -whole))
    return remainder, left


def less_products(
    remainder: float, place: int, first: tuple[float, ...], recent: tuple[float, ...]
) -> tuple[float, tuple[float, ...]]:
    """Subtracts the products of the root's digits that fall on this place of its square.

    `recent` runs back from the last digit, and `first` holds twice the digits from the second on.
    Each joins `first` at the place of its own square, which counts only once.
    """
    kept: tuple[float, ...] = ()
    for digit in recent:
        joins = float(place == 2 * len(kept) + 2)
        factor = fma(joins, digit, first[len(kept)])
        remainder, kept = fma(-factor, digit, remainder), (*kept, fma(joins, digit, factor))
    return remainder, kept


def add_quadrants(
    total: tuple[float, float], digit: float, weight: float, start: int
) -> tuple[float, float]:
    """Adds `digit * weight` times the digits of `4 / (3 pi)` from `start`, less whole turns."""
    for place in range(PRODUCT_PLACES):
        term = digit * PHASE_DIGITS[start + int32(place)] * weight
        total = wide_add(total, (fma(round(0.25 * term), -4.0, term), float(0)))
        weight *= 1.0 / BASE
    return fma(round(0.25 * total[0]), -4.0, total[0]), total[1]


def reduce_distant_phase(size: float) -> tuple[int, tuple[float, float]]:
    """The quadrant and remainder of `2/3 size^(3/2)`, from the root of `size^3` digit by digit.

    The largest float64 needs 1,600 bits of the root. As in Payne and Hanek's reduction, each digit
    is multiplied by only those digits of the constant that add neither whole turns nor nothing.
    """
    quarterings = floor(0.5 * float(steps_above(size, ROOT_START, 0)))
    point = floor((3.0 * quarterings + 0.5) / DIGIT_BITS)
    weight = power_of_two(fma(point, -DIGIT_BITS, 3.0 * quarterings))
    parts = exact_cube(size * power_of_two(-2.0 * quarterings))
    leading = round(sqrt(parts[0]))
    parts = (fma(-leading, leading, parts[0]), *parts[1:])

    digit, remainder, total = leading, float(0), (float(0), float(0))
    first, recent = HALF_THE_DIGITS, HALF_THE_DIGITS
    for place in range(ROOT_DIGITS):
        total = add_quadrants(total, digit, weight, int32(point) - int32(place))
        if place >= point + ROOT_PLACES:
            break
        remainder, parts = bring_down(remainder, parts)
        remainder, first = less_products(remainder, place + 1, first, recent)
        digit = round(remainder * (0.5 / leading))
        remainder = fma(-2.0 * leading, digit, remainder)
        recent = (digit, *recent[:-1])
    rounded = total[0] + ROUNDER
    rest = (total[0] - (rounded - ROUNDER), total[1])
    return to_bits(rounded), wide_multiply(rest, (HALF_PI[0], HALF_PI[1]))


def airy_wave(size: float, z: tuple[float, float], order: int, excess: float) -> float:
    """The wave without its power of x, times `1 + excess`."""
    quadrant, head, tail = split_angle(z[0])
    tail += z[1]
    if size > TWO_WORDS_UP_TO:
        quadrant, (head, tail) = reduce_distant_phase(size)
    # A z that overflows is in the last piece all the same.
    phase = narrow(by_octave(z[0], AI_SLOPE_PHASE if order == 1 else AI_PHASE))
    height, rest = by_octave(z[0], AI_SLOPE_AMPLITUDE if order == 1 else AI_AMPLITUDE)
    amplitude = (height, fma(height, excess, rest))
    return lagging_sine(quadrant + (1 - order), head, tail + phase, amplitude)


def airy(x: float, order: int) -> float:
    """Ai if the order is 0, and its derivative if it is 1."""
    central = AI_SLOPE_CENTRAL if order == 1 else AI_CENTRAL
    result = narrow(piecewise(x, int32(fma(x, 1.5, 2.0)), central))
    if abs(x) >= DISTANT_FROM:
        size = lesser(VANISHED_FROM if x > 0.0 else LARGEST, abs(x))
        root = wide_sqrt((size, float(0)))
        z = wide_multiply(wide_multiply((size, float(0)), TWO_THIRDS), root)
        fourth_root = sqrt(root[0])
        divisor = 1.0 / fourth_root if order == 1 else fourth_root
        if x > 0.0:
            decay = by_octave(z[0], AI_SLOPE_DECAY if order == 1 else AI_DECAY)
            return times_exp(decay, -z[0], -z[1], divisor)
        rounding = (fma(fourth_root, fourth_root, -root[0]) - root[1]) / root[0]
        result = airy_wave(size, z, order, (0.5 - order) * rounding) / divisor
        return (nan if order == 1 else 0.0) if x == -inf else result
    return result


@derivative(x=lambda x: airy_ai_slope(x))
def airy_ai(x: float) -> float:
    return airy(x, 0)


@derivative(x=lambda x: lesser(VANISHED_FROM, x) * airy_ai(x))
def airy_ai_slope(x: float) -> float:
    return airy(x, 1)
