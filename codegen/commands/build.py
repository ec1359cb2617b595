"""Build what is stale, and print the library's path."""

from __future__ import annotations

import argparse
from pathlib import Path

import opsmith
from opsmith.snapshot import Snapshot

from ..build.cache import build_schema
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
    snapshot = Snapshot(options.schema)
    print(build_schema(snapshot, opsmith.cpu_isa(), cuda=options.cuda, show_progress=True))
    return SUCCESS
