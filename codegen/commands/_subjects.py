"""The options that `opsmith test` and `opsmith bench` share."""

from __future__ import annotations

import argparse
import importlib.util
from pathlib import Path

from ..diagnostics import listing
from ..dtypes import ARRAY_DTYPES
from ..language.library import compile_schema
from ..verification.plots import FORMATS
from ..verification.subjects import Schema, Subject, UnknownOp, built_in_schema
from . import DEFAULT_SCHEMA, WrongCall


def add_choice_of_ops(parser: argparse.ArgumentParser, default: str = "all") -> None:
    parser.add_argument(
        "schema", nargs="?", default=DEFAULT_SCHEMA, help="the schema file (default: %(default)s)"
    )
    parser.add_argument(
        "ops", nargs="*", metavar="OP", help="names, or patterns such as 'log*' (default: all)"
    )
    parser.add_argument(
        "--dtype",
        action="append",
        choices=[dtype.name for dtype in ARRAY_DTYPES],
        metavar="DTYPE",
        help=f"repeatable (default: {default})",
    )


def _plot_file(word: str) -> Path:
    if not importlib.util.find_spec("matplotlib"):
        raise argparse.ArgumentTypeError("it needs matplotlib, which is Opsmith's 'plot' extra")
    if Path(word).suffix not in FORMATS:
        raise argparse.ArgumentTypeError(f"'{word}' must end in {listing(FORMATS)}")
    if not Path(word).parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder '{Path(word).parent}'")
    return Path(word)


def add_plot(parser: argparse.ArgumentParser, what: str, default: str) -> None:
    parser.add_argument(
        "--plot",
        type=_plot_file,
        nargs="?",
        const=default,
        metavar="FILE",
        help=f"draw {what} (default: {default})",
    )


def _names_ops(word: str) -> bool:
    path = Path(word)
    return path.name == word and path.suffix not in (".yaml", ".yml")


def chosen_subjects(options: argparse.Namespace) -> list[Subject]:
    """Raises all of the schema's mistakes first. It leaves the file's path in `options.schema`."""
    if not Path(options.schema).is_file() and _names_ops(options.schema):
        options.schema, options.ops = DEFAULT_SCHEMA, [options.schema, *options.ops]
    options.schema = Path(options.schema)
    if not options.schema.is_file():
        raise WrongCall(f"there is no file '{options.schema}'")
    is_built_in = Schema.is_the_built_in(options.schema)
    if not is_built_in:
        compile_schema(options.schema)
    try:
        return (built_in_schema() if is_built_in else Schema(options.schema)).chosen(options.ops)
    except UnknownOp as error:
        raise WrongCall(str(error)) from None
