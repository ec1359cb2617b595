"""Chooses the SIMD form of an indexed op's kernels, and what they tell the core of themselves."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..ir import primitives
from ..ir.nodes import Function, Loop, applications, walk
from ..ir.op import Flag, Kernel, Op, Role
from ..passes.exits import with_exits
from ..passes.mask import mask
from ..passes.meetings import separating_coordinates, writes_commute
from ..passes.reaches import along_any
from ..passes.sliding import sliding_coordinate, sliding_form
from ..passes.steering import only_moves_lanes, with_lane_loads

# With more, the fast paths of each would take seconds to compile.
_MOST_TUNED_LOADS = 16


class IndexedForms:
    """All kernels of an op have the same form. `functions` are what is left after hoisting."""

    def __init__(self, op: Op, functions: Mapping[Kernel, Function], is_compact: bool) -> None:
        self._op, self._is_compact = op, is_compact
        read = [k for k, operand in enumerate(op.operands) if not operand.role.writes]
        self.scalar = functions = {k: with_exits(f, read) for k, f in functions.items()}
        found = {k: form for k, f in functions.items() if (form := sliding_form(op, f))}
        are_alike = len({tuple(form.reaches) for form in found.values()}) == 1
        self._sliding = found if are_alike and len(found) == len(functions) else {}
        # Both are by kernel, and empty if the op has no use for them.
        self.in_lanes = {kernel: form.run for kernel, form in self._sliding.items()}
        self.reaches = {kernel: along_any(form.reaches) for kernel, form in self._sliding.items()}
        if not any(reach.body.statements for reach in self.reaches.values()):
            self.reaches = {}
        if not self._sliding and Flag.HAS_LANES in op.flags:
            wide = [k for k, o in enumerate(op.operands) if o.anchored and not o.steers]
            self.in_lanes = {kernel: with_lane_loads(f, wide) for kernel, f in functions.items()}

    @property
    def traits(self) -> dict[str, bool | str]:
        """The members of the struct that cpu_indexed.h calls Traits."""
        op, functions, forms = self._op, self.scalar.values(), self._sliding.values()
        coordinates = {k for k, o in enumerate(op.operands) if o.role is Role.COORDINATE}
        inputs = {k for k, o in enumerate(op.operands) if not o.role.writes} - coordinates
        last = coordinates & {sliding_coordinate(op.operands)}
        reaches = [pair for form in forms for pair in form.reaches.items()]
        loads = max(len([*applications(f.body, primitives.LOAD)]) for f in functions)
        return {
            "kSeparating": _bits(coordinates.intersection(*map(separating_coordinates, functions))),
            "kShared": _bits(coordinates - {k for k, _ in reaches}),
            "kCut": _bits({k for k, reach in reaches if reach.function.body.statements}),
            "kCutByRow": _bits({k for k, reach in reaches if reach.varies}),
            "kLast": _bits(last),
            "kSlides": bool(forms),
            "kCommutes": all(writes_commute(op, function) for function in functions),
            "kDivides": any(form.divides for form in forms),
            "kGathers": any(form.gathers for form in forms),
            "kResamples": bool(last) and any(form.gathers for form in forms),
            "kSkips": any(form.skips for form in forms),
            "kHasLoops": any(isinstance(s, Loop) for f in functions for s in walk(f.body)),
            "kIsCompact": self._is_compact or loads > _MOST_TUNED_LOADS,
            "kOnlyMoves": all(only_moves_lanes(mask(f), inputs) for f in self.in_lanes.values()),
        }


def _bits(operands: Iterable[int]) -> str:
    return bin(sum(1 << operand for operand in operands))
