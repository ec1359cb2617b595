"""The SIMD form of an indexed body whose subscripts change from lane to lane, as a stencil's do."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from ..dtypes import BODY_DTYPES, BOOL
from ..ir import primitives
from ..ir.nodes import Apply, Block, Function, If, Loop, Statement, Value, applications, walk
from ..ir.op import Flag, Op, Operand, Role
from ..ir.primitives import Place
from ..ir.rules import Literal, view_steps
from .dead_code import dependencies
from .ramps import Motion, Motions, is_divergent, motions_of
from .reaches import Reach, reach_of
from .rewriter import Rewriter
from .simplify import simplify
from .slopes import with_slopes
from .steering import operand_of, subscripts_of

# Scalar code gathers and scatters as fast, so there must be other work for lanes to share.
_LEAST_COST_PER_GATHER = 3
# Subscripts that come from data are far apart, and are worked out anew in each row.
_LEAST_COST_PER_LOOKUP = 6
# Sliding along a further coordinate may make so much more work for each lane.
_MOST_ADDED_COST = 1.25
_WRITES = (primitives.STORE, primitives.UPDATE)


@dataclass(frozen=True)
class Sliding:
    # For a run of positions. It has yet to be masked.
    run: Function
    # By the operand of each coordinate that may move along the lanes.
    reaches: dict[int, Reach]
    divides: bool
    skips: bool
    gathers: bool


@dataclass(frozen=True)
class _Burden:
    """What a body has to do for each lane."""

    gathers: int
    branches: int
    # Apart from loads and checks.
    arithmetic: int

    def is_much_like(self, other: _Burden) -> bool:
        is_same = (self.gathers, self.branches) == (other.gathers, other.branches)
        return is_same and self.arithmetic <= other.arithmetic * _MOST_ADDED_COST


def sliding_coordinate(operands: Sequence[Operand]) -> int | None:
    """The operand for the last coordinate that is read, unless later ones index a tensor."""
    axes = {o.source: k for k, o in enumerate(operands) if o.role is Role.COORDINATE}
    last = max(axes, key=lambda axis: (axis < 0, axis), default=None)
    if last is None:
        return None
    steps = (step for o in operands if o.view for step in view_steps(o.view)[0])
    starts = (step.operands[2] for step in steps if step.name == "anchor")
    is_followed = any(
        isinstance(start, Literal) and isinstance(start.value, int) and start.value > last >= 0
        for start in starts
    )
    return None if is_followed else axes[last]


def sliding_form(op: Op, function: Function) -> Sliding | None:
    """None where it cannot have one, or is better off with lanes that share their subscripts."""
    last, shares = sliding_coordinate(op.operands), Flag.HAS_LANES in op.flags
    if shares and last is None:
        return None
    anchored = [k for k, operand in enumerate(op.operands) if operand.anchored]
    # Where one lane fails a check, a mutated argument must still take what the others store.
    mutates = any(result.mutates for result in op.entry.results)
    coordinates = [] if last is None else [last]
    motions = motions_of(function, coordinates, anchored)
    burden = _burden(function, motions)
    least = _LEAST_COST_PER_LOOKUP if _looks_up(function, motions) else _LEAST_COST_PER_GATHER
    if burden.gathers and (shares or burden.arithmetic < burden.gathers * least):
        return None
    if not _can_mask(function, motions, mutates):
        return None
    on_ramps = {s.primitive for s in _steps(function) if Motion.RAMP in map(motions.get, s.results)}
    divides = primitives.QUOTIENT in on_ramps
    # A transposed or channels-last input is dense along another coordinate.
    others = [k for k, o in enumerate(op.operands) if o.role is Role.COORDINATE and k != last]
    for other in others if coordinates and not (burden.gathers or divides) else ():
        wider = motions_of(function, [*coordinates, other], anchored)
        if _burden(function, wider).is_much_like(burden):
            coordinates, motions = [*coordinates, other], wider

    def sloped(moving: Collection[int]) -> Function:
        return with_slopes(function, motions, moving, may_drop_runs=not mutates)

    reaches = {k: reach for k in coordinates if (reach := reach_of(sloped([k]), k))}
    if coordinates and last not in reaches:
        return None
    run = simplify(Function((), _WithoutCuts().nested(sloped(reaches).body)))
    return Sliding(
        run=_with_columns_first(run, last) if burden.gathers else run,
        reaches=reaches,
        divides=divides,
        skips=divides or not on_ramps.isdisjoint((primitives.MULTIPLY, primitives.SHIFT_LEFT)),
        gathers=burden.gathers > 0,
    )


def _steps(function: Function) -> Iterator[Apply]:
    return (statement for statement in walk(function.body) if isinstance(statement, Apply))


def _divergent(function: Function, motions: Motions) -> list[If | Loop]:
    return [s for s in walk(function.body) if isinstance(s, If | Loop) and is_divergent(s, motions)]


def _gathers(step: Apply, motions: Motions) -> bool:
    return Motion.FREE in map(motions.get, subscripts_of(step))


def _looks_up(function: Function, motions: Motions) -> bool:
    """Whether some subscript depends on elements that each lane loads for itself."""
    subscripts = [index for step in _steps(function) for index in subscripts_of(step)]
    needed = dependencies(function.body, subscripts)
    loaded = (load.results[0] for load in applications(function.body, primitives.LOAD))
    return any(value in needed and motions[value] is Motion.FREE for value in loaded)


def _burden(function: Function, motions: Motions) -> _Burden:
    arithmetic = sum(
        step.primitive.cost
        for step in _steps(function)
        if Motion.FREE in map(motions.get, step.results)
        and step.primitive is not primitives.LOAD
        and step.results[0].type not in (BOOL, BODY_DTYPES["uint64"])
    )
    gathers = sum(_gathers(step, motions) for step in _steps(function))
    return _Burden(gathers, len(_divergent(function, motions)), arithmetic)


def _can_mask(function: Function, motions: Motions, mutates: bool) -> bool:
    """Lanes that do not want a write leave the element as it was, by writing to it all the same."""
    for statement in _divergent(function, motions):
        for step in applications(Block([statement]), *_WRITES, primitives.REPORT):
            is_hard = isinstance(statement, Loop) or _gathers(step, motions)
            if mutates or (is_hard and step.primitive in _WRITES):
                return False
    return True


def _with_columns_first(function: Function, coordinate: int | None) -> Function:
    """Compilers move float arithmetic out of a loop over rows only if it precedes all checks."""
    first: list[Statement] = []
    rest: list[Statement] = []
    of_rows: set[Value] = set()
    for step in function.body.statements:
        if isinstance(step, Apply) and of_rows.isdisjoint(step.operands):
            is_read = step.primitive in (primitives.COORDINATE, primitives.LOAD_LANES)
            is_pure = step.primitive.place is not Place.IN_ORDER
            if operand_of(step) == coordinate if is_read else is_pure:
                first.append(step)
                continue
        rest.append(step)
        of_rows.update(step.results)
    return Function((), Block(first + rest))


class _WithoutCuts(Rewriter):
    def apply(self, old: Apply, operands: tuple[Value, ...]) -> Sequence[Value]:
        return () if old.primitive is primitives.KEEP_SIGN else super().apply(old, operands)
