"""Calls a function on values that are already typed."""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from ..dtypes import DType
from ..ir.nodes import Var
from . import provided, static_functions
from .arithmetic import Arithmetic
from .modules import Helper, Provided
from .reductions import REDUCTIONS, reduce, row_length
from .subscripts import Subscripted
from .syntax import Misuse, Snippet
from .values import describe

_FUNCTIONS = provided.FUNCTIONS | static_functions.FUNCTIONS
# All that the generator itself gives a meaning.
NAMES = provided.NAMES | {name: Provided(name) for name in static_functions.FUNCTIONS}
_signature = functools.cache(inspect.signature)
# By each call that runs across the row, its `keepdim`, unless that is absent or False.
Keepdims = dict[ast.AST, ast.expr | None]


@dataclass(frozen=True)
class Invocation:
    snippet: Snippet
    node: ast.AST
    arithmetic: Arithmetic
    arguments: Sequence[object]
    keywords: Mapping[str, object] = field(default_factory=dict)


class Surroundings(Protocol):
    """All that lies outside the function being typed."""

    @property
    def row_items(self) -> Mapping[Var, Subscripted] | None:
        """The rows that can be subscripted. None outside a rowwise op."""

    @property
    def row_dims(self) -> tuple[str, ...] | None:
        """The op's `dims`, as they are written. None outside a rowwise op's own body."""

    @property
    def keepdims(self) -> Keepdims:
        """Filled in as the calls are typed."""

    @property
    def dtypes(self) -> Mapping[str, DType]:
        """Those of the op's tensors, in its own body."""

    def find(self, name: str, arithmetic: Arithmetic) -> object:
        """The value of a name that is not local. Raises KeyError if there is none."""

    def names(self) -> list[str]: ...

    def built_ins(self) -> Surroundings:
        """The same, where nothing of the author's hides a built-in name."""

    def call(self, helper: Helper, invocation: Invocation) -> object: ...

    def operator(self, name: str) -> Helper: ...


def call(callee: object, invocation: Invocation, surroundings: Surroundings) -> object:
    arithmetic, arguments = invocation.arithmetic, invocation.arguments
    match callee:
        case Helper():
            return surroundings.call(callee, invocation)
        case Provided(name=name) if name in (*REDUCTIONS, "row_length"):
            return _reduction(name, invocation, surroundings)
        case Provided(name="range"):
            raise Misuse("range can only stand in a 'for' line")
        case Provided(name=name) if name in _FUNCTIONS:
            try:
                _signature(_FUNCTIONS[name]).bind(arithmetic, *arguments, **invocation.keywords)
            except TypeError as mismatch:
                raise Misuse(f"{name}: {mismatch}") from None
            return _FUNCTIONS[name](arithmetic, *arguments, **invocation.keywords)
        case DType():
            if len(arguments) != 1 or invocation.keywords:
                raise Misuse(f"{callee} takes one number")
            return provided.cast(arithmetic, arguments[0], callee)
    raise Misuse(f"cannot call {describe(callee)}")


def _reduction(name: str, invocation: Invocation, surroundings: Surroundings) -> object:
    """Of a tuple or of several numbers as in Python, and of one number across the row."""
    arithmetic, items = invocation.arithmetic, invocation.arguments
    if invocation.keywords:
        raise Misuse(f"{name} takes no '{next(iter(invocation.keywords))}'")
    is_several = len(items) > 1
    if len(items) == 1 and isinstance(items[0], tuple):
        items, is_several = items[0], True
        if name == "sum":
            return static_functions.total(arithmetic, items)
    if name in provided.EXTREMES and is_several and items:
        extreme = surroundings.operator(provided.EXTREMES[name])
        return functools.reduce(
            lambda a, b: surroundings.call(extreme, replace(invocation, arguments=(a, b))), items
        )
    if surroundings.row_items is None:
        pair = ", or two numbers" if name in provided.EXTREMES else ""
        raise Misuse(f"{name} needs the row of a 'rowwise' body{pair}")
    if name == "row_length":
        if invocation.arguments:
            raise Misuse("row_length takes no arguments")
        return row_length(arithmetic)
    if len(items) != 1 or is_several:
        raise Misuse(f"{name} takes one number, and runs across its row")
    return reduce(arithmetic, name, items[0], invocation.snippet.locate(invocation.node))
