"""Types what the `derivative:` key of a pointwise or rowwise op says."""

from __future__ import annotations

import ast
import functools
from collections.abc import Mapping, Sequence

from ..diagnostics import Text, counted
from ..dtypes import DType, Kind
from ..ir import primitives
from ..ir.builder import Builder, constant
from ..ir.nodes import Block, Function, Mark, Value, Var
from ..ir.op import Kernel, Op
from ..ir.routes import differentiable_tensors
from ..language.arithmetic import Arithmetic, number
from ..language.element_bodies import ElementBodies, unpacked
from ..language.functions import Compiler, finish, run_function
from ..language.modules import RESULT
from ..language.operands import as_seen
from ..language.syntax import Misuse, Snippet
from ..passes.reductions import lift_reductions, values_along_row
from ..passes.rewriter import fresh
from ..passes.simplify import simplify
from ..schema.model import DTypeSource
from ..schema.parameters import Parameter
from .reverse import WithoutEffects
from .sources import with_operands_named

GRADIENT = "grad"


def says_none(text: Text) -> bool:
    return text.value.strip() in ("none", "None")


class Stated:
    def __init__(self, source: Op, compiler: Compiler) -> None:
        entry = source.entry
        assert entry.body
        self.source, self.bodies = source, ElementBodies(entry, entry.body, source.rules, compiler)
        self.snippets = {
            parameter: Snippet.parse(text)
            for parameter in differentiable_tensors(entry)
            if (text := entry.derivatives.get(parameter.name)) and not says_none(text)
        }
        self.inputs, self.outputs = source.inputs, source.outputs
        names = [GRADIENT, *(f"{GRADIENT}_{result.name}" for result in entry.results)]
        self.gradient_names = {*names} - {parameter.name for parameter in entry.parameters}

    def slots(self, parameter: Parameter) -> list[int]:
        return [k for k, operand in enumerate(self.inputs) if operand.source == parameter.index]

    def function(self, kernel: Kernel) -> Function:
        """From the inputs, the outputs' cotangents and any position, to the stated inputs'."""
        body, copier, count = kernel.function.body, WithoutEffects(), len(self.inputs)
        build, parameters = copier.builder, fresh(kernel.function.parameters)
        copier.rename(kernel.function.parameters, parameters)
        results, cotangents = copier.splice(body), tuple(Var(v.type, GRADIENT) for v in body.yields)
        typed = [self._typed(parameter, kernel) for parameter in self.snippets]
        if self._states_every_slope() and results[0].type.kind is Kind.FLOAT:
            results = (_marked(build, results[0], parameters, typed),)
        yields = [g for f in typed for g in build.call(f, *parameters, *results, *cotangents)]
        parameters = (*parameters[:count], *cotangents, *parameters[count:])
        function = simplify(Function(parameters, Block(build.block.statements, tuple(yields))))
        return with_operands_named(function, self.bodies.operands)

    def _is_slope(self, snippet: Snippet) -> bool:
        nodes = (node for statement in snippet.statements for node in ast.walk(statement))
        return not any(isinstance(n, ast.Name) and n.id in self.gradient_names for n in nodes)

    def _states_every_slope(self) -> bool:
        """Then they are the derivative of `result` too, whatever the body is made of."""
        every = [self.slots(parameter) for parameter in self.snippets]
        return every == [[slot] for slot in range(len(self.inputs))] and all(
            map(self._is_slope, self.snippets.values())
        )

    def _typed(self, parameter: Parameter, kernel: Kernel) -> Function:
        """Its parameters are the body's, then the outputs, and then their cotangents."""
        snippet, bodies = self.snippets[parameter], self.bodies
        slots, is_slope = self.slots(parameter), self._is_slope(snippet)
        if is_slope and (bodies.rowwise or len(self.outputs) > 1):
            raise snippet.text.locate(length=1).error(
                f"this op's derivative must be written in terms of '{GRADIENT}', its result's "
                "gradient; only a pointwise op with one result can give a slope alone"
            )

        def make(dtypes: Mapping[DTypeSource, DType], arithmetic: Arithmetic) -> Function:
            parameters, names, surroundings = bodies.scope(dtypes, arithmetic)
            results, cotangents = (
                [Var(value.type) for value in kernel.function.body.yields] for _ in range(2)
            )
            names = self._named(RESULT, results) | self._named(GRADIENT, cotangents) | names

            def returning(value: object, variables: Mapping[str, object]) -> object:
                parts = unpacked(value, len(slots), counted(len(slots), "gradient"))
                if is_slope:
                    multiply = primitives.MULTIPLY
                    parts = tuple(arithmetic.apply(multiply, "*", *cotangents, p) for p in parts)
                types = (parameters[slot].type for slot in slots)
                return tuple(map(arithmetic.cast, map(number, parts), types))

            statements = snippet.returning_statements
            found = run_function(snippet, statements, arithmetic, names, surroundings, returning)
            function = finish(arithmetic, [*parameters, *results, *cotangents], found)
            if self.inputs[slots[0]].per_row:
                self._check_reduced(simplify(function), parameter)
            return function

        return bodies.typed(kernel.variables, snippet, make)

    def _named(self, word: str, values: Sequence[Var]) -> dict[str, object]:
        pairs = list(zip(self.outputs, values, strict=True))
        by_result = {
            f"{word}_{result.name}": as_seen([value for o, value in pairs if o.source == index])
            for index, result in enumerate(self.source.entry.results)
        }
        return {word: as_seen([*by_result.values()]), **by_result}

    def _check_reduced(self, function: Function, parameter: Parameter) -> None:
        per_row = [o and o.per_row for o in (*self.inputs, None, *self.outputs, *self.outputs)]
        elements = [v for v, fixed in zip(function.parameters, per_row, strict=True) if not fixed]
        lifted = lift_reductions(function, elements)
        if not values_along_row(lifted, elements).isdisjoint(lifted.body.yields):
            raise Misuse(f"'{parameter.name}' has one element for each row, so this must too")


def _marked(
    build: Builder, result: Value, inputs: Sequence[Var], typed: Sequence[Function]
) -> Value:
    def slope(stated: Function) -> Function:
        own, *others = parameters = (Var(result.type), *fresh(inputs))
        inner = Builder()
        (gradient,) = inner.call(stated, *others, own, constant(result.type, 1))
        inner.block.yields = (inner.cast(gradient, result.type),)
        return Function(parameters, inner.block)

    mark = Mark(RESULT, (None, *(functools.partial(slope, function) for function in typed)))
    return build.apply(primitives.MARKED, result, *inputs, type=result.type, detail=mark)
