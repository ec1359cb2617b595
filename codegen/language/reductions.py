"""The functions that run across a row."""

from __future__ import annotations

from ..diagnostics import Location
from ..dtypes import BOOL, INT64, UNSIGNED, DType, Kind
from ..ir import primitives
from ..ir.builder import TRUE
from ..ir.nodes import Reducer, Reduction, Value
from .arithmetic import Arithmetic, kind_of, number
from .values import Number, Weak

_REDUCERS = {
    "sum": Reducer.SUM,
    "prod": Reducer.PRODUCT,
    "max": Reducer.MAX,
    "min": Reducer.MIN,
    "argmax": Reducer.ARGMAX,
    "argmin": Reducer.ARGMIN,
}
REDUCTIONS = (*_REDUCERS, "mean", "any", "all")


def row_length(arithmetic: Arithmetic) -> Weak:
    return Weak(arithmetic.builder.apply(primitives.ROW_LENGTH, type=INT64))


def reduce(arithmetic: Arithmetic, name: str, operand: object, written_at: Location) -> Number:
    def across(reducer: Reducer, element: Value, result: DType | None = None) -> Value:
        detail, dtype = Reduction(reducer, written_at), result or element.type
        return arithmetic.builder.apply(primitives.REDUCE, element, TRUE, type=dtype, detail=detail)

    value = number(operand)
    is_bool = kind_of(value) is Kind.BOOL
    if name == "mean":
        return arithmetic.divide(
            across(Reducer.SUM, arithmetic.as_float(value)), row_length(arithmetic)
        )
    if name == "any" or (name == "max" and is_bool):
        return across(Reducer.ANY, arithmetic.cast(value, BOOL))
    if name == "all" or (name == "min" and is_bool):
        is_false = arithmetic.invert(arithmetic.cast(value, BOOL))
        return arithmetic.invert(across(Reducer.ANY, arithmetic.cast(is_false, BOOL)))

    reducer, typed = _REDUCERS[name], arithmetic.common_type(value)
    if reducer in (Reducer.ARGMAX, Reducer.ARGMIN):
        if is_bool:
            # True becomes the greatest byte, at which a search can stop.
            byte = arithmetic.cast(value, UNSIGNED[1])
            return across(reducer, arithmetic.builder.apply(primitives.NEGATE, byte), INT64)
        return across(reducer, arithmetic.cast(value, typed or INT64), INT64)
    if kind_of(value) is not Kind.FLOAT and reducer in (Reducer.SUM, Reducer.PRODUCT):
        # A row's integers add up in 64 bits, whatever their own width.
        return across(reducer, arithmetic.cast(value, INT64))
    result = across(reducer, arithmetic.cast(value, typed or INT64))
    return result if typed else Weak(result)
