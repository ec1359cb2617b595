"""The base of passes that carry one bool through a function, in the order in which it runs."""

from __future__ import annotations

from collections.abc import Sequence

from ..dtypes import BOOL
from ..ir.builder import FALSE
from ..ir.nodes import Block, If, Loop, Statement, Value, Var, walk
from .rewriter import Rewriter, fresh


class Flagger(Rewriter):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.flag: Value = FALSE

    def may_change_flag(self, statement: Statement) -> bool:
        raise NotImplementedError

    def _is_idle(self, statement: If | Loop) -> bool:
        return not any(map(self.may_change_flag, walk(Block([statement]))))

    def _tracked(self, block: Block, flag: Value) -> Block:
        self.flag = flag
        new = self.nested(block)
        new.yields += (self.flag,)
        return new

    def branch(self, old: If, condition: Value) -> Sequence[Value]:
        if self._is_idle(old):
            return super().branch(old, condition)
        before = self.flag
        blocks = [self._tracked(block, before) for block in old.blocks]
        *results, self.flag = self.builder.branch(condition, *blocks)
        return results

    def loop(self, old: Loop, operands: tuple[Value, ...]) -> Sequence[Value]:
        if self._is_idle(old):
            return super().loop(old, operands)
        carried, results = fresh(old.carried), fresh(old.results)
        self.rename(old.carried, carried)
        before, during, after = self.flag, Var(BOOL, self.name), Var(BOOL, self.name)
        body = self._tracked(old.body, during)
        self.builder.append(Loop((*results, after), (*carried, during), (*operands, before), body))
        self.flag = after
        return results
