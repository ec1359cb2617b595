"""Appends typed statements to a block, and folds those whose operands are constant."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from ..dtypes import BOOL, DType, Kind
from . import primitives
from .nodes import (
    Apply,
    Block,
    Call,
    Const,
    Function,
    If,
    Statement,
    Value,
    Var,
    is_from_scalars,
    is_undefined,
)
from .primitives import Gives, Place, Primitive

TRUE, FALSE = Const(BOOL, True), Const(BOOL, False)
# Looking up a member of an enum is slow.
_ON_HOST, _GIVES_BOOL = (Place.ANYWHERE, Place.HOST), Gives.BOOL


def constant(dtype: DType, number: float) -> Const:
    return Const(dtype, dtype.represent(number))


class Builder:
    def __init__(self) -> None:
        self.block = Block()

    @contextmanager
    def inside(self, block: Block | None = None) -> Iterator[Block]:
        outer, self.block = self.block, block or Block()
        try:
            yield self.block
        finally:
            self.block = outer

    def append(self, statement: Statement) -> None:
        self.block.statements.append(statement)

    def apply(
        self,
        primitive: Primitive,
        *operands: Value,
        type: DType | None = None,
        detail: Hashable = None,
    ) -> Value:
        if primitive.gives is _GIVES_BOOL:
            type = BOOL
        result_type = type or operands[-1].type
        if (folded := _fold(primitive, operands, result_type)) is not None:
            return folded
        on_host = primitive.place in _ON_HOST
        result = Var(result_type, from_scalars=on_host and all(map(is_from_scalars, operands)))
        self.block.statements.append(Apply((result,), primitive, operands, detail))
        return result

    def effect(self, primitive: Primitive, *operands: Value, detail: Hashable) -> None:
        self.append(Apply((), primitive, operands, detail))

    def cast(self, value: Value, dtype: DType) -> Value:
        return self.apply(primitives.CAST, value, type=dtype)

    def all_of(self, conditions: Iterable[Value]) -> Value:
        every: Value = TRUE
        for condition in conditions:
            every = self.apply(primitives.AND, every, condition)
        return every

    def call(self, function: Function, *operands: Value) -> tuple[Var, ...]:
        results = tuple(Var(value.type) for value in function.body.yields)
        self.append(Call(results, function, operands))
        return results

    def branch(self, condition: Value, then: Block, otherwise: Block) -> tuple[Var, ...]:
        results = tuple(Var(value.type) for value in then.yields)
        self.append(If(results, condition, then, otherwise))
        return results


def _fold(primitive: Primitive, operands: Sequence[Value], dtype: DType) -> Value | None:
    if primitive is primitives.SELECT:
        return _fold_select(*operands)
    if len(operands) > 1 and dtype is not BOOL and isinstance(operands[0], Var):
        return None  # As most are.
    if primitive in (primitives.CAST, primitives.BITCAST) and operands[0].type is dtype:
        return operands[0]
    if primitive in (primitives.AND, primitives.OR) and dtype is BOOL:
        neutral = TRUE if primitive is primitives.AND else FALSE
        for known, other in (operands, operands[::-1]):
            if known in (TRUE, FALSE):
                return other if known == neutral else known
    if primitive.gives is Gives.BOOL and operands[0].type.kind is not Kind.FLOAT:
        return _fold_comparison(primitive, *operands)
    numbers = [o.value for o in operands if isinstance(o, Const) and o.value is not None]
    if len(numbers) < len(operands):
        return None
    if primitive is primitives.CAST:
        return constant(dtype, numbers[0])
    if primitive is primitives.BITCAST and numbers[0] == numbers[0]:
        number = dtype.from_bytes(operands[0].type.to_bytes(numbers[0]))
        # A literal cannot hold a NaN's sign or payload.
        return Const(dtype, number) if number == number else None
    return constant(dtype, primitive.fold(*numbers)) if primitive.fold else None


def _fold_comparison(primitive: Primitive, left: Value, right: Value) -> Value | None:
    """Of integers or bools. C++ compilers warn of a comparison whose answer is certain."""
    assert primitive.fold
    if left == right:
        return constant(BOOL, primitive.fold(0, 0))
    whole = range(2) if left.type is BOOL else left.type.values
    known = [o.value for o in (left, right) if isinstance(o, Const) and o.value is not None]
    sides = (
        [side.value or 0] if isinstance(side, Const) else [whole[0], whole[-1], *known]
        for side in (left, right)
    )
    answers = set(itertools.starmap(primitive.fold, itertools.product(*sides)))
    return constant(BOOL, answers.pop()) if len(answers) == 1 else None


def _fold_select(condition: Value, chosen: Value, other: Value) -> Value | None:
    if condition == TRUE or chosen == other or is_undefined(other):
        return chosen
    if condition == FALSE or is_undefined(chosen):
        return other
    return condition if (chosen, other) == (TRUE, FALSE) else None
