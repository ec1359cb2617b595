"""Turns a body into SIMD form: values get lanes, and divergent control becomes masks.

Afterwards every branch and loop tests a scalar. A block that only some lanes want runs when any
of them does, which is why a failed check inside it needs no mask of its own.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence

from ..dtypes import BOOL
from ..ir import primitives
from ..ir.builder import TRUE
from ..ir.nodes import (
    Apply,
    Block,
    Const,
    Function,
    If,
    Loop,
    Value,
    Var,
    applications,
    is_cheap,
    is_undefined,
    uses,
)
from ..ir.primitives import Primitive
from .dead_code import without_dead_code
from .divergence import varying_values
from .narrowing import narrowed
from .rewriter import Rewriter


def mask(function: Function, uniform: Container[Var] = ()) -> Function:
    """The parameters in `uniform` stay scalar."""
    seeds = _seeds(function, uniform)
    varying = varying_values(function, seeds)
    lane_size = max((v.type.size for v in set(uses(function.body)) if v in seeds), default=1)
    if (narrow := narrowed(function, varying, lane_size)) is not function:
        function, varying = narrow, varying_values(narrow, _seeds(narrow, uniform))
    masker = _Masker(varying)
    parameters = masker.fresh(function.parameters)
    masker.rename(function.parameters, parameters)
    with masker.builder.inside() as body:
        body.yields = tuple(map(masker.vector, masker.splice(function.body)))
    return without_dead_code(Function(parameters, body))


def _seeds(function: Function, uniform: Container[Var]) -> set[Value]:
    loads = applications(function.body, primitives.LOAD_LANES, primitives.ROW_ITEM)
    return {*(p for p in function.parameters if p not in uniform), *(s.results[0] for s in loads)}


def _is_vector(value: Value) -> bool:
    return isinstance(value, Var) and value.vector


def _fails(block: Block) -> bool:
    return any(isinstance(s, Apply) and s.primitive is primitives.REPORT for s in block.statements)


class _Masker(Rewriter):
    def __init__(self, varying: set[Value]) -> None:
        super().__init__()
        self.varying = varying
        # Of each negated mask, what it negates.
        self.opposites: dict[Value, Value] = {}
        # The lanes that want the current block; None if all do.
        self.active: Value | None = None

    def fresh(self, olds: Iterable[Var]) -> tuple[Var, ...]:
        return tuple(Var(old.type, old.hint, old in self.varying) for old in olds)

    def _emit(self, primitive: Primitive, *operands: Value, vector: bool = True) -> Var:
        result = Var(operands[-1].type, vector=vector)
        self.builder.append(Apply((result,), primitive, operands))
        return result

    def vector(self, value: Value) -> Value:
        return value if _is_vector(value) else self._emit(primitives.SPLAT, value)

    def _shaped_like(self, values: Iterable[Value], slots: Iterable[Var]) -> tuple[Value, ...]:
        return tuple(
            self.vector(value) if slot.vector and not is_undefined(value) else value
            for value, slot in zip(values, slots, strict=True)
        )

    def _select(self, condition: Value, chosen: Value, other: Value) -> Value:
        if is_undefined(chosen) or is_undefined(other):
            return self.vector(other if is_undefined(chosen) else chosen)
        if condition in self.opposites:
            condition, chosen, other = self.opposites[condition], other, chosen
        return self._emit(primitives.SELECT, condition, self.vector(chosen), self.vector(other))

    def _first_of(self, lanes: Value, value: Value) -> Value:
        return (
            self._emit(primitives.FIRST, lanes, value, vector=False) if _is_vector(value) else value
        )

    def _opposite(self, condition: Value) -> Value:
        if condition in self.opposites:
            return self.opposites[condition]
        opposite = self._emit(primitives.NOT, condition)
        self.opposites[opposite] = condition
        return opposite

    def _active_and(self, condition: Value) -> Value:
        if self.active is None:
            return condition
        return self._emit(primitives.AND, self.active, condition)

    def _splice_under(self, lanes: Value, block: Block) -> tuple[Value, ...]:
        outer, self.active = self.active, lanes
        values = self.splice(block)
        self.active = outer
        return values

    def apply(self, old: Apply, operands: tuple[Value, ...]) -> Sequence[Value]:
        if old.primitive is primitives.REPORT and any(map(_is_vector, operands)):
            lanes = self.active or self.vector(TRUE)
            operands = (self._first_of(lanes, operands[0]), self._first_of(lanes, operands[1]))
        results = self.fresh(old.results)
        stores = old.primitive in (primitives.STORE, primitives.UPDATE)
        if stores or any(result.vector for result in results):
            operands = tuple(
                operand if position in old.primitive.scalar_operands else self.vector(operand)
                for position, operand in enumerate(operands)
            )
        if old.primitive is primitives.NOT:
            self.opposites[results[0]] = operands[0]
        self.builder.append(Apply(results, old.primitive, operands, old.detail))
        return results

    def branch(self, old: If, condition: Value) -> Sequence[Value]:
        if _is_vector(condition):
            return self._divergent_branch(old, condition)
        results, blocks = self.fresh(old.results), []
        for old_block in old.blocks:
            with self.builder.inside() as block:
                block.yields = self._shaped_like(self.splice(old_block), results)
            blocks.append(block)
        self.builder.append(If(results, condition, *blocks))
        return results

    def _divergent_branch(self, old: If, condition: Value) -> Sequence[Value]:
        """Runs one side, and then blends the other into its values."""
        wanting = self._active_and(condition)
        opposite = self._opposite(condition)
        rest = opposite if self.active is None else self._emit(primitives.XOR, self.active, wanting)
        sides = [
            (old.otherwise, opposite, rest, old.then),
            (old.then, condition, wanting, old.otherwise),
        ]
        if is_cheap(old.then):
            sides.reverse()
        values: Sequence[Value] = [Const(result.type, None) for result in old.results]
        for block, taken, lanes, other in sides:
            # Beside a failed check, a side is nearly always wanted.
            if is_cheap(block) or (_fails(other) and Function((), block).is_pure):
                values = [
                    new if is_undefined(value) else self._select(taken, new, value)
                    for new, value in zip(self._splice_under(lanes, block), values, strict=True)
                ]
                continue
            results = self.fresh(old.results)
            with self.builder.inside() as run:
                pairs = zip(self._splice_under(lanes, block), values, strict=True)
                run.yields = tuple(self._select(taken, new, value) for new, value in pairs)
            with self.builder.inside() as skip:
                skip.yields = self._shaped_like(values, results)
            # Beside a value that is ready, this is a rare case, which should not claim registers.
            is_rare = not other.statements and any(isinstance(v, Var) for v in other.yields)
            wanted = self._emit(
                primitives.ANY_RARE if is_rare else primitives.ANY, lanes, vector=False
            )
            self.builder.append(If(results, wanted, run, skip))
            values = results
        return [self.vector(value) for value in values]

    def loop(self, old: Loop, operands: tuple[Value, ...]) -> Sequence[Value]:
        carried, results = self.fresh(old.carried), self.fresh(old.results)
        self.rename(old.carried, carried)
        starts = self._shaped_like(operands, carried)
        if not carried[0].vector:
            with self.builder.inside() as body:
                body.yields = self._shaped_like(self.splice(old.body), carried)
            self.builder.append(Loop(results, carried, starts, body))
            return results

        # The carried values run on in lanes that have left; `kept` holds what they left with.
        kept, going, lanes = self.fresh(old.results), Var(BOOL, "going"), carried[0]
        lanes.hint = "active"
        with self.builder.inside() as body:
            nexts = self._shaped_like(self._splice_under(lanes, old.body), carried)
            staying = self._emit(primitives.AND, lanes, nexts[0])
            body.yields = (
                self._emit(primitives.ANY, staying, vector=False),
                staying,
                *nexts[1:],
                *(self._select(lanes, new, held) for new, held in zip(nexts, kept, strict=True)),
            )
        entering = self._active_and(starts[0])
        starts = (
            self._emit(primitives.ANY, entering, vector=False),
            entering,
            *starts[1:],
            *self._shaped_like(operands, kept),
        )
        unused = tuple(Var(slot.type, slot.hint, slot.vector) for slot in (going, *carried))
        self.builder.append(Loop((*unused, *results), (going, *carried, *kept), starts, body))
        return results
