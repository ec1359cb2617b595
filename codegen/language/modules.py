"""Helper files, and the names that they define or import."""

from __future__ import annotations

import ast
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from opsmith.snapshot import is_folder, real_path

from ..diagnostics import Location, Source, Text, gathered, suggestion, unknown
from ..limits import MAX_CALL_DEPTH, MAX_HELPER_FILES
from .syntax import Snippet, is_docstring

KERNELS = Path(__file__).resolve().parents[1].parent / "kernels"
_PRIMITIVES = KERNELS / "primitives.py"
# What a derivative calls the value of its function.
RESULT = "result"
MATH_CONSTANTS = {"inf": math.inf, "nan": math.nan, "pi": math.pi, "e": math.e}


@dataclass(frozen=True, eq=False)
class Helper:
    node: ast.FunctionDef
    module: Module
    # By parameter, from `@derivative`. None if the derivative is to be derived from the body.
    partials: Mapping[str, ast.Lambda] | None = None


@dataclass(frozen=True, eq=False)
class Constant:
    node: ast.expr
    module: Module


@dataclass(frozen=True)
class Provided:
    """A name that the generator itself gives a meaning."""

    name: str


@dataclass(frozen=True, eq=False)
class _Import:
    statement: ast.ImportFrom
    alias: ast.alias


Definition = Helper | Constant | Provided | float


@dataclass(eq=False)
class Module:
    snippet: Snippet
    # With links followed, whatever the file is called in messages.
    path: Path
    names: dict[str, Definition | _Import] = field(default_factory=dict)

    @property
    def is_built_in(self) -> bool:
        return self.path.parent == KERNELS


class Modules:
    """Reads each file once, and only when a name in it is wanted."""

    def __init__(self) -> None:
        self._named: dict[Path, Module] = {}
        self._read: dict[Path, Module] = {}
        self._own_paths: set[Path] = set()

    def built_in(self, name: str = "__init__") -> Module:
        return self._module(KERNELS / f"{name}.py")

    def helper_file(self, name: Text) -> Module:
        return self._module(name.source.path.parent / name.value, name.locate())

    def find(self, module: Module, name: str) -> Definition | None:
        """Follows imports to the definition of `name`."""
        found = module.names.get(name)
        followed: list[_Import] = []
        while isinstance(found, _Import):
            statement, name = found.statement, found.alias.name
            importer = module
            if found in followed:
                raise importer.snippet.error(found.alias, f"'{name}' is imported in a circle")
            if len(followed) == MAX_CALL_DEPTH:
                message = f"a name can pass through at most {MAX_CALL_DEPTH} imports"
                raise importer.snippet.locate(found.alias).overrun(message)
            followed.append(found)
            if (statement.level, statement.module) == (0, "math"):
                names: dict[str, Definition | _Import] = {**MATH_CONSTANTS}
            else:
                module = self._imported(importer, statement)
                names = module.names
            if name not in names:
                message = f"'{statement.module}' has no '{name}' that a kernel can use"
                raise importer.snippet.error(found.alias, message + suggestion(name, names))
            found = names[name]
        return found

    def _imported(self, importer: Module, statement: ast.ImportFrom) -> Module:
        parts = statement.module.split(".") if statement.module else []
        if statement.level == 0 and parts[:2] == ["opsmith", "kernels"]:
            path = KERNELS.joinpath(*parts[2:])
        else:
            path = importer.path.parent.joinpath(*[".."] * (statement.level - 1), *parts)
        wanted_at = importer.snippet.locate(statement)
        try:
            path = path / "__init__.py" if is_folder(path) else path.with_suffix(".py")
        except OSError as error:
            raise wanted_at.error(f"cannot read this module: {error.strerror}") from None
        return self._module(path, wanted_at)

    def _module(self, path: Path, wanted_at: Location | None = None) -> Module:
        if path not in self._named:
            if wanted_at and not path.is_relative_to(KERNELS):
                self._own_paths.add(path)
                if len(self._own_paths) > MAX_HELPER_FILES:
                    raise wanted_at.overrun(
                        f"a schema can use at most {MAX_HELPER_FILES} helper files"
                    )
            source = Source.named_at(path, wanted_at) if wanted_at else Source.read(path)
            self._named[path] = self._parsed(source)
        return self._named[path]

    def _parsed(self, source: Source) -> Module:
        if (key := real_path(source.path)) not in self._read:
            module = Module(Snippet.parse(source.whole()), key)
            gathered(lambda statement: _define(module, statement), module.snippet.statements)
            self._read[key] = module
        return self._read[key]


def parameters_of(function: ast.FunctionDef | ast.Lambda) -> list[ast.arg]:
    declared = function.args
    return [*declared.posonlyargs, *declared.args, *declared.kwonlyargs]


def _partials(snippet: Snippet, helper: ast.FunctionDef) -> dict[str, ast.Lambda] | None:
    match helper.decorator_list:
        case []:
            return None
        case [ast.Call(func=ast.Name(id="derivative"), args=[], keywords=keywords)]:
            pass
        case _:
            message = "a helper's only decorator can be one like '@derivative(x=lambda x: 2 * x)'"
            raise snippet.error(helper.decorator_list[-1], message)
    names, partials = [parameter.arg for parameter in parameters_of(helper)], {}
    if RESULT in names:
        raise snippet.error(
            helper, f"'{RESULT}' names the value in a derivative; rename the parameter"
        )
    for keyword in keywords:
        if keyword.arg not in names:
            raise snippet.error(keyword, unknown("parameter", keyword.arg or "**", names))
        if not isinstance(keyword.value, ast.Lambda):
            raise snippet.error(keyword.value, "expected a lambda, such as 'lambda x: 2 * x'")
        for parameter in parameters_of(keyword.value):
            if parameter.arg not in (*names, RESULT):
                raise snippet.error(
                    parameter, unknown("parameter", parameter.arg, [*names, RESULT])
                )
        partials[str(keyword.arg)] = keyword.value
    return partials


def _define(module: Module, statement: ast.stmt) -> None:
    def bind(name: str, definition: Definition | _Import) -> None:
        if name in module.names:
            raise module.snippet.error(statement, f"'{name}' is defined twice in this file")
        module.names[name] = Provided(name) if module.path == _PRIMITIVES else definition

    match statement:
        case ast.FunctionDef(name=name, args=args):
            if (args.vararg or args.kwarg) and module.path != _PRIMITIVES:
                raise module.snippet.error(statement, "a helper cannot have '*args' or '**kwargs'")
            bind(name, Helper(statement, module, _partials(module.snippet, statement)))
        case ast.ImportFrom(names=aliases):
            for alias in aliases:
                if alias.name == "*":
                    raise module.snippet.error(statement, "list the names in place of '*'")
                bind(alias.asname or alias.name, _Import(statement, alias))
        case (
            ast.Assign(targets=[ast.Name(id=name)], value=value)
            | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
        ):
            bind(name, Constant(value, module))
        case ast.AnnAssign(target=ast.Name(id=name)) if module.path == _PRIMITIVES:
            bind(name, Provided(name))
        case _ if not is_docstring(statement) and not isinstance(statement, ast.Import):
            message = "a helper file holds only imports, functions and constants ('NAME = ...')"
            raise module.snippet.error(statement, message)
