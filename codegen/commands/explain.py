"""Show an op's CUDA source, and audit its machine code."""

from __future__ import annotations

import argparse
import fnmatch
import importlib

from ..diagnostics import unknown
from ..inspection.explain import explain
from ..language.library import compile_schema
from . import FINDING, SUCCESS, WrongCall, existing_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("op", help="an op's name, or a pattern such as '*'")
    parser.add_argument(
        "schema", type=existing_file, nargs="?", help="the schema file (default: the built-in ops)"
    )
    parser.add_argument(
        "--summary", action="store_true", help="show only instructions per 4 bytes, by op and dtype"
    )


def run(options: argparse.Namespace) -> int:
    ops = compile_schema(options.schema or importlib.import_module("opsmith.ops")._library._schema)
    signatures = [op.entry.signature for op in ops]
    chosen = [
        op
        for op, signature in zip(ops, signatures, strict=True)
        if fnmatch.filter([signature.name, signature.full_name], options.op)
    ]
    if not chosen:
        raise WrongCall(unknown("op", options.op, (s.full_name for s in signatures)))
    return SUCCESS if explain(chosen, options.summary) else FINDING
