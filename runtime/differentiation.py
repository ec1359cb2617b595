"""Derivatives for NumPy and CuPy, which have none of their own."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from opsmith._core import Op
from opsmith.gradients import call_built_in, is_floating, zeros_like
from opsmith.tracing import Tangents, Tape, Traced, chosen, dispatch


def vjp(
    function: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """Calls an op, or a function that calls ops, and gives its result and a `pull_back`.

    `pull_back` takes the gradient of the result, or a tuple for several. It gives the gradient of
    each of `args`, or None for one that is not a floating array. It reads `args` again, so they
    must not change meanwhile.
    """
    tape = Tape(dispatch)
    inputs = [tape.watch(value) if _is_differentiable(value) else value for value in args]
    outputs, packed = _outputs(function, inputs, kwargs)
    results = [tape.unwrap(output) for output in outputs]

    def pull_back(cotangent: Any) -> tuple[Any, ...]:
        given = cotangent if isinstance(packed(results), tuple) else (cotangent,)
        cotangents = _matched("pull_back(): ", "gradient", "result", given, results)
        found = tape.gradients(outputs, cotangents, inputs)
        return tuple(map(_or_zeros, _unshared(found, cotangents), args))

    return packed(results), pull_back


def jvp(
    function: Callable[..., Any], args: Sequence[Any], tangents: Sequence[Any], /, **kwargs: Any
) -> tuple[Any, Any]:
    """Calls an op, or a function that calls ops, and gives its result and that result's tangent.

    `tangents` has an array, or None for zeros, for each of `args`. A result that is not floating
    has the tangent None.
    """
    if not isinstance(args, tuple | list):
        raise TypeError(f"jvp(): expected a tuple of arguments, but got {type(args).__name__}")
    trace, tangents = Tangents(dispatch), _matched("jvp(): ", "tangent", "argument", tangents, args)
    inputs = [
        trace.watch(value, tangent) if _is_differentiable(value) else value
        for value, tangent in zip(args, tangents, strict=True)
    ]
    outputs, packed = _outputs(function, inputs, kwargs)
    results = [trace.unwrap(output) for output in outputs]
    return packed(results), packed([*map(_or_zeros, map(trace.mark_of, outputs), results)])


def _is_differentiable(value: Any) -> bool:
    return is_floating(value) and not isinstance(value, np.generic)


def _unshared(arrays: Sequence[Any], given: Sequence[Any]) -> Iterator[Any]:
    """Copies what would otherwise be handed out twice, since the caller may write to it."""
    for place, array in enumerate(arrays):
        is_shared = array is not None and any(array is other for other in (*given, *arrays[:place]))
        yield call_built_in(dispatch, "to", array, array.dtype) if is_shared else array


def _or_zeros(derivative: Any, like: Any) -> Any:
    is_missing = derivative is None and _is_differentiable(like)
    return zeros_like(dispatch, like) if is_missing else derivative


def _outputs(
    function: Callable[..., Any], inputs: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[Sequence[Any], Callable[[Sequence[Any]], Any]]:
    """The function's results, and what puts as many values into the form that it gave them."""
    if isinstance(function, Op):
        outputs = dispatch(*chosen(function, inputs, kwargs))
        is_tuple = len(outputs) > 1
    else:
        # The function may mutate what it is given.
        returned = function(
            *(copy.copy(v) if isinstance(v, Traced) else v for v in inputs), **kwargs
        )
        is_tuple = isinstance(returned, tuple | list)
        outputs = returned if is_tuple else [returned]
        if wrong := [type(output).__name__ for output in outputs if not hasattr(output, "dtype")]:
            raise TypeError(f"expected a function that returns arrays, but it gave a {wrong[0]}")
    return outputs, tuple if is_tuple else lambda values: values[0]


def _matched(prefix: str, noun: str, owner: str, values: Any, models: Sequence[Any]) -> list[Any]:
    """Each value, with the dtype of its model, whose shape it must have."""
    if not isinstance(values, tuple | list) or len(values) != len(models):
        raise TypeError(
            f"{prefix}expected a tuple of {len(models)}, with a {noun} for each {owner}"
        )
    matched = []
    for place, (value, model) in enumerate(zip(values, models, strict=True)):
        if value is not None:
            if not _is_differentiable(model):
                raise TypeError(
                    f"{prefix}{owner} {place} is not a floating array; its {noun} must be None"
                )
            if (shape := tuple(getattr(value, "shape", ()))) != tuple(model.shape):
                raise ValueError(
                    f"{prefix}the {noun} of {owner} {place} must have shape {tuple(model.shape)}, "
                    f"not {shape}"
                )
            if not _is_differentiable(value):
                value = call_built_in(dispatch, "where", True, value, model)
            if value.dtype != model.dtype:
                value = call_built_in(dispatch, "to", value, model.dtype)
        matched.append(value)
    return matched
