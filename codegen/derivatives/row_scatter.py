"""The gradient of `x[k]` in a rowwise body, where `k` differs along the row.

Each element collects what is owed to it. Where `k` can be solved for the position, it asks those
positions alone, and otherwise every position in the row.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from ..dtypes import BOOL, INT64, DType
from ..ir import primitives
from ..ir.builder import constant
from ..ir.nodes import Apply, Block, Const, Function, If, Loop, Value, Var, is_undefined, walk
from ..ir.op import Operand
from ..ir.primitives import ADD, MULTIPLY, SELECT, SUBTRACT, XOR, Place
from ..passes.dead_code import dependencies
from ..passes.reductions import lift_reductions, values_along_row
from ..passes.rewriter import Rewriter, fresh
from ..passes.simplify import simplify
from ..schema.model import DTypeSource
from .reverse import WithoutEffects
from .terms import Terms

# Each doubles the positions to ask, and the code that asks them.
_MOST_NESTED_CHOICES = 3


def with_shares_collected(
    function: Function,
    inputs: Sequence[Operand],
    dtypes: Mapping[DTypeSource, DType],
    owners: Sequence[int],
) -> Function:
    """The last parameter is a target. The last yields are this position's shares of the outputs
    `owners` at that target."""
    collector = _Collector(function, inputs, dtypes)
    terms, position = collector.terms, collector.position
    collector.copier.rename([collector.target], [position])
    values = list(collector.copier.splice(collector.function.body))
    count = len(values) - len(owners)
    for owner, share in zip(owners, collector.function.body.yields[count:], strict=True):
        values[owner] = terms.apply(ADD, values[owner], collector.collected(share))
    return simplify(
        Function(function.parameters[:-1], Block(terms.block.statements, (*values[:count],)))
    )


def _sides_of_choices(body: Block) -> Iterator[tuple[Value, Sequence[Value]]]:
    for statement in walk(body):
        if isinstance(statement, Apply) and statement.primitive is SELECT:
            yield statement.results[0], statement.operands[1:]
        elif isinstance(statement, If):
            yields = (block.yields for block in statement.blocks)
            for result, *sides in zip(statement.results, *yields, strict=True):
                yield result, [side for side in sides if not is_undefined(side)]


class _Collector:
    def __init__(
        self, function: Function, inputs: Sequence[Operand], dtypes: Mapping[DTypeSource, DType]
    ) -> None:
        *values, self.position, self.target = function.parameters
        self.rows = {
            value: (replace(operand, subscripts=1), dtypes[operand.dtype])
            for value, operand in zip(values, inputs, strict=True)
            if not operand.per_row
        }
        elements = [*self.rows, self.position]
        self.function = lift_reductions(simplify(function), [*elements, self.target])
        self.along = values_along_row(self.function, elements)
        applied = (s for s in walk(self.function.body) if isinstance(s, Apply) and s.results)
        self.definitions: dict[Value, Apply] = {s.results[0]: s for s in applied}
        self.sides = dict(_sides_of_choices(self.function.body))
        self.copier = Rewriter()
        self.copier.builder = self.terms = Terms()

    def collected(self, share: Value) -> Value:
        terms, zero = self.terms, constant(share.type, 0)
        length = terms.apply(primitives.ROW_LENGTH, type=INT64)
        needed = dependencies(self.function.body, [share])
        tests = (s for s in self.definitions.values() if self.target in s.operands and s in needed)
        solved = self._solved_for_any(dict.fromkeys(s.operands[0] for s in tests), self.position)
        if solved is None:
            return self._from_every_place(share, length)
        total: Value = zero
        for count, place in enumerate(solved):
            guard = [
                (terms.apply(primitives.LESS, place, constant(INT64, 0)), False),
                (terms.apply(primitives.LESS, place, length), True),
                *((terms.apply(primitives.EQUAL, place, other), False) for other in solved[:count]),
            ]
            is_new = terms.holds(guard)
            with terms.inside() as asked:
                asked.yields = (self._at(place, share),)
            total = terms.apply(ADD, total, *terms.branch(is_new, asked, Block([], (zero,))))
        return total

    def _from_every_place(self, share: Value, length: Value) -> Value:
        terms, first = self.terms, constant(INT64, 0)
        carried = _, place, total = (
            Var(BOOL, "going"),
            Var(INT64, "place"),
            Var(share.type, "total"),
        )
        with terms.inside() as body:
            following = terms.apply(ADD, place, constant(INT64, 1))
            going = terms.apply(primitives.LESS, following, length)
            body.yields = (going, following, terms.apply(ADD, total, self._at(place, share)))
        starts = (terms.apply(primitives.LESS, first, length), first, constant(share.type, 0))
        terms.append(Loop(results := fresh(carried), carried, starts, body))
        return results[-1]

    def _at(self, place: Value, share: Value) -> Value:
        """What the element at `place` owes to the one at the position."""
        copier = self.copier

        class Elsewhere(WithoutEffects):
            def apply(self, old: Apply, operands: tuple[Value, ...]) -> Sequence[Value]:
                is_total = old.primitive is primitives.REDUCE
                return copier.values(old.results) if is_total else super().apply(old, operands)

        elsewhere = Elsewhere()
        elsewhere.builder = self.terms
        elsewhere.rename([self.position, self.target], [place, self.position])
        for value, row in self.rows.items():
            item = self.terms.apply(primitives.ROW_ITEM, place, type=value.type, detail=row)
            elsewhere.rename([value], [item])
        return elsewhere.splice(Block(self.function.body.statements, (share,)))[0]

    def _solved_for_any(
        self, indices: Iterable[Value], wanted: Value, wraps: bool = False, choices: int = 0
    ) -> list[Value] | None:
        places: list[Value] = []
        for index in indices:
            found = self._solved(index, wanted, wraps, choices)
            if found is None:
                return None
            places += found
        return places

    def _solved(self, index: Value, wanted: Value, wraps: bool, choices: int) -> list[Value] | None:
        """Positions, among which are all those where `index` is `wanted`.

        If it `wraps`, the two may differ by any multiple of the row's length.
        """
        if index is self.position:
            return [self._wrapped(wanted) if wraps else wanted]
        if index in self.sides and choices < _MOST_NESTED_CHOICES:
            return self._solved_for_any(self.sides[index], wanted, wraps, choices + 1)
        made = self.definitions.get(index)
        if not made or made.primitive not in ((ADD, SUBTRACT) if wraps else (ADD, SUBTRACT, XOR)):
            return None
        if made.primitive is SUBTRACT and self._is_whole_rows(made.operands[1]):
            return self._solved(made.operands[0], wanted, True, choices)
        is_first = made.operands[0] in self.along
        unknown, fixed = made.operands[:: 1 if is_first else -1]
        if fixed in self.along or not (known := self._recomputed(fixed)):
            return None
        if made.primitive is SUBTRACT and not is_first:
            wanted = self.terms.apply(SUBTRACT, known, wanted)
        else:
            inverse = {ADD: SUBTRACT, SUBTRACT: ADD, XOR: XOR}[made.primitive]
            wanted = self.terms.apply(inverse, wanted, known)
        return self._solved(unknown, wanted, wraps, choices)

    def _is_whole_rows(self, value: Value) -> bool:
        """Whether it is what `% row_length()` takes away."""
        made = self.definitions.get(value)
        factors = made.operands if made and made.primitive is MULTIPLY else ()
        makers = filter(None, map(self.definitions.get, factors))
        return value in self.along and any(m.primitive is primitives.ROW_LENGTH for m in makers)

    def _wrapped(self, place: Value) -> Value:
        terms = self.terms
        length = terms.apply(primitives.ROW_LENGTH, type=INT64)
        whole = terms.apply(primitives.QUOTIENT, place, length)
        rest = terms.apply(SUBTRACT, place, terms.apply(MULTIPLY, whole, length))
        is_negative = terms.apply(primitives.LESS, rest, constant(INT64, 0))
        return terms.apply(SELECT, is_negative, terms.apply(ADD, rest, length), rest)

    def _recomputed(self, value: Value) -> Value | None:
        """A value that is the same along the row, even if a branch made it."""
        outermost = (r for statement in self.function.body.statements for r in statement.results)
        if isinstance(value, Const) or value in (*self.function.parameters, *outermost):
            return self.copier.value(value)
        made = self.definitions.get(value)
        if not made or made.primitive.place not in (Place.ANYWHERE, Place.HOST):
            return None
        operands = list(filter(None, map(self._recomputed, made.operands)))
        if len(operands) < len(made.operands):
            return None
        return self.terms.apply(made.primitive, *operands, type=value.type, detail=made.detail)
