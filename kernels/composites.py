"""Functions that code written for PyTorch expects, each a line or two of the others.

Those that run across a row also take `dim` and `keepdim`, which the generator checks and drops.
"""

from .activations import softplus
from .exponential import exp
from .logarithm import log
from .operators import at_least, at_most, isinf
from .primitives import cast, derivative, dtype_of, inf, max, mean, min, row_length, sqrt, sum


def add(a: int | float, b: int | float, *, alpha: int | float = 1) -> float:
    return a + alpha * b


def sub(a: int | float, b: int | float, *, alpha: int | float = 1) -> float:
    return a - alpha * b


def mul(a: int | float, b: int | float) -> float:
    return a * b


def div(a: int | float, b: int | float) -> float:
    return a / b


def addcmul(x: int | float, a: int | float, b: int | float, *, value: int | float = 1) -> float:
    return x + value * a * b


def addcdiv(x: int | float, a: int | float, b: int | float, *, value: int | float = 1) -> float:
    return x + value * a / b


def neg(x: int | float) -> float:
    return -x


def square(x: int | float) -> float:
    return x * x


def reciprocal(x: float) -> float:
    return 1.0 / x


def eq(a: int | float, b: int | float) -> bool:
    return a == b


def ne(a: int | float, b: int | float) -> bool:
    return a != b


def lt(a: int | float, b: int | float) -> bool:
    return a < b


def le(a: int | float, b: int | float) -> bool:
    return a <= b


def gt(a: int | float, b: int | float) -> bool:
    return a > b


def ge(a: int | float, b: int | float) -> bool:
    return a >= b


def logical_and(a: int | float, b: int | float) -> bool:
    return bool(a) & bool(b)


def logical_or(a: int | float, b: int | float) -> bool:
    return bool(a) | bool(b)


def logical_not(x: int | float) -> bool:
    return not x


def clamp(x: int | float, min: float | None = None, max: float | None = None) -> float:
    raised = x if min is None else at_least(x, min)
    return raised if max is None else at_most(raised, max)


def clamp_min(x: int | float, min: int | float) -> float:
    return at_least(x, min)


def clamp_max(x: int | float, max: int | float) -> float:
    return at_most(x, max)


def masked_fill(x: int | float, mask: bool, value: int | float) -> float:
    return value if mask else x


def full_like(x: int | float, fill_value: int | float) -> float:
    filled: float = cast(fill_value, dtype_of(x))
    return filled


def zeros_like(x: int | float) -> float:
    return full_like(x, 0)


def ones_like(x: int | float) -> float:
    return full_like(x, 1)


@derivative(x=lambda: 0)
def detach(x: int | float) -> float:
    return x


def logsigmoid(x: float) -> float:
    return -softplus(-x, threshold=inf)


def relu6(x: float) -> float:
    """Like the next two, it has PyTorch's slope at a corner: that of the outer side."""
    return 0.0 if x <= 0.0 else 6.0 if x >= 6.0 else x


def hardsigmoid(x: float) -> float:
    return relu6(x + 3.0) / 6.0


def hardswish(x: float) -> float:
    return x * hardsigmoid(x)


def amax(x: int | float) -> float:
    return max(x)


def amin(x: int | float) -> float:
    return min(x)


def softmax(x: float) -> float:
    weight = exp(x - detach(max(x)))
    return weight * (1.0 / sum(weight))


def log_softmax(x: float) -> float:
    shifted = x - detach(max(x))
    return shifted - log(sum(exp(shifted)))


def logsumexp(x: float) -> float:
    top = detach(max(x))
    shift = 0.0 if isinf(top) else top
    return log(sum(exp(x - shift))) + shift


def var(x: float, unbiased: bool = True, correction: float | None = None) -> float:
    lost = unbiased if correction is None else correction
    return sum(square(x - mean(x))) / at_least(row_length() - lost, 0)


def std(x: float, unbiased: bool = True, correction: float | None = None) -> float:
    return _root(var(x, unbiased=unbiased, correction=correction))


def norm(x: float, p: int | float = 2) -> float:
    if p == 2:
        return _root(sum(x * x))
    if p == 1 or p == 0:
        return sum(abs(x) if p else float(x != 0.0))
    if isinf(p):
        return max(abs(x)) if p > 0 else min(abs(x))
    total = sum(abs(x) ** p)
    root: float = total ** (1 / p) if total != 0.0 else 0.0
    return root


def _root(squares: float) -> float:
    """Its slope at 0 is 0, as that of PyTorch's norms is."""
    return sqrt(squares) if squares != 0.0 else 0.0
