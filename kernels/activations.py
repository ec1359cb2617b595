"""The activations of neural networks, and their slopes. At an infinity each gives its limit."""

from .coefficients import EXPM1_SERIES, GELU_FACTOR, GELU_OFFSET, LOG2_E
from .double_word import (
    two_product,
    two_sum,
    wide_divide,
    wide_multiply,
    wide_scale,
)
from .entropy import plus_log1p_exp
from .error_function import (
    FLAT_FROM,
    NORMAL_FADED_FROM,
    NORMAL_PEAK,
    half_square,
    inverse_normal_ratio,
    normal_density,
    normal_tail,
)
from .exponential import (
    DECAYED_FROM,
    NORMAL_UP_TO,
    exp,
    exp_in_words,
    exp_remainder,
    expm1,
    nearest_power,
    one_plus_exp,
    sigmoid,
    sigmoid_slope,
    tanh,
    times_decay,
    wide_exp,
    wide_remainder,
)
from .floats import EXPONENT_ROUNDER, power_from_sum, within
from .operators import clamp, copysign, isfinite
from .polynomials import series
from .primitives import by_dtype, derivative, fma, greater, lesser

# From here, `1 + exp(-x)` rounds to 1.
SIGMOID_FLAT_FROM = 40.0

# Up to here, the low word of exp(-x) is normal.
MISH_WORDS_UP_TO = by_dtype(float32=67.0, float64=668.0)

# Up to here, exp(-x^2 / 2) / 2 is normal.
GELU_NORMAL_UP_TO = by_dtype(float32=13.0, float64=37.5)

# Here, the exponent of the tanh form of gelu has just not passed DECAYED_FROM.
TANH_GELU_FLAT_FROM = by_dtype(float32=11.125, float64=21.75)


@derivative(x=lambda x: 0.0 if x <= 0.0 else 1.0)
def relu(x: int | float) -> float:
    return greater(0, x)


def leaky_relu(x: float, negative_slope: float = 0.01) -> float:
    return x if x > 0.0 else x * negative_slope


@derivative(
    x=lambda x, min_val, max_val: 0.0 if x <= min_val or x >= max_val else 1.0,
    min_val=lambda x, min_val: 1.0 if x <= min_val else 0.0,
    max_val=lambda x, max_val: 1.0 if x >= max_val else 0.0,
)
def hardtanh(x: int | float, min_val: int | float = -1, max_val: int | float = 1) -> float:
    return clamp(x, min_val, max_val)


@derivative(
    x=lambda x, factor: factor * scaled_exp(x, factor),
    factor=lambda x, factor: x * scaled_exp(x, factor),
)
def scaled_exp(x: float, factor: float) -> float:
    return wide_exp(two_product(x, factor))


@derivative(
    x=lambda x, factor: factor * scaled_exp(x, factor),
    factor=lambda x, factor: x * scaled_exp(x, factor),
)
def scaled_expm1(x: float, factor: float) -> float:
    high, low = two_product(x, factor)
    value = expm1(greater(-SIGMOID_FLAT_FROM, high))
    if factor == 1.0:
        return value
    return fma(value + 1.0, low, value) if abs(low) > 0.0 and isfinite(value * low) else value


def elu(x: float, alpha: float = 1.0, scale: float = 1.0, input_scale: float = 1.0) -> float:
    negative = (alpha * scale) * scaled_expm1(0.0 if x > 0.0 else x, input_scale)
    return x * scale if x > 0.0 else negative


def fading(factor: float, x: float) -> float:
    """`factor exp(x)` for a very negative x, and a factor that is near x."""
    return times_decay(factor, (x, 0.0)) if x > DECAYED_FROM else -0.0


@derivative(x=lambda x: sigmoid_slope(x) * fma(-within(x, -DECAYED_FROM), tanh(0.5 * x), 2.0))
def silu_slope(x: float) -> float:
    x = within(x, -DECAYED_FROM)
    odds = exp(-abs(x))
    total = 1.0 + odds
    # The numerators are `1 + odds + x odds` and `odds (1 + x + odds)`.
    above = fma(odds, x, total) if x > 0.0 else odds * ((1.0 + x) + odds)
    usual = above / fma(odds, 2.0 + odds, 1.0)
    return fading(1.0 + x, x) if x < -NORMAL_UP_TO else usual


@derivative(x=lambda x: silu_slope(x))
def silu(x: float) -> float:
    exponent = -lesser(SIGMOID_FLAT_FROM, x)
    k, power = nearest_power(exponent)
    usual = x / one_plus_exp(power, exp_remainder(exponent, k))
    return fading(x, x) if x < -NORMAL_UP_TO else usual


@derivative(x=lambda x: normal_density(x) * (2.0 - lesser(NORMAL_FADED_FROM**2, x * x)))
def gelu_slope(x: float) -> float:
    """`ndtr(x) + x normal_density(x)`, with one Gaussian. Its values at x and -x add up to 1."""
    size = lesser(NORMAL_FADED_FROM, abs(lesser(FLAT_FROM, x)))
    factor = fma(size, -NORMAL_PEAK, 0.5 / inverse_normal_ratio(size))
    below = times_decay(factor, half_square(size))
    return 1.0 - below if x > 0.0 else below


@derivative(x=lambda x: gelu_slope(x))
def exact_gelu(x: float) -> float:
    """`max(x, 0) - |x| ndtr(-|x|)`."""
    size = lesser(GELU_NORMAL_UP_TO, abs(x))
    exponent, factor = half_square(size), size / inverse_normal_ratio(size)
    total = fma(exponent[0], LOG2_E, EXPONENT_ROUNDER - 1.0)
    excess = series(wide_remainder(exponent, total - (EXPONENT_ROUNDER - 1.0)), EXPM1_SERIES)
    usual = fma(-power_from_sum(total), fma(factor, excess, factor), greater(-0.0, x))
    if x < -GELU_NORMAL_UP_TO:
        size = lesser(NORMAL_FADED_FROM, -x)
        return -normal_tail(size, size)
    return usual


def gelu_exponent(x: float) -> tuple[float, float]:
    """`sqrt(8 / pi) (x + 0.044715 x^3)`, as a factor times `x (x^2 + offset)`."""
    total = fma(x, x, GELU_OFFSET[0])
    total_error = fma(x, x, GELU_OFFSET[0] - total) + GELU_OFFSET[1]
    line, line_error = two_product(x, GELU_FACTOR[0])
    return wide_multiply((total, total_error), (line, fma(x, GELU_FACTOR[1], line_error)))


def gelu_exponent_slope(x: float) -> float:
    return GELU_FACTOR[0] * fma(3.0 * x, x, GELU_OFFSET[0] + GELU_OFFSET[1])


@derivative(x=lambda x, result: -result * gelu_exponent_slope(x))
def gelu_odds(x: float) -> float:
    """The exponential of minus `gelu_exponent`, for x from 0 to TANH_GELU_FLAT_FROM."""
    return times_decay(1.0, gelu_exponent(-x))


def tanh_gelu_slope(x: float) -> float:
    """The slopes at x and at -x add up to 1."""
    size = lesser(TANH_GELU_FLAT_FROM, -x if x < 0.0 else x)
    odds = gelu_odds(size)
    total = 1.0 + odds
    below = odds * fma(-size, gelu_exponent_slope(size), total) / (total * total)
    return below if x < 0.0 else 1.0 - below


@derivative(x=lambda x: tanh_gelu_slope(x))
def tanh_gelu(x: float) -> float:
    """`x sigmoid(exponent)`, which does not cancel below zero as `1 + tanh` does."""
    exponent = gelu_exponent(-greater(-TANH_GELU_FLAT_FROM, lesser(8.0, x)))
    k, power = nearest_power(exponent[0])
    usual = x / one_plus_exp(power, wide_remainder(exponent, k))
    if exponent[0] > NORMAL_UP_TO:
        return times_decay(greater(x, -TANH_GELU_FLAT_FROM), wide_scale(exponent, -1.0))
    return usual


def gelu(x: float, approximate: str = "none") -> float:
    return tanh_gelu(x) if approximate == "tanh" else exact_gelu(x)


def softplus_slope(x: float, beta: float) -> float:
    high, low = two_product(x, beta)
    share = sigmoid(high)
    if beta == 1.0:
        return share
    return fma(share * (1.0 - share), low, share) if isfinite(high) else share


@derivative(
    x=lambda x, beta: softplus_slope(x, beta),
    beta=lambda x, beta, result: fma(x, softplus_slope(x, beta), -result) / beta,
)
def smooth_ramp(x: float, beta: float) -> float:
    high, low = two_product(x, beta)
    falling = (-high, -low) if high > 0.0 else (high, low)
    total = plus_log1p_exp(greater(0.0, high), falling)
    if beta == 1.0:
        return total
    usual = x if high > SIGMOID_FLAT_FROM else total / beta
    if high < -NORMAL_UP_TO:
        # A small beta would magnify the rounding of a subnormal.
        root = wide_exp((0.5 * high, 0.5 * low))
        return root / beta * root
    return usual


def softplus(x: float, beta: float = 1.0, threshold: float = 20.0) -> float:
    curved = smooth_ramp(x, beta)
    return x if x * beta > threshold else curved


def mish_parts(x: float) -> tuple[float, float, float]:
    """`t = tanh(softplus(x))`, its slope, and that slope's relative slope. `exp(x)` is `a / b`."""
    odds = exp(-abs(x))
    a, b = (1.0, odds) if x > 0.0 else (odds, 1.0)
    above = a * fma(2.0, b, a)
    total = fma(2.0 * b, b, above)
    t = above / total
    return t, 4.0 * a * b * b * (a + b) / (total * total), fma(-2.0 * t, a, b) / (a + b)


def mish_curve(x: float) -> float:
    _, slope, relative = mish_parts(x)
    return slope * fma(within(x, -DECAYED_FROM), relative, 2.0)


@derivative(x=lambda x: mish_curve(x))
def mish_slope(x: float) -> float:
    t, slope, _ = mish_parts(x)
    usual = fma(lesser(-DECAYED_FROM, x), slope, t)
    return fading(1.0 + x, x) if x < -NORMAL_UP_TO else usual


@derivative(x=lambda x: mish_slope(x))
def mish(x: float) -> float:
    """`x n / (n + 2)`, where `n = e (e + 2)` and `e = exp(x)`, in double words."""
    e, error = exp_in_words((lesser(SIGMOID_FLAT_FROM, x), -0.0))
    square, square_error = two_product(e, e)
    n, n_error = two_sum(square, 2.0 * e)
    n_error += fma(2.0 * error, e + 1.0, square_error)
    total, total_error = two_sum(n, 2.0)
    high, low = wide_divide((n, n_error), (total, total_error + n_error))
    usual = x if x > SIGMOID_FLAT_FROM else copysign(fma(x, high, x * low), x)
    return fading(x, x) if x < -MISH_WORDS_UP_TO else usual
