"""Every primitive operation: its type rule, cost, C++ spelling, exact result and derivative.

Scalar, SIMD and CUDA code share the spellings, which the runtime's headers overload.
"""

from __future__ import annotations

import enum
import math
import operator
import re
import sys
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..dtypes import Kind
from .meanings import (
    Chosen,
    Meaning,
    Rounded,
    Signed,
    Whole,
    product_spread,
    quotient_spread,
    root_spread,
    sum_spread,
)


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
    # By the kind of the last operand, or under None for all kinds; it takes no other kind. `{type}`
    # is the result's type, and `{detail}` the node's constant detail. `{0:bare}` is an operand that
    # C++ converts by itself, so that a literal there needs no cast.
    spellings: Mapping[Kind | None, str]
    gives: Gives = Gives.OPERAND_TYPE
    cost: int = 1
    place: Place = Place.ANYWHERE
    # On Python's numbers. The generator applies it to constants.
    fold: Callable[..., float] | None = None
    # The operands that may stay scalar beside vectors.
    scalar_operands: Container[int] = ()
    # Whether a body can call it by its name.
    is_function: bool = False
    # The exact result. On integers it wraps afterwards. Where either is None, `fold` gives it.
    on_floats: Meaning | None = None
    on_integers: Callable[..., int] | None = None
    # By operand, the tangent `t` times the partial derivative: a formula in `t`, the result `y` and
    # the operands, in the operators of derivatives/formulas.py. With none, the derivative is zero.
    partials: Sequence[Callable[..., Any] | None] = ()

    def __repr__(self) -> str:
        return self.name

    def accepts(self, kind: Kind) -> bool:
        return kind in self.spellings or None in self.spellings

    @property
    def arity(self) -> int:
        return len(set(re.findall(r"\{(\d)", "".join(self.spellings.values()))))


def every_primitive() -> list[Primitive]:
    return [value for value in globals().values() if isinstance(value, Primitive)]


_ALL = range(sys.maxsize)


def _passed_on(t: Any, *_: Any) -> Any:
    return t


def _on_numbers(spelling: str) -> dict[Kind | None, str]:
    return {Kind.FLOAT: spelling, Kind.INTEGER: spelling}


def _choice(name: str, prefers: Callable[[Any, Any], Any]) -> Primitive:
    return Primitive(
        name,
        _on_numbers(name + "({0}, {1})"),
        fold=lambda a, b: a if prefers(a, b) else b,
        is_function=True,
        on_floats=Chosen(prefers),
        partials=(
            lambda t, y, a, b: t.where(prefers(a, b)),
            lambda t, y, a, b: t.unless(prefers(a, b)),
        ),
    )


def _whole(name: str, spelling: str, exact: Callable[[Any, Any], Any]) -> Primitive:
    return Primitive(name, {Kind.FLOAT: spelling}, is_function=True, on_floats=Whole(exact))


def _bitwise(name: str, on_bools: str, fold: Callable[..., float]) -> Primitive:
    return Primitive(name, {Kind.BOOL: on_bools, Kind.INTEGER: name + "({0}, {1})"}, fold=fold)


def _shift(name: str, shift: Callable[[int, int], int]) -> Primitive:
    """Its result means nothing unless the count is below the width."""
    return Primitive(
        name,
        {Kind.INTEGER: name + "({0}, {1:bare})"},
        scalar_operands=[1],
        on_integers=lambda bits, count: shift(bits, count % 64),
    )


def _comparison(symbol: str, fold: Callable[..., float], *also: Kind) -> Primitive:
    kinds, spelling = (Kind.FLOAT, Kind.INTEGER, *also), f"{{0:bare}} {symbol} {{1:bare}}"
    return Primitive(symbol, dict.fromkeys(kinds, spelling), Gives.BOOL, fold=fold)


def _stated(name: str, spelling: str, place: Place = Place.ANYWHERE, cost: int = 1) -> Primitive:
    return Primitive(name, {None: spelling}, Gives.STATED_TYPE, cost, place)


def _effect(name: str, spelling: str) -> Primitive:
    return Primitive(
        name, {None: spelling}, Gives.NOTHING, place=Place.IN_ORDER, scalar_operands=_ALL[1:]
    )


# ---- Arithmetic ----------------------------------------------------------------------------------

# The reference's sums are exact, or a tiny term would vanish there just as it does in a kernel.
ADD = Primitive(
    "add",
    {Kind.FLOAT: "{0} + {1}", Kind.INTEGER: "add({0}, {1})"},
    fold=operator.add,
    on_floats=Rounded(lambda mp, a, b: mp.fadd(a, b, exact=True), operator.add, sum_spread),
    partials=(_passed_on, _passed_on),
)
SUBTRACT = Primitive(
    "subtract",
    {Kind.FLOAT: "{0} - {1}", Kind.INTEGER: "subtract({0}, {1})"},
    fold=operator.sub,
    on_floats=Rounded(lambda mp, a, b: mp.fsub(a, b, exact=True), operator.sub, sum_spread),
    partials=(_passed_on, lambda t, y, a, b: -t),
)
MULTIPLY = Primitive(
    "multiply",
    {Kind.FLOAT: "{0} * {1}", Kind.INTEGER: "multiply({0}, {1})"},
    fold=operator.mul,
    on_floats=Rounded(lambda mp, a, b: mp.fmul(a, b), operator.mul, product_spread),
    partials=(lambda t, y, a, b: t * b, lambda t, y, a, b: t * a),
)
NEGATE = Primitive(
    "negate",
    {Kind.FLOAT: "-{0}", Kind.INTEGER: "negate({0})"},
    fold=operator.neg,
    on_floats=Signed(operator.not_),
    partials=(lambda t, y, x: -t,),
)
DIVIDE = Primitive(
    "divide",
    {Kind.FLOAT: "{0} / {1}"},
    cost=8,
    on_floats=Rounded(
        lambda mp, a, b: mp.fdiv(a, b) if b else None, operator.truediv, quotient_spread
    ),
    partials=(lambda t, y, a, b: t / b, lambda t, y, a, b: -(t / b * y)),
)
QUOTIENT = Primitive(
    "quotient",
    {Kind.INTEGER: "quotient({0}, {1})"},
    cost=30,
    scalar_operands=[1],
    is_function=True,
    on_integers=lambda a, b: b and abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1),
)
FMA = Primitive(
    "fma",
    {Kind.FLOAT: "fma({0}, {1}, {2})", Kind.INTEGER: "add(multiply({0}, {1}), {2})"},
    is_function=True,
    on_floats=Rounded(
        lambda mp, a, b, c: mp.fadd(mp.fmul(a, b, prec=4 * mp.prec), c, exact=True),
        special=lambda a, b, c: a * b + c,
        spread=lambda size, a, b, c: product_spread(size, a, b) + c.error,
    ),
    on_integers=lambda a, b, c: a * b + c,
    partials=(lambda t, y, a, b, c: t * b, lambda t, y, a, b, c: t * a, _passed_on),
)
ABS = Primitive(
    "abs",
    _on_numbers("abs({0})"),
    fold=abs,
    is_function=True,
    on_floats=Signed(lambda is_negative: False),
    partials=(lambda t, y, x: t * x.sign(),),
)
SQRT = Primitive(
    "sqrt",
    {Kind.FLOAT: "sqrt({0})"},
    cost=8,
    is_function=True,
    on_floats=Rounded(
        lambda mp, x: mp.sqrt(x) if x > 0 else None,
        special=lambda x: math.sqrt(x) if x >= 0 else math.nan,
        spread=root_spread,
    ),
    partials=(lambda t, y, x: t / (2 * y),),
)
LESSER = _choice("lesser", operator.lt)
GREATER = _choice("greater", operator.gt)
FLOOR = _whole("floor", "floor({0})", lambda mp, x: mp.floor(x))
CEIL = _whole("ceil", "ceil({0})", lambda mp, x: mp.ceil(x))
TRUNC = _whole("trunc", "trunc({0})", lambda mp, x: mp.floor(x) if x > 0 else mp.ceil(x))
ROUND = _whole("round", "round_even({0})", lambda mp, x: mp.nint(x))

# ---- Bits, comparisons and conversions -----------------------------------------------------------

AND = _bitwise("bit_and", "{0} && {1}", operator.and_)
OR = _bitwise("bit_or", "{0} || {1}", operator.or_)
XOR = _bitwise("bit_xor", "{0} != {1}", operator.xor)
NOT = Primitive(
    "bit_not",
    {Kind.BOOL: "!{0}", Kind.INTEGER: "bit_not({0})"},
    fold=lambda value: not value if isinstance(value, bool) else ~value,
)
SHIFT_LEFT = _shift("shift_left", operator.lshift)
SHIFT_RIGHT = _shift("shift_right", operator.rshift)

LESS = _comparison("<", operator.lt)
LESS_EQUAL = _comparison("<=", operator.le)
MORE = _comparison(">", operator.gt)
MORE_EQUAL = _comparison(">=", operator.ge)
EQUAL = _comparison("==", operator.eq, Kind.BOOL)
NOT_EQUAL = _comparison("!=", operator.ne, Kind.BOOL)

SELECT = Primitive(
    "select",
    {None: "select({0}, {1}, {2})"},
    scalar_operands=[0],
    partials=(None, lambda t, y, c, a, b: t.where(c), lambda t, y, c, a, b: t.unless(c)),
)
CAST = Primitive("cast", {None: "cast<{type}>({0})"}, Gives.STATED_TYPE, partials=(_passed_on,))
ROUND_TO_NARROW = replace(
    CAST, name="round_to_narrow", spellings={None: "cast<{detail}>({0})"}, cost=2
)
BITCAST = _stated("bitcast", "bitcast<{type}>({0})", cost=0)
LOOKUP = _stated("lookup", "lookup({detail}, {0})", cost=8)

# ---- What a body asks of its call ----------------------------------------------------------------

IS_GIVEN = _stated("is_given", "is_given(arguments[{detail}])", Place.HOST, 0)
INTEGER_ARGUMENT = _stated("integer", "integer_of(arguments[{detail}])", Place.HOST, 0)
REAL_ARGUMENT = _stated("real", "real_of(arguments[{detail}])", Place.HOST, 0)
STRING_IS = _stated("string_is", "string_is(arguments[{detail[0]}], {detail[1]})", Place.HOST, 0)
# Of an int[] argument, or of a tensor argument's shape.
LIST_LENGTH = _stated("length", "length_of(arguments[{detail}])", Place.HOST, 0)
LIST_ITEM = _stated("item", "item_of(arguments[{detail}], {0:bare})", Place.HOST, 0)

COORDINATE = _stated("coordinate", "at.template coordinate<{detail}>()", Place.ELEMENT, 0)
SIZE = _stated("size", "at.template size<{detail[0]}>({detail[1]})", Place.ELEMENT, 0)
LOAD = _stated("load", "at.template load<{detail[0]}, {detail[1]}>({all})", Place.IN_ORDER)
STORE = _effect("store", "at.template store<{detail[0]}, {detail[1]}>({all})")
UPDATE = _effect("update", "at.template update<{detail[0]}, {detail[1]}, {detail[2]}>({all})")
REPORT = _effect("report", "report(fault, {detail}, {0:bare}, {1:bare})")

# ---- What the passes work with -------------------------------------------------------------------

# Marks the test of a `while`, for the pass that ends such loops at a failed check.
WHILE_TEST = Primitive("while_test", {Kind.BOOL: ""}, cost=0, place=Place.ELEMENT)

# Leaves an indexed body on the CPU, after a failed check.
EXIT = _effect("exit", "return")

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
SPLAT = Primitive("splat", {None: "{vector}({0:bare})"}, cost=0)
LOAD_LANES = replace(
    LOAD,
    name="load_lanes",
    spellings={None: "at.template load_lanes<{detail[0]}, {detail[1]}>({all})"},
    scalar_operands=_ALL,
)
# For the coordinate along the lanes, and the runs of passes/slopes.py.
COORDINATE_STEP = _stated("step", "at.template coordinate_step<{detail}>()", Place.ELEMENT, 0)
KEEP_SIGN = _effect("keep_sign", "at.keep_sign({0:bare}, {1:bare})")
OUTLIER = _stated("outlier", "at.outlier({0:bare}, {1:bare}, {2:bare})", Place.ELEMENT)
MAY_GO_ON = _stated("may_go_on", "at.may_go_on({0})", Place.IN_ORDER)
FIRST = Primitive("first", {None: "first_where({0}, {1})"})
ANY = Primitive("any", {Kind.BOOL: "any({0})"})
ANY_RARE = Primitive("any_rare", {Kind.BOOL: "__builtin_expect(any({0}), 0)"})

# Only the printer uses this. Its operands are a point, and then coefficients from the highest.
HORNER = Primitive("horner", {Kind.FLOAT: "horner({all})"})
