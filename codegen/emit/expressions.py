"""Fills a primitive's spelling with its operands, in no more brackets than a reader needs."""

from __future__ import annotations

import enum
import functools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..dtypes import Kind
from ..ir.nodes import Const
from . import literals


class Binding(enum.IntEnum):
    """How loosely an expression holds together."""

    PRIMARY = enum.auto()
    UNARY = enum.auto()
    PRODUCT = enum.auto()
    SUM = enum.auto()
    COMPARISON = enum.auto()
    AND = enum.auto()
    OR = enum.auto()
    UNKNOWN = enum.auto()


_OPERATORS = {
    **dict.fromkeys("*/", Binding.PRODUCT),
    **dict.fromkeys("+-", Binding.SUM),
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!="), Binding.COMPARISON),
    "&&": Binding.AND,
    "||": Binding.OR,
}


@dataclass(slots=True)
class Expression:
    text: str
    binding: Binding = Binding.PRIMARY
    # A shorter text, for where C++ converts it to the right type.
    bare: str | None = None

    def negated(self) -> Expression:
        if self.binding is Binding.UNARY and self.text.startswith("!"):
            return Expression(self.text[1:])
        return spelled("!{0}", [self])


@functools.cache
def literal(constant: Const) -> Expression:
    dtype, value = constant.type, 0 if constant.value is None else constant.value
    if dtype.kind is Kind.FLOAT and not math.isfinite(value):
        name = "kNaN" if math.isnan(value) else "-kInfinity" if value < 0 else "kInfinity"
        text = f"{name}<{dtype.cpp}>"
    else:
        text = literals.number(dtype, value)
    binding = Binding.UNARY if text.startswith("-") else Binding.PRIMARY
    is_integer = dtype.kind in (Kind.INTEGER, Kind.OPAQUE)
    return Expression(text, binding, literals.bare_number(dtype, value) if is_integer else None)


@dataclass(frozen=True)
class _Form:
    pattern: str
    binding: Binding
    # For each `{}` of the pattern: its operand, whether that may be bare, and the bindings that it
    # may have without brackets.
    slots: tuple[tuple[int, bool, frozenset[Binding]], ...]


@functools.cache
def _form(spelling: str) -> _Form:
    fields = list(re.finditer(r"{(\d)(:bare)?}", spelling))
    pattern = re.sub(r"{\d(:bare)?}", "{}", spelling)
    binary = re.fullmatch(r"{} (\S+) {}", pattern)
    if binary and (binding := _OPERATORS.get(binary[1])):
        allowed = _beside(binding)
    else:
        allowed = [_enclosed(spelling, field) for field in fields]
        is_call = not re.search(r"^[-!]| [^\w{]+ ", _outside_brackets(pattern))
        is_unary = pattern in ("-{}", "!{}")
        binding = Binding.PRIMARY if is_call else Binding.UNARY if is_unary else Binding.UNKNOWN
    slots = ((int(f[1]), bool(f[2]), frozenset(a)) for f, a in zip(fields, allowed, strict=True))
    return _Form(pattern, binding, tuple(slots))


def _outside_brackets(text: str) -> str:
    shorter = re.sub(r"\([^()]*\)", "", text)
    return text if shorter == text else _outside_brackets(shorter)


def _beside(operator: Binding) -> list[set[Binding]]:
    """Compilers warn of `a && b || c`, so that keeps its brackets."""
    tighter = {b for b in Binding if b < min(operator, Binding.AND)}
    return [tighter if operator is Binding.COMPARISON else {*tighter, operator}, tighter]


def _enclosed(spelling: str, field: re.Match[str]) -> set[Binding]:
    before, after = spelling[: field.start()], spelling[field.end() :]
    is_argument = before.endswith(("(", ", ")) and after.startswith((")", ","))
    return set(Binding) if is_argument else {Binding.PRIMARY}


def spelled(spelling: str, operands: Sequence[Expression], **fields: object) -> Expression:
    form, texts = _form(spelling), []
    for number, may_be_bare, allowed in form.slots:
        operand = operands[number]
        text = (may_be_bare and operand.bare) or operand.text
        # They also warn of `!a == b`.
        is_odd = form.binding is Binding.COMPARISON and text.startswith("!")
        texts.append(text if operand.binding in allowed and not is_odd else f"({text})")
    every = ", ".join([operand.text for operand in operands]) if "{all}" in spelling else ""
    return Expression(form.pattern.format(*texts, all=every, **fields), form.binding)
