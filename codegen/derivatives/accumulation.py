"""Tells the loops that only add terms to running sums."""

from __future__ import annotations

from collections.abc import Container, Hashable

from ..ir import primitives
from ..ir.nodes import Apply, Block, If, Loop, Statement, Value, walk

# The operands at which a running sum may enter.
_ADDENDS = {primitives.ADD: (0, 1), primitives.SUBTRACT: (0,), primitives.FMA: (2,)}


def only_accumulates(loop: Loop, active: Container[Hashable]) -> bool:
    """Whether each value that carries a derivative passes through with slope 1, and no further."""
    for slot, carried in enumerate(loop.carried):
        sums: set[Value] = {carried}
        if carried in active and not (
            _follow(loop.body, sums, active) and _slots(loop.body.yields, sums) == [slot]
        ):
            return False
    return True


def _slots(values: tuple[Value, ...], sums: set[Value]) -> list[int]:
    return [slot for slot, value in enumerate(values) if value in sums]


def _follow(block: Block, sums: set[Value], active: Container[Hashable]) -> bool:
    """Adds the later states of a running sum to `sums`, and says whether that is its only use."""
    return all(_passes_on(statement, sums, active) for statement in block.statements)


def _passes_on(statement: Statement, sums: set[Value], active: Container[Hashable]) -> bool:
    entering = _slots(statement.operands, sums)
    if isinstance(statement, If):
        if not all(_follow(block, sums, active) for block in statement.blocks):
            return False
        leaving, others = (_slots(block.yields, sums) for block in statement.blocks)
        sums.update(statement.results[slot] for slot in leaving)
        return leaving == others
    if isinstance(statement, Loop):
        # Inside, the sum from before the loop would count once for each pass.
        if any(not sums.isdisjoint(s.operands) for s in walk(statement.body)):
            return False
        own: set[Value] = {statement.carried[slot] for slot in entering}
        sums.update(statement.results[slot] for slot in entering)
        return (
            len(entering) < 2
            and _follow(statement.body, own, active)
            and _slots(statement.body.yields, own) == entering
            and not _is_yielded(statement.body, sums)
        )
    assert isinstance(statement, Apply)
    if not entering or (statement.results and statement.results[0] not in active):
        return True
    sums.update(statement.results)
    if statement.primitive is primitives.SELECT:
        return entering == [1, 2]
    return len(entering) == 1 and entering[0] in _ADDENDS.get(statement.primitive, ())


def _is_yielded(block: Block, values: set[Value]) -> bool:
    blocks = [block, *(nested for statement in walk(block) for nested in statement.blocks)]
    return any(not values.isdisjoint(nested.yields) for nested in blocks)
