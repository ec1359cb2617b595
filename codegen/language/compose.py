"""Types the body of a composed op, which calls other ops on whole tensors."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from ..diagnostics import Mistakes, SchemaError, Text, counted, suggestion
from ..ir.rules import (
    Argument,
    Composition,
    Fork,
    Literal,
    Local,
    OpCall,
    Operation,
    Rule,
    RuleType,
)
from ..limits import MAX_FORKS, MAX_NESTING, Overrun, spend
from ..schema.model import Entry
from ..schema.parameters import Parameter, ParameterType
from .rules import FUNCTIONS, OPERATORS, SIZE_METHODS, RuleReader, literal, operate, within_limits
from .spellings import MATH, cast_by, module_of, plain_call
from .syntax import Misuse, Snippet, assigned_names, is_docstring, limited

# The overloads of each op that a body may call, by name. An op that could not be read has none.
Ops = Mapping[str, Sequence[Entry]]

_TENSOR_OPERATORS: dict[type[ast.AST], str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.Pow: "pow"},
    **{ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"},
}
_NUMBERS = (RuleType.BOOL, RuleType.INT, RuleType.FLOAT, RuleType.SCALAR)
_ACCEPTED = {
    ParameterType.TENSOR: (RuleType.TENSOR, *_NUMBERS),
    ParameterType.SCALAR: _NUMBERS,
    ParameterType.FLOAT: _NUMBERS,
    ParameterType.INTS: (RuleType.INTS, RuleType.INT),
    ParameterType.DEVICE: (RuleType.STRING,),
}
# Binding a call's arguments to one overload.
_STEPS_FOR_AN_OVERLOAD = 8
# What a statement with a mistake leaves in its variables.
_SPOILED = Local(RuleType.TENSOR, "")
_Origin = Parameter | tuple[OpCall, int]


def compose(entry: Entry, body: Text, earlier: Ops, built_in: Callable[[], Ops]) -> Composition:
    composer = _Composer(entry, earlier, built_in)
    composer.snippet = snippet = Snippet.parse(body)
    statements = snippet.returning_statements if composer.returned else snippet.statements
    with limited(lambda: body.locate(length=1)):
        composition = composer.block(statements)
    composer.mistakes.raise_all()
    if not composer.calls_an_op:
        raise body.error("this body calls no op")
    return composition


class _Composer(RuleReader):
    functions = FUNCTIONS

    def __init__(self, entry: Entry, earlier: Ops, built_in: Callable[[], Ops]) -> None:
        super().__init__(entry)
        self.earlier, self.built_in = earlier, built_in
        self.returned = [result for result in entry.results if result.returned]
        self.forks = self.depth = 0
        self.wrong: set[ast.stmt] = set()
        self.mistakes = Mistakes()
        self.calls_an_op = False
        self.definitions: dict[Rule, Rule] = {}

    def block(self, statements: Sequence[ast.stmt]) -> Composition:
        steps: list[tuple[Local, Rule]] = []

        def let(name: str, rule: Rule) -> Rule:
            if isinstance(rule, Argument | Local):
                return rule
            count = len(rule.signature.returns) if isinstance(rule, OpCall) else 0
            steps.append((local := Local(rule.type, name, count), within_limits(rule)))
            self.definitions[local] = rule
            return local

        for position, statement in enumerate(statements):
            with self._recovering(statement), self.snippet.blaming(statement):
                spend(2)
                if statement in self.wrong:
                    raise SchemaError()
                match statement:
                    case ast.Assign(targets=[ast.Name(id=name)], value=value):
                        self._bind(name, let(name, self.rule(value)))
                    case ast.AugAssign(target=ast.Name(id=name) as variable, op=op, value=value):
                        updated = ast.copy_location(ast.BinOp(variable, op, value), statement)
                        self._bind(name, let(name, self.rule(updated)))
                    case ast.Assign(targets=[ast.Tuple(elts=targets)], value=value):
                        tensors = _unpacked(let("results", self.rule(value)), len(targets))
                        for target, tensor in zip(targets, tensors, strict=True):
                            if not isinstance(target, ast.Name):
                                raise Misuse("expected a name for each result")
                            self._bind(target.id, let(target.id, tensor))
                    case ast.Expr(value=ast.Call() as call):
                        let("results", self.rule(call))
                    case ast.If():
                        return Composition(
                            tuple(steps), self._fork(statement, statements[position + 1 :])
                        )
                    case ast.Return(value=value):
                        ending = self._results(value, let)
                        return Composition(tuple(steps), ending)
                    case _ if not is_docstring(statement) and not isinstance(statement, ast.Pass):
                        raise Misuse("a composed op has only assignments, calls, 'if' and 'return'")
        if self.returned and not self.mistakes.failed:
            start = self.snippet.text.locate(length=1)
            self.mistakes.add(start.error("this does not return on every path"))
        return Composition(tuple(steps), ())

    @contextmanager
    def _recovering(self, statement: ast.stmt) -> Iterator[None]:
        try:
            yield
        except SchemaError as error:
            self.mistakes.add(error)
            self.wrong.add(statement)
            self.names |= dict.fromkeys(assigned_names([statement]), _SPOILED)

    def _name(self, name: str) -> Rule:
        if self.names.get(name) is _SPOILED:
            raise SchemaError()
        return super()._name(name)

    def _bind(self, name: str, rule: Rule) -> None:
        parameter = self.parameters.get(name)
        if parameter and parameter.mutated and self._origins(rule) != {parameter}:
            raise Misuse(f"assigning to '{name}' would not mutate it; pass it to an op that does")
        self.names[name] = rule

    def _fork(self, branch: ast.If, rest: Sequence[ast.stmt]) -> Fork:
        """What follows the `if` is typed once for each side."""
        condition = within_limits(self.typed(branch.test, RuleType.BOOL))
        self.forks, self.depth, before, sides = self.forks + 1, self.depth + 1, self.names, []
        if self.forks > MAX_FORKS:
            raise Overrun(f"a composed op can have at most {MAX_FORKS:,} paths")
        if self.depth > MAX_NESTING:
            raise Overrun(f"a path through a composed op can have at most {MAX_NESTING} tests")
        for side in (branch.body, branch.orelse):
            self.names = dict(before)
            sides.append(self.block([*side, *rest]))
        self.depth -= 1
        return Fork(condition, *sides)

    def _results(self, node: ast.expr | None, let: Callable[[str, Rule], Rule]) -> tuple[Rule, ...]:
        nodes = node.elts if isinstance(node, ast.Tuple) else [node] if node else []
        tensors = [let("result", self.rule(item)) for item in nodes]
        if [tensor.type for tensor in tensors] == [RuleType.RESULTS]:
            tensors = _unpacked(tensors[0], len(self.returned))
        if [tensor.type for tensor in tensors] != [RuleType.TENSOR] * len(self.returned):
            raise Misuse(f"expected {counted(len(self.returned), 'tensor')}")
        taken: set[_Origin] = set(self.entry.parameters)
        for result, tensor in zip(self.returned, tensors, strict=True):
            origins = self._origins(tensor)
            if result.mutates and origins != {result.mutates}:
                raise Misuse(f"expected '{result.name}' itself, after an op has mutated it")
            if not result.mutates and origins & taken:
                raise Misuse("each result must be a new tensor; to(x, x.dtype) makes a copy")
            taken |= origins
        return tuple(tensors)

    def _origins(self, value: Rule | Parameter | None) -> set[_Origin]:
        """The arguments, and the results of calls, that a tensor may be."""
        spend()
        match value:
            case Parameter():
                return {value}
            case Argument(parameter=parameter):
                return {parameter}
            case Local():
                return self._origins(self.definitions[value])
            case Operation(name="choose", operands=[_, then, otherwise]):
                return self._origins(then) | self._origins(otherwise)
            case Operation(name="result", operands=[results, Literal(value=int(index))]):
                call = self.definitions.get(results, results)
                assert isinstance(call, OpCall)
                returned = call.signature.returns[index].type
                for argument in call.signature.arguments:
                    if returned.alias and argument.type == returned:
                        return self._origins(dict(call.keywords)[argument.name.value])
                return {(call, index)}
        return set()

    def _check_mutations(self, callee: Entry, call: OpCall) -> None:
        given = dict(call.keywords)
        for origin in (
            o for p in callee.parameters if p.mutated for o in self._origins(given[p.name])
        ):
            if isinstance(origin, Parameter) and not origin.mutated:
                raise Misuse(f"this mutates '{origin.name}', which must then be a 'Tensor(a!)'")

    def rule(self, node: ast.expr) -> Rule:
        with self.snippet.blaming(node):
            match node:
                case ast.Call(func=ast.Name(id=name), args=arguments):
                    if called := self._op_call(name, arguments, node.keywords, own=True):
                        return called
                case ast.Call(func=ast.Attribute() as function) if (
                    function.attr not in SIZE_METHODS
                ):
                    if called := self._dotted_op_call(node, function):
                        return called
                case ast.BinOp(left=left, op=op, right=right) if type(op) in _TENSOR_OPERATORS:
                    operands = [self.rule(left), self.rule(right)]
                    if _has_tensor(operands):
                        return self._call_op(_TENSOR_OPERATORS[type(op)], operands, {}, own=False)
                    if type(op) in OPERATORS:
                        return operate(OPERATORS[type(op)], *operands)
                    raise Misuse("a rule has this operator only for tensors")
                case ast.UnaryOp(op=ast.USub(), operand=operand):
                    if _has_tensor(operands := [self.rule(operand)]):
                        return self._call_op("neg", operands, {}, own=False)
                    return operate("negate", *operands)
                case ast.Compare(left, [test], [right]) if type(test) in _TENSOR_OPERATORS:
                    sides = [self._argument(left), self._argument(right)]
                    if None not in sides and _has_tensor(sides):
                        return self._call_op(_TENSOR_OPERATORS[type(test)], sides, {}, own=False)
        return super().rule(node)

    def _op_call(
        self, name: str, arguments: Sequence[ast.expr], keywords: Sequence[ast.keyword], own: bool
    ) -> Rule | None:
        """None if it is one of the rules' functions."""
        values = [self._argument(argument) for argument in arguments]
        is_length = name == "len" and name not in self.earlier
        if is_length or (name in self.functions and not _has_tensor(values)):
            return None
        named = {keyword.arg or "**": self._argument(keyword.value) for keyword in keywords}
        return self._call_op(name, values, named, own)

    def _dotted_op_call(self, call: ast.Call, function: ast.Attribute) -> Rule | None:
        name, arguments = plain_call(call, self.taken)
        if module_of(function, self.taken) == MATH and name not in self.functions:
            # The op of that name would give a float32 tensor, whatever the other tensors' dtype.
            raise Misuse(f"a rule has no math.{name}; pass the number to a pointwise op of yours")
        if dtype := cast_by(call):
            values = [*map(self._argument, arguments), Literal(RuleType.DTYPE, dtype.name)]
            return self._call_op("to", values, {}, own=False)
        return self._op_call(name, arguments, call.keywords, own=False)

    def _argument(self, node: ast.expr) -> Rule | Parameter | None:
        if isinstance(node, ast.Constant) and node.value is None:
            return None
        if isinstance(node, ast.Name) and node.id not in self.names and node.id in self.parameters:
            return self.parameters[node.id]
        return self.rule(node)

    def _call_op(
        self,
        name: str,
        arguments: Sequence[Rule | Parameter | None],
        keywords: Mapping[str, Rule | Parameter | None],
        own: bool = True,
    ) -> Rule:
        own = own and name in self.earlier
        overloads = (self.earlier if own else self.built_in()).get(name)
        if own and not overloads:
            raise SchemaError()
        if not overloads:
            hint = suggestion(name, [*self.earlier, *self.built_in(), *self.functions])
            raise Misuse(f"no op '{name}' is built in, or declared above this one{hint}")
        mismatches = []
        for callee in overloads:
            spend(_STEPS_FOR_AN_OVERLOAD + len(callee.parameters))
            try:
                call = OpCall(not own, callee.signature, _bound(callee, arguments, keywords))
            except TypeError as mismatch:
                mismatches.append(f"{callee.signature.full_name}: {mismatch}")
            else:
                self._check_mutations(callee, call)
                self.calls_an_op = True
                single = len(callee.signature.returns) == 1
                return operate("result", call, literal(0)) if single else call
        raise Misuse("; ".join(mismatches))


def _unpacked(results: Rule, count: int) -> list[Rule]:
    if (
        not isinstance(results, Local)
        or results.type is not RuleType.RESULTS
        or results.count != count
    ):
        raise Misuse(f"expected the {counted(count, 'result')} of an op")
    return [operate("result", results, literal(k)) for k in range(count)]


def _type_of(value: Rule | Parameter | None) -> RuleType | None:
    if isinstance(value, Parameter):
        return RuleType.__members__.get(value.type.name, RuleType.STRING)
    return value.type if value else None


def _has_tensor(values: Sequence[Rule | Parameter | None]) -> bool:
    return RuleType.TENSOR in map(_type_of, values)


def _bound(
    callee: Entry,
    arguments: Sequence[Rule | Parameter | None],
    keywords: Mapping[str, Rule | Parameter | None],
) -> tuple[tuple[str, Rule | Parameter | None], ...]:
    """The arguments by name. Raises TypeError if the op cannot take them."""
    kinds = {True: inspect.Parameter.KEYWORD_ONLY, False: inspect.Parameter.POSITIONAL_OR_KEYWORD}
    signature = inspect.Signature(
        [
            inspect.Parameter(
                p.name,
                kinds[p.keyword_only],
                default=None if p.has_default else inspect.Parameter.empty,
            )
            for p in callee.parameters
        ]
    )
    given = signature.bind(*arguments, **keywords).arguments
    for parameter in callee.parameters:
        if parameter.name not in given:
            continue
        value = given[parameter.name]
        found = _type_of(value)
        accepted = _ACCEPTED.get(parameter.type) or (RuleType[parameter.type.name],)
        if not (found in accepted or (found is None and parameter.optional)):
            described = found.value if found else "None"
            raise TypeError(f"'{parameter.name}' must be {accepted[0].value}, but is {described}")
    return tuple(given.items())
