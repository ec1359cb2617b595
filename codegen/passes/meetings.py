"""Which positions of an indexed body may write to one place, and whether their order matters."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from ..dtypes import Kind
from ..ir import primitives
from ..ir.nodes import Apply, Const, Function, Update, Value, applications, defined_in, walk
from ..ir.op import Op
from .steering import operand_of, subscripts_of

# Times a coordinate, a larger factor might wrap round to the same subscript.
_LARGEST_FACTOR = 1 << 16


class _Formula(NamedTuple):
    """It gives each value of a coordinate a subscript of its own."""

    coordinate: int
    factor: float = 1
    steps: tuple[Hashable, ...] = ()


def _writes(function: Function) -> list[list[Apply]]:
    """Grouped by their operands."""
    groups = defaultdict(list)
    for write in applications(function.body, primitives.STORE, primitives.UPDATE):
        groups[operand_of(write)].append(write)
    return list(groups.values())


def separating_coordinates(function: Function) -> set[int]:
    """Those in which positions that differ never meet, since each output has a subscript that
    tells them apart. What all positions share must have been hoisted."""
    local = set(defined_in(function.body))
    formulas: dict[Value, _Formula] = {}
    for step in (s for s in walk(function.body) if isinstance(s, Apply) and s.results):
        if step.primitive is primitives.COORDINATE:
            formulas[step.results[0]] = _Formula(operand_of(step))
        elif step.primitive in (primitives.ADD, primitives.SUBTRACT, primitives.MULTIPLY):
            for side, (moving, fixed) in enumerate((step.operands, step.operands[::-1])):
                if moving not in formulas or fixed in local:
                    continue
                coordinate, factor, steps = formulas[moving]
                if step.primitive is primitives.MULTIPLY:
                    factor *= abs(fixed.value or 0) if isinstance(fixed, Const) else 0
                if 0 < factor < _LARGEST_FACTOR:
                    steps += (step.primitive, side, fixed)
                    formulas[step.results[0]] = _Formula(coordinate, factor, steps)

    def told_apart(writes: list[Apply]) -> set[int]:
        columns = zip(*map(subscripts_of, writes), strict=True)
        used = [set(map(formulas.get, column)) for column in columns]
        return {f.coordinate for found in used if len(found) == 1 for f in found if f}

    found = list(map(told_apart, _writes(function)))
    return set.intersection(*found) if found else set()


def writes_commute(op: Op, function: Function) -> bool:
    """Whether positions that meet may run in any order. A gradient's terms have none to keep."""

    def commute(writes: list[Apply]) -> bool:
        details = {write.detail for write in writes}
        detail = details.pop()
        assert isinstance(detail, tuple)
        number, dtype, update = detail
        is_gradient = op.entry.results[op.operands[number].source].gradient_of is not None
        rounds = update is Update.ADD and dtype.kind is Kind.FLOAT
        return not details and update is not None and (is_gradient or not rounds)

    return all(map(commute, _writes(function)))
