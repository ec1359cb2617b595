"""Promotion, and the operators on numbers."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

from ..dtypes import BOOL, FLOAT32, FLOAT64, INT64, SIGNED, DType, Kind
from ..ir import primitives
from ..ir.builder import Builder, constant
from ..ir.nodes import Const, Value, Var, is_from_scalars
from ..ir.primitives import Gives, Primitive
from ..limits import spend
from .syntax import Misuse
from .values import Literal, Number, Weak, describe, leaves

# Their results are right modulo 2^n, so a weak operand may wrap into a narrow type first.
_MODULAR = frozenset(
    {
        *(primitives.ADD, primitives.SUBTRACT, primitives.MULTIPLY, primitives.FMA),
        *(primitives.AND, primitives.OR, primitives.XOR),
    }
)
_MAX_EXPONENT = 2048
_MAX_LITERAL_BITS = 1023


def number(value: object) -> Number:
    if not isinstance(value, Number) or kind_of(value) is Kind.OPAQUE:
        raise Misuse(f"expected a number, but found {describe(value)}")
    return value


def natural_type(value: Number) -> DType:
    """A number's type, taking weak ones at their full precision."""
    if isinstance(value, Literal):
        return BOOL if isinstance(value, bool) else INT64 if isinstance(value, int) else FLOAT64
    return value.value.type if isinstance(value, Weak) else value.type


def kind_of(value: Number) -> Kind:
    return natural_type(value).kind


def is_typed(value: object) -> bool:
    """Whether a number imposes its type on weak ones. A bool does not."""
    return isinstance(value, Var | Const) and value.type is not BOOL


def _from_scalars(value: Number) -> bool:
    """Whether it is weak, and the host can compute it in Python's own precision."""
    return not is_typed(value) and all(map(is_from_scalars, leaves(value)))


def _wider(first: DType, second: DType) -> DType:
    if first.kind is not second.kind:
        return first if first.kind is Kind.FLOAT else second
    if first.signed == second.signed:
        return max(first, second, key=lambda dtype: dtype.size)
    signed, unsigned = (first, second) if first.signed else (second, first)
    if 2 * unsigned.size not in SIGNED:
        raise Misuse(f"no type holds both {first} and {second}; cast one of them")
    return SIGNED[max(signed.size, 2 * unsigned.size)]


def checked_literal(value: float | complex) -> Literal:
    if isinstance(value, complex):
        raise Misuse("complex numbers are not supported")
    if isinstance(value, int) and value.bit_length() > _MAX_LITERAL_BITS:
        raise Misuse("this integer is too large for any type")
    return value


class Arithmetic:
    def __init__(self, builder: Builder, float_type: DType | None) -> None:
        self.builder = builder
        self.known_float_type = float_type

    @property
    def float_type(self) -> DType:
        if self.known_float_type is None:
            raise Misuse("a body that only moves bits has no float type")
        return self.known_float_type

    def common_type(self, *values: Number, floating: bool = False) -> DType | None:
        """The type in which numbers meet, or None if they are all weak integers."""
        floating = floating or any(kind_of(value) is Kind.FLOAT for value in values)
        typed = [natural_type(value) for value in values if is_typed(value)]
        if floating:
            typed = [dtype for dtype in typed if dtype.kind is Kind.FLOAT] or [self.float_type]
        return functools.reduce(_wider, typed) if typed else None

    def cast(self, value: Number, dtype: DType) -> Value:
        if isinstance(value, Literal):
            if not dtype.is_narrow:
                return constant(dtype, value)
            value = constant(FLOAT64, value)
        typed = value.value if isinstance(value, Weak) else value
        if dtype.is_narrow:
            return self.builder.apply(primitives.ROUND_TO_NARROW, typed, type=FLOAT32, detail=dtype)
        return self.builder.cast(typed, dtype)

    def convert(self, value: Number, dtype: DType) -> Value:
        """A cast that the author did not write, so it never truncates or wraps a literal."""
        if kind_of(value) is Kind.FLOAT and dtype.kind is not Kind.FLOAT:
            raise Misuse(f"a float cannot become {dtype} by itself; write a cast, such as T(...)")
        if isinstance(value, int) and dtype.kind is Kind.INTEGER and value not in dtype.values:
            raise Misuse(f"{value} does not fit {dtype}")
        return self.cast(value, dtype)

    def for_storing(self, value: object, dtype: DType) -> Value:
        """What to store as an element of `dtype`. The store itself rounds a float32 to a half."""
        if isinstance(value, Var | Const) and value.type is dtype:
            return value
        value = number(value)
        if dtype.kind is Kind.OPAQUE:
            raise Misuse("a body that only moves bits cannot make a number")
        exact_as_float32 = natural_type(value).float_type is FLOAT32 or (
            isinstance(value, Literal) and FLOAT32.represent(value) == value
        )
        return self.convert(value, dtype.compute if exact_as_float32 else dtype)

    def truth(self, value: object) -> bool | Value:
        value = number(value)
        return bool(value) if isinstance(value, Literal) else self.cast(value, BOOL)

    def as_float(self, value: object) -> Value:
        value = number(value)
        return self.cast(value, self.common_type(value, floating=True) or self.float_type)

    def integer(self, value: object, role: str) -> Number:
        value = number(value)
        if kind_of(value) is Kind.FLOAT:
            raise Misuse(f"{role} must be an integer, but is a float; cast it with int(...)")
        return value

    def apply(self, primitive: Primitive, symbol: str, *operands: object) -> Number:
        """Promotes the operands to one type, and applies the primitive. `symbol` is for errors."""
        spend(3)
        values = [number(operand) for operand in operands]
        kinds = {kind_of(value) for value in values}
        if Kind.FLOAT in kinds and not primitive.accepts(Kind.FLOAT):
            raise Misuse(f"'{symbol}' needs integers, but was given a float")
        literals = [value for value in values if isinstance(value, Literal)]
        if len(literals) == len(values) and primitive.fold:
            return checked_literal(primitive.fold(*literals))
        if kinds == {Kind.BOOL} and primitive.accepts(Kind.BOOL):
            return self._in_type(primitive, values, BOOL)

        floating = Kind.FLOAT in kinds or not primitive.accepts(Kind.INTEGER)
        from_scalars = all(map(_from_scalars, values))
        dtype = None if from_scalars else self.common_type(*values, floating=floating)
        if dtype is None:
            result = self._in_type(primitive, values, FLOAT64 if floating else INT64)
            return result if primitive.gives is Gives.BOOL else Weak(result)
        if primitive in _MODULAR:
            return self.builder.apply(primitive, *(self.cast(value, dtype) for value in values))
        result = self._in_type(primitive, values, self.holding(dtype, *values))
        return result if primitive.gives is Gives.BOOL else self.cast(result, dtype)

    def promoting(self, function: Callable[[list[Value]], object], *values: Number) -> Number:
        """Promotes as `apply` does, for a function that gives the type that it is given."""
        floating = any(kind_of(value) is Kind.FLOAT for value in values)
        typed = None if all(map(_from_scalars, values)) else self.common_type(*values)
        dtype = typed or (FLOAT64 if floating else INT64)
        operands = [self.convert(value, self.holding(dtype, *values)) for value in values]
        result = self.cast(number(function(operands)), dtype)
        return result if typed else Weak(result)

    def holding(self, dtype: DType, *values: Number) -> DType:
        """`dtype`, or int64 if it is a narrow integer that a weak value may not fit."""
        if dtype.kind is not Kind.INTEGER or dtype.size == INT64.size:
            return dtype
        literals_fit = all(value in dtype.values for value in values if isinstance(value, int))
        return dtype if literals_fit and not any(isinstance(v, Weak) for v in values) else INT64

    def _in_type(self, primitive: Primitive, values: list[Number], dtype: DType) -> Value:
        return self.builder.apply(primitive, *(self.convert(value, dtype) for value in values))

    def divide(self, left: object, right: object) -> Number:
        if isinstance(left, Literal) and isinstance(right, Literal):
            if right == 0:
                raise Misuse("division by zero; write inf or nan")
            return left / right
        return self.apply(primitives.DIVIDE, "/", left, right)

    def invert(self, operand: object) -> Number:
        """`~`, which on a bool means `not`, as it does for arrays."""
        return self.apply(primitives.NOT, "~", operand)

    def shift(self, primitive: Primitive, operand: object, count: object) -> Number:
        value, count = self.integer(operand, "a shifted value"), self.integer(count, "a shift")
        leftwards = primitive is primitives.SHIFT_LEFT
        if isinstance(value, int) and isinstance(count, int):
            if not 0 <= count <= _MAX_LITERAL_BITS:
                raise Misuse(f"a constant shift must be from 0 to {_MAX_LITERAL_BITS}")
            return checked_literal(value << count if leftwards else value >> count)
        typed = self.common_type(value)
        if (
            not typed
            and (counted := self.common_type(count))
            and self.holding(counted, value) is counted
        ):
            typed = counted
        dtype, build = typed or INT64, self.builder
        bits, last = self.convert(value, dtype), 8 * dtype.size - 1
        not_negative = self.truth(self.apply(primitives.MORE_EQUAL, "<<", count, 0))
        not_too_far = self.truth(self.apply(primitives.LESS_EQUAL, "<<", count, last))
        in_range = self.cast(self.apply(primitives.AND, "<<", not_negative, not_too_far), BOOL)
        steps = self.cast(count, dtype)
        if dtype.signed and not leftwards:
            steps = build.apply(primitives.SELECT, in_range, steps, constant(dtype, last))
            result = build.apply(primitive, bits, steps)
        else:
            shifted = build.apply(primitive, bits, steps)
            result = build.apply(primitives.SELECT, in_range, shifted, constant(dtype, 0))
        return result if typed else Weak(result)

    def constant_power(self, base: Number, exponent: Number) -> Number | None:
        """`base ** exponent` by folding, a root or products. None where it needs more."""
        if not isinstance(exponent, Literal):
            return None
        small = abs(exponent) <= _MAX_EXPONENT
        if isinstance(base, Literal):
            try:
                return checked_literal((base if small else float(base)) ** exponent)
            except ZeroDivisionError:
                raise Misuse("division by zero; write inf") from None
            except OverflowError:
                raise Misuse("this power is too large for any type") from None
        if abs(exponent) == 0.5:
            root = self.builder.apply(primitives.SQRT, self.as_float(base))
            return root if exponent > 0 else self.divide(1.0, root)
        if not small or exponent != math.floor(exponent):
            return None
        if isinstance(exponent, float) or exponent < 0:
            base = self.apply(primitives.MULTIPLY, "**", base, 1.0)
        if exponent == 0:
            return 1.0 if kind_of(base) is Kind.FLOAT else 1
        result = base
        for bit in f"{int(abs(exponent)):b}"[1:]:
            result = self.apply(primitives.MULTIPLY, "**", result, result)
            if bit == "1":
                result = self.apply(primitives.MULTIPLY, "**", result, base)
        return self.divide(1.0, result) if exponent < 0 else result
