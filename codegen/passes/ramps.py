"""How the values of an indexed body change from one position to the next along a coordinate."""

from __future__ import annotations

import enum
from collections import defaultdict
from collections.abc import Collection, Iterator

from ..dtypes import INT64, Kind
from ..ir import primitives
from ..ir.nodes import Apply, Function, If, Loop, Statement, Value, walk
from ..ir.primitives import Gives
from .steering import operand_of


class Motion(enum.IntEnum):
    """Along a run of positions, which ends where a comparison of ramps would change its answer."""

    STILL = 0
    # A 64-bit integer that grows by the same amount, its slope, at each position.
    RAMP = 1
    # It needs a lane for each position.
    FREE = 2


Motions = defaultdict[Value, Motion]

_LINEAR = (primitives.ADD, primitives.SUBTRACT, primitives.NEGATE, primitives.CAST)
_PIECEWISE = (primitives.SELECT, primitives.LESSER, primitives.GREATER, primitives.ABS)


def motions_of(
    function: Function, coordinates: Collection[int], anchored: Collection[int]
) -> Motions:
    """Where these operands may move. Both are given by their numbers."""
    motions: Motions = defaultdict(lambda: Motion.STILL)
    statements, is_settled = list(walk(function.body)), False
    while not is_settled:
        is_settled = True
        for statement in statements:
            for value, motion in _implied(statement, motions, coordinates, anchored):
                if motion > motions[value]:
                    motions[value], is_settled = motion, False
    return motions


def is_divergent(statement: If | Loop, motions: Motions) -> bool:
    test = statement.condition if isinstance(statement, If) else statement.carried[0]
    return motions[test] is Motion.FREE


def _implied(
    statement: Statement, motions: Motions, coordinates: Collection[int], anchored: Collection[int]
) -> Iterator[tuple[Value, Motion]]:
    for slot, result in enumerate(statement.results):
        if isinstance(statement, Apply):
            yield result, _motion(statement, motions, coordinates, anchored)
        elif isinstance(statement, If):
            sources = (statement.condition, *(block.yields[slot] for block in statement.blocks))
            yield result, max(motions[source] for source in sources)
        elif isinstance(statement, Loop):
            carried = statement.carried
            sources = (statement.operands[slot], statement.body.yields[slot])
            motion, going = max(motions[source] for source in sources), motions[carried[0]]
            # Lanes that leave at different times cannot be told by one slope.
            yield carried[slot], max(motion, going) if motion else motion
            yield result, max(motion, going)


def _motion(
    apply: Apply, motions: Motions, coordinates: Collection[int], anchored: Collection[int]
) -> Motion:
    primitive, dtype = apply.primitive, apply.results[0].type
    operands = [motions[operand] for operand in apply.operands]
    most = max(operands, default=Motion.STILL)
    if primitive is primitives.COORDINATE:
        return Motion.RAMP if operand_of(apply) in coordinates else Motion.STILL
    if primitive is primitives.LOAD:
        return Motion.FREE if most or operand_of(apply) in anchored else Motion.STILL
    if most is not Motion.RAMP:
        return most
    if primitive.gives is Gives.BOOL:
        return Motion.STILL
    stays_ramp = (
        primitive in _LINEAR
        or (primitive in _PIECEWISE and dtype is INT64)
        or (primitive is primitives.MULTIPLY and Motion.STILL in operands)
        or (primitive is primitives.SHIFT_LEFT and not operands[1])
        or (primitive is primitives.QUOTIENT and dtype is INT64 and not operands[1])
    )
    is_wide = dtype.kind is Kind.INTEGER and dtype.size == INT64.size
    return Motion.RAMP if stays_ramp and is_wide else Motion.FREE
