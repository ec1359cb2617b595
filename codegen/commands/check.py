"""Report the mistakes in a schema. It needs no compiler."""

from __future__ import annotations

import argparse

from ..diagnostics import counted
from ..language.library import compile_schema
from . import SUCCESS, add_schema


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_schema(parser)


def run(options: argparse.Namespace) -> int:
    print(f"{options.schema}: {counted(len(compile_schema(options.schema)), 'op')}, no errors")
    return SUCCESS
