"""Keeps a failed check on data from doing harm before the call raises.

A failed check gives zeros and carries on. That must not reach a mutated argument, nor send a
`while` loop round for ever.
"""

from __future__ import annotations

from collections.abc import Container, Sequence

from ..ir import primitives
from ..ir.builder import TRUE
from ..ir.nodes import Apply, Block, Function, Statement, Value, applications
from ..ir.op import Operand
from .flags import Flagger
from .reductions import row_elements, values_along_row
from .simplify import simplify


def end_loops_at_failure(function: Function, row_inputs: Sequence[Operand] = ()) -> Function:
    """Makes each `while` test fail after a failed check. Only a rowwise body has `row_inputs`."""
    if not any(applications(function.body, primitives.WHILE_TEST)):
        return function
    # A loop on totals stays the same for the whole row, whatever one element's check says.
    only = values_along_row(function, row_elements(function, row_inputs)) if row_inputs else None

    class Ender(_Tracker):
        def apply(self, old: Apply, operands: tuple[Value, ...]) -> Sequence[Value]:
            if old.primitive is not primitives.WHILE_TEST:
                return super().apply(old, operands)
            if only is not None and old.results[0] not in only:
                return operands
            healthy = self.builder.apply(primitives.NOT, self.flag)
            return [self.builder.apply(primitives.AND, operands[0], healthy)]

    return simplify(Function(function.parameters, Ender().nested(function.body)))


def with_failure_flag(function: Function, ignored: Container[Statement] = ()) -> Function:
    """Skips the stores that follow a failed check, and yields last whether one failed."""

    class Skipper(_Tracker):
        def apply(self, old: Apply, operands: tuple[Value, ...]) -> Sequence[Value]:
            if old.primitive not in (primitives.STORE, primitives.UPDATE):
                return super().apply(old, operands)
            with self.builder.inside() as store:
                super().apply(old, operands)
            return self.builder.branch(self.flag, Block(), store)

    skipper = Skipper(ignored)
    body = skipper.nested(function.body)
    body.yields += (skipper.flag,)
    return Function(function.parameters, body)


class _Tracker(Flagger):
    """Its flag is whether a check has failed."""

    def __init__(self, ignored: Container[Statement] = ()) -> None:
        super().__init__("failed")
        self.ignored = ignored

    def may_change_flag(self, statement: Statement) -> bool:
        return isinstance(statement, Apply) and statement.primitive is primitives.REPORT

    def apply(self, old: Apply, operands: tuple[Value, ...]) -> Sequence[Value]:
        if self.may_change_flag(old) and old not in self.ignored:
            self.flag = TRUE
        return super().apply(old, operands)
