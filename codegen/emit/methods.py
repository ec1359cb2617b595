"""Prints the members, the constructor and the methods of one kernel's struct."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..dtypes import DType
from ..ir import primitives
from ..ir.nodes import (
    Check,
    Function,
    Loop,
    Var,
    cost,
    is_undefined,
)
from ..passes.mask import mask
from .names import Hints, Names
from .statements import Printer, type_of

# Loops run an unknown number of times; this stands in for it when work is shared among threads.
_PASSES_PER_LOOP = 4


@dataclass(frozen=True)
class Method:
    # C++ declarations. One that is not used has no name.
    parameters: list[str]
    lines: list[str]
    cost: int
    can_fault: bool

    def mentions(self, word: str) -> bool:
        return is_mentioned(self.lines, word)


class Struct:
    def __init__(
        self, setup: Function, hints: Hints, checks: Mapping[Check, int], simd: bool
    ) -> None:
        self.simd, self.lane_types = simd, list[DType]()
        self.members: dict[Var, str] = {}
        self._printer = functools.partial(Printer, hints=hints, checks=checks, members=self.members)
        printer, names = self._printer(setup), Names()
        for value in setup.body.yields:
            assert isinstance(value, Var)
            self.members[value] = names.new(printer.hint(value) or "uniform") + "_"
        self.setup = printer.lines([*self.members.values()], are_references=False)

    def method(
        self,
        function: Function,
        outputs: Sequence[str],
        is_hot: bool = True,
        given: str = "total",
        uniform: Sequence[Var] = (),
    ) -> Method:
        """`given` names the parameters that have no name of their own."""
        function = mask(function, uniform) if self.simd else function
        body, printer = function.body, self._printer(function)
        statements = printer.statements
        if is_hot and self.simd:
            self.lane_types += [r.type for s in statements for r in s.results if r.vector]
        parameters = [
            f"{type_of(value)} {printer.name(value, given)}"
            if value in printer.uses
            else type_of(value)
            for value in function.parameters
        ]
        targets = [printer.names.new(name) for name in outputs]
        for value, target in zip(body.yields, targets, strict=True):
            declared = type_of(Var(value.type, vector=self.simd)) + "&"
            parameters.append(declared if is_undefined(value) else f"{declared} {target}")
        applied = [statement.primitive for statement in printer.applied]
        can_fault = primitives.REPORT in applied
        parameters.append("opsmith_fault& fault" if can_fault else "opsmith_fault&")
        loops = sum(cost(s.body) for s in statements if isinstance(s, Loop))
        total = sum(primitive.cost for primitive in applied) + loops * _PASSES_PER_LOOP
        return Method(parameters, printer.lines(targets, are_references=True), total, can_fault)


def is_mentioned(lines: Sequence[str], word: str) -> bool:
    """Outside any string. No variable is given a name that a primitive's spelling has."""
    found = re.findall(rf'"(?:\\.|[^"\\])*"|\b{word}\b', "\n".join(lines))
    return word in found
