"""Removes what neither a result nor an effect depends on."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TypeVar

from ..ir.nodes import Block, Function, If, Loop, Statement, Value, Var, walk

_Item = TypeVar("_Item")


_Needs = dict[Value | Statement, list[Value | Statement]]


def without_dead_code(function: Function) -> Function:
    """`function` must have no calls."""
    return Function(function.parameters, _pruned(function.body, function.body.yields, set()))


def dependencies(
    body: Block, roots: Sequence[Value | Statement], given: Collection[Value] = ()
) -> set[Value | Statement]:
    return Needs(body).of(roots, given)


class Needs:
    """What each value and statement of a block is made from."""

    def __init__(self, body: Block) -> None:
        self._direct: _Needs = {}
        _link(body, [], self._direct)

    def of(
        self, roots: Sequence[Value | Statement], given: Collection[Value] = ()
    ) -> set[Value | Statement]:
        """The roots, and all that they need, short of how `given` came about."""
        found: set[Value | Statement] = set()
        pending = list(roots)
        while pending:
            if (item := pending.pop()) not in found:
                found.add(item)
                pending += () if item in given else self._direct.get(item, ())
        return found


def _link(block: Block, owner: list[Statement], needs: _Needs) -> None:
    for statement in block.statements:
        needs[statement] = [*owner, *statement.operands]
        for slot, result in enumerate(statement.results):
            needs[result] = [statement, *(nested.yields[slot] for nested in statement.blocks)]
        if isinstance(statement, Loop):
            needs[statement] = [*owner, statement.carried[0]]
            for slot, carried in enumerate(statement.carried):
                needs[statement.results[slot]] = [statement, carried]
                needs[carried] = [statement.operands[slot], statement.body.yields[slot]]
        for nested in statement.blocks:
            _link(nested, [statement], needs)


def _pruned(block: Block, yields: tuple[Value, ...], live: set[Value]) -> Block:
    """Works backwards, and adds what the statements that it keeps read to `live`."""
    live.update(yields)
    kept: list[Statement] = []
    for old in reversed(block.statements):
        new: Statement | None
        if isinstance(old, If):
            new = _pruned_branch(old, live)
        elif isinstance(old, Loop):
            new = _pruned_loop(old, live)
        else:
            new = None if old.results and live.isdisjoint(old.results) else old
        if new:
            live.update(new.operands)
            kept.append(new)
    return Block(kept[::-1], yields)


def _pruned_branch(old: If, live: set[Value]) -> If | None:
    then, otherwise = (_pruned(b, _kept(b.yields, old.results, live), live) for b in old.blocks)
    if not (then.yields or then.statements or otherwise.statements):
        return None
    return If(_kept(old.results, old.results, live), old.condition, then, otherwise)


def _pruned_loop(old: Loop, live: set[Value]) -> Loop | None:
    if live.isdisjoint(old.results) and all(s.results or s.blocks for s in walk(old.body)):
        return None
    live.update(old.carried[:1], _kept(old.carried, old.results, live))
    if not live.issuperset(old.carried):
        effects = (s for s in walk(old.body) if not s.results and not s.blocks)
        needed = dependencies(Block([old]), [*_kept(old.carried, old.carried, live), *effects])
        live.update(carried for carried in old.carried if carried in needed)
    results, carried = (_kept(items, old.carried, live) for items in (old.results, old.carried))
    starts, yields = (_kept(items, old.carried, live) for items in (old.operands, old.body.yields))
    return Loop(results, carried, starts, _pruned(old.body, yields, live))


def _kept(items: Sequence[_Item], slots: Sequence[Var], live: set[Value]) -> tuple[_Item, ...]:
    return tuple(item for item, slot in zip(items, slots, strict=True) if slot in live)
