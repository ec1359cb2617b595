"""Makes the function that finds how many positions one pass of a sliding body can serve."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..dtypes import INT64
from ..ir import primitives
from ..ir.builder import constant
from ..ir.nodes import Apply, Block, Const, Function, If, Loop, Value, applications, walk
from .divergence import varying_values
from .rewriter import Rewriter
from .simplify import simplify


@dataclass(frozen=True)
class Reach:
    # Just the cuts that a body may make along one coordinate. It is empty if there are none.
    function: Function
    # Whether the data, or the other coordinates, have a say in them.
    varies: bool


def reach_of(sloped: Function, coordinate: int) -> Reach | None:
    """None if a cut depends on the lanes of a value."""
    lanes = [load.results[0] for load in applications(sloped.body, primitives.LOAD_LANES)]
    reads = applications(sloped.body, primitives.LOAD, primitives.COORDINATE)
    of_row = [read.results[0] for read in reads if read.detail != coordinate]
    for varies, seeds in ((False, [*lanes, *of_row]), (True, lanes)):
        unknown = _unknown(sloped, seeds)
        cuts = applications(sloped.body, primitives.KEEP_SIGN)
        if all(unknown.isdisjoint(cut.operands) for cut in cuts):
            return Reach(simplify(Function((), _Surveyor(unknown).nested(sloped.body))), varies)
    return None


def along_any(reaches: Mapping[int, Reach]) -> Function:
    """Makes the cuts of whichever of these coordinates moves."""
    copier = Rewriter()
    build = copier.builder
    for coordinate, reach in reaches.items():
        step = build.apply(primitives.COORDINATE_STEP, type=INT64, detail=coordinate)
        moves = build.apply(primitives.NOT_EQUAL, step, constant(INT64, 0))
        build.branch(moves, copier.nested(reach.function.body), Block())
    return simplify(Function((), build.block))


def _unknown(function: Function, seeds: Sequence[Value]) -> set[Value]:
    """All that depends on the seeds, with the variables of loops whose length does."""
    loops = [statement for statement in walk(function.body) if isinstance(statement, Loop)]
    unknown = varying_values(function, seeds)
    while skipped := {c for s in loops if s.carried[0] in unknown for c in s.carried} - unknown:
        unknown = varying_values(function, unknown | skipped)
    return unknown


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
