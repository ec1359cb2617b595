"""Steps between floats, their limits, and interpolation."""

from collections.abc import Callable

from .floats import LARGEST, WHOLE_FROM
from .operators import copysign, isfinite, isinf, isnan
from .primitives import (
    bfloat16,
    derivative,
    float16,
    float64,
    fma,
    from_bits,
    greater,
    inf,
    lesser,
    to_bits,
)

FLOAT16_SMALLEST_NORMAL = 2.0**-14
FLOAT16_SMALLEST = 2.0**-24

# Beyond this many digits, a power of ten is infinite in every type.
MOST_DECIMALS = 309


def largest(dtype: Callable[[float], float] | None) -> float:
    """Of a half type, or else of the float type."""
    if dtype is None:
        return LARGEST
    return 65504.0 if dtype == float16 else 255.0 * 2.0**120 if dtype == bfloat16 else LARGEST


def neighbour(size: float, up: bool, dtype: Callable[[float], float] | None) -> float:
    """The next larger or smaller value of a half type, or else of the float type."""
    step = (
        1 if dtype is None else 1 << 13 if dtype == float16 else 1 << 16 if dtype == bfloat16 else 1
    )
    bits = to_bits(size)
    stepped = from_bits(bits + step if up else bits - step)
    if dtype is None or dtype != float16:
        return stepped
    if size <= FLOAT16_SMALLEST_NORMAL:
        return size + FLOAT16_SMALLEST if up else size - FLOAT16_SMALLEST
    return stepped if up else lesser(stepped, largest(dtype))


@derivative(x=lambda x, towards: 0.0 if x == towards else 1.0, towards=lambda: 0.0)
def nextafter(x: float, towards: float, dtype: Callable[[float], float] | None = None) -> float:
    """The next value of `dtype`, in which x must be exact."""
    away = x == 0.0 or (x < towards) == (x > 0.0)
    stepped = copysign(neighbour(abs(x), away, dtype), towards if x == 0.0 else x)
    return stepped if x < towards or x > towards else towards if x == towards else x + towards


def nan_to_num(
    x: float, nan: float = 0.0, posinf: float = LARGEST, neginf: float = -LARGEST
) -> float:
    return nan if isnan(x) else posinf if x == inf else neginf if x == -inf else x


@derivative(x=lambda: 0.0)
def round_to_decimals(x: float, decimals: int) -> float:
    """It rounds the rounded product with a power of ten, as NumPy and PyTorch do."""
    wide = float64(1.0)
    for _ in range(lesser(abs(greater(decimals, -MOST_DECIMALS)), MOST_DECIMALS)):
        wide *= 10.0
    scale = float(wide)
    if decimals == 0:
        return round(x)
    whole = round(x * scale if decimals > 0 else x / scale)
    rounded = whole if whole == 0.0 else whole / scale if decimals > 0 else whole * scale
    return rounded if abs(whole) < 2.0 * WHOLE_FROM else x


@derivative(
    start=lambda weight: 1.0 - weight,
    end=lambda weight: weight,
    weight=lambda start, end: end - start,
)
def lerp(start: float, end: float, weight: float) -> float:
    """It steps from the nearer end, so it is exact at both, and between equal ends."""
    base, share = (start, weight) if weight < 0.5 else (end, weight - 1.0)
    gap = end - start
    usual = fma(share, gap, base)
    if not isfinite(gap):
        if isinf(start) or isinf(end):
            # Fused, the finite term cannot overflow to the opposite infinity.
            from_start = fma(weight, end, (1.0 - weight) * start)
            return from_start if isinf(start) else fma(1.0 - weight, start, weight * end)
        return 2.0 * fma(share, fma(0.5, end, -0.5 * start), 0.5 * base)
    return usual
