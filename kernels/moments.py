"""Means, variances and sums of squares across a row, with no overflow or underflow on the way.

Each takes one sweep for a usual row. A row that needs more is swept again, times a power of two.
"""

from .floats import EXPONENT_BIAS, FRACTION_BITS, SMALLEST_NORMAL, is_outside
from .operators import isfinite
from .primitives import (
    by_dtype,
    derivative,
    fma,
    from_bits,
    greater,
    inf,
    max,
    mean,
    row_length,
    sqrt,
    sum,
    to_bits,
)

# Times this, neither the elements of a row nor their squares can add up to an overflow.
SHRINK = by_dtype(float32=2.0**-86, float64=2.0**-560)

# Where squares only just overflow, SHRINK would take small deviations from the mean to subnormals.
HUGE_FROM = by_dtype(float32=2.0**90, float64=2.0**760)
GENTLE_SHRINK = by_dtype(float32=2.0**-48, float64=2.0**-280)

# A mean square from here up has lost nothing to squares that underflowed.
SAFE_FROM = by_dtype(float32=2.0**-120, float64=2.0**-1016)

# Rescaling takes a sum of squares to about 2 to this power, which leaves room on both sides.
RESCALED_EXPONENT = by_dtype(float32=61, float64=511)

EPSILON = by_dtype(float32=2.0**-23, float64=2.0**-52)


def is_unsafe(squares: float, eps: float = 0.0) -> bool:
    return is_outside(fma(squares, 1.0 / row_length(), eps), SAFE_FROM, inf)


@derivative(squares=lambda: 0)
def scale_for(squares: float) -> float:
    """The power of two to multiply a row by, if its squares add up to this."""
    field = to_bits(squares) >> FRACTION_BITS
    scale = from_bits(((3 * EXPONENT_BIAS + RESCALED_EXPONENT - field) >> 1) << FRACTION_BITS)
    return scale if 0.0 <= squares < inf else SHRINK


def safe_mean(x: float) -> float:
    usual = mean(x)
    return usual if isfinite(usual) else mean(x * SHRINK) * (1.0 / SHRINK)


def scaled_squares(x: float, eps: float = 0.0) -> tuple[float, float]:
    """A scale, and the sum of `(scale * x)^2`. `eps` is what will be added to the mean square."""
    squares = sum(x * x)
    if is_unsafe(squares, eps):
        scale = scale_for(squares + eps)
        return scale, sum((scale * x) ** 2)
    return 1.0, squares


def scaled_deviations(x: float, eps: float = 0.0) -> tuple[float, float, float]:
    """A scale, `scale * (x - mean)`, and the sum of the squares of that."""
    count = float(row_length())
    total, squares, centre = sum(x), sum(x * x), safe_mean(x)
    scale, offset, spread = 1.0, 0.0, fma(-centre, total, squares)
    # Far from zero that difference cancels, so the row is measured again from its rounded mean.
    if spread < 0.75 * squares or is_unsafe(squares):
        scale = scale_for(squares + eps)
        if squares == inf and max(abs(x)) <= HUGE_FROM:
            scale = GENTLE_SHRINK
        shifted = fma(scale, x, -scale * centre)
        total, squares = sum(shifted), sum(shifted * shifted)
        offset = total / count
        remainder = fma(-offset, count, total)
        spread = greater(0.0, fma(-offset, remainder, fma(-offset, total, squares)))
    return scale, fma(scale, x, -scale * centre) - offset, spread


def scaled_variance(x: float, correction: float) -> tuple[float, float]:
    """A scale, and the variance of `scale * x`."""
    scale, _, spread = scaled_deviations(x)
    return scale, spread / greater(0.0, row_length() - correction)


def variance(x: float, correction: float) -> float:
    scale, scaled = scaled_variance(x, correction)
    return scaled / scale / scale


def standard_deviation(x: float, correction: float) -> float:
    scale, scaled = scaled_variance(x, correction)
    return sqrt(scaled) / scale


def variance_slope(x: float, correction: float) -> float:
    scale, deviation, _ = scaled_deviations(x)
    return deviation * (2.0 / greater(0.0, row_length() - correction)) * (1.0 / scale)


def standard_deviation_slope(x: float, correction: float) -> float:
    """It is 0 at the kink of a constant row."""
    _, deviation, spread = scaled_deviations(x)
    freedom = greater(0.0, row_length() - correction)
    return deviation * (0.0 if spread == 0.0 < freedom else 1.0 / (sqrt(spread) * sqrt(freedom)))


def inverse_root_mean(squares: float, scale: float, eps: float) -> float:
    # Scaled down, eps may underflow. It must still keep a constant row from giving 0 / 0.
    scaled_eps = greater(SMALLEST_NORMAL, eps * scale * scale) if eps > 0 else eps * scale * scale
    return 1.0 / sqrt(squares / row_length() + scaled_eps)


def standardized(x: float, eps: float) -> float:
    """`(x - mean) / sqrt(variance + eps)`."""
    scale, deviation, spread = scaled_deviations(x, eps)
    return deviation * inverse_root_mean(spread, scale, eps)


def standardized_gradient(x: float, grad: float, eps: float) -> float:
    scale, _, spread = scaled_deviations(x, eps)
    y = standardized(x, eps)
    return (
        fma(-y, mean(grad * y), grad - mean(grad)) * inverse_root_mean(spread, scale, eps) * scale
    )


def over_root_mean_square(x: float, eps: float) -> float:
    scale, squares = scaled_squares(x, eps)
    inverse = inverse_root_mean(squares, scale, eps)
    # The two factors' product might be out of range, and so might a small x times a small scale.
    first, second = (inverse, scale) if scale < 1.0 else (scale, inverse)
    return x * first * second


def over_root_mean_square_gradient(x: float, grad: float, eps: float) -> float:
    scale, squares = scaled_squares(x, eps)
    y = over_root_mean_square(x, eps)
    return fma(-y, mean(grad * y), grad) * inverse_root_mean(squares, scale, eps) * scale
