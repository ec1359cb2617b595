"""The derivative of `atomic_max` and `atomic_min`: the values that won share it evenly."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from opsmith.gradients import call_built_in, derived_op, is_floating
from opsmith.overloads import Overload, dtype_name
from opsmith.tracing import Trace


def mean_of_winners(overload: Overload, inputs: Sequence[Any], trace: Trace) -> list[Any]:
    """The op's floating results, by way of ops that only add."""
    op, contests = partial(call_built_in, trace.call), overload.notes["contests"]
    actual = best = trace.outer(overload, tuple(map(trace.unwrap, inputs)))
    if any(
        dtype_name(actual[result].dtype) not in ("float32", "float64") for result, _ in contests
    ):
        inputs = _widened(overload, inputs, trace)
        best = trace.outer(overload, tuple(map(trace.unwrap, inputs)))
    winners = derived_op(overload, "winners")
    found = iter(trace.call(winners, (*inputs, *(best[result] for result, _ in contests))))
    results = {index: next(found) for index in winners.notes["results"]}
    for (index, start), ties in zip(contests, found, strict=True):
        total, ties = results[index], trace.unwrap(ties)
        if start is not None and hasattr(inputs[start], "dtype"):
            first = op("to", inputs[start], best[index].dtype)
            stays = op("eq", first, best[index])
            total, ties = op("add", total, op("where", stays, first, 0)), op("add", ties, stays)
        results[index] = op("div", total, op("maximum", ties, 1))
    return [
        op("to", results[index], result.dtype) if is_floating(result) else None
        for index, result in enumerate(actual)
    ]


def _widened(overload: Overload, inputs: Sequence[Any], trace: Trace) -> list[Any]:
    """Sums of half types run in float32, and must meet the same values there as the contest did."""
    typed = [p for p in overload.parameters if p.type == "tensor" and p.dtype == 0]
    if not any("float32" in parameter.dtypes for parameter in typed):
        return list(inputs)
    return [
        call_built_in(trace.call, "to", value, "float32")
        if parameter in typed and hasattr(value, "dtype")
        else "float32"
        if parameter.type == "dtype"
        else value
        for parameter, value in zip(overload.parameters, inputs, strict=True)
    ]
