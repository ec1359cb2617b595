"""Report every mistake in a schema and its helper files. It needs no compiler."""

from __future__ import annotations

import argparse
import sys

from ..checking import check_schema
from ..diagnostics import SchemaError, Source, counted
from ..schema.reader import entry_nodes, read_signatures
from ..schema.signature import Signature
from . import FINDING, SUCCESS, add_json, add_schema, print_json, progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_schema(parser)
    parser.add_argument(
        "--signatures",
        action="store_true",
        help="read only the func: lines, in the whole of PyTorch's grammar",
    )
    add_json(parser)


def run(options: argparse.Namespace) -> int:
    try:
        signatures = _signatures(options)
    except SchemaError as error:
        if options.json:
            raise
        summary = f"{options.schema}: {counted(len(error.diagnostics), 'error')}"
        print(error, summary, sep="\n", file=sys.stderr)
        return FINDING
    if options.json:
        print_json({"errors": [], "signatures": [*map(str, signatures)]})
    else:
        noun = "signature" if options.signatures else "op"
        print(f"{options.schema}: {counted(len(signatures), noun)}, no errors")
    return SUCCESS


def _signatures(options: argparse.Namespace) -> list[Signature]:
    if options.signatures:
        return read_signatures(entry_nodes(Source.read(options.schema)))
    ops = check_schema(
        options.schema, lambda entries: progress(entries, lambda e: e.signature.full_name)
    )
    return [op.entry.signature for op in ops]
