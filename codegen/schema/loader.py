"""Composes YAML's nodes, and measures the document as if its aliases were written out."""

from __future__ import annotations

from typing import Any

import yaml
from yaml._yaml import CParser
from yaml.composer import Composer
from yaml.resolver import Resolver

from ..diagnostics import Location, Source
from ..limits import MAX_FILE_BYTES, MAX_NESTING, MAX_YAML_VALUES


def compose_document(content: str, source: Source) -> yaml.Node | None:
    return _Loader(content, source).get_single_node()


class _Loader(Composer, CParser, Resolver):
    def __init__(self, content: str, source: Source) -> None:
        CParser.__init__(self, content)
        Composer.__init__(self)
        Resolver.__init__(self)
        self.source = source
        self.values = self.characters = self.depth = 0
        # By anchor, the values and characters that an alias of it stands for.
        self.sizes: dict[str, tuple[int, int]] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event: Any = self.peek_event()
        values, characters = self.values, self.characters
        self.depth += 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor in self.anchors and event.anchor not in self.sizes:
                raise self._place(event).error("this alias is inside what it stands for")
            self._count(event, *self.sizes.get(str(event.anchor), (0, 0)))
        else:
            self._count(event, 1, len(getattr(event, "value", "")))
        node = super().compose_node(parent, index)
        self.depth -= 1
        if event.anchor:
            self.sizes[event.anchor] = (self.values - values, self.characters - characters)
        return node

    def _count(self, event: yaml.Event, values: int, characters: int) -> None:
        self.values += values
        self.characters += characters
        if self.depth > MAX_NESTING:
            message = f"this is nested too deeply: YAML can have {MAX_NESTING} levels"
            raise self._place(event).overrun(message)
        if self.values > MAX_YAML_VALUES or self.characters > MAX_FILE_BYTES:
            raise self._place(event).overrun(
                f"with its aliases written out, a schema can have at most {MAX_YAML_VALUES:,} "
                f"keys and values, of {MAX_FILE_BYTES:,} characters in all"
            )

    def _place(self, event: Any) -> Location:
        return Location(self.source, event.start_mark.index)
