"""One module for each command, and what they share.

A module's name is the command's, and its docstring is the command's help. It defines
`add_arguments(parser)`, and `run(options)`, which returns SUCCESS or FINDING.
"""

from __future__ import annotations

import argparse
import json
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

SUCCESS, FINDING, WRONG_CALL = 0, 1, 2
DEFAULT_SCHEMA = "native_functions.yaml"

_Item = TypeVar("_Item")
_SECONDS_BEFORE_PROGRESS = 0.5
_SECONDS_BETWEEN_LOG_LINES = 2.0
_CLEAR_LINE = "\r\x1b[K"


class WrongCall(Exception):
    """The arguments ask for something that does not exist."""


def existing_file(word: str) -> Path:
    if not Path(word).is_file():
        raise argparse.ArgumentTypeError(f"there is no file '{word}'")
    return Path(word)


def add_schema(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "schema",
        type=existing_file,
        nargs="?",
        default=DEFAULT_SCHEMA,
        help="the schema file (default: %(default)s)",
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON document instead")


def print_json(document: object) -> None:
    """JSON has no NaN or infinity, so the caller spells those as strings."""
    print(json.dumps(document, indent=2, allow_nan=False))


def print_beside_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
    print(text, flush=True)


def progress(items: Sequence[_Item], label: Callable[[_Item], str] = str) -> Iterator[_Item]:
    """Yields `items`. Once that has taken a while, stderr shows which one is being worked on."""
    terminal = sys.stderr.isatty()
    due = time.monotonic() + (_SECONDS_BEFORE_PROGRESS if terminal else _SECONDS_BETWEEN_LOG_LINES)
    try:
        for number, item in enumerate(items, 1):
            if time.monotonic() >= due:
                line = f"[{number}/{len(items)}] {label(item)}"
                if terminal:
                    print(_CLEAR_LINE + line, end="\r", file=sys.stderr, flush=True)
                else:
                    print(line, file=sys.stderr, flush=True)
                    due = time.monotonic() + _SECONDS_BETWEEN_LOG_LINES
            yield item
    finally:
        if terminal:
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
