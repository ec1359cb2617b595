"""Guesses at calls that an op might accept, from what its entry gives away."""

from __future__ import annotations

import random
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..dtypes import INT64, Kind
from ..ir import primitives
from ..ir.nodes import applications
from ..ir.op import Role, resolved_dtypes
from ..language.samples import Domain, Interval, Spread
from ..schema.model import Open, OpKind
from ..schema.parameters import Parameter, ParameterType
from . import sampling
from .backends import Outcome
from .calls import Blank, Call, Choice, Shape
from .floats import is_floating
from .subjects import Subject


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


def _ranks(subject: Subject) -> dict[str, int]:
    """Of the tensors that an indexed body subscripts in full, or whose `ndim` is required."""
    entry = subject.entry
    operands = subject.op.operands if entry.kind is OpKind.INDEXED else ()
    ranks = {
        entry.parameters[operand.source].name: operand.subscripts
        for operand in operands
        if operand.role is Role.INPUT and operand.subscripts and not operand.anchored
    }
    required = (re.fullmatch(r"(\w+)\.ndim == (\d)", rule.value) for rule in entry.requirements)
    return ranks | {found[1]: int(found[2]) for found in required if found}


class Guesser:
    # The dtypes of the calls that it makes.
    choice: Choice

    def __init__(self, subject: Subject, seed: int, size: int) -> None:
        """Most dims of a plain guess have this `size`."""
        self.subject, self.parameters = subject, subject.entry.parameters
        self.random, self.generator = random.Random(seed), np.random.default_rng(seed)
        self.numbers, self.words = _spelled(subject)
        self.ranks = _ranks(subject)
        self.usual_size = self.size = size
        # What the names in the `samples:` shapes stand for, in the latest guess.
        self.named_sizes: dict[str, int] = {}

    def modes(self) -> list[tuple[str, Any]]:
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

    def guess(self, plain: bool) -> Call:
        """A plain one has the defaults, and the shapes that most ops take."""
        self.size = self.usual_size if plain else self.random.randint(2, 2 * self.usual_size)
        self.named_sizes = {}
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
            elif parameter.type is ParameterType.DTYPE:
                call[parameter.name] = self.choice[0].name
            elif plain and parameter.has_default and domain.anything:
                call[parameter.name] = parameter.default
            elif plain and parameter.type is ParameterType.INTS and domain.anything:
                call[parameter.name] = shape[-1:] if self.subject.entry.tensors else shape
            else:
                call[parameter.name] = self._value(parameter, call)
        return {parameter.name: call[parameter.name] for parameter in self.parameters}

    def retyped(self, call: Call) -> Call:
        """A call that was found for other dtypes, in the present ones."""
        changed = dict(call)
        for parameter in self.parameters:
            value = call[parameter.name]
            if parameter.type is ParameterType.DTYPE:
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
        elif (rank := self.ranks.get(tensor.name)) is not None:
            shape = ((self.size,) * rank + shape)[len(shape) :]
        return Blank(shape, dtype, domain)

    def revalued(self, name: str, blank: Any) -> Any:
        """With its values from another range, unless `samples:` gives one."""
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

    def changed(self, call: Call, outcome: Outcome) -> Call:
        """In one argument, which is most likely one that the refusal names."""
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
            return {**call, parameter.name: self.revalued(parameter.name, value)}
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
