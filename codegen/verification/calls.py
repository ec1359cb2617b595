"""Finds calls that an op accepts, by asking it.

The search starts from a guess. While the op refuses, it changes one of the arguments that the
refusal names. So it needs to know nothing about rules, views or checks on data.
"""

from __future__ import annotations

import math
import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..dtypes import GROUPS, INT64, DType, Kind
from ..ir import primitives
from ..ir.nodes import applications
from ..ir.op import resolved_dtypes
from ..language.bodies import variable_choices
from ..language.samples import Domain, Interval, Spread
from ..schema.model import Open
from ..schema.parameters import Parameter, ParameterType
from . import sampling
from .backends import Outcome
from .floats import is_floating, widen
from .references import Arguments
from .subjects import Subject

Shape = tuple[int, ...]
Choice = tuple[DType, ...]

_STARTS = 12
_TRIES = 400
_CONFIRMATIONS = 3
_FIRST_TRIES = 12_000
_MOST_ELEMENTS = 1 << 16
# Above this, the high-precision reference takes long.
_SMALL = 300


@dataclass(frozen=True)
class Blank:
    """A tensor that has yet to be given values."""

    shape: Shape
    dtype: str
    # Where its ordinary values lie.
    values: Domain
    # Whether it has the dtype under test. Only the search can tell that of a composed op's.
    follows: bool = True

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


# By name, a Blank or the argument itself.
Call = Mapping[str, Any]


def filled(call: Call, generator: sampling.Random) -> dict[str, Any]:
    """With ordinary values."""

    def fill(blank: Blank) -> Any:
        count = math.prod(blank.shape)
        return sampling.ordinary(generator, blank.dtype, count, blank.values).reshape(blank.shape)

    return {name: fill(v) if isinstance(v, Blank) else v for name, v in call.items()}


def elements(call: Call) -> int:
    return sum(math.prod(value.shape) for value in call.values() if isinstance(value, Blank))


def resized(call: Call, old: int, new: int) -> Call:
    """With one size changed wherever it stands."""

    def change(value: Any) -> Any:
        if isinstance(value, Blank):
            return replace(value, shape=change(value.shape))
        return tuple(new if n == old else n for n in value) if isinstance(value, tuple) else value

    return {name: change(value) for name, value in call.items()}


def choices_of(subject: Subject) -> list[Choice]:
    """A composed op declares no dtypes, so each is tried."""
    if subject.entry.variables:
        return variable_choices(subject.entry)
    return [(dtype,) for dtype in GROUPS["all"]]


def _between(spread: Spread, low: float, high: float) -> Domain:
    return Domain(intervals=(Interval(spread, low, high),), anything=False)


def _spelled(subject: Subject) -> tuple[list[int], list[str]]:
    """The sizes and the strings that the entry mentions, which may be what it wants."""
    entry = subject.entry
    texts = [*entry.requirements, *(view for _, view in entry.views)]
    texts += [entry.body] if entry.body and subject.op.composition else []
    rules = " ".join(text.value for text in texts)
    words = [a or b for a, b in re.findall(r"""'([^']*)'|"([^"]*)\"""", rules)]
    for kernel in subject.op.kernels[-1:]:
        tests = applications(kernel.function.body, primitives.STRING_IS)
        words += [test.detail[1] for test in tests if isinstance(test.detail, tuple)]
    return [int(n) for n in re.findall(r"(?<![\w.])\d{1,4}(?![\w.])", rules)], words


class Search:
    def __init__(
        self, subject: Subject, ask: Callable[[Arguments], Outcome], seed: int, size: int = 4
    ) -> None:
        """Most dims of the first call that it tries have this `size`."""
        self.subject, self.ask, self.usual_size = subject, ask, size
        self.random, self.generator = random.Random(seed), np.random.default_rng(seed)
        self.numbers, self.words = _spelled(subject)
        self.parameters = subject.entry.parameters
        # The last refusal, or a call that crashed and how.
        self.refusal = ""
        self.crash: tuple[Arguments, Outcome] | None = None
        self._found_before: list[Call] = []
        self._first_tries = _FIRST_TRIES

    def calls(self, choice: Choice, count: int) -> list[Call]:
        """About `count` accepted calls that differ as much as they can, the most telling first."""
        self.choice = choice
        earlier = [self._retyped(call) for call in self._found_before]
        found = [call for call in earlier if self._outcome(call).error == ""]
        if not earlier or len(found) < len(earlier):
            found = [*self._most_varied([*found, *self._fresh(bool(earlier))], count)]
        if len(found) > len(self._found_before):
            self._found_before = found
        return found

    def _fresh(self, is_repeat: bool) -> Iterator[Call]:
        plain = self._walk(self._guess(plain=True), _TRIES if is_repeat else self._first_tries)
        self._first_tries = _TRIES * 2
        if plain is None:
            return
        yield plain
        for name, value in self._modes():
            if call := self._walk({**plain, name: value}, _TRIES // 10):
                yield call
        # The shapes of an elementwise op hardly matter.
        others = len(self.parameters) - len(self.subject.entry.tensors)
        for _ in range(1 + 2 * others if self.subject.is_elementwise else _STARTS):
            nearby = self._changed(self._changed(plain, Outcome()), Outcome())
            for start in (self._guess(plain=False), nearby):
                if call := self._walk(start, _TRIES // 10):
                    yield call

    def _modes(self) -> list[tuple[str, Any]]:
        """The values that are each likely to take another path, and so must all be tried."""
        modes: list[tuple[str, Any]] = []
        for parameter in self.parameters:
            domain, kind = self.subject.domains[parameter.name], parameter.type
            values = [*domain.literals] * (kind is not ParameterType.TENSOR)
            if domain.anything and kind not in (ParameterType.DTYPE, ParameterType.DEVICE):
                values += [None] * parameter.optional
                values += [False, True] * (kind is ParameterType.BOOL)
                values += self.words * (kind is ParameterType.STRING)
            modes += [(parameter.name, value) for value in dict.fromkeys(values)]
        return modes

    def _most_varied(self, calls: list[Call], count: int) -> Iterator[Call]:
        def traits(call: Call) -> set[tuple[str, str]]:
            return {
                (name, f"{len(v.shape)} {len(set(v.shape))}" if isinstance(v, Blank) else repr(v))
                for name, v in call.items()
            }

        small = [call for call in calls if elements(call) <= _SMALL] or calls[:1]
        small.sort(key=self._richness, reverse=True)
        modes, seen = {(name, repr(value)) for name, value in self._modes()}, set[tuple[str, str]]()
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
        shapes = [v.shape for v in call.values() if isinstance(v, Blank)]
        shapes = shapes or [v for v in call.values() if isinstance(v, tuple)]
        others = (p for p in self.parameters if p.type is not ParameterType.TENSOR)
        defaults = sum(p.has_default and call[p.name] == p.default for p in others)
        sizes = {size for shape in shapes for size in shape if size > 1}
        largest = max(map(math.prod, shapes), default=0)
        return defaults, len(shapes), min(len(sizes), 2), all(shapes), min(largest, 12)

    def _outcome(self, call: Call) -> Outcome:
        if self.crash or elements(call) > _MOST_ELEMENTS:
            return Outcome(error="ValueError")
        blanks = [value for value in call.values() if isinstance(value, Blank)]
        if blanks and not any(blank.follows for blank in blanks):
            return Outcome(error="TypeError")
        arguments = filled(call, self.generator)
        outcome = self.ask(arguments)
        if outcome.error and not outcome.is_refusal and outcome.error != "MemoryError":
            self.crash = arguments, outcome
        self.refusal = outcome.message or self.refusal
        return outcome

    def _walk(self, call: Call, tries: int) -> Call | None:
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
                call = {name: self._revalued(name, value) for name, value in fallback.items()}
            elif attempt % _TRIES:
                call = self._changed(call, outcome)
            else:
                call = self._guess(plain=False)
        return fallback

    def _guess(self, plain: bool) -> Call:
        self.size = self.usual_size if plain else self.random.randint(2, 2 * self.usual_size)
        self.named_sizes: dict[str, int] = {}
        rank = 2 if plain else self.random.choice([0, 1, 1, 2, 2, 3, 3, 4])
        shape = (
            (max(self.size - 1, 2), self.size)
            if plain
            else tuple(self._size() for _ in range(rank))
        )
        call: dict[str, Any] = {}
        for parameter in self.subject.entry.tensors:
            is_weight = plain and parameter.optional and not self.subject.is_elementwise
            own = shape[-1:] if is_weight else shape
            call[parameter.name] = self._blank(parameter, own, self._dtype(parameter))
        for parameter in self.parameters:
            domain = self.subject.domains[parameter.name]
            if parameter.type is ParameterType.TENSOR:
                if parameter.optional and not plain and self.random.random() < 0.4:
                    call[parameter.name] = None
            elif (
                plain
                and parameter.has_default
                and domain.anything
                and not self._is_dtype(parameter)
            ):
                call[parameter.name] = parameter.default
            elif plain and parameter.type is ParameterType.INTS and domain.anything:
                call[parameter.name] = shape[-1:] if self.subject.entry.tensors else shape
            else:
                call[parameter.name] = self._value(parameter, call)
        return {parameter.name: call[parameter.name] for parameter in self.parameters}

    def _is_dtype(self, parameter: Parameter) -> bool:
        return parameter.type is ParameterType.DTYPE

    def _retyped(self, call: Call) -> Call:
        changed = dict(call)
        for parameter in self.parameters:
            value = call[parameter.name]
            if self._is_dtype(parameter):
                changed[parameter.name] = self.choice[0].name
            elif isinstance(value, Blank) and value.follows:
                changed[parameter.name] = replace(value, dtype=self._dtype(parameter))
        return changed

    def _dtype(self, tensor: Parameter) -> str:
        source = self.subject.entry.tensor_dtypes.get(tensor.name, Open.FIRST_VARIABLE)
        return resolved_dtypes(self.choice)[source].name

    def _size(self) -> int:
        return self.random.choice([self.size] * 6 + [1, 2, 3, 5, 2 * self.size, *self.numbers])

    def _blank(self, tensor: Parameter, shape: Shape, dtype: str) -> Blank:
        domain = self.subject.domains[tensor.name]
        if domain.shapes:
            shape = tuple(
                n if isinstance(n, int) else self.named_sizes.setdefault(n, self._size() or 1)
                for n in self.random.choice(domain.shapes)
            )
        return Blank(shape, dtype, domain)

    def _revalued(self, name: str, blank: Any) -> Any:
        if not isinstance(blank, Blank) or self.subject.domains[name].intervals:
            return blank
        if self.subject.domains[name].literals:
            return blank
        top = self.random.choice([1, 2, 3, self.size, self.size])
        ranges = [_between(Spread.WHOLE, 0, top - 1), _between(Spread.WHOLE, 1, 9)]
        if is_floating(blank.dtype):
            ranges = [Domain(), _between(Spread.UNIFORM, 0.01, top - 0.05)]
            ranges += [_between(Spread.UNIFORM, 1.05, 4)]
        return replace(blank, values=self.random.choice(ranges))

    def _changed(self, call: Call, outcome: Outcome) -> Call:
        words = set(re.findall(r"\w+", outcome.message))
        words |= {
            p.name
            for p in self.parameters
            for name, view in self.subject.entry.views
            if name.value in words and p.name in view.value
        }
        blamed = [p for p in self.parameters if p.name in words]
        if not self.parameters:
            return call
        parameter = self.random.choice(
            blamed if blamed and self.random.random() < 0.8 else self.parameters
        )
        value = call[parameter.name]
        if parameter.type is not ParameterType.TENSOR:
            return {**call, parameter.name: self._value(parameter, call)}
        if value is None:
            value = self._blank(parameter, (), self._dtype(parameter))
        odds = self.random.random()
        if not self.subject.entry.variables and outcome.error == "TypeError" and odds < 0.8:
            fixed = self.random.choice([INT64.name, "bool", "uint8", None, None])
            retyped = Blank(value.shape, fixed or self.choice[0].name, Domain(), not fixed)
            return {**call, parameter.name: retyped}
        if odds < (0.7 if "out of range for size" in outcome.message else 0.2):
            return {**call, parameter.name: self._revalued(parameter.name, value)}
        shape = self._blank(parameter, self._shape_near(value.shape, call), value.dtype).shape
        return {**call, parameter.name: replace(value, shape=shape)}

    def _shape_near(self, own: Shape, call: Call) -> Shape:
        others = [v.shape for v in call.values() if isinstance(v, Blank)]
        others += [v for v in call.values() if isinstance(v, tuple) and min(v, default=0) > 0]
        model = self.random.choice([own, *others])
        cut, size = self.random.randint(0, len(model)), self._size()
        before, here, after = model[:cut], model[cut : cut + 1], model[cut + 1 :]
        return self.random.choice(
            [
                *(model, model, before, here + after, before + after, here),
                *((*before, size, *here, *after), (*before, size, *after)),
                (*before, *(2 * n for n in here), *after),
                (*before, *(max(n // 2, 1) for n in here), *after),
                (self.size,) * self.random.randint(1, 5),
            ]
        )[:6]

    def _value(self, parameter: Parameter, call: Call) -> Any:
        domain, kind = self.subject.domains[parameter.name], parameter.type
        if kind is ParameterType.DTYPE:
            return self.choice[0].name
        pool: list[Any] = [*domain.literals]
        pool += [sampling.in_interval(self.generator, i, 1).item() for i in domain.intervals]
        if domain.anything:
            pool += [parameter.default] * parameter.has_default + [None] * parameter.optional
            pool += self._usual(parameter, call)
        return self.random.choice(pool)

    def _usual(self, parameter: Parameter, call: Call) -> Sequence[Any]:
        shapes = [value.shape for value in call.values() if isinstance(value, Blank)]
        shape = self.random.choice(
            shapes or [tuple(self._size() for _ in range(self.random.randint(1, 3)))]
        )
        kind = parameter.type
        if kind is ParameterType.SCALAR:
            kind = ParameterType.FLOAT if self.choice[0].kind is Kind.FLOAT else ParameterType.INT
        match kind:
            case ParameterType.BOOL:
                return [False, True]
            case ParameterType.INT:
                return [0, 1, 2, 3, -1, self._size(), *shape[-1:], *self.numbers]
            case ParameterType.FLOAT:
                # A stated bound seldom means to cover a negative `eps`.
                return [0.5, 1.0, 2.0, 0.375, *[-0.75, 0.0] * (self.subject.entry.ulp is None)]
            case ParameterType.STRING:
                return self.words or ["text"]
            case ParameterType.DEVICE:
                return [None if parameter.optional else "cpu"]
        lists = [v for v in call.values() if isinstance(v, tuple)]
        rank = len(self.random.choice([shape, *lists]))
        dims, cut = self.random.sample(range(rank), rank), self.random.randint(0, rank)
        count = parameter.length or self.random.randint(1, 4)
        sizes = tuple(self.random.choice([1, 2, 3]) for _ in range(count))
        return [tuple(dims), tuple(dims[:cut]), (-1,), shape, shape[cut:], shape[-1:], sizes]
