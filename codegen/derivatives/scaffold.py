"""The signature, rules and operands of a derived op.

It takes the op's arguments, by position and without mutating them, and then its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..diagnostics import Text
from ..ir.op import Kernel, Op, Operand, Role
from ..ir.routes import read_parameter, start_of, steps_of
from ..ir.rules import (
    Argument,
    Operation,
    ResultRules,
    ResultTensor,
    Rule,
    RuleType,
    covers_its_source,
)
from ..language.rules import converted_to, literal, operate
from ..schema.keys import RULED_KINDS
from ..schema.model import DTypeSource, Entry, Open, Result
from ..schema.parameters import Parameter, ParameterType
from ..schema.signature import Argument as Declared
from ..schema.signature import Return, Type

ZERO = converted_to(literal(0), RuleType.SCALAR)


def no_derivative(entry: Entry, parameter: Parameter | None, reason: str) -> str:
    steps, name = steps_of(entry.signature.name)
    subject = f" with respect to '{parameter.name}'" if parameter else ""
    return f"{name}() has no {'higher ' * bool(steps)}derivative{subject}: {reason}"


class Scaffold:
    def __init__(self, source: Op, step: str) -> None:
        self.source, self.step, entry = source, step, source.entry
        self.parameters = [
            replace(p, mutated=None, keyword_only=False, has_default=False, default=None)
            for p in entry.parameters
        ]
        self.types = [replace(argument.type, alias=None) for argument in entry.signature.arguments]
        self.dtypes, self.followers = dict(entry.tensor_dtypes), set(entry.followers)
        first = [p for p in entry.tensors if self.dtypes.get(p.name) is Open.FIRST_VARIABLE]
        if any(p.mutated for p in first):
            self.followers.update(p.name for p in first if not p.mutated)
        self.results: list[Result] = []
        self.rules: list[ResultRules] = []
        self.wanted = source.wanted

    def _text(self, value: str) -> Text:
        return replace(self.source.entry.signature.text, value=value)

    def _parameter(self, name: str, kind: ParameterType, base: str, optional: bool) -> Parameter:
        while any(parameter.name == name for parameter in self.parameters):
            name += "_"
        text, index = self._text(name), len(self.parameters)
        self.types.append(Type(base, None, ("?",) * optional, text))
        self.parameters.append(
            Parameter(index, name, kind, 0, None, optional, False, False, None, text)
        )
        return self.parameters[-1]

    def tensor(self, name: str, dtype: DTypeSource, optional: bool) -> Parameter:
        """A new argument, which has no say in the op's dtype."""
        parameter = self._parameter(name, ParameterType.TENSOR, "Tensor", optional)
        self.dtypes[parameter.name] = dtype
        if dtype is Open.FIRST_VARIABLE:
            self.followers.add(parameter.name)
        return parameter

    def cotangent(self, result: int, optional: bool) -> Parameter:
        declared = self.source.entry.results[result]
        return self.tensor(f"grad_{declared.name}", declared.dtype, optional)

    def tangent(self, parameter: Parameter, inputs: Sequence[Operand]) -> Parameter:
        """It may be None, unless a view or a fill needs a tensor."""
        results = range(len(self.source.entry.results))
        users = [start_of(self.source, result) for result in results]
        users += [read_parameter(self.source, operand) for operand in inputs if operand.view]
        optional = parameter.optional or parameter.index not in users
        return self.tensor(f"tangent_{parameter.name}", self.dtypes[parameter.name], optional)

    def gradient(self, parameter: Parameter, views: Sequence[Operand]) -> int:
        """A new result. `views` are the operands that will add to it. Call it after `tensor`."""
        if not self.results:
            self.wanted = self._parameter("wanted", ParameterType.INT, "int", optional=False)
        one_view = len({operand.name for operand in views}) == 1
        covered = one_view and all(covers_its_source(operand.view) for operand in views)
        dtype = self.dtypes[parameter.name]
        result = Result(f"grad_{parameter.name}", dtype, gradient_of=parameter, covered=covered)
        return self._result(result, ResultRules(None, None, None))

    def like_result(self, index: int, name: str, start: Parameter | None) -> int:
        """A new result with the shape and layout of one of the op's. It starts as `start`."""
        result, rules = self.source.entry.results[index], self.source.rules.results[index]
        blank = ZERO if self.source.entry.kind in RULED_KINDS else None
        fill = Argument(RuleType.TENSOR, start) if start else blank
        if result.mutates:
            rules = replace(rules, shape=self._shape_of(index))
        contiguous = result.contiguous or bool(result.mutates)
        result = replace(result, name=name, mutates=None, returned=True, contiguous=contiguous)
        return self._result(result, replace(rules, fill=fill))

    def _result(self, result: Result, rules: ResultRules) -> int:
        self.results.append(result)
        self.rules.append(rules)
        return len(self.results) - 1

    def _shape_of(self, index: int) -> Rule:
        result = self.source.entry.results[index]
        if argument := result.mutates or result.gradient_of:
            return operate("shape", Argument(RuleType.TENSOR, argument))
        shape = self.source.rules.results[index].shape
        assert shape
        return shape

    def _rule(self, rule: Rule) -> Rule:
        """The op's results are not there to be measured."""
        match rule:
            case Operation(name="shape" | "ndim", operands=[ResultTensor(index=index)]):
                shape = self._shape_of(index)
                return shape if rule.name == "shape" else operate("len", shape)
            case Operation():
                return replace(rule, operands=tuple(map(self._rule, rule.operands)))
            case ResultTensor():
                reason = "a rule reads more of a result than its shape"
                raise NotImplementedError(no_derivative(self.source.entry, None, reason))
        return rule

    def _view(self, view: Rule, root: Rule) -> Rule:
        if not isinstance(view, Operation):
            return root
        tensors = (1, 2) if view.name == "choose" else (0,)
        operands = (
            self._view(operand, root) if place in tensors else self._rule(operand)
            for place, operand in enumerate(view.operands)
        )
        return replace(view, operands=tuple(operands))

    def reading(self, operand: Operand, parameter: Parameter | None = None) -> Operand:
        """An input that is laid out as `operand` is. By default it reads the same argument."""
        if operand.role is Role.COORDINATE:
            return operand
        name = parameter.name if parameter else operand.name
        if not parameter:
            index = read_parameter(self.source, operand)
            assert index is not None
            parameter = self.parameters[index]
        view = operand.view and self._view(operand.view, Argument(RuleType.TENSOR, parameter))
        role = Role.VIEWED_INPUT if view else Role.INPUT
        return replace(operand, name=name, role=role, source=parameter.index, view=view)

    def writing(self, operand: Operand, result: int) -> Operand:
        """An output that is laid out as `operand` is."""
        view = operand.view and self._view(operand.view, ResultTensor(result))
        role, name = Role.VIEWED_OUTPUT if view else Role.OUTPUT, self.results[result].name
        return replace(operand, name=name, role=role, source=result, view=view)

    def entry(self) -> Entry:
        entry, tensor = self.source.entry, Type("Tensor", None, (), self._text("Tensor"))
        signature = replace(
            entry.signature,
            name=f"_{self.step}_{entry.signature.name}",
            arguments=tuple(
                Declared(declared, parameter.text, None, keyword_only=False)
                for declared, parameter in zip(self.types, self.parameters, strict=True)
            ),
            returns=tuple(Return(tensor, None) for _ in self.results),
        )
        return replace(
            entry,
            signature=signature,
            parameters=tuple(self.parameters),
            results=tuple(self.results),
            tensor_dtypes=self.dtypes,
            followers=frozenset(self.followers),
            aliases=(),
            doc="",
            derivatives={},
        )

    def op(self, operands: Sequence[Operand], kernels: Sequence[Kernel], **notes: object) -> Op:
        rules = self.source.rules
        domain = rules.domain and self._rule(rules.domain)
        rules = replace(rules, results=tuple(self.rules), domain=domain, views={})
        wanted = self.wanted if any(result.gradient_of for result in self.results) else None
        return Op(self.entry(), rules, tuple(operands), tuple(kernels), wanted=wanted, notes=notes)
