"""The forms that a key's value can take. Each both reads YAML and describes itself to editors."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..diagnostics import Mistakes, SchemaError, Text, gathered, unknown
from ..dtypes import ARRAY_DTYPES, GROUPS, SCHEMA_DTYPES, DType
from .nodes import Field, Node
from .parameters import read_dtype

_Value = TypeVar("_Value")
_Other = TypeVar("_Other")
_Read = TypeVar("_Read", covariant=True)

NAME = r"[A-Za-z_][A-Za-z0-9_]*"
Named = dict[str, Field[_Value]]


@dataclass(frozen=True)
class Form(Generic[_Read]):
    read: Callable[[Node], _Read]
    # The JSON Schema of the values that `read` may accept.
    json: Mapping[str, object]

    def then(self, convert: Callable[[_Read], _Other], **json: object) -> Form[_Other]:
        return Form(lambda node: convert(self.read(node)), json or self.json)


def text(wanted: str) -> Form[Text]:
    # An editor sees `3` and `true` as a number and a flag.
    json = {"type": ["string", "number", "boolean"], "pattern": r"\S"}
    return Form(lambda node: node.text(wanted), json)


def expression(wanted: str) -> Form[Text]:
    json = {"anyOf": [text(wanted).json, {"type": "array"}]}
    return Form(lambda node: node.expression(wanted), json)


def matching(pattern: str, wanted: str) -> Form[Text]:
    def check(word: Text) -> Text:
        if not re.fullmatch(pattern, word.value):
            raise word.error(f"expected {wanted}, but found '{word.value}'")
        return word

    return text(wanted).then(check, type="string", pattern=f"^({pattern})$")


def one_or_more(item: Form[_Value]) -> Form[tuple[_Value, ...]]:
    return Form(
        lambda node: tuple(gathered(item.read, node.one_or_more())),
        {"anyOf": [item.json, {"type": "array", "items": item.json, "minItems": 1}]},
    )


def by_name(value: Form[_Value], wanted: str, names: Sequence[str] = ()) -> Form[Named[_Value]]:
    """A mapping. If `names` are given, they are its only keys."""

    def read(node: Node) -> Named[_Value]:
        mistakes, values = Mistakes(), {}
        for name, field in node.mapping(wanted, mistakes).items():
            if names and name not in names:
                mistakes.add(field.key.error(unknown("key", name, names)))
            elif not re.fullmatch(NAME, name):
                mistakes.add(field.key.error(f"expected a name, but found '{name}'"))
                continue
            with mistakes.noting():
                values[name] = Field(field.key, value.read(field.value))
        mistakes.raise_all()
        return values

    keys = {"enum": list(names)} if names else {"pattern": f"^{NAME}$"}
    return Form(read, {"type": "object", "propertyNames": keys, "additionalProperties": value.json})


def plain_or_mapping(plain: Form[_Value], mapping: Form[_Other]) -> Form[_Value | _Other]:
    return Form(
        lambda node: mapping.read(node) if node.is_mapping else plain.read(node),
        {"anyOf": [plain.json, mapping.json]},
    )


def one_or_by_name(value: Form[_Value]) -> Form[_Value | Named[_Value]]:
    def one(node: Node) -> _Value:
        try:
            return value.read(node)
        except SchemaError:
            if not node.is_list:
                raise
        raise node.error("expected one value, or a mapping by name such as {a: ..., b: ...}")

    return plain_or_mapping(Form(one, value.json), by_name(value, "a mapping"))


def _flag(word: Text) -> bool:
    if word.value.lower() not in ("true", "false"):
        raise word.error(f"expected true or false, but found '{word.value}'")
    return word.value.lower() == "true"


def _bound(word: Text) -> float:
    try:
        bound = float(word.value)
    except ValueError:
        bound = math.nan
    if not 0 <= bound < math.inf:
        raise word.error(f"expected a bound in ULP, such as 2, but found '{word.value}'")
    return bound


FLAG = text("true or false").then(_flag, type="boolean")
BOUND = text("a number").then(_bound, type="number", minimum=0)
DTYPE = text("a dtype").then(read_dtype, enum=[*SCHEMA_DTYPES])
DOTTED_NAME = matching(r"\w+(\.\w+)+", "a function's dotted name, such as mpmath.digamma")


def dtype_set(*also_allowed: str) -> Form[tuple[DType, ...]]:
    """`also_allowed` are the other words that an error may suggest."""

    def members(word: Text) -> Sequence[DType]:
        if "," in word.value:
            raise word.error(f"a list needs brackets: [{word.value}]")
        return GROUPS.get(word.value) or [read_dtype(word, *also_allowed, *GROUPS)]

    def union(sets: Sequence[Sequence[DType]]) -> tuple[DType, ...]:
        return tuple(dtype for dtype in ARRAY_DTYPES if any(dtype in one for one in sets))

    word = text("a dtype, a group such as 'floating', or a list of them")
    return one_or_more(word.then(members, enum=[*GROUPS, *SCHEMA_DTYPES])).then(union)


def word_or(words: Sequence[str], other: Form[_Value]) -> Form[str | _Value]:
    return Form(
        lambda node: node.raw.value if node.raw.value in words else other.read(node),
        {"anyOf": [{"enum": list(words)}, other.json]},
    )


def _length_and_wrap(node: Node) -> tuple[Text, bool]:
    options = by_name(text("a value"), "options", ("length", "wrap")).read(node)
    if "length" not in options:
        raise node.error("a permutation needs a 'length'")
    return options["length"].value, "wrap" in options and _flag(options["wrap"].value)


_LENGTH = text("the permutation's length")
PERMUTATION = plain_or_mapping(
    _LENGTH.then(lambda length: (length, False)),
    Form(
        _length_and_wrap,
        {
            "type": "object",
            "properties": {"length": _LENGTH.json, "wrap": FLAG.json},
            "required": ["length"],
            "additionalProperties": False,
        },
    ),
)
