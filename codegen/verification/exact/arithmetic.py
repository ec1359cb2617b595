"""What each pure primitive and each reduction means, in high precision."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from mpmath import mp

from ...dtypes import DType, Kind
from ...ir import primitives
from ...ir.nodes import Reducer
from ...ir.primitives import Primitive
from ..floats import Exact, format_of
from .numbers import Doubt, Number, converted, doubt_among, real, rounded

# A sum adds blocks of 8 plainly, and then compensates.
_SUM_EPSILONS = 8


def _sign_alone(value: Exact) -> np.float64:
    """All that matters of an operand, where another one or the result is zero or not finite."""
    return np.float64(value if isinstance(value, float) else mp.sign(value))


def _rounding(
    exact: Callable[..., Exact], plain: Callable[..., float], spread: Callable[..., float]
) -> Callable[..., Number]:
    """`plain` settles special values, and `spread` says what the operands' errors amount to."""

    def operation(dtype: DType, *operands: Number) -> Number:
        values, result = [operand.value for operand in operands], None
        if all(operand.is_finite for operand in operands):
            result = exact(*values)
        if result is None or result == 0:
            with np.errstate(all="ignore"):
                result = float(plain(*map(_sign_alone, values)))
        if not any(operand.error for operand in operands):
            return rounded(result, 0.0, dtype)
        if not all(number.is_finite for number in (*operands, Number(result))):
            is_unsure = any(0 < operand.error >= operand.size for operand in operands)
            return Number(result, 0.0, Doubt.ROUNDING if is_unsure else None)
        return rounded(result, spread(abs(float(result)), *operands), dtype)

    return operation


def _product_spread(a: Number, b: Number) -> float:
    return (a.error and a.error * (b.size + b.error)) + (b.error and b.error * a.size)


def _quotient_spread(size: float, a: Number, b: Number) -> float:
    return (a.error + size * b.error) / (b.size - b.error) if b.size > b.error else math.inf


def _root_spread(size: float, a: Number) -> float:
    return a.error / (size + math.sqrt(a.size - a.error)) if a.size >= a.error else math.inf


def _whole(direction: Callable[[Exact], Exact]) -> Callable[[DType, Number], Number]:
    def operation(dtype: DType, a: Number) -> Number:
        if not a.is_finite:
            return a
        result = real(direction(a.value)) or math.copysign(0.0, _sign_alone(a.value))
        if a.error and direction(a.value - a.error) != direction(a.value + a.error):
            return Number(result, a.error + 1, Doubt.ROUNDING)
        return Number(result)

    return operation


def _are_close(a: Number, b: Number) -> bool:
    slack = a.error + b.error
    return bool(slack and a is not b and abs(a.value - b.value) <= slack)


def _compare(holds: Callable[..., float], dtype: DType, a: Number, b: Number) -> Number:
    return Number(holds(a.value, b.value), 0.0, Doubt.ROUNDING if _are_close(a, b) else None)


def _choose(prefers: Callable[..., bool], dtype: DType, a: Number, b: Number) -> Number:
    chosen = a if prefers(a.value, b.value) else b
    return Number(chosen.value, max(a.error, b.error)) if _are_close(a, b) else chosen


def _fma(a: Exact, b: Exact, c: Exact) -> Exact:
    return mp.fadd(mp.fmul(a, b, prec=4 * mp.prec), c, exact=True)


_ON_FLOATS: dict[Primitive, Callable[..., Number]] = {
    # Sums are exact, or a tiny term would vanish here just as it does in the kernel.
    primitives.ADD: _rounding(
        partial(mp.fadd, exact=True), operator.add, lambda _, a, b: a.error + b.error
    ),
    primitives.SUBTRACT: _rounding(
        partial(mp.fsub, exact=True), operator.sub, lambda _, a, b: a.error + b.error
    ),
    primitives.MULTIPLY: _rounding(mp.fmul, operator.mul, lambda _, a, b: _product_spread(a, b)),
    primitives.FMA: _rounding(
        _fma, lambda a, b, c: a * b + c, lambda _, a, b, c: _product_spread(a, b) + c.error
    ),
    primitives.DIVIDE: _rounding(
        lambda a, b: mp.fdiv(a, b) if b else None, operator.truediv, _quotient_spread
    ),
    primitives.SQRT: _rounding(lambda a: mp.sqrt(a) if a > 0 else None, np.sqrt, _root_spread),
    primitives.NEGATE: lambda _, a: Number(negated(a.value), a.error),
    primitives.ABS: lambda _, a: Number(with_sign(a.value, negative=False), a.error),
    primitives.LESSER: partial(_choose, operator.lt),
    primitives.GREATER: partial(_choose, operator.gt),
    primitives.FLOOR: _whole(mp.floor),
    primitives.CEIL: _whole(mp.ceil),
    primitives.TRUNC: _whole(lambda x: mp.floor(x) if x > 0 else mp.ceil(x)),
    primitives.ROUND: _whole(mp.nint),
}

_ON_INTEGERS: dict[Primitive, Callable[..., float]] = {
    primitives.FMA: lambda a, b, c: a * b + c,
    primitives.QUOTIENT: lambda a, b: b and abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1),
    primitives.SHIFT_LEFT: lambda a, count: a << count % 64,
    primitives.SHIFT_RIGHT: lambda a, count: a >> count % 64,
}


def negated(value: Exact) -> Exact:
    return -value if isinstance(value, float) else mp.fneg(value, exact=True)


def is_negative(value: Exact) -> bool:
    return math.copysign(1, _sign_alone(value)) < 0


def with_sign(value: Exact, negative: bool) -> Exact:
    return value if is_negative(value) == negative else negated(value)


def apply(primitive: Primitive, operand_type: DType, dtype: DType, *operands: Number) -> Number:
    if primitive is primitives.SELECT:
        condition, chosen, other = operands
        return (chosen if condition.value else other).doubting(condition.doubt)
    if primitive is primitives.CAST:
        return converted(operands[0], dtype)
    if primitive in (primitives.AND, primitives.OR) and dtype.kind is Kind.BOOL:
        for operand in operands:
            if operand == Number(primitive is primitives.OR):
                return operand
    if operand_type.kind is not Kind.FLOAT:
        function = _ON_INTEGERS.get(primitive) or primitive.fold
        assert function
        result = Number(dtype.represent(function(*(operand.value for operand in operands))))
    elif dtype.kind is Kind.BOOL:
        assert primitive.fold
        result = _compare(primitive.fold, dtype, *operands)
    else:
        result = _ON_FLOATS[primitive](dtype, *operands)
    return result.doubting(doubt_among(operands))


def reduce(reducer: Reducer, dtype: DType, row: Sequence[Number]) -> Number:
    """An extreme needs at least one element."""
    values = [number.value for number in row]
    if reducer is Reducer.ANY:
        result = Number(any(values))
    elif reducer not in (Reducer.SUM, Reducer.PRODUCT):
        result = _extreme(reducer, row)
    elif dtype.kind is not Kind.FLOAT:
        result = Number(dtype.represent((sum if reducer is Reducer.SUM else math.prod)(values)))
    elif reducer is Reducer.SUM:
        result = total(row, _SUM_EPSILONS, dtype)
    else:
        result = _product(row, dtype)
    return result.doubting(doubt_among(row))


def total(terms: Sequence[Number], epsilons: float, dtype: DType) -> Number:
    """Added in any order, which costs at most this many epsilons of the sum of the sizes."""
    form, sizes = format_of(dtype.name), sum(term.size for term in terms if term.is_finite)
    doubt = Doubt.RANGE if sizes > form.largest else None
    if special := [term.value for term in terms if not term.is_finite]:
        return Number(sum(special), 0.0, doubt)
    value = mp.zero
    for term in terms:
        value = mp.fadd(value, term.value, exact=True)
    error = sum(term.error for term in terms) + epsilons * form.epsilon * sizes * (len(terms) > 1)
    return rounded(value, error, dtype).doubting(doubt)


def _product(row: Sequence[Number], dtype: DType) -> Number:
    form, result = format_of(dtype.name), Number(mp.one)
    for number in row:
        result = _ON_FLOATS[primitives.MULTIPLY](dtype, result, number)
    sizes = [number.size for number in row if number.is_finite and number.value]
    in_range = (
        math.prod(size for size in sizes if size > 1) < form.largest
        and math.prod(size for size in sizes if size < 1) > form.smallest_normal
    )
    # In another order, other products are inexact.
    slack = len(row) * form.epsilon * result.size if result.is_finite else 0.0
    return Number(result.value, result.error + slack, None if in_range else Doubt.RANGE)


def _extreme(reducer: Reducer, row: Sequence[Number]) -> Number:
    wants_place = reducer in (Reducer.ARGMAX, Reducer.ARGMIN)

    def rank(place: int) -> tuple[Exact, bool]:
        value = row[place].value
        return value, not (wants_place or is_negative(value))

    places = range(len(row))
    best = max if reducer in (Reducer.MAX, Reducer.ARGMAX) else min
    place = next((k for k in places if row[k].value != row[k].value), None)
    place = best(places, key=rank) if place is None else place
    rivals = [number for number in row if _are_close(number, row[place])]
    if wants_place:
        return Number(place, 0.0, Doubt.ROUNDING if rivals else None)
    return Number(row[place].value, max(number.error for number in (row[place], *rivals)))
