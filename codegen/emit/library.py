"""Renders the source files of a library."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..collector import collector_paused
from ..ir.op import Flag, Op
from ..ir.routes import steps_of
from ..schema.model import OpKind
from .bodies import Bodies, struct_name
from .cuda_traits import traits_of
from .dispatch import call_arguments
from .rules import RulePrinter
from .table import table_of
from .templates import render
from .wrapping import wrapped

# In the order of opsmith_isa.
ISA_NAMES = ("baseline", "avx2", "avx512", "neon")


@dataclass(frozen=True)
class OpSources:
    op: Op
    # Names the op's files and symbols.
    slug: str
    fingerprint: str
    table: str
    # None where the op has no kernels of its own for that device.
    cpu: str | None
    cuda: str | None

    @property
    def family(self) -> str:
        """The name of the op that it is, or is derived from."""
        return steps_of(self.op.entry.signature.name)[1]

    def files(self) -> dict[str, str]:
        named = {
            f"ops/{self.slug}.cpp": self.table,
            f"cpu/{self.slug}.cpp": self.cpu,
            f"cuda/{self.slug}.cu": self.cuda,
        }
        return {path: text for path, text in named.items() if text is not None}


@dataclass(frozen=True)
class LibrarySources:
    ops: tuple[OpSources, ...]

    def files(self) -> dict[str, str]:
        files = {"library.cpp": render("library.cpp", slugs=[op.slug for op in self.ops])}
        for op in self.ops:
            files |= op.files()
        return files


@collector_paused()
def render_library(ops: Sequence[Op], isas: Sequence[str]) -> LibrarySources:
    return LibrarySources(tuple(_render_op(op, isas) for op in ops))


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def _slug(full_name: str) -> str:
    """Distinct for distinct ops, even on a file system that ignores case."""
    if re.fullmatch(r"[a-z][a-z0-9_]{0,63}(?<!_[0-9a-f]{6})", full_name):
        return full_name
    words = re.findall(r"[a-z0-9]+", full_name[:64].lower())
    return "_".join([*words, _digest(full_name, 6)])


def _render_op(op: Op, isas: Sequence[str]) -> OpSources:
    entry, bodies, slug = op.entry, Bodies(op), _slug(op.entry.signature.full_name)
    variants = [struct_name(kernel) for kernel in op.variants]
    hand_written = entry.kind is OpKind.DISPATCH
    devices = [*entry.sources] if hand_written else ["cpu", "cuda"] if variants else []
    calls = {struct_name(k): call_arguments(op, k) for k in op.kernels if hand_written}
    scalar = [] if hand_written else bodies.scalar
    layout = [replace(operand, view=None) for operand in op.operands]
    texts = [source.content for source in entry.sources.values()]
    dtypes = [variable.dtypes for variable in entry.variables]
    identity = (slug, layout, op.flags, dtypes, variants, scalar, [*bodies.checks], calls, texts)
    fingerprint = _digest(repr(identity), 16)
    context = {
        "op": op,
        "name": entry.signature.full_name,
        "slug": slug,
        "fingerprint": fingerprint,
        "kind": entry.kind.value,
        "variants": variants,
        "moved_dtypes": dtypes[0] if Flag.MOVES_BITS in op.flags else (),
        "bodies": bodies,
        "owns_stores": Flag.OWNS_STORES in op.flags,
        "input_count": len(op.inputs),
        "row_operands": _row_operands(op),
        "dispatch_calls": calls,
    }
    table = render(
        "op.cpp",
        table=table_of(op),
        functions=RulePrinter(op).functions(),
        checks=list(bodies.checks),
        cost=max((body.cost for body in scalar), default=0),
        isas={isa: "cpu" in devices and isa in isas for isa in ISA_NAMES},
        **context,
    )
    cpu = render(f"cpu_{entry.kind.value}.cpp", **context) if "cpu" in devices else None
    cuda = render("cuda_op.cu", traits=traits_of(op), **context) if "cuda" in devices else None
    if not hand_written:
        cpu, cuda = cpu and wrapped(cpu), cuda and wrapped(cuda)
    return OpSources(op, slug, fingerprint, wrapped(table), cpu, cuda)


def _row_operands(op: Op) -> dict[str, list[int]]:
    """The numbers of a rowwise op's operands, under the names that its struct gives them."""
    groups: dict[str, list[int]] = {
        name: [] for name in ("ElementInputs", "RowInputs", "ElementOutputs", "RowOutputs")
    }
    for number, operand in enumerate(op.operands):
        if not operand.subscripts:
            level = "Row" if operand.per_row else "Element"
            groups[level + ("Outputs" if operand.role.writes else "Inputs")].append(number)
    return groups
