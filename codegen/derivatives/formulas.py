"""The operators in which a primitive's entry writes its partial derivatives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ..ir import primitives
from ..ir.builder import constant
from ..ir.nodes import Value
from ..ir.primitives import Primitive
from .terms import Term, Terms


def _operator(primitive: Primitive) -> Callable[..., Factor]:
    return lambda factor, *others: factor._apply(primitive, factor, *others)


@dataclass(frozen=True)
class Factor:
    """An operand, the result, or what is made of those."""

    terms: Terms
    value: Value

    def _value_of(self, other: Factor | float) -> Value:
        return other.value if isinstance(other, Factor) else constant(self.value.type, other)

    def _apply(self, primitive: Primitive, *operands: Factor | float) -> Factor:
        return Factor(self.terms, self.terms.apply(primitive, *map(self._value_of, operands)))

    __neg__ = _operator(primitives.NEGATE)
    __add__ = __radd__ = _operator(primitives.ADD)
    __mul__ = __rmul__ = _operator(primitives.MULTIPLY)
    __sub__ = _operator(primitives.SUBTRACT)
    __truediv__ = _operator(primitives.DIVIDE)
    __lt__ = _operator(primitives.LESS)
    __gt__ = _operator(primitives.MORE)

    def sign(self) -> Factor:
        """It is 0 at 0 and at NaN."""
        below = self._apply(primitives.SELECT, self < 0, -1, 0)
        return self._apply(primitives.SELECT, self > 0, 1, below)


@dataclass(frozen=True)
class Tangent:
    """It has only linear operators, so that any formula serves reverse mode too."""

    terms: Terms
    term: Term | None

    def _map(self, primitive: Primitive, *factors: Factor) -> Tangent:
        values = (factor.value for factor in factors)
        return Tangent(self.terms, self.term and self.terms.map(primitive, self.term, *values))

    def __neg__(self) -> Tangent:
        return self._map(primitives.NEGATE)

    def __mul__(self, factor: Factor) -> Tangent:
        return self._map(primitives.MULTIPLY, factor)

    def __truediv__(self, factor: Factor) -> Tangent:
        return self._map(primitives.DIVIDE, factor)

    def where(self, condition: Factor, is_true: bool = True) -> Tangent:
        kept = self.term and self.terms.restricted(self.term, condition.value, is_true)
        return Tangent(self.terms, kept)

    def unless(self, condition: Factor) -> Tangent:
        return self.where(condition, is_true=False)
