"""The helper file of helped.yaml."""

from math import pi

from opsmith.kernels import by_dtype, derivative, exp, log1p, sigmoid, sqrt
from opsmith.kernels.primitives import sum

LINEAR_ABOVE = by_dtype(float32=17.0, float64=37.0)
STEPS = (0.5, 2 * pi, -1.0)


@derivative(x=lambda x: sigmoid(x))
def soft(x: float) -> float:
    return x if x > LINEAR_ABOVE else log1p(exp(x))


def parted(x: float, *, scale: int = 1) -> tuple[float, float]:
    if x < 0:
        return x * scale, 0.0
    return 0.0, x


def series(x: float, terms: int) -> float:
    total, power = 0.0, x
    for k in range(terms):
        power = power * x
        if power > 100:
            break
        total += power / (k + 1)
    return total


def length(x: float) -> float:
    return sqrt(sum(x * x))
