"""Tests one op, in each of its dtypes and on each back end."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..dtypes import Kind
from ..schema.model import OpKind
from .backends import Backend, Outcome, Request
from .calls import Choice, choices_of, filled, widest_floats_first
from .cases import Case
from .exact.model import expect
from .exact.named import BadReference
from .gradients import GradientCheck
from .references import Arguments
from .results import BODY, RULES, DTypeResult, OpResult
from .search import Search
from .subjects import Subject
from .trials import Ended, Trial
from .values import CHEAP_STEPS, ValueCheck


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
    choices = widest_floats_first(choices)
    if not choices:
        result.leave_out("it has none of the chosen dtypes")
        return result
    search = _search(subject, backends[0], choices[0], options)
    for choice in choices:
        calls, label = search.calls(choice, options.calls), ", ".join(map(str, choice))
        found = DTypeResult()
        trial = Trial(subject, backends, result, found, np.random.default_rng(options.seed))
        try:
            if search.crash:
                arguments, outcome = search.crash
                trial.check_outcome(backends[0], Case("ordinary values", arguments), outcome)
            if calls:
                ValueCheck(trial, options.samples).run(calls)
                if options.gradients and choice[0].kind is Kind.FLOAT and not found.failures:
                    gradients.run(calls, choice, found)
        except Ended:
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
        name = next((tensor.name for tensor in entry.tensors), "x")
        result.obstacle = (
            "no call was accepted; give its arguments' shapes or values under 'samples:', as in "
            f'{{{name}: "shape(n, 4), whole(0, 3)"}}. The last refusal was: {search.refusal}'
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
    if subject.is_elementwise or subject.reference:
        return search
    if not (calls := search.calls(choice, options.calls)):
        return search
    cost = expect(subject, filled(calls[0], np.random.default_rng(seed)), CHEAP_STEPS).steps
    return search if cost < CHEAP_STEPS else Search(subject, ask, seed, size=2)
