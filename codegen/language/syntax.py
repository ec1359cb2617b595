"""Python syntax, parsed and never run, with errors that point into the author's file."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..diagnostics import Location, Mistakes, SchemaError, Text, blank_block

_ALLOWED = (
    *(ast.Module, ast.FunctionDef, ast.arguments, ast.arg, ast.ImportFrom, ast.alias, ast.Expr),
    *(ast.Assign, ast.AnnAssign, ast.AugAssign, ast.If, ast.While, ast.For, ast.Pass),
    *(ast.Break, ast.Continue, ast.Return, ast.Raise),
    *(ast.Constant, ast.Name, ast.Tuple, ast.List, ast.Starred, ast.Subscript, ast.Slice),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Attribute),
    *(ast.Call, ast.keyword, ast.Lambda),
    *(ast.operator, ast.unaryop, ast.boolop, ast.cmpop, ast.expr_context),
)
_PLAIN_NAMES = {
    ast.Import: "'import' (write 'from ... import ...')",
    ast.Assert: "'assert' (write 'if ...: raise ValueError(...)')",
    ast.ListComp: "a comprehension",
    ast.GeneratorExp: "a comprehension",
    ast.JoinedStr: "an f-string",
    ast.NamedExpr: "':='",
    ast.ClassDef: "a class",
}
_FOLDED = "YAML joined these lines, so start a body of several lines with '|'"


class Misuse(Exception):
    """A mistake found where the syntax is not at hand. `Snippet.blaming` gives it a place."""


@dataclass(frozen=True, eq=False)
class Snippet:
    text: Text
    statements: list[ast.stmt]

    @staticmethod
    def parse(text: Text) -> Snippet:
        return Mistakes.around(lambda mistakes: Snippet.salvaged(text, mistakes))

    @staticmethod
    def salvaged(text: Text, mistakes: Mistakes, block_start: str = r"\A") -> Snippet:
        """Notes the mistakes, and leaves out each block that is not Python."""
        code, statements = text.value, None
        while statements is None:
            try:
                statements = _statements(code, text)
            except SchemaError as error:
                mistakes.add(error)
                rest = blank_block(code, error.diagnostics[0].location.offset, block_start)
                code = "" if rest == code else rest
        snippet, pending = Snippet(text, statements), list[ast.AST](statements)
        while pending:
            if is_supported(node := pending.pop()):
                pending += ast.iter_child_nodes(node)
            else:
                name = _PLAIN_NAMES.get(type(node), f"'{type(node).__name__.lower()}'")
                mistakes.add(snippet.error(node, f"{name} is not part of the kernel language"))
        return snippet

    @property
    def expression(self) -> ast.expr | None:
        match self.statements:
            case [ast.Expr(value=value)]:
                return value
        return None

    @property
    def returning_statements(self) -> list[ast.stmt]:
        """The statements, where a lone expression stands for returning it."""
        expression = self.expression
        return (
            [ast.copy_location(ast.Return(expression), expression)]
            if expression
            else self.statements
        )

    def locate(self, node: ast.AST) -> Location:
        lines = self.text.value.split("\n")
        row = getattr(node, "lineno", 1) - 1
        line = lines[min(row, len(lines) - 1)].encode()
        start = getattr(node, "col_offset", 0)
        on_one_line = getattr(node, "end_lineno", 0) == row + 1
        end = getattr(node, "end_col_offset", start) if on_one_line else len(line)
        before, spelled = (part.decode(errors="ignore") for part in (line[:start], line[start:end]))
        return self.text.locate(_line_start(lines, row) + len(before), len(spelled))

    def error(self, node: ast.AST, message: str) -> SchemaError:
        return self.locate(node).error(message)

    @contextmanager
    def blaming(self, node: ast.AST) -> Iterator[None]:
        try:
            yield
        except Misuse as misuse:
            raise self.error(node, str(misuse)) from None


def is_supported(node: ast.AST) -> bool:
    return isinstance(node, _ALLOWED)


def _statements(code: str, text: Text) -> list[ast.stmt]:
    """`code` is the text, or what is left of it."""
    if "#" in code and _was_folded(text):
        raise text.locate(code.index("#"), 1).error(f"a comment here hides code: {_FOLDED}")
    if "\0" in code:
        raise text.locate(code.index("\0"), 1).error("this is a NUL character; remove it")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code).body
    except SyntaxError as error:
        raise _syntax_error(text, error) from None
    except (RecursionError, MemoryError):
        raise text.error("this is nested too deeply") from None
    except ValueError as error:
        raise text.error(str(error)) from None


def _line_start(lines: list[str], row: int) -> int:
    return sum(len(line) + 1 for line in lines[:row])


def _was_folded(text: Text) -> bool:
    spelled = text.source.content[text.start : text.end].strip()
    return "\n" in spelled and "\n" not in text.value.strip()


def _syntax_error(text: Text, error: SyntaxError) -> SchemaError:
    start = _line_start(text.value.split("\n"), (error.lineno or 1) - 1)
    message = error.msg
    if _was_folded(text):
        message += f"; {_FOLDED}"
    return text.locate(start + max(0, (error.offset or 1) - 1), 1).error(message)


def assigned_names(statements: list[ast.stmt]) -> list[str]:
    names = (node for statement in statements for node in ast.walk(statement))
    stored = (n.id for n in names if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    return list(dict.fromkeys(stored))


def always_exits(statements: list[ast.stmt]) -> bool:
    """Whether control never reaches whatever follows."""
    match statements[-1:]:
        case [ast.Return() | ast.Raise() | ast.Break() | ast.Continue()]:
            return True
        case [ast.If(body=body, orelse=orelse)]:
            return always_exits(body) and always_exits(orelse)
    return False


def is_docstring(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(value=ast.Constant(value=str())):
            return True
    return False
