"""Render a schema's C++, CUDA and build.ninja."""

from __future__ import annotations

import argparse
from pathlib import Path

from ..build.library import LIBRARY, library_project, locked
from ..build.ninja import run_ninja
from ..build.toolchain import Toolchain
from ..cuda.compiler import requested_nvcc
from ..diagnostics import counted
from ..language.library import compile_schema
from . import SUCCESS, add_schema


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_schema(parser)
    parser.add_argument(
        "-o", "--output", type=Path, default="generated", help="the folder (default: %(default)s)"
    )
    add_cuda(parser)


def add_cuda(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cuda",
        action="store_true",
        help="build GPU kernels too, as setting OPSMITH_CUDA_ARCHS does",
    )


def run(options: argparse.Namespace, build: bool = False) -> int:
    ops, toolchain = compile_schema(options.schema), Toolchain.find()
    project = library_project(ops, toolchain, toolchain.isas, requested_nvcc(options.cuda))
    with locked(options.output):
        changed = project.write(options.output)
        print(f"{options.output}: {counted(len(changed), 'file')} written", flush=True)
        if build:
            run_ninja(options.output, show_progress=True)
            print(options.output / LIBRARY)
    return SUCCESS
