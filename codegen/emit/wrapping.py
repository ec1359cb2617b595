"""Breaks the long lines of rendered C++, each where it is least nested."""

from __future__ import annotations

import bisect
import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

WIDTH = 100
_CONTINUATION = " " * 4
# A line that is cut shorter than this has gained little, and one with less room is left alone.
_LEAST_LENGTH = 32
# In the order in which a line is best broken after them.
_SEPARATORS = ("=", ",", "?", ":", "||", "&&", "==", "!=", "<", "<=", ">", ">=", "+", "-", "*", "/")
_TOKENS = re.compile(
    r"""(?P<string>"(?:\\.|[^"\\])*")|/\*.*?\*/|//.*"""
    r"|(?P<open>[({\[]|(?<=\w)<)|(?P<close>[)}\]]|(?<![ -])>)"
    rf"|(?P<separator>,| (?:{'|'.join(map(re.escape, _SEPARATORS))})) "
)
_INSIDE_STRING = 1000


class _Break(NamedTuple):
    position: int
    depth: int
    rank: int = len(_SEPARATORS)


def wrapped(text: str) -> str:
    lines = text.split("\n")
    return "\n".join(line if len(line) <= WIDTH else "\n".join(_parts(line)) for line in lines)


def _parts(line: str) -> Iterator[str]:
    code = line.lstrip()
    margin = line[: len(line) - len(code)]
    if code.startswith("// "):
        yield from (
            f"{margin}// {part}" for part in textwrap.wrap(code[3:], WIDTH - 3 - len(margin))
        )
        return
    has_room = not code.startswith("#") and len(margin) + 2 * _LEAST_LENGTH <= WIDTH
    breaks = list(_breaks(code)) if has_room else []
    start, lead, depths = 0, margin, list[int]()
    while len(code) - start > (room := WIDTH - len(lead)):
        fits_next = len(code) - (WIDTH - len(margin + _CONTINUATION))
        if not (cut := _best(breaks, start, start + room, fits_next)):
            break
        quote = '"' * (cut.depth == _INSIDE_STRING)
        yield (lead + code[start : cut.position] + quote).rstrip()
        depths = [*(depth for depth in depths if depth < cut.depth), cut.depth]
        start, lead = cut.position, margin + _CONTINUATION * min(len(depths), 3) + quote
    yield lead + code[start:]


def _breaks(code: str) -> Iterator[_Break]:
    depth = 0
    for token in _TOKENS.finditer(code):
        if token["separator"]:
            yield _Break(token.end(), depth, _SEPARATORS.index(token["separator"].strip()))
        elif token["string"]:
            spaces = re.finditer(r' (?!"$)', token[0])
            yield from (_Break(token.start() + space.end(), _INSIDE_STRING) for space in spaces)
        elif token["open"]:
            depth += 1
            yield _Break(token.end(), depth)
        elif token["close"]:
            depth -= 1


def _best(breaks: list[_Break], start: int, end: int, fits_next: int) -> _Break | None:
    """A break from `fits_next` on leaves no more than fills the next line."""
    first, last = (
        bisect.bisect(breaks, place, key=lambda b: b.position) for place in (start, end - 1)
    )

    def badness(cut: _Break) -> tuple[bool, bool, int, int, int]:
        is_short = cut.position - start < _LEAST_LENGTH and cut.position < fits_next
        return cut.depth == _INSIDE_STRING, is_short, cut.depth, cut.rank, -cut.position

    return min(breaks[first:last] or breaks[first : first + 1], key=badness, default=None)
