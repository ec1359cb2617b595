"""Forward mode: each value is followed by its tangent."""

from __future__ import annotations

from collections.abc import Container, Hashable, Sequence

from ..dtypes import BOOL
from ..ir import primitives
from ..ir.nodes import Apply, If, Loop, Value, Var
from ..passes.rewriter import Rewriter, fresh
from .partials import Site
from .row_sums import Rows
from .terms import Term, Terms, from_slots

READS = (primitives.LOAD, primitives.ROW_ITEM)


class Forward(Rewriter):
    """A subclass says what becomes of loads and stores."""

    def __init__(self, terms: Terms, active: Container[Hashable], rows: Rows | None = None) -> None:
        super().__init__()
        self.builder = self.terms = terms
        self.active, self.rows = active, rows
        self.tangents: dict[Value, Term | None] = {}

    def read(self, old: Apply, subscripts: tuple[Value, ...]) -> Term | None:
        raise NotImplementedError

    def apply(self, old: Apply, operands: tuple[Value, ...]) -> Sequence[Value]:
        results = super().apply(old, operands)
        if results and old.results[0] in self.active:
            self.tangents[old.results[0]] = (
                self.read(old, operands)
                if old.primitive in READS
                else self._tangent(Site(self.terms, old, operands, results[0]))
            )
        return results

    def _tangent(self, site: Site) -> Term | None:
        terms, total = self.terms, None
        for place, operand in enumerate(site.statement.operands):
            if term := self.tangents.get(operand):
                total = terms.add(
                    total, site.through(place, terms.converted(term, site.result.type))
                )
        if total and self.rows and site.statement.primitive is primitives.REDUCE:
            return self.rows.sum(total)
        return total

    def _active_slots(self, variables: Sequence[Var]) -> list[int]:
        return [slot for slot, variable in enumerate(variables) if variable in self.active]

    def branch(self, old: If, condition: Value) -> Sequence[Value]:
        blocks, slots = [self.nested(b) for b in old.blocks], self._active_slots(old.results)
        pairs = [[self.tangents.get(block.yields[slot]) for block in old.blocks] for slot in slots]
        results, tangents = self.terms.joined(condition, blocks, pairs)
        self.tangents.update(zip((old.results[slot] for slot in slots), tangents, strict=True))
        return results

    def loop(self, old: Loop, operands: tuple[Value, ...]) -> Sequence[Value]:
        slots = self._active_slots(old.carried)
        types = [old.carried[slot].type for slot in slots]

        def leaving(values: Sequence[Value]) -> tuple[Value, ...]:
            pairs = zip((self.tangents.get(values[slot]) for slot in slots), types, strict=True)
            return tuple(value for pair in pairs for value in self.terms.as_slots(*pair))

        def arriving(variables: Sequence[Var]) -> tuple[Var, ...]:
            pairs = [(Var(dtype, "tangent"), Var(BOOL, "counts")) for dtype in types]
            for slot, pair in zip(slots, pairs, strict=True):
                self.tangents[variables[slot]] = from_slots(*pair)
            return (*fresh(variables), *(variable for pair in pairs for variable in pair))

        starts, carried = (*operands, *leaving(old.operands)), arriving(old.carried)
        self.rename(old.carried, carried[: len(operands)])
        with self.builder.inside() as body:
            body.yields = (*self.splice(old.body), *leaving(old.body.yields))
        results = arriving(old.results)
        self.builder.append(Loop(results, carried, starts, body))
        return results[: len(operands)]
