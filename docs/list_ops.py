"""Rewrites the tables of ops in ops.md from the built-in schema."""

import re
from itertools import groupby
from pathlib import Path

from opsmith.codegen.dtypes import GROUPS, DType
from opsmith.codegen.schema.model import Entry
from opsmith.codegen.schema.reader import read_entries

PAGE = Path(__file__).with_name("ops.md")
SCHEMA = PAGE.parent.parent / "native_functions.yaml"
TABLES = re.compile(r"(?<=<!-- ops -->\n).*(?=<!-- end of ops -->)", re.DOTALL)
LANDMARK = re.compile(r"^# ---- (?P<heading>.*) ----$|^- func: (?P<name>\w+)", re.MULTILINE)


def headings() -> dict[str, str]:
    """By op, the last comment before it that has the form of a heading."""
    heading, found = "", {}
    for match in LANDMARK.finditer(SCHEMA.read_text(encoding="utf-8")):
        heading = match["heading"] or heading
        found[match["name"]] = heading
    return found


def call(entry: Entry, name: str) -> str:
    arguments = entry.signature.arguments
    words = [a.name.value + (f"={a.default.value}" if a.default else "") for a in arguments]
    if keywords := sum(argument.keyword_only for argument in arguments):
        words.insert(len(words) - keywords, "*")
    return f"`{name}({', '.join(words)})`"


def dtype_names(dtypes: tuple[DType, ...]) -> str:
    """As the schema's groups, the largest first."""
    left, names = set(dtypes), []
    for name, group in sorted(GROUPS.items(), key=lambda item: -len(item[1])):
        if left.issuperset(group):
            left.difference_update(group)
            names.append(name)
    return ", ".join([*names, *(str(dtype) for dtype in dtypes if dtype in left)])


def row(entry: Entry) -> str:
    names = ", ".join([call(entry, entry.signature.name), *(f"`{a.value}`" for a in entry.aliases)])
    dtypes = dtype_names(entry.variables[0].dtypes) if entry.variables else ""
    bound = "" if entry.ulp is None else f"{entry.ulp:g}" + ("†" if entry.error_scale else "")
    return f"| {names} | {dtypes} | {bound} | {' '.join(entry.doc.split())} |\n"


def tables() -> str:
    heading_of, text = headings(), ""
    entries = [entry for entry in read_entries(SCHEMA) if entry.doc]
    for heading, group in groupby(entries, key=lambda entry: heading_of[entry.signature.name]):
        text += f"\n### {heading}\n\n| Op | Dtypes | Bound | Result |\n|---|---|---|---|\n"
        text += "".join(map(row, group))
    return text + "\n"


def page() -> str:
    return TABLES.sub(lambda _: tables(), PAGE.read_text(encoding="utf-8"))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
