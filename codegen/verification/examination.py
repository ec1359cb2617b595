"""Tests one op, in each of its dtypes and on each back end."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..dtypes import Kind
from ..schema.model import OpKind
from . import cases, floats
from .backends import Backend, Outcome, Request
from .calls import Call, Choice, Search, choices_of, filled
from .cases import Case, taken
from .exact.kinds import Expected
from .exact.model import MOST_STEPS, expect
from .exact.named import BadReference
from .exact.numbers import Doubt, Number
from .exact.tensors import Scope, Tensor
from .floats import Array
from .gradients import GradientCheck
from .judging import Reading, readings
from .recording import Recorder
from .references import Arguments
from .results import BODY, RULES, DTypeResult, Example, Failure, OpResult
from .subjects import Subject

_ERRORS = {
    "VALUE_ERROR": "ValueError",
    "INDEX_ERROR": "IndexError",
    "ZERO_DIVISION_ERROR": "ZeroDivisionError",
}
_CHEAP_STEPS = 10_000
_RAISING_ELEMENTS = 3


@dataclass(frozen=True)
class Options:
    # About how many elements of each sort are held to the reference, for each dtype.
    samples: int = 200
    seed: int = 0
    # Names of dtypes, or none for all.
    dtypes: Sequence[str] = ()
    gradients: bool = True

    @property
    def calls(self) -> int:
        """How many different shapes and settings are worth looking for."""
        return 2 + self.samples // 50


class _Ended(Exception):
    """A call has crashed or hung, so more of them would only take time."""


def examine(subject: Subject, backends: Sequence[Backend], options: Options) -> OpResult:
    """The first back end finds the arguments, and the others are compared with it."""
    entry = subject.entry
    result = OpResult(subject.name, entry.ulp, entry.reference or (BODY if entry.body else RULES))
    if entry.kind is OpKind.DISPATCH:
        having = [b for b in backends if ("cpu" if b.is_cpu else "cuda") in entry.sources]
        for name in (backend.name for backend in backends if backend not in having):
            result.leave_out(f"on {name}, for which it has no kernel")
        if not (backends := having):
            return result
    gradients = GradientCheck(subject, backends, result, options.seed)
    choices = [c for c in choices_of(subject) if c[0].name in options.dtypes or not options.dtypes]
    # Floats are the likeliest to be accepted, and the widest gives the gradients' reference.
    choices.sort(key=lambda choice: (choice[0].kind is not Kind.FLOAT, -choice[0].size))
    if not choices:
        result.leave_out("it has none of the chosen dtypes")
        return result
    search = _search(subject, backends[0], choices[0], options)
    for choice in choices:
        calls, label = search.calls(choice, options.calls), ", ".join(map(str, choice))
        found = DTypeResult()
        examination = _Examination(subject, backends, options, result, found)
        try:
            if search.crash:
                examination.check_outcome(
                    backends[0], Case("ordinary values", search.crash[0]), search.crash[1]
                )
            if calls:
                examination.run(calls)
                if options.gradients and choice[0].kind is Kind.FLOAT and not found.failures:
                    gradients.run(calls, choice, found)
        except _Ended:
            break
        except BadReference as error:
            result.obstacle = (
                f"its reference is no use ({error}); it is given mpmath's numbers, so write it "
                "with functions such as mpmath.exp"
            )
            break
        finally:
            if found.calls or found.failures:
                result.dtypes[label] = found
        if not calls and entry.variables:
            result.leave_out(f"{label}: no call was accepted")
    if options.dtypes and not (result.dtypes or result.obstacle or entry.variables):
        result.leave_out("it accepted no call in the chosen dtypes")
    elif not result.dtypes and not result.obstacle:
        result.gaps.clear()
        result.obstacle = (
            "no call was accepted; give its arguments' shapes or values under 'samples:'. "
            f"The last refusal was: {search.refusal}"
        )
    if entry.kind is OpKind.DISPATCH and not entry.reference:
        result.leave_out(
            "values: a hand-written kernel needs a 'reference:'; its strides and back ends were "
            "only compared with each other"
        )
    return result


def _search(subject: Subject, backend: Backend, choice: Choice, options: Options) -> Search:
    """With smaller sizes for a body that takes long."""

    def ask(arguments: Arguments) -> Outcome:
        return backend.run(Request(subject.name, arguments))

    search = Search(subject, ask, seed := options.seed)
    if (
        subject.is_elementwise
        or subject.reference
        or not (calls := search.calls(choice, options.calls))
    ):
        return search
    cost = expect(subject, filled(calls[0], np.random.default_rng(seed)), _CHEAP_STEPS).steps
    return search if cost < _CHEAP_STEPS else Search(subject, ask, seed, size=2)


@dataclass
class _Examination:
    subject: Subject
    backends: Sequence[Backend]
    options: Options
    op: OpResult
    found: DTypeResult

    def __post_init__(self) -> None:
        self.random = np.random.default_rng(self.options.seed)
        self.most_steps = 0.0

    def call(self, backend: Backend, case: Case, layout: int | None = None) -> Outcome:
        self.found.calls += 1
        outcome = backend.run(Request(self.subject.name, case.arguments, layout))
        self.check_outcome(backend, case, outcome)
        return outcome

    def check_outcome(self, backend: Backend, case: Case, outcome: Outcome) -> None:
        if outcome.damaged:
            self.fail("damage", backend, case, f"it changed its input '{outcome.damaged[0]}'")
        if outcome.error in ("Crash", "Timeout"):
            self.fail("crash", backend, case, outcome.message)
            raise _Ended
        if outcome.skipped:
            self.op.leave_out(f"float8 on {backend.name}: its array library has none")

    def fail(self, cause: str, backend: Backend, case: Case, message: str) -> None:
        failure = Failure(backend.name, f"with {case.kind}, {message}", Example(case.arguments))
        self.found.fail(cause, failure)

    def run(self, calls: Sequence[Call]) -> None:
        count = self.options.samples
        columns = [cases.as_columns(call, 9) for call in calls if self.subject.is_elementwise]
        accepted = [
            c
            for c in columns
            if not self.call(self.backends[0], Case("", filled(c, self.random))).error
        ]
        if not accepted:
            for case in cases.shaped_cases(self.subject, calls, self.random, count):
                self.whole(case)
            return
        settings = [
            *{
                repr({k: v for k, v in c.items() if k not in cases.blanks_of(c)}): c
                for c in accepted
            }.values()
        ]
        for number, call in enumerate(settings):
            share = count if number == 0 else max(count // len(settings), 8)
            for case in cases.column_cases(self.subject, call, self.random, share):
                self.columns(case, with_lengths=number == 0 and case.kind == "values of every size")
        for call in calls:
            self.whole(Case("ordinary values", filled(_broadcasting(call), self.random), True))

    def columns(self, case: Case, with_lengths: bool) -> None:
        """Elements that raise, or that take too long, must not hide the others."""
        expected, first = expect(self.subject, case.arguments), self.backends[0]
        if not expected.results:
            return
        numbers = [*expected.results[0]]
        kept = [k for k, number in enumerate(numbers) if number.doubt is not Doubt.UNFINISHED]
        if len(kept) < len(numbers):
            self.op.leave_out(f"where {Doubt.UNFINISHED.value}", len(numbers) - len(kept))

        def part(places: list[int]) -> tuple[Case, Expected]:
            results = [replace(tensor, places=tensor.places[places]) for tensor in expected.results]
            faults = {k: expected.faults[k] for k in places if k in expected.faults}
            doubt = expected.doubt if expected.doubt is not Doubt.UNFINISHED else None
            return replace(case, arguments=taken(case.arguments, places)), Expected(
                results, faults, doubt
            )

        if expected.faults or self.call(first, part(kept)[0]).error:
            raising = [
                k for k in kept if k in expected.faults or self.call(first, part([k])[0]).error
            ]
            for place in raising[:_RAISING_ELEMENTS]:
                self.compare(*part([place]))
            kept = [k for k in kept if k not in raising]
        results = self.compare(*part(kept)) if kept else None
        if with_lengths and results:
            self.lengths(part(kept)[0], results)

    def lengths(self, case: Case, results: Sequence[Array]) -> None:
        """An element's bits depend neither on its place nor on its neighbours."""
        for length in cases.ELEMENTWISE_LENGTHS:
            places = self.random.integers(len(results[0]), size=length)
            shorter = Case(f"a length of {length}", taken(case.arguments, places))
            wanted = [array[places] for array in results]
            for backend in self.backends:
                for layout in (None, length) if length % 8 == 1 else (None,):
                    self.same_bits(backend, shorter, wanted, self.call(backend, shorter, layout))

    def same_bits(
        self, backend: Backend, case: Case, wanted: Sequence[Array], outcome: Outcome
    ) -> None:
        first = self.backends[0].name
        if outcome.error:
            self.fail("raises", backend, case, f"it raised {outcome.error}: {outcome.message}")
        for slot, (array, model) in enumerate(zip(outcome.arrays, wanted, strict=False)):
            differs = floats.bits_of(array).ravel() != floats.bits_of(model).ravel()
            if differs.any() and (backend.is_cpu or not _has_nan(case.arguments)):
                place = int(differs.argmax())
                actual, exact = (floats.as_list(x)[place] for x in (array, model))
                example = Recorder(self.subject, case, wanted).example(
                    Reading(slot, place, actual, exact, 0, 0)
                )
                message = f"with {case.kind}, its bits differ from those of a plain call on {first}"
                self.found.fail("bits", Failure(backend.name, message, example))

    def whole(self, case: Case) -> None:
        if case.is_guess and self.call(self.backends[0], case).error:
            return
        # The first call sets the scale of what is worth waiting for.
        expected = expect(self.subject, case.arguments, self.most_steps or MOST_STEPS)
        self.most_steps = (
            self.most_steps or 2 * expected.steps + _CHEAP_STEPS + 50 * self.options.samples
        )
        if expected.doubt is Doubt.UNFINISHED:
            self.op.leave_out(
                f"where {Doubt.UNFINISHED.value}", sum(len(t.numbers) for t in expected.results)
            )
        else:
            self.compare(case, expected)

    def compare(self, case: Case, expected: Expected) -> Sequence[Array] | None:
        """Gives the first back end's results, if it had any."""
        layouts = [None, *self.random.integers(1 << 30, size=2).tolist()]
        runs = [
            (b, layout)
            for b in self.backends
            for layout in layouts[: 3 if b is self.backends[0] else 2]
        ]
        first: Sequence[Array] | None = None
        for backend, layout in runs:
            named = case if layout is None else replace(case, kind=f"{case.kind} and other strides")
            outcome = self.call(backend, named, layout)
            if outcome.skipped or not self.raised_rightly(backend, named, expected, outcome):
                continue
            if first is not None and _are_identical(first, outcome.arrays):
                continue
            if first is not None and self.subject.entry.kind is OpKind.POINTWISE:
                self.same_bits(backend, named, first, outcome)
            if self.is_shaped_rightly(backend, named, expected, outcome):
                found = readings(self.subject, case.arguments, expected.results, outcome.arrays)
                recorder = Recorder(self.subject, named, outcome.arrays)
                recorder.errors(found, backend.name, self.found)
                if first is None:
                    recorder.counts(found, self.op, self.found)
                    first, expected = outcome.arrays, self.or_else(expected, outcome.arrays)
        return first

    def or_else(self, expected: Expected, results: Sequence[Array]) -> Expected:
        """A hand-written kernel with no reference must at least agree with itself."""
        if self.subject.entry.kind is not OpKind.DISPATCH or self.subject.reference:
            return expected

        def loosely(tensor: Tensor) -> Tensor:
            doubt = Doubt.NO_BOUND if tensor.dtype.kind is Kind.FLOAT else None
            return replace(tensor, numbers=[Number(number.value, 0.0, doubt) for number in tensor])

        return replace(expected, results=[loosely(Tensor.of(array)) for array in results])

    def raised_rightly(
        self, backend: Backend, case: Case, expected: Expected, outcome: Outcome
    ) -> bool:
        """Gives whether there are results to look at."""
        due = sorted({_ERRORS[status] for faults in expected.faults.values() for status in faults})
        entry = self.subject.entry
        # Only a body says when it raises.
        is_known = entry.body and not (entry.reference and entry.ulp is not None)
        may_raise = outcome.is_refusal and (expected.doubt or not is_known)
        if outcome.error and outcome.error not in due and not may_raise:
            self.fail("raises", backend, case, f"it raised {outcome.error}: {outcome.message}")
        elif due and not outcome.error and not expected.doubt:
            self.fail("raises", backend, case, f"it should have raised {due[0]}")
        return not outcome.error and not due

    def is_shaped_rightly(
        self, backend: Backend, case: Case, expected: Expected, outcome: Outcome
    ) -> bool:
        entry, rules = self.subject.entry, self.subject.op.rules
        for slot, (array, tensor) in enumerate(zip(outcome.arrays, expected.results, strict=True)):
            result = entry.results[slot]
            if result.shrinks and all(
                number.doubt and number.doubt.spoils_value for number in tensor
            ):
                expected.results[slot] = tensor = replace(
                    tensor, places=tensor.places[: len(array)]
                )
            found, wanted = (array.dtype.name, array.shape), (tensor.dtype.name, tensor.shape)
            if found != wanted:
                self.fail(
                    "shape", backend, case, f"'{result.name}' is {found}, but should be {wanted}"
                )
                return False
            if (rule := rules.results[slot].strides) and backend.is_cpu and array.size:
                given = [
                    Tensor.of(v) if isinstance(v, np.ndarray) else v
                    for v in case.arguments.values()
                ]
                if (strides := Scope(given).value(rule)) != outcome.strides[slot]:
                    self.fail(
                        "strides",
                        backend,
                        case,
                        f"'{result.name}' has strides {outcome.strides[slot]}, not {strides}",
                    )
        return True


def _broadcasting(call: Call) -> Call:
    """With the last tensor's first dim left to broadcasting, if there are several."""
    *others, (name, last) = cases.blanks_of(call).items()
    return {**call, name: replace(last, shape=last.shape[1:])} if others else call


def _are_identical(first: Sequence[Array], second: Sequence[Array]) -> bool:
    return all(
        a.dtype == b.dtype and np.array_equal(floats.bits_of(a), floats.bits_of(b))
        for a, b in zip(first, second, strict=True)
    )


def _has_nan(arguments: Arguments) -> bool:
    arrays = (value for value in arguments.values() if isinstance(value, np.ndarray))
    return any(np.isnan(floats.widen(array)).any() for array in arrays)
