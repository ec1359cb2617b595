"""Finds a binary in the cache, and tells whether it is stale, with no help from the generator."""

import ctypes
import hashlib
import json
import os
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from opsmith.snapshot import BUILT_IN_SCHEMA, HOME, Answers, Snapshot
from opsmith.system import others_can_write, user_id

RECORD = ".record.json"
# Its time of change is when the folder was last used.
SIZE = ".size"
BINARIES = "built"

# Each combination has folders of its own.
SETTINGS = (
    *("CXX", "CXXFLAGS", "LDFLAGS", "CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"),
    *("OPSMITH_CUDA_ARCHS", "CUDA_HOME", "NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"),
)
GENERATOR = [HOME / name for name in ("codegen", "kernels", "templates")]
_PACKAGE = Path(__file__).resolve().parent
_SOURCES = (".py", ".j2", ".h", ".cuh", ".cu", ".cpp")
_first_opsmith_digest = ""


class Record(NamedTuple):
    """All that a folder's binary was made from."""

    schema: str
    # The derived op that it holds, or nothing if it holds the schema's own.
    op: str
    binary: str
    opsmith: str
    answers: Answers
    # Digests, of each compiler's version and of each header from outside the folder.
    compilers: Sequence[tuple[Sequence[str], str]]
    headers: dict[str, str]

    @staticmethod
    def read(folder: Path) -> "Record | None":
        try:
            return Record(**json.loads((folder / RECORD).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None


def cache_root() -> Path:
    """Private to its user, since what is in it gets loaded as code."""
    if given := os.environ.get("OPSMITH_CACHE_DIR"):
        root = Path(given).expanduser().absolute()
    else:
        import platformdirs

        root = platformdirs.user_cache_path("opsmith")
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    if others_can_write(root.stat()):  # Such as /tmp, or a container's volume.
        root /= f"user-{user_id()}"
        root.mkdir(mode=0o700, exist_ok=True)
        if root.is_symlink() or others_can_write(root.stat()):
            raise PermissionError(
                f"other users can change {root}, so it cannot be Opsmith's cache; "
                "set OPSMITH_CACHE_DIR to a folder of your own"
            )
    return root


def cache_folder(key: Iterable[object], label: str) -> Path:
    settings = [os.environ.get(name, "") for name in SETTINGS]
    return cache_root() / f"{digest(json.dumps([*map(str, key), settings]).encode())}-{label}"


def schema_folder(snapshot: Snapshot, isa: str, derived: tuple[str, str] | None = None) -> Path:
    """A schema keeps its folder through edits. An installed one keeps it wherever it moves."""
    _, installed, within = str(snapshot.schema).rpartition(f"{os.sep}site-packages{os.sep}")
    text = snapshot.copy().ask("text", snapshot.schema) if installed else ""
    return cache_folder([within, text, derived], isa)


def find_binary(folder: Path, snapshot: Snapshot) -> Path | None:
    """The folder's binary, opened, unless it is stale or damaged. It takes no lock."""
    record = Record.read(folder)
    if not (
        record
        and record.schema == str(snapshot.schema)  # Else its headers may be others.
        and snapshot.agrees_with(record.answers)
        and record.opsmith == opsmith_digest()
        and all(file_digest(path) == known for path, known in record.headers.items())
        and all(version_digest(command) == known for command, known in record.compilers)
        and file_digest(binary := folder / BINARIES / record.binary) == binary.stem
    ):
        return None
    try:
        keep_open(binary)
    except OSError:  # Another process has just replaced or evicted it.
        return None
    snapshot.answers |= record.answers
    with suppress(OSError):  # A read-only cache still serves.
        os.utime(folder / SIZE)
    return binary


def keep_open(binary: Path) -> Path:
    """From now on this process can open that path, even if the file is removed."""
    ctypes.CDLL(str(binary))
    return binary


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def file_digest(path: str | Path) -> str:
    """Empty for a file that cannot be read."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs as much as the read)
            return digest(file.read())
    except OSError:
        return ""


def version_digest(compiler: Sequence[str]) -> str:
    try:
        return digest(subprocess.check_output([*compiler, "--version"], stderr=subprocess.STDOUT))
    except (OSError, subprocess.CalledProcessError):
        return ""


def opsmith_digest() -> str:
    """Of the text of the generator and of what it reads, wherever that is installed."""
    now = sources_digest([*GENERATOR, _PACKAGE / "include", _PACKAGE / "cuda"], BUILT_IN_SCHEMA)
    # After an upgrade, a running process still has the old generator.
    global _first_opsmith_digest
    _first_opsmith_digest = _first_opsmith_digest or now
    return f"{_first_opsmith_digest}-{now}"


def sources_digest(folders: Iterable[Path], *files: Path) -> str:
    named = [pair for folder in folders for pair in _sources(str(folder), folder.name)]
    named += [(path.name, file_digest(path)) for path in files]
    return digest(json.dumps(named).encode())


def _sources(folder: str, name: str) -> Iterator[tuple[str, str]]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.endswith(_SOURCES):
            yield f"{name}/{entry.name}", file_digest(entry.path)
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _sources(entry.path, f"{name}/{entry.name}")
