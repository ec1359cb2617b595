"""Types helper functions, once for each set of argument forms, and resolves global names."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from typing import TypeVar

from ..diagnostics import Diagnostic, SchemaError
from ..dtypes import DType, Kind
from ..ir import primitives
from ..ir.builder import Builder
from ..ir.nodes import Call, Const, Function, Mark, Var, applications
from ..limits import MAX_CALL_DEPTH, MAX_INLINED_SIZE, MAX_NESTING, Overrun, budgeted, spend
from ..passes.extent import nesting
from .arithmetic import Arithmetic, kind_of, number
from .calls import NAMES, Invocation, Keepdims
from .expressions import Expressions
from .flow import Flow
from .forms import Form, assemble, form_of, fresh_slots
from .modules import RESULT, Constant, Definition, Helper, Module, Modules, Provided, parameters_of
from .statements import Returning, Statements
from .subscripts import Subscripted
from .syntax import Misuse, Snippet, assigned_names, limited
from .values import UNDEFINED, leaves, spend_on

# Beside its statements: binding the arguments, and typing it for new ones.
_STEPS_FOR_A_CALL, _STEPS_FOR_A_HELPER = 8, 20
_T = TypeVar("_T")


class Compiler:
    """What the ops of one schema share: files, constants and typed helpers.

    With `marking`, the value of each helper that states its derivative is marked.
    """

    def __init__(self, marking: bool = False) -> None:
        self.marking = marking
        self.modules = Modules()
        self._constants: dict[tuple[Constant, DType | None], object] = {}
        self._typed: dict[tuple[Helper, DType, Form, bool], tuple[Function, Form]] = {}
        # Typing goes on past a mistake, and would meet it again at each call.
        self._failed: dict[tuple[Helper, DType, Form, bool], SchemaError] = {}
        self._in_progress: set[Helper | Constant] = set()
        self._met: set[tuple[Helper, DType]] = set()

    def value_of(self, definition: Definition, arithmetic: Arithmetic) -> object:
        if isinstance(definition, Provided):
            return NAMES[definition.name]
        if not isinstance(definition, Constant):
            return definition
        key = (definition, arithmetic.known_float_type)
        if key in self._constants:
            return self._constants[key]
        spend(_STEPS_FOR_A_CALL)
        value = self._guarded(
            definition, lambda: self.evaluate(definition.node, definition.module, arithmetic)
        )
        if all(isinstance(leaf, Const) for leaf in leaves(value)):
            self._constants[key] = value
        return value

    def evaluate(self, node: ast.expr, module: Module, arithmetic: Arithmetic) -> object:
        names = Globals(self, [module])
        return Expressions(module.snippet, Flow(arithmetic, {}), names).evaluate(node)

    def call(
        self, helper: Helper, caller: Arithmetic, arguments: dict[str, object], in_rows: bool
    ) -> object:
        spend(_STEPS_FOR_A_CALL + len(arguments))
        floats = _floats_in((*arguments.values(),))
        float_type = max(floats, key=lambda dtype: dtype.size) if floats else caller.float_type
        for parameter in parameters_of(helper.node):
            if isinstance(parameter.annotation, ast.Name) and parameter.annotation.id == "float":
                arguments[parameter.arg] = caller.cast(number(arguments[parameter.arg]), float_type)
        values = tuple(arguments.values())
        key = (helper, float_type, form_of(values), in_rows)
        if key in self._failed:
            raise SchemaError(*self._failed[key].diagnostics)
        if key not in self._typed:
            # The built-in functions are only so many, so a body does not pay to meet each once.
            is_free = helper.module.is_built_in and (helper, float_type) not in self._met
            self._met.add((helper, float_type))
            try:
                with budgeted() if is_free else nullcontext():
                    self._typed[key] = self._guarded(helper, lambda: self._type(*key, [*arguments]))
            except SchemaError as error:
                self._failed[key] = error
                raise
        function, result_form = self._typed[key]
        results = fresh_slots(result_form)
        caller.builder.append(Call(results, function, tuple(leaves(values))))
        return assemble(result_form, iter(results))

    def _guarded(self, definition: Helper | Constant, compute: Callable[[], _T]) -> _T:
        if definition in self._in_progress:
            raise Misuse("this is defined in terms of itself; write a loop")
        if len(self._in_progress) >= MAX_CALL_DEPTH:
            raise Overrun(f"helpers and constants can use each other at most {MAX_CALL_DEPTH} deep")
        self._in_progress.add(definition)
        try:
            return compute()
        finally:
            self._in_progress.remove(definition)

    def _type(
        self, helper: Helper, float_type: DType, form: Form, in_rows: bool, names: list[str]
    ) -> tuple[Function, Form]:
        spend(_STEPS_FOR_A_HELPER)
        parameters = fresh_slots(form)
        arguments = assemble(form, iter(parameters))
        assert isinstance(arguments, tuple)
        arithmetic, snippet = Arithmetic(Builder(), float_type), helper.module.snippet
        variables = dict(zip(names, arguments, strict=True))
        surroundings = Globals(self, [helper.module], row_items={} if in_rows else None)
        with snippet.blaming(helper.node):
            result = run_function(snippet, helper.node.body, arithmetic, variables, surroundings)
            if result is UNDEFINED:
                raise Misuse(f"'{helper.node.name}' always raises")
            if helper.partials is not None:
                result = self._marked(helper, arithmetic, variables, result)
            return finish(arithmetic, parameters, result), form_of(result)

    def _marked(
        self, helper: Helper, arithmetic: Arithmetic, arguments: dict[str, object], result: object
    ) -> object:
        build = arithmetic.builder
        if isinstance(result, tuple) or any(applications(build.block, primitives.REDUCE)):
            raise Misuse("a helper with '@derivative' must return one number, and reduce no row")
        if not self.marking or result is None:
            return result
        if kind_of(result := number(result)) is not Kind.FLOAT:
            for name in helper.partials or ():
                if not helper.module.is_built_in and _floats_in(arguments[name]):
                    raise Misuse(
                        "a helper with '@derivative' must return a float; write float(...)"
                    )
            return result
        if not isinstance(result, Var | Const):
            if not _floats_in((*arguments.values(),)):
                return result
            result = arithmetic.as_float(result)
        named = {RESULT: result, **arguments}
        partials: list[Callable[[], Function] | str | None] = [None]
        for name, value in arguments.items():
            stated = (helper.partials or {}).get(name)
            if not stated or isinstance(value, tuple):
                missing = f"'{helper.node.name}' has no derivative with respect to '{name}'"
                partials += [missing for _ in leaves(value)]
            else:
                slope = partial(self._partial, helper, stated, arithmetic.float_type, named)
                is_zero = isinstance(stated.body, ast.Constant) and stated.body.value == 0
                partials += [None if is_zero else cache(slope) for _ in leaves(value)]
        operands, mark = leaves((result, *arguments.values())), Mark(helper.node.name, (*partials,))
        return build.apply(primitives.MARKED, *operands, type=result.type, detail=mark)

    def _partial(
        self, helper: Helper, stated: ast.Lambda, float_type: DType, named: dict[str, object]
    ) -> Function:
        form = form_of(tuple(named.values()))
        parameters, arithmetic = fresh_slots(form), Arithmetic(Builder(), float_type)
        values = assemble(form, iter(parameters))
        assert isinstance(values, tuple)
        given, snippet = dict(zip(named, values, strict=True)), helper.module.snippet
        variables = {parameter.arg: given[parameter.arg] for parameter in parameters_of(stated)}
        body: list[ast.stmt] = [ast.copy_location(ast.Return(stated.body), stated.body)]
        with limited(partial(snippet.locate, stated.body)), snippet.blaming(stated.body):
            slope = run_function(
                snippet, body, arithmetic, variables, Globals(self, [helper.module])
            )
            return finish(
                arithmetic, parameters, arithmetic.cast(number(slope), parameters[0].type)
            )


def run_function(
    snippet: Snippet,
    statements: list[ast.stmt],
    arithmetic: Arithmetic,
    arguments: Mapping[str, object],
    surroundings: Globals,
    returning: Returning = lambda value, variables: value,
) -> object:
    """Types a function's statements, and gives its result."""
    flow = Flow(arithmetic, arguments)
    local = frozenset(assigned_names(statements))
    expressions = Expressions(snippet, flow, replace(surroundings, local=local))
    return Statements(expressions, returning).run_to_end(statements)


def finish(arithmetic: Arithmetic, parameters: Sequence[Var], result: object) -> Function:
    arithmetic.builder.block.yields = tuple(leaves(result))
    function = Function(tuple(parameters), arithmetic.builder.block)
    if function.inlined_size > MAX_INLINED_SIZE:
        raise Overrun(f"with its helpers inlined, this has over {MAX_INLINED_SIZE:,} operations")
    if nesting(function) > MAX_NESTING:
        raise Overrun(
            f"this is nested too deeply: branches, loops and calls can be {MAX_NESTING} deep"
        )
    return function


@dataclass(frozen=True)
class Globals:
    """The names outside a function: those of some helper files, and then the built-in ones."""

    compiler: Compiler
    files: Sequence[Module]
    # As in Python, a name that a function assigns anywhere is local to all of it.
    local: frozenset[str] = frozenset()
    row_items: Mapping[Var, Subscripted] | None = None
    row_dims: tuple[str, ...] | None = None
    keepdims: Keepdims = field(default_factory=dict)
    dtypes: Mapping[str, DType] = field(default_factory=dict)

    def _modules(self) -> list[Module]:
        return [*self.files, self.compiler.modules.built_in()]

    def find(self, name: str, arithmetic: Arithmetic) -> object:
        if name in self.local:
            raise Misuse(f"'{name}' is used before it is assigned")
        for module in self._modules():
            if (definition := self.compiler.modules.find(module, name)) is not None:
                return self.compiler.value_of(definition, arithmetic)
        return NAMES[name]

    def names(self) -> list[str]:
        return [*NAMES, *(name for module in self._modules() for name in module.names)]

    def built_ins(self) -> Globals:
        return Globals(self.compiler, [])

    def operator(self, name: str) -> Helper:
        modules = self.compiler.modules
        helper = modules.find(modules.built_in("syntax"), name)
        assert isinstance(helper, Helper)
        return helper

    def call(self, helper: Helper, invocation: Invocation) -> object:
        name, arithmetic = helper.node.name, invocation.arithmetic
        try:
            bound = signature_of(helper).bind(*invocation.arguments, **invocation.keywords)
        except (TypeError, ValueError) as mismatch:
            raise Misuse(f"{name}: {mismatch}") from None
        bound.apply_defaults()
        values = {
            parameter: self.compiler.evaluate(value, helper.module, arithmetic)
            if isinstance(value, ast.expr)
            else value
            for parameter, value in bound.arguments.items()
        }
        try:
            return self.compiler.call(helper, arithmetic, values, self.row_items is not None)
        except SchemaError as error:
            called_at, note = invocation.snippet.locate(invocation.node), f"'{name}' is called here"
            if helper.module.is_built_in and not any(file.is_built_in for file in self.files):
                # The mistake is in what the author passed, not in the built-in function.
                own = error.diagnostics[0]
                moved = Diagnostic(called_at, f"{name}: {own.message}", is_final=own.is_final)
                raise SchemaError(moved) from None
            raise SchemaError(*(d.with_note(called_at, note) for d in error.diagnostics)) from None


@lru_cache(1024)
def signature_of(helper: Helper) -> inspect.Signature:
    declared, parameter = helper.node.args, inspect.Parameter
    required = len(declared.posonlyargs) + len(declared.args) - len(declared.defaults)
    defaults = [None] * required + [*declared.defaults, *declared.kw_defaults]
    return inspect.Signature(
        [
            parameter(
                node.arg,
                parameter.KEYWORD_ONLY
                if node in declared.kwonlyargs
                else parameter.POSITIONAL_OR_KEYWORD,
                default=default or parameter.empty,
            )
            for node, default in zip(parameters_of(helper.node), defaults, strict=True)
        ]
    )


def _floats_in(value: object) -> list[DType]:
    """The types of the floats in a value that are not weak."""
    if isinstance(value, tuple):
        spend_on(value)
        return [dtype for item in value for dtype in _floats_in(item)]
    return [value.type] if isinstance(value, Var | Const) and value.type.kind is Kind.FLOAT else []
