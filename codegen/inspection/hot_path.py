"""The instructions that one thread runs on full, aligned arrays of a typical value.

A branch on data goes where that value takes it, so neither rare cases nor shortcuts for NaNs count.
A branch on the launch, which is unknown, takes the side with the widest accesses, and of two alike
the shorter. No side is chosen that calls out of line, as division's slow path does, or that reports
a fault. A loop whose count is unknown runs once.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import NamedTuple

from ..dtypes import BFLOAT16, DType, Kind
from .disassembly import Instruction, MachineKernel
from .registers import Registers

TYPICAL_VALUE = 1.3

_JUMPS = ("BRA", "EXIT", "RET", "BRX")
_COLD = ("CALL", "ATOMG", "BPT")
# Ends the walk of a loop that the typical value would keep going.
_MOST_STEPS = 100_000


class _Prospect(NamedTuple):
    """Of the best way from an instruction to the kernel's end. Less is better."""

    cold_instructions: int
    narrowness: int
    length: int


def hot_path(kernel: MachineKernel, inputs: Sequence[DType]) -> list[Instruction]:
    registers, prospects = Registers(_typical_element(inputs)), _prospects(kernel)
    path: list[Instruction] = []
    position = 0
    while position < len(kernel.instructions) and len(path) < _MOST_STEPS:
        instruction = kernel.instructions[position]
        if instruction.opcode == "ATOMG":  # It reports a fault, as after dividing by zero.
            break
        path.append(instruction)
        registers.run(instruction)
        following, position = position + 1, _destination(kernel, position)
        if position != following:
            taken = registers.holds(*_conditions(instruction))
            if taken is None:
                taken = position > following and prospects[position] < prospects[following]
            position = position if taken else following
    return path


def _typical_element(inputs: Sequence[DType]) -> bytes:
    dtype = next((dtype for dtype in inputs if dtype.kind is Kind.FLOAT), None)
    if dtype is BFLOAT16:
        return struct.pack("<f", TYPICAL_VALUE)[2:]
    if dtype and dtype.size == 1:
        return b"\x3a" if dtype.name.endswith("e4m3fn") else b"\x3d"  # 1.25 is the nearest.
    return struct.pack({2: "<e", 4: "<f", 8: "<d"}[dtype.size], TYPICAL_VALUE) if dtype else b""


def _conditions(jump: Instruction) -> tuple[str, ...]:
    return (jump.guard, *jump.operands[:-1]) if jump.opcode == "BRA" else (jump.guard,)


def _destination(kernel: MachineKernel, position: int) -> int:
    """Where control goes if the instruction takes effect."""
    instruction = kernel.instructions[position]
    if instruction.opcode == "BRA":
        return kernel.labels[instruction.target]
    return len(kernel.instructions) if instruction.opcode in ("EXIT", "RET") else position + 1


def _prospects(kernel: MachineKernel) -> list[_Prospect]:
    """For each position, by forward jumps alone."""
    count, entered = len(kernel.instructions), set(kernel.labels.values())
    prospects = [_Prospect(0, 0, 0)] * (count + 1)
    # Only a block's widest access counts, so that several narrow ones never outweigh it.
    widest = 0
    for position in reversed(range(count)):
        instruction = kernel.instructions[position]
        if position + 1 in entered or instruction.opcode in _JUMPS:
            widest = 0
        ways = [prospects[position + 1]]
        if (destination := _destination(kernel, position)) > position:
            always = _conditions(instruction) == ("PT",)
            ways = [prospects[destination], *([] if always else ways)]
        cold, narrowness, length = min(ways)
        gain = max(instruction.array_bytes**2 - widest, 0)
        widest += gain
        prospects[position] = _Prospect(
            cold + (instruction.opcode in _COLD), narrowness - gain, length + 1
        )
    return prospects
