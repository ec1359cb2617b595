"""Times an op by size, beside a copy of as many bytes and beside a function that does its work."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np

from opsmith import ops

from ..dtypes import FLOAT32, FLOAT64
from . import references
from .backends import REFUSALS, Outcome
from .calls import Blank, Call, Choice, blanks_of, choices_of, filled, resized
from .floats import is_floating, widen
from .references import Arguments, Function
from .search import Search
from .subjects import Subject, as_list_of_results

SIZES = (100, 10_000, 1_000_000, 16_000_000)
_TURN_SECONDS = 0.004
_TURNS = 5
# A size is left out if the one before suggests that a call would take longer.
_LONGEST_CALL = 2.0
# Values repeat with this period: a prime, and far beyond what a branch predictor learns.
_PERIOD = 100_003
_ROW = 1024


@dataclass(frozen=True)
class Timing:
    dtype: str
    # Of the largest array, given or returned.
    elements: int
    shapes: dict[str, tuple[int, ...]]
    # Read and written, if each element is once.
    bytes: int
    seconds: float
    copy_seconds: float
    peer_seconds: float | None = None


@dataclass
class OpTimings:
    name: str
    peer: str | None
    timings: list[Timing] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def best_seconds(calls: Sequence[Callable[[], object]]) -> list[float]:
    """For one call of each. They take turns, so that a slow spell falls on none alone."""
    best = [math.inf] * len(calls)
    for _ in range(_TURNS):
        for number, call in enumerate(calls):
            count = math.ceil(_TURN_SECONDS / best[number]) or 1
            start = time.perf_counter()
            for _ in range(count):
                call()
            best[number] = min(best[number], (time.perf_counter() - start) / count)
        if sum(best) > _LONGEST_CALL / _TURNS:
            break
    return best


@cache
def copy_seconds(traffic: int) -> float:
    """For the faster of the C library's copy and Opsmith's threads, into memory that is mapped."""
    source = np.ones(max(traffic // 2, 1), np.uint8)
    target = source.copy()
    copies: list[Callable[[], object]] = [
        partial(np.copyto, target, source),
        partial(ops.to, source, np.uint8, out=target),
    ]
    return min(best_seconds(copies))


def time_op(
    subject: Subject, peer: str | None, dtypes: Sequence[str], sizes: Sequence[int]
) -> OpTimings:
    found = OpTimings(subject.name, peer)
    function = references.named_function(subject.entry, peer) if peer else None
    search = Search(subject, partial(_attempt, subject), seed=0)
    for choice in _choices(subject, dtypes):
        label, calls = ", ".join(map(str, choice)), search.calls(choice, 1)
        if not calls:
            found.notes.append(f"{label}: no call was accepted; see 'samples:'. {search.refusal}")
            continue
        grower, last = _Grower(subject, calls[0]), None
        for size in sorted(sizes):
            if last and last.seconds * size / last.elements > _LONGEST_CALL:
                found.notes.append(f"{label}: from {size:,} elements it would take too long")
                break
            call = grower.grown(size)
            if not last or grower.elements(call) > last.elements:
                last = _time_call(subject, function, label, _filled(call), found)
                found.timings.append(last)
    if not found.timings and not found.notes:
        found.notes.append("it has none of the chosen dtypes")
    return found


def _choices(subject: Subject, dtypes: Sequence[str]) -> list[Choice]:
    """By default float32, or else the op's last dtype."""
    every = choices_of(subject)
    if dtypes:
        return [choice for choice in every if choice[0].name in dtypes]
    return [max(every[::-1], key=lambda choice: (choice.count(FLOAT32), choice[0] is FLOAT64))]


def _attempt(subject: Subject, arguments: Arguments) -> Outcome:
    try:
        returned = subject(arguments)
    except (*REFUSALS, MemoryError) as error:
        return Outcome(error=type(error).__name__, message=str(error))
    return Outcome([*map(np.asarray, as_list_of_results(subject.entry, returned, arguments))])


def _filled(call: Call) -> dict[str, Any]:
    blanks = blanks_of(call)
    short = {k: replace(b, shape=(min(math.prod(b.shape), _PERIOD),)) for k, b in blanks.items()}
    arguments = filled({**call, **short}, np.random.default_rng(0))
    return arguments | {name: np.resize(arguments[name], b.shape) for name, b in blanks.items()}


class _Grower:
    """Finds which sizes of an accepted call can grow, and how the op's largest array then does."""

    def __init__(self, subject: Subject, call: Call) -> None:
        self.subject, self.call = subject, call
        shapes = [v.shape if isinstance(v, Blank) else v for v in call.values()]
        shapes = [shape for shape in shapes if isinstance(shape, tuple)]
        sizes = dict.fromkeys(n for shape in shapes for n in shape if n > 1)
        self.free = [
            n for n in sizes if self.elements(resized(call, n, 16 * n)) > self.elements(call)
        ]

    def elements(self, call: Call) -> int:
        """0 if the op refuses it."""
        arguments = _filled(call)
        outcome = _attempt(self.subject, arguments)
        arrays = [*outcome.arrays, *(v for v in arguments.values() if isinstance(v, np.ndarray))]
        return 0 if outcome.error else max(array.size for array in arrays)

    def grown(self, wanted: int) -> Call:
        """The innermost size becomes a row of up to 1,024, and the outermost takes the rest."""
        call, current = self.call, [*self.free]
        steps = [(-1, min(_ROW, math.isqrt(wanted)))] * (len(current) > 1) + [(0, wanted)]
        for place, most in steps if current else ():
            old, before = current[place], self.elements(call)
            power = math.log2(max(self.elements(resized(call, old, 2 * old)) / before, 1))
            factor = (wanted / before) ** (1 / power) if power else 1
            for new in _near(min(old * factor, most), old):
                if new not in current and self.elements(larger := resized(call, old, new)):
                    call, current[place] = larger, new
                    break
        return call


def _near(size: float, old: int) -> Iterator[int]:
    """A size, and then a multiple of the old one, in case the op cuts that dim into parts."""
    if size > old:
        yield round(size)
        yield math.ceil(size / old) * old


def _time_call(
    subject: Subject, peer: Function | None, dtype: str, arguments: Arguments, found: OpTimings
) -> Timing:
    entry = subject.entry
    inputs = {name: v for name, v in arguments.items() if isinstance(v, np.ndarray)}
    calls = [references.bound(subject.function, entry, arguments)]
    if peer:
        # What equals its default is left out, since a peer may lack that argument.
        stated = {
            p.name: arguments[p.name].copy() if p.name in inputs else arguments[p.name]
            for p in entry.parameters
            if p.name in inputs or not p.has_default or arguments[p.name] != p.default
        }
        calls.append(references.bound(peer, entry, stated))
    results = as_list_of_results(entry, calls[0](), arguments)
    with np.errstate(all="ignore"):
        if peer and (problem := _fault_of(calls[1], subject, stated, results)):
            found.notes.append(f"{dtype}: {found.peer} {problem}")
            found.notes[:] = dict.fromkeys(found.notes)
            del calls[1 + problem.startswith("gives") :]
        traffic = sum(array.nbytes for array in (*inputs.values(), *results))
        ours, *theirs = best_seconds(calls)
    size = max(array.size for array in (*inputs.values(), *results))
    shapes = {name: array.shape for name, array in inputs.items()}
    return Timing(dtype, size, shapes, traffic, ours, copy_seconds(traffic), *theirs)


def _fault_of(
    call: Callable[[], Any], subject: Subject, given: Arguments, ours: Sequence[Any]
) -> str:
    """A peer that gives other values is timed all the same."""
    try:
        theirs = [*map(np.asarray, as_list_of_results(subject.entry, call(), given))]
    except Exception as error:
        return f"raised {type(error).__name__}: {error}"

    def agree(a: Any, b: Any) -> bool:
        if np.shape(a) != b.shape:
            return False
        a, b = (widen(np.ravel(x)[:_PERIOD]) for x in (a, b))
        tolerance = 0.05 if is_floating(ours[0].dtype) else 0
        noise = tolerance * np.median(np.abs(np.nan_to_num(a))) if a.size else 0
        return bool(np.isclose(a, b, tolerance, noise, equal_nan=True).sum() >= 0.99 * a.size)

    is_same = len(theirs) == len(ours) and all(map(agree, ours, theirs))
    return "" if is_same else "gives other results"
