"""Reads a kernel's IR, and computes it in high precision."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mpmath import mp

from ...dtypes import DType, Kind
from ...ir import primitives
from ...ir.nodes import Apply, Block, Const, If, Loop, Statement, Value
from ...ir.primitives import Gives, Place, Primitive
from .. import sampling
from ..floats import Exact, format_of
from . import arithmetic
from .numbers import Doubt, Number, converted, doubt_among, fits, given, real
from .tensors import Tensor

# Stands for a call of a built-in function. Its detail computes that from the dtype and operands.
FUNCTION = Primitive("function", {None: ""}, Gives.STATED_TYPE, cost=100, place=Place.ELEMENT)

Values = dict[Value, Number]
# Given a node's detail and then its operands.
Handler = Callable[..., Number | None]


class Unfinished(Exception):
    """The steps have run out."""


@dataclass
class Steps:
    """What is left to spend, so that no loop runs for ever and a test takes a known time."""

    left: float

    def spend(self, count: int) -> None:
        self.left -= count
        if self.left < 0:
            raise Unfinished


@functools.cache
def _literal(constant: Const) -> Number:
    """A long float is taken to be the rounding of what the author meant, as 0.1 is."""
    if constant.value is None:
        return Number(constant.type.represent(0))
    number = given(constant.value)
    if isinstance(number.value, int | float) or number.value.bc <= 4 * constant.type.size:
        return number
    return Number(number.value, 0.5 * format_of(constant.type.name).spacing(number.size))


class Interpreter:
    """One call of one kernel. `handlers` serve the primitives that depend on the op's kind."""

    def __init__(
        self, arguments: Sequence[Any], steps: Steps, handlers: Mapping[Primitive, Handler]
    ) -> None:
        self.arguments, self.steps = arguments, steps
        # The statuses of the checks that have failed.
        self.faults: list[str] = []
        # Whether the right checks and stores have run.
        self.doubt: Doubt | None = None
        # By their bits, the sizes of the rounded floats that have been taken apart.
        self._taken_apart: dict[tuple[DType, int], Number] = {}
        self._has_rounded_bits = False
        self._handlers: dict[Primitive, Handler] = {
            primitives.IS_GIVEN: lambda k: Number(arguments[k] is not None),
            primitives.INTEGER_ARGUMENT: lambda k: Number(int(arguments[k] or 0)),
            primitives.REAL_ARGUMENT: lambda k: given(
                float(0 if arguments[k] is None else arguments[k])
            ),
            primitives.STRING_IS: lambda test: Number(arguments[test[0]] == test[1]),
            primitives.LIST_LENGTH: lambda k: Number(len(self._list(k))),
            primitives.LIST_ITEM: lambda k, at: item_or_zero([*map(Number, self._list(k))], at),
            primitives.LOOKUP: lambda table, at: _literal(table.entries[at.value]),
            primitives.REPORT: lambda check, *_: self.faults.append(check.status),
            **handlers,
        }

    def _list(self, index: int) -> Sequence[int]:
        argument = self.arguments[index]
        return argument.shape if isinstance(argument, Tensor) else argument or ()

    def read(self, values: Values, operands: Sequence[Value]) -> list[Number]:
        return [_literal(o) if isinstance(o, Const) else values[o] for o in operands]

    def run(self, block: Block, values: Values) -> list[Number]:
        for statement in block.statements:
            self.step(statement, values)
        return self.read(values, block.yields)

    def step(self, statement: Statement, values: Values) -> None:
        self.steps.spend(1)
        operands = self.read(values, statement.operands)
        if isinstance(statement, Apply):
            if (result := self._apply(statement, operands)) is not None:
                values[statement.results[0]] = result
            return
        if isinstance(statement, If):
            doubt = operands[0].doubt
            results = self.run(statement.then if operands[0].value else statement.otherwise, values)
        else:
            assert isinstance(statement, Loop)
            doubt, results = operands[0].doubt, operands
            while results[0].value:
                self.steps.spend(1)
                values.update(zip(statement.carried, results, strict=True))
                results = self.run(statement.body, values)
                doubt = doubt or results[0].doubt
        if doubt and _has_effects(statement):
            self.doubt = doubt
        values.update(zip(statement.results, (r.doubting(doubt) for r in results), strict=True))

    def _apply(self, node: Apply, operands: list[Number]) -> Number | None:
        primitive = node.primitive
        if handler := self._handlers.get(primitive):
            result = handler(node.detail, *operands)
            return None if result is None else result.doubting(doubt_among(operands))
        source, dtype = node.operands[0].type, node.results[0].type
        if primitive is FUNCTION:
            assert callable(node.detail)
            self.steps.spend(10)
            number: Number = node.detail(dtype, operands)
        elif primitive is primitives.BITCAST:
            number = self._bitcast(operands[0], source, dtype)
        elif primitive is primitives.ROUND_TO_NARROW:
            number = _narrowed(operands[0], node.detail)
        else:
            return arithmetic.apply(primitive, source, dtype, *operands)
        return number.doubting(doubt_among(operands))

    def _bitcast(self, number: Number, source: DType, target: DType) -> Number:
        """A float that is put together again with another sign keeps its high precision."""
        size_bits = (1 << 8 * source.size - 1) - 1
        if source.kind is not Kind.FLOAT:
            if target.kind is not Kind.FLOAT:
                return Number(target.represent(number.value))
            value = target.from_bytes(source.to_bytes(number.value))
            if whole := self._taken_apart.get((target, number.value & size_bits)):
                return whole._replace(
                    value=arithmetic.with_sign(whole.value, arithmetic.is_negative(value))
                )
            return Number(real(value), 0.0, Doubt.BITS if self._has_rounded_bits else None)
        bits = int(target.from_bytes(source.to_bytes(source.represent(float(number.value)))))
        if number.value != number.value:
            return Number(bits, 0.0, Doubt.NAN_BITS)
        self._taken_apart[source, bits & size_bits] = number
        self._has_rounded_bits |= bool(number.error) or not fits(number.value, source)
        return Number(bits, 0.0, Doubt.ROUNDING if 0 < number.error >= number.size else None)

    def forget_bits(self) -> None:
        """Between elements that have nothing to do with each other."""
        self._taken_apart, self._has_rounded_bits = {}, False


def item_or_zero(items: Sequence[Number], index: Number) -> Number:
    """The check that raises is a statement of its own."""
    return items[index.value] if 0 <= index.value < len(items) else Number(0)


@functools.lru_cache(maxsize=1024)
def _has_effects(statement: Statement) -> bool:
    if isinstance(statement, Apply):
        return not statement.results
    return any(_has_effects(inner) for block in statement.blocks for inner in block.statements)


def _narrowed(number: Number, dtype: Any) -> Number:
    """The author asked for this rounding, so it is part of the value."""

    def nearest(x: Exact) -> Exact:
        x = converted(Number(x), dtype).value
        if not isinstance(x, float):
            gap = format_of(dtype.name).spacing(abs(float(x)))
            x = math.copysign(float(mp.nint(x / gap) * gap), x)
        return real(float(sampling.converted([x], dtype.name)[0]))

    value = nearest(number.value)
    if number.error and nearest(number.value - number.error) != nearest(
        number.value + number.error
    ):
        return Number(value, converted(number, dtype).error * 2, Doubt.ROUNDING)
    return Number(value)
