"""What a call of any op should give: from its `reference:`, or from its body in high precision."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from mpmath import mp

from ...dtypes import FLOAT64, SCHEMA_DTYPES, DType, Kind
from ...ir.nodes import Var
from ...ir.op import Op, resolved_dtypes
from ...ir.rules import Composition, Fork, OpCall
from ...language.arithmetic import Arithmetic
from ...language.entries import bodies_of
from ...language.functions import Compiler
from ...language.modules import Helper
from ...language.values import leaves
from ...schema.model import Entry, Open, OpKind
from ...schema.parameters import Parameter, ParameterType
from ..pointwise import is_measurable
from ..subjects import Schema, Subject, built_in_schema
from . import named
from .interpreter import FUNCTION, Steps
from .kinds import Expected, Run
from .numbers import WORKING_BITS, Number, converted, given
from .tensors import Scope, Tensor

MOST_STEPS = 300_000


@dataclass(frozen=True)
class _BuiltInCall:
    subject: Subject

    def __call__(self, dtype: DType, operands: Sequence[Number]) -> Number:
        return named.built_in_value(self.subject, dtype, operands)


class _Compiler(Compiler):
    """Leaves a call of a built-in function whole, if the op of that name has a reference."""

    def call(
        self, helper: Helper, caller: Arithmetic, arguments: dict[str, object], in_rows: bool
    ) -> object:
        result, name = super().call(helper, caller, arguments, in_rows), helper.node.name
        if not (
            isinstance(result, Var)
            and result.type.kind is Kind.FLOAT
            and self.modules.find(self.modules.built_in(), name) is helper
        ):
            return result
        operands = [*leaves(tuple(arguments.values()))]
        for subject in built_in_schema().named(name):
            required = sum(not p.has_default for p in subject.entry.parameters)
            takes_them = required <= len(operands) <= len(subject.entry.parameters)
            if takes_them and is_measurable(subject) and subject.entry.ulp is not None:
                detail = _BuiltInCall(subject)
                return caller.builder.apply(FUNCTION, *operands, type=result.type, detail=detail)
        return result


@functools.cache
def _compiler(schema: Schema) -> Compiler:
    return _Compiler()


@functools.cache
def typed_for_reading(subject: Subject) -> Op:
    """With a kernel for each dtype, even where the built op only moves bits."""
    entry = subject.entry
    if entry.body is None or entry.kind is OpKind.COMPOSE:
        return subject.op
    bodies = bodies_of(entry, subject.op.rules, _compiler(subject.schema))
    return bodies.assemble([*map(bodies.kernel, bodies.choices)], [])


def expect(
    subject: Subject, arguments: Mapping[str, Any], most_steps: float = MOST_STEPS
) -> Expected:
    """Its tensors may be arrays or Tensors, and arguments that are absent take their defaults."""
    steps = Steps(most_steps)
    with mp.workprec(WORKING_BITS):
        return replace(_expect(subject, arguments, steps), steps=most_steps - steps.left)


def _expect(subject: Subject, arguments: Mapping[str, Any], steps: Steps) -> Expected:
    entry = subject.entry
    values = [_normal(p, arguments.get(p.name, p.default)) for p in entry.parameters]
    if entry.kind is not OpKind.COMPOSE:
        variables = _variables(entry, values)
        values = _converted(entry, variables, values)
    scope = Scope([v.to(v.dtype) if isinstance(v, Tensor) else v for v in values])
    if not all(scope.value(required.condition) for required in subject.op.rules.requirements):
        return Expected([], {0: {"VALUE_ERROR"}})
    if subject.op.composition:
        expected = _Composer(subject, scope, steps).run(subject.op.composition)
    elif entry.body is None or _rests_on_reference(entry, variables):
        expected = Run(subject.op, variables, scope).expected
    else:
        op = typed_for_reading(subject)
        kernel = next(kernel for kernel in op.variants if kernel.variables == variables)
        expected = Run(op, variables, scope).body(kernel, steps)
    if subject.reference:
        named.consult(subject, values, expected)
    return expected


def _rests_on_reference(entry: Entry, variables: tuple[DType, ...]) -> bool:
    """Whether the body has nothing to add to its stated value and its stated bound."""
    dtypes = resolved_dtypes(variables)
    gives_floats = all(dtypes[result.dtype].kind is Kind.FLOAT for result in entry.results)
    return gives_floats and entry.reference is not None and entry.ulp is not None


def _normal(parameter: Parameter, value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return Tensor.of(value)
    if parameter.type is ParameterType.INTS and isinstance(value, int):
        return (value,) * max(parameter.length, 1)
    return value.name if isinstance(value, DType) else value


def _variables(entry: Entry, values: Sequence[Any]) -> tuple[DType, ...]:
    """The dtypes that a call with NumPy arrays takes."""
    chosen = []
    for position, variable in enumerate(entry.variables):
        voters = [
            values[tensor.index]
            for tensor in entry.tensors
            if entry.tensor_dtypes[tensor.name] is Open(position)
            and tensor.name not in entry.followers
            and values[tensor.index] is not None
        ]
        mutated = [values[p.index] for p in entry.tensors if p.mutated]
        voters = [voter for voter in voters if voter in mutated] or voters
        if variable.parameter and values[variable.parameter.index]:
            chosen.append(SCHEMA_DTYPES[values[variable.parameter.index]])
            continue
        kinds = [np.dtype(v.dtype.name) if isinstance(v, Tensor) else v for v in voters]
        dtype = SCHEMA_DTYPES[np.result_type(*kinds or [np.float64]).name]
        if dtype.kind is not Kind.FLOAT and variable.integers:
            dtype = variable.integers
        if dtype not in variable.dtypes:
            dtype = FLOAT64 if FLOAT64 in variable.dtypes else variable.dtypes[-1]
        chosen.append(dtype)
    return tuple(chosen)


def _converted(entry: Entry, variables: tuple[DType, ...], values: Sequence[Any]) -> list[Any]:
    dtypes, values = resolved_dtypes(variables), [*values]
    for tensor in entry.tensors:
        value, dtype = values[tensor.index], dtypes[entry.tensor_dtypes[tensor.name]]
        if isinstance(value, Tensor):
            values[tensor.index] = value.to(dtype)
        elif value is not None:
            values[tensor.index] = Tensor.holding(dtype, (), [converted(given(value), dtype)])
    return values


class _Composer:
    def __init__(self, subject: Subject, scope: Scope, steps: Steps) -> None:
        self.subject, self.steps, self.expected = subject, steps, Expected([])
        self.scope = replace(scope, call=self._call)

    def run(self, composition: Composition) -> Expected:
        scope = self.scope
        try:
            while True:
                for local, rule in composition.steps:
                    scope.variables[local] = scope.value(rule)
                if not isinstance(ending := composition.ending, Fork):
                    break
                composition = ending.then if scope.value(ending.condition) else ending.otherwise
            returned = [*map(scope.value, ending)]
        except _Failed:
            return self.expected
        rest = self.subject.entry.results[len(returned) :]
        mutated = [scope.arguments[result.mutates.index] for result in rest if result.mutates]
        return replace(self.expected, results=returned + mutated)

    def _call(self, call: OpCall) -> list[Tensor]:
        schema = built_in_schema() if call.built_in else self.subject.schema
        callee, scope = schema.subjects[call.signature.full_name], self.scope
        arguments: dict[str, Any] = {
            name: scope.arguments[value.index]
            if isinstance(value, Parameter)
            else value and scope.value(value)
            for name, value in call.keywords
        }
        inner = _expect(callee, arguments, self.steps)
        self.expected.doubt = self.expected.doubt or inner.doubt
        if inner.faults:
            self.expected.faults[0] = set().union(*inner.faults.values())
            raise _Failed
        for place, result in enumerate(callee.entry.results):
            if result.mutates:
                target: Tensor = arguments[result.mutates.name]
                target.numbers[:], inner.results[place] = inner.results[place], target
        return inner.results


class _Failed(Exception):
    """An op inside a composed one has raised."""
