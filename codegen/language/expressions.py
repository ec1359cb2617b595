"""Types expressions, and appends their IR to the current block."""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from ..diagnostics import suggestion
from ..dtypes import BOOL, DType
from ..ir import primitives
from ..ir.nodes import Update, Value, Var
from ..limits import MAX_TUPLE, Overrun, spend
from . import provided
from .arithmetic import Arithmetic, checked_literal, number
from .flow import NO_FACTS, Facts, Flow
from .modules import Helper, Provided
from .reductions import REDUCTIONS, reduce, row_length
from .syntax import Misuse, Snippet
from .values import IntList, Literal, Maybe, Number, StringArgument, Subscripted, Unusable, describe

_BINARY = {
    ast.Add: (primitives.ADD, "+"),
    ast.Sub: (primitives.SUBTRACT, "-"),
    ast.Mult: (primitives.MULTIPLY, "*"),
    ast.BitAnd: (primitives.AND, "&"),
    ast.BitOr: (primitives.OR, "|"),
    ast.BitXor: (primitives.XOR, "^"),
}
_COMPARISONS = {
    ast.Lt: primitives.LESS,
    ast.LtE: primitives.LESS_EQUAL,
    ast.Gt: primitives.MORE,
    ast.GtE: primitives.MORE_EQUAL,
    ast.Eq: primitives.EQUAL,
    ast.NotEq: primitives.NOT_EQUAL,
}


class Surroundings(Protocol):
    """All that lies outside the function being typed."""

    @property
    def row_items(self) -> Mapping[Var, Subscripted] | None:
        """The rows that can be subscripted. None outside a rowwise op."""

    def find(self, name: str, arithmetic: Arithmetic) -> object:
        """The value of a name that is not local. Raises KeyError if there is none."""

    def names(self) -> list[str]: ...

    def call(
        self,
        helper: Helper,
        arithmetic: Arithmetic,
        arguments: Sequence[object],
        keywords: Mapping[str, object],
        site: tuple[Snippet, ast.AST],
    ) -> object: ...

    def operator(self, name: str) -> Helper: ...


class Expressions:
    def __init__(self, snippet: Snippet, flow: Flow, surroundings: Surroundings) -> None:
        self.snippet = snippet
        self.flow = flow
        self.arithmetic = flow.arithmetic
        self.surroundings = surroundings

    def evaluate(self, node: ast.expr) -> object:
        spend()
        try:
            return self._evaluate(node)
        except Misuse as misuse:
            raise self.snippet.error(node, str(misuse)) from None

    def condition(self, node: ast.expr) -> bool | Value:
        with self.snippet.blaming(node):
            return self.arithmetic.truth(self.evaluate(node))

    def facts(self, test: ast.expr) -> Facts:
        match test:
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                holds, fails = self.facts(operand)
                return fails, holds
            case ast.BoolOp(op=op, values=parts):
                side = isinstance(op, ast.Or)
                known = {n: v for part in parts for n, v in self.facts(part)[side].items()}
                return ({}, known) if side else (known, {})
            case ast.Compare(left=ast.Name(id=name), ops=[ast.Is() | ast.IsNot() as op]):
                if isinstance(maybe := self.flow.variables.get(name), Maybe):
                    absent, given = {name: None}, {name: maybe.value}
                    return (absent, given) if isinstance(op, ast.Is) else (given, absent)
        return NO_FACTS

    def _evaluate(self, node: ast.expr) -> object:
        match node:
            case ast.Name(id=name):
                return self._lookup(name)
            case ast.Constant(value=int() | float() | complex() as literal):
                return checked_literal(literal)
            case ast.Constant(value=str() | None as constant):
                return constant
            case ast.BinOp(left=left, op=op, right=right):
                return self.binary(node, op, self.evaluate(left), self.evaluate(right))
            case ast.UnaryOp(op=op, operand=operand):
                return self._unary(op, self.evaluate(operand))
            case ast.BoolOp(op=op, values=parts):
                return self._logical(isinstance(op, ast.And), parts)
            case ast.Compare(left=left, ops=ops, comparators=rights):
                return self._chain(self.evaluate(left), list(zip(ops, rights, strict=True)))
            case ast.IfExp(test=test, body=then, orelse=otherwise):
                sides = (lambda: self.evaluate(then), lambda: self.evaluate(otherwise))
                return self.flow.choose(self.condition(test), *sides, self.facts(test))
            case ast.Tuple(elts=items) | ast.List(elts=items):
                return self._items(items)
            case ast.Subscript(value=container, slice=index):
                return self._subscript(self.evaluate(container), index)
            case ast.Attribute(value=owner, attr=name):
                return self._attribute(owner, name)
            case ast.Call():
                return self._call(node)
        raise Misuse("this is not part of the kernel language")

    def _lookup(self, name: str) -> object:
        if name in self.flow.variables:
            value = self.flow.variables[name]
            if isinstance(value, Unusable):
                raise Misuse(value.reason)
            return value
        try:
            return self.surroundings.find(name, self.arithmetic)
        except KeyError:
            local = [known for known in self.flow.variables if known.isidentifier()]
            known = [*local, *self.surroundings.names(), "True", "False", "None"]
            raise Misuse(f"unknown name '{name}'{suggestion(name, known)}") from None

    def _items(self, nodes: Sequence[ast.expr], keep_starred: bool = False) -> tuple[object, ...]:
        items: list[object] = []
        for node in nodes:
            if not isinstance(node, ast.Starred):
                items.append(self.evaluate(node))
            elif isinstance(spread := self.evaluate(node.value), tuple):
                items += spread
                if len(items) > MAX_TUPLE:
                    break
            elif keep_starred and isinstance(spread, Subscripted):
                items.append(spread)
            else:
                raise self.snippet.error(node, f"cannot unpack {describe(spread)}")
        if len(items) > MAX_TUPLE:
            raise Overrun(f"a tuple can have at most {MAX_TUPLE:,} items")
        spend(len(items) / 100)
        return tuple(items)

    def binary(self, node: ast.AST, op: ast.operator, left: object, right: object) -> object:
        match op:
            case ast.Div():
                return self.arithmetic.divide(left, right)
            case ast.Pow():
                power = self.arithmetic.constant_power(number(left), number(right))
                return self._operator("_power", node, left, right) if power is None else power
            case ast.LShift():
                return self.arithmetic.shift(primitives.SHIFT_LEFT, left, right)
            case ast.RShift():
                return self.arithmetic.shift(primitives.SHIFT_RIGHT, left, right)
            case ast.FloorDiv() | ast.Mod():
                return self._divmod(node, left, right, isinstance(op, ast.Mod))
            case ast.MatMult():
                raise Misuse("'@' is not part of the kernel language")
        return self.arithmetic.apply(*_BINARY[type(op)], left, right)

    def _divmod(self, node: ast.AST, left: object, right: object, remainder: bool) -> object:
        if isinstance(left, Literal) and isinstance(right, Literal):
            if right == 0:
                raise Misuse("division by zero")
            return divmod(left, right)[remainder]
        return self._operator("_modulo" if remainder else "_floor_division", node, left, right)

    def _operator(self, name: str, node: ast.AST, *operands: object) -> Number:
        """An operator that the kernels define."""
        helper = self.surroundings.operator(name)
        return self.arithmetic.promoting(
            lambda values: self._call_helper(helper, node, values, {}), *map(number, operands)
        )

    def _unary(self, op: ast.unaryop, operand: object) -> object:
        match op:
            case ast.USub():
                return self.arithmetic.apply(primitives.NEGATE, "-", operand)
            case ast.Not():
                return self.arithmetic.invert(self.arithmetic.truth(operand))
            case ast.Invert():
                return self.arithmetic.invert(operand)
        return number(operand)

    def _logical(self, conjunction: bool, parts: Sequence[ast.expr]) -> object:
        first = self.condition(parts[0])
        if len(parts) == 1:
            return first
        rest = functools.partial(self._logical, conjunction, parts[1:])
        if conjunction:
            return self.flow.choose(first, rest, lambda: False, self.facts(parts[0]))
        return self.flow.choose(first, lambda: True, rest, self.facts(parts[0]))

    def _chain(self, left: object, links: Sequence[tuple[ast.cmpop, ast.expr]]) -> object:
        (op, right_node), *rest = links
        right = self.evaluate(right_node)
        holds = self.arithmetic.truth(self._compare(op, left, right))
        if not rest:
            return holds
        return self.flow.choose(holds, lambda: self._chain(right, rest), lambda: False)

    def _compare(self, op: ast.cmpop, left: object, right: object) -> Number:
        invert = self.arithmetic.invert
        match op:
            case ast.Is() | ast.IsNot():
                if right is not None:
                    raise Misuse("'is' only tests for None; write '=='")
                given = left.given if isinstance(left, Maybe) else left is not None
                return given if isinstance(op, ast.IsNot) else invert(given)
            case ast.In() | ast.NotIn():
                if not isinstance(right, tuple):
                    raise Misuse(f"'in' needs a tuple, but found {describe(right)}")
                found: Number = False
                for item in right:
                    equal = self._compare(ast.Eq(), left, item)
                    found = self.arithmetic.apply(primitives.OR, "in", found, equal)
                return found if isinstance(op, ast.In) else invert(found)
            case ast.Eq() | ast.NotEq() if (same := self._same_word(left, right)) is not None:
                return same if isinstance(op, ast.Eq) else invert(same)
        primitive = _COMPARISONS[type(op)]
        return self.arithmetic.apply(primitive, primitive.name, left, right)

    def _same_word(self, left: object, right: object) -> Number | None:
        """Equality of strings or dtypes; None for anything else."""
        match left, right:
            case (str(), str()) | (DType(), DType()):
                return left == right
            case (StringArgument(index), str(word)) | (str(word), StringArgument(index)):
                test = primitives.STRING_IS
                return self.arithmetic.builder.apply(test, type=BOOL, detail=(index, word))
        return None

    def subscripts(self, index: ast.expr) -> tuple[object, ...]:
        if isinstance(index, ast.Slice):
            return (self._slice(index),)
        nodes = index.elts if isinstance(index, ast.Tuple) else [index]
        return self._items(nodes, keep_starred=True)

    def _slice(self, node: ast.Slice) -> slice:
        bounds = [part and self.evaluate(part) for part in (node.lower, node.upper, node.step)]
        constants = [bound for bound in bounds if isinstance(bound, int | None)]
        if constants != bounds or constants[2] == 0:
            raise Misuse("a slice needs constant integers, and a step that is not 0")
        return slice(*constants)

    def _subscript(self, container: object, index: ast.expr) -> object:
        match container, index:
            case Var(), _ if row := (self.surroundings.row_items or {}).get(container):
                return row.read(self.arithmetic, self.subscripts(index))
            case Subscripted(), _:
                return container.read(self.arithmetic, self.subscripts(index))
            case tuple(), ast.Slice():
                return container[self._slice(index)]
            case tuple() | IntList(), _:
                position = self.arithmetic.integer(self.evaluate(index), "an index")
                if isinstance(container, IntList):
                    return provided.list_item(self.arithmetic, container, position)
                return provided.tuple_item(self.arithmetic, container, position)
        hint = "; a pointwise body sees one element" if isinstance(container, Number) else ""
        if hint and self.surroundings.row_items is not None:
            hint = "; only the row of an argument can be indexed, in the body itself"
        raise Misuse(f"cannot index {describe(container)}{hint}")

    def _attribute(self, owner_node: ast.expr, name: str) -> object:
        if isinstance(owner_node, ast.Name) and owner_node.id in ("math", "np", "numpy", "torch"):
            raise Misuse(f"a body has no modules; write '{name}' alone")
        owner = self.evaluate(owner_node)
        if isinstance(owner, Subscripted) and owner.shape and name == "shape":
            return owner.shape
        hint = f"; write {name}(x)" if name in self.surroundings.names() else ""
        raise Misuse(f"{describe(owner)} has no attribute '{name}'{hint}")

    def _call(self, node: ast.Call) -> object:
        callee = self.evaluate(node.func)
        if isinstance(callee, Provided) and callee.name in provided.UPDATES:
            match node:
                case ast.Call(args=[ast.Subscript() as target, value], keywords=[]):
                    self.store(target, self.evaluate(value), provided.UPDATES[callee.name])
                    return None
            raise Misuse(f"expected an element and a value, as in {callee.name}(out[k], x)")
        arguments = self._items(node.args)
        keywords = {keyword.arg: self.evaluate(keyword.value) for keyword in node.keywords}
        named = {name: value for name, value in keywords.items() if name}
        if len(named) < len(node.keywords):
            raise Misuse("each keyword argument must be named, and only once")
        match callee:
            case Helper():
                return self._call_helper(callee, node, arguments, named)
            case Provided(name=name) if name in provided.EXTREMES and arguments[1:] and not named:
                extreme = self.surroundings.operator(provided.EXTREMES[name])
                return functools.reduce(
                    lambda a, b: self._call_helper(extreme, node, (a, b), {}), arguments
                )
            case Provided(name=name) if name in (*REDUCTIONS, "row_length"):
                return self._across_row(name, node, arguments)
            case Provided(name="range"):
                raise Misuse("range can only stand in a 'for' line")
            case Provided(name=name):
                return self._call_provided(name, provided.FUNCTIONS[name], arguments, named)
            case DType():
                if len(arguments) != 1 or named:
                    raise Misuse(f"{callee} takes one number")
                return provided.cast(self.arithmetic, arguments[0], callee)
        raise Misuse(f"cannot call {describe(callee)}")

    def _across_row(self, name: str, node: ast.Call, arguments: Sequence[object]) -> object:
        if self.surroundings.row_items is None:
            pair = ", or two numbers" if name in provided.EXTREMES else ""
            raise Misuse(f"{name} needs the row of a 'rowwise' body{pair}")
        if name == "row_length":
            if arguments or node.keywords:
                raise Misuse("row_length takes no arguments")
            return row_length(self.arithmetic)
        if len(arguments) != 1 or node.keywords:
            raise Misuse(f"{name} takes one value; the op's 'dims' key says what it runs across")
        return reduce(self.arithmetic, name, arguments[0], self.snippet.locate(node))

    def store(self, target: ast.Subscript, value: object, update: Update | None = None) -> None:
        tensor = self.evaluate(target.value)
        if not isinstance(tensor, Subscripted) or not tensor.write:
            raise Misuse(
                f"cannot store into {describe(tensor)}; only into what an indexed op writes"
            )
        tensor.write(self.arithmetic, self.subscripts(target.slice), value, update)

    def _call_helper(
        self,
        helper: Helper,
        node: ast.AST,
        arguments: Sequence[object],
        keywords: Mapping[str, object],
    ) -> object:
        site = (self.snippet, node)
        return self.surroundings.call(helper, self.arithmetic, arguments, keywords, site)

    def _call_provided(
        self,
        name: str,
        function: Callable[..., object],
        arguments: Sequence[object],
        keywords: Mapping[str, object],
    ) -> object:
        try:
            _signature(function).bind(self.arithmetic, *arguments, **keywords)
        except TypeError as mismatch:
            raise Misuse(f"{name}: {mismatch}") from None
        return function(self.arithmetic, *arguments, **keywords)


_signature = functools.cache(inspect.signature)
