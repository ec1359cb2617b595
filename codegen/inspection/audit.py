"""Holds each kernel's machine code to what an expert would write. See docs/cuda-kernels.md."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..ir.op import Op
from ..schema.model import OpKind
from .disassembly import Instruction, MachineKernel, read_kernels
from .hot_path import hot_path
from .intents import (
    Intent,
    has_hot_path,
    intent_of_body,
    intent_of_service,
    is_contiguous,
    kernel_named,
)

# On paper, an H100 issues this many instructions for every 4 bytes at 85% of its bandwidth.
BUDGET = 35

_PACK_BYTES = 16
_FLOAT64 = re.compile(r"U?D(ADD|MUL|FMA|SETP|MNMX|MMA)\b|.*\.F64\b|MUFU\.\w+64H")
# No GPU has a divider. The routine that stands in for one begins by converting the divisor to a
# float, rounding up, which nothing else does.
_INTEGER_DIVISION = re.compile(r"U?I2FP?\..*\bRP\b")
# opsmith::cuda::convert, which a narrow kernel calls only for an operand of another dtype.
_CONVERSION = "_ZN7opsmith4cuda7convertI"


class Rule(enum.Enum):
    LOCAL_MEMORY = "spills or uses local memory"
    NARROW_ACCESS = "does not move whole 128-bit packs"
    INTEGER_DIVISION = "divides integers, though its body does not"
    FLOAT64 = "computes in float64, with no float64 operand or cast"


@dataclass(frozen=True)
class Audited:
    code: MachineKernel
    intent: Intent

    @cached_property
    def path(self) -> list[Instruction]:
        """The hot path. A kernel has none if the launch decides what its threads run."""
        return hot_path(self.code, self.intent.inputs) if has_hot_path(self.code.name) else []

    def access_bytes(self, stores: bool) -> list[int]:
        """Of each load or store on the hot path, or else in the whole kernel."""
        instructions = self.path or self.code.instructions
        return [
            step.array_bytes for step in instructions if step.array_bytes and step.stores == stores
        ]

    @property
    def _elements(self) -> float:
        return sum(self.access_bytes(stores=True)) / sum(d.size for d in self.intent.outputs)

    @property
    def per_element(self) -> float:
        return len(self.path) / max(self._elements, 1)

    @property
    def per_four_bytes(self) -> float:
        return 4 * len(self.path) / max(sum(step.array_bytes for step in self.path), 1)

    def broken_rules(self) -> Iterator[Rule]:
        spellings = {str(i) for i in self.code.instructions if _CONVERSION not in i.function}
        is_local = self.code.local_bytes or any(s[:3] in ("LDL", "STL") for s in spellings)
        if is_contiguous(self.code.name) and is_local:
            yield Rule.LOCAL_MEMORY
        if is_contiguous(self.code.name) and not self._moves_packs():
            yield Rule.NARROW_ACCESS
        if not self.intent.divides_integers and any(map(_INTEGER_DIVISION.match, spellings)):
            yield Rule.INTEGER_DIVISION
        if not self.intent.uses_float64 and any(map(_FLOAT64.match, spellings)):
            yield Rule.FLOAT64

    def _moves_packs(self) -> bool:
        """The largest dtype moves 128 bits at a time, and the others as many elements."""
        inputs, outputs = self.intent.inputs, self.intent.outputs
        lanes = _PACK_BYTES // max((dtype.size for dtype in (*inputs, *outputs)), default=1)
        loads, stores = ({lanes * dtype.size for dtype in dtypes} for dtypes in (inputs, outputs))
        loaded = self.access_bytes(stores=False)
        if not self.path:  # It has narrower accesses too, for the ends of rows.
            return loads <= set(loaded) and stores <= set(self.access_bytes(stores=True))
        # Where a body ignores one word of each 8-byte element, ptxas loads just the others.
        whole = self._elements * sum(dtype.size for dtype in inputs)
        drops_words = any(dtype.size == 8 for dtype in inputs) and sum(loaded) < whole
        # An input that the body ignores is never loaded.
        loads_packs = not inputs or set(loaded) <= loads or drops_words
        return loads_packs and set(self.access_bytes(stores=True)) == stores


def audit_object(binary: Path, op: Op | None) -> list[Audited]:
    """The kernels in an op's object file, in its dtypes' order, or with None in a service's."""
    return audit_kernels(read_kernels(binary), op)


def audit_kernels(found: Iterable[MachineKernel], op: Op | None) -> list[Audited]:
    kernels = sorted(found, key=lambda code: (not is_contiguous(code.name), code.name))
    if op is None:
        return [Audited(code, intent_of_service(code.name)) for code in kernels]
    if op.entry.kind is OpKind.DISPATCH:  # Its source is its author's to judge.
        return [Audited(code, Intent(uses_float64=True, divides_integers=True)) for code in kernels]
    return [
        Audited(code, intent)
        for kernel in op.kernels
        for intent in [intent_of_body(op, kernel)]
        for code in kernels
        if kernel_named(op, code.name) is kernel
    ]
