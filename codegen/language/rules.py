"""Types the expressions that rules and composed ops are written in."""

from __future__ import annotations

import ast
import functools
from collections.abc import Sequence

from ..diagnostics import Text, listing, suggestion, unknown
from ..dtypes import INT64, SCHEMA_DTYPES
from ..ir.rules import (
    CONVERSIONS,
    OPERATIONS,
    Argument,
    IsGiven,
    Literal,
    OpCall,
    Operation,
    Rule,
    RuleType,
)
from ..limits import MAX_NESTING, MAX_RULE_SIZE, Overrun, spend
from ..schema.model import Entry, Open
from ..schema.parameters import Parameter, ParameterType
from .modules import MATH_CONSTANTS
from .spellings import module_of, plain_call
from .syntax import Misuse, Snippet, limited

FUNCTIONS = ("len", "min", "max", "sum", "prod", "abs", "range", "wrap", "replace", "dense_strides")
_VIEWS = ("permute", "movedim", "unsqueeze", "unflatten", "narrow", "crop", "along", "laid_along")
OPERATORS = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
}
# The operation, whether its operands swap, and whether its result is negated.
_COMPARISONS = {
    ast.Lt: ("less", False, False),
    ast.LtE: ("less_equal", False, False),
    ast.Gt: ("less", True, False),
    ast.GtE: ("less_equal", True, False),
    ast.Eq: ("equal", False, False),
    ast.NotEq: ("equal", False, True),
    ast.In: ("contains", True, False),
    ast.NotIn: ("contains", True, True),
}
SIZE_METHODS = ("size", "dim", "numel")
_OF_A_TENSOR = "of a tensor, a rule can read x.shape, x.ndim, x.dtype, x.size(k) and x.numel()"
_NEAREST_VIEWS = {
    **dict.fromkeys(("chunk", "split"), "the last dim is cut by halves(x), or chunks(x, n)"),
    **dict.fromkeys(("view", "reshape"), "a view is shaped by unflatten and unsqueeze"),
    "transpose": "a view's dims are moved by movedim and permute",
}
_TRUE, _FALSE = Literal(RuleType.BOOL, True), Literal(RuleType.BOOL, False)


def converted_to(rule: Rule, wanted: RuleType) -> Rule | None:
    if rule.type is wanted:
        return rule
    conversion = CONVERSIONS.get((rule.type, wanted))
    return Operation(wanted, conversion, (rule,)) if conversion else None


def within_limits(rule: Rule) -> Rule:
    """A part that is used twice counts twice, since it is printed twice."""
    level, size = [rule], 0
    for _ in range(MAX_NESTING):
        if (size := size + len(level)) > MAX_RULE_SIZE:
            raise Overrun(f"a rule can have at most {MAX_RULE_SIZE:,} operations")
        spend(len(level) / 4)
        if not (level := [part for whole in level for part in _parts(whole)]):
            return rule
    raise Overrun(f"this is nested too deeply: a rule can have {MAX_NESTING} levels, or items")


def _parts(rule: Rule) -> Sequence[Rule]:
    if isinstance(rule, OpCall):
        return [value for _, value in rule.keywords if value and not isinstance(value, Parameter)]
    return rule.operands if isinstance(rule, Operation) else ()


def operate(name: str, *operands: Rule) -> Rule:
    spend()
    for wanted, result in OPERATIONS[name]:
        converted = list(filter(None, map(converted_to, operands, wanted)))
        if len(converted) == len(operands) == len(wanted):
            return Operation(result, name, tuple(converted))
    found = listing([operand.type.value for operand in operands] or ["nothing"], "and")
    forms = (listing([t.value for t in wanted], "and") for wanted, _ in OPERATIONS[name][:3])
    raise Misuse(f"expected {'; or '.join(forms)}; but found {found}")


def _both(first: Rule, second: Rule) -> Rule:
    return operate("choose", first, second, _FALSE)


def _either(first: Rule, second: Rule) -> Rule:
    return operate("choose", first, _TRUE, second)


class RuleReader:
    functions: tuple[str, ...] = (*FUNCTIONS, *_VIEWS)

    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.parameters = {parameter.name: parameter for parameter in entry.parameters}
        # They shadow the arguments.
        self.names: dict[str, Rule] = {}

    def parse(self, text: Text) -> ast.expr:
        self.snippet = Snippet.parse(text)
        if not (node := self.snippet.expression):
            raise text.error("expected one expression")
        return node

    def read(self, text: Text, wanted: RuleType, *unconverted: RuleType) -> Rule:
        return self.read_part(self.parse(text), wanted, *unconverted)

    def read_part(self, node: ast.expr, wanted: RuleType, *unconverted: RuleType) -> Rule:
        with limited(lambda: self.snippet.locate(node)):
            return within_limits(self.typed(node, wanted, *unconverted))

    def typed(self, node: ast.expr, wanted: RuleType, *unconverted: RuleType) -> Rule:
        rule = self.rule(node)
        if rule.type in unconverted:
            return rule
        if converted := converted_to(rule, wanted):
            return converted
        hint = "; write (n,)" if (rule.type, wanted) == (RuleType.INT, RuleType.INTS) else ""
        message = f"expected {wanted.value}, but this is {rule.type.value}{hint}"
        raise self.snippet.error(node, message)

    def rule(self, node: ast.expr) -> Rule:
        with self.snippet.blaming(node):
            spend(2)
            match node:
                case ast.Constant(value=value):
                    return literal(value)
                case ast.Name(id=name):
                    return self._name(name)
                case ast.Tuple(elts=items) | ast.List(elts=items):
                    parts = map(self._list_part, items)
                    join = functools.partial(operate, "add")
                    return functools.reduce(join, parts) if items else operate("empty")
                case ast.Attribute():
                    return self._attribute(node)
                case ast.Call(func=ast.Attribute()):
                    return self._dotted_call(node)
                case ast.Subscript(value=items_node, slice=index):
                    return self._subscript(self.typed(items_node, RuleType.INTS), index)
                case ast.BinOp(left=left, op=op, right=right) if type(op) in OPERATORS:
                    return operate(OPERATORS[type(op)], self.rule(left), self.rule(right))
                case ast.UnaryOp(op=ast.USub(), operand=operand):
                    return operate("negate", self.rule(operand))
                case ast.UnaryOp(op=ast.Not(), operand=operand):
                    return operate("negation", self.rule(operand))
                case ast.BoolOp(op=op, values=values):
                    conditions = [self.typed(value, RuleType.BOOL) for value in values]
                    return functools.reduce(_both if type(op) is ast.And else _either, conditions)
                case ast.Compare(left=left, ops=ops, comparators=rights):
                    return functools.reduce(_both, map(self._compare, [left, *rights], ops, rights))
                case ast.IfExp(test=test, body=then, orelse=otherwise):
                    condition = self.typed(test, RuleType.BOOL)
                    return operate("choose", condition, self.rule(then), self.rule(otherwise))
                case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                    return self._call(name, arguments)
            raise Misuse("this cannot stand in a rule")

    def _name(self, name: str) -> Rule:
        if name in self.names:
            return self.names[name]
        if parameter := self.parameters.get(name):
            if parameter.type is ParameterType.DEVICE:
                raise Misuse("rules are the same on every device")
            return Argument(RuleType[parameter.type.name], parameter)
        return _constant(name, [*self.taken, "True", "False"])

    @property
    def taken(self) -> set[str]:
        return {*self.names, *self.parameters}

    def _attribute(self, node: ast.Attribute) -> Rule:
        if module_of(node, self.taken):
            return _constant(node.attr, [*MATH_CONSTANTS, *SCHEMA_DTYPES])
        if node.attr not in ("shape", "ndim", "dtype"):
            raise Misuse(_OF_A_TENSOR)
        return operate(node.attr, self.typed(node.value, RuleType.TENSOR))

    def _dotted_call(self, call: ast.Call) -> Rule:
        name, nodes = plain_call(call, self.taken)
        if name not in (*SIZE_METHODS, *self.functions):
            raise Misuse(_NEAREST_VIEWS.get(name, _OF_A_TENSOR))
        if call.keywords:
            raise Misuse("a rule's functions take no keywords")
        if name not in SIZE_METHODS or not nodes:
            return self._call(name, nodes)
        shape = operate("shape", self.typed(nodes[0], RuleType.TENSOR))
        match name, nodes[1:]:
            case "size", []:
                return shape
            case "size", [dim]:
                return self._subscript(shape, dim)
            case "dim" | "numel", []:
                return operate("len" if name == "dim" else "prod", shape)
        raise Misuse(f"{name}: too many positional arguments")

    def _list_part(self, node: ast.expr) -> Rule:
        if isinstance(node, ast.Starred):
            return self.typed(node.value, RuleType.INTS)
        return operate("single", self.typed(node, RuleType.INT))

    def _subscript(self, items: Rule, index: ast.expr) -> Rule:
        if not isinstance(index, ast.Slice):
            return operate("item", items, self.typed(index, RuleType.INT))
        if index.step:
            raise Misuse("a slice in a rule cannot have a step")
        start = self.typed(index.lower, RuleType.INT) if index.lower else literal(0)
        stop = self.typed(index.upper, RuleType.INT) if index.upper else operate("len", items)
        return operate("slice", items, start, stop)

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Rule:
        against_none = isinstance(right, ast.Constant) and right.value is None
        if isinstance(op, ast.Is | ast.IsNot) or (against_none and type(op) in (ast.Eq, ast.NotEq)):
            subject = self.rule(left)
            if not isinstance(subject, Argument) or not against_none:
                raise Misuse("'is' only tests an argument for None")
            given = IsGiven(subject.parameter)
            return given if isinstance(op, ast.IsNot | ast.NotEq) else operate("negation", given)
        name, swapped, negated = _COMPARISONS[type(op)]
        listed = right.elts if isinstance(right, ast.Tuple | ast.List) else []
        if name == "contains" and listed and not any(isinstance(n, ast.Starred) for n in listed):
            holds = functools.reduce(_either, (self._compare(left, ast.Eq(), n) for n in listed))
        else:
            operands = [self.rule(left), self.rule(right)]
            holds = operate(name, *(reversed(operands) if swapped else operands))
            match operands:
                case [Argument(RuleType.STRING, word), Literal()] if word.optional:
                    holds = _both(IsGiven(word), holds)
        return operate("negation", holds) if negated else holds

    def _call(self, name: str, nodes: Sequence[ast.expr]) -> Rule:
        if name not in self.functions:
            raise Misuse(unknown("function", name, self.functions))
        operands = [self.rule(node) for node in nodes]
        if name == "len" and [operand.type for operand in operands] == [RuleType.TENSOR]:
            return operate("item", operate("shape", operands[0]), literal(0))
        if name == "range" and len(operands) == 1:
            operands.insert(0, literal(0))
        if name in ("permute", "dense_strides") and len(nodes) == 2:
            operands[1] = self._permutation(nodes[1], operands[1])
        if name in ("min", "max") and len(operands) > 2:
            return functools.reduce(functools.partial(operate, name), operands)
        if name in ("min", "max") and [o.type for o in operands] == [RuleType.TENSOR]:
            tensor = operands[0]
            tensor_name = tensor.parameter.name if isinstance(tensor, Argument) else ""
            if self.entry.tensor_dtypes.get(tensor_name) is not Open.ANY_INTEGER:
                raise Misuse(f"{name} reads only a tensor argument whose type is 'index'")
        return operate(name, *operands)

    def _permutation(self, node: ast.expr, rule: Rule) -> Rule:
        if rule.type is not RuleType.INTS:
            return rule
        items = node.elts if isinstance(node, ast.Tuple | ast.List) else [node]
        dims = [item.value for item in items if isinstance(item, ast.Constant)]
        if set(dims) != set(range(len(items))):
            message = "expected each dim once, or an argument declared under 'permutation:'"
            raise self.snippet.error(node, message)
        return Operation(RuleType.PERMUTATION, "to_dims", (rule,))


def _constant(name: str, others: Sequence[str]) -> Literal:
    """`others` are the names that an error may suggest."""
    if name in MATH_CONSTANTS:
        return Literal(RuleType.FLOAT, MATH_CONSTANTS[name])
    if name in SCHEMA_DTYPES:
        return Literal(RuleType.DTYPE, SCHEMA_DTYPES[name].name)
    raise Misuse(f"unknown name '{name}'{suggestion(name, others)}")


def literal(value: object) -> Literal:
    match value:
        case bool():
            return Literal(RuleType.BOOL, value)
        case int() if value in INT64.values:
            return Literal(RuleType.INT, value)
        case float():
            return Literal(RuleType.FLOAT, value)
        case str():
            return Literal(RuleType.STRING, value)
    raise Misuse("expected a bool, a 64-bit integer, a float or a string")
