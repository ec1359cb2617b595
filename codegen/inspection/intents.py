"""What a kernel's source entitles its machine code to. For an op, that is read from its IR."""

from __future__ import annotations

import re
import struct
from dataclasses import dataclass

from ..dtypes import ARRAY_DTYPES, FLOAT32, FLOAT64, OPAQUE, SIGNED, UNSIGNED, DType
from ..emit.bodies import struct_name
from ..ir import primitives
from ..ir.nodes import Apply, walk
from ..ir.op import Kernel, Op, resolved_dtypes
from ..passes.hoist import hoist
from ..schema.model import OpKind

# By the names that they have in a symbol.
_CPP_DTYPES = {dtype.cpp: dtype for dtype in ARRAY_DTYPES} | {
    "unsigned char": UNSIGNED[1],
    "signed char": SIGNED[1],
    "short": SIGNED[2],
    "int": SIGNED[4],
    "long": SIGNED[struct.calcsize("l")],
    "long long": SIGNED[8],
}


@dataclass(frozen=True)
class Intent:
    # The inputs that a contiguous kernel reads in packs, and its outputs.
    inputs: tuple[DType, ...] = ()
    outputs: tuple[DType, ...] = ()
    uses_float64: bool = False
    divides_integers: bool = False
    branches_on_arguments: bool = False


def is_contiguous(name: str) -> bool:
    """Whether the kernel of this name is one that serves aligned, dense arrays."""
    return re.match(r"\w+_(wide|moving)\b|transpose_", name) is not None


def has_hot_path(name: str) -> bool:
    """Whether what one of its threads runs is the same for any large, contiguous array."""
    return is_contiguous(name) and not name.startswith(("rowwise_", "indexed_moving"))


def kernel_named(op: Op, name: str) -> Kernel:
    (kernel,) = (kernel for kernel in op.kernels if f"<{struct_name(kernel)}>" in name)
    return kernel


def intent_of_body(op: Op, kernel: Kernel) -> Intent:
    split = hoist(kernel.function)
    element, uniforms = split.element, set(split.setup.body.yields)
    dtypes = resolved_dtypes(kernel.variables)
    storage = [dtypes[operand.dtype] for operand in op.operands]
    # An indexed body makes its own loads.
    indexed = op.entry.kind is OpKind.INDEXED
    packed = [o for o in op.operands if not o.per_row and (indexed or not o.subscripts)]
    statements = list(walk(element.body))
    applied = [statement for statement in statements if isinstance(statement, Apply)]
    return Intent(
        inputs=tuple(dtypes[o.dtype] for o in packed if not o.role.writes and not indexed),
        outputs=tuple(dtypes[o.dtype] for o in packed if o.role.writes),
        uses_float64=FLOAT64 in storage or any(map(_casts_to_float64, applied)),
        divides_integers=any(statement.primitive is primitives.QUOTIENT for statement in applied),
        branches_on_arguments=any(s.blocks and s.operands[0] in uniforms for s in statements),
    )


def _casts_to_float64(statement: Apply) -> bool:
    """A float64 that came about in any other way is the fault that the audit looks for."""
    if statement.primitive is primitives.ROUND_TO_NARROW:
        return _needs_float64_to_round(statement.operands[0].type)
    is_cast = statement.primitive in (primitives.CAST, primitives.BITCAST)
    return is_cast and statement.results[0].type is FLOAT64


def _needs_float64_to_round(source: DType) -> bool:
    """A value that float32 cannot hold reaches a narrow float through float64, to round once."""
    return source.float_type is not FLOAT32


def intent_of_service(name: str) -> Intent:
    """The shared copy, cast and fill kernels have no IR, but their names give their types."""
    if found := re.search(r"Cast<([\w ]+), ([\w ]+)>", name):
        target, source = _CPP_DTYPES[found[1]], _CPP_DTYPES[found[2]]
        widens = FLOAT64 in (source, target) or (
            target.is_narrow and _needs_float64_to_round(source)
        )
        return Intent((source,), (target,), uses_float64=widens)
    if found := re.search(r"(Fill|Move|transpose_\w+)<(\d)", name):
        moved = (OPAQUE[int(found[2])],)
        return Intent(() if found[1] == "Fill" else moved, moved)
    return Intent(uses_float64=name.startswith("add_terms"))
