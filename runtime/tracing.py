"""Follows arrays through the ops that a function calls, in reverse or forward mode."""

from __future__ import annotations

import abc
import copy
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from opsmith import gradients
from opsmith._core import Op
from opsmith.gradients import call_built_in, is_floating
from opsmith.handover import call_functionally
from opsmith.overloads import Call, Overload, choose

_levels = itertools.count()


def _operator(name: str, reflected: bool = False) -> Any:
    def method(self: Traced, other: Any) -> Any:
        return call_built_in(dispatch, name, *((other, self) if reflected else (self, other)))

    return method


@dataclass(eq=False)
class Traced:
    """An array that is being differentiated. Only ops, `+ - * /` and comparisons can use it."""

    trace: Trace
    value: Any
    # Its number on a tape, or its tangent.
    mark: Any

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", reflected=True)
    __eq__, __lt__, __le__ = _operator("eq"), _operator("lt"), _operator("le")
    __ne__, __gt__, __ge__ = _operator("ne"), _operator("gt"), _operator("ge")
    # So that `array + traced` comes here.
    __array_ufunc__ = None

    def __neg__(self) -> Any:
        return self * -1

    def __bool__(self) -> bool:
        return bool(self.value)

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("this array is being differentiated, so only Opsmith's ops can take it")

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.value.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> Any:
        return self.value.dtype

    def __opsmith_call__(self, op: Op, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        overload, arguments = chosen(op, args, kwargs)
        results = list(dispatch(overload, arguments))
        for index, result in enumerate(overload.results):
            if result.mutates is None:
                continue
            mutated = arguments[result.mutates]
            if not (isinstance(mutated, Traced) and isinstance(results[index], Traced)):
                raise TypeError(
                    f"{overload.name}(): argument '{result.name}' is not being differentiated, so "
                    "it cannot be mutated beside one that is"
                )
            vars(mutated).update(vars(results[index]))
            results[index] = mutated
        return overload.returned(results)


def chosen(op: Op, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Overload, Any]:
    overload, arguments, out, _ = choose(op, args, kwargs)
    if out is not None:
        raise TypeError(f"{overload.name}(): out= cannot be differentiated")
    return overload, arguments


def dispatch(overload: Overload, arguments: tuple[Any, ...]) -> Sequence[Any]:
    """Runs an op in its functional form, under the innermost trace among its arguments."""
    if traces := [value.trace for value in arguments if isinstance(value, Traced)]:
        return max(traces, key=lambda trace: trace.level).call(overload, arguments)
    return call_functionally(overload, arguments)


class Trace(abc.ABC):
    """`outer` runs ops on the values inside its arrays."""

    def __init__(self, outer: Call) -> None:
        self.outer, self.level = outer, next(_levels)

    def owns(self, value: Any) -> bool:
        return isinstance(value, Traced) and value.trace is self

    def unwrap(self, value: Any) -> Any:
        inner = value.value if self.owns(value) else value
        # A mutating op would point the caller's object at a new value.
        return copy.copy(inner) if isinstance(inner, Traced) else inner

    def mark_of(self, value: Any) -> Any:
        return value.mark if self.owns(value) else None

    def call(self, overload: Overload, arguments: tuple[Any, ...]) -> Sequence[Any]:
        if not any(map(self.owns, arguments)):
            return self.outer(overload, arguments)
        if gradients.is_traced(overload):
            return overload.compose(arguments, self.call)
        values = tuple(map(self.unwrap, arguments))
        results = self.outer(overload, values)
        if not any(map(is_floating, results)):
            return results
        marks = self.follow(overload, values, [*map(self.mark_of, arguments)], results)
        return [
            Traced(self, result, mark) if is_floating(result) else result
            for result, mark in zip(results, marks, strict=True)
        ]

    @abc.abstractmethod
    def follow(
        self, overload: Overload, values: tuple[Any, ...], marks: list[Any], results: Sequence[Any]
    ) -> Sequence[Any]:
        """The marks of an op's results, from those of its arguments."""


class Tangents(Trace):
    def watch(self, value: Any, tangent: Any) -> Traced:
        return Traced(self, value, tangent)

    def follow(
        self, overload: Overload, values: tuple[Any, ...], marks: list[Any], results: Sequence[Any]
    ) -> Sequence[Any]:
        def zeros(index: int) -> Any:
            return gradients.zeros_like(self.outer, values[index])

        return gradients.push_forward(overload, values, marks, self.outer, zeros)


class _Step(NamedTuple):
    overload: Overload
    arguments: tuple[Any, ...]
    results: Sequence[Any]
    inputs: list[int | None]
    outputs: list[int]


class Tape(Trace):
    def __init__(self, outer: Call) -> None:
        super().__init__(outer)
        self._steps: list[_Step] = []
        self._numbers = itertools.count()

    def watch(self, value: Any) -> Traced:
        return Traced(self, value, next(self._numbers))

    def follow(
        self, overload: Overload, values: tuple[Any, ...], marks: list[Any], results: Sequence[Any]
    ) -> Sequence[Any]:
        outputs = [next(self._numbers) for _ in results]
        self._steps.append(_Step(overload, values, results, marks, outputs))
        return outputs

    def gradients(
        self, outputs: Iterable[Any], cotangents: Iterable[Any], inputs: Iterable[Any]
    ) -> list[Any]:
        """Of the inputs, which `watch` gave. It can be called any number of times."""
        found: dict[int | None, Any] = {}

        def contribute(numbers: Iterable[int | None], values: Iterable[Any]) -> None:
            for number, value in zip(numbers, values, strict=True):
                if number is not None:
                    found[number] = gradients.add(self.outer, found.get(number), value)

        contribute(map(self.mark_of, outputs), cotangents)
        for step in reversed(self._steps):
            contribute(step.inputs, self._pulled(step, [found.pop(n, None) for n in step.outputs]))
        return [found.get(self.mark_of(value)) for value in inputs]

    def _pulled(self, step: _Step, cotangents: list[Any]) -> list[Any]:
        def zeros(index: int) -> Any:
            return gradients.zeros_like(self.outer, step.results[index])

        wanted = [index for index, number in enumerate(step.inputs) if number is not None]
        return gradients.pull_back(
            step.overload, step.arguments, cotangents, wanted, self.outer, zeros
        )
