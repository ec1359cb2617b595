"""Holds an op's results to its high-precision reference, over the cases that suit its kind."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from . import cases
from .calls import Call, as_columns, blanks_of, filled
from .cases import Case, taken
from .exact.kinds import Expected
from .exact.model import MOST_STEPS, expect
from .exact.numbers import Doubt
from .floats import Array
from .trials import Trial

# What the reference can spend on a call without a noticeable wait.
CHEAP_STEPS = 10_000
_RAISING_ELEMENTS = 3


class ValueCheck:
    def __init__(self, trial: Trial, samples: int) -> None:
        self.trial, self.samples = trial, samples
        self.subject, self.random = trial.subject, trial.random
        self.most_steps = 0.0

    def run(self, calls: Sequence[Call]) -> None:
        count = self.samples
        columns = [as_columns(call, 9) for call in calls if self.subject.is_elementwise]
        accepted = [c for c in columns if not self._is_refused(Case("", filled(c, self.random)))]
        if not accepted:
            for case in cases.shaped_cases(self.subject, calls, self.random, count):
                self._whole(case)
            return
        settings = {_settings(call): call for call in accepted}.values()
        for number, call in enumerate(settings):
            share = count if number == 0 else max(count // len(settings), 8)
            for case in cases.column_cases(self.subject, call, self.random, share):
                self._columns(
                    case, with_lengths=number == 0 and case.kind == "values of every size"
                )
        for call in calls:
            self._whole(Case("ordinary values", filled(_broadcasting(call), self.random), True))

    def _is_refused(self, case: Case) -> bool:
        return bool(self.trial.call(self.trial.backends[0], case).error)

    def _columns(self, case: Case, with_lengths: bool) -> None:
        """Elements that raise, or that take too long, must not hide the others."""
        expected = expect(self.subject, case.arguments)
        if not expected.results:
            return
        numbers = [*expected.results[0]]
        kept = [k for k, number in enumerate(numbers) if number.doubt is not Doubt.UNFINISHED]
        if len(kept) < len(numbers):
            self.trial.op.leave_out(f"where {Doubt.UNFINISHED.value}", len(numbers) - len(kept))

        def part(places: list[int]) -> tuple[Case, Expected]:
            results = [replace(tensor, places=tensor.places[places]) for tensor in expected.results]
            faults = {k: expected.faults[k] for k in places if k in expected.faults}
            doubt = expected.doubt if expected.doubt is not Doubt.UNFINISHED else None
            arguments = taken(case.arguments, places)
            return replace(case, arguments=arguments), Expected(results, faults, doubt)

        if expected.faults or self._is_refused(part(kept)[0]):
            raising = [k for k in kept if k in expected.faults or self._is_refused(part([k])[0])]
            for place in raising[:_RAISING_ELEMENTS]:
                self.trial.compare(*part([place]))
            kept = [k for k in kept if k not in raising]
        results = self.trial.compare(*part(kept)) if kept else None
        if with_lengths and results:
            self._lengths(part(kept)[0], results)

    def _lengths(self, case: Case, results: Sequence[Array]) -> None:
        """An element's bits depend neither on its place nor on its neighbours."""
        for length in cases.ELEMENTWISE_LENGTHS:
            places = self.random.integers(len(results[0]), size=length)
            shorter = Case(f"a length of {length}", taken(case.arguments, places))
            wanted = [array[places] for array in results]
            for backend in self.trial.backends:
                for layout in (None, length) if length % 8 == 1 else (None,):
                    outcome = self.trial.call(backend, shorter, layout)
                    self.trial.same_bits(backend, shorter, wanted, outcome)

    def _whole(self, case: Case) -> None:
        if case.is_guess and self._is_refused(case):
            return
        # The first call sets the scale of what is worth waiting for.
        expected = expect(self.subject, case.arguments, self.most_steps or MOST_STEPS)
        self.most_steps = self.most_steps or 2 * expected.steps + CHEAP_STEPS + 50 * self.samples
        if expected.doubt is Doubt.UNFINISHED:
            count = sum(len(tensor.numbers) for tensor in expected.results)
            self.trial.op.leave_out(f"where {Doubt.UNFINISHED.value}", count)
        else:
            self.trial.compare(case, expected)


def _settings(call: Call) -> str:
    """Its arguments other than tensors."""
    return repr({name: value for name, value in call.items() if name not in blanks_of(call)})


def _broadcasting(call: Call) -> Call:
    """With the last tensor's first dim left to broadcasting, if there are several."""
    *others, (name, last) = blanks_of(call).items()
    return {**call, name: replace(last, shape=last.shape[1:])} if others else call
