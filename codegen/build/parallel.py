"""Types, derives and renders a schema's ops, in several processes where they are many."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..diagnostics import SchemaError
from ..emit.library import LibrarySources, OpSources, render_library
from ..ir.op import Op
from ..language.library import Watcher, compile_schema
from ..language.plans import read_rules
from ..schema.model import Entry
from ..system import CAN_FORK
from .ninja import job_count

# Of an entry's op and then of each that is derived from it: the fields of OpSources but `op`.
Texts = list[dict[str, Any]]

# Each process reads the whole schema and types the helpers again, so it needs enough to do.
_BYTES_WORTH_A_PROCESS = 8 << 10


@dataclass(frozen=True)
class Rendering:
    schema: Path
    isas: Sequence[str]
    # That of the highest derivatives to include.
    order: int = 0
    wanted: Callable[[Entry], bool] = lambda entry: True
    watch: Watcher = iter

    def run(self, forks: bool) -> list[tuple[Entry, Texts | None]]:
        """Every entry, with its texts if it is wanted. Only Opsmith's own programs may fork."""
        worthwhile = self.schema.stat().st_size // _BYTES_WORTH_A_PROCESS if forks else 1
        shares = min(worthwhile, job_count()) if CAN_FORK else 1
        if shares < 2:
            return self.share(0, 1)
        # Imported here, so that no `load` pays for them, or brings in `logging`.
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        quiet, context = replace(self, watch=iter), multiprocessing.get_context("fork")
        with ProcessPoolExecutor(shares - 1, context, _adopt, (quiet,)) as pool:
            others = [pool.submit(_texts_of_share, k, shares) for k in range(1, shares)]
            try:
                entries, own = zip(*self.share(0, shares), strict=True)
            except SchemaError:
                return self.share(0, 1)  # It reports every mistake, and not one share's.
            found = [texts for other in others if (texts := other.result()) is not None]
        if len(found) < len(others):
            return self.share(0, 1)
        merged = (next(filter(None, texts), None) for texts in zip(own, *found, strict=True))
        return list(zip(entries, merged, strict=True))

    def share(self, number: int, count: int) -> list[tuple[Entry, Texts | None]]:
        entries: list[Entry] = []

        def is_own(entry: Entry) -> bool:
            entries.append(entry)
            # By a hash, since taking turns is uneven where a schema repeats a pattern of ops.
            share = zlib.crc32(entry.signature.full_name.encode()) % count
            return self.wanted(entry) and share == number

        ops = compile_schema(self.schema, is_own, self.watch)
        if self.order:
            from ..derivatives import derived_ops  # Imported here, so that no `load` pays for it.

            ops += derived_ops(ops, self.order)
        families: dict[tuple[str, str | None], Texts] = {}
        for sources in render_library(ops, self.isas).ops:
            family = families.setdefault((sources.family, sources.op.entry.signature.overload), [])
            family.append({name: text for name, text in vars(sources).items() if name != "op"})
        return [(e, families.get((e.signature.name, e.signature.overload))) for e in entries]


_adopted: Rendering


def _adopt(rendering: Rendering) -> None:
    """A forked process gets it with no pickling, which its functions would not survive."""
    global _adopted
    _adopted = rendering


def _texts_of_share(number: int, count: int) -> list[Texts | None] | None:
    try:
        return [texts for _, texts in _adopted.share(number, count)]
    except SchemaError:
        return None


def untyped(entry: Entry) -> Op:
    """It has no kernels, and serves where only its entry is read."""
    return Op(entry, read_rules(entry))


def sources_of(families: Iterable[tuple[Entry, Texts | None]]) -> LibrarySources:
    """Each `op` is the untyped one of the entry that it comes from."""
    own, derived = [], []
    for entry, texts in families:
        op = untyped(entry)
        first, *others = (OpSources(op=op, **fields) for fields in texts or ())
        own.append(first)
        derived += others
    return LibrarySources((*own, *derived))
