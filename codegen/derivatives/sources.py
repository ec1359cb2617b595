"""The form of an op that gets differentiated, and the way back to one that can be emitted.

In a *source*, stated derivatives are marked, reductions are where they were written, and an access
names its operand itself, in place of that operand's number.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial

from ..dtypes import INT64, DType, Kind
from ..ir import primitives
from ..ir.builder import constant
from ..ir.nodes import Apply, Function, Value
from ..ir.op import Kernel, Op, Operand, resolved_dtypes
from ..ir.routes import differentiable_results, differentiable_tensors
from ..language.bodies import variable_choices
from ..language.entries import bodies_of
from ..language.functions import Compiler
from ..passes.failures import end_loops_at_failure
from ..passes.patterns import with_access_patterns
from ..passes.reductions import lift_reductions, row_elements
from ..passes.rewriter import Rewriter
from ..passes.simplify import simplify
from ..schema.model import Entry, OpKind

_ON_OPERANDS = (
    *(primitives.LOAD, primitives.STORE, primitives.UPDATE, primitives.ROW_ITEM),
    *(primitives.SIZE, primitives.COORDINATE),
)


def accessed(access: Apply) -> Operand:
    operand = access.detail[0] if isinstance(access.detail, tuple) else access.detail
    assert isinstance(operand, Operand)
    return operand


def retargeted(function: Function, target_of: Callable[[Apply, Hashable], Hashable]) -> Function:
    """Points each access at another operand. A size with none is taken to hold any index."""

    class Retargeter(Rewriter):
        def apply(self, old: Apply, operands: tuple[Value, ...]) -> Sequence[Value]:
            if old.primitive not in _ON_OPERANDS:
                return super().apply(old, operands)
            first, *rest = old.detail if isinstance(old.detail, tuple) else (old.detail,)
            if (target := target_of(old, first)) is None:
                assert old.primitive is primitives.SIZE
                return [constant(INT64, INT64.values[-1])]
            return super().apply(replace(old, detail=(target, *rest) if rest else target), operands)

    return Function(function.parameters, Retargeter().nested(function.body))


def with_operands_named(function: Function, operands: Sequence[Operand]) -> Function:
    by_number: dict[Hashable, Operand] = dict(enumerate(operands))
    return retargeted(function, lambda _, number: by_number.get(number, number))


def source_of(op: Op, compiler: Compiler) -> Op:
    assert compiler.marking
    entry = _where_floating(op.entry)
    if entry.kind is OpKind.FACTORY:
        return replace(op, entry=entry)
    bodies, kernels = bodies_of(op.entry, op.rules, compiler), []
    for choice in variable_choices(entry):
        function = bodies.typed(choice, bodies.body, partial(bodies.function, bodies.body))
        kernels.append(Kernel(choice, with_operands_named(function, bodies.operands)))
    listed = [] if entry.kind is OpKind.INDEXED else [o for o in op.operands if not o.subscripts]
    return Op(entry, op.rules, tuple(listed), tuple(kernels))


def _where_floating(entry: Entry) -> Entry:
    """Leaves out the dtypes with which no float goes in, or none comes out."""
    inputs = [entry.tensor_dtypes[p.name] for p in differentiable_tensors(entry)]
    outputs = [entry.results[k].dtype for k in differentiable_results(entry)]

    def has_floats(choice: tuple[DType, ...]) -> bool:
        dtypes = resolved_dtypes(choice)
        return all(any(dtypes[s].kind is Kind.FLOAT for s in side) for side in (inputs, outputs))

    kept = zip(*filter(has_floats, variable_choices(entry)), strict=True)
    variables = []
    for variable, dtypes in zip(entry.variables, kept, strict=True):
        allowed = tuple(dtype for dtype in variable.dtypes if dtype in dtypes)
        integers = variable.integers if variable.integers in allowed else None
        variables.append(replace(variable, dtypes=allowed, integers=integers))
    return replace(entry, variables=tuple(variables))


class _Unmarker(Rewriter):
    def apply(self, old: Apply, operands: tuple[Value, ...]) -> Sequence[Value]:
        return operands[:1] if old.primitive is primitives.MARKED else super().apply(old, operands)


def finished(source: Op) -> Op:
    numbers: dict[Hashable, int] = dict(zip(source.operands, itertools.count(), strict=False))
    row_inputs, kernels = source.inputs if source.entry.kind is OpKind.ROWWISE else [], []
    for kernel in source.variants:
        parameters = kernel.function.parameters
        function = simplify(Function(parameters, _Unmarker().nested(kernel.function.body)))
        function = end_loops_at_failure(function, row_inputs)
        if row_inputs:
            function = lift_reductions(function, row_elements(function, row_inputs))
        function = retargeted(function, lambda _, o: numbers.setdefault(o, len(numbers)))
        kernels.append(replace(kernel, function=function))
    operands = tuple(operand for operand in numbers if isinstance(operand, Operand))
    op = replace(source, operands=operands, variants=tuple(kernels))
    if op.entry.kind is not OpKind.INDEXED:
        return op
    if op.outputs:
        return with_access_patterns(op)
    # Nothing is left of the body, so the results are what they start as.
    entry, rules = replace(op.entry, kind=OpKind.FACTORY), replace(op.rules, domain=None)
    return replace(op, entry=entry, rules=rules, operands=(), variants=())
