"""What is known of an indexed op's positions, and what its body asks of them."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace

from ..ir.rules import Operation, Requirement, ResultTensor, Rule, Rules
from ..schema.model import Entry
from .rules import literal, operate
from .syntax import Snippet


class Positions:
    def __init__(self, entry: Entry, rules: Rules, body: Snippet) -> None:
        first = entry.results[0]
        written = entry.over or first.shape
        self._text = " ".join(written.value.split()) if written else f"{first.name}.shape"
        self.shape = _from_arguments(rules.domain or operate("empty"), rules)
        # The result for which `out[b, c]`, after `b, c = i`, is `out[i]`. It then needs no
        # zeros first, and if it is a mutated argument it can be read.
        has_that_shape = not entry.over and first.name not in rules.views
        self.owner = first.name if has_that_shape and _indexed_alike(first.name, body) else None
        # How many coordinates the body unpacks a position into.
        self.ranks: set[int] = set()

    def requirements(self) -> Iterator[Requirement]:
        for rank in sorted(self.ranks):
            holds = operate("equal", operate("len", self.shape), literal(rank))
            yield Requirement(holds, f"len({self._text}) == {rank}")


def _from_arguments(rule: Rule, rules: Rules) -> Rule:
    """Requirements and the views of inputs are worked out before any result exists."""
    match rule:
        case Operation(name="shape" | "ndim", operands=[ResultTensor(index)]):
            shape = rules.results[index].shape or operate("empty")
            return shape if rule.name == "shape" else operate("len", shape)
        case Operation():
            return replace(rule, operands=tuple(_from_arguments(r, rules) for r in rule.operands))
    return rule


def _indexed_alike(name: str, body: Snippet) -> bool:
    nodes = (inner for statement in body.statements for inner in ast.walk(statement))
    uses = (n for n in nodes if isinstance(n, ast.Subscript) and isinstance(n.value, ast.Name))
    return len({ast.dump(use.slice) for use in uses if ast.unparse(use.value) == name}) == 1
