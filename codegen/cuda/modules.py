"""Builds one op's CUDA kernels, or the device services, in the cache when they are first needed."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from pathlib import Path

from opsmith.cache import cache_root

from ..build.cache import publish
from ..build.cuda_compiler import CudaCompiler
from ..build.eviction import build_folder
from ..build.folder import runtime_files
from ..build.library import LIBRARY, Project
from ..build.ninja import BuildError, Graph
from ..build.selection import ops_named
from ..emit.library import OpSources, render_library


def load_module(compiler: CudaCompiler, wanted: tuple[Path, str, str] | None) -> ctypes.CDLL:
    """Opens the module of the op with this schema, name and fingerprint, or else the services."""
    ops = [_render(*wanted)] if wanted else []
    project = Project({}, Graph())
    objects = compiler.add_module(project.graph, project.files, ops, services=not ops)
    return link_and_load(compiler, project, objects, ops[0].fingerprint if ops else "services")


def module_folder(compiler: CudaCompiler, name: str) -> Path:
    return cache_root() / "cuda" / compiler.target / name


def link_and_load(
    compiler: CudaCompiler, project: Project, objects: Sequence[str], name: str
) -> ctypes.CDLL:
    command = compiler.toolchain.link_command()
    project.graph.link("link_module", command, objects, LIBRARY, *compiler.libraries)
    project.files |= runtime_files("include")
    folder = module_folder(compiler, name)
    with build_folder(folder):
        project.build(folder)
        return ctypes.CDLL(str(publish(folder)))


def _render(schema: Path, name: str, fingerprint: str) -> OpSources:
    for op in render_library(ops_named(schema, name), isas=()).ops:
        if op.fingerprint == fingerprint:
            return op
    raise BuildError(
        f"{name}(): cannot build its GPU kernels, since Opsmith or {schema} has changed "
        "since the library was built; load or build it again"
    )
