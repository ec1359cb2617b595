"""Show an op's CUDA source, and audit its machine code."""

from __future__ import annotations

import argparse
import fnmatch
import importlib

from ..diagnostics import unknown
from ..inspection.explain import Explanation
from ..language.library import compile_schema
from . import FINDING, SUCCESS, WrongCall, add_json, existing_file, print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("op", help="an op's name, or a pattern such as '*'")
    parser.add_argument(
        "schema", type=existing_file, nargs="?", help="the schema file (default: the built-in ops)"
    )
    parser.add_argument(
        "--summary", action="store_true", help="show only instructions per 4 bytes, by op and dtype"
    )
    add_json(parser)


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
    explanation = Explanation(chosen)
    if options.json:
        print_json(explanation.as_json())
    else:
        for source in () if options.summary else explanation.sources.values():
            print(source, flush=True)
        if report := "\n\n".join(explanation.paragraphs(options.summary)):
            print(report)
    return FINDING if explanation.findings else SUCCESS
