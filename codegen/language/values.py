"""What an expression can stand for while a body is being typed.

Besides the classes here: Python's own bools, ints and floats (literals), strings, None, tuples,
dtypes, helpers, and typed IR values.
"""

from __future__ import annotations

from collections.abc import Iterator, Sized
from dataclasses import dataclass
from types import EllipsisType

from ..dtypes import DType
from ..ir.nodes import Const, Value, Var
from ..limits import spend
from .modules import Helper, Provided


@dataclass(frozen=True)
class Weak:
    """An int64 or float64 that takes the type of the value that it meets."""

    value: Value


@dataclass(frozen=True)
class Maybe:
    """An optional argument that has not been tested for None."""

    name: str
    given: Value
    value: object


@dataclass(frozen=True)
class StringArgument:
    index: int


@dataclass(frozen=True)
class IntList:
    """An int[] argument, or a tensor argument's shape."""

    index: int
    name: str


@dataclass(frozen=True, eq=False)
class Described:
    """A value that is no number, and says in errors what it is."""

    description: str


@dataclass(frozen=True)
class Unusable:
    """Bound to a name whose use is a mistake."""

    reason: str


class _Undefined:
    """The value on a path that nothing reads, such as one that has returned."""


UNDEFINED = _Undefined()

Literal = bool | int | float
Number = Literal | Weak | Var | Const


def describe(value: object) -> str:
    match value:
        case Var(type=dtype) | Const(type=dtype):
            return f"a value of type {dtype}"
        case bool():
            return "a bool"
        case int() | float() | Weak():
            return "a number"
        case tuple():
            return f"a tuple of {len(value)}"
        case str() | StringArgument():
            return "a string"
        case Maybe(name=name):
            return f"'{name}', which may be None (test it with 'is None' first)"
        case IntList():
            return "a list of ints"
        case Described(description=description):
            return description
        case DType():
            return f"the dtype {value}"
        case Helper() | Provided():
            return "a function"
        case EllipsisType():
            return "'...'"
    return "None"


def spend_on(items: Sized) -> None:
    """For a walk through a tuple. One that holds another twice doubles the walk at no cost."""
    spend(1 + len(items) / 4)


def leaves(value: object) -> Iterator[Value]:
    """The IR values inside a value."""
    match value:
        case Var() | Const():
            yield value
        case Weak():
            yield value.value
        case Maybe():
            yield value.given
            yield from leaves(value.value)
        case tuple():
            spend_on(value)
            for item in value:
                yield from leaves(item)
