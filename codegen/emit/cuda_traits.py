"""What the CUDA kernels need to know about an op's operands, beyond their storage types."""

from __future__ import annotations

from dataclasses import dataclass

from ..ir import primitives
from ..ir.nodes import Const, Function, If, Loop, Value, applications, walk
from ..ir.op import Flag, Op, Role
from ..passes.reductions import EMPTY_ROW
from ..passes.steering import operand_of
from ..schema.model import Open


@dataclass(frozen=True)
class Traits:
    # Bit k stands for operand k. See Meaning in cuda/operands.cuh.
    indices: int
    moved_bits: int
    gradients: int
    # The only output, if each position owns one row of it. Otherwise -1.
    row_output: int
    # By operand, the input that it is a copy of, or -1. It is empty unless the body only copies.
    moved_from: tuple[int, ...]
    accumulates: bool
    # Whether an indexed body has any plain store, and whether it loads from what it writes to.
    stores: bool
    reads_outputs: bool
    # Whether a check can fail in a row that is not empty.
    checks_data: bool

    @property
    def moved_inputs(self) -> int:
        return sum(1 << k for k in {*self.moved_from} - {-1})


def traits_of(op: Op) -> Traits:
    bodies = [kernel.function.body for kernel in op.kernels]

    def having(dtype: Open) -> int:
        return sum(1 << k for k, operand in enumerate(op.operands) if operand.dtype is dtype)

    def accessed(primitive: primitives.Primitive) -> set[int]:
        return {operand_of(access) for body in bodies for access in applications(body, primitive)}

    outputs = {k: operand for k, operand in enumerate(op.operands) if operand.role.writes}
    rows = [k for k, o in outputs.items() if o.role is Role.OUTPUT and o.anchored]
    reads_outputs = not accessed(primitives.LOAD).isdisjoint(outputs)
    only_stores = not reads_outputs and not accessed(primitives.UPDATE)
    has_rows = only_stores and len(outputs) == len(rows) == 1 and outputs[rows[0]].subscripts == 1
    may_move = only_stores and Flag.HAS_LANES in op.flags
    moves = {_moved_from(op, kernel.function) for kernel in op.kernels if may_move}
    checks = {check.detail for body in bodies for check in applications(body, primitives.REPORT)}
    return Traits(
        indices=having(Open.ANY_INTEGER),
        moved_bits=having(Open.FIRST_VARIABLE) if Flag.MOVES_BITS in op.flags else 0,
        gradients=sum(1 << k for k, o in outputs.items() if op.entry.results[o.source].gradient_of),
        row_output=rows[0] if has_rows else -1,
        moved_from=moves.pop() if len(moves) == 1 else (),
        accumulates=Flag.ACCUMULATES in op.flags,
        stores=bool(accessed(primitives.STORE)),
        reads_outputs=reads_outputs,
        checks_data=bool(checks - {EMPTY_ROW}),
    )


def _moved_from(op: Op, function: Function) -> tuple[int, ...]:
    """Each output must take one input's elements, or zeros, and nothing else may look at those."""
    moving = [k for k, operand in enumerate(op.operands) if not operand.steers]
    if len({op.operands[k].dtype for k in moving}) != 1:
        return ()
    origins: dict[Value, int] = {}
    for load in applications(function.body, primitives.LOAD):
        if (number := operand_of(load)) in moving:
            if number in origins.values():
                return ()
            origins[load.results[0]] = number

    statements = list(walk(function.body))
    # Nested ones first. A failed check on a subscript gives 0 in place of the load.
    for branch in (s for s in reversed(statements) if isinstance(s, If)):
        for result, *sides in zip(branch.results, *(b.yields for b in branch.blocks), strict=True):
            if loaded := [side for side in sides if side in origins]:
                if len(loaded) != 1 or not any(map(_is_zero, sides)):
                    return ()
                origins[result] = origins[loaded[0]]

    sources = [-1] * len(op.operands)
    stores = list(applications(function.body, primitives.STORE))
    for store in stores:
        target, source = operand_of(store), origins.get(store.operands[0])
        if source is None or sources[target] not in (-1, source):
            return ()
        sources[target] = source
    yielded = [v for s in statements for block in s.blocks for v in block.yields if v in origins]
    used = [value for s in statements for value in s.operands if value in origins]
    loads = len({*origins.values()})
    only_moves = len(used) == len(stores) and len(yielded) == len(origins) - loads
    return tuple(sources) if only_moves and not any(isinstance(s, Loop) for s in statements) else ()


def _is_zero(value: Value) -> bool:
    return isinstance(value, Const) and repr(value.value) in ("0", "0.0", "False")
