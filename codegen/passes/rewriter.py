"""The base of passes that build a new function while they walk an old one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..ir.builder import Builder
from ..ir.nodes import Apply, Block, Call, If, Loop, Statement, Value, Var


class Rewriter:
    """By default it copies each statement. Each method gives the values of the old results."""

    def __init__(self) -> None:
        self.builder = Builder()
        self.renamed: dict[Value, Value] = {}

    def value(self, old: Value) -> Value:
        return self.renamed.get(old, old)

    def values(self, olds: Iterable[Value]) -> tuple[Value, ...]:
        return tuple(map(self.value, olds))

    def rename(self, olds: Sequence[Var], news: Sequence[Value]) -> None:
        for old, new in zip(olds, news, strict=True):
            if isinstance(new, Var) and not new.hint:
                new.hint = old.hint
            self.renamed[old] = new

    def splice(self, block: Block) -> tuple[Value, ...]:
        """Rewrites a block into the current one, and gives what it yields."""
        for statement in block.statements:
            news, olds = self.statement(statement), statement.results
            # The usual case is spelled out, since this loop is where the generator's time goes.
            if len(olds) == 1 and not olds[0].hint:
                self.renamed[olds[0]] = news[0]
            else:
                self.rename(olds, news)
        return self.values(block.yields)

    def nested(self, block: Block) -> Block:
        with self.builder.inside() as new:
            new.yields = self.splice(block)
        return new

    def statement(self, statement: Statement) -> Sequence[Value]:
        if isinstance(statement, Apply):
            return self.apply(statement, self.values(statement.operands))
        match statement:
            case Call():
                self.rename(statement.function.parameters, self.values(statement.operands))
                return self.splice(statement.function.body)
            case If():
                return self.branch(statement, self.value(statement.condition))
            case Loop():
                return self.loop(statement, self.values(statement.operands))

    def apply(self, old: Apply, operands: tuple[Value, ...]) -> Sequence[Value]:
        results = fresh(old.results)
        self.builder.append(Apply(results, old.primitive, operands, old.detail))
        return results

    def branch(self, old: If, condition: Value) -> Sequence[Value]:
        return self.builder.branch(condition, self.nested(old.then), self.nested(old.otherwise))

    def loop(self, old: Loop, operands: tuple[Value, ...]) -> Sequence[Value]:
        carried, results = fresh(old.carried), fresh(old.results)
        self.rename(old.carried, carried)
        self.builder.append(Loop(results, carried, operands, self.nested(old.body)))
        return results


def fresh(variables: Iterable[Var]) -> tuple[Var, ...]:
    return tuple([Var(variable.type, variable.hint) for variable in variables])
