"""Loads from other places along the row, in a rowwise body."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from ..dtypes import INT64, DType
from ..ir import primitives
from ..ir.nodes import Check, Value, Var
from ..ir.op import Operand
from ..schema.model import DTypeSource
from .accesses import operand_number
from .arithmetic import Arithmetic
from .checks import expect, within
from .subscripts import Subscripted, counts_from_end
from .syntax import Misuse


def row_items(
    elements: Mapping[Var, Operand], operands: list[Operand], dtypes: Mapping[DTypeSource, DType]
) -> dict[Var, Subscripted]:
    """For each element that the body is given, the row that it belongs to."""

    def read(row: Operand, arithmetic: Arithmetic, subscripts: tuple[object, ...]) -> Value:
        if len(subscripts) != 1:
            raise Misuse("a row takes one index, which counts through all of its dims")
        build, dtype = arithmetic.builder, dtypes[row.dtype]
        index = arithmetic.convert(arithmetic.integer(subscripts[0], "an index"), INT64)
        length = build.apply(primitives.ROW_LENGTH, type=INT64)
        if counts_from_end(subscripts[0]):
            index = build.apply(primitives.ADD, length, index)
        check = Check("INDEX_ERROR", f"a row of '{row.name}'", bounds=True)
        expect(arithmetic, within(arithmetic, index, length), check, index, length)
        number = operand_number(operands, replace(row, subscripts=1))
        return build.apply(primitives.ROW_ITEM, index, type=dtype.compute, detail=(number, dtype))

    return {
        element: Subscripted(f"a row of '{operand.name}'", partial(read, operand))
        for element, operand in elements.items()
        if not operand.per_row
    }
