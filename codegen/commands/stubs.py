"""Print a .pyi file that gives type checkers and editors a schema's ops."""

from __future__ import annotations

import argparse
import sys

from ..language.library import compile_schema
from ..stubs import render_stub
from . import SUCCESS, add_schema


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_schema(parser)


def run(options: argparse.Namespace) -> int:
    # Python source is UTF-8, whatever the locale.
    sys.stdout.buffer.write(render_stub(compile_schema(options.schema)).encode())
    return SUCCESS
