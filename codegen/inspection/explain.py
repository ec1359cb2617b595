"""`opsmith explain`: the CUDA source of ops, and what nvcc makes of it."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

from ..build.cuda_compiler import CudaCompiler, nvcc
from ..build.cuda_toolkit import choose_architectures, find_gpus, find_toolkit
from ..build.eviction import build_folder
from ..build.folder import runtime_files
from ..build.library import Project
from ..build.ninja import Graph, run_ninja
from ..cuda.modules import module_folder
from ..dtypes import ARRAY_DTYPES, DType
from ..emit.library import OpSources, render_library
from ..ir.op import Flag, Op
from ..schema.model import OpKind
from .audit import BUDGET, Audited, audit_object
from .disassembly import find_tool
from .hot_path import TYPICAL_VALUE
from .intents import kernel_named
from .tables import paragraph, table

# The budget is an H100's.
_DEFAULT_ARCHITECTURE = 90
_METHOD = (
    "Instructions are those of one thread of a contiguous kernel, addressing included, when every "
    f"element is {TYPICAL_VALUE}. Rare branches and the slow paths of division do not count. A "
    "branch on a scalar argument takes its shorter side, which gives a lower bound. "
    f"A kernel stays bound by memory up to about {BUDGET} instructions for every 4 bytes that it "
    "reads or writes; figures above that are bold. Rowwise, moving and hand-written kernels have "
    "no count, since the launch decides what their threads run."
)
_WITHOUT_KERNELS = {
    OpKind.FACTORY: "allocates",
    OpKind.POINTWISE: "runs on the copy kernels that all ops share",
    OpKind.COMPOSE: "calls other ops",
    OpKind.DISPATCH: "names no CUDA file",
}


class Explanation:
    """The sources are there at once. All else waits for nvcc, if any op has a kernel."""

    def __init__(self, ops: Sequence[Op]) -> None:
        rendered = render_library(ops, isas=()).ops
        self.sources = {
            sources.op.entry.signature.full_name: sources.cuda or _without_kernels(sources.op)
            for sources in rendered
        }
        self._own = [sources for sources in rendered if sources.cuda]
        self._copies = any(Flag.COPIES in op.flags for op in ops)

    @cached_property
    def _compiler(self) -> CudaCompiler | None:
        return _newest_compiler() if self._own or self._copies else None

    @cached_property
    def _audits(self) -> dict[str, list[Audited]]:
        return _compile_and_audit(self._compiler, self._own, self._copies) if self._compiler else {}

    @property
    def findings(self) -> list[str]:
        return [
            f"{name}: {kernel.code.name} {rule.value}."
            for name, kernels in self._audits.items()
            for kernel in kernels
            for rule in kernel.broken_rules()
        ]

    def paragraphs(self, summary: bool) -> Iterator[str]:
        if not self._compiler:
            return
        yield paragraph(f"For {self._compiler.target}. {_METHOD}")
        if summary:
            yield budget_table(self._own, self._audits)
        else:
            yield from (f"{name}\n\n{kernel_table(own)}" for name, own in self._audits.items())
        yield "\n".join(f"- {line}" for line in self.findings) or "Every kernel passes the audit."

    def as_json(self) -> dict[str, object]:
        kernels = [
            {
                "file": file,
                "name": kernel.code.name,
                "registers": kernel.code.registers,
                "spilled_bytes": kernel.code.local_bytes,
                "shared_bytes": kernel.code.shared_bytes,
                "instructions_per_element": kernel.per_element if kernel.path else None,
                "instructions_per_four_bytes": kernel.per_four_bytes if kernel.path else None,
            }
            for file, audited in self._audits.items()
            for kernel in audited
        ]
        return {
            "target": self._compiler and self._compiler.target,
            "sources": self.sources,
            "kernels": kernels,
            "findings": self.findings,
        }


def _without_kernels(op: Op) -> str:
    does = _WITHOUT_KERNELS[op.entry.kind]
    return f"// {op.entry.signature.full_name} has no kernel of its own: it {does}.\n"


def _newest_compiler() -> CudaCompiler:
    """For the newest architecture that a build would choose, where there is one."""
    for tool in ("cuobjdump", "nvdisasm"):  # Before the wait for nvcc.
        find_tool(tool)
    if os.environ.get("OPSMITH_CUDA_ARCHS", "").strip() or find_gpus():
        return nvcc([max(choose_architectures(find_toolkit()))])
    return nvcc([_DEFAULT_ARCHITECTURE])


def _compile_and_audit(
    compiler: CudaCompiler, own: Sequence[OpSources], services: bool
) -> dict[str, list[Audited]]:
    """By the name of the source file."""
    project = Project(runtime_files("include"), Graph())
    objects = compiler.add_module(project.graph, project.files, own, services)
    paths = {found[1]: path for path in objects if (found := re.match(r"objects/(.*\.cu)", path))}
    owners = {f"cuda/{sources.slug}.cu": sources.op for sources in own}
    folder = module_folder(compiler, "explained")
    with build_folder(folder), ThreadPoolExecutor() as pool:
        project.write(folder)
        run_ninja(folder, *paths.values())
        found_in = pool.map(
            lambda name: audit_object(folder / paths[name], owners.get(name)), paths
        )
        return dict(zip(paths, found_in, strict=True))


def kernel_table(kernels: Sequence[Audited]) -> str:
    def bits(kernel: Audited, stores: bool) -> str:
        return " ".join(str(8 * size) for size in sorted(set(kernel.access_bytes(stores)))) or "-"

    rows = [
        [
            re.sub(r"(?:Kernel<(\w+)>|(>)), \d+>$", r"\1\2>", kernel.code.name),
            *map(str, (kernel.code.registers, kernel.code.local_bytes, kernel.code.shared_bytes)),
            bits(kernel, stores=False),
            bits(kernel, stores=True),
            _count(kernel, kernel.per_element) if kernel.path else "-",
            _against_budget(kernel) if kernel.path else "-",
        ]
        for kernel in kernels
    ]
    header = ["Kernel", "Registers", "Spilled bytes", "Shared bytes", "Load bits", "Store bits"]
    return table([*header, "Per element", "Per 4 bytes"], rows)


def budget_table(own: Sequence[OpSources], audits: Mapping[str, Sequence[Audited]]) -> str:
    """Instructions for every 4 bytes, by op and dtype. Where several kernels serve, the worst."""
    rows: dict[str, list[tuple[DType, Audited]]] = {}
    for sources in own:
        op, counted = sources.op, [k for k in audits[f"cuda/{sources.slug}.cu"] if k.path]
        if not counted:
            continue
        choices = itertools.product(*(variable.dtypes for variable in op.entry.variables))
        rows[op.entry.signature.full_name] = [
            (choice[0], kernel)
            for choice, variant in zip(choices, op.variants, strict=True)
            for kernel in counted
            if kernel_named(op, kernel.code.name) is variant
        ]
    shared = [k for name in audits if name.startswith("services/") for k in audits[name] if k.path]
    for kernel in shared:
        (output,), name = kernel.intent.outputs, kernel.code.name
        family = re.findall(r"Cast|Move|Fill|transpose_\w+", name)[0].lower()
        rows.setdefault(f"shared {family}", []).extend(
            (dtype, kernel)
            for dtype in ARRAY_DTYPES
            if dtype is output or (family != "cast" and dtype.size == output.size)
        )

    def cell(entries: list[tuple[DType, Audited]], column: DType) -> str:
        kernels = [kernel for dtype, kernel in entries if dtype is column]
        return _against_budget(max(kernels, key=lambda k: k.per_four_bytes)) if kernels else "-"

    columns = [dtype for dtype in ARRAY_DTYPES if any(dtype in dict(row) for row in rows.values())]
    return table(
        ["Op", *(dtype.name for dtype in columns)],
        [[name, *(cell(entries, dtype) for dtype in columns)] for name, entries in rows.items()],
    )


def _count(kernel: Audited, instructions: float) -> str:
    return f"{'>= ' if kernel.intent.branches_on_arguments else ''}{instructions:.0f}"


def _against_budget(kernel: Audited) -> str:
    count = _count(kernel, kernel.per_four_bytes)
    return f"**{count}**" if round(kernel.per_four_bytes) > BUDGET else count
