"""Makes a call on each back end, and notes where it departs from what was expected."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..dtypes import Kind
from ..schema.model import OpKind
from . import floats, sampling
from .backends import Backend, Outcome, Request
from .cases import Case
from .exact.kinds import Expected
from .exact.numbers import Doubt, Number
from .exact.tensors import Scope, Tensor
from .floats import Array
from .judging import Reading, readings
from .recording import Recorder
from .references import Arguments
from .results import DTypeResult, Example, Failure, OpResult
from .subjects import Subject

_ERRORS = {
    "VALUE_ERROR": "ValueError",
    "INDEX_ERROR": "IndexError",
    "ZERO_DIVISION_ERROR": "ZeroDivisionError",
}


class Ended(Exception):
    """A call has crashed or hung, so more of them would only take time."""


@dataclass(frozen=True)
class Trial:
    """Of one op, in one choice of dtypes."""

    subject: Subject
    backends: Sequence[Backend]
    op: OpResult
    found: DTypeResult
    random: sampling.Random

    def call(self, backend: Backend, case: Case, layout: int | None = None) -> Outcome:
        self.found.calls += 1
        outcome = backend.run(Request(self.subject.name, case.arguments, layout))
        self.check_outcome(backend, case, outcome)
        return outcome

    def check_outcome(self, backend: Backend, case: Case, outcome: Outcome) -> None:
        if outcome.damaged:
            self._fail("damage", backend, case, f"it changed its input '{outcome.damaged[0]}'")
        if outcome.error in ("Crash", "Timeout"):
            self._fail("crash", backend, case, outcome.message)
            raise Ended
        if outcome.skipped:
            self.op.leave_out(f"float8 on {backend.name}: its array library has none")

    def _fail(self, cause: str, backend: Backend, case: Case, message: str) -> None:
        failure = Failure(backend.name, f"with {case.kind}, {message}", Example(case.arguments))
        self.found.fail(cause, failure)

    def same_bits(
        self, backend: Backend, case: Case, wanted: Sequence[Array], outcome: Outcome
    ) -> None:
        first = self.backends[0].name
        if outcome.error:
            self._fail("raises", backend, case, f"it raised {outcome.error}: {outcome.message}")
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
            if outcome.skipped or not self._raised_rightly(backend, named, expected, outcome):
                continue
            if first is not None and _are_identical(first, outcome.arrays):
                continue
            if first is not None and self.subject.entry.kind is OpKind.POINTWISE:
                self.same_bits(backend, named, first, outcome)
            if self._is_shaped_rightly(backend, named, expected, outcome):
                found = readings(self.subject, case.arguments, expected.results, outcome.arrays)
                recorder = Recorder(self.subject, named, outcome.arrays)
                recorder.errors(found, backend.name, self.found)
                if first is None:
                    recorder.counts(found, self.op, self.found)
                    first, expected = outcome.arrays, self._or_else(expected, outcome.arrays)
        return first

    def _or_else(self, expected: Expected, results: Sequence[Array]) -> Expected:
        """A hand-written kernel with no reference must at least agree with itself."""
        if self.subject.entry.kind is not OpKind.DISPATCH or self.subject.reference:
            return expected

        def loosely(tensor: Tensor) -> Tensor:
            doubt = Doubt.NO_BOUND if tensor.dtype.kind is Kind.FLOAT else None
            return replace(tensor, numbers=[Number(number.value, 0.0, doubt) for number in tensor])

        return replace(expected, results=[loosely(Tensor.of(array)) for array in results])

    def _raised_rightly(
        self, backend: Backend, case: Case, expected: Expected, outcome: Outcome
    ) -> bool:
        """Gives whether there are results to look at."""
        due = sorted({_ERRORS[status] for faults in expected.faults.values() for status in faults})
        entry = self.subject.entry
        # Only a body says when it raises.
        is_known = entry.body and not (entry.reference and entry.ulp is not None)
        may_raise = outcome.is_refusal and (expected.doubt or not is_known)
        if outcome.error and outcome.error not in due and not may_raise:
            self._fail("raises", backend, case, f"it raised {outcome.error}: {outcome.message}")
        elif due and not outcome.error and not expected.doubt:
            self._fail("raises", backend, case, f"it should have raised {due[0]}")
        return not outcome.error and not due

    def _is_shaped_rightly(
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
                self._fail(
                    "shape", backend, case, f"'{result.name}' is {found}, but should be {wanted}"
                )
                return False
            if (rule := rules.results[slot].strides) and backend.is_cpu and array.size:
                given = [
                    Tensor.of(v) if isinstance(v, np.ndarray) else v
                    for v in case.arguments.values()
                ]
                if (strides := Scope(given).value(rule)) != outcome.strides[slot]:
                    self._fail(
                        "strides",
                        backend,
                        case,
                        f"'{result.name}' has strides {outcome.strides[slot]}, not {strides}",
                    )
        return True


def _are_identical(first: Sequence[Array], second: Sequence[Array]) -> bool:
    return all(
        a.dtype == b.dtype and np.array_equal(floats.bits_of(a), floats.bits_of(b))
        for a, b in zip(first, second, strict=True)
    )


def _has_nan(arguments: Arguments) -> bool:
    arrays = (value for value in arguments.values() if isinstance(value, np.ndarray))
    return any(np.isnan(floats.widen(array)).any() for array in arrays)
