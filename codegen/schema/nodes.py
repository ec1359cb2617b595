"""YAML nodes that are read as text, lists or mappings, and know their place in the file."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Generic, TypeVar

import yaml

from ..diagnostics import Location, Mistakes, SchemaError, Source, Text, blank_block
from .loader import compose_document

_MERGE_TAG = "tag:yaml.org,2002:merge"
_QUOTING_HINT = "; to keep ': ', or a leading '*', '[' or quote, in a body, put it under '|'"
_COMMA_HINT = "inside '{...}' or '[...]' a comma ends a value; put the expression in quotes"
_ANCHOR = re.compile(r"&[\w-]+\s+")
_ITEM_START = r"^-(?=\s)"
# Controls, and the line breaks that YAML knows but editors and Python do not.
_NOT_ALLOWED = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]|\A\ufeff")
# The file is parsed again after each.
_MAX_SYNTAX_ERRORS = 20
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Node:
    """Nothing is constructed from a node, so `3`, `true` and `1e-6` stay as they were typed."""

    raw: yaml.Node
    source: Source

    @property
    def is_list(self) -> bool:
        return isinstance(self.raw, yaml.SequenceNode)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.raw, yaml.MappingNode)

    def error(self, message: str) -> SchemaError:
        start, end = self.raw.start_mark.index, self.raw.end_mark.index
        return Location(self.source, start, end - start).error(message)

    def text(self, wanted: str) -> Text:
        if not isinstance(self.raw, yaml.ScalarNode) or not self.raw.value.strip():
            raise self._mismatch(wanted)
        start, end = self.raw.start_mark.index, self.raw.end_mark.index
        if anchor := _ANCHOR.match(self.source.content, start):
            start = anchor.end()
        if self.source.content.startswith("!", start):
            raise self.error("YAML reads a leading '!' as a tag; negation is written 'not'")
        if self.raw.style in ("|", ">"):
            start = self.source.content.index("\n", start)
        if "\0" in self.raw.value:
            raise self.error("text cannot hold a NUL character, at which C would end it")
        return Text(self.raw.value, self.source, start, end)

    def expression(self, wanted: str) -> Text:
        """Like `text`, but `[rows, 3]` is an expression too, although YAML sees a list."""
        if isinstance(self.raw, yaml.SequenceNode) and self.raw.flow_style:
            end = self.raw.end_mark.index
            start = self.source.content.index("[", self.raw.start_mark.index)
            return Text(self.source.content[start:end], self.source, start, end)
        return self.text(wanted)

    def items(self, wanted: str) -> list[Node]:
        if not self.is_list:
            raise self._mismatch(wanted)
        return [Node(item, self.source) for item in self.raw.value]

    def one_or_more(self) -> list[Node]:
        if not (self.is_list and self.raw.value):
            return [self]
        nodes = self.items("a list")
        for node in nodes[:-1] if getattr(self.raw, "flow_style", False) else ():
            if _is_cut_short(node.raw):
                raise node.error(_COMMA_HINT)
        return nodes

    def mapping(self, wanted: str, mistakes: Mistakes) -> dict[str, Field[Node]]:
        """The fields by key, with those that `<<` merges in."""
        fields: dict[str, Field[Node]] = {}
        pending, seen = [self], set()
        while pending:
            node = pending.pop()
            if id(node.raw) not in seen:
                seen.add(id(node.raw))
                own, merged = node._own_fields(wanted, mistakes)
                fields |= {key: field for key, field in own.items() if key not in fields}
                pending += reversed(merged)
        return fields

    def _own_fields(
        self, wanted: str, mistakes: Mistakes
    ) -> tuple[dict[str, Field[Node]], list[Node]]:
        if not self.is_mapping:
            raise self._mismatch(wanted)
        fields: dict[str, Field[Node]] = {}
        merged: list[Node] = []
        for raw_key, raw_value in self.raw.value:
            key, value = Node(raw_key, self.source).text("a key"), Node(raw_value, self.source)
            if _is_cut_short(raw_key):
                raise key.error(_COMMA_HINT)
            if key.value in fields:
                first = fields[key.value].key.locate().line
                hint = "; start each op with '- '" if key.value == "func" else ""
                message = f"duplicate key '{key.value}'; it is also on line {first}{hint}"
                mistakes.add(key.error(message))
                if hint:
                    break  # What follows belongs to another op.
            elif raw_key.tag == _MERGE_TAG:
                merged += value.items(wanted) if value.is_list else [value]
            else:
                fields[key.value] = Field(key, value)
        return fields, merged

    def _mismatch(self, wanted: str) -> SchemaError:
        if isinstance(self.raw, yaml.ScalarNode):
            found = "text" if self.raw.value.strip() else "nothing"
        else:
            found = "a mapping" if self.is_mapping else "a list" if self.raw.value else "nothing"
        return self.error(f"expected {wanted}, but found {found}")


@dataclass(frozen=True)
class Field(Generic[_Value]):
    key: Text
    value: _Value


def _is_cut_short(raw: yaml.Node) -> bool:
    unquoted = isinstance(raw, yaml.ScalarNode) and not raw.style
    return unquoted and raw.value.count("(") != raw.value.count(")")


def parse_yaml(source: Source, mistakes: Mistakes) -> Node | None:
    """The file's one document, less the items that are not YAML. None if nothing is left."""
    content = source.content
    for _ in range(_MAX_SYNTAX_ERRORS):
        try:
            root = _compose(content, source)
        except SchemaError as error:
            offset = error.diagnostics[0].location.offset
            alias = re.compile(r"\*([\w-]+)").match(content, offset)
            lost_anchor = alias and f"&{alias[1]}" in source.content[:offset]
            if error.is_final or not (lost_anchor and mistakes.failed):
                mistakes.add(error)
            if content == (content := blank_block(content, offset, _ITEM_START)):
                break
        else:
            return Node(root, source) if root else None
    return None


def _compose(content: str, source: Source) -> yaml.Node | None:
    if blank := re.search(r"^[ -]*(?:\w+: ?)?(\u00a0)", content, re.MULTILINE | re.ASCII):
        raise Location(source, blank.start(1)).error("this is a no-break space; type a plain one")
    if stray := _NOT_ALLOWED.search(content):
        message = f"character U+{ord(stray[0]):04X} is not allowed in YAML, but as an escape"
        raise Location(source, stray.start()).error(message)
    try:
        return compose_document(content, source)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(source, error) from None


def _syntax_error(source: Source, error: yaml.MarkedYAMLError) -> SchemaError:
    offset = error.problem_mark.index if error.problem_mark else 0
    if error.context_mark and re.search("quoted scalar|simple key", error.context or ""):
        offset = error.context_mark.index  # The parser gave up long after the mistake.
    message = "invalid YAML: " + ", ".join(filter(None, (error.context, error.problem)))
    before = source.content[source.content.rfind("\n", 0, offset) + 1 : offset]
    if source.content[offset : offset + 1] == "\t":
        message = "invalid YAML: a tab cannot indent or separate; use spaces"
    elif source.content.startswith("```", offset):
        message = "this is a Markdown code fence, and not YAML; remove the line"
    elif "simple key" in message:
        message = "invalid YAML: expected 'key: value', with a space after the colon"
    elif re.match(r"[ -]*func:.*\(", before) and "mapping values" in message:
        message = "a signature has each type before its name, as in 'f(Tensor x, float eps=1e-6)'"
    elif re.match(r" *(shape|over|strides): *\[", before):
        message = "YAML cannot read this as a list; write it in round brackets"
    elif "flow" in message:
        message += f"; {_COMMA_HINT}"
    elif any(word in message for word in ("alias", "mapping values", "block mapping")):
        message += "; check the indentation" + _QUOTING_HINT
    return Location(source, offset).error(message)
