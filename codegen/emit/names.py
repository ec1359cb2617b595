"""Identifiers for rendered code: the author's own where C++ allows, and else telling ones."""

from __future__ import annotations

import functools
import re
from collections.abc import Container, Mapping, Sequence

from ..dtypes import BODY_DTYPES, Kind
from ..ir import primitives
from ..ir.nodes import Apply, If, Statement, Value, Var
from ..ir.primitives import every_primitive

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await
    co_return co_yield compl concept const const_cast consteval constexpr constinit continue
    decltype default delete do double dynamic_cast else enum explicit export extern false float for
    friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or
    or_eq private protected public register reinterpret_cast requires return short signed sizeof
    static static_assert static_cast struct switch template this thread_local throw true try typedef
    typeid typename typeof union unsigned using virtual void volatile while xor xor_eq
"""
# Those that compilers and C libraries define in lower case, and that take no arguments.
_MACROS = """
    errno i386 linux unix math_errhandling sched_priority stderr stdin stdout
    cdecl far interface near pascal small
"""
_TAKEN = frozenset([*_KEYWORDS.split(), *_MACROS.split(), *BODY_DTYPES])

# What a body's statements call or read.
BODY_WORDS = frozenset(
    word
    for primitive in every_primitive()
    for spelling in primitive.spellings.values()
    for word in re.findall(r"\w+", re.sub(r"{.*?}|(?<=\.)template \w+", "", spelling))
)


class Names:
    """The identifiers of one scope, in which `words` already mean something."""

    def __init__(self, words: Container[str] = ()) -> None:
        self._words = words
        self._given: set[str] = set()
        self._counts: dict[str, int] = {}

    def new(self, hint: str) -> str:
        """`x`, then `x2`. It never ends in an underscore, as a member does."""
        stem = _stem(hint)
        name = stem
        while name in self._given or name in self._words or _is_reserved(name):
            number = self._counts[stem] = self._counts.get(stem, int(stem in self._given)) + 1
            name = f"{stem}_{number}" if stem[-1].isdigit() else f"{stem}{number}"
        self._given.add(name)
        return name


def _is_reserved(name: str) -> bool:
    return name in _TAKEN or name.endswith("_t") or name in ("t", "opsmith_fault")


@functools.cache
def _stem(hint: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", hint.lower())).lstrip("0123456789_") or "t"


# For results that the author did not name. `{0}` is what the first operand is called.
_PATTERNS = {
    primitives.IS_GIVEN: "has_{parameter}",
    primitives.INTEGER_ARGUMENT: "{parameter}",
    primitives.REAL_ARGUMENT: "{parameter}",
    primitives.STRING_IS: "{parameter}_is_{detail[1]:.20}",
    primitives.LIST_LENGTH: "{parameter}_length",
    primitives.LIST_ITEM: "{parameter}_item",
    primitives.ROW_LENGTH: "length",
    primitives.COORDINATE: "{operand}",
    primitives.SIZE: "{operand}_size",
    primitives.LOAD: "{operand}",
    primitives.LOAD_LANES: "{operand}",
    primitives.ROW_ITEM: "{operand}_item",
    primitives.CAST: "{0}",
    primitives.SPLAT: "{0}",
    primitives.BITCAST: "{0}_bits",
    primitives.ABS: "abs_{0}",
    primitives.NEGATE: "minus_{0}",
    primitives.NOT: "not_{0}",
}


class Hints:
    """Says what a value is, given the names of an op's parameters and operands."""

    def __init__(self, parameters: Sequence[str], operands: Sequence[str]) -> None:
        self._parameters, self._operands = dict(enumerate(parameters)), dict(enumerate(operands))

    def of(self, value: Value, makers: Mapping[Value, Statement], depth: int = 4) -> str:
        """It is empty where there is nothing to say."""
        if not isinstance(value, Var):
            return ""
        maker = makers.get(value)
        if value.hint or not depth:
            return value.hint
        if isinstance(maker, If):
            # A checked load is what it loads, or else a constant.
            sides = [side.yields[maker.results.index(value)] for side in maker.blocks]
            computed = [side for side in sides if isinstance(side, Var)]
            return self.of(computed[0], makers, depth - 1) if len(computed) == 1 else ""
        if not isinstance(maker, Apply) or maker.primitive not in _PATTERNS:
            return ""
        if maker.primitive is primitives.BITCAST and value.type.kind is Kind.FLOAT:
            return ""
        pattern, detail = _PATTERNS[maker.primitive], maker.detail
        if "{0}" in pattern:
            inner = self.of(maker.operands[0], makers, depth - 1)
            return inner and pattern.format(inner)
        number = detail[0] if isinstance(detail, tuple) else detail
        if not isinstance(number, int):
            return pattern
        return pattern.format(
            parameter=self._parameters.get(number),
            operand=self._operands.get(number),
            detail=detail,
        )
