"""What is known of an indexed op's positions, and what its body asks of them."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce

from ..ir.rules import (
    Argument,
    IsGiven,
    Operation,
    Requirement,
    ResultTensor,
    Rule,
    Rules,
    view_steps,
)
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
        # The tensors that are read as `x[..., k]`, and whether one is written to in that way.
        self.dotted: dict[str, Rule] = {}
        self.is_before_a_dim = False

    def requirements(self) -> Iterator[Requirement]:
        for rank in sorted(self.ranks):
            holds = operate("equal", operate("len", self.shape), literal(rank))
            yield Requirement(holds, f"len({self._text}) == {rank}")
        # `...` is the position's first coordinates, where broadcasting would take its last ones.
        ndims = {name: _ndim(tensor) for name, tensor in self.dotted.items()}
        least = operate("add", operate("len", self.shape), literal(int(self.is_before_a_dim)))
        most = reduce(partial(operate, "max"), ndims.values(), least)
        for name, ndim in ndims.items():
            is_vector, is_full = (operate("equal", ndim, count) for count in (literal(1), most))
            yield Requirement(
                operate("choose", is_vector, literal(True), is_full),
                f"the '...' of {name}[..., k] to be no dims, or all of the leading ones",
            )


def _ndim(tensor: Rule) -> Rule:
    """1 for a tensor that is absent."""
    match view_steps(tensor)[1]:
        case Argument(parameter=parameter) if parameter.optional:
            return operate("choose", IsGiven(parameter), operate("ndim", tensor), literal(1))
    return operate("ndim", tensor)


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
