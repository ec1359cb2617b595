"""Prints IR as C++ statements, for scalar, SIMD and CUDA code alike."""

from __future__ import annotations

import functools
import textwrap
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence

from ..dtypes import BOOL, DType, Kind
from ..ir.nodes import (
    Apply,
    Block,
    Check,
    Const,
    Function,
    If,
    Loop,
    Statement,
    Table,
    Update,
    Value,
    Var,
    is_undefined,
    uses,
    walk,
)
from ..ir.primitives import HORNER, SPLAT, Place
from . import literals
from .expressions import Expression, literal, spelled
from .names import BODY_WORDS, Hints, Names
from .polynomials import with_polynomials

_MAX_NESTED_LENGTH = 56
_TABLE_WIDTH = 92


@functools.cache
def vector_type(dtype: DType) -> str:
    """One of the aliases that cpu_lanes.h gives a SIMD body."""
    if dtype.kind is Kind.BOOL:
        return "Bool"
    letter = "F" if dtype.kind is Kind.FLOAT else "I" if dtype.signed else "U"
    return f"{letter}{8 * dtype.size}"


def type_of(variable: Var) -> str:
    return vector_type(variable.type) if variable.vector else variable.type.cpp


def _is_mask(variable: Var) -> bool:
    """A comparison's mask has the width of what it compared, so to store it may convert it."""
    return variable.vector and variable.type is BOOL


def _indented(lines: Iterable[str]) -> list[str]:
    return ["  " + line for line in lines]


class Printer:
    """Prints one function. `members` names the values that it finds in its struct."""

    def __init__(
        self,
        function: Function,
        hints: Hints,
        checks: Mapping[Check, int],
        members: Mapping[Var, str],
    ) -> None:
        self.function, self.checks, self._hints = function, checks, hints
        self.names = Names(BODY_WORDS)
        self.uses = Counter(uses(function.body))
        self.statements = list(walk(function.body))
        self._makers: dict[Value, Statement] = {r: s for s in self.statements for r in s.results}
        self.applied = [s for s in self.statements if isinstance(s, Apply)]
        self._splats: dict[Value, Apply] = {
            s.results[0]: s
            for s in self.applied
            if s.primitive is SPLAT and isinstance(s.operands[0], Const)
        }
        self._members, self._spelled = members, dict[Value, Expression]()
        self._tables: dict[Table, str] = {}
        self._references: Collection[str] = ()

    def hint(self, value: Value) -> str:
        return self._hints.of(value, self._makers)

    def name(self, variable: Var, otherwise: str = "t") -> str:
        if variable.type is BOOL:
            otherwise = "mask" if variable.vector else "test"
        name = self.names.new(self.hint(variable) or otherwise)
        self._spelled[variable] = Expression(name)
        return name

    def lines(self, targets: Sequence[str], are_references: bool) -> list[str]:
        """The function's statements, which assign its results to `targets`."""
        self._references = targets if are_references else ()
        tables = dict.fromkeys(s.detail for s in self.applied if isinstance(s.detail, Table))
        lines = [line for table in tables for line in self._table(table)]
        return lines + self._block(self.function.body, targets)

    def _table(self, table: Table) -> list[str]:
        self._tables[table] = name = self.names.new("table")
        entries = " ".join(f"{self._converted(entry)}," for entry in table.entries)
        rows = textwrap.wrap(entries, _TABLE_WIDTH - 4, break_on_hyphens=False)
        head = f"static const {table.entries[0].type.cpp} {name}[] = {{"
        return [head, *(f"    {row}" for row in rows), "};"]

    def _read(self, value: Value) -> Expression:
        if isinstance(value, Const):
            return literal(value)
        if known := self._spelled.get(value):
            return known
        # A constant's lanes are spelled wherever they are read.
        splat = self._splats.get(value)
        return self._expression(splat) if splat else Expression(self._members[value])

    def _converted(self, value: Value) -> str:
        expression = self._read(value)
        return expression.bare or expression.text

    def _as_constant(self, value: Value) -> Const | None:
        if value in self._splats:
            value = self._splats[value].operands[0]
        return value if isinstance(value, Const) else None

    def _block(
        self, block: Block, targets: Sequence[str | None], carried: Sequence[Var] = ()
    ) -> list[str]:
        statements = with_polynomials(block.statements, self.uses, self._as_constant)
        local_uses = {value for statement in statements for value in statement.operands}
        direct = self._direct_targets(block, targets, carried)
        lines: list[str] = []
        for statement in statements:
            if isinstance(statement, Apply):
                lines += self._apply(statement, local_uses, direct)
            elif isinstance(statement, If):
                lines += self._branch(statement, direct)
            else:
                assert isinstance(statement, Loop), "calls are inlined before printing"
                lines += self._loop(statement)
        assigned: dict[str, str] = {}
        for target, value in zip(targets, block.yields, strict=True):
            if not target or is_undefined(value) or (text := self._converted(value)) == target:
                continue
            # A loop's next values are all read before any is assigned.
            if text in assigned:
                assert isinstance(value, Var)
                previous = self.names.new(f"last_{text}")
                lines.append(f"const {type_of(value)} {previous} = {text};")
                text = previous
            assigned[target] = text
        return lines + [f"{target} = {text};" for target, text in assigned.items()]

    def _direct_targets(
        self, block: Block, targets: Sequence[str | None], carried: Sequence[Var]
    ) -> dict[Value, str]:
        """The yielded values that can go straight to their targets, as soon as they are made."""
        direct: dict[Value, str] = {}
        for slot, (value, target) in enumerate(zip(block.yields, targets, strict=True)):
            if not target or not isinstance(value, Var):
                continue
            if self.uses[value] > 1 and (_is_mask(value) or target in self._references):
                continue
            maker = self._makers.get(value)
            reads = maker.operands if isinstance(maker, Apply) else ()
            # Nothing else may want a carried value from before this pass.
            if not carried or self.uses[carried[slot]] == reads.count(carried[slot]):
                direct.setdefault(value, target)
        return direct

    def _apply(
        self, apply: Apply, local_uses: set[Value], direct: Mapping[Value, str]
    ) -> list[str]:
        if not apply.results:
            return [f"{self._expression(apply).text};"]
        (result,) = apply.results
        if result in self._splats:
            return []
        expression = self._expression(apply)
        # A value that the author did not name, and that is used once, stands where it is used.
        unnamed = not result.hint and self.uses[result] == 1 and result in local_uses
        movable = apply.primitive.place is not Place.IN_ORDER
        nests = unnamed and movable and len(expression.text) <= _MAX_NESTED_LENGTH
        if nests or expression.text.isidentifier():
            self._spelled[result] = expression
            return []
        if target := direct.get(result):
            self._spelled[result] = Expression(target)
            return [f"{target} = {expression.text};"]
        declared = "auto" if _is_mask(result) else type_of(result)
        name = self.name(result, "series" if apply.primitive is HORNER else "t")
        return [f"const {declared} {name} = {expression.text};"]

    def _expression(self, apply: Apply) -> Expression:
        spellings = apply.primitive.spellings
        dtype = apply.results[0].type if apply.results else None
        return spelled(
            spellings.get(None) or spellings[apply.operands[-1].type.kind],
            [self._read(operand) for operand in apply.operands],
            type=dtype and dtype.cpp,
            vector=dtype and vector_type(dtype),
            detail=None if apply.detail is None else self._detail(apply.detail),
        )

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

    def _branch(self, branch: If, direct: Mapping[Value, str]) -> list[str]:
        lines: list[str] = []
        targets: dict[Block, list[str | None]] = {side: [] for side in branch.blocks}
        for slot, result in enumerate(branch.results):
            ready = None
            is_total = not any(is_undefined(side.yields[slot]) for side in branch.blocks)
            if is_total and (target := direct.get(result)):
                self._spelled[result] = Expression(target)
            else:
                # What a side gives without computing it is the variable's first value.
                ready = next((s for s in branch.blocks[::-1] if self._is_ready(s, slot)), None)
                first = ready.yields[slot] if ready else Const(result.type, None)
                lines.append(self._declaration(result, first, "chosen"))
            for side in branch.blocks:
                targets[side].append(None if side is ready else self._read(result).text)
        then, otherwise = (self._block(side, targets[side]) for side in branch.blocks)
        condition = self._read(branch.condition)
        if not then:
            then, otherwise, condition = otherwise, then, condition.negated()
        lines += [f"if ({condition.text}) {{", *_indented(then)]
        if not otherwise:
            return [*lines, "}"]
        if otherwise[0].startswith("if (") and all(line[0] in " }" for line in otherwise[1:]):
            return [*lines, f"}} else {otherwise[0]}", *otherwise[1:]]
        return [*lines, "} else {", *_indented(otherwise), "}"]

    def _is_ready(self, block: Block, slot: int) -> bool:
        is_idle = all(s.results and s.results[0] in self._splats for s in block.statements)
        return is_idle or self._as_constant(block.yields[slot]) is not None

    def _declaration(self, variable: Var, first: Value, otherwise: str) -> str:
        value = "{}" if is_undefined(first) else f" = {self._converted(first)}"
        return f"{type_of(variable)} {self.name(variable, otherwise)}{value};"

    def _loop(self, loop: Loop) -> list[str]:
        pairs = zip(loop.carried, loop.operands, strict=True)
        lines = [self._declaration(variable, start, "carried") for variable, start in pairs]
        targets = [self._read(variable).text for variable in loop.carried]
        body = self._block(loop.body, targets, loop.carried)
        self._spelled.update(zip(loop.results, map(Expression, targets), strict=True))
        return [*lines, f"while ({targets[0]}) {{", *_indented(body), "}"]
