"""Render a schema's C++, CUDA, type stubs and build.ninja."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..build.folder import locked
from ..build.portable import portable_project
from ..diagnostics import counted
from ..schema.model import Entry
from . import SUCCESS, add_json, add_schema, print_json, progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_schema(parser)
    parser.add_argument(
        "-o", "--output", type=Path, default="generated", help="the folder (default: %(default)s)"
    )
    add_contents(parser, "0")


def add_contents(parser: argparse.ArgumentParser, default_order: str) -> None:
    parser.add_argument(
        "--gradients",
        type=int,
        choices=range(4),
        metavar="ORDER",
        help=f"include derivatives up to this order, from 0 to 3 (default: {default_order})",
    )
    parser.add_argument(
        "--cuda",
        action="store_true",
        help="build GPU kernels too, as setting OPSMITH_CUDA_ARCHS does",
    )
    add_json(parser)


def watch(entries: Sequence[Entry]) -> Iterator[Entry]:
    return progress(entries, lambda entry: entry.signature.full_name)


def run(options: argparse.Namespace) -> int:
    order = options.gradients or 0
    project = portable_project(options.schema, order, options.cuda, watch, forks=True)
    with locked(options.output):
        changed = project.write(options.output)
    if options.json:
        print_json({"folder": str(options.output), "written": changed})
    else:
        print(f"{options.output}: {counted(len(changed), 'file')} written")
    return SUCCESS
