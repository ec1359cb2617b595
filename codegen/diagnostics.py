"""Text that remembers where it was written, and errors that point there."""

from __future__ import annotations

import difflib
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from opsmith.snapshot import read_bytes

from .limits import MAX_FILE_BYTES, MAX_MISTAKES

_EXCERPT_WIDTH = 160
_LONGEST_SLIP = 100
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Source:
    """A whole file."""

    path: Path
    content: str = field(repr=False)

    @staticmethod
    def read(path: Path) -> Source:
        data = read_bytes(path)
        if len(data) > MAX_FILE_BYTES:
            start = Location(Source(path, data[:_EXCERPT_WIDTH].decode(errors="replace")), 0)
            raise start.overrun(f"a file can have at most {MAX_FILE_BYTES:,} bytes")
        try:
            return Source.decoded(path, data)
        except UnicodeDecodeError as error:
            readable = Source.decoded(path, error.object[: error.start])
            where = Location(readable, len(readable.content))
            raise where.error("this file is not UTF-8 text; save it as UTF-8") from None

    @staticmethod
    def decoded(path: Path, data: bytes) -> Source:
        return Source(path, io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read())

    @staticmethod
    def named_at(path: Path, where: Location) -> Source:
        """Reads a file that another file names."""
        try:
            return Source.read(path)
        except OSError as error:
            raise where.error(f"cannot read {path}: {error.strerror}") from None
        except SchemaError:
            raise
        except ValueError:
            raise where.error("no file can have this name") from None

    def whole(self) -> Text:
        return Text(self.content, self, 0, len(self.content))


@dataclass(frozen=True)
class Location:
    source: Source
    offset: int
    length: int = 1

    @property
    def line(self) -> int:
        return self.source.content.count("\n", 0, self.offset) + 1

    @property
    def column(self) -> int:
        return self.offset - self.source.content.rfind("\n", 0, self.offset)

    def error(self, message: str) -> SchemaError:
        return SchemaError(Diagnostic(self, message))

    def overrun(self, message: str) -> SchemaError:
        return SchemaError(Diagnostic(self, message, is_final=True))

    def __str__(self) -> str:
        return f"{self.source.path}:{self.line}:{self.column}"

    def as_json(self) -> dict[str, object]:
        return {"file": str(self.source.path), "line": self.line, "column": self.column}

    def render(self, severity: str, message: str) -> str:
        line = self.source.content.split("\n")[self.line - 1].replace("\t", " ")
        start = max(0, self.column - _EXCERPT_WIDTH)
        excerpt = line[start : self.column + _EXCERPT_WIDTH]
        indent = self.column - 1 - start
        underline = "^".ljust(min(self.length, len(excerpt) - indent), "~")
        return f"{self}: {severity}: {message}\n  {excerpt}\n  {' ' * indent}{underline}"


@dataclass(frozen=True)
class Text:
    """A string, and the stretch of its file that spells it."""

    value: str
    source: Source = field(compare=False, repr=False)
    start: int = field(compare=False, repr=False)
    end: int = field(compare=False, repr=False)

    def locate(self, offset: int = 0, length: int | None = None) -> Location:
        """Finds `value[offset]` in the file, across YAML's indentation, quotes and folding."""
        content, cursor, found = self.source.content, self.start, self.start
        length = len(self.value) if length is None else length
        # A blank stands for the word after it, and a line's end for the place after its last word.
        rest = self.value[offset:]
        offset += len(rest) - len(rest.lstrip(" \t" if offset else None))
        is_end = not self.value[offset : offset + 1].strip()
        if not is_end and content.startswith(self.value, cursor):
            return Location(self.source, cursor + offset, length)
        for character in self.value[: offset + 1]:
            if not character.isspace() and (at := content.find(character, cursor, self.end)) >= 0:
                found, cursor = at, at + 1
        return Location(self.source, cursor if is_end else found, length)

    def error(self, message: str) -> SchemaError:
        return self.locate().error(message)

    def slice(self, start: int, end: int) -> Text:
        return Text(self.value[start:end], self.source, self.locate(start).offset, self.end)


@dataclass(frozen=True)
class Diagnostic:
    location: Location
    message: str
    notes: tuple[tuple[Location, str], ...] = ()
    # A limit was passed, so no more mistakes are looked for.
    is_final: bool = False

    def with_note(self, location: Location, note: str) -> Diagnostic:
        return replace(self, notes=(*self.notes, (location, note)))

    def as_json(self) -> dict[str, object]:
        notes = [{**location.as_json(), "message": note} for location, note in self.notes]
        return {**self.location.as_json(), "message": self.message, "notes": notes}

    def __str__(self) -> str:
        notes = (location.render("note", note) for location, note in self.notes)
        return "\n".join([self.location.render("error", self.message), *notes])


class SchemaError(ValueError):
    """Mistakes in a schema or its helper files.

    One with no diagnostics stops work that an earlier mistake, already noted, has made pointless.
    """

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    @property
    def is_final(self) -> bool:
        return any(diagnostic.is_final for diagnostic in self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class Mistakes:
    """Collects errors, so that work can go on and all are reported at once."""

    def __init__(self) -> None:
        self.failed = False
        # By place, since a body is typed for each dtype, and a helper for each caller.
        self._found: dict[tuple[Path, int], Diagnostic] = {}

    @staticmethod
    def around(compute: Callable[[Mistakes], _Result]) -> _Result:
        """What `compute` gives, unless it notes or raises mistakes: then it raises them all."""
        mistakes = Mistakes()
        with mistakes.noting():
            result = compute(mistakes)
        mistakes.raise_all()
        return result

    def add(self, error: SchemaError) -> None:
        """Raises them all if this one is final, or one too many."""
        self.failed = True
        for diagnostic in error.diagnostics:
            place = diagnostic.location
            key = (place.source.path.resolve(), place.offset)
            if key in self._found and not diagnostic.is_final:
                continue
            if len(self._found) >= MAX_MISTAKES and not diagnostic.is_final:
                note = f"that makes over {MAX_MISTAKES} mistakes, so checking stops"
                self._found[key] = replace(diagnostic.with_note(place, note), is_final=True)
                self.raise_all()
            self._found[key] = diagnostic
        if error.is_final:
            self.raise_all()

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except SchemaError as error:
            self.add(error)

    def attempt(self, compute: Callable[[], _Result]) -> _Result | None:
        with self.noting():
            return compute()
        return None

    def raise_all(self) -> None:
        """Raises if anything failed: the schema's mistakes, and then each helper file's."""
        if self.failed:
            places = sorted(self._found, key=lambda place: (place[0].suffix == ".py", place))
            raise SchemaError(*(self._found[place] for place in places))


def gathered(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    """Like `map`, but raises the mistakes of every item together."""
    mistakes, results = Mistakes(), []
    for item in items:
        with mistakes.noting():
            results.append(function(item))
    mistakes.raise_all()
    return results


def blank_block(content: str, offset: int, block_start: str) -> str:
    """Puts spaces over the block that holds `offset`, so that a parser can get past it."""
    starts = [match.start() for match in re.finditer(block_start, content, re.MULTILINE)]
    start = max((at for at in starts if at <= offset), default=0)
    end = min((at for at in starts if at > offset), default=len(content))
    return content[:start] + re.sub(".", " ", content[start:end]) + content[end:]


def listing(words: Iterable[object], conjunction: str = "or") -> str:
    *rest, last = map(str, words)
    return f"{', '.join(rest)} {conjunction} {last}" if rest else last


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def closest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` may be a slip for."""
    if len(word) > _LONGEST_SLIP:
        return None
    spellings = {candidate.lower(): candidate for candidate in sorted(known) if candidate != word}
    typed = unicodedata.normalize("NFKC", word).lower()
    swaps = (typed[:k] + typed[k + 1] + typed[k] + typed[k + 2 :] for k in range(len(typed) - 1))
    close = [swapped for swapped in swaps if swapped in spellings]
    close += difflib.get_close_matches(typed, spellings, n=1, cutoff=0.7)
    return spellings[close[0]] if close else None


def suggestion(word: str, known: Iterable[str]) -> str:
    """A clause to end a message with, or nothing if no known word is close."""
    close = closest(word, known)
    return f"; did you mean '{close}'?" if close else ""


def unknown(noun: str, word: str, known: Iterable[str]) -> str:
    """The message for a word that is not one of a short list."""
    known = list(known)
    expected = f"; expected {listing(known)}" if known else ""
    return f"unknown {noun} '{word}'{suggestion(word, known) or expected}"
