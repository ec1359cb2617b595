"""Gives each ramp of an indexed body its slope, so that one pass serves a run of positions.

A ramp keeps the value that it has at the run's first position. An access whose subscripts are ramps
then reaches evenly spaced elements, and is checked once. That holds while each comparison of ramps
keeps its answer, so a KEEP_SIGN beside each says where the run must be cut. A bounds check that
may fail for the whole run needs no cut: it looks at the run's OUTLIER.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from ..dtypes import INT64, Kind
from ..ir import primitives
from ..ir.builder import TRUE, constant
from ..ir.nodes import Apply, Block, Check, Function, If, Loop, Update, Value, Var, uses
from ..ir.primitives import ADD, LESS, MULTIPLY, NEGATE, SELECT, SUBTRACT, Primitive
from .exits import is_guard
from .ramps import Motion, Motions, is_divergent, motions_of
from .rewriter import Rewriter, fresh

_ZERO, _ONE = constant(INT64, 0), constant(INT64, 1)
# The comparisons that the sign of `a - b` does not decide, and those that `b - a`'s does not.
_ON_SWAPPED = (primitives.MORE, primitives.LESS_EQUAL)
_ON_DIFFERENCE = (LESS, primitives.MORE_EQUAL)


def with_slopes(
    function: Function, motions: Motions, coordinates: Collection[int], may_drop_runs: bool
) -> Function:
    """Loads of free values become LOAD_LANES. After subscripts that are ramps come their slopes.

    Just these coordinates move, though `motions` may allow for more. It alone decides what is cut
    and how ties fall, so the cuts that are found for one coordinate hold in the form for them all.
    """
    counts = Counter(uses(function.body))
    tests = {test for test in _bounds_tests(function.body, motions) if counts[test] == 1}
    moved = motions_of(function, coordinates, ())
    sloper = _Sloper(motions, moved, min(coordinates, default=None), tests if may_drop_runs else ())
    return Function((), sloper.nested(function.body))


def _bounds_tests(block: Block, motions: Motions) -> Iterator[Value]:
    """The conditions of the bounds checks that every lane makes."""
    for statement in block.statements:
        if isinstance(statement, If) and is_guard(statement):
            report = statement.otherwise.statements[-2]
            if isinstance(report, Apply) and isinstance(report.detail, Check):
                yield from [statement.condition] * report.detail.bounds
        elif isinstance(statement, If | Loop) and not is_divergent(statement, motions):
            for nested in statement.blocks:
                yield from _bounds_tests(nested, motions)


class _Sloper(Rewriter):
    def __init__(
        self, motions: Motions, moved: Motions, coordinate: int | None, tests: Collection[Value]
    ) -> None:
        super().__init__()
        self.motions, self.moved, self.coordinate, self.tests = motions, moved, coordinate, tests
        # By old value. Each is an int64.
        self.slopes: dict[Value, Value] = {}
        # Whether only some lanes want the current block.
        self.is_masked = False
        # Which they are, unless that changes in a loop.
        self.active: Value = TRUE

    def _slope(self, old: Value) -> Value:
        return self.slopes.get(old, _ZERO) if self.moved[old] else _ZERO

    def _arithmetic(self, primitive: Primitive, a: Value, b: Value) -> Value:
        if primitive in (ADD, SUBTRACT) and b == _ZERO:
            return a
        return b if primitive is ADD and a == _ZERO else self.builder.apply(primitive, a, b)

    def _signed(self, old: Value) -> Value:
        return self.builder.cast(self.value(old), INT64)

    def _in_lanes(self, old: Value) -> Value:
        if self.motions[old] is not Motion.RAMP:
            return self.value(old)
        first, detail = self._signed(old), (self.coordinate, INT64)
        lanes = self.builder.apply(primitives.LOAD_LANES, first, self._slope(old), detail=detail)
        return self.builder.cast(lanes, old.type)

    # ---- Cuts -----------------------------------------------------------------------------------

    def _keep_sign(self, value: Value, slope: Value) -> None:
        if slope != _ZERO:
            self.builder.effect(primitives.KEEP_SIGN, value, slope, detail=None)

    def _keep_answer(self, comparison: Primitive, left: Value, right: Value) -> None:
        """Numbers of one sign have a difference that cannot overflow, signed or not."""
        a, b = ((self._signed(old), self._slope(old)) for old in (left, right))
        differences = [(a, b)] * (comparison not in _ON_SWAPPED)
        differences += [(b, a)] * (comparison not in _ON_DIFFERENCE)
        ramps = (
            (self._arithmetic(SUBTRACT, x, y), self._arithmetic(SUBTRACT, x_slope, y_slope))
            for (x, x_slope), (y, y_slope) in differences
        )
        for ramp in dict.fromkeys([a, b, *ramps]):
            self._keep_sign(*ramp)

    def _choice(self, comparison: Primitive, left: Value, right: Value) -> Value:
        self._keep_answer(comparison, left, right)
        return self.builder.apply(comparison, self.value(left), self.value(right))

    def _slope_of_quotient(self, old: Apply, whole: Value) -> Value:
        """The run ends before the remainder leaves its range."""
        build, (a, b), slope = self.builder, self.values(old.operands), self._slope(old.operands[0])
        whole_slope, size = (
            build.apply(primitives.QUOTIENT, slope, b),
            build.apply(primitives.ABS, b),
        )
        rest = build.apply(SUBTRACT, a, build.apply(MULTIPLY, whole, b))
        rest_slope = build.apply(SUBTRACT, slope, build.apply(MULTIPLY, whole_slope, b))
        least = build.apply(
            SELECT, build.apply(LESS, a, _ZERO), build.apply(SUBTRACT, _ONE, size), _ZERO
        )
        place = build.apply(SUBTRACT, rest, least)
        self._keep_sign(a, slope)
        self._keep_sign(place, rest_slope)
        self._keep_sign(build.apply(SUBTRACT, place, size), rest_slope)
        return whole_slope

    # ---- Statements -----------------------------------------------------------------------------

    def _slope_of(self, old: Apply, result: Value) -> Value:
        build, primitive, operands = self.builder, old.primitive, old.operands
        slopes = [self._slope(operand) for operand in operands]
        match primitive:
            case primitives.COORDINATE:
                return build.apply(primitives.COORDINATE_STEP, type=INT64, detail=old.detail)
            case primitives.CAST:
                return slopes[0]
            case primitives.NEGATE:
                return build.apply(NEGATE, slopes[0])
            case primitives.ADD | primitives.SUBTRACT:
                return self._arithmetic(primitive, *slopes)
            case primitives.MULTIPLY | primitives.SHIFT_LEFT:
                factors = (self._slope(o) if self.motions[o] else self._signed(o) for o in operands)
                return build.apply(primitive, *factors)
            case primitives.QUOTIENT:
                return self._slope_of_quotient(old, result)
            case primitives.SELECT:
                return build.apply(SELECT, self.value(operands[0]), *slopes[1:])
            case primitives.ABS:
                is_negative = self._choice(LESS, operands[0], _ZERO)
                return build.apply(SELECT, is_negative, build.apply(NEGATE, slopes[0]), slopes[0])
        # A tie goes to the ramp, so that a clamp cuts no run short.
        ramp, other = sorted(operands, key=lambda operand: -self.motions[operand])
        wins = primitives.LESS_EQUAL if primitive is primitives.LESSER else primitives.MORE_EQUAL
        return build.apply(
            SELECT, self._choice(wins, ramp, other), *map(self._slope, (ramp, other))
        )

    def _outlier(self, index: Value, size: Value) -> Value:
        ramp = self._signed(index), self._slope(index)
        return self.builder.apply(primitives.OUTLIER, *ramp, self._signed(size))

    def _subscripts(self, olds: Sequence[Value]) -> tuple[Value, ...]:
        if max((self.motions[old] for old in olds), default=None) is Motion.RAMP:
            return (*self.values(olds), *map(self._slope, olds))
        return tuple(map(self._in_lanes, olds))

    def _written(self, old: Apply, subscripts: Sequence[Value]) -> Value:
        """Lanes that do not want the write get a value with which it changes nothing."""
        assert isinstance(old.detail, tuple)
        build, value = self.builder, self._in_lanes(old.operands[0])
        if self.active == TRUE:
            return value
        if old.detail[2] is Update.ADD:
            idle: Value = constant(value.type, -0.0 if value.type.kind is Kind.FLOAT else 0)
        else:
            load, detail = primitives.LOAD_LANES, old.detail[:2]
            idle = build.apply(load, *subscripts, type=value.type, detail=detail)
        return build.apply(SELECT, self.active, value, idle)

    def apply(self, old: Apply, operands: tuple[Value, ...]) -> Sequence[Value]:
        primitive = old.primitive
        motion = self.motions[old.results[0]] if old.results else Motion.STILL
        if primitive in (primitives.STORE, primitives.UPDATE):
            subscripts = self._subscripts(old.operands[1:])
            operands = (self._written(old, subscripts), *subscripts)
        elif primitive is primitives.LOAD and motion:
            operands = self._subscripts(old.operands)
            old = replace(old, primitive=primitives.LOAD_LANES)
        elif motion is Motion.FREE or (primitive is primitives.REPORT and self.is_masked):
            operands = tuple(map(self._in_lanes, old.operands))
        elif primitive is primitives.REPORT and self.motions[old.operands[0]] is Motion.RAMP:
            operands = (self._outlier(*old.operands), operands[1])
        elif motion is Motion.RAMP:
            (result,) = super().apply(old, operands)
            if self.moved[old.results[0]]:
                self.slopes[old.results[0]] = self._slope_of(old, result)
            return [result]
        elif old.results and any(self.motions[operand] for operand in old.operands):
            if old.results[0] in self.tests:
                outlier = self._outlier(*old.operands)
                operands = (self.builder.cast(outlier, operands[1].type), operands[1])
            else:
                self._keep_answer(primitive, *old.operands)
        return super().apply(old, operands)

    def _ramps(self, slots: Sequence[Var]) -> list[Var]:
        return [slot for slot in slots if self.motions[slot] is Motion.RAMP]

    def _passed(self, olds: Sequence[Value], slots: Sequence[Var]) -> tuple[Value, ...]:
        """The values for these slots, and then the slopes for those that are ramps."""
        pairs = [(old, self.motions[slot]) for old, slot in zip(olds, slots, strict=True)]
        values = [self._in_lanes(o) if m is Motion.FREE else self.value(o) for o, m in pairs]
        slopes = (self._slope(old) for old, motion in pairs if motion is Motion.RAMP)
        return (*values, *slopes)

    def _block(self, old: Block, slots: Sequence[Var], owner: If | Loop) -> Block:
        build, outer = self.builder, (self.is_masked, self.active)
        self.is_masked |= is_divergent(owner, self.motions)
        with build.inside() as block:
            if isinstance(owner, If) and is_divergent(owner, self.motions):
                taken = self.value(owner.condition)
                taken = taken if old is owner.then else build.apply(primitives.NOT, taken)
                self.active = build.apply(primitives.AND, self.active, taken)
            self.splice(old)
            block.yields = self._passed(old.yields, slots)
        self.is_masked, self.active = outer
        return block

    def branch(self, old: If, condition: Value) -> Sequence[Value]:
        blocks = (self._block(block, old.results, old) for block in old.blocks)
        results, count = self.builder.branch(condition, *blocks), len(old.results)
        self.slopes.update(zip(self._ramps(old.results), results[count:], strict=True))
        return results[:count]

    def loop(self, old: Loop, operands: tuple[Value, ...]) -> Sequence[Value]:
        starts, count = self._passed(old.operands, old.carried), len(old.carried)
        carried = (*fresh(old.carried), *(Var(INT64, "slope") for _ in starts[count:]))
        self.rename(old.carried, carried[:count])
        self.slopes.update(zip(self._ramps(old.carried), carried[count:], strict=True))
        body, results = self._block(old.body, old.carried, old), fresh(carried)
        self.builder.append(Loop(results, carried, starts, body))
        self.slopes.update(zip(self._ramps(old.results), results[count:], strict=True))
        return results[:count]
