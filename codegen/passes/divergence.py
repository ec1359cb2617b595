"""Finds the values that differ between SIMD lanes, or between the elements of a row."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from ..ir.nodes import Apply, Function, If, Loop, Value, walk
from ..ir.primitives import Primitive


def varying_values(
    function: Function, seeds: Iterable[Value], unless: Primitive | None = None
) -> set[Value]:
    """The seeds and all that depends on them, other than through the primitive `unless`."""
    users: dict[Value, list[Value]] = defaultdict(list)
    for statement in walk(function.body):
        if isinstance(statement, Apply) and statement.primitive is unless:
            continue
        for slot, result in enumerate(statement.results):
            if isinstance(statement, Loop):
                # Lanes that are still in a loop are all on the same pass, so a counter is
                # uniform inside it even where lanes leave at different times.
                carried = statement.carried[slot]
                for source in (statement.operands[slot], statement.body.yields[slot]):
                    users[source].append(carried)
                sources: tuple[Value, ...] = (carried, statement.carried[0])
            elif isinstance(statement, If):
                sources = (statement.condition, *(b.yields[slot] for b in statement.blocks))
            else:
                sources = statement.operands
            for source in sources:
                users[source].append(result)
    varying, pending = set(), list(seeds)
    while pending:
        if (value := pending.pop()) not in varying:
            varying.add(value)
            pending += users.get(value, ())
    return varying


def decides_alone(function: Function, number: int) -> bool:
    """Whether a branch or a loop that every element meets depends on just this parameter."""
    parameter = function.parameters[number]
    others = varying_values(function, (p for p in function.parameters if p is not parameter))
    own = varying_values(function, [parameter]) - others
    tests = (
        statement.condition if isinstance(statement, If) else statement.carried[0]
        for statement in function.body.statements
        if isinstance(statement, If | Loop)
    )
    return not own.isdisjoint(tests)
