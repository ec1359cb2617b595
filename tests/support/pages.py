"""The repository's Markdown files, as their code blocks, links and headings."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

from portability.checkout import checkout_files
from support.installed import ROOT

_FILE_NAME = re.compile(r"(?:#|//) ([\w/-]+\.\w+)\n")


@dataclass(frozen=True)
class Block:
    # The words after the opening fence: a language, and perhaps a mark.
    kind: str
    text: str
    # Of the opening fence, from 1.
    line: int

    @property
    def file(self):
        """What a comment in its first line names."""
        return found[1] if (found := _FILE_NAME.match(self.text)) else None


class Page:
    def __init__(self, path):
        self.path = Path(path)
        self._tokens = MarkdownIt().enable("table").parse(self.path.read_text("utf-8"))
        self._inline = [child for token in self._tokens for child in token.children or ()]

    def __str__(self):
        return self.path.relative_to(ROOT).as_posix()

    @property
    def blocks(self):
        """An indented block is among them, with no kind."""
        found = (token for token in self._tokens if token.type in ("fence", "code_block"))
        return [Block(token.info, token.content, token.map[0] + 1) for token in found]

    @property
    def links(self):
        targets = (token.attrs.get("href") or token.attrs.get("src") for token in self._inline)
        return [target for target in targets if target]

    @property
    def code_spans(self):
        return [token.content for token in self._inline if token.type == "code_inline"]

    @property
    def anchors(self):
        """As GitHub derives them from the headings."""
        pairs = zip(self._tokens, self._tokens[1:], strict=False)
        titles = (text.content for opening, text in pairs if opening.type == "heading_open")
        return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


PAGES = [Page(path) for path in checkout_files() if path.suffix == ".md"]
