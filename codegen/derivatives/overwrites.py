"""The order of one position's accesses to the same tensor."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from ..dtypes import INT64, Kind
from ..ir import primitives
from ..ir.builder import FALSE
from ..ir.nodes import Apply, Block, Const, Function, Loop, Statement, Update, Value, Var
from ..ir.primitives import ADD, LOAD, MULTIPLY, STORE, SUBTRACT, UPDATE, Primitive
from ..passes.flags import Flagger
from ..passes.rewriter import Rewriter
from ..passes.steering import subscripts_of
from .sources import accessed


@dataclass(frozen=True)
class _Site:
    # Its place in the text of the body.
    rank: int
    # What it is inside, outermost first: each statement, with the block that leads to it.
    path: tuple[tuple[Statement, Block], ...]

    @property
    def loops(self) -> list[Loop]:
        return [statement for statement, _ in self.path if isinstance(statement, Loop)]

    def follows(self, other: _Site) -> bool:
        """In the same pass of the loops that they share."""
        steps = zip(self.path, other.path, strict=False)
        is_excluded = any(a is b and ours is not theirs for (a, ours), (b, theirs) in steps)
        return self.rank > other.rank and not is_excluded


class AccessOrder:
    """Two accesses are apart if a subscript of one is that of the other, plus a constant."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self._sites: dict[Statement, _Site] = {}
        self._makers: dict[Value, Statement] = {}
        # Each int64 that is another plus a constant. The base of a constant is None.
        self._sums: dict[Value, tuple[Value | None, int]] = {}
        self._note(function.body, ())
        applied = [s for s in self._sites if isinstance(s, Apply)]
        self.writes = [s for s in applied if s.primitive in (STORE, UPDATE)]
        # By primitive and operand, and then by the bases of the subscripts.
        self._groups: dict[Hashable, dict[tuple[Hashable, ...], list[Apply]]] = defaultdict(dict)
        for access in (s for s in applied if s.primitive in (LOAD, STORE)):
            groups = self._groups[access.primitive, accessed(access)]
            groups.setdefault(self._bases(access), []).append(access)
        self._by_offsets: dict[Hashable, dict[Hashable, list[Apply]]] = {}

    def _note(self, block: Block, path: tuple[tuple[Statement, Block], ...]) -> None:
        for statement in block.statements:
            self._sites[statement] = _Site(len(self._sites), path)
            carried = statement.carried if isinstance(statement, Loop) else ()
            self._makers |= dict.fromkeys((*statement.results, *carried), statement)
            if isinstance(statement, Apply) and statement.primitive in (ADD, SUBTRACT):
                self._note_sum(statement)
            for nested in statement.blocks:
                self._note(nested, (*path, (statement, nested)))

    def _note_sum(self, step: Apply) -> None:
        (base, offset), (other, term) = map(self._as_sum, step.operands)
        if step.primitive is ADD and base is None:
            base, other = other, base
        if other is None and step.results[0].type is INT64:
            total = offset + term if step.primitive is ADD else offset - term
            self._sums[step.results[0]] = base, int(INT64.represent(total))

    def _as_sum(self, value: Value) -> tuple[Value | None, int]:
        if isinstance(value, Const) and value.type is INT64 and value.value is not None:
            return None, int(value.value)
        return self._sums.get(value, (value, 0))

    def _bases(self, access: Apply) -> tuple[Hashable, ...]:
        """A base that changes from pass to pass tells nothing, so the access stands in for it."""
        loops = self._sites[access].loops
        bases = (self._as_sum(index)[0] for index in subscripts_of(access))
        return tuple(access if b and loops and self._is_inside(b, loops[0]) else b for b in bases)

    def _is_inside(self, value: Value, loop: Loop) -> bool:
        maker = self._makers.get(value)
        return maker is loop or (maker is not None and loop in self._sites[maker].loops)

    def _meeting(self, write: Apply, kind: Primitive) -> Iterator[Apply]:
        """The loads or the stores that may reach the place of `write`, in any order or pass."""

        def offsets(access: Apply, dims: Iterable[int]) -> Hashable:
            return tuple(self._as_sum(subscripts_of(access)[dim])[1] for dim in dims)

        ours = self._bases(write)
        for theirs, group in self._groups[kind, accessed(write)].items():
            dims = tuple(dim for dim, base in enumerate(ours) if base == theirs[dim])
            if (key := (group[0], dims)) not in self._by_offsets:
                self._by_offsets[key] = defaultdict(list)
                for access in group:
                    self._by_offsets[key][offsets(access, dims)].append(access)
            yield from reversed(self._by_offsets[key][offsets(write, dims)])

    def _is_met_later(self, write: Apply, kind: Primitive) -> bool:
        site, subscripts = self._sites[write], subscripts_of(write)
        loops = site.loops
        moves = all(any(self._moves_with(loop, index) for index in subscripts) for loop in loops)

        def is_in_another_pass(other: Apply) -> bool:
            shares_loop = bool(loops) and loops[0] in self._sites[other].loops
            return shares_loop and not (moves and subscripts_of(other) == subscripts)

        others = self._meeting(write, kind)
        return any(self._sites[o].follows(site) or is_in_another_pass(o) for o in others)

    def _counters(self, loop: Loop) -> list[Var]:
        steps = zip(loop.carried, map(self._as_sum, loop.body.yields), strict=True)
        return [carried for carried, (base, step) in steps if base is carried and step]

    def _moves_with(self, loop: Loop, index: Value) -> bool:
        """Whether it is sure to differ from pass to pass."""
        made = self._makers.get(index)
        if not isinstance(made, Apply) or made.primitive not in (ADD, SUBTRACT, MULTIPLY):
            return index in self._counters(loop)
        return any(
            not self._is_inside(fixed, loop)
            and (made.primitive is not MULTIPLY or (isinstance(fixed, Const) and fixed.value))
            and self._is_inside(moving, loop)
            and self._moves_with(loop, moving)
            for moving, fixed in (made.operands, made.operands[::-1])
        )

    def is_overwritten(self, write: Apply, primal: Rewriter) -> Value:
        """Whether the position goes on to store to the same place. `primal` has reached `write`."""
        if not self._is_met_later(write, STORE):
            return FALSE
        build, rivals = primal.builder, set(self._meeting(write, STORE))
        counters = [self._counters(loop)[0] for loop in self._sites[write].loops]

        def same(ours: Iterable[Value], theirs: Iterable[Value]) -> Value:
            equal = functools.partial(build.apply, primitives.EQUAL)
            return build.all_of(map(equal, ours, primal.values(theirs)))

        class Watcher(Flagger):
            def may_change_flag(self, statement: Statement) -> bool:
                return statement is write or statement in rivals

            def apply(self, old: Apply, operands: tuple[Value, ...]) -> Sequence[Value]:
                if old in rivals:
                    meets = same(operands[1:], subscripts_of(write))
                    self.flag = build.apply(primitives.OR, self.flag, meets)
                if old is write:
                    is_now = same(self.values(counters), counters)
                    self.flag = build.apply(primitives.SELECT, is_now, FALSE, self.flag)
                return super().apply(old, operands) if old.results else ()

        # The whole body runs again, since a later store may depend on anything in it.
        watcher = Watcher("overwritten")
        watcher.builder = build
        watcher.splice(self.function.body)
        return watcher.flag

    def read_obstacle(self) -> str | None:
        """A derived op does not mutate, so it can read only what was there before."""
        for write in self.writes:
            if self._is_met_later(write, LOAD):
                name = accessed(write).name
                return f"it reads '{name}' after it has written to it; keep the value in a variable"
        return None

    def obstacle(self) -> str | None:
        """Why the body's accesses cannot be turned round, if they cannot."""
        for write in self.writes:
            assert isinstance(write.detail, tuple)
            (operand, dtype, update), loops = write.detail, self._sites[write].loops
            name = operand.name
            if dtype.kind is not Kind.FLOAT:
                continue
            if update in (Update.MAX, Update.MIN):
                return f"it both keeps an extreme in '{name}' and writes to it in another way"
            if not all(map(self._counters, loops)) and self._is_met_later(write, STORE):
                return f"a 'while' loop may store to one place of '{name}' twice; use a range"
        return self.read_obstacle()
