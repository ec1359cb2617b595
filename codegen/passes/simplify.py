"""Inlines calls, folds constants, shares common subexpressions and flattens short branches.

Nothing here changes a result's bits.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import cast

from ..dtypes import BOOL, DType, Kind
from ..ir import primitives
from ..ir.builder import FALSE, TRUE
from ..ir.nodes import (
    Apply,
    Block,
    Call,
    Const,
    Function,
    If,
    Loop,
    Statement,
    Value,
    Var,
    is_cheap,
    is_undefined,
)
from ..ir.primitives import Place, Primitive
from .dead_code import without_dead_code
from .rewriter import Rewriter


def simplify(function: Function) -> Function:
    # The second round sees the true cost of each branch, and what flattening laid side by side.
    for _ in range(2):
        simplifier = _Simplifier()
        function = without_dead_code(
            Function(function.parameters, simplifier.nested(function.body))
        )
        if not simplifier.met_branches:
            break
    return function


class _Simplifier(Rewriter):
    def __init__(self) -> None:
        super().__init__()
        self.computed: dict[Hashable, Value] = {}
        self.called: dict[Hashable, Sequence[Value]] = {}
        self.definitions: dict[Value, Apply] = {}
        self.met_branches = False

    def nested(self, block: Block) -> Block:
        scopes = [(known, len(known)) for known in (self.computed, self.called)]
        new = super().nested(block)
        for known, count in scopes:
            while len(known) > count:
                known.popitem()
        return new

    def statement(self, statement: Statement) -> Sequence[Value]:
        # Once inlined, the branches and loops of two calls would not be known to be the same.
        if not isinstance(statement, Call) or not statement.function.is_pure:
            return super().statement(statement)
        key = (statement.function, self.values(statement.operands))
        if key not in self.called:
            self.called[key] = super().statement(statement)
        return self.called[key]

    def apply(self, old: Apply, operands: tuple[Value, ...]) -> Sequence[Value]:
        if old.primitive.place is Place.IN_ORDER:
            return super().apply(old, operands)
        return [self._pure(old.primitive, old.results[0].type, *operands, detail=old.detail)]

    def _pure(
        self, primitive: Primitive, dtype: DType, *operands: Value, detail: Hashable = None
    ) -> Value:
        key = (primitive, dtype, operands, detail)
        if (value := self.computed.get(key)) is None:
            value = self._shortcut(primitive, dtype, operands)
            if value is None:
                value = self.builder.apply(primitive, *operands, type=dtype, detail=detail)
                if isinstance(value, Var) and value not in operands:
                    self.definitions[value] = cast(Apply, self.builder.block.statements[-1])
            self.computed[key] = value
        return value

    def _shortcut(
        self, primitive: Primitive, dtype: DType, operands: tuple[Value, ...]
    ) -> Value | None:
        inner = self.definitions.get(operands[0]) if operands else None
        if primitive is primitives.SELECT and dtype is BOOL:
            condition, chosen, other = operands
            if other == FALSE:
                return self._pure(primitives.AND, BOOL, condition, chosen)
            if chosen == TRUE:
                return self._pure(primitives.OR, BOOL, condition, other)
            if (chosen, other) == (FALSE, TRUE):
                return self._pure(primitives.NOT, BOOL, condition)
        if inner is None:
            return None
        if inner.primitive is primitives.NOT and primitive is primitives.NOT:
            return inner.operands[0]
        if inner.primitive is primitives.NOT and primitive is primitives.SELECT:
            return self._pure(primitive, dtype, inner.operands[0], operands[2], operands[1])
        if inner.primitive is primitives.BITCAST and primitive is primitives.BITCAST:
            return self._pure(primitive, dtype, inner.operands[0])
        if primitive is not primitives.CAST:
            return None
        # Weak integers are int64, which is costly in lanes; these skip it.
        if inner.primitive is primitives.CAST and _is_exact(
            inner.operands[0].type, operands[0].type
        ):
            return self._pure(primitive, dtype, inner.operands[0])
        if inner.primitive is primitives.SELECT and self._is_choice_of_constants(operands[0]):
            sides = (self._pure(primitive, dtype, side) for side in inner.operands[1:])
            return self._pure(primitives.SELECT, dtype, inner.operands[0], *sides)
        return None

    def _is_choice_of_constants(self, value: Value, depth: int = 4) -> bool:
        inner = self.definitions.get(value)
        if depth and inner and inner.primitive is primitives.SELECT:
            return all(self._is_choice_of_constants(side, depth - 1) for side in inner.operands[1:])
        return isinstance(value, Const)

    def branch(self, old: If, condition: Value) -> Sequence[Value]:
        if isinstance(condition, Const):
            return self.splice(old.then if condition.value else old.otherwise)
        self.met_branches = True
        blocks = (self.nested(old.then), self.nested(old.otherwise))
        pairs = list(zip(blocks[0].yields, blocks[1].yields, strict=True))
        if all(map(is_cheap, blocks)):
            for block in blocks:
                self.builder.block.statements += block.statements
            return [self._pure(primitives.SELECT, a.type, condition, a, b) for a, b in pairs]
        inside = {
            r for block in blocks for statement in block.statements for r in statement.results
        }
        results = self.builder.branch(condition, *blocks)
        return [
            self._pure(primitives.SELECT, a.type, condition, a, b)
            if not inside & {a, b} and (a == b or a.type is BOOL or any(map(is_undefined, (a, b))))
            else result
            for result, (a, b) in zip(results, pairs, strict=True)
        ]

    def loop(self, old: Loop, operands: tuple[Value, ...]) -> Sequence[Value]:
        return operands if operands[0] == FALSE else super().loop(old, operands)


def _is_exact(source: DType, target: DType) -> bool:
    """Whether every value of `source` survives a cast to the integer type `target`."""
    if target.kind is not Kind.INTEGER or source.kind is Kind.FLOAT:
        return False
    return source is BOOL or (
        source.values[0] in target.values and source.values[-1] in target.values
    )
