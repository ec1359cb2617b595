"""Scales a term by a statement's partial derivative for one operand, which serves both modes.

A primitive's entry has its formulas. Those of marks and reductions depend on the statement.
"""

from __future__ import annotations

from dataclasses import dataclass

from ..dtypes import BOOL
from ..ir import primitives
from ..ir.builder import Builder, constant
from ..ir.nodes import Apply, Function, Mark, Reducer, Reduction, Value, Var
from ..ir.primitives import DIVIDE, EQUAL, MULTIPLY, SELECT
from .formulas import Factor, Tangent
from .terms import Term, Terms


@dataclass(frozen=True)
class Site:
    """A statement, with its values in the function being built."""

    terms: Terms
    statement: Apply
    operands: tuple[Value, ...]
    result: Value

    def number(self, value: float) -> Value:
        return constant(self.result.type, value)

    def through(self, operand: int, term: Term) -> Term | None:
        """The term has the result's type. For a reduction it is one element's, before any sum."""
        primitive = self.statement.primitive
        if primitive is primitives.MARKED:
            return _marked(self, operand, term)
        if primitive is primitives.REDUCE:
            return _reduce(self, term)
        if not (partial := primitive.partials[operand]):
            return None
        factors = (Factor(self.terms, value) for value in (self.result, *self.operands))
        scaled: Tangent = partial(Tangent(self.terms, term), *factors)
        return scaled.term


def _marked(site: Site, operand: int, term: Term) -> Term | None:
    mark = site.statement.detail
    assert isinstance(mark, Mark)
    partial = mark.partials[operand]
    if not callable(partial):
        return None
    (slope,) = site.terms.call(partial(), site.result, *site.operands[1:])
    return site.terms.map(MULTIPLY, term, slope)


def _once(build: Builder, x: Value) -> Value:
    """`x`, but a second derivative through it raises."""
    inner, parameters = Builder(), (Var(x.type), Var(x.type))
    last = Mark("prod", (None, "that of a row's product is derived only to second order"))
    one = constant(x.type, 1)
    inner.block.yields = (inner.apply(primitives.MARKED, one, parameters[1], detail=last),)
    mark = Mark("prod", (None, lambda: Function(parameters, inner.block)))
    return build.apply(primitives.MARKED, x, x, detail=mark)


def _reduce(site: Site, term: Term) -> Term | None:
    reduction, (x, wanted) = site.statement.detail, site.operands
    assert isinstance(reduction, Reduction)
    terms, apply, zero, one = site.terms, site.terms.apply, site.number(0), site.number(1)

    def across(reducer: Reducer, holds: Value, value: Value, otherwise: Value) -> Value:
        detail = Reduction(reducer, reduction.written_at)
        element = apply(SELECT, holds, value, otherwise)
        return apply(primitives.REDUCE, element, wanted, type=x.type, detail=detail)

    if reduction.reducer is Reducer.SUM:
        return term
    if reduction.reducer is not Reducer.PRODUCT:
        # Equal extremes share evenly, as in PyTorch's amax.
        is_nan = apply(primitives.NOT_EQUAL, x, x)
        wins = apply(primitives.OR, apply(EQUAL, x, site.result), is_nan, type=BOOL)
        return terms.restricted(terms.map(DIVIDE, term, across(Reducer.SUM, wins, one, zero)), wins)

    # The product of the others. Zeros are kept apart, but still carry a second derivative.
    is_zero = apply(EQUAL, x, zero)

    def among_other_zeros(value: Value) -> Value:
        own = apply(SELECT, is_zero, value, zero)
        return apply(primitives.SUBTRACT, across(Reducer.SUM, is_zero, value, zero), own)

    count = among_other_zeros(one)
    zeros = apply(SELECT, apply(EQUAL, count, one), among_other_zeros(_once(terms, x)), zero)
    zeros = apply(SELECT, apply(EQUAL, count, zero), one, zeros)
    rest = apply(DIVIDE, across(Reducer.PRODUCT, is_zero, one, x), apply(SELECT, is_zero, one, x))
    return terms.map(MULTIPLY, term, apply(MULTIPLY, rest, zeros))
