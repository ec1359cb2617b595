"""The SIMD form of an indexed body whose subscripts change from lane to lane, as a stencil's do."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..dtypes import BODY_DTYPES, BOOL
from ..ir import primitives
from ..ir.nodes import Apply, Block, Const, Function, If, Loop, Statement, Value, applications, walk
from ..ir.op import Flag, Op, Operand, Role
from ..ir.primitives import Place, Primitive
from ..ir.rules import Literal, view_steps
from .dead_code import without_dead_code
from .divergence import varying_values
from .ramps import Motion, Motions, is_divergent, motions_of
from .rewriter import Rewriter
from .simplify import simplify
from .slopes import with_slopes
from .steering import operand_of, subscripts_of

# Scalar code gathers and scatters as fast, so there must be other work for lanes to share.
_LEAST_COST_PER_GATHER = 3
_WRITES = (primitives.STORE, primitives.UPDATE)


@dataclass(frozen=True)
class Sliding:
    # For a run of positions. It has yet to be masked.
    run: Function
    # It shortens a run until one pass can serve it. It is empty if a run may have any length.
    reach: Function
    # Whether the other coordinates, and the data, have no say in that.
    cuts_rows_alike: bool
    divides: bool
    skips: bool
    gathers: bool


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
    coordinate, shares = sliding_coordinate(op.operands), Flag.HAS_LANES in op.flags
    if shares and coordinate is None:
        return None
    motions = motions_of(function, coordinate, [k for k, o in enumerate(op.operands) if o.anchored])
    steps = [statement for statement in walk(function.body) if isinstance(statement, Apply)]
    gathers = sum(Motion.FREE in map(motions.get, subscripts_of(step)) for step in steps)
    if gathers and (shares or _arithmetic(steps, motions) < gathers * _LEAST_COST_PER_GATHER):
        return None
    # Where one lane fails a check, a mutated argument must still take what the others store.
    mutates = any(result.mutates for result in op.entry.results)
    if _is_masked(function.body, motions, (*_WRITES, *[primitives.REPORT] * mutates)):
        return None
    sloped = with_slopes(function, motions, coordinate, may_drop_runs=not mutates)
    lanes = [load.results[0] for load in applications(sloped.body, primitives.LOAD_LANES)]
    reads = applications(sloped.body, primitives.LOAD, primitives.COORDINATE)
    of_row = [read.results[0] for read in reads if read.detail != coordinate]
    alike = _reach(sloped, [*lanes, *of_row])
    if not (reach := alike or _reach(sloped, lanes)):
        return None
    on_ramps = {step.primitive for step in steps if Motion.RAMP in map(motions.get, step.results)}
    run = simplify(Function((), _WithoutCuts().nested(sloped.body)))
    return Sliding(
        run=_with_columns_first(run, coordinate) if gathers else run,
        reach=reach,
        cuts_rows_alike=alike is not None,
        divides=primitives.QUOTIENT in on_ramps,
        skips=not on_ramps.isdisjoint(
            (primitives.MULTIPLY, primitives.SHIFT_LEFT, primitives.QUOTIENT)
        ),
        gathers=gathers > 0,
    )


def _arithmetic(steps: Sequence[Apply], motions: Motions) -> int:
    """The cost of what lanes compute, apart from loads and checks."""
    return sum(
        step.primitive.cost
        for step in steps
        if Motion.FREE in map(motions.get, step.results)
        and step.primitive is not primitives.LOAD
        and step.results[0].type not in (BOOL, BODY_DTYPES["uint64"])
    )


def _is_masked(block: Block, motions: Motions, effects: Sequence[Primitive]) -> bool:
    """Whether only some lanes may have one of these effects."""
    return any(
        any(applications(Block([statement]), *effects))
        for statement in walk(block)
        if isinstance(statement, If | Loop) and is_divergent(statement, motions)
    )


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


def _reach(function: Function, seeds: Sequence[Value]) -> Function | None:
    """Only the cuts that a body may make, whatever the seeds are. None if one depends on them."""
    loops = [statement for statement in walk(function.body) if isinstance(statement, Loop)]
    unknown = varying_values(function, seeds)
    while skipped := {c for s in loops if s.carried[0] in unknown for c in s.carried} - unknown:
        unknown = varying_values(function, unknown | skipped)
    cuts = applications(function.body, primitives.KEEP_SIGN)
    if any(not unknown.isdisjoint(cut.operands) for cut in cuts):
        return None
    return simplify(without_dead_code(Function((), _Surveyor(unknown).nested(function.body))))


class _Surveyor(Rewriter):
    """Where it cannot tell which way the body goes, it goes both ways."""

    def __init__(self, unknown: Collection[Value]) -> None:
        super().__init__()
        self.unknown = unknown

    def apply(self, old: Apply, operands: tuple[Value, ...]) -> Sequence[Value]:
        is_kept = old.results or old.primitive is primitives.KEEP_SIGN
        return super().apply(old, operands) if is_kept else ()

    def _visit(self, old: If | Loop) -> Sequence[Value]:
        for block in old.blocks:
            self.splice(block)
        return [Const(result.type, None) for result in old.results]

    def branch(self, old: If, condition: Value) -> Sequence[Value]:
        return self._visit(old) if old.condition in self.unknown else super().branch(old, condition)

    def loop(self, old: Loop, operands: tuple[Value, ...]) -> Sequence[Value]:
        if old.carried[0] in self.unknown:
            return self._visit(old)
        results = super().loop(old, operands)
        # The body may never have been meant to enter this loop, which then might never end.
        (body,) = self.builder.block.statements[-1].blocks
        with self.builder.inside(body):
            going = self.builder.apply(primitives.MAY_GO_ON, body.yields[0])
        body.yields = (going, *body.yields[1:])
        return results
