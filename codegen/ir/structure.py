"""Tells when two functions are the same but for the names of their values."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from .nodes import Apply, Block, Function, Loop, Value, Var


def structure(function: Function) -> Hashable:
    """`function` must have no calls."""
    numbers: dict[Value, int] = {}

    def declared(variables: Iterable[Var]) -> Hashable:
        return tuple(
            (numbers.setdefault(v, len(numbers)), v.type, v.from_scalars) for v in variables
        )

    def used(values: Iterable[Value]) -> Hashable:
        return tuple([numbers.get(value, value) for value in values])

    def of_block(block: Block) -> Hashable:
        statements = [
            (s.primitive, s.detail, used(s.operands), declared(s.results))
            if isinstance(s, Apply)
            else (
                used(s.operands),
                declared(s.carried if isinstance(s, Loop) else ()),
                tuple(map(of_block, s.blocks)),
                declared(s.results),
            )
            for s in block.statements
        ]
        return tuple(statements), used(block.yields)

    return declared(function.parameters), of_block(function.body)
