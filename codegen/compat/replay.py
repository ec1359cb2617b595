"""Settles changes that cannot be judged by reading, by making old calls on both builds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np

import opsmith

from ..dtypes import Kind
from ..schema.model import Entry, OpKind
from ..verification.backends import Backend, Outcome, Request
from ..verification.calls import Search, choices_of, filled
from ..verification.floats import Array, as_list, format_of, is_floating, widen
from ..verification.references import Arguments
from ..verification.results import Example
from ..verification.subjects import Schema, Subject
from .findings import Change, Effect, Finding

_CALLS_FOR_EACH_DTYPE = 6
_DRAWS_FOR_EACH_CALL = 4
_ADVICE = "keep the old behaviour, and let a last argument with a default ask for the new"


class Replay(ExitStack):
    """Each version runs in a process of its own, until the context ends."""

    def __init__(self, old: Path, new: Path) -> None:
        super().__init__()
        self.old, self.new = Schema(old), Schema(new)
        self.backends = [
            self.enter_context(closing(Backend(opsmith.cpu_isa(), path))) for path in (old, new)
        ]

    def settled(self, op: str, doubts: Sequence[Finding]) -> list[Finding]:
        """The findings to review for one overload, and any break that a call shows."""
        name, _, overload = op.partition(".")
        before, after = (
            next(s for s in schema.named(name) if (s.entry.signature.overload or "") == overload)
            for schema in (self.old, self.new)
        )
        count = 0
        for arguments, was in self._old_calls(before):
            now = self.backends[1].run(Request(after.name, arguments))
            if difference := _difference(before.entry, was, now):
                effect, code, outcome = difference
                message = f"{name}({Example(arguments).call()}) {outcome}"
                where = doubts[0].change.where
                return [Finding(op, Change(effect, code, where, message, _ADVICE)), *doubts]
            count += 1
        tried = f"; {count} old calls gave the same" if count else "; no old call was found to try"
        return [Finding(op, replace(d.change, message=d.change.message + tried)) for d in doubts]

    def _old_calls(self, subject: Subject) -> Iterator[tuple[Arguments, Outcome]]:
        def ask(arguments: Arguments) -> Outcome:
            return self.backends[0].run(Request(subject.name, arguments))

        search = Search(subject, ask, seed=0)
        for choice in sorted(
            choices_of(subject), key=lambda c: (c[0].kind != Kind.FLOAT, -c[0].size)
        ):
            for call in search.calls(choice, _CALLS_FOR_EACH_DTYPE) * _DRAWS_FOR_EACH_CALL:
                arguments = filled(call, search.generator)
                if not (outcome := ask(arguments)).error:
                    yield arguments, outcome


def _difference(entry: Entry, was: Outcome, now: Outcome) -> tuple[Effect, str, str] | None:
    if now.error:
        return Effect.FAILS, "call-fails", f"now raises {now.error}: {now.message}"
    for result, old, new in zip(entry.results, was.arrays, now.arrays, strict=False):
        if (old.dtype, old.shape) != (new.dtype, new.shape):
            spelled = [f"{array.dtype.name}{list(array.shape)}" for array in (new, old)]
            return Effect.DIFFERS, "call-differs", "now gives {}, not {}".format(*spelled)
        is_uninitialised = entry.kind is OpKind.FACTORY and not result.fill
        if not is_uninitialised and (places := np.flatnonzero(~_agree(old, new))).size:
            place = [*map(int, np.unravel_index(places[0], old.shape))]
            values = [as_list(array)[places[0]] for array in (new, old)]
            outcome = f"now gives {values[0]!r} for {result.name}{place}, not {values[1]!r}"
            return Effect.DIFFERS, "call-differs", outcome
    return None


def _agree(old: Array, new: Array) -> Array:
    """Floats agree in half of their digits, which leaves room for a body to round differently."""
    if not is_floating(old.dtype):
        return np.asarray(old == new)
    tolerance, wide = format_of(old.dtype).epsilon ** 0.5, widen(old)
    sizes = np.abs(wide[np.isfinite(wide)])
    usual = np.median(sizes) if sizes.size else 0
    return np.isclose(widen(new), wide, tolerance, tolerance * usual, equal_nan=True)
