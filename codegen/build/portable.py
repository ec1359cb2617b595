"""A library for other machines: it has every CPU ISA, and its gradients built ahead."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from opsmith.snapshot import Snapshot

from ..cuda.compiler import requested_nvcc
from ..derivatives import derived_ops
from ..ir.op import Op
from ..language.library import Watcher, compile_schema
from ..stubs import render_stub
from .library import LIBRARY, Project, library_project, locked
from .toolchain import Toolchain

SECOND_ORDER = 2
STUB = "library.pyi"


def portable_project(ops: Sequence[Op], order: int, cuda: bool) -> Project:
    """`order` is that of the highest derivatives to include."""
    toolchain, every_op = Toolchain.find(), [*ops, *(derived_ops(ops, order) if order else ())]
    # An edit to an op recompiles its derivatives anyway, so they may as well share a file.
    nvcc, bundled = requested_nvcc(cuda), order > 0
    project = library_project(every_op, toolchain, toolchain.isas, nvcc, bundled=bundled)
    project.files[STUB] = render_stub(ops)
    return project


def build_portable(
    snapshot: Snapshot,
    folder: Path,
    order: int,
    cuda: bool,
    show_progress: bool,
    watch: Watcher = iter,
) -> Path:
    with snapshot.in_use() as schema:
        project = portable_project(compile_schema(schema, watch=watch), order, cuda)
    with locked(folder):
        project.build(folder, show_progress)
    return folder / LIBRARY
