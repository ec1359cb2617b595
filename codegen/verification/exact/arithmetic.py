"""Carries out each pure primitive and each reduction, in high precision."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
from mpmath import mp

from ...dtypes import DType, Kind
from ...ir import primitives
from ...ir.meanings import Chosen, Rounded, Signed, Whole
from ...ir.nodes import Reducer
from ...ir.primitives import Primitive
from ..floats import Exact, format_of
from .numbers import Doubt, Number, converted, doubt_among, real, rounded

# A sum adds blocks of 8 plainly, and then compensates.
_SUM_EPSILONS = 8


def _sign_alone(value: Exact) -> np.float64:
    """All that matters of an operand, where another one or the result is zero or not finite."""
    return np.float64(value if isinstance(value, float) else mp.sign(value))


def _round_once(meaning: Rounded, dtype: DType, operands: Sequence[Number]) -> Number:
    values, result = [operand.value for operand in operands], None
    if all(operand.is_finite for operand in operands):
        result = meaning.exact(mp, *values)
    if result is None or result == 0:
        with np.errstate(all="ignore"):
            result = float(meaning.special(*map(_sign_alone, values)))
    if not any(operand.error for operand in operands):
        return rounded(result, 0.0, dtype)
    if not all(number.is_finite for number in (*operands, Number(result))):
        is_unsure = any(0 < operand.error >= operand.size for operand in operands)
        return Number(result, 0.0, Doubt.ROUNDING if is_unsure else None)
    return rounded(result, meaning.spread(abs(float(result)), *operands), dtype)


def _make_whole(meaning: Whole, a: Number) -> Number:
    if not a.is_finite:
        return a
    result = real(meaning.exact(mp, a.value)) or math.copysign(0.0, _sign_alone(a.value))
    if a.error and meaning.exact(mp, a.value - a.error) != meaning.exact(mp, a.value + a.error):
        return Number(result, a.error + 1, Doubt.ROUNDING)
    return Number(result)


def _are_close(a: Number, b: Number) -> bool:
    slack = a.error + b.error
    return bool(slack and a is not b and abs(a.value - b.value) <= slack)


def _compare(holds: Callable[..., float], a: Number, b: Number) -> Number:
    return Number(holds(a.value, b.value), 0.0, Doubt.ROUNDING if _are_close(a, b) else None)


def _on_floats(primitive: Primitive, dtype: DType, *operands: Number) -> Number:
    match meaning := primitive.on_floats:
        case Rounded():
            return _round_once(meaning, dtype, operands)
        case Whole():
            return _make_whole(meaning, *operands)
        case Signed():
            (a,) = operands
            return Number(with_sign(a.value, meaning.is_negative(is_negative(a.value))), a.error)
        case Chosen():
            a, b = operands
            chosen = a if meaning.prefers(a.value, b.value) else b
            return Number(chosen.value, max(a.error, b.error)) if _are_close(a, b) else chosen
    assert primitive.fold and dtype.kind is Kind.BOOL
    return _compare(primitive.fold, *operands)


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
        function = primitive.on_integers or primitive.fold
        assert function
        result = Number(dtype.represent(function(*(operand.value for operand in operands))))
    else:
        result = _on_floats(primitive, dtype, *operands)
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
        result = _on_floats(primitives.MULTIPLY, dtype, result, number)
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
