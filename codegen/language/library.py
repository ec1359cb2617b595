"""Reads and types a whole schema."""

from __future__ import annotations

import functools
import re
from collections import ChainMap, Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from opsmith.snapshot import BUILT_IN_SCHEMA

from ..collector import collector_paused
from ..diagnostics import Mistakes, Source
from ..ir.op import Op
from ..limits import MAX_CALL_DEPTH
from ..schema.fields import Fields
from ..schema.model import Entry, OpKind
from ..schema.reader import check_aliases, check_unique, entry_of, read_entries, sound_nodes
from .compose import Ops, compose
from .entries import compile_entry
from .functions import Compiler
from .modules import Module
from .plans import salvage_rules
from .samples import read_samples
from .survey import Survey

# Sees the entries go by, to show progress.
Watcher = Callable[[Sequence[Entry]], Iterable[Entry]]


@collector_paused()
def compile_schema(
    path: Path, wanted: Callable[[Entry], bool] = lambda entry: True, watch: Watcher = iter
) -> list[Op]:
    """Types the entries that are `wanted`. If that fails, it raises every mistake it can find."""
    reading = Reading(path)
    ops = list(reading.typed(watch(reading.entries), wanted))
    if reading.mistakes.failed:
        reading.survey()
    reading.mistakes.raise_all()
    return ops


class Reading:
    """A schema as far as it can be read, and its mistakes so far."""

    def __init__(self, path: Path) -> None:
        self.mistakes, self.compiler = Mistakes(), Compiler()
        self.entries: list[Entry] = []
        self._fields: list[Fields] = []
        source = Source.read(path)
        for node in sound_nodes(source, self.mistakes):
            with self.mistakes.noting():
                self._fields.append(Fields(node, self.mistakes))
                self.entries.append(entry_of(self._fields[-1]))
        check_unique((entry.signature for entry in self.entries), self.mistakes)
        check_aliases(self.entries, self.mistakes)
        # The ops that could not be read, and whose callers are not to blame for that.
        written = re.findall(r"""func\W+(\w+)""", source.content) if self.mistakes.failed else []
        self._unread = Counter(written) - Counter(e.signature.name for e in self.entries)

    def typed(
        self, entries: Iterable[Entry], wanted: Callable[[Entry], bool] = lambda entry: True
    ) -> Iterator[Op]:
        """The ops that have no mistake. `entries` are its own, in order."""
        declared: dict[str, list[Entry]] = {}
        earlier = ChainMap[str, list[Entry]]({name: [] for name in self._unread}, declared)
        depths: dict[str, int] = {}
        for entry in entries:
            self.mistakes.attempt(functools.partial(read_samples, entry))
            with self.mistakes.noting():
                _note_depth(entry, declared, depths)
                if wanted(entry):
                    yield _compile(entry, self.compiler, earlier)
            _declare(entry, declared)

    def survey(self) -> list[Module]:
        """Notes the mistakes that typing cannot reach, and gives the sound helper files."""
        own = {*self._unread, *ops_by_name(self.entries)}
        survey = Survey(self.compiler, self.mistakes, lambda: {*own, *built_in_ops()})
        for fields in self._fields:
            survey.entry(fields)
        return survey.helper_files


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


def _note_depth(entry: Entry, earlier: Ops, depths: dict[str, int]) -> None:
    """A composed op runs those that it calls on the C stack. `depths` is by an op's own name."""
    if entry.kind is not OpKind.COMPOSE or not entry.body:
        return
    called = {*re.findall(r"\b(\w+)\s*\(", entry.body.value)} & earlier.keys()
    depth = 1 + max((depths.get(earlier[name][0].signature.name, 0) for name in called), default=0)
    if depth > MAX_CALL_DEPTH:
        message = f"composed ops can call each other at most {MAX_CALL_DEPTH} deep"
        raise entry.body.locate(length=1).overrun(message)
    depths[entry.signature.name] = max(depth, depths.get(entry.signature.name, 0))


def _compile(entry: Entry, compiler: Compiler, earlier: Ops) -> Op:
    if entry.kind is not OpKind.COMPOSE or not (body := entry.body):
        return compile_entry(entry, compiler)
    mistakes = Mistakes()
    rules = salvage_rules(entry, mistakes)
    composition = mistakes.attempt(lambda: compose(entry, body, earlier, built_in_ops))
    mistakes.raise_all()
    return Op(entry, rules, composition=composition)


@functools.cache
def built_in_ops() -> Ops:
    return ops_by_name(read_entries(BUILT_IN_SCHEMA))
