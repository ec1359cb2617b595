"""An entry's `samples:`: the values and shapes that tests and benchmarks give its arguments."""

from __future__ import annotations

import ast
import enum
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..diagnostics import Text, unknown
from ..dtypes import INT64, SCHEMA_DTYPES
from ..schema.model import Entry
from ..schema.parameters import Parameter, ParameterType
from .syntax import Snippet


class Spread(enum.Enum):
    UNIFORM = "uniform"
    LOG_UNIFORM = "log_uniform"
    WHOLE = "whole"


@dataclass(frozen=True)
class Interval:
    """Both ends belong to it."""

    spread: Spread
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.spread.value}({self.low:g}, {self.high:g})"


@dataclass(frozen=True)
class Domain:
    """What an argument is drawn from. Its parts are equally likely."""

    literals: tuple[object, ...] = ()
    intervals: tuple[Interval, ...] = ()
    # Whether any value of its type will do too.
    anything: bool = True
    # A name stands for the same size in all of an op's shapes.
    shapes: tuple[tuple[int | str, ...], ...] = ()

    def __str__(self) -> str:
        parts = [*map(repr, self.literals), *map(str, self.intervals)]
        return ", ".join(parts + ["anything"] * self.anything)


_WORDS: dict[str, object] = {
    **{name: dtype.name for name, dtype in SCHEMA_DTYPES.items()},
    **{"inf": math.inf, "nan": math.nan, "true": True, "false": False, "null": None},
}
_NUMBERS = (bool, int, float)
_LITERAL_TYPES: dict[ParameterType, tuple[type, ...]] = {
    ParameterType.TENSOR: _NUMBERS,
    ParameterType.SCALAR: _NUMBERS,
    ParameterType.FLOAT: (int, float),
    ParameterType.INT: (int,),
    ParameterType.BOOL: (bool,),
    ParameterType.INTS: (tuple, int),
    ParameterType.DTYPE: (str,),
}


def read_samples(entry: Entry) -> dict[str, Domain]:
    """For every argument, named under `samples:` or not."""
    return {p.name: _domain(p, entry.samples.get(p.name, ())) for p in entry.parameters}


def _domain(parameter: Parameter, texts: Sequence[Text]) -> Domain:
    if parameter.type in (ParameterType.STRING, ParameterType.DEVICE):
        return Domain(tuple(_word(text, parameter) for text in texts), anything=not texts)
    literals, intervals, shapes, anything = [], [], [], False
    for text in texts:
        snippet = Snippet.parse(text)
        if snippet.expression is None:
            raise text.error("expected a value, or an interval such as uniform(0, 1)")
        # YAML cuts `[uniform(0, 1)]` at its comma, so several may be written without the brackets.
        several = (
            isinstance(snippet.expression, ast.Tuple) and parameter.type is not ParameterType.INTS
        )
        for node in getattr(snippet.expression, "elts", ()) if several else [snippet.expression]:
            match node:
                case ast.Name(id="anything"):
                    anything = True
                case ast.Call(func=ast.Name(id="shape"), args=sizes, keywords=[]):
                    if parameter.type is not ParameterType.TENSOR:
                        raise snippet.error(node, "only a tensor has a shape")
                    shapes.append(tuple(_size(snippet, size) for size in sizes))
                case ast.Call():
                    intervals.append(_interval(snippet, node, parameter))
                case _:
                    literals.append(_literal(snippet, node, parameter))
    anything = anything or not (intervals or any(item is not None for item in literals))
    return Domain(tuple(literals), tuple(intervals), anything, tuple(shapes))


def _word(text: Text, parameter: Parameter) -> str | None:
    """With or without Python's quotes."""
    if parameter.optional and text.value in ("None", "null"):
        return None
    quoted = re.fullmatch(r"(['\"])(.*)\1", text.value)
    return quoted[2] if quoted else text.value


def _value(snippet: Snippet, node: ast.expr) -> object:
    match node:
        case ast.Constant(value=value):
            return value
        case ast.Name(id=word) if word in _WORDS:
            return _WORDS[word]
        case ast.Name(id=word):
            raise snippet.error(node, unknown("value", word, ["anything", "inf", "nan", "None"]))
        case ast.UnaryOp(op=ast.USub()):
            if isinstance(size := _value(snippet, node.operand), int | float):
                return -size
        case ast.Tuple(elts=items) | ast.List(elts=items):
            values = tuple(_value(snippet, item) for item in items)
            if all(isinstance(value, int) for value in values):
                return values
    raise snippet.error(node, "expected a number, a tuple of integers or None")


def _literal(snippet: Snippet, node: ast.expr, parameter: Parameter) -> object:
    value = _value(snippet, node)
    fits = parameter.optional if value is None else type(value) in _LITERAL_TYPES[parameter.type]
    if not fits or (isinstance(value, int) and int(value) not in INT64.values):
        raise snippet.error(node, f"'{parameter.name}' cannot be {value!r}")
    return value


def _size(snippet: Snippet, node: ast.expr) -> int | str:
    match node:
        case ast.Name(id=size) | ast.Constant(value=int(size)):
            return size
    raise snippet.error(node, "a size is a whole number or a name, as in shape(n, 4)")


def _interval(snippet: Snippet, node: ast.Call, parameter: Parameter) -> Interval:
    name, names = ast.unparse(node.func), [spread.value for spread in Spread]
    if name not in names:
        raise snippet.error(node.func, unknown("function", name, [*names, "shape"]))
    spread, accepted = Spread(name), _LITERAL_TYPES[parameter.type]
    if (int if spread is Spread.WHOLE else float) not in accepted or tuple in accepted:
        raise snippet.error(node, f"'{parameter.name}' cannot be drawn from {name}")
    match [_value(snippet, end) for end in node.args], node.keywords:
        case [int(low) | float(low), int(high) | float(high)], []:
            pass
        case _:
            raise snippet.error(node, f"expected two numbers, as in {name}(1, 10)")
    if spread is Spread.WHOLE and not all(
        isinstance(end, int) and int(end) in INT64.values for end in (low, high)
    ):
        raise snippet.error(node, "the ends of whole must be integers that fit int64")
    if not -1e308 < low <= high < 1e308:
        raise snippet.error(node, "the ends must be finite, and the lower one comes first")
    if spread is Spread.LOG_UNIFORM and low <= 0 <= high:
        raise snippet.error(node, "the ends of log_uniform must be on one side of zero")
    return Interval(spread, low, high)
