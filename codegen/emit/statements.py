"""Prints IR as C++ statements, for scalar, SIMD and CUDA code alike."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from ..dtypes import DType, Kind
from ..ir.nodes import (
    Apply,
    Block,
    Check,
    Const,
    Function,
    If,
    Loop,
    Table,
    Update,
    Value,
    Var,
    is_undefined,
    uses,
    walk,
)
from ..ir.primitives import SPLAT, Place
from . import literals

_MAX_NESTED_LENGTH = 56
_ENTRIES_PER_LINE = 4


@functools.cache
def vector_type(dtype: DType) -> str:
    """One of the aliases that cpu_lanes.h gives a SIMD body."""
    if dtype.kind is Kind.BOOL:
        return "Bool"
    letter = "F" if dtype.kind is Kind.FLOAT else "I" if dtype.signed else "U"
    return f"{letter}{8 * dtype.size}"


def type_of(variable: Var) -> str:
    return vector_type(variable.type) if variable.vector else variable.type.cpp


class Names:
    """Hands out identifiers. Each ends in a number, so that none is a keyword or a macro."""

    def __init__(self) -> None:
        self._taken: dict[str, int] = {}

    def new(self, hint: str) -> str:
        stem = _stem(hint)
        number = self._taken[stem] = self._taken.get(stem, 0) + 1
        return f"{stem}_{number}"


@functools.cache
def _stem(hint: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", hint.lower())).lstrip("0123456789_") or "t"


@dataclass(slots=True)
class _Expression:
    text: str
    # Whether it needs parentheses beside an operator.
    compound: bool = False

    @property
    def as_operand(self) -> str:
        return f"({self.text})" if self.compound else self.text


@functools.cache
def _literal(constant: Const) -> _Expression:
    text = literals.number(constant.type, 0 if constant.value is None else constant.value)
    return _Expression(text, text.startswith("-"))


class Printer:
    """Prints the functions of one struct, which share its names."""

    def __init__(self, checks: Mapping[Check, int]) -> None:
        self.checks = checks
        self.names = Names()
        self._spelled: dict[Value, _Expression] = {}
        self._tables: dict[Table, str] = {}
        self._lines: list[str] = []
        self._depth = 0
        self._uses: Counter[Value] = Counter()

    def name(self, variable: Var) -> str:
        if variable not in self._spelled:
            self._spelled[variable] = _Expression(self.names.new(variable.hint))
        return self._spelled[variable].text

    def refer(self, variables: Sequence[Var], names: Sequence[str]) -> None:
        """From here on, the variables go by these names."""
        self._spelled.update(zip(variables, map(_Expression, names), strict=True))

    def lines(self, function: Function, targets: Sequence[str]) -> list[str]:
        """The function's statements, ending with the assignment of its results to `targets`."""
        self._lines, self._tables = [], {}
        self._uses = Counter(uses(function.body))
        for statement in walk(function.body):
            if isinstance(statement, Apply) and isinstance(statement.detail, Table):
                self._table(statement.detail)
        self._block(function.body, targets)
        return self._lines

    def _line(self, text: str) -> None:
        self._lines.append("  " * self._depth + text)

    def _table(self, table: Table) -> None:
        if table in self._tables:
            return
        self._tables[table] = name = self.names.new("table")
        self._line(f"static const {table.entries[0].type.cpp} {name}[] = {{")
        for start in range(0, len(table.entries), _ENTRIES_PER_LINE):
            row = table.entries[start : start + _ENTRIES_PER_LINE]
            self._line("    " + " ".join(f"{self._read(entry).text}," for entry in row))
        self._line("};")

    def _read(self, value: Value) -> _Expression:
        return _literal(value) if isinstance(value, Const) else self._spelled[value]

    def _block(self, block: Block, targets: Sequence[str], carried: Sequence[Var] = ()) -> None:
        local_uses = {value for statement in block.statements for value in statement.operands}
        # A loop's next values are all computed before any is assigned.
        local_uses.update(() if carried else block.yields)
        for statement in block.statements:
            if isinstance(statement, Apply):
                self._apply(statement, local_uses)
            elif isinstance(statement, If):
                self._branch(statement)
            else:
                assert isinstance(statement, Loop), "calls are inlined before printing"
                self._loop(statement)
        values = [self._read(value).text for value in block.yields]
        for slot, value in enumerate(block.yields):
            if carried and values[slot] in targets[:slot]:
                assert isinstance(value, Var)
                previous = self.names.new(value.hint)
                self._line(f"const {type_of(value)} {previous} = {values[slot]};")
                values[slot] = previous
        for target, value, text in zip(targets, block.yields, values, strict=True):
            if target != text and not is_undefined(value):
                self._line(f"{target} = {text};")

    def _nested(self, block: Block, targets: Sequence[str], carried: Sequence[Var] = ()) -> None:
        self._depth += 1
        self._block(block, targets, carried)
        self._depth -= 1

    def _apply(self, apply: Apply, local_uses: set[Value]) -> None:
        expression = self._expression(apply)
        if not apply.results:
            self._line(f"{expression.text};")
            return
        (result,) = apply.results
        # A value that the author did not name, and that is used once, stands where it is used.
        unnamed = not result.hint and self._uses[result] == 1 and result in local_uses
        movable = apply.primitive.place is not Place.IN_ORDER
        nests = unnamed and movable and len(expression.text) <= _MAX_NESTED_LENGTH
        if nests or (apply.primitive is SPLAT and isinstance(apply.operands[0], Const)):
            self._spelled[result] = expression
            return
        # A comparison's mask has the width of what it compared.
        is_mask = result.vector and result.type.kind is Kind.BOOL
        declared = "auto" if is_mask else type_of(result)
        self._line(f"const {declared} {self.name(result)} = {expression.text};")

    def _expression(self, apply: Apply) -> _Expression:
        spellings = apply.primitive.spellings
        spelling = spellings.get(None) or spellings[apply.operands[-1].type.kind]
        is_operator = bool(apply.operands) and not spelling.endswith(")")
        operands = [
            operand.as_operand if is_operator else operand.text
            for operand in map(self._read, apply.operands)
        ]
        dtype = apply.results[0].type if apply.results else None
        text = spelling.format(
            *operands,
            all=", ".join(operands),
            type=dtype and dtype.cpp,
            vector=dtype and vector_type(dtype),
            detail=None if apply.detail is None else self._detail(apply.detail),
        )
        return _Expression(text, is_operator)

    def _detail(self, detail: Hashable) -> object:
        match detail:
            case tuple():
                return [self._detail(part) for part in detail]
            case DType():
                return detail.cpp
            case str():
                return literals.string(detail)
            case Table():
                return self._tables[detail]
            case Update():
                return detail.value
            case Check():
                return self.checks[detail]
        return detail

    def _branch(self, branch: If) -> None:
        targets = [self.name(result) for result in branch.results]
        for result, target in zip(branch.results, targets, strict=True):
            self._line(f"{type_of(result)} {target}{{}};")
        condition = self._read(branch.condition)
        if not branch.then.statements and all(map(is_undefined, branch.then.yields)):
            self._line(f"if (!{condition.as_operand}) {{")
            self._nested(branch.otherwise, targets)
            self._line("}")
            return
        self._line(f"if ({condition.text}) {{")
        self._nested(branch.then, targets)
        self._line("} else {")
        length = len(self._lines)
        self._nested(branch.otherwise, targets)
        if len(self._lines) == length:
            self._lines.pop()
        self._line("}")

    def _loop(self, loop: Loop) -> None:
        targets = [self.name(variable) for variable in loop.carried]
        for variable, target, start in zip(loop.carried, targets, loop.operands, strict=True):
            value = "{}" if is_undefined(start) else f" = {self._read(start).text}"
            self._line(f"{type_of(variable)} {target}{value};")
        self._line(f"while ({targets[0]}) {{")
        self._nested(loop.body, targets, loop.carried)
        self._line("}")
        self.refer(loop.results, targets)
