"""Every primitive operation: its type rule, cost, constant folding and C++ spelling.

Scalar, SIMD and CUDA code share the spellings, which the runtime's headers overload.
"""

from __future__ import annotations

import enum
import operator
import sys
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, replace

from ..dtypes import Kind


class Gives(enum.Enum):
    OPERAND_TYPE = enum.auto()
    BOOL = enum.auto()
    STATED_TYPE = enum.auto()
    NOTHING = enum.auto()


class Place(enum.Enum):
    # Pure and total, so it may run anywhere, or where no one wants its result.
    ANYWHERE = enum.auto()
    # As above, but it reads the call's arguments, which only the host can do.
    HOST = enum.auto()
    # As above, but it depends on the row.
    ROW = enum.auto()
    # As above, but it depends on the position.
    ELEMENT = enum.auto()
    # It touches memory, so it runs only where it was written.
    IN_ORDER = enum.auto()


@dataclass(frozen=True, eq=False, repr=False)
class Primitive:
    name: str
    # By the kind of the last operand, or under None for all kinds. `{type}` is the result's type,
    # and `{detail}` the node's constant detail.
    spellings: Mapping[Kind | None, str]
    gives: Gives = Gives.OPERAND_TYPE
    cost: int = 1
    place: Place = Place.ANYWHERE
    fold: Callable[..., float] | None = None
    # The operands that may stay scalar beside vectors.
    scalar_operands: Container[int] = ()

    def __repr__(self) -> str:
        return self.name

    def accepts(self, kind: Kind) -> bool:
        return kind in self.spellings or None in self.spellings


_ALL = range(sys.maxsize)


def _arithmetic(name: str, on_floats: str, fold: Callable[..., float]) -> Primitive:
    operands = "{0}, {1}" if "{1}" in on_floats else "{0}"
    return Primitive(name, {Kind.FLOAT: on_floats, Kind.INTEGER: f"{name}({operands})"}, fold=fold)


def _bitwise(name: str, on_bools: str, fold: Callable[..., float]) -> Primitive:
    return Primitive(name, {Kind.BOOL: on_bools, Kind.INTEGER: name + "({0}, {1})"}, fold=fold)


def _comparison(symbol: str, fold: Callable[..., float], *also: Kind) -> Primitive:
    kinds = (Kind.FLOAT, Kind.INTEGER, *also)
    return Primitive(symbol, dict.fromkeys(kinds, f"{{0}} {symbol} {{1}}"), Gives.BOOL, fold=fold)


def _on_numbers(name: str, operands: str, fold: Callable[..., float]) -> Primitive:
    spelling = f"{name}({operands})"
    return Primitive(name, {Kind.FLOAT: spelling, Kind.INTEGER: spelling}, fold=fold)


def _on_floats(name: str, cost: int = 1) -> Primitive:
    return Primitive(name, {Kind.FLOAT: name + "({0})"}, cost=cost)


def _stated(name: str, spelling: str, place: Place = Place.ANYWHERE, cost: int = 1) -> Primitive:
    return Primitive(name, {None: spelling}, Gives.STATED_TYPE, cost, place)


def _effect(name: str, spelling: str) -> Primitive:
    return Primitive(
        name, {None: spelling}, Gives.NOTHING, place=Place.IN_ORDER, scalar_operands=_ALL[1:]
    )


ADD = _arithmetic("add", "{0} + {1}", operator.add)
SUBTRACT = _arithmetic("subtract", "{0} - {1}", operator.sub)
MULTIPLY = _arithmetic("multiply", "{0} * {1}", operator.mul)
NEGATE = _arithmetic("negate", "-{0}", operator.neg)
DIVIDE = Primitive("divide", {Kind.FLOAT: "{0} / {1}"}, cost=8)
QUOTIENT = Primitive("quotient", {Kind.INTEGER: "quotient({0}, {1})"}, cost=30)
FMA = Primitive(
    "fma", {Kind.FLOAT: "fma({0}, {1}, {2})", Kind.INTEGER: "add(multiply({0}, {1}), {2})"}
)
ABS = _on_numbers("abs", "{0}", abs)
LESSER = _on_numbers("lesser", "{0}, {1}", lambda a, b: a if a < b else b)
GREATER = _on_numbers("greater", "{0}, {1}", lambda a, b: a if a > b else b)
SQRT = _on_floats("sqrt", cost=8)
FLOOR = _on_floats("floor")
CEIL = _on_floats("ceil")
TRUNC = _on_floats("trunc")
ROUND = _on_floats("round_even")

AND = _bitwise("bit_and", "{0} && {1}", operator.and_)
OR = _bitwise("bit_or", "{0} || {1}", operator.or_)
XOR = _bitwise("bit_xor", "{0} != {1}", operator.xor)
NOT = Primitive(
    "bit_not",
    {Kind.BOOL: "!{0}", Kind.INTEGER: "bit_not({0})"},
    fold=lambda value: not value if isinstance(value, bool) else ~value,
)
# Their results mean nothing unless the count is below the width.
SHIFT_LEFT = Primitive("shift_left", {Kind.INTEGER: "shift_left({0}, {1})"}, scalar_operands=[1])
SHIFT_RIGHT = Primitive("shift_right", {Kind.INTEGER: "shift_right({0}, {1})"}, scalar_operands=[1])

LESS = _comparison("<", operator.lt)
LESS_EQUAL = _comparison("<=", operator.le)
MORE = _comparison(">", operator.gt)
MORE_EQUAL = _comparison(">=", operator.ge)
EQUAL = _comparison("==", operator.eq, Kind.BOOL)
NOT_EQUAL = _comparison("!=", operator.ne, Kind.BOOL)

SELECT = Primitive("select", {None: "select({0}, {1}, {2})"}, scalar_operands=[0])
CAST = _stated("cast", "cast<{type}>({0})")
ROUND_TO_NARROW = _stated("round_to_narrow", "cast<{detail}>({0})", cost=2)
BITCAST = _stated("bitcast", "bitcast<{type}>({0})", cost=0)
LOOKUP = _stated("lookup", "lookup({detail}, {0})", cost=8)

IS_GIVEN = _stated("is_given", "is_given(arguments[{detail}])", Place.HOST, 0)
INTEGER_ARGUMENT = _stated("integer", "integer_of(arguments[{detail}])", Place.HOST, 0)
REAL_ARGUMENT = _stated("real", "real_of(arguments[{detail}])", Place.HOST, 0)
STRING_IS = _stated("string_is", "string_is(arguments[{detail[0]}], {detail[1]})", Place.HOST, 0)
# Of an int[] argument, or of a tensor argument's shape.
LIST_LENGTH = _stated("length", "length_of(arguments[{detail}])", Place.HOST, 0)
LIST_ITEM = _stated("item", "item_of(arguments[{detail}], {0})", Place.HOST, 0)

COORDINATE = _stated("coordinate", "at.template coordinate<{detail}>()", Place.ELEMENT, 0)
SIZE = _stated("size", "at.template size<{detail[0]}>({detail[1]})", Place.ELEMENT, 0)
LOAD = _stated("load", "at.template load<{detail[0]}, {detail[1]}>({all})", Place.IN_ORDER)
STORE = _effect("store", "at.template store<{detail[0]}, {detail[1]}>({all})")
UPDATE = _effect("update", "at.template update<{detail[0]}, {detail[1]}, {detail[2]}>({all})")
REPORT = _effect("report", "report(fault, {detail}, {0}, {1})")

# Marks the test of a `while`, for the pass that ends such loops at a failed check.
WHILE_TEST = Primitive("while_test", {Kind.BOOL: ""}, cost=0, place=Place.ELEMENT)

# Its first operand, which a function with a stated derivative made of the others. It is only in
# bodies that are typed for differentiation.
MARKED = _stated("marked", "", cost=0)

ROW_LENGTH = _stated("row_length", "row_length", Place.HOST, 0)
# It gives 0 out of range, so it can run early. The check that raises is a statement of its own.
ROW_ITEM = _stated("row_item", "at.template item<{detail[0]}, {detail[1]}>({0})", Place.ROW, 8)
# Of its first operand across the row, in rows where the second holds. Sweeps replace it.
REDUCE = _stated("reduce", "", Place.ELEMENT, 100)
# Whether the host has room to keep a row's worth of values from one sweep for the next.
IS_KEEPING = _stated("is_keeping", "is_keeping", Place.HOST, 0)

# Only the passes that make SIMD form use these.
SPLAT = Primitive("splat", {None: "{vector}({0})"}, cost=0)
LOAD_LANES = replace(
    LOAD,
    name="load_lanes",
    spellings={None: "at.template load_lanes<{detail[0]}, {detail[1]}>({all})"},
    scalar_operands=_ALL,
)
FIRST = Primitive("first", {None: "first_where({0}, {1})"})
ANY = Primitive("any", {Kind.BOOL: "any({0})"})
ANY_RARE = Primitive("any_rare", {Kind.BOOL: "__builtin_expect(any({0}), 0)"})
