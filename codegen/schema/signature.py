"""A `func:` line in torchgen's grammar. Every part prints back as it was written."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from ..diagnostics import Mistakes, SchemaError, Text, closest
from ..limits import MAX_SIGNATURE_LENGTH

BASE_TYPES = (
    *("Tensor", "Scalar", "int", "SymInt", "float", "bool", "SymBool", "str", "ScalarType"),
    *("Device", "DeviceIndex", "Layout", "MemoryFormat", "Generator", "Dimname", "DimVector"),
    *("QScheme", "Storage", "Stream", "GraphModule"),
)
_OTHER_SPELLINGS = {
    "double": "float",
    "long": "int",
    "int64_t": "int",
    "string": "str",
    "dtype": "ScalarType",
}
_CUSTOM_CLASS = "__torch__.torch.classes."

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_ALIAS = r"\(\s*[a-z](\|[a-z])*!?(\s*->\s*(\*|[a-z](\|[a-z])*))?\s*\)"
_DEFAULT = r""""(\\.|[^"\\])*"|'(\\.|[^'\\])*'|\[[^\]]*\]|[^\s,()\[\]"']+"""

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Type:
    base: str
    # What stands between the parentheses of `Tensor(a!)`.
    alias: str | None
    # Innermost first: each is "?", "[]" or a sized list such as "[2]".
    suffixes: tuple[str, ...]
    text: Text = field(compare=False, repr=False)

    @property
    def optional(self) -> bool:
        return self.suffixes[-1:] == ("?",)

    def __str__(self) -> str:
        return self.base + (f"({self.alias})" if self.alias else "") + "".join(self.suffixes)


@dataclass(frozen=True)
class Argument:
    type: Type
    name: Text
    default: Text | None
    keyword_only: bool

    def __str__(self) -> str:
        return f"{self.type} {self.name.value}" + (f"={self.default.value}" if self.default else "")


@dataclass(frozen=True)
class Return:
    type: Type
    name: Text | None

    def __str__(self) -> str:
        return f"{self.type} {self.name.value}" if self.name else str(self.type)


@dataclass(frozen=True)
class Signature:
    namespace: str | None
    name: str
    overload: str | None
    arguments: tuple[Argument, ...]
    returns: tuple[Return, ...]
    text: Text = field(compare=False, repr=False)

    @property
    def full_name(self) -> str:
        return f"{self.name}.{self.overload}" if self.overload else self.name

    def __str__(self) -> str:
        arguments = [str(argument) for argument in self.arguments]
        if keywords := sum(argument.keyword_only for argument in self.arguments):
            arguments.insert(len(arguments) - keywords, "*")
        returns = ", ".join(map(str, self.returns))
        if len(self.returns) != 1:
            returns = f"({returns})"
        prefix = f"{self.namespace}::" if self.namespace else ""
        return f"{prefix}{self.full_name}({', '.join(arguments)}) -> {returns}"


def parse_signature(text: Text) -> Signature:
    return Mistakes.around(lambda mistakes: salvage_signature(text, mistakes))


def salvage_signature(text: Text, mistakes: Mistakes) -> Signature:
    """Notes each type that is only misspelled, and raises at any other mistake."""
    if len(text.value) > MAX_SIGNATURE_LENGTH:
        message = f"a signature can have at most {MAX_SIGNATURE_LENGTH:,} characters"
        raise text.locate(length=1).overrun(message)
    return _Parser(text, mistakes).signature()


@functools.cache
def _token(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\s*({pattern})")


class _Parser:
    def __init__(self, text: Text, mistakes: Mistakes) -> None:
        self.text = text
        # From the last token on, since finding a place in the file takes a walk from the start.
        self.rest, self.offset = text, 0
        self.keyword_only = False
        self.mistakes = mistakes

    def signature(self) -> Signature:
        namespace, name = None, self.expect(_NAME, "the op's name").value
        if self.accept("::"):
            namespace, name = name, self.expect(_NAME, "the op's name").value
        overload = self.expect(r"[A-Za-z0-9_]+", "an overload name") if self.accept(r"\.") else None
        self.expect(r"\(", "'(' after the op's name")
        arguments = self.list_of(self.argument)
        self.expect("->", "'->' and the results, as in '-> Tensor'")
        returns = self.list_of(self.result) if self.accept(r"\(") else (self.result(),)
        self.expect(r"\Z", "the end of the signature")
        overload_name = overload.value if overload else None
        return Signature(namespace, name, overload_name, arguments, returns, self.text)

    def list_of(self, item: Callable[[], _Item]) -> tuple[_Item, ...]:
        if self.accept(r"\)"):
            return ()
        items = [item()]
        while self.accept(","):
            items.append(item())
        self.expect(r"\)", "',' or ')'")
        return tuple(items)

    def argument(self) -> Argument:
        if star := self.accept(r"\*"):
            if self.keyword_only:
                raise star.error("a signature can have only one '*'")
            self.keyword_only = True
            self.expect(",", "',' and keyword-only arguments after '*'")
        argument_type = self.type()
        name = self.expect(_NAME, f"a name after '{argument_type}'")
        default = None
        if self.accept("="):
            default = self.expect(_DEFAULT, f"a default value for '{name.value}'")
        return Argument(argument_type, name, default, self.keyword_only)

    def result(self) -> Return:
        return Return(self.type(), self.accept(_NAME))

    def type(self) -> Type:
        base = self.expect(rf"{_NAME}(\.{_NAME})*", "a type, such as 'Tensor'")
        if base.value not in BASE_TYPES and not base.value.startswith(_CUSTOM_CLASS):
            meant = _OTHER_SPELLINGS.get(base.value) or closest(base.value, BASE_TYPES)
            hint = f"did you mean '{meant}'?" if meant else "expected a type, as in 'Tensor self'"
            error = base.error(f"unknown type '{base.value}'; {hint}")
            if not meant:
                raise error
            self.mistakes.add(error)
        alias = None
        if self.accept(r"(?=\()"):
            alias = self.expect(_ALIAS, "an alias annotation, such as '(a)' or '(a!)'").value[1:-1]
        suffixes = []
        while suffix := self.accept(r"\?|\[[0-9]{0,9}\]"):
            suffixes.append(suffix.value)
        return Type(base.value, alias, tuple(suffixes), base)

    def accept(self, pattern: str) -> Text | None:
        match = _token(pattern).match(self.rest.value, self.offset)
        if not match:
            return None
        self.rest = self.rest.slice(match.start(1), len(self.rest.value))
        self.offset = len(match[1])
        return replace(self.rest, value=match[1])

    def expect(self, pattern: str, wanted: str) -> Text:
        if token := self.accept(pattern):
            return token
        raise self.unexpected(wanted)

    def unexpected(self, wanted: str) -> SchemaError:
        if found := self.accept(r"\w+|\S"):
            hint = "" if found.value.isascii() else "; outside quotes, a signature is in ASCII"
            return found.error(f"expected {wanted}, but found '{found.value}'{hint}")
        return self.text.locate(len(self.text.value), 1).error(f"expected {wanted}")
