"""The built-in library's kernels for nvcc and for the host executor, each built in one go."""

import ctypes
import functools
import os
import re
import zlib
from dataclasses import replace
from pathlib import Path

from opsmith import ops
from opsmith.codegen.build.cuda_compiler import nvcc
from opsmith.codegen.build.library import Project
from opsmith.codegen.build.ninja import Graph
from opsmith.codegen.cuda.modules import link_and_load, module_folder
from opsmith.codegen.derivatives import derived_ops
from opsmith.codegen.dtypes import FLOAT32, DType
from opsmith.codegen.emit.library import OpSources, render_library
from opsmith.codegen.ir.op import Op
from opsmith.codegen.language.bodies import variable_choices
from opsmith.codegen.language.library import compile_schema
from opsmith.codegen.schema.model import Entry, OpKind
from opsmith.codegen.schema.reader import read_entries
from support.executor import SANITIZED, the_executor

ARCHITECTURE = 90
# Only these are compiled in every dtype and with their derivatives, unless the variable is set.
SAMPLE = {"add", "where", "exp", "log", "log1p", "tanh", "sigmoid", "softmax", "gather", "one_hot"}
EVERY_KERNEL = "OPSMITH_TEST_EVERY_KERNEL" in os.environ


@functools.cache
def built_in_entries() -> list[Entry]:
    return read_entries(ops._library._schema)


def sampled_dtypes(entry: Entry) -> list[DType]:
    """Most ops have one, by the luck of their name. A rowwise op has float32 as well."""
    name, dtypes = entry.signature.name, entry.variables[0].dtypes
    if EVERY_KERNEL or name in SAMPLE:
        return [*dtypes]
    drawn = dtypes[zlib.crc32(name.encode()) % len(dtypes)]
    return [d for d in dtypes if d is drawn or (d is FLOAT32 and entry.kind is OpKind.ROWWISE)]


def _in_sampled_dtypes(sources: OpSources) -> OpSources:
    """Its table has no kernels for the others, so none is compiled."""
    kept, choices = sampled_dtypes(sources.op.entry), iter(variable_choices(sources.op.entry))
    text, count = re.subn(
        r"cuda::\w+_kernels<.*>\(\)",
        lambda found: found[0] if next(choices)[0] in kept else "{}",
        sources.cuda,
    )
    assert count == len(sources.op.variants)
    return replace(sources, cuda=text)


def _by_slug(typed: list[Op]) -> dict[str, OpSources]:
    return {op.slug: op for op in render_library(typed, ()).ops if op.cuda}


@functools.cache
def rendered(schema: Path) -> dict[str, OpSources]:
    """The ops that have kernels of their own."""
    return _by_slug(compile_schema(schema))


def is_sampled(entry: Entry) -> bool:
    """The sanitizer watches how kernels reach memory, which is the same for most bodies."""
    return SANITIZED not in os.environ or entry.signature.name in SAMPLE


@functools.cache
def sampled_built_ins() -> list[OpSources]:
    typed = compile_schema(ops._library._schema, is_sampled)
    return [*map(_in_sampled_dtypes, _by_slug(typed).values())]


def sampled_derivatives() -> list[OpSources]:
    typed = [sources.op for sources in sampled_built_ins()]
    sample = [op for op in typed if EVERY_KERNEL or op.entry.signature.name in SAMPLE]
    return [*map(_in_sampled_dtypes, _by_slug(derived_ops(sample, 1)).values())]


def _build(compiler, name, sources, services):
    project = Project({}, Graph())
    objects = compiler.add_module(project.graph, project.files, sources, services, bundled=True)
    return link_and_load(compiler, project, objects, name), objects


@functools.cache
def built_ins_on_host() -> ctypes.CDLL:
    return _build(the_executor().compiler, "builtins", sampled_built_ins(), services=False)[0]


def compile_strictly(
    name: str, sources: list[OpSources], architecture: int, services: bool = True
) -> list[Path]:
    """Builds and loads the ops, fails on any warning, and returns the objects that nvcc made."""
    compiler = nvcc([architecture])
    strict = ("-Werror=all-warnings", "-Xcompiler=-Werror")
    compiler = replace(compiler, command=(*compiler.command, *strict))
    _, objects = _build(compiler, name, sources, services)
    return [module_folder(compiler, name) / path for path in objects if path.endswith(".cu.o")]
