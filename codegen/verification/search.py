"""Finds calls that an op accepts, by asking it.

The search starts from a guess. While the op refuses, it changes one of the arguments that the
refusal names. So it needs to know nothing about rules, views or checks on data.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from ..schema.parameters import ParameterType
from .backends import Outcome
from .calls import Blank, Call, Choice, blanks_of, elements, filled
from .floats import is_floating, widen
from .guessing import Guesser
from .references import Arguments
from .subjects import Subject

_STARTS = 12
_TRIES = 400
_CONFIRMATIONS = 3
_FIRST_TRIES = 12_000
_MOST_ELEMENTS = 1 << 16
# Above this, the high-precision reference takes long.
_SMALL = 300


class Search:
    def __init__(
        self, subject: Subject, ask: Callable[[Arguments], Outcome], seed: int, size: int = 4
    ) -> None:
        """Most dims of the first call that it tries have this `size`."""
        self.subject, self.ask = subject, ask
        self.guesser = Guesser(subject, seed, size)
        self.generator = self.guesser.generator
        self.parameters = subject.entry.parameters
        # The last refusal, or a call that crashed and how.
        self.refusal = ""
        self.crash: tuple[Arguments, Outcome] | None = None
        self._found_before: list[Call] = []
        self._first_tries = _FIRST_TRIES

    def calls(self, choice: Choice, count: int) -> list[Call]:
        """About `count` accepted calls that differ as much as they can, the most telling first."""
        self.guesser.choice = choice
        earlier = [self.guesser.retyped(call) for call in self._found_before]
        found = [call for call in earlier if self._outcome(call).error == ""]
        if not earlier or len(found) < len(earlier):
            found = [*self._most_varied([*found, *self._fresh(bool(earlier))], count)]
        if len(found) > len(self._found_before):
            self._found_before = found
        return found

    def _fresh(self, is_repeat: bool) -> Iterator[Call]:
        tries = _TRIES if is_repeat else self._first_tries
        plain = self._walk(self.guesser.guess(plain=True), tries)
        self._first_tries = _TRIES * 2
        if plain is None:
            return
        yield plain
        for name, value in self.guesser.modes():
            if call := self._walk({**plain, name: value}, _TRIES // 10):
                yield call
        # The shapes of an elementwise op hardly matter.
        others = len(self.parameters) - len(self.subject.entry.tensors)
        for _ in range(1 + 2 * others if self.subject.is_elementwise else _STARTS):
            nearby = self.guesser.changed(self.guesser.changed(plain, Outcome()), Outcome())
            for start in (self.guesser.guess(plain=False), nearby):
                if call := self._walk(start, _TRIES // 10):
                    yield call

    def _most_varied(self, calls: list[Call], count: int) -> Iterator[Call]:
        def traits(call: Call) -> set[tuple[str, str]]:
            return {
                (name, f"{len(v.shape)} {len(set(v.shape))}" if isinstance(v, Blank) else repr(v))
                for name, v in call.items()
            }

        small = [call for call in calls if elements(call) <= _SMALL] or calls[:1]
        small.sort(key=self._richness, reverse=True)
        modes = {(name, repr(value)) for name, value in self.guesser.modes()}
        seen: set[tuple[str, str]] = set()
        for number in range(len(small)):
            wanted = [traits(call) - seen for call in small]
            gains = [(len(new & modes), len(new) * (number < count)) for new in wanted]
            if not any(max(gains)) and number:
                return
            best = small[gains.index(max(gains)) if number else 0]
            seen |= traits(best)
            yield best

    def _richness(self, call: Call) -> tuple[int, ...]:
        """Highest for what a program would call: the defaults, and tensors of several sizes."""
        shapes = [blank.shape for blank in blanks_of(call).values()]
        shapes = shapes or [v for v in call.values() if isinstance(v, tuple)]
        others = (p for p in self.parameters if p.type is not ParameterType.TENSOR)
        defaults = sum(p.has_default and call[p.name] == p.default for p in others)
        sizes = {size for shape in shapes for size in shape if size > 1}
        largest = max(map(math.prod, shapes), default=0)
        return defaults, len(shapes), min(len(sizes), 2), all(shapes), min(largest, 12)

    def _outcome(self, call: Call) -> Outcome:
        if self.crash or elements(call) > _MOST_ELEMENTS:
            return Outcome(error="ValueError")
        blanks = blanks_of(call).values()
        if blanks and not any(blank.follows for blank in blanks):
            return Outcome(error="TypeError")
        arguments = filled(call, self.generator)
        outcome = self.ask(arguments)
        if outcome.error and not outcome.is_refusal and outcome.error != "MemoryError":
            self.crash = arguments, outcome
        self.refusal = outcome.message or self.refusal
        return outcome

    def _walk(self, call: Call, tries: int) -> Call | None:
        """Changes the call until it is accepted, and if it can until its results are finite."""
        fallback, patience = None, _TRIES // 10
        for attempt in range(1, tries + 1):
            outcome = self._outcome(call)
            # Its values may have been accepted by luck.
            for _ in range(_CONFIRMATIONS * (not self.subject.is_elementwise)):
                outcome = outcome if outcome.error else self._outcome(call)
            if not outcome.error and all(array.size for array in outcome.arrays):
                # Values outside a function's domain would give NaN, which tests little.
                floats = (array for array in outcome.arrays if is_floating(array.dtype))
                if not elements(call) or all(np.isfinite(widen(a)).all() for a in floats):
                    return call
                fallback = fallback or call
            if self.crash or (fallback and (patience := patience - 1) < 0):
                break
            if fallback:
                call = {
                    name: self.guesser.revalued(name, value) for name, value in fallback.items()
                }
            elif attempt % _TRIES:
                call = self.guesser.changed(call, outcome)
            else:
                call = self.guesser.guess(plain=False)
        return fallback
