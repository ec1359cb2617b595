"""Reverse mode. Each block is computed again, and then its statements are visited last to first."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from itertools import chain, islice

from ..dtypes import BOOL, INT64
from ..ir import primitives
from ..ir.builder import TRUE, constant
from ..ir.nodes import Apply, Block, If, Loop, Value, Var, applications, defined_in, uses, walk
from ..passes.rewriter import Rewriter, fresh
from .accumulation import only_accumulates
from .forward import READS, Forward
from .partials import Site
from .row_sums import Rows
from .terms import Term, Terms, from_slots

# By what it is the cotangent of, and whether it is one element's share of it. The shares of a value
# that is the same all along a row have yet to be summed.
Key = tuple[Hashable, bool]
Cotangents = dict[Key, Term]
# The same, by the slot of a statement's result.
Seeds = dict[tuple[int, bool], Term]
# The values that a loop carries, and then how many passes it has made.
_State = tuple[Value, ...]

_SPACINGS = (8, 32, 128, 512)


class WithoutEffects(Rewriter):
    def apply(self, old: Apply, operands: tuple[Value, ...]) -> Sequence[Value]:
        return super().apply(old, operands) if old.results else ()


class Reverse:
    """A subclass says what becomes of loads and stores.

    `along` holds the values that change along a row, if there are `rows`.
    """

    def __init__(
        self,
        terms: Terms,
        active: Container[Hashable],
        rows: Rows | None = None,
        along: Container[Hashable] = (),
    ) -> None:
        self.terms, self.active, self.rows, self.along = terms, active, rows, along
        self.primal = WithoutEffects()
        self.primal.builder = terms
        self.cotangents: Cotangents = {}
        # A reduction cannot be in a loop, nor in a branch that only some elements take.
        self.may_sum = rows is not None

    def read(self, old: Apply, term: Term, is_share: bool) -> None:
        raise NotImplementedError

    def write(self, old: Apply) -> None:
        raise NotImplementedError

    def add(self, target: Hashable, term: Term | None, is_share: bool = True) -> None:
        if target in self.active and (
            total := self.terms.add(self.cotangents.get((target, is_share)), term)
        ):
            self.cotangents[target, is_share] = total

    def take(self, target: Hashable) -> dict[bool, Term]:
        if self.rows and self.may_sum and target not in self.along:
            shares = self.cotangents.pop((target, True), None)
            self.add(target, shares and self.rows.sum(shares), is_share=False)
        found = {kind: self.cotangents.pop((target, kind), None) for kind in (True, False)}
        return {is_share: term for is_share, term in found.items() if term}

    def run(self, block: Block) -> None:
        self.primal.splice(block)
        for statement in reversed(block.statements):
            seeds = {
                (slot, is_share): term
                for slot, result in enumerate(statement.results)
                for is_share, term in self.take(result).items()
            }
            if isinstance(statement, Apply):
                self._apply(statement, seeds)
            elif not seeds and all(s.results or s.blocks for s in walk(Block([statement]))):
                continue
            elif isinstance(statement, If):
                self._branch(statement, seeds)
            elif isinstance(statement, Loop):
                self._loop(statement, seeds)

    def _apply(self, old: Apply, seeds: Seeds) -> None:
        terms, operands = self.terms, self.primal.values(old.operands)
        if old.primitive is primitives.REPORT:
            terms.effect(old.primitive, *operands, detail=old.detail)
        elif not old.results:
            self.write(old)
        for (_, is_share), term in seeds.items():
            if old.primitive in READS:
                self.read(old, term, is_share)
                continue
            site = Site(terms, old, operands, self.primal.value(old.results[0]))
            for place, operand in enumerate(old.operands):
                if operand in self.active and (part := site.through(place, term)):
                    spread = is_share or old.primitive is primitives.REDUCE
                    self.add(operand, terms.converted(part, operand.type), spread)

    def _nested(self, block: Block, seeds: Seeds, may_sum: bool) -> Cotangents:
        """What a block adds to the cotangents of values outside it."""
        outer = self.cotangents, self.may_sum
        self.cotangents, self.may_sum = {}, self.may_sum and may_sum
        for (slot, is_share), term in seeds.items():
            self.add(block.yields[slot], term, is_share)
        self.run(block)
        inner, (self.cotangents, self.may_sum) = self.cotangents, outer
        return inner

    def _branch(self, old: If, seeds: Seeds) -> None:
        blocks, sides = [], []
        for block in old.blocks:
            with self.terms.inside() as new:
                sides.append(self._nested(block, seeds, old.condition not in self.along))
            blocks.append(new)
        keys = list(sides[0] | sides[1])
        pairs = [[side.get(key) for side in sides] for key in keys]
        _, joined = self.terms.joined(self.primal.value(old.condition), blocks, pairs)
        for (target, is_share), term in zip(keys, joined, strict=True):
            self.add(target, term, is_share)

    def _loop(self, old: Loop, seeds: Seeds) -> None:
        if only_accumulates(old, self.active):
            self._loop_again(old, seeds)
        elif any(applications(old.body, *READS, primitives.STORE, primitives.UPDATE)):
            self._loop_backwards(old, seeds)
        else:
            self._loop_by_slopes(old, seeds)

    def _loop_by_slopes(self, old: Loop, seeds: Seeds) -> None:
        """Forward mode gives the slope of each result, for one input of the loop at a time."""
        terms, whole = self.terms, Block([old])
        inside = set(defined_in(whole))
        for source in dict.fromkeys(v for v in uses(whole) if v in self.active and v not in inside):
            pusher = Forward(terms, self.active)
            pusher.renamed = dict(self.primal.renamed)
            pusher.tangents[source] = Term(constant(source.type, 1))
            pusher.splice(whole)
            for (slot, is_share), seed in seeds.items():
                slope = pusher.tangents[old.results[slot]]
                if slope and (is_share or source not in self.along):
                    product = terms.apply(primitives.MULTIPLY, seed.value, slope.value)
                    term = Term(terms.cast(product, source.type), (*seed.guard, *slope.guard))
                    self.add(source, term, is_share)

    def _loop_again(self, old: Loop, seeds: Seeds) -> None:
        """Every pass has the same cotangents, so the passes can run in their own order."""
        carried, starts = fresh(old.carried), self.primal.values(old.operands)
        self.primal.rename(old.carried, carried)
        with self.terms.inside() as body:
            found = self._nested(old.body, seeds, may_sum=False)
            body.yields = self.primal.values(old.body.yields)
        self._close(old, carried, starts, body, found)
        for (slot, is_share), term in seeds.items():
            self.add(old.operands[slot], term, is_share)

    def _loop_backwards(self, old: Loop, seeds: Seeds) -> None:
        """There is no tape, so each pass first runs again from the nearest checkpoint."""
        terms, zero, one = self.terms, constant(INT64, 0), constant(INT64, 1)
        kinds = sorted({True, *(is_share for _, is_share in seeds)})
        keys = [
            (slot, is_share)
            for slot, value in enumerate(old.carried)
            for is_share in kinds
            if value in self.active and (is_share or value not in self.along)
        ]

        def leaving(term_of: Callable[[int, bool], Term | None]) -> Iterable[Value]:
            for slot, is_share in keys:
                yield from terms.as_slots(term_of(slot, is_share), old.carried[slot].type)

        def arriving(values: Sequence[Value]) -> Seeds:
            slots = values[2 : 2 + 2 * len(keys)]
            return dict(zip(keys, map(from_slots, slots[::2], slots[1::2]), strict=True))

        first = (*self.primal.values(old.operands), zero)
        *_, count = self._replayed(old, first, None)
        spacings = self._checkpoint_spacings(count)
        going = terms.apply(primitives.MORE, count, zero)
        starts = (going, count, *leaving(lambda *key: seeds.get(key)), *first * len(spacings))
        carried = tuple(Var(start.type) for start in starts)
        with terms.inside() as body:
            earlier = terms.apply(primitives.SUBTRACT, carried[1], one)
            held = iter(carried[2 + 2 * len(keys) :])
            checkpoints: list[_State] = [first]
            for spacing in spacings:
                passes = terms.apply(
                    primitives.AND, earlier, terms.apply(primitives.NEGATE, spacing)
                )
                checkpoint = tuple(islice(held, len(first)))
                checkpoints.append(self._renewed(old, checkpoint, checkpoints[-1], passes))
            self.primal.rename(old.carried, self._replayed(old, checkpoints[-1], earlier)[:-1])
            found = self._nested(old.body, arriving(carried), may_sum=False)
            back = leaving(lambda slot, is_share: found.get((old.carried[slot], is_share)))
            body.yields = (terms.apply(primitives.MORE, earlier, zero), earlier, *back)
            body.yields += tuple(chain(*checkpoints[1:]))
        results = self._close(old, carried, starts, body, found)
        for (slot, is_share), term in arriving(results).items():
            self.add(old.operands[slot], term, is_share)

    def _checkpoint_spacings(self, count: Value) -> tuple[Value, Value]:
        """Powers of two near n^(2/3) and n^(1/3), with which n passes take n^(4/3) in all."""
        terms = self.terms
        fine: Value = constant(INT64, _SPACINGS[0])
        for spacing in _SPACINGS[1:]:
            is_long = terms.apply(primitives.MORE, count, constant(INT64, (spacing // 2) ** 3))
            fine = terms.apply(primitives.SELECT, is_long, constant(INT64, spacing), fine)
        return terms.apply(primitives.MULTIPLY, fine, fine), fine

    def _renewed(self, old: Loop, held: _State, coarser: _State, passes: Value) -> _State:
        """The state after so many passes, which `held` may be already."""
        with self.terms.inside() as replay:
            replay.yields = self._replayed(old, coarser, passes)
        is_stale = self.terms.apply(primitives.NOT_EQUAL, held[-1], passes)
        return self.terms.branch(is_stale, replay, Block([], held))

    def _replayed(self, old: Loop, start: _State, passes: Value | None) -> _State:
        """The state after so many passes, or after all."""
        terms, done = self.terms, Var(INT64, "passes")

        def counted(values: Sequence[Value], count: Value) -> tuple[Value, ...]:
            is_early = terms.apply(primitives.LESS, count, passes) if passes else TRUE
            return terms.apply(primitives.AND, values[0], is_early), *values, count

        starts = counted(start[:-1], start[-1])
        carried = (Var(BOOL, "going"), *fresh(old.carried), done)
        self.primal.rename(old.carried, carried[1:-1])
        with terms.inside() as body:
            following = terms.apply(primitives.ADD, done, constant(INT64, 1))
            body.yields = counted(self.primal.splice(old.body), following)
        terms.append(Loop(results := fresh(carried), carried, starts, body))
        return results[1:]

    def _close(
        self,
        old: Loop,
        carried: tuple[Var, ...],
        starts: tuple[Value, ...],
        body: Block,
        found: Cotangents,
    ) -> Sequence[Value]:
        """Ends a loop, in which what each pass gives to values outside it adds up."""
        terms, count = self.terms, len(carried)
        keys = [key for key in found if key[0] not in old.carried]
        for key in keys:
            dtype = found[key].value.type
            slots = (Var(dtype, "gradient"), Var(BOOL, "counts"))
            carried, starts = (*carried, *slots), (*starts, *terms.as_slots(None, dtype))
            with terms.inside(body):
                body.yields += terms.as_slots(terms.add(from_slots(*slots), found[key]), dtype)
        terms.append(Loop(results := fresh(carried), carried, starts, body))
        totals = map(from_slots, results[count::2], results[count + 1 :: 2])
        for (target, is_share), term in zip(keys, totals, strict=True):
            self.add(target, term, is_share)
        return results[:count]
