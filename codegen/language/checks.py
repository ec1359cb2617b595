"""Checks on data, which a kernel reports and the call then raises."""

from __future__ import annotations

from ..dtypes import BODY_DTYPES, INT64
from ..ir import primitives
from ..ir.builder import constant
from ..ir.nodes import Block, Check, Value
from .arithmetic import Arithmetic


def expect(arithmetic: Arithmetic, holds: Value, check: Check, *index_and_size: Value) -> None:
    with arithmetic.builder.inside() as failure:
        report(arithmetic, check, *index_and_size)
    arithmetic.builder.branch(holds, Block(), failure)


def within(arithmetic: Arithmetic, index: Value, size: Value) -> Value:
    """`0 <= index < size`, in one comparison."""
    unsigned = (arithmetic.cast(value, BODY_DTYPES["uint64"]) for value in (index, size))
    return arithmetic.builder.apply(primitives.LESS, *unsigned)


def report(arithmetic: Arithmetic, check: Check, *index_and_size: Value) -> None:
    operands = index_and_size or (constant(INT64, 0),) * 2
    arithmetic.builder.effect(primitives.REPORT, *operands, detail=check)
