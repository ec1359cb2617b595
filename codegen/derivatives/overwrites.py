"""The order of one position's accesses to the same tensor."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from ..dtypes import INT64, Kind
from ..ir import primitives
from ..ir.builder import FALSE
from ..ir.nodes import (
    Apply,
    Block,
    Const,
    Function,
    Loop,
    Statement,
    Update,
    Value,
    Var,
    applications,
    defined_in,
)
from ..ir.primitives import ADD, LOAD, MULTIPLY, STORE, SUBTRACT, UPDATE, Primitive
from ..passes.flags import Flagger
from ..passes.rewriter import Rewriter
from .sources import accessed


def _path(block: Block, wanted: Apply) -> list[tuple[Block, int]]:
    """The blocks around a statement, outermost first, each with the place that leads to it."""
    for place, statement in enumerate(block.statements):
        if statement is wanted:
            return [(block, place)]
        for nested in statement.blocks:
            if inner := _path(nested, wanted):
                return [(block, place), *inner]
    return []


def _following(function: Function, write: Apply, kind: Primitive) -> Iterator[Apply]:
    """The accesses that may reach the place of `write` after it, in the same pass of its loops."""
    for block, place in _path(function.body, write):
        later = applications(Block(block.statements[place + 1 :]), kind)
        yield from (access for access in later if _may_meet(access, write))


def _subscripts(access: Apply) -> tuple[Value, ...]:
    return access.operands[not access.results :]


def _may_meet(one: Apply, other: Apply) -> bool:
    pairs = zip(_subscripts(one), _subscripts(other), strict=False)
    apart = any(isinstance(a, Const) and isinstance(b, Const) and a != b for a, b in pairs)
    return accessed(one) == accessed(other) and not apart


def _loops_around(function: Function, access: Apply) -> list[Loop]:
    around = (block.statements[place] for block, place in _path(function.body, access))
    return [statement for statement in around if isinstance(statement, Loop)]


def _may_be_overwritten(function: Function, write: Apply) -> bool:
    loops = _loops_around(function, write)
    return any(_following(function, write, STORE)) or _meets_in_another_pass(write, loops, STORE)


def _meets_in_another_pass(write: Apply, loops: Sequence[Loop], kind: Primitive) -> bool:
    moves = all(any(_moves_with(loop, index) for index in _subscripts(write)) for loop in loops)
    others = (access for loop in loops[:1] for access in applications(loop.body, kind))
    return any(
        _may_meet(other, write) and not (moves and _subscripts(other) == _subscripts(write))
        for other in others
    )


def _counters(loop: Loop) -> list[Var]:
    sums: dict[Value, tuple[Value, ...]] = {
        s.results[0]: s.operands for s in applications(loop.body, ADD)
    }
    return [
        carried
        for carried, following in zip(loop.carried, loop.body.yields, strict=True)
        if carried.type is INT64 and following in sums and sums[following][0] is carried
        if isinstance(step := sums[following][1], Const) and step.value
    ]


def _moves_with(loop: Loop, index: Value) -> bool:
    """Whether it is sure to differ from pass to pass."""
    inside = set(defined_in(Block([loop])))
    for made in applications(loop.body, ADD, SUBTRACT, MULTIPLY):
        if index in made.results:
            return any(
                fixed not in inside
                and (made.primitive is not MULTIPLY or (isinstance(fixed, Const) and fixed.value))
                and _moves_with(loop, moving)
                for moving, fixed in (made.operands, made.operands[::-1])
            )
    return index in _counters(loop)


def is_overwritten(function: Function, write: Apply, primal: Rewriter) -> Value:
    """Whether the position goes on to store to the same place. `primal` has reached `write`."""
    if not _may_be_overwritten(function, write):
        return FALSE
    build, counters = (
        primal.builder,
        [_counters(loop)[0] for loop in _loops_around(function, write)],
    )

    def same(ours: Iterable[Value], theirs: Iterable[Value]) -> Value:
        return build.all_of(
            map(partial(build.apply, primitives.EQUAL), ours, primal.values(theirs))
        )

    class Watcher(Flagger):
        def may_change_flag(self, statement: Statement) -> bool:
            return statement is write or (
                isinstance(statement, Apply)
                and statement.primitive is STORE
                and _may_meet(statement, write)
            )

        def apply(self, old: Apply, operands: tuple[Value, ...]) -> Sequence[Value]:
            if old.primitive is STORE and self.may_change_flag(old):
                meets = same(operands[1:], _subscripts(write))
                self.flag = build.apply(primitives.OR, self.flag, meets)
            if old is write:
                is_now = same(self.values(counters), counters)
                self.flag = build.apply(primitives.SELECT, is_now, FALSE, self.flag)
            return super().apply(old, operands) if old.results else ()

    # The whole body runs again, since a later store may depend on anything in it.
    watcher = Watcher("overwritten")
    watcher.builder = build
    watcher.splice(function.body)
    return watcher.flag


def read_obstacle(function: Function) -> str | None:
    """A derived op does not mutate, so it can read only what was there before."""
    for write in applications(function.body, STORE, UPDATE):
        loops = _loops_around(function, write)
        if any(_following(function, write, LOAD)) or _meets_in_another_pass(write, loops, LOAD):
            name = accessed(write).name
            return f"it reads '{name}' after it has written to it; keep the value in a variable"
    return None


def order_obstacle(function: Function) -> str | None:
    """Why the body's accesses cannot be turned round, if they cannot."""
    for write in applications(function.body, STORE, UPDATE):
        assert isinstance(write.detail, tuple)
        (operand, dtype, update), loops = write.detail, _loops_around(function, write)
        if dtype.kind is not Kind.FLOAT:
            continue
        if update in (Update.MAX, Update.MIN):
            return f"it both keeps an extreme in '{operand.name}' and writes to it in another way"
        if _may_be_overwritten(function, write) and not all(map(_counters, loops)):
            return f"a 'while' loop may store to one place of '{operand.name}' twice; use a range"
    return read_obstacle(function)
