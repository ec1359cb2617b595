"""The `opsmith` command. It exits with 0 on success, 1 on a finding and 2 on a wrong call."""

from __future__ import annotations

import argparse
import ast
import importlib
import sys
from collections.abc import Sequence
from pathlib import Path

from . import commands
from .build.ninja import BuildError
from .commands import FINDING, WRONG_CALL, WrongCall, print_json
from .diagnostics import SchemaError, unknown

# As a shell reports Ctrl-C.
_INTERRUPTED = 130


def _descriptions() -> dict[str, str]:
    """Each command's docstring, read without paying for its imports."""
    modules = sorted(Path(commands.__file__).parent.glob("[!_]*.py"))
    return {path.stem: ast.get_docstring(ast.parse(path.read_bytes())) or "" for path in modules}


def _parser(chosen: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("opsmith", description="Generate and build tensor ops.")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    descriptions = _descriptions()
    if chosen and not chosen.startswith("-") and chosen not in descriptions:
        parser.error(unknown("command", chosen, descriptions))
    for name, description in descriptions.items():
        subparser = subparsers.add_parser(
            name, help=description.partition("\n")[0], description=description
        )
        if name == chosen:
            module = importlib.import_module(f"{commands.__name__}.{name}")
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if arguments is None else list(arguments)
    options = _parser(words[0] if words else "").parse_args(words)
    try:
        return int(options.run(options))
    except SchemaError as error:
        if getattr(options, "json", False):
            print_json({"errors": [diagnostic.as_json() for diagnostic in error.diagnostics]})
        else:
            print(error, file=sys.stderr)
        return FINDING
    except (WrongCall, BuildError, OSError) as error:
        print(f"opsmith: error: {error}", file=sys.stderr)
        return WRONG_CALL if isinstance(error, WrongCall) else FINDING
    except KeyboardInterrupt:
        return _INTERRUPTED
