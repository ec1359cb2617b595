"""Makes an indexed body stop at a failed check, so that what follows needs no branch around it.

No more would be stored to a mutated argument anyway, and a new result is then unspecified.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence

from ..ir import primitives
from ..ir.nodes import Apply, Block, Function, If, Statement, Value
from .rewriter import Rewriter
from .simplify import simplify
from .steering import operand_of


def with_exits(function: Function, inputs: Collection[int]) -> Function:
    """Nor does it make a check twice, or load an element of these operands twice."""
    # Only once they lie in one block do two accesses show that they have the same subscripts.
    for _ in range(2):
        function = simplify(Function((), _Exiter(inputs).nested(function.body)))
    return function


def is_guard(statement: Statement) -> bool:
    """Whether it is a branch that does nothing but leave where its condition fails."""
    return (
        isinstance(statement, If)
        and not statement.then.statements
        and _failure_in(statement.otherwise) is not None
    )


def _failure_in(block: Block) -> int | None:
    for place, statement in enumerate(block.statements):
        if isinstance(statement, Apply) and statement.primitive is primitives.REPORT:
            return place
    return None


class _Exiter(Rewriter):
    def __init__(self, inputs: Collection[int]) -> None:
        super().__init__()
        self.inputs = inputs
        # The loads and checks on the way to the current block, with their results.
        self.done: dict[Hashable, Sequence[Value]] = {}

    def nested(self, block: Block) -> Block:
        count, new = len(self.done), super().nested(block)
        while len(self.done) > count:
            self.done.popitem()
        return new

    def apply(self, old: Apply, operands: tuple[Value, ...]) -> Sequence[Value]:
        if old.primitive is not primitives.LOAD or operand_of(old) not in self.inputs:
            return super().apply(old, operands)
        if (old.detail, operands) not in self.done:
            self.done[old.detail, operands] = super().apply(old, operands)
        return self.done[old.detail, operands]

    def branch(self, old: If, condition: Value) -> Sequence[Value]:
        for failing, other in (old.blocks[::-1], old.blocks):
            if (place := _failure_in(failing)) is None:
                continue
            if (key := (condition, failing is old.then)) not in self.done:
                self.done[key] = ()
                leaving = self.nested(Block(failing.statements[: place + 1]))
                leaving.statements.append(Apply((), primitives.EXIT, ()))
                sides = (leaving, Block()) if failing is old.then else (Block(), leaving)
                self.builder.branch(condition, *sides)
            return self.splice(other)
        return super().branch(old, condition)
