"""Runs a typed body over whole tensors: by element, by row or by position."""

from __future__ import annotations

import math
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from ...dtypes import DType, Kind
from ...ir import primitives
from ...ir.nodes import Apply, Block, Reducer, Update, uses
from ...ir.op import Kernel, Op, Operand, Role, resolved_dtypes
from ...passes.reductions import reduction_of, row_elements, values_along_row
from ...schema.model import OpKind
from ..floats import Array, view_at
from . import arithmetic
from .interpreter import Interpreter, Steps, Unfinished, Values, item_or_zero
from .numbers import Doubt, Number, converted, doubt_among, given, unknown
from .tensors import Scope, Shape, Tensor, wrap

_ELEMENT_STEPS = 30_000


@dataclass
class Expected:
    """What a call should do."""

    results: list[Tensor]
    # The statuses that it may raise: of a pointwise op by element, and else under 0.
    faults: dict[int, set[str]] = field(default_factory=dict)
    # Why it may raise, or not, whatever `faults` says.
    doubt: Doubt | None = None
    # What it took to find out.
    steps: float = 0


class Run:
    """One call. The tensors among `scope`'s arguments have their dtypes, and may be mutated."""

    def __init__(self, op: Op, variables: tuple[DType, ...], scope: Scope) -> None:
        self.op, self.scope, self.dtypes = op, scope, resolved_dtypes(variables)
        self.expected = Expected(scope.results)
        self.row_dims: list[int] = []
        self.keepdim = False
        for result, rules in zip(op.entry.results, op.rules.results, strict=True):
            if result.mutates:
                scope.results.append(scope.arguments[result.mutates.index])
            else:
                shape = scope.value(rules.shape) if rules.shape else ()
                fill = scope.value(rules.fill) if rules.fill else None
                scope.results.append(self._new(self.dtypes[result.dtype], shape, fill))
        if op.rules.domain:
            scope.domain = scope.value(op.rules.domain)
        elif op.entry.kind in (OpKind.POINTWISE, OpKind.ROWWISE):
            self._shape_by_inputs()

    @staticmethod
    def _new(dtype: DType, shape: Shape, fill: Tensor | float | None = None) -> Tensor:
        if isinstance(fill, Tensor):
            return replace(fill, places=np.broadcast_to(fill.places, shape)).to(dtype)
        number = unknown(Doubt.UNSPECIFIED) if fill is None else converted(given(fill), dtype)
        return Tensor.holding(dtype, shape, [number] * math.prod(shape))

    def _shape_by_inputs(self) -> None:
        scope, entry, rules = self.scope, self.op.entry, self.op.rules
        sized = [o for o in self.op.operands if o.role is not Role.OUTPUT and not o.per_row]
        scope.domain = np.broadcast_shapes(*(self.tensor(operand).shape for operand in sized))
        if rules.row_dims and rules.keepdim:
            every = range(len(scope.domain))
            named = {wrap(dim, len(every)) for dim in scope.value(rules.row_dims)}
            self.row_dims = [dim for dim in every if dim in named or not named]
            self.keepdim = scope.value(rules.keepdim)
        for operand in self.op.operands:
            if operand.role is Role.OUTPUT and not entry.results[operand.source].mutates:
                shape = self._rows_shape(self.keepdim) if operand.per_row else scope.domain
                scope.results[operand.source] = self._new(self.dtypes[operand.dtype], shape)

    def _rows_shape(self, keepdim: bool) -> Shape:
        sizes = enumerate(self.scope.domain)
        return tuple(
            1 if d in self.row_dims else n for d, n in sizes if keepdim or d not in self.row_dims
        )

    def tensor(self, operand: Operand) -> Tensor:
        tensors = self.scope.results if operand.role.writes else self.scope.arguments
        tensor: Tensor | None = tensors[operand.source]
        if tensor and operand.view:
            tensor = self.scope.value(operand.view)
        return tensor or Tensor.holding(self.dtypes[operand.dtype], (), [Number(0)])

    def _by_row(self, operand: Operand) -> Tensor:
        """With one dim for the rows, and one along them."""
        tensor, domain = self.tensor(operand), self.scope.domain
        rows, places = self._rows_shape(keepdim=False), tensor.places
        if operand.per_row:
            kept = operand.follows_keepdim and self.keepdim
            places = np.broadcast_to(places.reshape(rows) if kept else places, rows)
            return replace(tensor, places=places.reshape(-1, 1))
        last = range(len(rows), len(domain))
        places = np.moveaxis(np.broadcast_to(places, domain), self.row_dims, last)
        return replace(
            tensor, places=places.reshape(math.prod(rows), math.prod(places.shape[len(rows) :]))
        )

    def body(self, kernel: Kernel, steps: Steps) -> Expected:
        if self.op.entry.kind is OpKind.INDEXED:
            _Positions(self, steps).run(kernel)
            return self.expected
        tensors = [*map(self._by_row, self.op.operands)]
        rows = _Rows(self, kernel, tensors)
        for row in range(math.prod(self._rows_shape(keepdim=False))):
            # One endless element leaves steps for the others.
            share = min(steps.left, _ELEMENT_STEPS * max(rows.length, 1))
            rows.run(row, own := Steps(share))
            steps.left -= share - own.left
        return self.expected

    def note(self, interpreter: Interpreter, place: int = 0) -> None:
        if interpreter.faults:
            self.expected.faults.setdefault(place, set()).update(interpreter.faults)
        self.expected.doubt = self.expected.doubt or interpreter.doubt


class _Rows:
    """A pointwise op's rows have one element each."""

    def __init__(self, run: Run, kernel: Kernel, tensors: Sequence[Tensor]) -> None:
        self.call, self.function, self.tensors = run, kernel.function, tensors
        operands = run.op.operands
        self.reads = [k for k, o in enumerate(operands) if not (o.role.writes or o.subscripts)]
        self.writes = [k for k, o in enumerate(operands) if o.role.writes]
        self.length = math.prod(run.scope.domain[dim] for dim in run.row_dims)
        self.is_rowwise = run.op.entry.kind is OpKind.ROWWISE
        elements = row_elements(self.function, [operands[k] for k in self.reads])
        self.along = values_along_row(self.function, elements) if self.is_rowwise else set()

    def run(self, row: int, steps: Steps) -> None:
        held = [[t.numbers[place] for place in t.places[row].tolist()] for t in self.tensors]
        interpreter = Interpreter(
            self.call.scope.arguments,
            steps,
            {
                primitives.ROW_LENGTH: lambda _: Number(self.length),
                primitives.ROW_ITEM: lambda detail, at: item_or_zero(held[detail[0]], at),
            },
        )
        try:
            results = self._yields(interpreter, [held[k] for k in self.reads])
        except Unfinished:
            interpreter.doubt = Doubt.UNFINISHED
            results = [[unknown(Doubt.UNFINISHED)] * len(self.writes)] * max(self.length, 1)
        self.call.note(interpreter, 0 if self.is_rowwise else row)
        for slot, tensor in enumerate(self.tensors[k] for k in self.writes):
            for place, numbers in zip(tensor.places[row].tolist(), results, strict=False):
                tensor.numbers[place] = stored(numbers[slot], tensor.dtype)

    def _yields(self, interpreter: Interpreter, inputs: list[list[Number]]) -> list[list[Number]]:
        """For each element. What is the same along the row is computed once."""
        body, parameters = self.function.body, self.function.parameters
        shared: Values = {p: held[0] for p, held in zip(parameters, inputs, strict=False) if held}
        if not self.is_rowwise:
            return [interpreter.run(body, shared)]
        columns = [*zip(parameters, [*inputs, [*map(Number, range(self.length))]], strict=True)]
        # An empty row gets one element that counts for nothing, since its totals are still wanted.
        own = [
            {p: held[k] if held else Number(0) for p, held in columns if p in self.along}
            for k in range(max(self.length, 1))
        ]
        elements = [cast(Values, ChainMap(values, shared)) for values in own]
        for statement in body.statements:
            if isinstance(statement, Apply) and statement.primitive is primitives.REDUCE:
                terms = [interpreter.read(values, statement.operands) for values in elements]
                (result,), reducer = statement.results, reduction_of(statement).reducer
                is_wanted = terms[0][1].value and (self.length or reducer in _DEFINED_WHEN_EMPTY)
                row = [term for term, _ in terms[: self.length]]
                shared[result] = (
                    arithmetic.reduce(reducer, result.type, row) if is_wanted else Number(0)
                )
            elif self.along.isdisjoint(uses(Block([statement]))):
                interpreter.step(statement, shared)
            else:
                faults = [*interpreter.faults]
                for values in elements:
                    interpreter.step(statement, values)
                # A branch on elements may give some values that are the same for all.
                shared |= {r: own[0][r] for r in statement.results if r not in self.along}
                if not self.length:
                    interpreter.faults[:] = faults
        return [interpreter.read(values, body.yields) for values in elements]


_DEFINED_WHEN_EMPTY = (Reducer.SUM, Reducer.PRODUCT, Reducer.ANY)


def stored(number: Number, dtype: DType) -> Number:
    return converted(number, dtype) if dtype.is_narrow else number


class _Positions:
    def __init__(self, run: Run, steps: Steps) -> None:
        self.call, self.position = run, cast(Shape, ())
        self.tensors = {
            k: self._spread(run.tensor(operand), operand)
            for k, operand in enumerate(run.op.operands)
            if operand.role is not Role.COORDINATE
        }
        # By operand and place: the position that stored there, and the terms added there.
        self.owners: dict[tuple[int, int], Shape] = {}
        self.terms: dict[tuple[int, int], list[Number]] = {}
        self.interpreter = Interpreter(
            run.scope.arguments,
            steps,
            {
                primitives.COORDINATE: lambda k: Number(self.position[run.op.operands[k].source]),
                primitives.SIZE: lambda of: Number(self._at_position(of[0]).shape[of[1]]),
                primitives.LOAD: self._load,
                primitives.STORE: self._store,
                primitives.UPDATE: self._store,
            },
        )

    def _spread(self, tensor: Tensor, operand: Operand) -> Tensor:
        """Its first dims become the position's, and its last take the subscripts."""
        rank = max(len(tensor.shape), operand.subscripts)
        places = tensor.places.reshape((1,) * (rank - len(tensor.shape)) + tensor.shape)
        subscripted = places.shape[rank - operand.subscripts :]
        return replace(tensor, places=np.broadcast_to(places, self.call.scope.domain + subscripted))

    def _at_position(self, operand: int) -> Array:
        return view_at(self.tensors[operand].places, self.position)

    def _place(self, operand: int, indices: Sequence[Number]) -> int:
        return int(self._at_position(operand)[tuple(index.value for index in indices)])

    def _load(self, detail: tuple[int, DType], *indices: Number) -> Number:
        self._settle(key := (detail[0], self._place(detail[0], indices)))
        return self.tensors[key[0]].numbers[key[1]]

    def _store(self, detail: tuple[int, DType, Any], number: Number, *indices: Number) -> None:
        (operand, dtype, update), numbers = detail, self.tensors[detail[0]].numbers
        self.interpreter.doubt = self.interpreter.doubt or doubt_among(indices)
        key = (operand, place := self._place(operand, indices))
        if update is Update.ADD:
            self.terms.setdefault(key, [numbers[place]]).append(stored(number, dtype))
            return
        self._settle(key)
        number = stored(number, dtype)
        if update:
            reducer = Reducer.MAX if update is Update.MAX else Reducer.MIN
            number = arithmetic.reduce(reducer, dtype, [numbers[place], number])
        elif self.owners.setdefault(key, self.position) != self.position:
            number = number.doubting(None if number == numbers[place] else Doubt.ORDER)
        numbers[place] = number

    def _settle(self, key: tuple[int, int]) -> None:
        """A GPU adds in any order, and rounds each time."""
        if terms := self.terms.pop(key, None):
            tensor = self.tensors[key[0]]
            if tensor.dtype.kind is Kind.FLOAT:
                total = arithmetic.total(terms, len(terms) / 2, tensor.dtype)
            else:
                total = arithmetic.reduce(Reducer.SUM, tensor.dtype, terms)
            tensor.numbers[key[1]] = total.doubting(doubt_among(terms))

    def run(self, kernel: Kernel) -> None:
        try:
            for position in np.ndindex(self.call.scope.domain):
                self.position = position
                self.interpreter.forget_bits()
                self.interpreter.run(kernel.function.body, {})
        except Unfinished:
            self.interpreter.doubt = Doubt.UNFINISHED
        for key in [*self.terms]:
            self._settle(key)
        self.call.note(self.interpreter)
        for tensor in self.call.scope.results:
            tensor.numbers[:] = [n.doubting(self.interpreter.doubt) for n in tensor.numbers]
