"""The length and the items of a tuple, or of a list of ints."""

from __future__ import annotations

from ..diagnostics import counted
from ..dtypes import BOOL, INT32, INT64
from ..ir import primitives
from ..ir.builder import constant
from ..ir.nodes import Check, Const, Table, is_from_scalars
from ..limits import spend
from .arithmetic import Arithmetic
from .checks import expect, within
from .syntax import Misuse
from .values import IntList, Literal, Number, Weak, describe


def length_of(arithmetic: Arithmetic, sequence: object) -> Number:
    if isinstance(sequence, IntList):
        length = arithmetic.builder.apply(primitives.LIST_LENGTH, type=INT64, detail=sequence.index)
        return Weak(length)
    if not isinstance(sequence, tuple):
        raise Misuse(f"len needs a tuple or a list of ints, but found {describe(sequence)}")
    return len(sequence)


def tuple_item(arithmetic: Arithmetic, items: tuple[object, ...], index: Number) -> object:
    if isinstance(index, int):
        if not -len(items) <= index < len(items):
            raise Misuse(f"index {index} is out of range for {describe(items)}")
        return items[index]
    spend(len(items) / 2)
    numbers = [item for item in items if isinstance(item, Literal | Const)]
    if not items or len(numbers) < len(items):
        raise Misuse("only a tuple of constant numbers can take an index that is not constant")
    dtype = arithmetic.common_type(*numbers) or INT64
    if dtype.size < INT32.size:
        dtype = INT32
    entries = [arithmetic.convert(item, dtype) for item in numbers]
    index = arithmetic.apply(primitives.GREATER, "[]", index, 0)
    index = arithmetic.apply(primitives.LESSER, "[]", index, len(items) - 1)
    table = Table(tuple(entry for entry in entries if isinstance(entry, Const)))
    position = arithmetic.cast(index, INT32)
    return arithmetic.builder.apply(primitives.LOOKUP, position, type=dtype, detail=table)


def list_item(arithmetic: Arithmetic, items: IntList, index: Number) -> Weak:
    build, position = arithmetic.builder, arithmetic.convert(index, INT64)
    if not is_from_scalars(position):
        raise Misuse(f"an index into {items.name} can depend only on scalar arguments")
    length = arithmetic.cast(length_of(arithmetic, items), INT64)
    from_end = build.apply(primitives.LESS, position, constant(INT64, 0))
    wrapped = build.apply(primitives.ADD, position, length)
    wrapped = build.apply(primitives.SELECT, from_end, wrapped, position)
    check = Check("INDEX_ERROR", items.name, bounds=True)
    expect(arithmetic, within(arithmetic, wrapped, length), check, position, length)
    return Weak(build.apply(primitives.LIST_ITEM, wrapped, type=INT64, detail=items.index))


def list_items(arithmetic: Arithmetic, items: IntList, count: int) -> tuple[Weak, ...]:
    fits = arithmetic.apply(primitives.EQUAL, "==", length_of(arithmetic, items), count)
    check = Check("VALUE_ERROR", f"{items.name} must have {counted(count, 'item')}")
    expect(arithmetic, arithmetic.cast(fits, BOOL), check)
    return tuple(list_item(arithmetic, items, index) for index in range(count))
