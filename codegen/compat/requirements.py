"""Compares `require:` rules, by looking for values that pass the old ones and fail a new one.

Each term that is compared, such as `n` or `x.shape[0] % 2`, counts as a variable of its own, and
takes the values around the rules' constants.
"""

from __future__ import annotations

import ast
import itertools
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..diagnostics import Text, listing
from ..dtypes import SCHEMA_DTYPES
from ..language.syntax import Snippet
from ..schema.model import Entry
from ..schema.parameters import Parameter, ParameterType
from .findings import Change, Effect

_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}
_NEVER_NEGATIVE = re.compile(r"\w+\.ndim|len\(\w+\)|\w+\.shape\[-?\w+\]")
_MAX_TRIALS = 20_000


class _Condition:
    def __init__(self, node: ast.expr, written: Text, entry: Entry) -> None:
        self.node, self.written, self.text = node, written, ast.unparse(node)
        self.parameters = {parameter.name: parameter for parameter in entry.parameters}
        self.terms: dict[str, ast.expr] = {}
        self.constants: list[object] = []
        self.holds = self._compiled(node)

    def _compiled(self, node: ast.expr) -> Callable[[Mapping[str, object]], object]:
        match node:
            case ast.BoolOp(op=op, values=parts):
                tests, join = [*map(self._compiled, parts)], all if type(op) is ast.And else any
                return lambda values: join(test(values) for test in tests)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                test = self._compiled(operand)
                return lambda values: not test(values)
            case ast.Compare(left=left, ops=ops, comparators=rights):
                sides = [self._compiled(side) for side in (left, *rights)]
                links = list(zip(ops, sides, sides[1:], strict=False))
                return lambda v: all(_COMPARISONS[type(op)](a(v), b(v)) for op, a, b in links)
            case ast.Name(id=name) if name in SCHEMA_DTYPES and name not in self.parameters:
                return self._constant(SCHEMA_DTYPES[name])
            case ast.Tuple(elts=items) | ast.List(elts=items):
                parts_of = [*map(self._compiled, items)]
                return lambda values: tuple(part(values) for part in parts_of)
        with suppress(ValueError):
            return self._constant(ast.literal_eval(node))
        self.terms[term := ast.unparse(node)] = node
        return lambda values: values[term]

    def _constant(self, value: object) -> Callable[[Mapping[str, object]], object]:
        self.constants.append(value)
        return lambda values: value


def compare_requirements(old: Entry, new: Entry) -> Iterator[Change]:
    if old.requirements == new.requirements:
        return
    before, after = [*_conditions(old)], [*_conditions(new)]
    known = {parameter.name for parameter in old.parameters}
    defaults = {p.name: p.default for p in new.parameters if p.name not in known}
    for condition in after:
        if all(condition.text != other.text for other in before):
            yield from _tightened(condition, before, defaults)
    for condition in before:
        is_gone = all(condition.text != other.text for other in after)
        if is_gone and _counterexample(condition, after, {}) != {}:
            message = f"'{condition.text}' is no longer required"
            yield Change(Effect.FORWARD, "requirement-dropped", condition.written, message)


def _conditions(entry: Entry) -> Iterator[_Condition]:
    for text in entry.requirements:
        match node := Snippet.parse(text).expression:
            case None:
                raise text.error("expected one expression")
            case ast.BoolOp(op=ast.And(), values=parts):
                yield from (_Condition(part, text, entry) for part in parts)
            case _:
                yield _Condition(node, text, entry)


def _tightened(
    condition: _Condition, before: Sequence[_Condition], defaults: Mapping[str, object]
) -> Iterator[Change]:
    """`defaults` are those of the new arguments, which old calls leave out."""
    failing = _counterexample(condition, before, defaults)
    if failing == {}:
        return
    message, where = f"it now requires '{condition.text}'", condition.written
    # Such a term has the value that a default gives it, and not just any.
    bound = any(
        isinstance(name, ast.Name) and name.id in defaults and name is not term
        for term in condition.terms.values()
        for name in ast.walk(term)
    )
    if failing is None or bound:
        yield Change(Effect.REVIEW, "requirement-added", where, message)
        return
    if condition.terms and condition.terms.keys() <= condition.parameters.keys():
        values = listing((f"{term}={failing[term]!r}" for term in condition.terms), "and")
        message += f", which refuses {values}"
    advice = "require it only where a new argument asks for the new behaviour"
    yield Change(Effect.FAILS, "requirement-added", where, message, advice)


def _counterexample(
    goal: _Condition, premises: Sequence[_Condition], fixed: Mapping[str, object]
) -> dict[str, object] | None:
    """Values that pass the premises and fail the goal. Empty if there are none; None if unknown."""
    premises = [premise for premise in premises if premise.terms.keys() & goal.terms.keys()]
    constants = [value for one in (goal, *premises) for value in one.constants]
    constants += fixed.values()
    terms = [*{term: None for one in (goal, *premises) for term in one.terms}]
    choices = [
        [fixed[term]] if term in fixed else _candidates(term, goal.parameters.get(term), constants)
        for term in terms
    ]
    for values in itertools.islice(itertools.product(*choices), _MAX_TRIALS):
        trial = dict(zip(terms, values, strict=True))
        # No call can make a rule compare values of such different types.
        with suppress(TypeError):
            if all(premise.holds(trial) for premise in premises) and not goal.holds(trial):
                return trial or {goal.text: False}
    return {} if math.prod(map(len, choices)) <= _MAX_TRIALS else None


def _candidates(term: str, parameter: Parameter | None, constants: list[object]) -> list[object]:
    numbers = sorted(
        {0, *(c for c in constants if isinstance(c, int | float) and math.isfinite(c))}
    )
    whole = sorted({math.floor(n) + step for n in numbers for step in (-1, 0, 1)}, key=abs)
    values: list[object]
    match parameter.type if parameter else None:
        case ParameterType.BOOL:
            values = [False, True]
        case ParameterType.STRING:
            values = [*(c for c in constants if isinstance(c, str)), "another"]
        case ParameterType.FLOAT | ParameterType.SCALAR:
            between = ((a + b) / 2 for a, b in itertools.pairwise(numbers))
            values = [*whole, *numbers, *between, math.nan]
        case kind if kind is ParameterType.DTYPE or term.endswith(".dtype"):
            values = [*dict.fromkeys(SCHEMA_DTYPES.values())]
        case _:
            values = [n for n in whole if n >= 0 or not _NEVER_NEGATIVE.fullmatch(term)]
    return values + [None] * bool(parameter and parameter.optional)
