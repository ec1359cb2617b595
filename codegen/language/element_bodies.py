"""Pointwise and rowwise bodies, which are given elements and return them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from ..diagnostics import Text, counted
from ..dtypes import BOOL, INT64, DType
from ..ir import primitives
from ..ir.builder import TRUE, Builder
from ..ir.nodes import Apply, Const, Function, Reducer, Reduction, Value, Var, applications
from ..ir.op import Flag, Kernel, Op, Role
from ..ir.rules import Rules
from ..limits import MAX_REDUCTIONS, Overrun
from ..passes.failures import end_loops_at_failure, with_failure_flag
from ..passes.reductions import checks_along_row, lift_reductions, row_elements, values_along_row
from ..passes.simplify import simplify
from ..schema.model import DTypeSource, Entry, Open, OpKind
from .accesses import POSITION
from .arithmetic import Arithmetic
from .bodies import Bodies, check_operand_count
from .functions import Compiler, Globals, finish, run_function
from .operands import as_seen, flattened
from .row_calls import check_drops_dims
from .rows import row_items
from .spellings import dims_named
from .syntax import Misuse, Snippet, assigned_names
from .values import UNDEFINED, Unusable, describe


class ElementBodies(Bodies):
    def __init__(self, entry: Entry, body: Text, rules: Rules, compiler: Compiler) -> None:
        super().__init__(entry, body, rules, compiler)
        self.rowwise = entry.kind is OpKind.ROWWISE
        self.read, self.written = flattened(self.inputs), flattened(self.outputs)
        self.operands = [*self.read, *self.written]
        check_operand_count(entry, self.operands)
        if all(operand.per_row for operand in self.read):
            raise entry.signature.text.error(
                f"a {entry.kind.value} op needs a Tensor argument"
                + (" that is not under 'per_row'" if self.rowwise else "")
            )
        for result in self.mutated:
            if not result.returned and result.name not in assigned_names(self.body.statements):
                raise body.error(f"this body never assigns to '{result.name}', which it mutates")

    def can_move_bits(self) -> bool:
        return not self.rowwise

    def assemble(self, variants: list[Kernel], flags: list[Flag]) -> Op:
        if self.entry.error_scale:
            known = list(self.operands)
            scale = Snippet.parse(self.entry.error_scale)
            self.typed(self.choices[-1], scale, partial(self.function, scale))
            self.operands = known
        if Flag.MOVES_BITS in flags and self._copies(variants[0].function):
            variants, flags = [], [*flags, Flag.COPIES]
        if self.rowwise:
            self._mark_reduced(variants)
        return Op(self.entry, self.rules, tuple(self.operands), tuple(variants), tuple(flags))

    def _copies(self, function: Function) -> bool:
        return (
            [operand.dtype for operand in self.operands] == [Open.FIRST_VARIABLE] * 2
            and self.written[0].role is Role.OUTPUT
            and function.body.yields == function.parameters
            and all(isinstance(s, Apply) and s.results for s in function.body.statements)
            and not self.entry.tensors[0].optional
        )

    def _mark_reduced(self, variants: list[Kernel]) -> None:
        """A new result that is the same all along its row has one element for each row."""
        varies: set[int] = set()
        for function in (kernel.function for kernel in variants):
            along = self._along(function)
            varies |= {slot for slot, value in enumerate(function.body.yields) if value in along}
        for slot, operand in enumerate(self.written):
            if operand.per_row and slot in varies:
                message = (
                    f"'{operand.name}' is under 'per_row', but its new value varies along the row"
                )
                raise self.body.text.locate(length=1).error(message)
            if operand.role is Role.OUTPUT and not self.entry.results[operand.source].mutates:
                reduced = slot not in varies
                if reduced and not self.entry.keepdim:
                    check_drops_dims(self.body, operand.source, self.globals.keepdims)
                self.operands[len(self.read) + slot] = replace(
                    operand, per_row=reduced, follows_keepdim=reduced
                )

    def scope(
        self, dtypes: Mapping[DTypeSource, DType], arithmetic: Arithmetic
    ) -> tuple[list[Var], dict[str, object], Globals]:
        """A body's parameters, and the names that it sees."""
        elements = {
            name: [Var(dtypes[operand.dtype].compute, name) for operand in group]
            for name, group in self.inputs.items()
        }
        parameters = [value for values in elements.values() for value in values]
        tensors = {name: as_seen([*values]) for name, values in elements.items()}
        names = self.names(dtypes, arithmetic.builder, tensors)
        surroundings = self.surroundings(dtypes)
        if self.rowwise:
            items = row_items(dict(zip(parameters, self.read, strict=True)), self.operands, dtypes)
            parameters.append(Var(INT64, POSITION))
            names.setdefault(POSITION, parameters[-1])
            dims = self.entry.dims and Snippet.parse(self.entry.dims).expression
            named = dims_named(dims) if dims else ("-1",)
            surroundings = replace(surroundings, row_items=items, row_dims=named)
        return parameters, names, surroundings

    def function(
        self, snippet: Snippet, dtypes: Mapping[DTypeSource, DType], arithmetic: Arithmetic
    ) -> Function:
        parameters, names, surroundings = self.scope(dtypes, arithmetic)

        def returning(value: object, variables: Mapping[str, object]) -> object:
            if snippet is not self.body:
                return arithmetic.as_float(value)
            return tuple(self._stored(value, variables, dtypes, arithmetic))

        statements = snippet.returning_statements
        result = run_function(snippet, statements, arithmetic, names, surroundings, returning)
        if result is UNDEFINED:
            result = tuple(Const(dtypes[operand.dtype].compute, None) for operand in self.written)
        function = simplify(finish(arithmetic, parameters, result))
        if len([*applications(function.body, primitives.REDUCE)]) > MAX_REDUCTIONS:
            raise Overrun(f"a body can have at most {MAX_REDUCTIONS} reductions")
        return end_loops_at_failure(function, self.read if self.rowwise else ())

    def completed(self, function: Function) -> Function:
        if self.rowwise:
            function = lift_reductions(function, row_elements(function, self.read))
        return self._sparing_mutated(function)

    def _along(self, function: Function) -> set[Value]:
        return values_along_row(function, row_elements(function, self.read))

    def _sparing_mutated(self, function: Function) -> Function:
        """Where a check fails, a mutated argument keeps the value that it had."""
        if not self.mutated or not any(applications(function.body, primitives.REPORT)):
            return function
        by_element = checks_along_row(function.body, self._along(function)) if self.rowwise else []
        function, build = with_failure_flag(with_failure_flag(function, {*by_element})), Builder()
        build.block, (*values, failed_in_row, failed) = function.body, function.body.yields
        if by_element:
            anywhere = Reduction(Reducer.ANY, self.body.text.locate())
            some = build.apply(primitives.REDUCE, failed, TRUE, type=BOOL, detail=anywhere)
            failed_in_row = build.apply(primitives.OR, failed_in_row, some)
        before = list(zip(self.read, function.parameters, strict=False))
        olds = {
            result.name: iter([old for o, old in before if o.name == result.name])
            for result in self.mutated
        }
        function.body.yields = tuple(
            build.apply(
                primitives.SELECT, failed_in_row if o.per_row else failed, next(olds[o.name]), new
            )
            if o.name in olds
            else new
            for o, new in zip(self.written, values, strict=True)
        )
        return simplify(function)

    def _stored(
        self,
        returned: object,
        variables: Mapping[str, object],
        dtypes: Mapping[DTypeSource, DType],
        arithmetic: Arithmetic,
    ) -> list[Value]:
        """The value of each output: what the body returns, or last assigned to a mutated name."""
        count = sum(result.returned for result in self.entry.results)
        if returned is None and count:
            raise Misuse("this does not return a value on every path")
        values = (
            [*unpacked(returned, count, counted(count, "result"))] if count != 1 else [returned]
        )
        values += [variables[result.name] for result in self.entry.results[count:]]
        stored = []
        for value, (name, group) in zip(values, self.outputs.items(), strict=True):
            if isinstance(value, Unusable):
                raise Misuse(value.reason)
            wanted = f"{len(group)} parts of '{name}'" if len(group) > 1 else "1 result"
            parts = unpacked(value, len(group), wanted)
            stored += [arithmetic.for_storing(part, dtypes[group[0].dtype]) for part in parts]
        return stored


def unpacked(value: object, count: int, wanted: str) -> tuple[object, ...]:
    values = value if isinstance(value, tuple) else () if value is None else (value,)
    if len(values) != count:
        raise Misuse(f"expected {wanted}, but found {describe(value)}")
    return values
