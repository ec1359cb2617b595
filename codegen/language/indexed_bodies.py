"""Indexed bodies, which are given a position, and load and store for themselves."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..diagnostics import Text
from ..dtypes import DType
from ..ir.nodes import Block, Function
from ..ir.op import Flag, Kernel, Op
from ..ir.rules import Rules
from ..passes.failures import end_loops_at_failure, with_failure_flag
from ..passes.patterns import with_access_patterns
from ..passes.simplify import simplify
from ..schema.model import DTypeSource, Entry, Open
from .accesses import POSITION, Accesses
from .arithmetic import Arithmetic
from .bodies import Bodies
from .functions import Compiler, finish, run_function
from .operands import as_seen
from .positions import Positions
from .syntax import Misuse, Snippet


class IndexedBodies(Bodies):
    def __init__(self, entry: Entry, body: Text, rules: Rules, compiler: Compiler) -> None:
        super().__init__(entry, body, rules, compiler)
        self.positions = Positions(entry, rules, self.body)
        taken = [POSITION, *(result.name for result in entry.results if not result.mutates)]
        for parameter in entry.parameters:
            if parameter.name in taken:
                raise parameter.text.error(f"an indexed body needs the name '{parameter.name}'")

    def can_move_bits(self) -> bool:
        """Only if no tensor can need converting: an indexed kernel does that as it loads."""
        typed = [d for d in self.entry.tensor_dtypes.values() if d is Open.FIRST_VARIABLE]
        variable = self.entry.variables[0]
        return len(typed) == 1 and not variable.parameter and not variable.integers

    def function(
        self, snippet: Snippet, dtypes: Mapping[DTypeSource, DType], arithmetic: Arithmetic
    ) -> Function:
        accesses = Accesses(self.entry, self.operands, dtypes, self.positions)
        tensors = {
            name: as_seen([accesses.tensor(operand) for operand in group])
            for name, group in (self.inputs | self.outputs).items()
        }
        names = self.names(dtypes, arithmetic.builder, tensors) | {POSITION: accesses.position}
        surroundings = self.surroundings(dtypes)
        run_function(snippet, snippet.statements, arithmetic, names, surroundings, _nothing)
        return end_loops_at_failure(simplify(finish(arithmetic, [], None)))

    def completed(self, function: Function) -> Function:
        if not self.mutated:
            return function
        return simplify(Function((), Block(with_failure_flag(function).body.statements)))

    def assemble(self, variants: list[Kernel], flags: list[Flag]) -> Op:
        for name in self.outputs:
            if all(o.name != name or not o.role.writes for o in self.operands):
                raise self.body.text.error(f"this body never stores to '{name}'")
        required = (*self.rules.requirements, *self.positions.requirements())
        rules = replace(self.rules, requirements=required)
        op = Op(self.entry, rules, tuple(self.operands), tuple(variants), tuple(flags))
        return with_access_patterns(op)


def _nothing(value: object, variables: Mapping[str, object]) -> None:
    if value is not None:
        raise Misuse("an indexed body stores its results, as in 'out[i] = x', and returns nothing")
