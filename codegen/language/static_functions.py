"""Functions that are worked out while a body is typed: those on tuples, and a dtype's limits."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass

from ..dtypes import DType, Kind
from ..ir import primitives
from .arithmetic import Arithmetic
from .syntax import Misuse
from .values import Described, Literal, describe, spend_on


@dataclass(frozen=True, eq=False)
class Limits(Described):
    attributes: dict[str, Literal]


def _finfo(arithmetic: Arithmetic, dtype: object) -> Limits:
    if not isinstance(dtype, DType) or not dtype.float_format:
        raise Misuse(f"finfo needs a floating dtype, but found {describe(dtype)}")
    bits, exponent, largest = dtype.float_format
    attributes = {"max": largest, "min": -largest, "eps": 2.0**-bits, "tiny": 2.0**exponent}
    return Limits(f"finfo({dtype})", attributes)


def _iinfo(arithmetic: Arithmetic, dtype: object) -> Limits:
    if not isinstance(dtype, DType) or dtype.kind is not Kind.INTEGER:
        raise Misuse(f"iinfo needs an integer dtype, but found {describe(dtype)}")
    return Limits(f"iinfo({dtype})", {"max": dtype.values[-1], "min": dtype.values[0]})


def _tuple(value: object) -> tuple[object, ...]:
    if not isinstance(value, tuple):
        raise Misuse(f"expected a tuple, but found {describe(value)}")
    spend_on(value)
    return value


def _zip(arithmetic: Arithmetic, *tuples: object, strict: object = False) -> tuple[object, ...]:
    columns = [*map(_tuple, tuples)]
    if strict and len({*map(len, columns)}) > 1:
        raise Misuse("these tuples differ in length")
    return tuple(zip(*columns, strict=False))


def _enumerate(arithmetic: Arithmetic, items: object, start: object = 0) -> tuple[object, ...]:
    return tuple(
        (arithmetic.apply(primitives.ADD, "+", start, count), item)
        for count, item in enumerate(_tuple(items))
    )


def _reversed(arithmetic: Arithmetic, items: object) -> tuple[object, ...]:
    return _tuple(items)[::-1]


def total(arithmetic: Arithmetic, items: tuple[object, ...]) -> object:
    """Python's `sum`."""
    add = functools.partial(arithmetic.apply, primitives.ADD, "sum")
    return functools.reduce(add, items) if items else 0


FUNCTIONS: dict[str, Callable[..., object]] = {
    "finfo": _finfo,
    "iinfo": _iinfo,
    "zip": _zip,
    "enumerate": _enumerate,
    "reversed": _reversed,
}
