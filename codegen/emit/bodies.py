"""Lays each kernel out as a struct: uniforms that a constructor computes, and methods."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

from ..dtypes import BOOL, DType
from ..ir import primitives
from ..ir.nodes import (
    Check,
    Function,
    Loop,
    applications,
    cost,
    uses,
    walk,
)
from ..ir.op import Kernel, Op, Role, resolved_dtypes
from ..ir.routes import steps_of
from ..ir.structure import structure
from ..passes.dead_code import dependencies
from ..passes.divergence import decides_alone
from ..passes.hoist import hoist
from ..passes.reductions import row_elements
from ..passes.sweeps import Sweeps, cut_into_sweeps
from ..schema.model import OpKind
from .indexed import IndexedForms
from .methods import Method, Struct, is_mentioned
from .names import Hints

# Costs of a body.
_CHEAP, _WORTH_COPYING = 8, 350


@dataclass(frozen=True)
class Sweep:
    reducers: list[str]
    row_values: list[str]
    # The operands of the elements that it reads.
    reads: list[int]
    # Whether it is worth more code: most rows want it, and its op is not compact.
    is_hot: bool
    reads_position: bool
    reads_kept: bool
    writes_kept: bool
    row: Method
    element: Method


@dataclass(frozen=True)
class Body:
    name: str
    storage: list[str]
    # Kernels that differ only in how they store their operands have one body, under this name.
    original: str
    is_shared: bool
    uniforms: list[str]
    setup: list[str]
    # The call operator; for a rowwise op, what gives the per-row outputs after the sweeps.
    main: Method
    # The same in SIMD form where the second of two inputs is a number, if that is worth its code.
    beside_number: Method | None
    sweeps: list[Sweep]
    kept: str | None
    has_loops: bool
    # Of an indexed body in SIMD form, what finds how far a run in lanes can go.
    reach: Method | None
    # The size of the type that most of its lanes have.
    lane_size: int
    # Two registers of such lanes would give it too few bools to be worth a pass of its loop.
    is_short_test: bool

    def setup_mentions(self, word: str) -> bool:
        return is_mentioned(self.setup, word)

    @property
    def methods(self) -> list[Method]:
        return [self.main, *(m for sweep in self.sweeps for m in (sweep.row, sweep.element))]

    @property
    def cost(self) -> int:
        return sum(sweep.element.cost for sweep in self.sweeps) if self.sweeps else self.main.cost

    @property
    def can_fault(self) -> bool:
        return any(method.can_fault for method in self.methods)


class Bodies:
    """An op's kernels after the passes that the CPU and CUDA share."""

    def __init__(self, op: Op) -> None:
        self.op = op
        # Tangents and higher derivatives are seldom where the time goes, so they get less code.
        self.is_compact = steps_of(op.entry.signature.name)[0] not in ([], ["vjp"])
        self._originals = _originals(op)
        self._splits = {k: hoist(k.function) for k in dict.fromkeys(self._originals.values())}
        found = (check for split in self._splits.values() for check in _checks(split.element))
        self.checks = {check: number for number, check in enumerate(dict.fromkeys(found), 1)}
        self._hints = Hints([p.name for p in op.entry.parameters], [o.name for o in op.operands])
        self._inputs = [o for o in op.operands if not o.role.writes and not o.subscripts]
        self._outputs = [o for o in op.operands if o.role.writes]

    @functools.cached_property
    def scalar(self) -> list[Body]:
        return self._bodies(simd=False)

    @functools.cached_property
    def named(self) -> dict[str, Body]:
        return {body.name: body for body in self.scalar}

    @functools.cached_property
    def indexed(self) -> IndexedForms:
        functions = {kernel: split.element for kernel, split in self._splits.items()}
        return IndexedForms(self.op, functions, self.is_compact)

    @property
    def indexed_scalar(self) -> list[Body]:
        """What the CPU runs in place of `scalar`."""
        return self._bodies(simd=False, forms=self.indexed.scalar)

    @functools.cached_property
    def simd(self) -> list[Body]:
        """Empty for an indexed op that has no SIMD form."""
        if self.op.entry.kind is not OpKind.INDEXED:
            return self._bodies(simd=True)
        return self._bodies(simd=True, forms=self.indexed.in_lanes) if self.indexed.in_lanes else []

    def _bodies(self, simd: bool, forms: Mapping[Kernel, Function] | None = None) -> list[Body]:
        forms = forms or {kernel: split.element for kernel, split in self._splits.items()}
        made = {kernel: self._body(kernel, function, simd) for kernel, function in forms.items()}
        return [
            replace(made[original], name=struct_name(kernel), storage=self._storage(kernel))
            for kernel, original in self._originals.items()
        ]

    def _storage(self, kernel: Kernel) -> list[str]:
        return [dtype.cpp for dtype in _operand_dtypes(self.op, kernel)]

    @functools.cached_property
    def _sweeps(self) -> dict[Kernel, Sweeps]:
        def cut(function: Function) -> Sweeps:
            elements = row_elements(function, self._inputs)
            return cut_into_sweeps(function, elements, [o.per_row for o in self._outputs])

        return {kernel: cut(split.element) for kernel, split in self._splits.items()}

    def _body(self, kernel: Kernel, function: Function, simd: bool) -> Body:
        split = self._splits[kernel]
        struct = Struct(split.setup, self._hints, self.checks, simd)
        outputs, sweeps, kept, reach = self._outputs, [], None, None
        if self.op.entry.kind is OpKind.ROWWISE:
            cut = self._sweeps[kernel]
            sweeps, kept = self._sweep_methods(cut, struct), cut.kept
            function, outputs = cut.finish, [o for o in outputs if o.per_row]
        elif self.op.entry.kind is OpKind.INDEXED:
            outputs = []
            if simd and self.indexed.reaches:
                reach = struct.method(self.indexed.reaches[kernel], [])
        names, beside_number = [operand.name for operand in outputs], None
        main = struct.method(function, names)
        is_pointwise = self.op.entry.kind is OpKind.POINTWISE
        if simd and is_pointwise and self._repays_number(function):
            beside_number = struct.method(function, names, False, uniform=function.parameters[1:])

        storage = _operand_dtypes(self.op, kernel)
        in_lanes = (
            dtype.compute
            for dtype, o in zip(storage, self.op.operands, strict=True)
            if not (o.per_row or o.steers or o.role is Role.COORDINATE)
        )
        lane_size = _commonest_size([*in_lanes, *struct.lane_types])
        return Body(
            name=struct_name(kernel),
            storage=self._storage(kernel),
            original=struct_name(kernel),
            is_shared=[*self._originals.values()].count(kernel) > 1,
            uniforms=[f"{value.type.cpp} {name}" for value, name in struct.members.items()],
            setup=struct.setup,
            main=main,
            beside_number=beside_number,
            sweeps=sweeps,
            kept=kept.cpp if kept else None,
            has_loops=any(isinstance(s, Loop) for s in walk(split.element.body)),
            reach=reach,
            lane_size=lane_size,
            is_short_test=is_pointwise
            and lane_size >= 4
            and main.cost <= _CHEAP
            and all(value.type is BOOL for value in function.body.yields),
        )

    def _repays_number(self, function: Function) -> bool:
        """In a cheap body the test for a repeated input would show. In others, its masks would."""
        if len(function.parameters) != 2 or len(function.body.yields) != 1:
            return False
        work, is_derived = cost(function.body), bool(steps_of(self.op.entry.signature.name)[0])
        return work <= _CHEAP or (
            work <= _WORTH_COPYING and not is_derived and decides_alone(function, 1)
        )

    def _sweep_methods(self, cut: Sweeps, struct: Struct) -> list[Sweep]:
        elements = [k for k, operand in enumerate(self._inputs) if not operand.per_row]
        sweeps = []
        for sweep in cut.sweeps:
            values = sweep.row.body.yields[1:]
            *given, position = sweep.element.parameters[len(values) :][: len(elements) + 1]
            used = set(uses(sweep.element.body))
            # A sweep that earlier totals call for is a fallback, as after an overflow.
            totals = sweep.row.parameters[len(self._inputs) - len(elements) :]
            needed = dependencies(sweep.row.body, sweep.row.body.yields[:1])
            outputs = ["term"] * len(sweep.reducers)
            outputs = outputs or [o.name for o in self._outputs if not o.per_row]
            outputs += ["kept"] * sweep.writes_kept
            handed_on = [
                f"row_{p.hint or 'value'}" for p in sweep.element.parameters[: len(values)]
            ]
            sweeps.append(
                Sweep(
                    reducers=[f"{reducer.value}<{dtype.cpp}>" for reducer, dtype in sweep.reducers],
                    row_values=[value.type.cpp for value in values],
                    reads=[k for k, value in zip(elements, given, strict=True) if value in used],
                    is_hot=needed.isdisjoint(totals) and not self.is_compact,
                    reads_position=position in used,
                    reads_kept=sweep.reads_kept,
                    writes_kept=sweep.writes_kept,
                    row=struct.method(sweep.row, ["wanted", *handed_on], False),
                    element=struct.method(sweep.element, outputs, given="row_value"),
                )
            )
        return sweeps


def struct_name(kernel: Kernel) -> str:
    return "".join(dtype.name.title().replace("_", "") for dtype in kernel.variables) + "Body"


def _operand_dtypes(op: Op, kernel: Kernel) -> list[DType]:
    dtypes = resolved_dtypes(kernel.variables)
    return [dtypes[operand.dtype] for operand in op.operands]


def _originals(op: Op) -> dict[Kernel, Kernel]:
    """For each kernel, the last that computes just as it does: for a half type, often float32's."""
    by_types: dict[Hashable, list[Kernel]] = {}
    for kernel in op.kernels:
        computed = tuple(dtype.compute for dtype in _operand_dtypes(op, kernel))
        by_types.setdefault(computed, []).append(kernel)
    originals = {kernel: kernel for kernel in op.kernels}
    for alike in (kernels for kernels in by_types.values() if len(kernels) > 1):
        last: dict[Hashable, Kernel] = {}
        originals |= {k: last.setdefault(structure(k.function), k) for k in reversed(alike)}
    return originals


def _checks(function: Function) -> list[Check]:
    details = (report.detail for report in applications(function.body, primitives.REPORT))
    return [detail for detail in details if isinstance(detail, Check)]


def _commonest_size(types: Sequence[DType]) -> int:
    sizes = Counter(dtype.size for dtype in types if dtype is not BOOL)
    return max(sizes, key=lambda size: (sizes[size], size), default=BOOL.size)
