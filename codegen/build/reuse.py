"""Renders a schema, typing only the ops that an edit has touched."""

from __future__ import annotations

import ast
import dataclasses
import json
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from opsmith.cache import digest

from ..diagnostics import SchemaError, Source, Text
from ..emit.library import LibrarySources
from ..language.modules import Constant, Helper, Module, Modules
from ..schema.model import Entry, OpKind
from ..schema.reader import read_entries
from .folder import replace_file
from .parallel import Rendering, Texts, sources_of

_RENDERED = ".rendered.json"


def render_reusing(
    schema: Path,
    isas: Sequence[str],
    folder: Path,
    version: str,
    order: int = 0,
    forks: bool = False,
) -> LibrarySources:
    """Keeps each op's text in `folder`, for the next call with this `version` of Opsmith."""
    earlier: dict[str, Texts] = {}
    with suppress(OSError, ValueError):
        earlier = json.loads((folder / _RENDERED).read_bytes())
    modules = Modules()
    keys: dict[str, str] = {}

    def is_wanted(entry: Entry) -> bool:
        key = digest(json.dumps([version, isas, order, _described(entry, modules)]).encode())
        keys[entry.signature.full_name] = key
        # A composed op depends on the signatures of others.
        return key not in earlier or entry.kind is OpKind.COMPOSE

    families = [
        (entry, texts or earlier[keys[entry.signature.full_name]])
        for entry, texts in Rendering(schema, isas, order, is_wanted).run(forks)
    ]
    kept = {keys[entry.signature.full_name]: texts for entry, texts in families}
    replace_file(folder / _RENDERED, json.dumps(kept).encode())
    return sources_of(families)


def read_everything(schema: Path) -> list[Entry]:
    """Reads each file that the ops or their derivatives can need, for a snapshot to keep."""
    modules, entries = Modules(), read_entries(schema)
    for entry in entries:
        _described(entry, modules)
    return entries


def _described(entry: Entry, modules: Modules) -> list[str]:
    """The entry, and every definition in a helper file that it may reach, with no positions."""
    words = [*_words(entry)]
    text = unicodedata.normalize("NFKC", " ".join(words))
    seen: set[tuple[Module, str]] = set()

    def add(module: Module, names: Sequence[str]) -> None:
        for name in names:
            if module.is_built_in or (module, name) in seen or name not in module.names:
                continue
            seen.add((module, name))
            try:
                found = modules.find(module, name)
            except SchemaError:  # Typing reports it, if the name is really used.
                found = None
            if isinstance(found, Helper | Constant):
                words.extend([name, found.module.path.name, ast.dump(found.node)])
                used = ast.walk(found.node)
                add(found.module, [node.id for node in used if isinstance(node, ast.Name)])
            else:
                words.extend([name, repr(found)])

    for module in map(modules.helper_file, entry.helpers):
        words.append(module.path.name)
        add(module, [name for name in module.names if name in text])
    return words


def _words(value: object) -> Iterator[str]:
    match value:
        case Text():
            yield value.value
        case Source():
            yield from (str(value.path), value.content)
        case Mapping():
            yield from _words([*value.items()])
        case frozenset() | set():
            yield from _words(sorted(value, key=repr))
        case tuple() | list():
            yield str(len(value))
            for item in value:
                yield from _words(item)
        case _ if dataclasses.is_dataclass(value):
            for field in dataclasses.fields(value):
                yield from _words(getattr(value, field.name))
        case _:
            yield repr(value)
