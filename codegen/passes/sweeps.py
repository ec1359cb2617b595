"""Cuts a rowwise body into sweeps along the row.

Reductions that do not depend on each other share a sweep, and a last one stores the elements. Each
sweep recomputes what it needs, from the inputs and the totals of earlier sweeps. Only the costliest
value is kept from one sweep for the next, and only where there is room.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..dtypes import BOOL, DType, Kind
from ..ir import primitives
from ..ir.builder import TRUE, Builder
from ..ir.nodes import (
    Apply,
    Block,
    Call,
    Function,
    If,
    Loop,
    Reducer,
    Statement,
    Value,
    Var,
    applications,
    defined_in,
    is_undefined,
    uses,
)
from ..ir.primitives import Place
from .dead_code import Needs, without_dead_code
from .hoist import hoist
from .reductions import checks_along_row, reduction_of, values_along_row
from .rewriter import Rewriter, fresh
from .simplify import simplify

# Below this cost, computing a value again is as quick as storing and loading it.
_WORTH_KEEPING = 8
# Weighing a value takes a walk for each sweep. Later values have more work behind them.
_MOST_WALKS = 1024


@dataclass(frozen=True)
class Sweep:
    # Each with the type of what it takes in. The sweep that stores elements has none.
    reducers: tuple[tuple[Reducer, DType], ...]
    # From the per-row inputs and earlier totals, to whether a row wants this sweep, and row values.
    row: Function
    # From the row values, the elements, the position and any kept value that it reads, to what the
    # reducers take in or the elements to store, and any value that it keeps.
    element: Function
    writes_kept: bool
    reads_kept: bool


@dataclass(frozen=True)
class Sweeps:
    sweeps: tuple[Sweep, ...]
    # From the per-row inputs and all totals, to the per-row outputs.
    finish: Function
    kept: DType | None


@dataclass(frozen=True)
class _Stage:
    reductions: list[Apply]
    guard: Value
    yields: tuple[Value, ...]
    effects: Collection[Statement] = ()


def cut_into_sweeps(function: Function, elements: Sequence[Var], reduced: Sequence[bool]) -> Sweeps:
    """`elements` are the parameters that change along a row. `reduced` is by result."""
    return _Cutter(function, elements).cut(reduced)


class _Cutter:
    def __init__(self, function: Function, elements: Sequence[Var]) -> None:
        self.function, self.elements = function, elements
        self.along = values_along_row(function, elements)
        self.needs = Needs(function.body)
        self.reductions = list(applications(function.body, primitives.REDUCE))
        self.totals = {reduction.results[0] for reduction in self.reductions}
        self.places: dict[Value | Statement, int] = {
            s: k for k, s in enumerate(function.body.statements)
        }
        conjunctions = applications(function.body, primitives.AND)
        self.terms: dict[Value, tuple[Value, ...]] = {
            s.results[0]: s.operands for s in conjunctions
        }

    def cut(self, reduced: Sequence[bool]) -> Sweeps:
        body = self.function.body
        results = list(zip(body.yields, reduced, strict=True))
        checks = list(applications(body, primitives.REPORT))
        element_checks = checks_along_row(body, self.along)
        stages = self._reducing_stages()
        stored = tuple(value for value, per_row in results if not per_row)
        if stored or element_checks:
            stages.append(_Stage([], TRUE, stored, element_checks))

        kept, keeper = self._worth_keeping(stages)
        known = [value for value in self.function.parameters if value not in self.elements]
        sweeps = []
        for stage in stages:
            sweeps.append(self._sweep(stage, known, kept, stage is keeper))
            known = [*known, *(reduction.results[0] for reduction in stage.reductions)]
        totals = tuple(value for value, per_row in results if per_row)
        row_checks = {*checks} - {*element_checks}
        finish = self._slice(known, totals, row_checks)
        return Sweeps(tuple(sweeps), finish, kept.type if kept else None)

    def _reducing_stages(self) -> list[_Stage]:
        levels: dict[Value | Statement, int] = {}
        groups: dict[tuple[int, Value], list[Apply]] = {}
        for reduction in self.reductions:
            needed = self.needs.of(reduction.operands, self.totals)
            level = 1 + max((levels.get(item, 0) for item in needed), default=0)
            levels[reduction.results[0]] = level
            groups.setdefault((level, reduction.operands[1]), []).append(reduction)
        return [
            _Stage(group, guard, tuple(reduction.operands[0] for reduction in group))
            for (_, guard), group in sorted(groups.items(), key=lambda item: item[0][0])
        ]

    def _work(self, stage: _Stage, *given: Value) -> set[Value | Statement]:
        return self.needs.of([*stage.yields, *stage.effects], {*self.totals, *given})

    def _cost(self, work: set[Value | Statement]) -> int:
        applied = (item for item in work if isinstance(item, Apply))
        return sum(s.primitive.cost for s in applied if not self.along.isdisjoint(s.results))

    def _worth_keeping(self, stages: list[_Stage]) -> tuple[Var | None, _Stage | None]:
        works = [self._work(stage) for stage in stages]
        best: tuple[Var | None, _Stage | None] = (None, None)
        most = _WORTH_KEEPING
        shared = [
            (statement, value, users)
            for statement in self.function.body.statements
            for value in statement.results
            if value in self.along and value.type.kind is Kind.FLOAT
            if len(users := [k for k, work in enumerate(works) if value in work]) > 1
        ]
        for statement, value, (first, *later) in shared[-_MOST_WALKS // max(len(stages), 1) :]:
            saved = max(self._cost(works[k] - self._work(stages[k], value)) for k in later)
            if self._covers(stages[first].guard, statement, value) and saved >= most:
                best, most = (value, stages[first]), saved
        return best

    def _covers(self, guard: Value, maker: Statement, value: Var) -> bool:
        """Whether the rows that skip a sweep under this guard have no use for the value."""
        return guard == TRUE or (
            isinstance(maker, If)
            and maker.condition == guard
            and is_undefined(maker.otherwise.yields[maker.results.index(value)])
        )

    def _sweep(self, stage: _Stage, known: list[Var], kept: Var | None, keeps: bool) -> Sweep:
        given = [*known, *self.elements]
        reads = kept is not None and not keeps and kept in self._work(stage)
        yields = (*stage.yields, *([kept] if kept and keeps else []))
        # Rows that do not want the sweep ignore what it gives, so it need not test for them. But in
        # such a row a loop might never end.
        has_loops = any(isinstance(item, Loop) for item in self._work(stage))
        assumed = () if has_loops else self._conjuncts(stage.guard)
        if kept and reads:
            rest = self._slice([*given, kept], yields, stage.effects, assumed)
            whole = _kept_or_recomputed(self._slice(given, (kept,)), rest)
        else:
            whole = simplify(self._slice(given, yields, stage.effects, assumed))

        defined = {*whole.parameters, *defined_in(whole.body)}
        uniforms = {v for v in uses(whole.body) if isinstance(v, Var) and v not in defined}
        row_inputs = whole.parameters[: len(known)]
        split = hoist(whole, row_inputs, uniforms, (Place.ANYWHERE, Place.ROW))
        values = tuple(value for value in split.setup.body.yields if isinstance(value, Var))
        wanted = Var(BOOL)
        asking = Call((wanted,), self._slice(known, (stage.guard,)), row_inputs)
        row = Function(row_inputs, Block([asking, *split.setup.body.statements], (wanted, *values)))
        # A method's parameters are its own, although they stand for the row function's results.
        copier, parameters = Rewriter(), (*fresh(values), *whole.parameters[len(known) :])
        copier.rename(values, parameters[: len(values)])
        return Sweep(
            tuple((reduction_of(r).reducer, r.operands[0].type) for r in stage.reductions),
            simplify(row),
            Function(parameters, copier.nested(split.element.body)),
            keeps,
            reads,
        )

    def _conjuncts(self, guard: Value) -> set[Value]:
        """The conditions that hold wherever `guard` does."""
        holding, pending = set(), [guard]
        while pending:
            if (condition := pending.pop()) not in holding:
                holding.add(condition)
                pending += self.terms.get(condition, ())
        return holding

    def _slice(
        self,
        given: Sequence[Var],
        yields: tuple[Value, ...],
        effects: Collection[Statement] = (),
        assumed: Collection[Value] = (),
    ) -> Function:
        """The part of the body that computes `yields` from `given`."""
        parameters = fresh(given)
        slicer = _Slicer(dict(zip(given, parameters, strict=True)), effects, assumed)
        needed = self.needs.of([*yields, *effects], slicer.given)
        places = sorted(self.places[item] for item in needed if item in self.places)
        body = slicer.nested(Block([self.function.body.statements[k] for k in places], yields))
        return without_dead_code(Function(parameters, body))


class _Slicer(Rewriter):
    def __init__(
        self, given: Mapping[Value, Var], effects: Collection[Statement], assumed: Collection[Value]
    ) -> None:
        super().__init__()
        self.given, self.effects, self.assumed = given, set(effects), assumed

    def value(self, old: Value) -> Value:
        return self.given[old] if old in self.given else super().value(old)

    def apply(self, old: Apply, operands: tuple[Value, ...]) -> Sequence[Value]:
        return super().apply(old, operands) if old.results or old in self.effects else ()

    def branch(self, old: If, condition: Value) -> Sequence[Value]:
        if old.condition in self.assumed:
            return self.splice(old.then)
        return super().branch(old, condition)


def _kept_or_recomputed(recompute: Function, rest: Function) -> Function:
    """`rest`, with its last argument computed afresh unless it was kept."""
    *inputs, kept = parameters = fresh(rest.parameters)
    build, again, results = Builder(), Var(kept.type), tuple(Var(v.type) for v in rest.body.yields)
    otherwise = Block([Call((again,), recompute, tuple(inputs))], (again,))
    is_keeping = build.apply(primitives.IS_KEEPING, type=BOOL)
    value = build.branch(is_keeping, Block([], (kept,)), otherwise)
    build.append(Call(results, rest, (*inputs, *value)))
    build.block.yields = results
    return simplify(Function(parameters, build.block))
