"""Tangents and cotangents, and their arithmetic.

Each carries the conditions under which it counts. Where they fail it is dropped, and not multiplied
by zero, so that a NaN from a branch not taken never reaches a gradient.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from ..dtypes import BOOL, DType
from ..ir import primitives
from ..ir.builder import FALSE, Builder, constant
from ..ir.nodes import Block, Call, Const, If, Statement, Value, Var, defined_in
from ..ir.primitives import Primitive
from ..limits import MAX_DERIVED_SIZE, Overrun

# A bool, and what it must be.
Condition = tuple[Value, bool]


@dataclass(frozen=True)
class Term:
    """None stands for a term that is zero everywhere."""

    value: Value
    guard: tuple[Condition, ...] = ()
    # The value is already zero where the guard fails.
    is_masked: bool = False


class Terms(Builder):
    def __init__(self) -> None:
        super().__init__()
        self._outer: list[Block] = []
        self._size = 0
        # Sums of terms and masked terms. Unlike the body's own arithmetic, they may be regrouped.
        self.regroupable: set[Value] = set()

    @contextmanager
    def inside(self, block: Block | None = None) -> Iterator[Block]:
        self._outer.append(self.block)
        with super().inside(block) as inner:
            yield inner
        self._outer.pop()

    def append(self, statement: Statement) -> None:
        self._grow(statement.function.inlined_size if isinstance(statement, Call) else 1)
        super().append(statement)

    def apply(
        self,
        primitive: Primitive,
        *operands: Value,
        type: DType | None = None,
        detail: Hashable = None,
    ) -> Value:
        self._grow(1)
        return super().apply(primitive, *operands, type=type, detail=detail)

    def _grow(self, operations: int) -> None:
        self._size += operations
        if self._size > MAX_DERIVED_SIZE:
            raise Overrun(f"it would have over {MAX_DERIVED_SIZE:,} operations")

    def open_blocks(self) -> list[Block]:
        """The current block, after those that it is inside."""
        return [*self._outer, self.block]

    def holds(self, guard: Iterable[Condition]) -> Value:
        return self.all_of(v if wanted else self.apply(primitives.NOT, v) for v, wanted in guard)

    def where(self, guard: Iterable[Condition], value: Value) -> Value:
        masked = self.apply(primitives.SELECT, self.holds(guard), value, constant(value.type, 0))
        if masked != value:
            self.regroupable.add(masked)
        return masked

    def total(self, term: Term | None, dtype: DType) -> Value:
        if term is None:
            return constant(dtype, 0)
        return term.value if term.is_masked else self.where(term.guard, term.value)

    def restricted(self, term: Term, condition: Value, wanted: bool = True) -> Term | None:
        if isinstance(condition, Const):
            return term if bool(condition.value) == wanted else None
        if (condition, not wanted) in term.guard:
            return None
        return Term(term.value, tuple(dict.fromkeys([*term.guard, (condition, wanted)])))

    def map(self, primitive: Primitive, term: Term, *operands: Value) -> Term:
        return Term(self.apply(primitive, term.value, *operands), term.guard)

    def converted(self, term: Term, dtype: DType) -> Term:
        return Term(self.cast(term.value, dtype), term.guard, term.is_masked)

    def add(self, first: Term | None, second: Term | None) -> Term | None:
        if first is None or second is None:
            return first or second
        shared = tuple(condition for condition in first.guard if condition in second.guard)
        own = [[c for c in term.guard if c not in shared] for term in (first, second)]
        match own:
            case [[(one, wanted)], [(other, _)]] if one == other:
                values = (first.value, second.value)[:: 1 if wanted else -1]
                return Term(self.apply(primitives.SELECT, one, *values), shared)
        pairs = zip((first, second), own, strict=True)
        parts = [t.value if t.is_masked else self.where(guard, t.value) for t, guard in pairs]
        self.regroupable.add(value := self.apply(primitives.ADD, *parts))
        either = [(self.apply(primitives.OR, *map(self.holds, own)), True)] if all(own) else []
        return Term(value, (*shared, *either), is_masked=not shared)

    def as_slots(self, term: Term | None, dtype: DType) -> tuple[Value, Value]:
        """What carries a term round a loop."""
        return self.total(term, dtype), self.holds(term.guard) if term else FALSE

    def joined(
        self, condition: Value, blocks: Sequence[Block], pairs: Sequence[Sequence[Term | None]]
    ) -> tuple[Sequence[Value], list[Term | None]]:
        """Ends a branch. Gives the values that its blocks yielded, and a term for each pair."""
        inner = {value for block in blocks for value in defined_in(block)}
        yielded = [Var(value.type) for value in blocks[0].yields]
        joined: list[Term | None] = []
        results = list(yielded)
        for pair in pairs:
            if not (present := [term for term in pair if term]):
                joined.append(None)
                continue
            # What both sides know from outside needs no flag.
            guard = [c for c in present[0].guard if c[0] not in inner and c in present[-1].guard]
            value, flag = Var(present[0].value.type), Var(BOOL, "counts")
            results += [value, flag]
            for block, term in zip(blocks, pair, strict=True):
                with self.inside(block):
                    own = self.holds(c for c in term.guard if c not in guard) if term else FALSE
                    block.yields += (term.value if term else constant(value.type, 0), own)
            if any(c not in guard for term in present for c in term.guard):
                guard.append((flag, True))
            if len(present) == 1:
                guard.append((condition, pair[0] is not None))
            joined.append(Term(value, tuple(guard)))
        self.append(If(tuple(results), condition, *blocks))
        return yielded, joined


def from_slots(value: Value, flag: Value) -> Term:
    return Term(value, ((flag, True),), is_masked=True)
