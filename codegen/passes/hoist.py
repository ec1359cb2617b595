"""Splits a body into what is worked out once, and what each element needs."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass

from ..dtypes import BOOL
from ..ir import primitives
from ..ir.builder import TRUE, Builder
from ..ir.nodes import Apply, Block, Const, Function, If, Loop, Value, Var, defined_in, uses, walk
from ..ir.primitives import Place
from .dead_code import without_dead_code
from .rewriter import Rewriter


@dataclass(frozen=True)
class Split:
    # It yields those of its values that `element` reads.
    setup: Function
    element: Function


def hoist(
    function: Function,
    parameters: Sequence[Var] = (),
    constants: Collection[Var] = (),
    places: Collection[Place] = (Place.ANYWHERE, Place.HOST),
) -> Split:
    """Moves out what needs only these parameters, values from further out, and such primitives."""
    hoister = _Hoister({*parameters, *constants}, places)
    element = without_dead_code(Function(function.parameters, hoister.nested(function.body)))
    read = (v for v in uses(element.body) if isinstance(v, Var) and v not in constants)
    hoister.setup.block.yields = tuple(dict.fromkeys(v for v in read if v in hoister.early))
    return Split(without_dead_code(Function(tuple(parameters), hoister.setup.block)), element)


class _Hoister(Rewriter):
    def __init__(self, early: set[Value], places: Collection[Place]) -> None:
        super().__init__()
        self.setup = Builder()
        self.early, self.places = early, places
        self.computed: dict[Hashable, Sequence[Value]] = {}
        # When the current block runs, if the setup can tell.
        self.reached: Value | None = TRUE

    def _known(self, *values: Value) -> bool:
        return all(isinstance(value, Const) or value in self.early for value in values)

    def _hoisted(self, *values: Value) -> Sequence[Value]:
        self.early.update(values)
        return values

    def apply(self, old: Apply, operands: tuple[Value, ...]) -> Sequence[Value]:
        if old.primitive.place not in self.places or not self._known(*operands):
            return super().apply(old, operands)
        # Sibling branches often compute the same thing, which needs to be hoisted only once.
        key = (old.primitive, old.results[0].type, operands, old.detail)
        if key not in self.computed:
            with self.builder.inside(self.setup.block):
                self.computed[key] = self._hoisted(*super().apply(old, operands))
        return self.computed[key]

    def branch(self, old: If, condition: Value) -> Sequence[Value]:
        outer, known, blocks = self.reached, self._known(condition), []
        for block in old.blocks:
            self.reached = None
            if outer is not None and known:
                taken = (
                    condition if block is old.then else self.setup.apply(primitives.NOT, condition)
                )
                self.reached = self.setup.apply(primitives.AND, outer, taken, type=BOOL)
            blocks.append(self.nested(block))
        self.reached = outer
        results = self.builder.branch(condition, *blocks)
        return [
            self._hoisted(self.setup.apply(primitives.SELECT, condition, a, b))[0]
            if known and self._known(a, b)
            else result
            for result, a, b in zip(results, blocks[0].yields, blocks[1].yields, strict=True)
        ]

    def loop(self, old: Loop, operands: tuple[Value, ...]) -> Sequence[Value]:
        outer = self.reached
        # A loop might never end where it was not meant to run, so it is never speculated.
        if outer is not None and self._known(*operands) and self._is_self_contained(old):
            copier = Rewriter()
            copier.builder, copier.renamed = self.setup, self.renamed
            entered = self.setup.apply(primitives.AND, outer, operands[0])
            return self._hoisted(*copier.loop(old, (entered, *operands[1:])))
        self.reached = None
        results = super().loop(old, operands)
        self.reached = outer
        return results

    def _is_self_contained(self, loop: Loop) -> bool:
        places = {s.primitive.place for s in walk(loop.body) if isinstance(s, Apply)}
        own = set(defined_in(Block([loop])))
        outside = (self.value(value) for value in uses(loop.body) if value not in own)
        return places.issubset(self.places) and self._known(*outside)
