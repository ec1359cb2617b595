"""Differentiates the function of a pointwise or rowwise kernel."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..diagnostics import Location
from ..dtypes import BOOL, INT64, Kind
from ..ir import primitives
from ..ir.nodes import Apply, Block, Function, If, Value, Var, applications, walk
from ..ir.op import Operand
from ..passes.reductions import lift_reductions, row_elements, values_along_row
from .activity import Activity
from .forward import Forward
from .reverse import Reverse
from .row_sums import Rows
from .sources import accessed
from .terms import Term, Terms

# Where a tangent comes from: a parameter of the new function, and the operand that it is.
Seeds = Mapping[int, tuple[Term, Operand]]


class Frame:
    """A function under construction, with a parameter for each input and in a row its position."""

    def __init__(
        self, inputs: Sequence[Operand], parameters: Sequence[Var], rowwise_at: Location | None
    ) -> None:
        self.terms, self.inputs, self.parameters = Terms(), inputs, tuple(parameters)
        self.rows = None
        self.position: tuple[Var, ...] = ()
        if rowwise_at:
            self.position = (Var(INT64, "i"),)
            elements = row_elements(self.function(()), inputs)
            self.rows = Rows(self.terms, elements, rowwise_at)

    def term(self, slot: int, is_optional: bool) -> Term:
        """An input as a tangent or cotangent, which is zero if it is not given."""
        source = self.inputs[slot].source
        given = self.terms.apply(primitives.IS_GIVEN, type=BOOL, detail=source)
        return Term(self.parameters[slot], ((given, True),) * is_optional, is_masked=True)

    def function(self, yields: Sequence[Value], *last: Var) -> Function:
        body = Block(self.terms.block.statements, tuple(yields))
        return Function((*self.parameters, *self.position, *last), body)


@dataclass
class Scatter:
    """What the items that an element reads elsewhere in its row owe to the element at `target`."""

    target: Var = field(default_factory=lambda: Var(INT64, "target"))
    shares: dict[int, Term] = field(default_factory=dict)


class ElementFunction:
    """Inputs and outputs go by their slots."""

    def __init__(
        self, function: Function, inputs: Sequence[Operand], outputs: Sequence[Operand]
    ) -> None:
        self.function, self.inputs, self.outputs = function, inputs, outputs
        self.along: set[Value] = set()
        if len(function.parameters) > len(inputs):
            self._settle_rows()
        self.activity = Activity(self.function, self.function.body.yields, self._row_of)

    def _settle_rows(self) -> None:
        """A reduction covers its row even in a branch that only some elements take."""
        body, elements = self.function.body, row_elements(self.function, self.inputs)
        self.along = values_along_row(self.function, elements)
        partial = [s for s in walk(body) if isinstance(s, If) and s.condition in self.along]
        if any(applications(Block([*partial]), primitives.REDUCE)) or any(
            output.per_row and value in self.along
            for output, value in zip(self.outputs, body.yields, strict=True)
        ):
            self.function = lift_reductions(self.function, elements)
            self.along = values_along_row(self.function, elements)

    def _slot_of(self, item: Apply) -> int:
        return self.inputs.index(replace(accessed(item), subscripts=0))

    def _row_of(self, item: Apply) -> Var:
        return self.function.parameters[self._slot_of(item)]

    def obstacle(self, slots: Sequence[int]) -> str | None:
        return self.activity.obstacle(self._floats(slots))

    def _active(self, slots: Sequence[int]) -> set[Hashable]:
        return self.activity.between(self._floats(slots))

    def _floats(self, slots: Sequence[int]) -> list[Var]:
        """An input that may be floating is an integer in some kernels."""
        parameters = (self.function.parameters[slot] for slot in slots)
        return [parameter for parameter in parameters if parameter.type.kind is Kind.FLOAT]

    def push(self, frame: Frame, arguments: Sequence[Value], seeds: Seeds) -> list[Term | None]:
        """The tangent of each output."""
        slot_of = self._slot_of

        class Pusher(Forward):
            def read(self, old: Apply, subscripts: tuple[Value, ...]) -> Term:
                term, operand = seeds[slot_of(old)]
                assert isinstance(old.detail, tuple)
                detail, dtype = (replace(operand, subscripts=1), old.detail[1]), term.value.type
                item = self.terms.apply(old.primitive, *subscripts, type=dtype, detail=detail)
                return Term(item, term.guard)

        pusher = Pusher(frame.terms, self._active(list(seeds)), frame.rows)
        pusher.rename(self.function.parameters, [*arguments, *frame.position])
        pusher.tangents = {self.function.parameters[k]: term for k, (term, _) in seeds.items()}
        pusher.splice(self.function.body)
        return [pusher.tangents.get(value) for value in self.function.body.yields]

    def pull(
        self,
        frame: Frame,
        arguments: Sequence[Value],
        seeds: Mapping[int, Term],
        slots: Sequence[int],
        scatter: Scatter,
    ) -> dict[int, Term | None]:
        """The cotangents of the inputs in `slots`, given those of some outputs."""
        function, row_of = self.function, self._row_of

        class Puller(Reverse):
            def read(self, old: Apply, term: Term, is_share: bool) -> None:
                # A cotangent of the whole row goes to the one element that was read.
                place = scatter.target if is_share else frame.position[0]
                meets = self.terms.apply(
                    primitives.EQUAL, self.primal.value(old.operands[0]), place
                )
                owner = (row_of(old), scatter.target) if is_share else row_of(old)
                self.add(owner, self.terms.restricted(term, meets))

        rows = {slot: function.parameters[slot] for slot in slots}
        active = {*self._active(slots), *((row, scatter.target) for row in rows.values())}
        puller = Puller(frame.terms, active, frame.rows, self.along)
        puller.primal.rename(function.parameters, [*arguments, *frame.position])
        for slot, term in seeds.items():
            puller.add(function.body.yields[slot], term, not self.outputs[slot].per_row)
        puller.run(function.body)
        for slot, row in rows.items():
            if shares := puller.cotangents.get(((row, scatter.target), True)):
                scatter.shares[slot] = shares
        return {
            slot: puller.take(row).get(not self.inputs[slot].per_row) for slot, row in rows.items()
        }
