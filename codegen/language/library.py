"""Reads and types a whole schema."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ..diagnostics import Mistakes, Source
from ..ir.op import Op
from ..schema.fields import Fields
from ..schema.model import Entry, OpKind
from ..schema.reader import entry_of, read_entries, sound_nodes
from .compose import Ops, compose
from .entries import compile_entry
from .functions import Compiler
from .modules import KERNELS
from .plans import read_rules

# It is beside the kernels in a checkout and in an installed package alike.
BUILT_IN_SCHEMA = KERNELS.parent / "native_functions.yaml"


def compile_schema(path: Path, wanted: Callable[[Entry], bool] = lambda entry: True) -> list[Op]:
    """Types the entries that are `wanted`. Raises one SchemaError, with every mistake."""
    mistakes, compiler = Mistakes(), Compiler()
    entries: list[Entry] = []
    for node in sound_nodes(Source.read(path), mistakes):
        with mistakes.noting():
            entries.append(entry_of(Fields(node, mistakes)))
    _check_unique(entries, mistakes)

    ops: list[Op] = []
    declared: dict[str, list[Entry]] = {}
    for entry in entries:
        with mistakes.noting():
            if wanted(entry):
                ops.append(_compile(entry, compiler, declared))
        _declare(entry, declared)
    mistakes.raise_all()
    return ops


def ops_by_name(entries: Iterable[Entry]) -> Ops:
    """Each op's overloads, under its name and under each of its aliases."""
    declared: dict[str, list[Entry]] = {}
    for entry in entries:
        _declare(entry, declared)
    return declared


def _declare(entry: Entry, declared: dict[str, list[Entry]]) -> None:
    overloads = declared.setdefault(entry.signature.name, [])
    overloads.append(entry)
    for alias in entry.aliases:
        declared.setdefault(alias.value, overloads)


def _compile(entry: Entry, compiler: Compiler, earlier: Ops) -> Op:
    if entry.kind is OpKind.COMPOSE and entry.body:
        composition = compose(entry, entry.body, earlier, _built_in_ops)
        return Op(entry, read_rules(entry), composition=composition)
    return compile_entry(entry, compiler)


@functools.cache
def _built_in_ops() -> Ops:
    return ops_by_name(read_entries(BUILT_IN_SCHEMA))


def _check_unique(entries: Sequence[Entry], mistakes: Mistakes) -> None:
    overloads: dict[str, Entry] = {}
    for entry in entries:
        signature = entry.signature
        if (first := overloads.setdefault(signature.full_name, entry)) is not entry:
            line = first.signature.text.locate().line
            mistakes.add(
                signature.text.error(
                    f"'{signature.full_name}' is also declared on line {line}; "
                    f"an overload needs its own name, as in '{signature.name}.other'"
                )
            )
    names = {entry.signature.name: entry.signature.text for entry in reversed(entries)}
    for alias in (alias for entry in entries for alias in entry.aliases):
        if (taken := names.setdefault(alias.value, alias)) is not alias:
            message = f"'{alias.value}' already names an op, on line {taken.locate().line}"
            mistakes.add(alias.error(message))
