"""Prints an op's rules, and the body of a composed op, as C++ and as Python."""

from __future__ import annotations

from collections.abc import Iterator

from ..dtypes import BOOL, FLOAT64, INT64
from ..ir.op import Op, Role
from ..ir.rules import (
    CONVERSIONS,
    OPERATIONS,
    Argument,
    Composition,
    Fork,
    IsGiven,
    Literal,
    Local,
    OpCall,
    Operation,
    ResultTensor,
    Rule,
    RuleType,
    parameters_of,
)
from ..schema.parameters import Parameter
from . import literals
from .names import Names

_READERS = {
    RuleType.BOOL: "flag",
    RuleType.INT: "integer",
    RuleType.FLOAT: "real",
    RuleType.SCALAR: "scalar",
    RuleType.STRING: "text",
    RuleType.INTS: "dims",
    RuleType.TENSOR: "tensor",
    RuleType.DTYPE: "dtype",
}
_LITERAL_TYPES = {RuleType.BOOL: BOOL, RuleType.INT: INT64, RuleType.FLOAT: FLOAT64}
_WORDS = {*OPERATIONS, *CONVERSIONS.values(), "call", "forwarded", "keyword"}


class RulePrinter:
    """Prints calls into rules.h."""

    end = ";"
    domain = "call.domain()"

    def __init__(self, op: Op) -> None:
        self.op, self.rules = op, op.rules
        self._names = Names(_WORDS)
        self._locals: dict[Local, str] = {}

    def functions(self) -> dict[str, list[str]]:
        """The statements of each function in opsmith_op. One that is not needed has none."""
        result_views = list(self._views(Role.VIEWED_OUTPUT))
        composition = self.op.composition
        return {
            "rules": [*self._permutations(), *self._checks_and_shapes()],
            "view_results": [*self._permutations(), *result_views] if result_views else [],
            "compose": list(self._composition(composition)) if composition else [],
        }

    def _permutations(self) -> Iterator[str]:
        for permutation in self.rules.permutations:
            index, length = permutation.parameter.index, self._expression(permutation.length)
            wrap = self._literal(Literal(RuleType.BOOL, permutation.wrap))
            checked = f"call.permutation({index}, {length}, {wrap})"
            yield self._declaration(f"permutation_{index}", RuleType.INTS, checked)

    def _checks_and_shapes(self) -> Iterator[str]:
        rules = self.rules
        for requirement in rules.requirements:
            shown = ", ".join(str(p.index) for p in parameters_of(requirement.condition))
            yield from self._requirement(requirement.condition, self._text(requirement.text), shown)
        for index, result in enumerate(rules.results):
            parts = {"shape": result.shape, "strides": result.strides, "fill": result.fill}
            yield from self._settings(parts, f"{index}, ")
        yield from self._settings({"domain": rules.domain, "row_dims": rules.row_dims})
        yield from self._settings({"keepdim": rules.keepdim, "workspace": rules.workspace})
        yield from self._views(Role.VIEWED_INPUT)

    def _settings(self, settings: dict[str, Rule | None], leading: str = "") -> Iterator[str]:
        for name, rule in settings.items():
            if rule:
                yield f"call.set_{name}({leading}{self._argument(rule)}){self.end}"

    def _views(self, role: Role) -> Iterator[str]:
        for number, operand in enumerate(self.op.operands):
            if operand.role is role and operand.view:
                name, view = self._text(operand.name), self._argument(operand.view)
                setting = f"call.set_view({number}, {name}, {self._deferred(view)}){self.end}"
                entry = self.op.entry
                argument = (
                    entry.results[operand.source].gradient_of
                    if role.writes
                    else entry.parameters[operand.source]
                )
                if argument and argument.optional:
                    setting = self._when(self._expression(IsGiven(argument)), setting)
                yield setting

    def _composition(self, composition: Composition) -> Iterator[str]:
        for local, rule in composition.steps:
            self._locals[local] = self._local_name(local)
            yield self._declaration(self._locals[local], local.type, self._argument(rule))
        if isinstance(ending := composition.ending, Fork):
            sides = (ending.then, ending.otherwise)
            then, otherwise = ([f"  {line}" for line in self._composition(s)] for s in sides)
            yield from self._fork(self._argument(ending.condition), then, otherwise)
        else:
            for index, tensor in enumerate(ending):
                yield f"call.set_result({index}, {self._expression(tensor)}){self.end}"

    def _expression(self, rule: Rule) -> str:
        match rule:
            case Literal():
                return self._literal(rule)
            case Argument(type=RuleType.PERMUTATION, parameter=parameter):
                return f"permutation_{parameter.index}"
            case Argument(type=kind, parameter=parameter):
                return f"call.{_READERS[kind]}({self._number(parameter)})"
            case IsGiven(parameter=parameter):
                return f"call.is_given({self._number(parameter)})"
            case ResultTensor(index=index):
                return f"call.result_view({index})"
            case Local():
                return self._locals[rule]
            case OpCall():
                return self._call(rule)
            case Operation(name="negate", operands=[Literal(RuleType.INT, int(value))]) if (
                value > 0
            ):
                return self._literal(Literal(RuleType.INT, -value))
            case Operation(name="choose", operands=operands):
                return self._choice(*operands)
            case Operation(name="min" | "max", operands=[Argument(RuleType.TENSOR, parameter)]):
                return f"call.{rule.name}({self._number(parameter)})"
        assert isinstance(rule, Operation)
        domain = [self.domain] if rule.name == "anchor" else []
        return f"{rule.name}({', '.join([*map(self._argument, rule.operands), *domain])})"

    def _argument(self, rule: Rule) -> str:
        """An expression that needs no brackets of its own."""
        text = self._expression(rule)
        return text[1:-1] if isinstance(rule, Operation) and rule.name == "choose" else text

    def _text(self, text: str) -> str:
        return self._literal(Literal(RuleType.STRING, text))

    # ---- How the language spells each piece ----

    def _literal(self, literal: Literal) -> str:
        if literal.type is RuleType.DTYPE:
            return f"OPSMITH_{literal.value}".upper()
        if isinstance(literal.value, str):
            return literals.string(literal.value)
        return literals.number(_LITERAL_TYPES[literal.type], literal.value)

    def _number(self, parameter: Parameter) -> str:
        return f"/*{parameter.name}*/ {parameter.index}"

    def _local_name(self, local: Local) -> str:
        return self._names.new(local.name)

    def _declaration(self, name: str, kind: RuleType, value: str) -> str:
        # A tensor is known by its address.
        declared = "const auto&" if kind is RuleType.TENSOR else "const auto"
        return f"[[maybe_unused]] {declared} {name} = {value};"

    def _requirement(self, condition: Rule, text: str, shown: str) -> list[str]:
        return [
            f"if (!{self._expression(condition)}) {{",
            f"  call.reject({text}, {{{shown}}});",
            "}",
        ]

    def _deferred(self, value: str) -> str:
        return f"[&] {{ return {value}; }}"

    def _when(self, condition: str, statement: str) -> str:
        return f"if ({condition}) {statement}"

    def _fork(self, condition: str, then: list[str], otherwise: list[str]) -> list[str]:
        return [f"if ({condition}) {{", *then, "} else {", *otherwise, "}"]

    def _choice(self, *rules: Rule) -> str:
        condition, then, otherwise = map(self._expression, rules)
        if then == "true":
            return f"({condition} || {otherwise})"
        if otherwise == "false":
            return f"({condition} && {then})"
        return f"({condition} ? {then} : {otherwise})"

    def _call(self, call: OpCall) -> str:
        names = map(self._text, (call.signature.name, call.signature.overload or ""))
        listed = ", ".join(self._keyword(name, value) for name, value in call.keywords)
        library = "kBuiltIn" if call.built_in else "kThisLibrary"
        return f"call.op({library}, {', '.join(names)}, {{{listed}}})"

    def _keyword(self, name: str, value: Rule | Parameter | None) -> str:
        if isinstance(value, Parameter):
            return f'forwarded("{name}", {value.index})'
        return f'keyword("{name}", {self._argument(value) if value else "nullptr"})'


class PythonRulePrinter(RulePrinter):
    """Prints calls into runtime/rules/."""

    end = ""
    domain = "call.domain"

    def _literal(self, literal: Literal) -> str:
        return repr(literal.value)

    def _number(self, parameter: Parameter) -> str:
        return str(parameter.index)

    def _local_name(self, local: Local) -> str:
        return f"local_{len(self._locals)}"

    def _declaration(self, name: str, kind: RuleType, value: str) -> str:
        return f"{name} = {value}"

    def _requirement(self, condition: Rule, text: str, shown: str) -> list[str]:
        match condition:
            # Each side of an `and` alone, so that no symbolic one has to be decided to go on.
            case Operation(name="choose", operands=[first, second, Literal(value=False)]):
                return [line for c in (first, second) for line in self._requirement(c, text, shown)]
        return [f"call.require({self._expression(condition)}, {text}, [{shown}])"]

    def _deferred(self, value: str) -> str:
        return f"lambda: {value}"

    def _when(self, condition: str, statement: str) -> str:
        return f"if {condition}: {statement}"

    def _fork(self, condition: str, then: list[str], otherwise: list[str]) -> list[str]:
        # The other side is not indented, so that a long chain stays within Python's limit.
        return [f"if {condition}:", *then, "  return", *(line[2:] for line in otherwise)]

    def _choice(self, *rules: Rule) -> str:
        condition, then, otherwise = map(self._expression, rules)
        return f"({then} if {condition} else {otherwise})"

    def _call(self, call: OpCall) -> str:
        listed = ", ".join(self._keyword(name, value) for name, value in call.keywords)
        name, overload = call.signature.name, call.signature.overload or ""
        return f"call.op({call.built_in}, {name!r}, {overload!r}, {{{listed}}})"

    def _keyword(self, name: str, value: Rule | Parameter | None) -> str:
        if isinstance(value, Parameter):
            return f"{name!r}: call.forwarded({value.index})"
        return f"{name!r}: {self._expression(value) if value else None}"
