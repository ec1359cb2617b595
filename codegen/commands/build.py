"""Build what is stale, and print the library's path."""

from __future__ import annotations

import argparse
import re
from pathlib import Path

import opsmith
from opsmith.snapshot import Snapshot

from ..build.cache import build_schema
from ..build.cpp import build_for_cpp
from ..build.portable import SECOND_ORDER, build_portable
from . import SUCCESS, WrongCall, add_schema, generate, print_json


def _library_name(word: str) -> str:
    if not re.fullmatch(r"[A-Za-z]\w*", word, re.ASCII) or word == "opsmith":
        raise argparse.ArgumentTypeError(f"expected a name of its own, such as my_ops: '{word}'")
    return word


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_schema(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="build every CPU ISA in this folder (default: this machine's, in the cache)",
    )
    parser.add_argument(
        "--cpp",
        type=_library_name,
        metavar="NAME",
        help="with -o, build for C++ callers: libNAME.so, NAME.h and the depfile NAME.d",
    )
    generate.add_contents(parser, f"{SECOND_ORDER} with -o; in the cache, each is built when used")


def run(options: argparse.Namespace) -> int:
    binary = _build(options, Snapshot(options.schema), show_progress=not options.json)
    if options.json:
        print_json({"library": str(binary)})
    else:
        print(binary)
    return SUCCESS


def _build(options: argparse.Namespace, snapshot: Snapshot, show_progress: bool) -> Path:
    if not options.output:
        if options.cpp or options.gradients:
            raise WrongCall("--cpp and --gradients need a folder: add -o FOLDER")
        isa = opsmith.cpu_isa()
        return build_schema(snapshot, isa, cuda=options.cuda, show_progress=show_progress)
    if options.cpp:
        if options.cuda or options.gradients:
            raise WrongCall("--cpp goes with neither --cuda nor --gradients")
        return build_for_cpp(snapshot, options.cpp, options.output, show_progress)
    order = SECOND_ORDER if options.gradients is None else options.gradients
    return build_portable(
        snapshot, options.output, order, options.cuda, show_progress, generate.watch
    )
