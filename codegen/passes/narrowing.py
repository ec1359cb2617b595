"""Moves int64 work into narrower lanes, wherever that gives the same values.

Bools in arithmetic and scalar arguments are int64, as Python's integers stand in. Beside elements
of one byte, such lanes would take eight registers for each that the elements take.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..dtypes import BOOL, INT32, INT64, SIGNED, UNSIGNED, DType, Kind
from ..ir import primitives
from ..ir.builder import constant
from ..ir.nodes import Apply, Const, Function, Value, applications
from ..ir.primitives import Gives, Primitive
from .rewriter import Rewriter

# Each is at its least and its greatest where its operands are.
_MONOTONE = (
    *(primitives.ADD, primitives.SUBTRACT, primitives.MULTIPLY, primitives.NEGATE),
    *(primitives.LESSER, primitives.GREATER),
)


@dataclass(frozen=True)
class _Bounded:
    """An int64 value, as the same number in another type."""

    value: Value
    least: int
    greatest: int


def narrowed(function: Function, varying: Collection[Value], lane_size: int) -> Function:
    """No lane becomes narrower than `lane_size`, since each change of width has its cost."""
    sources = applications(function.body, primitives.CAST, primitives.SELECT)
    has_wide = any(s.results[0].type is INT64 and s.results[0] in varying for s in sources)
    if lane_size >= INT64.size or not has_wide:
        return function
    return Function(function.parameters, _Narrower(varying, lane_size).nested(function.body))


class _Narrower(Rewriter):
    """It writes each narrow value beside the wide one, which is then mostly dead code."""

    def __init__(self, varying: Collection[Value], lane_size: int) -> None:
        super().__init__()
        self.varying = varying
        sizes = range(lane_size, INT32.size + 1)
        self.types = [kind[size] for size in sizes if size in SIGNED for kind in (SIGNED, UNSIGNED)]
        self.bounded: dict[Value, _Bounded] = {}
        # Of an unbounded value, a narrow one that has its low bits.
        self.wrapped: dict[Value, Value] = {}

    def _bounds(self, value: Value) -> _Bounded | None:
        if isinstance(value, Const) and isinstance(value.value, int):
            return _Bounded(value, value.value, value.value)
        return self.bounded.get(value)

    def _holding(self, *numbers: int) -> DType | None:
        return next((t for t in self.types if all(n in t.values for n in numbers)), None)

    def apply(self, old: Apply, operands: tuple[Value, ...]) -> Sequence[Value]:
        if len(old.results) != 1 or old.results[0] not in self.varying or not operands:
            return super().apply(old, operands)
        if operands[-1].type is INT64 and (direct := self._without_int64(old, operands)):
            return [direct]
        (result,) = super().apply(old, operands)
        if result.type is INT64:
            self._write_beside(result, old, operands)
        return [result]

    def _without_int64(self, old: Apply, operands: tuple[Value, ...]) -> Value | None:
        """For a cast or a comparison, through which an int64 leaves."""
        primitive, dtype = old.primitive, old.results[0].type
        known = [bounds for operand in operands if (bounds := self._bounds(operand))]
        if primitive is primitives.CAST:
            low = self.wrapped.get(operands[0])
            if low and dtype.kind is Kind.INTEGER and dtype.size <= low.type.size:
                return self.builder.cast(low, dtype)
            return self.builder.cast(known[0].value, dtype) if known else None
        if primitive.gives is not Gives.BOOL:
            return None
        if len(known) == len(operands):
            return self._in_one_type(primitive, known)
        return self._beside_uniform(old, operands)

    def _write_beside(self, result: Value, old: Apply, operands: tuple[Value, ...]) -> None:
        primitive, source = old.primitive, operands[0].type
        if primitive is primitives.CAST:
            if source.kind is not Kind.FLOAT and source.size < INT64.size:
                values = range(2) if source is BOOL else source.values
                self.bounded[result] = _Bounded(operands[0], values[0], values[-1])
            return
        is_select = primitive is primitives.SELECT
        condition, numbers = operands[:is_select], operands[is_select:]
        known = [bounds for number in numbers if (bounds := self._bounds(number))]
        if len(known) < len(numbers):
            is_extreme = primitive in (primitives.LESSER, primitives.GREATER)
            if is_extreme and (low := self._beside_uniform(old, operands)):
                self.wrapped[result] = low
        elif is_select or primitive in _MONOTONE:
            ends = [(bounds.least, bounds.greatest) for bounds in known]
            corners = itertools.chain(*ends) if is_select else _corners(primitive, ends)
            least, *_, greatest = sorted(corners)
            if value := self._in_one_type(primitive, known, condition, (least, greatest)):
                self.bounded[result] = _Bounded(value, least, greatest)

    def _in_one_type(
        self,
        primitive: Primitive,
        known: Sequence[_Bounded],
        leading: Sequence[Value] = (),
        results: Sequence[int] = (),
    ) -> Value | None:
        ends = [end for bounds in known for end in (bounds.least, bounds.greatest)]
        if not (dtype := self._holding(*ends, *results)):
            return None
        numbers = [self.builder.cast(bounds.value, dtype) for bounds in known]
        return self.builder.apply(primitive, *leading, *numbers)

    def _beside_uniform(self, old: Apply, operands: tuple[Value, ...]) -> Value | None:
        """A uniform that the lanes' type cannot hold is beyond them all, so any lane answers."""
        place = int(old.operands[1] not in self.varying)
        bounds, uniform, build = self._bounds(operands[1 - place]), operands[place], self.builder
        if old.operands[place] in self.varying or not bounds:
            return None
        if not (dtype := self._holding(bounds.least, bounds.greatest)):
            return None

        def applied(lanes: Value, number: Value) -> Value:
            return build.apply(old.primitive, *((lanes, number) if place else (number, lanes)))

        def ordered(primitive: Primitive, value: Value, end: int) -> Value:
            return build.apply(primitive, value, constant(INT64, end))

        nearest = ordered(primitives.GREATER, uniform, dtype.values[0])
        nearest = ordered(primitives.LESSER, nearest, dtype.values[-1])
        fits = build.apply(primitives.EQUAL, nearest, uniform)
        usual = applied(build.cast(bounds.value, dtype), build.cast(nearest, dtype))
        beyond = applied(nearest, uniform)
        if usual.type is not BOOL:
            # Where the lanes win, they win against `nearest` as well.
            fits = build.apply(primitives.EQUAL, beyond, nearest)
        return build.apply(primitives.SELECT, fits, usual, build.cast(beyond, usual.type))


def _corners(primitive: Primitive, ends: Sequence[tuple[int, int]]) -> list[int]:
    assert primitive.fold
    return [int(primitive.fold(*corner)) for corner in itertools.product(*ends)]
