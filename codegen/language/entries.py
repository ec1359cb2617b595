"""Turns an entry into an op, by its kind."""

from __future__ import annotations

from ..diagnostics import Mistakes
from ..ir.nodes import Block, Function
from ..ir.op import Kernel, Op
from ..ir.rules import Rules
from ..schema.model import Entry, OpKind
from .bodies import Bodies, check_operand_count, variable_choices
from .element_bodies import ElementBodies
from .functions import Compiler
from .indexed_bodies import IndexedBodies
from .operands import flattened, input_groups, output_groups
from .plans import salvage_rules


def compile_entry(entry: Entry, compiler: Compiler) -> Op:
    return Mistakes.around(lambda mistakes: _op(entry, salvage_rules(entry, mistakes), compiler))


def _op(entry: Entry, rules: Rules, compiler: Compiler) -> Op:
    if entry.kind is OpKind.DISPATCH:
        return _hand_written(entry, rules)
    if entry.body is None:
        return Op(entry, rules)
    return bodies_of(entry, rules, compiler).op()


def bodies_of(entry: Entry, rules: Rules, compiler: Compiler) -> Bodies:
    assert entry.body
    kind = IndexedBodies if entry.kind is OpKind.INDEXED else ElementBodies
    return kind(entry, entry.body, rules, compiler)


def _hand_written(entry: Entry, rules: Rules) -> Op:
    read = [
        o for o in flattened(input_groups(entry, rules)) if not entry.parameters[o.source].mutated
    ]
    operands = [*read, *flattened(output_groups(entry, rules))]
    check_operand_count(entry, operands)
    variants = (Kernel(choice, Function((), Block())) for choice in variable_choices(entry))
    return Op(entry, rules, tuple(operands), tuple(variants))
