"""Moves int64 work into narrower lanes, wherever that gives the same values.

Scalar arguments, and bools in arithmetic, stand for Python's integers and are int64. Beside
elements of one byte, such lanes would take eight registers for each that the elements take.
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

_SUMS = (primitives.ADD, primitives.SUBTRACT, primitives.MULTIPLY, primitives.NEGATE)
_EXTREMES = (primitives.LESSER, primitives.GREATER)
# Each is at its least and its greatest where its operands are.
_MONOTONE = (*_SUMS, *_EXTREMES, primitives.SELECT)
# The low bits of each depend only on its operands' low bits.
_MODULAR = (*_SUMS, primitives.SELECT)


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
        sizes = [size for size in SIGNED if lane_size <= size <= INT32.size]
        self.types = [kind[size] for size in sizes for kind in (SIGNED, UNSIGNED)]
        # All three are by the old function's values.
        self.definitions: dict[Value, Apply] = {}
        self.bounded: dict[Value, _Bounded] = {}
        # Of an unbounded value, a narrow one that has its low bits.
        self.wrapped: dict[Value, Value] = {}

    def _bounds(self, old: Value) -> _Bounded | None:
        if isinstance(old, Const) and isinstance(old.value, int):
            return _Bounded(old, old.value, old.value)
        return self.bounded.get(old)

    def _low_bits(self, old: Value) -> Value | None:
        if old not in self.varying:
            return self.value(old)
        return self.bounded[old].value if old in self.bounded else self.wrapped.get(old)

    def _holding(self, *numbers: int) -> DType | None:
        return next((t for t in self.types if all(n in t.values for n in numbers)), None)

    def apply(self, old: Apply, operands: tuple[Value, ...]) -> Sequence[Value]:
        if len(old.results) == 1 and old.results[0] in self.varying and operands:
            if old.results[0].type is INT64:
                self.definitions[old.results[0]] = old
                self._write_beside(old)
            elif operands[-1].type is INT64 and (direct := self._without_int64(old)):
                return [direct]
        return super().apply(old, operands)

    def _without_int64(self, old: Apply) -> Value | None:
        """For a cast or a comparison, through which an int64 leaves."""
        dtype = old.results[0].type
        known = [bounds for operand in old.operands if (bounds := self._bounds(operand))]
        if old.primitive is primitives.CAST:
            low = self.wrapped.get(old.operands[0])
            if low and dtype.kind is Kind.INTEGER and dtype.size <= low.type.size:
                return self.builder.cast(low, dtype)
            return self.builder.cast(known[0].value, dtype) if known else None
        if old.primitive.gives is not Gives.BOOL:
            return None
        if len(known) < len(old.operands):
            return self._beside_uniform(old)
        common = self._holding(*(end for b in known for end in (b.least, b.greatest)))
        return self._in_type(old, [bounds.value for bounds in known], common) if common else None

    def _write_beside(self, old: Apply) -> None:
        (result,), primitive, source = old.results, old.primitive, old.operands[0].type
        low = None
        if primitive is primitives.CAST:
            if source.kind is not Kind.FLOAT and source.size < INT64.size:
                values = range(2) if source is BOOL else source.values
                self.bounded[result] = _Bounded(self.value(old.operands[0]), values[0], values[-1])
        elif primitive in _MONOTONE and (bounds := self._within_bounds(old)):
            self.bounded[result] = bounds
        elif primitive in _EXTREMES:
            low = self._beside_uniform(old)
        elif primitive is primitives.QUOTIENT:
            low = self._quotient(*old.operands)
        elif primitive in _MODULAR:
            low = self._modulo_width(old)
        if low and (dividend := self._dividend_of_remainder(old)):
            self.bounded[result] = _Bounded(low, min(dividend.least, 0), max(dividend.greatest, 0))
        elif low:
            self.wrapped[result] = low

    def _in_type(self, old: Apply, numbers: Sequence[Value], dtype: DType) -> Value:
        condition = self.values(old.operands[: -len(numbers)])
        numbers = [self.builder.cast(number, dtype) for number in numbers]
        return self.builder.apply(old.primitive, *condition, *numbers)

    def _within_bounds(self, old: Apply) -> _Bounded | None:
        known = [bounds for number in _numbers(old) if (bounds := self._bounds(number))]
        if len(known) < len(_numbers(old)):
            return None
        ends = [(bounds.least, bounds.greatest) for bounds in known]
        least, *_, greatest = sorted(_corners(old.primitive, ends))
        if not (dtype := self._holding(least, greatest, *itertools.chain(*ends))):
            return None
        return _Bounded(self._in_type(old, [b.value for b in known], dtype), least, greatest)

    def _modulo_width(self, old: Apply) -> Value | None:
        lows = [low for number in _numbers(old) if (low := self._low_bits(number))]
        if len(lows) < len(_numbers(old)):
            return None
        types = [self.wrapped[number].type for number in _numbers(old) if number in self.wrapped]
        return self._in_type(old, lows, min(types, key=lambda t: t.size, default=self.types[0]))

    def _beside_uniform(self, old: Apply) -> Value | None:
        """A uniform that the lanes' type cannot hold is beyond them all, so any lane answers."""
        is_first = old.operands[0] not in self.varying
        number, lanes = old.operands if is_first else old.operands[::-1]
        bounds, uniform, build = self._bounds(lanes), self.value(number), self.builder
        if number in self.varying or not bounds:
            return None
        if not (dtype := self._holding(bounds.least, bounds.greatest)):
            return None

        def applied(number: Value, lanes: Value) -> Value:
            return build.apply(old.primitive, *((number, lanes) if is_first else (lanes, number)))

        nearest = self._nearest(uniform, dtype)
        usual = applied(build.cast(nearest, dtype), build.cast(bounds.value, dtype))
        beyond = applied(uniform, nearest)
        # Where the lanes are the greater or the lesser, they are so against `nearest` as well.
        serves = build.apply(primitives.EQUAL, nearest, uniform if usual.type is BOOL else beyond)
        return build.apply(primitives.SELECT, serves, usual, build.cast(beyond, usual.type))

    def _nearest(self, number: Value, dtype: DType) -> Value:
        number = self.builder.apply(primitives.GREATER, number, constant(INT64, dtype.values[0]))
        return self.builder.apply(primitives.LESSER, number, constant(INT64, dtype.values[-1]))

    def _quotient(self, lanes: Value, number: Value) -> Value | None:
        """A divisor that does not fit gives 0, but for the one that wraps to its negative."""
        bounds, divisor, build = self._bounds(lanes), self.value(number), self.builder
        if number in self.varying or not bounds:
            return None
        if not (dtype := self._holding(-1, bounds.least, bounds.greatest)):
            return None
        fits, flips = (
            build.cast(build.apply(primitives.EQUAL, divisor, other), dtype)
            for other in (self._nearest(divisor, dtype), constant(INT64, dtype.values.stop))
        )
        operands = (build.cast(value, dtype) for value in (bounds.value, divisor))
        whole = build.apply(primitives.QUOTIENT, *operands)
        return build.apply(
            primitives.MULTIPLY, whole, build.apply(primitives.SUBTRACT, fits, flips)
        )

    def _dividend_of_remainder(self, old: Apply) -> _Bounded | None:
        """The bounds of `a`, where this is `a - quotient(a, b) * b`, and so between 0 and `a`."""
        product = self.definitions.get(old.operands[-1])
        if old.primitive is not primitives.SUBTRACT or not product:
            return None
        whole = self.definitions.get(product.operands[0])
        is_remainder = (
            product.primitive is primitives.MULTIPLY
            and whole
            and whole.primitive is primitives.QUOTIENT
            and whole.operands == (old.operands[0], product.operands[1])
        )
        return self._bounds(old.operands[0]) if is_remainder else None


def _numbers(apply: Apply) -> tuple[Value, ...]:
    return apply.operands[apply.primitive is primitives.SELECT :]


def _corners(primitive: Primitive, ends: Sequence[tuple[int, int]]) -> list[int]:
    if primitive is primitives.SELECT:
        return [*itertools.chain(*ends)]
    assert primitive.fold
    return [int(primitive.fold(*corner)) for corner in itertools.product(*ends)]
