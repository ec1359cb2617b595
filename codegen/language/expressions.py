"""Types expressions, and appends their IR to the current block."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Sequence
from types import EllipsisType

from ..diagnostics import suggestion
from ..dtypes import SCHEMA_DTYPES, DType
from ..ir.nodes import Update, Value, Var
from ..limits import MAX_TUPLE, Overrun, spend
from . import provided, sequences
from .arithmetic import checked_literal
from .calls import Invocation, Surroundings, call
from .flow import NO_FACTS, Facts, Flow
from .modules import MATH_CONSTANTS, Provided
from .operators import Operators
from .row_calls import across_row, check_reduced, without_dims
from .spellings import MATH, advice_for, cast_by, check_suits_halves, module_of, plain_call
from .static_functions import Limits
from .subscripts import Each, Subscripted
from .syntax import Misuse, Snippet
from .values import IntList, Maybe, Number, Unusable, describe


class Expressions:
    def __init__(self, snippet: Snippet, flow: Flow, surroundings: Surroundings) -> None:
        self.snippet = snippet
        self.flow = flow
        self.arithmetic = flow.arithmetic
        self.surroundings = surroundings
        self.operators = Operators(snippet, flow.arithmetic, surroundings)
        # Of the tensors whose names have not been assigned to.
        self.dtypes = dict(surroundings.dtypes)
        # Runs the loops of a generator, in a function. A constant has no statements.
        self.add_up: Callable[[ast.GeneratorExp], object] | None = None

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
            case ast.Constant(value=str() | EllipsisType() | None as constant):
                return constant
            case ast.BinOp(left=left, op=op, right=right):
                return self.operators.binary(node, op, self.evaluate(left), self.evaluate(right))
            case ast.UnaryOp(op=op, operand=operand):
                return self.operators.unary(op, self.evaluate(operand))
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
            case ast.Attribute():
                return self._attribute(node)
            case ast.Call(func=ast.Attribute() as function):
                return self._dotted_call(node, function)
            case ast.Call(func=function):
                return self._call(self.evaluate(function), node, node.args)
            case ast.GeneratorExp():
                raise Misuse("a generator can stand only in 'sum(...)'; write a 'for' loop")
            case ast.Slice():
                raise Misuse("a body reads single elements; loop over this dim, or unpack 'x[k]'")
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
        holds = self.arithmetic.truth(self.operators.compare(op, left, right))
        if not rest:
            return holds
        return self.flow.choose(holds, lambda: self._chain(right, rest), lambda: False)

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
                subscripts = self.subscripts(index)
                if subscripts[:1] == (...,) and self.surroundings.row_dims == ("-1",):
                    subscripts = subscripts[1:]
                return row.read(self.arithmetic, subscripts)
            case Subscripted(), _:
                return container.read(self.arithmetic, self.subscripts(index))
            case tuple(), ast.Slice():
                return container[self._slice(index)]
            case tuple() | IntList(), _:
                position = self.arithmetic.integer(self.evaluate(index), "an index")
                if isinstance(container, IntList):
                    return sequences.list_item(self.arithmetic, container, position)
                return sequences.tuple_item(self.arithmetic, container, position)
        hint = "; a pointwise body sees one element" if isinstance(container, Number) else ""
        if hint and self.surroundings.row_items is not None:
            hint = (
                "; only the row of an argument can be indexed, in the body itself. "
                "For one element of any other y, write sum(y if i == k else 0)"
            )
        elif hint and any(isinstance(v, Subscripted) for v in self.flow.variables.values()):
            hint = "; give a tensor all of its indices at once, as in x[j, k]"
        raise Misuse(f"cannot index {describe(container)}{hint}")

    def unpacked(self, node: ast.expr, count: int) -> object:
        """The value to be unpacked, where `x[j]` stands for all of `x[j, k]`."""
        if not isinstance(node, ast.Subscript):
            return self.evaluate(node)
        with self.snippet.blaming(node):
            container = self.evaluate(node.value)
            if isinstance(container, Subscripted) and container.shape:
                return container.read(self.arithmetic, (*self.subscripts(node.slice), Each(count)))
            return self._subscript(container, node.slice)

    def _attribute(self, node: ast.Attribute) -> object:
        name = node.attr
        if module_of(node, self.flow.variables):
            return SCHEMA_DTYPES.get(name) or MATH_CONSTANTS.get(name) or self._built_in(name)
        if name == "dtype":
            return self._dtype_of_tensor(node.value)
        match self.evaluate(node.value), name:
            case owner, "shape":
                return self._shape(owner)
            case owner, "ndim":
                return sequences.length_of(self.arithmetic, self._shape(owner))
            case Limits(attributes=known), _ if name in known:
                return known[name]
            case owner, _:
                hint = f"; call it, as in x.{name}()" if name in self.surroundings.names() else ""
                raise Misuse(f"{describe(owner)} has no attribute '{name}'{hint}")

    def _built_in(self, name: str) -> object:
        built_ins = self.surroundings.built_ins()
        try:
            return built_ins.find(name, self.arithmetic)
        except KeyError:
            hint = advice_for(name) or suggestion(name, built_ins.names())
            raise Misuse(f"the kernel language has no '{name}'{hint}") from None

    def _shape(self, tensor: object) -> IntList:
        if isinstance(tensor, Subscripted) and tensor.shape:
            return tensor.shape
        if isinstance(tensor, Number) and self.surroundings.row_items is not None:
            raise Misuse("a rowwise body sees no shape; the length of the row is row_length()")
        raise Misuse(f"{describe(tensor)} has no shape; an 'indexed' body sees its arguments'")

    def _dtype_of_tensor(self, node: ast.expr) -> DType:
        """A half tensor's elements are float32 values, so only its name tells its dtype."""
        self.evaluate(node)
        if not isinstance(node, ast.Name) or node.id not in self.dtypes:
            raise Misuse("only an argument that is not yet assigned to has a dtype; write T")
        return self.dtypes[node.id]

    def _dotted_call(self, node: ast.Call, function: ast.Attribute) -> object:
        """`torch.f(x)`, `math.f(x)` and `x.f()` all call the built-in `f`."""
        with self.snippet.blaming(function):
            name, nodes = plain_call(node, self.flow.variables)
            module = module_of(function, self.flow.variables)
        match name, nodes, node.keywords:
            case _, [value], [] if not module and (dtype := cast_by(node)):
                return provided.cast(self.arithmetic, self.evaluate(value), dtype)
            case "type_as", [value, other], []:
                dtype = self._dtype_of_tensor(other)
                return provided.cast(self.arithmetic, self.evaluate(value), dtype)
            case "size", [tensor], []:
                return self._shape(self.evaluate(tensor))
            case "size", [tensor, dim], []:
                return self._subscript(self._shape(self.evaluate(tensor)), dim)
            case "dim", [tensor], []:
                return sequences.length_of(self.arithmetic, self._shape(self.evaluate(tensor)))
            case "floor" | "ceil" | "trunc", [value], [] if module == MATH:
                return provided.whole_number(self.arithmetic, name, self.evaluate(value))
        if module != MATH and any(dtype.is_narrow for dtype in self.surroundings.dtypes.values()):
            check_suits_halves(name, nodes, node.keywords)
        with self.snippet.blaming(function):
            callee = self._built_in("cast" if name == "to" else name)
        return self._call(callee, node, nodes, as_pytorch=module != MATH)

    def _call(
        self, callee: object, node: ast.Call, nodes: Sequence[ast.expr], as_pytorch: bool = False
    ) -> object:
        match callee, nodes, node.keywords:
            case Provided(name), [ast.Subscript() as target, value], [] if name in provided.UPDATES:
                self.store(target, self.evaluate(value), provided.UPDATES[name])
                return None
            case Provided(name), _, _ if name in provided.UPDATES:
                raise Misuse(f"expected an element and a value, as in {name}(out[k], x)")
            case Provided("sum"), [ast.GeneratorExp() as terms], [] if self.add_up:
                return self.add_up(terms)
            case Provided("float"), [ast.Constant(value="inf" | "-inf" | "nan" as word)], []:
                return float(word)
        keywords = {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
        if len(keywords) < len(node.keywords):
            raise Misuse("each keyword argument must be named, and only once")
        if reduction := across_row(callee):
            nodes, keywords = without_dims(
                reduction, node, nodes, keywords, self.surroundings, as_pytorch
            )
        arguments = self._items(nodes)
        if reduction:
            check_reduced(reduction, node, arguments, as_pytorch)
        if callee == Provided("len") and [isinstance(a, Subscripted) for a in arguments] == [True]:
            return sequences.list_item(self.arithmetic, self._shape(arguments[0]), 0)
        named = {name: self.evaluate(value) for name, value in keywords.items()}
        invocation = Invocation(self.snippet, node, self.arithmetic, arguments, named)
        return call(callee, invocation, self.surroundings)

    def store(self, target: ast.Subscript, value: object, update: Update | None = None) -> None:
        tensor = self.evaluate(target.value)
        if not isinstance(tensor, Subscripted) or not tensor.write:
            raise Misuse(
                f"cannot store into {describe(tensor)}; only into what an indexed op writes"
            )
        tensor.write(self.arithmetic, self.subscripts(target.slice), value, update)
