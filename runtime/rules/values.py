"""The operations of rule_values.h, on sizes that may be symbolic."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from opsmith.rules.sizes import Condition, Size, Sizes, greatest, holds, least, negation, same

MAX_DIMS = 64


class Failure(Exception):
    """An error of a call, whose message still lacks the op's name."""

    def __init__(self, kind: type[Exception], message: str) -> None:
        super().__init__(message)
        self.kind = kind


def overflows(value: Size) -> bool:
    return type(value) is int and not -(2**63) <= value < 2**63


def limited(dims: Sizes) -> Sizes:
    if len(dims) > MAX_DIMS:
        raise Failure(ValueError, f"expected at most {MAX_DIMS} dims")
    return dims


def _checked(result: Size, a: Size, symbol: str, b: Size) -> Size:
    if overflows(result):
        raise Failure(ValueError, f"the size {a} {symbol} {b} does not fit 64 bits")
    return result


def add(a: Any, b: Any) -> Any:
    return limited(a + b) if isinstance(a, tuple) else _checked(a + b, a, "+", b)


def subtract(a: Size, b: Size) -> Size:
    return _checked(a - b, a, "-", b)


def multiply(a: Any, b: Size) -> Any:
    if isinstance(a, tuple):
        return limited(a * min(operator.index(b), MAX_DIMS + 1))
    return _checked(a * b, a, "*", b)


def _negate(a: Size) -> Size:
    return subtract(0, a) if type(a) is int else -a


def _divide(a: Any, b: Any) -> Any:
    if isinstance(a, float) and isinstance(b, float) and b == 0:
        return a * math.copysign(math.inf, b)
    return a / b


def _divisor(b: Size) -> Size:
    if holds(b == 0):
        raise Failure(ZeroDivisionError, "a size is divided by zero")
    return b


def wrap(dim: Size, count: Size) -> int:
    dim, count = operator.index(dim), operator.index(count)
    limit = max(count, 1)
    if -limit <= dim < limit:
        return int(dim % limit)
    raise Failure(IndexError, f"dim {dim} is out of range for {count} dims")


def _replace(dims: Sizes, dim: Size, item: Size) -> Sizes:
    place = wrap(dim, len(dims))
    return tuple(item if at == place else size for at, size in enumerate(dims))


def _item(dims: Sizes, index: Size) -> Size:
    if -len(dims) <= (index := operator.index(index)) < len(dims):
        return dims[index]
    raise Failure(IndexError, f"there is no dim {index} in {list(dims)}")


def _range(start: Size, stop: Size) -> Sizes:
    return limited(tuple(range(start, stop)[: MAX_DIMS + 1]))


def _contains(dims: Sizes, wanted: Size) -> Condition:
    return functools.reduce(operator.or_, (item == wanted for item in dims), False)


def _prod(dims: Sizes) -> Size:
    if any(type(size) is int and size == 0 for size in dims):
        return 0
    return functools.reduce(multiply, dims, 1)


def _of_list_or_two(choose: Callable[[Size, Size], Size]) -> Callable[..., Size]:
    def extreme(*values: Any) -> Size:
        items = values[0] if len(values) == 1 else values
        return functools.reduce(choose, items[1:], _item(items, 0))

    return extreme


def expect_order_of(count: int, order: Sizes) -> None:
    if len(order) != count:
        raise Failure(
            ValueError, f"expected {len(order)} dims, as its permutation has, but got {count}"
        )


def dense_strides(sizes: Sizes, order: Sizes, times: Any = operator.mul) -> Sizes:
    """The strides of a dense array whose dims lie in memory in this order, outermost first."""
    expect_order_of(len(sizes), order)
    strides, stride = [1] * len(sizes), 1
    for place in reversed(range(len(order))):
        strides[order[place]] = stride
        if place > 0:
            stride = times(stride, greatest(sizes[order[place]], 1))
    return tuple(strides)


OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": add,
    "subtract": subtract,
    "multiply": multiply,
    "divide": _divide,
    "floor_divide": lambda a, b: _negate(a) if holds(b == -1) else a // _divisor(b),
    "remainder": lambda a, b: a % _divisor(b),
    "negate": _negate,
    "abs": lambda a: greatest(a, _negate(a)),
    "less": operator.lt,
    "less_equal": operator.le,
    "equal": lambda a, b: same(a, b) if isinstance(a, tuple) else a == b,
    "negation": negation,
    "min": _of_list_or_two(least),
    "max": _of_list_or_two(greatest),
    "sum": lambda dims: functools.reduce(add, dims, 0),
    "prod": _prod,
    "len": len,
    "single": lambda item: (item,),
    "empty": tuple,
    "item": _item,
    "slice": lambda dims, start, stop: dims[start:stop],
    "contains": _contains,
    "dense_strides": functools.partial(dense_strides, times=multiply),
    "range": _range,
    "wrap": wrap,
    "replace": _replace,
    "result": operator.getitem,
    "to_integer": lambda flag: 1 if flag else 0,
    "to_real": lambda number: number * 1.0,
    "to_dims": tuple,
    "to_scalar": lambda number: number,
}
