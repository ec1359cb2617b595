"""The names that code reads and binds, found without typing it."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from ..diagnostics import SchemaError
from .modules import Constant, Helper, Module, Modules
from .syntax import is_supported


def evaluated_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Like `ast.walk`, less what typing never evaluates: annotations, and what is raised."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Raise | ast.arg) or not is_supported(node):
            continue
        yield node
        hints = [getattr(node, field, None) for field in ("annotation", "returns")]
        pending += (child for child in ast.iter_child_nodes(node) if child not in hints)


def names_read(nodes: Iterable[ast.AST]) -> list[ast.Name]:
    evaluated = evaluated_nodes(nodes)
    return [n for n in evaluated if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)]


def names_bound(nodes: Iterable[ast.AST]) -> set[str]:
    bound = set()
    for node in (inner for outer in nodes for inner in ast.walk(outer)):
        match node:
            case (
                ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name) | ast.FunctionDef(name=name)
            ):
                bound.add(name)
            case ast.alias():
                bound.add(node.asname or node.name)
    return bound


def reached(
    modules: Modules, files: Sequence[Module], code: Iterable[ast.AST]
) -> Iterator[tuple[str, Helper | Constant]]:
    """What `code` uses from these files, and so on in turn, as far as imports can be followed."""
    pending, seen = [(files, list(code))], set()
    while pending:
        scope, nodes = pending.pop()
        for name in sorted({name.id for name in names_read(nodes)} - _locals(nodes)):
            module = next((file for file in scope if name in file.names), None)
            if module and (module, name) not in seen:
                seen.add((module, name))
                with suppress(SchemaError):
                    if isinstance(found := modules.find(module, name), Helper | Constant):
                        yield name, found
                        pending.append(([found.module], [found.node]))


def _locals(nodes: Sequence[ast.AST]) -> set[str]:
    return names_bound(nodes) - {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
