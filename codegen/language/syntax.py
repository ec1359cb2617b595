"""Python syntax, parsed and never run, with errors that point into the author's file."""

from __future__ import annotations

import ast
import re
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..diagnostics import Location, Mistakes, SchemaError, Text, blank_block
from ..limits import MAX_CODE_LENGTH, MAX_SYNTAX_DEPTH, Overrun, budgeted

_ALLOWED = (
    *(ast.Module, ast.FunctionDef, ast.arguments, ast.arg, ast.Import, ast.ImportFrom, ast.alias),
    *(ast.Expr, ast.Assign, ast.AnnAssign, ast.AugAssign, ast.If, ast.While, ast.For, ast.Pass),
    *(ast.Break, ast.Continue, ast.Return, ast.Raise, ast.Assert),
    *(ast.Constant, ast.Name, ast.Tuple, ast.List, ast.Starred, ast.Subscript, ast.Slice),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Attribute),
    *(ast.Call, ast.keyword, ast.Lambda, ast.GeneratorExp, ast.comprehension),
    *(ast.operator, ast.unaryop, ast.boolop, ast.cmpop, ast.expr_context),
)
# What a helper file may import whole, to keep linters content.
IMPORTS = {"math": "math", "torch": "torch", "F": "torch.nn.functional"}
_PLAIN_NAMES = {
    ast.ListComp: "a comprehension (write a 'for' loop, or 'sum(... for ...)')",
    ast.Match: "'match' (write 'if' and 'elif')",
    ast.JoinedStr: "an f-string",
    ast.NamedExpr: "':='",
    ast.ClassDef: "a class",
}
_TOO_DEEP = f"this is nested too deeply: code can have {MAX_SYNTAX_DEPTH} levels"
_NOT_TEXT = re.compile(r"[\0\ud800-\udfff]")
_STRING_OR_COMMENT = re.compile(r"""(["'])(?:\\.|(?!\1)[^\\])*+\1?|#""")
_FOLDED = "YAML joined these lines, so start a body of several lines with '|'"


class Misuse(Exception):
    """A mistake found where the syntax is not at hand. `Snippet.blaming` gives it a place."""


@dataclass(frozen=True, eq=False)
class Snippet:
    text: Text
    statements: list[ast.stmt]
    # Finding one takes a walk through the text, and a node may be typed thousands of times.
    _places: dict[ast.AST, Location] = field(default_factory=dict)

    @staticmethod
    def parse(text: Text) -> Snippet:
        return Mistakes.around(lambda mistakes: Snippet.salvaged(text, mistakes))

    @staticmethod
    def salvaged(text: Text, mistakes: Mistakes, block_start: str = r"\A") -> Snippet:
        """Notes the mistakes, and leaves out each block that is not Python."""
        code, statements = text.value, None
        if len(code) > MAX_CODE_LENGTH:
            message = f"a body or a helper file can have at most {MAX_CODE_LENGTH:,} characters"
            raise text.locate(length=1).overrun(message)
        while statements is None:
            try:
                statements = _statements(code, text)
            except SchemaError as error:
                mistakes.add(error)
                rest = blank_block(code, error.diagnostics[0].location.offset, block_start)
                code = "" if rest == code else rest
        snippet = Snippet(text, statements)
        snippet._check_nodes(mistakes)
        return snippet

    def _check_nodes(self, mistakes: Mistakes) -> None:
        level = list[ast.AST](self.statements)
        for _ in range(MAX_SYNTAX_DEPTH):
            below: list[ast.AST] = []
            for node in level:
                if mistake := _mistake_in(node):
                    mistakes.add(self.error(node, mistake))
                elif not isinstance(node, ast.Name | ast.Constant) and not is_docstring(node):
                    below += ast.iter_child_nodes(node)
            if not (level := below):
                return
        raise self.text.locate(length=1).overrun(_TOO_DEEP)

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
        if node not in self._places:
            self._places[node] = self._place_of(node)
        return self._places[node]

    def _place_of(self, node: ast.AST) -> Location:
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
        except Overrun as overrun:
            raise self.locate(node).overrun(str(overrun)) from None


@contextmanager
def limited(where: Callable[[], Location]) -> Iterator[None]:
    """Gives a budget to the typing of one body or rule, and a place to any limit that it passes."""
    try:
        with budgeted():
            yield
    except Overrun as overrun:
        raise where().overrun(str(overrun)) from None
    except RecursionError:
        raise where().overrun("this is nested too deeply") from None


def _mistake_in(node: ast.AST) -> str | None:
    if not is_supported(node):
        name = _PLAIN_NAMES.get(type(node), f"'{type(node).__name__.lower()}'")
        return f"{name} is not part of the kernel language"
    if isinstance(node, ast.GeneratorExp) and any(clause.is_async for clause in node.generators):
        return "'async' is not part of the kernel language"
    if isinstance(node, ast.Import) and any(
        IMPORTS.get(alias.asname or alias.name) != alias.name for alias in node.names
    ):
        return "only math, torch and F can be imported whole; write 'from ... import ...'"
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return _NOT_TEXT.search(node.value) and "a string cannot hold NUL, or half a character"
    return None


def is_supported(node: ast.AST) -> bool:
    return isinstance(node, _ALLOWED)


def _statements(code: str, text: Text) -> list[ast.stmt]:
    """`code` is the text, or what is left of it."""
    if "#" in code and _was_folded(text):
        for found in _STRING_OR_COMMENT.finditer(code):
            if found[0] == "#":
                raise text.locate(found.start(), 1).error(f"a comment here hides code: {_FOLDED}")
    if "\0" in code:
        raise text.locate(code.index("\0"), 1).error("this is a NUL character; remove it")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code).body
    except SyntaxError as error:
        raise _syntax_error(text, error) from None
    except (RecursionError, MemoryError):
        raise text.locate(length=1).overrun(_TOO_DEEP) from None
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
    """Those of a generator are its own."""
    pending, stored = deque[ast.AST](), []
    for statement in statements:
        pending.append(statement)
        while pending:
            match node := pending.popleft():
                case ast.Name(id=name, ctx=ast.Store()):
                    stored.append(name)
                case _ if not isinstance(node, ast.GeneratorExp):
                    pending += ast.iter_child_nodes(node)
    return list(dict.fromkeys(stored))


def always_exits(statements: list[ast.stmt]) -> bool:
    """Whether control never reaches whatever follows."""
    match statements[-1:]:
        case [ast.Return() | ast.Raise() | ast.Break() | ast.Continue()]:
            return True
        case [ast.If(body=body, orelse=orelse)]:
            return always_exits(body) and always_exits(orelse)
    return False


def is_docstring(statement: ast.AST) -> bool:
    match statement:
        case ast.Expr(value=ast.Constant(value=str())):
            return True
    return False
