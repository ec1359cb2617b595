"""Build what is stale, and print the library's path."""

from __future__ import annotations

import argparse
from pathlib import Path

import opsmith

from ..build.cache import cached_library
from . import SUCCESS, add_schema, generate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_schema(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="build every CPU ISA in this folder (default: this machine's, in the cache)",
    )
    generate.add_cuda(parser)


def run(options: argparse.Namespace) -> int:
    if options.output:
        return generate.run(options, build=True)
    with cached_library(
        options.schema, opsmith.cpu_isa(), show_progress=True, cuda=options.cuda
    ) as binary:
        print(binary)
    return SUCCESS
