"""Finds the mistakes that show without typing: syntax, unknown names and miscounted arguments.

Typing stops at an expression's first mistake, and never sees a branch that no dtype takes, a helper
that no op calls, or an op whose signature is wrong. Where both find a mistake, it counts once.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from ..diagnostics import Mistakes, SchemaError, Source, Text, suggestion
from ..dtypes import FLOAT32, SCHEMA_DTYPES
from ..ir.builder import Builder
from ..schema import keys
from ..schema.fields import Fields
from ..schema.keys import Key
from ..schema.model import OpKind
from ..schema.nodes import Field
from ..schema.results import new_result_names
from ..schema.signature import salvage_signature
from .accesses import POSITION
from .arithmetic import Arithmetic
from .expressions import Expressions
from .flow import Flow
from .functions import Compiler, Globals, signature_of
from .modules import MATH_CONSTANTS, RESULT, Constant, Helper, Module, parameters_of
from .names import evaluated_nodes, names_bound, names_read
from .plans import SPLITS
from .row_calls import across_row
from .rules import FUNCTIONS, RuleReader
from .spellings import starts_with_module
from .syntax import Snippet

_RULE_KEYS = (
    *(keys.REQUIRE, keys.PERMUTATION, keys.SHAPE, keys.STRIDES, keys.FILL),
    *(keys.OVER, keys.DIMS, keys.KEEPDIM, keys.WORKSPACE, keys.VIEWS),
)
# Each is a whole value of some key, and no code.
_WORDS = ("contiguous", "true", "false", "none")
_GRADIENT = "grad"
_TOP_LEVEL_NAME = re.compile(r"^(?:def +|class +)?(\w+)", re.MULTILINE)


class Survey:
    def __init__(self, compiler: Compiler, mistakes: Mistakes, ops: Callable[[], set[str]]) -> None:
        """`ops` gives the names that a composed op might call."""
        self.compiler, self.mistakes, self.ops = compiler, mistakes, ops
        # Those with no mistake in their form, once each.
        self.helper_files: list[Module] = []
        self._broken_files: dict[Path, set[str]] = {}

    def entry(self, fields: Fields) -> None:
        own = _own_names(fields)
        derivatives = _texts(fields, keys.DERIVATIVE)
        gradients = {_GRADIENT, *(f"{_GRADIENT}_{name}" for name in own)}
        for text in (text for key in _RULE_KEYS for text in _texts(fields, key)):
            self._rule(text, own, lambda: [*RuleReader.functions, *SPLITS])
        for text in _texts(fields, keys.BODIES[OpKind.COMPOSE]):
            self._rule(text, own, lambda: [*FUNCTIONS, *self.ops()])
        if fields.kind not in (OpKind.POINTWISE, OpKind.ROWWISE, None):
            for text in derivatives:
                self._rule(text, own | gradients, lambda: [*FUNCTIONS, *self.ops()])
            derivatives = []

        bodies = [keys.ERROR_SCALE, *(keys.BODIES[kind] for kind in keys.WITH_BODY)]
        results = {RESULT, *(f"{RESULT}_{name}" for name in own)}
        snippets = [(self._parsed(text), own) for key in bodies for text in _texts(fields, key)]
        snippets += [(self._parsed(text), own | gradients | results) for text in derivatives]
        with self.mistakes.noting():
            files, known = self._files(fields.get(keys.HELPERS) or ())
            known |= {"T", POSITION, *(fields.get(keys.VIEWS) or ())}
            for snippet, names in snippets:
                self._code(snippet, snippet.statements, known | names, files)

    def _parsed(self, text: Text) -> Snippet:
        if text.value.strip().lower() in _WORDS:
            return Snippet(text, [])
        return Snippet.salvaged(text, self.mistakes)

    def _rule(self, text: Text, own: set[str], functions: Callable[[], Collection[str]]) -> None:
        snippet = self._parsed(text)
        known = own | names_bound(snippet.statements)
        nodes = [*evaluated_nodes(snippet.statements)]
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        modules = _module_parts(snippet.statements, known)
        for name in (name for name in names_read(snippet.statements) if name not in modules):
            if name in called:
                if name.id not in (allowed := functions()):
                    hint = suggestion(name.id, allowed)
                    self.mistakes.add(snippet.error(name, f"unknown function '{name.id}'{hint}"))
            elif name.id not in {*known, *MATH_CONSTANTS, *SCHEMA_DTYPES}:
                hint = suggestion(name.id, [*known, "True", "False"])
                self.mistakes.add(snippet.error(name, f"unknown name '{name.id}'{hint}"))

    def _code(
        self, snippet: Snippet, code: Sequence[ast.AST], known: set[str], files: list[Module]
    ) -> None:
        """Looks up each name that is not local as typing would, so the messages are the same."""
        local = dict.fromkeys(known | names_bound(code))
        surroundings = Globals(self.compiler, files)
        lookup = Expressions(snippet, Flow(Arithmetic(Builder(), FLOAT32), local), surroundings)
        modules = _module_parts(code, local)
        for node in (node for node in evaluated_nodes(code) if node not in modules):
            with self.mistakes.noting():
                match node:
                    case ast.Name(id=name):
                        if name not in local and not self._is_constant(name, files):
                            lookup.evaluate(node)
                    case ast.Attribute(value=owner) if owner in modules:
                        lookup.evaluate(node)
                    case ast.Call(func=ast.Name(id=name) as function) if name not in local:
                        callee = lookup.evaluate(function)
                        if isinstance(callee, Helper) and not across_row(callee):
                            _count_arguments(snippet, node, callee)

    def _is_constant(self, name: str, files: list[Module]) -> bool:
        """Its value may be right for only one float type, so it is not worked out here."""
        module = next((file for file in files if name in file.names), None)
        return bool(module and isinstance(self.compiler.modules.find(module, name), Constant))

    def _files(self, names: Iterable[Text]) -> tuple[list[Module], set[str]]:
        """The sound ones, and the names that the others seem to define."""
        files, known, unread = [], set(), Mistakes()
        for name in names:
            with unread.noting():
                source = Source.named_at(name.source.path.parent / name.value, name.locate())
                if module := self.mistakes.attempt(
                    partial(self.compiler.modules.helper_file, name)
                ):
                    files.append(module)
                    self._sound_file(module)
                else:
                    known |= self._broken_file(source)
        unread.raise_all()
        return files, known

    def _sound_file(self, module: Module) -> None:
        if module in self.helper_files:
            return
        self.helper_files.append(module)
        self._definitions(module.snippet, set(), [module])
        used = {name.id for name in names_read(module.snippet.statements)}
        for statement in module.snippet.statements:
            if not isinstance(statement, ast.ImportFrom):
                continue
            # Others, such as typing's, may be there for annotations alone.
            is_ours = statement.level or str(statement.module).startswith("opsmith.kernels")
            for name in sorted(names_bound([statement])):
                with self.mistakes.noting():
                    wanted = is_ours or (name in used and not _is_typing(statement))
                    found = self.compiler.modules.find(module, name) if wanted else None
                    if isinstance(found, Helper | Constant) and not found.module.is_built_in:
                        self._sound_file(found.module)

    def _broken_file(self, source: Source) -> set[str]:
        if source.path not in self._broken_files:
            snippet = Snippet.salvaged(source.whole(), self.mistakes, block_start=r"^[@\w]")
            imports = (s for s in snippet.statements if isinstance(s, ast.Import | ast.ImportFrom))
            known = {*_TOP_LEVEL_NAME.findall(source.content), *names_bound(imports)}
            self._broken_files[source.path] = known
            self._definitions(snippet, known, [])
        return self._broken_files[source.path]

    def _definitions(self, snippet: Snippet, known: set[str], files: list[Module]) -> None:
        for value in constants_of(snippet).values():
            self._code(snippet, [value], known, files)
        for function in (s for s in snippet.statements if isinstance(s, ast.FunctionDef)):
            parameters = {parameter.arg for parameter in parameters_of(function)}
            self._code(snippet, function.body, known | parameters, files)
            defaults = filter(None, [*function.args.defaults, *function.args.kw_defaults])
            self._code(snippet, [*defaults], known, files)
            for node in evaluated_nodes(function.decorator_list):
                if isinstance(node, ast.Lambda):
                    self._code(snippet, [node], known, files)


def constants_of(file: Snippet) -> dict[str, ast.expr]:
    """By name, a file's constants, less those that are there for Python's tools."""
    nodes = [inner for outer in file.statements for inner in ast.walk(outer)]
    hints = (getattr(node, field, None) for node in nodes for field in ("annotation", "returns"))
    in_hints = {name.id for name in names_read(filter(None, hints))}
    types = {"tuple", "list", *names_bound(s for s in file.statements if _is_typing(s))}
    constants = {}
    for statement in file.statements:
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            ) if not name.startswith("__") and name not in in_hints:
                if types.isdisjoint(read.id for read in names_read([value])):
                    constants[name] = value
    return constants


def _module_parts(code: Sequence[ast.AST], taken: Container[str]) -> set[ast.AST]:
    """The nodes that spell a module, such as `torch` and `torch.special` in `torch.special.i0`."""
    dotted = (node for node in evaluated_nodes(code) if isinstance(node, ast.Attribute))
    return {node.value for node in dotted if starts_with_module(node, taken)}


def _is_typing(statement: ast.stmt) -> bool:
    modules = ("typing", "typing_extensions", "collections.abc")
    return isinstance(statement, ast.ImportFrom) and statement.module in modules


def _count_arguments(snippet: Snippet, call: ast.Call, helper: Helper) -> None:
    keywords = {keyword.arg: None for keyword in call.keywords if keyword.arg}
    if len(keywords) < len(call.keywords) or any(isinstance(a, ast.Starred) for a in call.args):
        return
    try:
        signature_of(helper).bind(*call.args, **keywords)
    except (TypeError, ValueError) as mismatch:
        raise snippet.error(call, f"{helper.node.name}: {mismatch}") from None


def _own_names(fields: Fields) -> set[str]:
    """Its arguments and results. With no signature to go by, any name that it does not call."""
    with suppress(SchemaError):
        if func := fields.written.get(keys.FUNC.name):
            signature = salvage_signature(func.value.text("a signature"), Mistakes())
            return {*(a.name.value for a in signature.arguments), *new_result_names(signature)}
    code = " ".join(text.value for key in keys.KEYS.values() for text in _texts(fields, key))
    return set(re.findall(r"\b(\w+)\b(?!\s*\()", code))


def _texts(fields: Fields, key: Key[object]) -> list[Text]:
    def inside(value: object) -> Iterator[Text]:
        match value:
            case Text():
                yield value
            case Field():
                yield from inside(value.value)
            case dict() | tuple():
                for item in value.values() if isinstance(value, dict) else value:
                    yield from inside(item)

    with suppress(SchemaError):
        return [*inside(fields.get(key))]
    return []
