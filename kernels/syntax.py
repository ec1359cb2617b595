"""What the generator calls for `//`, `%`, `**`, `max` and `min`, with two numbers of one type."""

from .division import floor_divide, remainder
from .operators import is_floating, maximum, minimum
from .powers import pow

__all__ = ["_floor_division", "_modulo", "_power", "maximum", "minimum"]


def _floor_division(a: int | float, b: int | float) -> float:
    return floor_divide(a, b)


def _modulo(a: int | float, b: int | float) -> float:
    rest = remainder(a, b)
    # As in Python, a zero has the divisor's sign. Unlike `copysign`, sums keep the gradient there.
    return (rest + 0.0 if b > 0.0 else -(0.0 - rest)) if is_floating(rest) else rest


def _power(a: int | float, b: int | float) -> float:
    if not is_floating(b) and b < 0:
        raise ValueError("a negative power of an integer; write the base as a float")
    return pow(a, b)
