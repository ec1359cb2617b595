"""Finds the chains of `fma` that are Horner's rule, so that each prints as one call."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from ..dtypes import Kind
from ..ir.nodes import Apply, Const, Statement, Value
from ..ir.primitives import FMA, HORNER

_FEWEST_COEFFICIENTS = 3
# Clang limits the length of a fold expression.
_MOST_COEFFICIENTS = 64


def with_polynomials(
    statements: Sequence[Statement],
    uses: Mapping[Value, int],
    as_constant: Callable[[Value], Const | None],
) -> Sequence[Statement]:
    # By result: the point, and then the coefficients.
    chains: dict[Value, list[Value]] = {}
    inner: set[Value] = set()
    for step in statements:
        if not isinstance(step, Apply) or step.primitive is not FMA:
            continue
        total, point, term = step.operands
        if (
            point.type.kind is not Kind.FLOAT
            or as_constant(point)
            or not (last := as_constant(term))
        ):
            continue
        chain = chains.get(total, [])
        if first := as_constant(total):
            chains[step.results[0]] = [point, first, last]
        elif chain[:1] == [point] and uses[total] == 1 and len(chain) <= _MOST_COEFFICIENTS:
            chains[step.results[0]] = [*chains.pop(total), last]
            inner.add(total)
    whole = {value: chain for value, chain in chains.items() if len(chain) > _FEWEST_COEFFICIENTS}
    if not whole:
        return statements
    return [
        Apply(s.results, HORNER, tuple(whole[s.results[0]]))
        if s.results and s.results[0] in whole
        else s
        for s in statements
        if inner.isdisjoint(s.results)
    ]
