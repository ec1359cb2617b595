"""Sums a term across its row.

Factors that are the same all along the row go outside the sum. It then needs no earlier total, and
can share that total's sweep, or is a sum that the body has already.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..diagnostics import Location
from ..dtypes import BOOL, INT64
from ..ir import primitives
from ..ir.builder import TRUE, constant
from ..ir.nodes import Apply, Block, Function, Reducer, Reduction, Value, Var, uses
from ..ir.primitives import ADD, DIVIDE, MULTIPLY, NEGATE, SELECT, Primitive
from ..passes.reductions import values_along_row
from .terms import Term, Terms

_MOST_PIECES = 4


@dataclass(frozen=True)
class _Piece:
    # None stands for 1.
    element: Value | None
    # What to do to the sum: each primitive, with its other operand if it has one.
    steps: tuple[tuple[Primitive, Value | None], ...] = ()

    def then(self, primitive: Primitive, operand: Value | None = None) -> _Piece:
        return replace(self, steps=(*self.steps, (primitive, operand)))


class Rows:
    """`elements` are the parameters of the function being built that change along a row."""

    def __init__(self, terms: Terms, elements: Sequence[Var], written_at: Location) -> None:
        self.terms, self.written_at = terms, written_at
        self._along: set[Value] = set(elements)
        self._definitions: dict[Var, Apply] = {}
        # How many statements of each block those two cover.
        self._read: Counter[Block] = Counter()

    def _catch_up(self) -> None:
        for block in self.terms.open_blocks():
            added = Block(block.statements[self._read[block] :])
            self._read[block] = len(block.statements)
            elements = (v for v in uses(added) if isinstance(v, Var) and v in self._along)
            self._along |= values_along_row(Function((), added), elements)
            applied = (s for s in added.statements if isinstance(s, Apply))
            self._definitions |= {s.results[0]: s for s in applied if s.results}

    def sum(self, term: Term) -> Term:
        self._catch_up()
        terms, along = self.terms, self._along
        guard = [condition for condition in term.guard if condition[0] not in along]
        varying = [condition for condition in term.guard if condition[0] in along]
        if varying:
            guard.append((self._across(Reducer.ANY, terms.holds(varying)), True))
        total, pieces = None, _Factoring(terms, along, self._definitions).pieces(term.value)
        for piece in pieces:
            element = terms.where(varying, piece.element or constant(term.value.type, 1))
            value = self._across(Reducer.SUM, element)
            for primitive, operand in piece.steps:
                if operand and primitive is SELECT:
                    value = terms.where([(operand, True)], value)
                else:
                    value = terms.apply(primitive, value, *filter(None, [operand]))
            total = terms.apply(ADD, total, value) if total else value
        assert total
        if any(piece.steps for piece in pieces):
            # An empty row has no terms, so its factors count for nothing, even if they are NaN.
            length = terms.apply(primitives.ROW_LENGTH, type=INT64)
            has_terms = terms.apply(primitives.MORE, length, constant(INT64, 0))
            total = terms.apply(SELECT, has_terms, total, constant(total.type, 0))
        return Term(total, tuple(guard))

    def _across(self, reducer: Reducer, element: Value) -> Value:
        detail, dtype = Reduction(reducer, self.written_at), element.type
        assert (dtype is BOOL) == (reducer is Reducer.ANY)
        return self.terms.apply(primitives.REDUCE, element, TRUE, type=dtype, detail=detail)


@dataclass
class _Factoring:
    terms: Terms
    along: set[Value]
    definitions: dict[Var, Apply]

    def __post_init__(self) -> None:
        self.known: dict[Value, list[_Piece]] = {}

    def pieces(self, value: Value) -> list[_Piece]:
        if value not in self.known:
            found = (
                self._split(value) if value in self.along else [_Piece(None).then(MULTIPLY, value)]
            )
            worthwhile = len(found) <= _MOST_PIECES and any(piece.steps for piece in found)
            self.known[value] = found if worthwhile else [_Piece(value)]
        return self.known[value]

    def _split(self, value: Value) -> list[_Piece]:
        made = self.definitions.get(value) if isinstance(value, Var) else None
        if made is None:
            return []
        primitive, (first, *others) = made.primitive, made.operands
        if primitive is NEGATE:
            return [piece.then(NEGATE) for piece in self.pieces(first)]
        if value in self.terms.regroupable and primitive is ADD:
            return [*self.pieces(first), *self.pieces(others[0])]
        if value in self.terms.regroupable and first not in self.along:
            return [piece.then(SELECT, first) for piece in self.pieces(others[0])]
        if primitive is DIVIDE and others[0] not in self.along:
            return [piece.then(DIVIDE, others[0]) for piece in self.pieces(first)]
        if primitive is MULTIPLY:
            return [self._times(a, b) for a in self.pieces(first) for b in self.pieces(others[0])]
        return []

    def _times(self, a: _Piece, b: _Piece) -> _Piece:
        both = a.element and b.element and self.terms.apply(MULTIPLY, a.element, b.element)
        return _Piece(both or a.element or b.element, (*a.steps, *b.steps))
