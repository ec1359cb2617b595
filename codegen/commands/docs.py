"""Print Markdown tables of a schema's ops, for those that have a `doc`.

A comment of the form `# ---- Heading ----` in the schema starts a new table.
"""

from __future__ import annotations

import argparse
import re
import sys
from itertools import groupby
from pathlib import Path

from ..dtypes import GROUPS, DType
from ..schema.model import Entry
from ..schema.reader import read_entries
from . import SUCCESS, WrongCall, add_schema, existing_file

_START, _END = "<!-- ops -->", "<!-- end of ops -->"
_HEADING = re.compile(r"^# ---- (.*) ----\r?$", re.MULTILINE)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_schema(parser)
    parser.add_argument(
        "--into",
        type=existing_file,
        metavar="PAGE",
        help=f"instead, replace what stands between {_START} and {_END} in this file",
    )


def run(options: argparse.Namespace) -> int:
    text = _tables(options.schema)
    if not options.into:
        sys.stdout.buffer.write(text.encode())
        return SUCCESS
    before, _, rest = options.into.read_text("utf-8").partition(_START)
    _, found, after = rest.partition(_END)
    if not found:
        raise WrongCall(f"'{options.into}' must hold {_START}, and after it {_END}")
    options.into.write_text(f"{before}{_START}\n\n{text}\n{_END}{after}", "utf-8")
    return SUCCESS


def _tables(schema: Path) -> str:
    entries = [entry for entry in read_entries(schema) if entry.doc]
    return "\n".join(
        (f"### {heading}\n\n" if heading else "")
        + "| Op | Dtypes | Bound | Result |\n|---|---|---|---|\n"
        + "".join(map(_row, group))
        for heading, group in groupby(entries, key=_heading)
    )


def _heading(entry: Entry) -> str:
    declared = entry.signature.text
    above: list[str] = _HEADING.findall(declared.source.content, 0, declared.start)
    return above[-1] if above else ""


def _row(entry: Entry) -> str:
    names = [_call(entry), *(alias.value for alias in entry.aliases)]
    cells = (
        ", ".join(f"`{name}`" for name in names),
        _dtype_names(entry.variables[0].dtypes) if entry.variables else "",
        "" if entry.ulp is None else f"{entry.ulp:g}" + ("†" if entry.error_scale else ""),
        " ".join(entry.doc.split()),
    )
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"


def _call(entry: Entry) -> str:
    arguments = entry.signature.arguments
    words = [a.name.value + (f"={a.default.value}" if a.default else "") for a in arguments]
    if keywords := sum(argument.keyword_only for argument in arguments):
        words.insert(len(words) - keywords, "*")
    return f"{entry.signature.name}({', '.join(words)})"


def _dtype_names(dtypes: tuple[DType, ...]) -> str:
    """As the schema's groups, the largest first."""
    left, names = set(dtypes), []
    for name, group in sorted(GROUPS.items(), key=lambda item: -len(item[1])):
        if left.issuperset(group):
            left.difference_update(group)
            names.append(name)
    return ", ".join([*names, *(str(dtype) for dtype in dtypes if dtype in left)])
