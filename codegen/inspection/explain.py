"""`opsmith explain`: the CUDA source of ops, and what nvcc makes of it."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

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


def explain(ops: Sequence[Op], summary: bool) -> bool:
    """Prints the report, and says whether every kernel passes the audit."""
    rendered = render_library(ops, isas=()).ops
    own = [sources for sources in rendered if sources.cuda]
    if not summary:
        for sources in rendered:
            print(sources.cuda or _without_kernels(sources.op), flush=True)
    copies = any(Flag.COPIES in op.flags for op in ops)
    if not own and not copies:
        return True
    compiler = _compiler()
    audits = _compile_and_audit(compiler, own, copies)
    print(paragraph(f"For {compiler.target}. {_METHOD}"), end="\n\n")
    if summary:
        print(budget_table(own, audits))
    else:
        print(*(f"{name}\n\n{kernel_table(audits[name])}" for name in audits), sep="\n\n")
    findings = [
        f"- {name}: {kernel.code.name} {rule.value}."
        for name, kernels in audits.items()
        for kernel in kernels
        for rule in kernel.broken_rules()
    ]
    print("", *findings or ["Every kernel passes the audit."], sep="\n")
    return not findings


def _without_kernels(op: Op) -> str:
    does = _WITHOUT_KERNELS[op.entry.kind]
    return f"// {op.entry.signature.full_name} has no kernel of its own: it {does}.\n"


def _compiler() -> CudaCompiler:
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
