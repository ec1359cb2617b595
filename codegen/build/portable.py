"""A library for other machines: it has every CPU ISA, and its gradients built ahead."""

from __future__ import annotations

from pathlib import Path

from opsmith.snapshot import Snapshot

from ..language.library import Watcher
from ..stubs import render_stub
from .cuda_compiler import requested_nvcc
from .folder import locked
from .library import STEM, Project, sources_project
from .parallel import Rendering, sources_of
from .toolchain import Toolchain

SECOND_ORDER = 2
STUB = "library.pyi"


def portable_project(schema: Path, order: int, cuda: bool, watch: Watcher, forks: bool) -> Project:
    """`order` is that of the highest derivatives to include."""
    toolchain = Toolchain.find()
    families = Rendering(schema, toolchain.isas, order, watch=watch).run(forks)
    sources = sources_of(families)
    # An edit to an op recompiles its derivatives anyway, so they may as well share a file.
    nvcc, bundled = requested_nvcc(cuda), order > 0
    project = sources_project(sources, toolchain, toolchain.isas, nvcc, bundled=bundled)
    project.files[STUB] = render_stub([own.op for own in sources.ops[: len(families)]])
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
        project = portable_project(schema, order, cuda, watch, forks=False)
    with locked(folder):
        project.build(folder, show_progress)
    return folder / Toolchain.find().library_file(STEM)
