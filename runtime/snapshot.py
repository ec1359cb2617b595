"""The files of a schema, as they were when it was read.

The generator reaches users' files only through `read_bytes`, `is_folder` and `real_path`. A
snapshot keeps their answers, so that it can tell whether a build is stale, and can stand in for
files that have since changed, or that were never on this machine.
"""

import errno
import os
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# It holds codegen/, kernels/, templates/ and the built-in schema. In a checkout it is the top.
HOME = _PACKAGE if (_PACKAGE / "codegen").is_dir() else _PACKAGE.parent
BUILT_IN_SCHEMA = HOME / "native_functions.yaml"
_KERNELS = HOME / "kernels"

# By question, such as "text:helpers.py". Paths are relative to the schema's folder. An int is the
# errno of a file that could not be read.
Answers = dict[str, str | int]
# The file in which a wheel keeps them, beside its binary.
PACKAGED_ANSWERS = "sources.json"
# The generator refuses a longer file, so one byte more is all that it needs.
MAX_FILE_BYTES = 1 << 20


def _start_of(path: Path) -> bytes:
    if not stat.S_ISREG(mode := path.stat().st_mode) and not stat.S_ISDIR(mode):
        raise OSError(errno.EINVAL, os.strerror(errno.EINVAL), str(path))  # A pipe might never end.
    with path.open("rb") as file:
        return file.read(MAX_FILE_BYTES + 1)


def _text(path: Path, folder: Path) -> str | int:
    try:
        return _start_of(path).decode(errors="surrogateescape")
    except OSError as error:
        return error.errno or errno.EIO


_QUESTIONS: dict[str, Callable[[Path, Path], str | int]] = {
    "text": _text,
    "folder": lambda path, folder: "yes" if path.is_dir() else "no",
    "real": lambda path, folder: os.path.relpath(os.path.realpath(path), folder),
}


class Snapshot:
    """What `answers` lacks is asked of the file system, once."""

    def __init__(self, schema: Path, answers: Mapping[str, str | int] | None = None) -> None:
        # As the user wrote it, for messages.
        self.given = schema
        self.schema = schema.parent.resolve() / schema.name
        self.answers: Answers = dict(answers or {})

    @staticmethod
    def of_text(schema: Path, text: str) -> "Snapshot":
        return Snapshot(schema, {f"text:{schema.name}": text})

    def agrees_with(self, answers: Answers) -> bool:
        trial = self.copy()
        return all(trial._answer(question) == answer for question, answer in answers.items())

    def copy(self) -> "Snapshot":
        """One that means the same files, whatever the working folder becomes."""
        return Snapshot(self.schema, self.answers)

    def texts(self) -> dict[str, str]:
        return {
            question.removeprefix("text:"): answer
            for question, answer in self.answers.items()
            if question.startswith("text:") and isinstance(answer, str)
        }

    def files(self) -> list[Path]:
        return [self.schema.parent / name for name in self.texts()]

    @contextmanager
    def in_use(self) -> Iterator[Path]:
        """Has the generator read through this snapshot. It gives the schema's path."""
        token = _in_use.set(self)
        try:
            yield self.given
        finally:
            _in_use.reset(token)

    def ask(self, kind: str, path: Path) -> str | int:
        if path.is_relative_to(self.given.parent):
            return self._answer(f"{kind}:{path.relative_to(self.given.parent)}")
        return self._answer(f"{kind}:{os.path.relpath(path, self.schema.parent)}")

    def _answer(self, question: str) -> str | int:
        if question not in self.answers:
            kind, _, name = question.partition(":")
            self.answers[question] = _QUESTIONS[kind](self.schema.parent / name, self.schema.parent)
        return self.answers[question]


_in_use: ContextVar[Snapshot | None] = ContextVar("snapshot", default=None)


def _snapshot_for(path: Path) -> Snapshot | None:
    is_opsmith_itself = path == BUILT_IN_SCHEMA or path.is_relative_to(_KERNELS)
    return None if is_opsmith_itself else _in_use.get()


def read_bytes(path: Path) -> bytes:
    if not (snapshot := _snapshot_for(path)):
        return _start_of(path)
    if isinstance(answer := snapshot.ask("text", path), int):
        raise OSError(answer, os.strerror(answer), str(path))
    return answer.encode(errors="surrogateescape")


def is_folder(path: Path) -> bool:
    snapshot = _snapshot_for(path)
    return snapshot.ask("folder", path) == "yes" if snapshot else path.is_dir()


def real_path(path: Path) -> Path:
    if not (snapshot := _snapshot_for(path)):
        return path.resolve()
    return Path(os.path.normpath(snapshot.schema.parent / str(snapshot.ask("real", path))))
