"""The norm of a row, of any order."""

from .coefficients import LN2, LOG2_E
from .exponential import exp_near_zero
from .floats import EXPONENT_BIAS, FRACTION_BITS, SMALLEST_NORMAL, WHOLE_FROM, power_of_two
from .logarithm import log_parts
from .moments import scaled_squares
from .operators import isinf
from .primitives import derivative, fma, greater, inf, lesser, max, row_length, sqrt, sum, trunc

# Scaling by 2 to this power takes any float out of range, and a third of it is in range.
SATURATING_EXPONENT = 3.0 * (EXPONENT_BIAS - 20)


def clamped(x: float, low: float, high: float) -> float:
    """As `clamp`, in two instructions, where the sign of a zero does not matter."""
    return greater(low, lesser(high, x))


def made_normal(size: float) -> tuple[float, float]:
    """A normal number `size * 2^k`, and k."""
    return (size * WHOLE_FROM, FRACTION_BITS) if size < SMALLEST_NORMAL else (size, 0.0)


def log_parts_of_any(size: float) -> tuple[float, float]:
    normal, doublings = made_normal(size)
    k, y = log_parts(normal)
    return k + doublings, y


@derivative(
    size=lambda size, order, result: order * result / size if size > 0.0 else 0.0,
    dominant=lambda dominant, order, result: -order * result / dominant,
)
def relative_power(size: float, dominant: float, order: float) -> float:
    """`(size / dominant)^order`, which is at most 1. The quotient itself might be out of range."""
    (k, y), (dominant_k, dominant_y) = log_parts_of_any(size), log_parts_of_any(dominant)
    k, y = k - dominant_k, y - dominant_y
    whole = clamped(round(order * fma(y, LOG2_E, -k)), -EXPONENT_BIAS, 0.0)
    rest = fma(order, y, fma(order, k, whole) * -LN2[0])
    power = exp_near_zero(clamped(rest, -0.5, 0.5)) * power_of_two(whole)
    return power if 0.0 < size < inf else 0.0


@derivative(
    factor=lambda factor, result: result / factor,
    total=lambda total, order, result: result / (order * total),
)
def times_root(factor: float, total: float, order: float) -> float:
    """`factor * total^(1 / order)`, for a total of 1 or more. The root might be out of range."""
    k, y = log_parts(total)
    whole = clamped(round(fma(y, LOG2_E, -k) / order), -SATURATING_EXPONENT, SATURATING_EXPONENT)
    rest = fma(fma(whole, order, k), -LN2[0], y) / order
    factor, doublings = made_normal(factor)
    whole -= doublings
    third = trunc(whole / 3.0)
    first = exp_near_zero(clamped(rest, -0.5, 0.5)) * power_of_two(whole - 2.0 * third)
    return factor * first * power_of_two(third) * power_of_two(third)


def norm(x: float, order: float) -> float:
    if order == 2:
        scale, squares = scaled_squares(x)
        # The test gives a row of zeros the gradient 0.
        return 0.0 if squares == 0.0 else sqrt(squares) / scale
    size = abs(x)
    if order in (0, 1):
        return sum(size if order == 1 else float(x != 0))
    if 0 < order < inf and row_length() == 0:
        return 0.0
    dominant = abs(max(size if order > 0 else -size))
    if isinf(order) or not 0.0 < dominant < inf:
        return dominant
    return times_root(dominant, sum(relative_power(size, dominant, order)), order)
