"""The strides of results, as core/layout.cpp chooses them."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from opsmith.rules.sizes import Size, Sizes, holds, is_certain
from opsmith.rules.values import Failure, dense_strides, overflows
from opsmith.rules.views import View


def item_size(dtype: str) -> int:
    """A name's first number counts its bits."""
    return int(bits[0]) // 8 if (bits := re.search(r"\d+", dtype)) else 1


def contiguous_strides(shape: Sizes) -> Sizes:
    return dense_strides(shape, tuple(range(len(shape))))


def is_contiguous(view: View) -> bool:
    expected: Size = 1
    for size, stride in reversed(view.dims):
        if not (is_certain(stride == expected) or holds(size == 1) or holds(stride == expected)):
            return False
        expected = expected * size
    return True


def strides_like(shape: Sizes, inputs: Sequence[View]) -> Sizes:
    """Dense, in the dim order of `inputs`. The first input that tells two dims apart decides."""
    steps = [
        [0] * (len(shape) - len(view.shape))
        + [0 if holds(size == 1) else _magnitude(stride) for size, stride in view.dims]
        for view in inputs
    ]

    steps = [step[len(step) - len(shape) :] for step in steps]

    def is_outside(first: int, second: int) -> bool | None:
        for step in steps:
            a, b = step[first], step[second]
            if holds(a == 0) or holds(b == 0):
                continue
            if holds(a > b):
                return True
            if holds(a < b):
                return False
        return None

    order: list[int] = []  # Outermost first.
    for dim in reversed(range(len(shape))):
        place = 0
        for at, other in enumerate(order):
            outside = is_outside(dim, other)
            if outside:
                break
            if outside is False:
                place = at + 1
        order.insert(place, dim)
    return dense_strides(shape, tuple(order))


def _magnitude(stride: Size) -> Size:
    """Only NumPy and CuPy have negative strides, and theirs are never symbolic."""
    return abs(stride) if isinstance(stride, int | float) else stride


def check_addressable(view: View) -> None:
    if not all(type(number) is int for number in view.shape + view.strides):
        return
    span = 1 + sum(stride * max(size - 1, 0) for size, stride in view.dims)
    most = max(span, math.prod(max(size, 1) for size in view.shape), *view.strides)
    if overflows(most * item_size(view.dtype)):
        result = f"a result of shape {view.shape} and dtype {view.dtype}"
        raise Failure(ValueError, f"{result} is too large to address")
