"""Settles changes that cannot be judged by reading, by making old calls on both builds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np

import opsmith

from ..schema.model import OpKind
from ..verification import cases, sampling
from ..verification.backends import Backend, Request
from ..verification.calls import Call, blanks_of, choices_of, filled, widest_floats_first
from ..verification.floats import Array, as_list, is_floating, widen
from ..verification.results import Example
from ..verification.search import Search
from ..verification.subjects import Schema, Subject
from .agreement import disagreeing, nudged
from .findings import Change, Effect, Finding

_CALLS_FOR_EACH_DTYPE = 6
_VALUES_OF_EACH_SORT = 200
_NUDGES = 8
_ADVICE = (
    "keep the old behaviour, and let a last argument with a default ask for the new; "
    "if the change is a fix, pass over it with --allow"
)
# The effect, the code and the message.
_Break = tuple[Effect, str, str]


class Replay(ExitStack):
    """Each version runs in a process of its own, until the context ends."""

    def __init__(self, old: Path, new: Path) -> None:
        super().__init__()
        self.schemas = Schema(old), Schema(new)
        self.backends = [
            self.enter_context(closing(Backend(opsmith.cpu_isa(), path))) for path in (old, new)
        ]

    def settled(self, op: str, doubts: Sequence[Finding]) -> list[Finding]:
        """The findings to review for one overload, and any break that a call shows."""
        name, _, overload = op.partition(".")
        before, after = (
            next(s for s in schema.named(name) if (s.entry.signature.overload or "") == overload)
            for schema in self.schemas
        )
        trial = _Trial(name, before, after, *self.backends)
        if found := next(trial.breaks(), None):
            effect, code, message = found
            where = doubts[0].change.where
            return [Finding(op, Change(effect, code, where, message, _ADVICE)), *doubts]
        count = trial.calls
        tried = f"; {count} old calls gave the same" if count else "; no old call was found to try"
        return [Finding(op, replace(d.change, message=d.change.message + tried)) for d in doubts]


class _Trial:
    def __init__(self, name: str, before: Subject, after: Subject, old: Backend, new: Backend):
        self.name, self.before, self.after, self.old, self.new = name, before, after, old, new
        self.search = Search(before, lambda given: old.run(Request(before.name, given)), seed=0)
        self.random = self.search.generator
        self.calls = 0

    def breaks(self) -> Iterator[_Break]:
        choices = widest_floats_first(choices_of(self.before))
        found = [calls for c in choices if (calls := self.search.calls(c, _CALLS_FOR_EACH_DTYPE))]
        for calls in found:
            for call in calls:
                yield from self._compare(Request(self.before.name, filled(call, self.random)))
            for case in self._cases(calls):
                yield from self._compare(Request(self.before.name, case.arguments), is_extreme=True)
        for call in found[0] if found else ():
            for request in self._gradients(call):
                yield from self._compare(request)

    def _cases(self, calls: Sequence[Call]) -> Iterator[cases.Case]:
        yield from cases.shaped_cases(self.before, calls, self.random, _VALUES_OF_EACH_SORT)
        for call in calls if self.before.is_elementwise and self.before.entry.tensors else ():
            # Each body has thresholds of its own.
            for subject in (self.before, self.after):
                yield from cases.column_cases(subject, call, self.random, _VALUES_OF_EACH_SORT)

    def _gradients(self, call: Call) -> Iterator[Request]:
        request = Request(self.before.name, filled(call, self.random))
        cotangents = [
            sampling.ordinary(self.random, r.dtype, r.size).reshape(r.shape)
            if is_floating(r.dtype)
            else None
            for r in self.old.run(request).arrays
        ]
        for name, blank in blanks_of(call).items():
            if is_floating(blank.dtype) and any(c is not None for c in cotangents):
                yield replace(request, cotangents=cotangents, wanted=[name])

    def _compare(self, request: Request, is_extreme: bool = False) -> Iterator[_Break]:
        if (was := self.old.run(request)).error:
            return
        self.calls += 1
        now = self.new.run(replace(request, op=self.after.name))
        of = f"the gradient by '{request.wanted[0]}' of " if request.wanted else ""

        def spelled(place: tuple[int, ...] | None = None) -> str:
            given = request.arguments if place is None else cases.taken(request.arguments, place)
            arrays = {k: np.asarray(v) for k, v in given.items() if isinstance(v, np.generic)}
            return f"{of}{self.name}({Example({**given, **arrays}).call()})"

        if now.error:
            yield Effect.FAILS, "call-fails", f"{spelled()} now raises {now.error}: {now.message}"
        names = request.wanted or [result.name for result in self.before.entry.results]
        for number, (old, new) in enumerate(zip(was.arrays, now.arrays, strict=False)):
            if (old.dtype, old.shape) != (new.dtype, new.shape):
                message = f"{spelled()} now gives {_type(new)}, not {_type(old)}"
                yield Effect.DIFFERS, "call-differs", message
            elif (places := self._places(request, number, old, new, is_extreme)).size:
                place = tuple(map(int, np.unravel_index(places[0], old.shape)))
                given = (v for v in request.arguments.values() if isinstance(v, np.ndarray))
                alone = self.before.is_elementwise and all(v.shape == old.shape for v in given)
                if alone and not of and len(names) == 1:
                    call, which = spelled(place), f" in {old.dtype.name}" * is_floating(old.dtype)
                else:
                    call, which = spelled(), f" for {names[number]}{[*place] or ''}"
                values = [as_list(array)[places[0]] for array in (new, old)]
                message = f"{call} now gives {values[0]!r}{which}, not {values[1]!r}"
                yield Effect.DIFFERS, "call-differs", message

    def _places(
        self, request: Request, number: int, old: Array, new: Array, is_extreme: bool
    ) -> Array:
        """Where one result has changed, counted in C order."""
        entry = self.before.entry
        if entry.kind is OpKind.FACTORY and not entry.results[number].fill:
            return np.empty(0)
        ulps = (entry.ulp or 0) + (self.after.entry.ulp or 0)
        # No caller relies on an overflow that a better formula avoids.
        counts = np.isfinite(widen(old)) if is_extreme else True
        if not (counts & disagreeing(old, new, ulps)).any():
            return np.empty(0)
        outcomes = [
            self.old.run(replace(request, arguments=nudged(request.arguments, self.random)))
            for _ in range(_NUDGES)
        ]
        nearby = [o.arrays[number] for o in outcomes if not o.error]
        nearby = [array for array in nearby if array.shape == old.shape]
        return np.flatnonzero(counts & disagreeing(old, new, ulps, nearby))


def _type(array: Array) -> str:
    return f"{array.dtype.name}{list(array.shape)}"
