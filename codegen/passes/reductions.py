"""Lifts the reductions of a rowwise body out of its branches.

Afterwards each is a top-level statement, whose second operand says in which rows it is wanted.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..diagnostics import SchemaError
from ..dtypes import INT64
from ..ir import primitives
from ..ir.builder import TRUE, constant
from ..ir.nodes import (
    Apply,
    Block,
    Check,
    Const,
    Function,
    If,
    Loop,
    Reducer,
    Reduction,
    Statement,
    Value,
    Var,
    applications,
    is_undefined,
    walk,
)
from ..ir.op import Operand
from .divergence import varying_values
from .rewriter import Rewriter
from .simplify import simplify

_NEED_AN_ELEMENT = (Reducer.MAX, Reducer.MIN, Reducer.ARGMAX, Reducer.ARGMIN)
EMPTY_ROW = Check("INDEX_ERROR", "a row is empty, so it has no greatest or least element")


def row_elements(function: Function, inputs: Sequence[Operand]) -> list[Var]:
    """The parameters that change along a row: elements, and last the position."""
    pairs = zip(function.parameters, inputs, strict=False)
    return [*(value for value, operand in pairs if not operand.per_row), function.parameters[-1]]


def values_along_row(function: Function, elements: Iterable[Var]) -> set[Value]:
    return varying_values(function, elements, unless=primitives.REDUCE)


def checks_along_row(block: Block, along: set[Value], inside: bool = False) -> list[Statement]:
    """The checks that can fail for one element of a row and not for another."""
    found: list[Statement] = []
    for statement in block.statements:
        deciding = statement.carried[:1] if isinstance(statement, Loop) else statement.operands
        varies = inside or not along.isdisjoint(deciding)
        if isinstance(statement, Apply) and not statement.results and varies:
            found.append(statement)
        for nested in statement.blocks:
            found += checks_along_row(nested, along, varies)
    return found


def reduction_of(statement: Apply) -> Reduction:
    assert isinstance(statement.detail, Reduction)
    return statement.detail


def lift_reductions(function: Function, elements: Iterable[Var]) -> Function:
    """`function` must have no calls. `elements` are the parameters that change along a row."""
    lifter = _Lifter(values_along_row(function, elements))
    with lifter.builder.inside() as body:
        body.yields = lifter.lift(function.body, TRUE, TRUE)
    return simplify(Function(function.parameters, body))


def _first_reduction(block: Block) -> Apply | None:
    return next(applications(block, primitives.REDUCE), None)


def _misplaced(reduction: Apply, message: str) -> SchemaError:
    return reduction_of(reduction).written_at.error(message)


class _Lifter(Rewriter):
    """Values are computed under one guard, and checks are made under another.

    The two differ inside a branch that only some elements take. A reduction there covers the whole
    row, so the branch's values are computed for every element, but its checks must not be.
    """

    def __init__(self, along: set[Value]) -> None:
        super().__init__()
        self.along = along
        self.is_checking = True

    def apply(self, old: Apply, operands: tuple[Value, ...]) -> Sequence[Value]:
        return super().apply(old, operands) if old.results or self.is_checking else ()

    def lift(self, block: Block, guard: Value, reached: Value) -> tuple[Value, ...]:
        waiting: list[Statement] = []
        for statement in block.statements:
            reduction = _first_reduction(Block([statement]))
            if not reduction and not self._has_idle_side(statement):
                waiting.append(statement)
                continue
            self._guarded(waiting, guard, reached)
            waiting = []
            if isinstance(statement, If):
                self.rename(statement.results, self._flatten(statement, guard, reached))
            elif isinstance(statement, Apply):
                self.rename(statement.results, self._reduce(statement, guard))
            elif reduction:
                raise _misplaced(
                    reduction, "a reduction cannot be in a loop, but for one over a tuple"
                )
        self._guarded(waiting, guard, reached)
        return self.values(block.yields)

    def _has_idle_side(self, statement: Statement) -> bool:
        """Whether it holds a test on elements, one side of which gives nothing, as a `raise` does.

        What the other side gives need not vary along the row just because the test does.
        """
        return isinstance(statement, If) and any(
            isinstance(inner, If)
            and inner.condition in self.along
            and any(map(_is_idle, inner.blocks))
            for inner in walk(Block([statement]))
        )

    def _guarded(self, statements: list[Statement], guard: Value, reached: Value) -> None:
        self.is_checking = True
        if reached != guard:
            self.builder.branch(reached, self.nested(Block(statements)), Block())
            self.is_checking = False
        defined = tuple(result for statement in statements for result in statement.results)
        block = self.nested(Block(statements, defined))
        skipped = Block([], tuple(Const(value.type, None) for value in defined))
        self.rename(defined, self.builder.branch(guard, block, skipped))

    def _reduce(self, old: Apply, guard: Value) -> Sequence[Value]:
        build = self.builder
        guard = build.apply(primitives.AND, guard, self.value(old.operands[1]))
        if reduction_of(old).reducer in _NEED_AN_ELEMENT:
            zero, length = constant(INT64, 0), build.apply(primitives.ROW_LENGTH, type=INT64)
            with build.inside() as failure:
                build.effect(primitives.REPORT, zero, zero, detail=EMPTY_ROW)
            is_empty = build.apply(primitives.EQUAL, length, zero)
            build.branch(build.apply(primitives.AND, guard, is_empty), failure, Block())
        return self.apply(old, (self.value(old.operands[0]), guard))

    def _flatten(self, old: If, guard: Value, reached: Value) -> Sequence[Value]:
        build, condition, sides = self.builder, self.value(old.condition), []
        for block, other in (old.blocks, old.blocks[::-1]):
            taken = condition if block is old.then else build.apply(primitives.NOT, condition)
            inner = build.apply(primitives.AND, guard, taken)
            checked = inner if reached == guard else build.apply(primitives.AND, reached, taken)
            reduction = _first_reduction(block)
            if old.condition in self.along and (reduction or _is_idle(other)):
                # For an element that was not meant to reach it, such a loop might never end.
                if not any(isinstance(s, Loop) and s.carried[0] in self.along for s in walk(block)):
                    inner = guard
                elif reduction:
                    raise _misplaced(
                        reduction,
                        "only some elements reach this reduction, and a loop on elements beside "
                        "it; compute it before the 'if'",
                    )
            sides.append(self.lift(block, inner, checked))
        return [
            build.apply(primitives.SELECT, condition, a, b) for a, b in zip(*sides, strict=True)
        ]


def _is_idle(block: Block) -> bool:
    return bool(block.yields) and all(map(is_undefined, block.yields))
