"""Where an indexed body loads and stores, and what follows for SIMD.

Lanes run along a dim in which nothing that decides an address changes: the channels of a gathered
row, say. Subscripts and bounds checks are then scalar, and are shared by all lanes.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from ..ir import primitives
from ..ir.nodes import Apply, Block, Function, If, Statement, Value, applications, walk
from .dead_code import dependencies
from .rewriter import Rewriter

_ACCESSES = (primitives.LOAD, primitives.STORE, primitives.UPDATE)


def operand_of(access: Apply) -> int:
    number = access.detail[0] if isinstance(access.detail, tuple) else access.detail
    assert isinstance(number, int)
    return number


def subscripts_of(step: Apply) -> tuple[Value, ...]:
    """Empty unless it is an access."""
    return step.operands[not step.results :] if step.primitive in _ACCESSES else ()


def steering_operands(function: Function) -> set[int]:
    """The coordinates, and the operands on which it depends where or whether memory is touched."""
    needed = dependencies(function.body, list(_deciders(function.body)))
    loads = (load for load in applications(function.body, primitives.LOAD) if load in needed)
    return set(map(operand_of, (*loads, *applications(function.body, primitives.COORDINATE))))


def _deciders(block: Block) -> Iterator[Value | Statement]:
    for statement in block.statements:
        if isinstance(statement, Apply) and statement.primitive in _ACCESSES:
            yield from subscripts_of(statement)
        elif any(applications(Block([statement]), *_ACCESSES)):
            yield statement
            for nested in statement.blocks:
                yield from _deciders(nested)


def with_lane_loads(function: Function, operands: Collection[int]) -> Function:
    """Makes each load from these operands give a value for every lane."""

    class Widener(Rewriter):
        def apply(self, old: Apply, subscripts: tuple[Value, ...]) -> Sequence[Value]:
            if old.primitive is primitives.LOAD and operand_of(old) in operands:
                old = replace(old, primitive=primitives.LOAD_LANES)
            return super().apply(old, subscripts)

    return Function((), Widener().nested(function.body))


def only_moves_lanes(function: Function, inputs: Collection[int]) -> bool:
    """Whether a body in SIMD form just stores what it loads from these operands, or a scalar."""
    return all(
        statement.primitive is primitives.SPLAT
        or (statement.primitive is primitives.LOAD_LANES and operand_of(statement) in inputs)
        for statement in walk(function.body)
        if isinstance(statement, Apply) and any(result.vector for result in statement.results)
    )


def always_stores(block: Block, operand: int) -> bool:
    """Whether every path stores to the operand, or fails a check."""
    return any(
        (isinstance(statement, If) and all(always_stores(b, operand) for b in statement.blocks))
        or (isinstance(statement, Apply) and statement.primitive is primitives.REPORT)
        or (
            isinstance(statement, Apply)
            and statement.primitive is primitives.STORE
            and operand_of(statement) == operand
        )
        for statement in block.statements
    )
