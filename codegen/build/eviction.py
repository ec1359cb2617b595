"""Locks and lists the folders of the cache, and keeps them within their size.

Removing a folder never breaks a running process: that has its binaries open, and the text of its
schemas in memory. A folder in which a build is running is left alone.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from opsmith.cache import SIZE, cache_root, digest

from ..system import disk_bytes, file_lock
from .folder import MANIFEST, replace_file
from .ledger import was_killed
from .ninja import BuildError

_DEFAULT_LIMIT = "1G"
_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}
# Nothing else is touched, since OPSMITH_CACHE_DIR may name a folder that has other uses.
_FOLDERS = ("[0-9a-f]" * 16 + "-*", "cuda/*/*")


@dataclass(frozen=True)
class Cached:
    folder: Path
    size: int
    last_used: float


@contextmanager
def build_folder(folder: Path) -> Iterator[None]:
    """Creates a folder in the cache, and keeps other builds and eviction out of it."""
    with _lock(folder):
        if was_killed(folder):
            # Its compilers may still be running. They cannot write into a new folder of that name.
            shutil.rmtree(folder, ignore_errors=True)
        # Whatever the umask, and whoever can look into the cache's own folder.
        root = cache_root()
        (root / folder.relative_to(root).parts[0]).mkdir(mode=0o700, exist_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / SIZE).touch()
        yield


def _lock(folder: Path, wait: bool = True) -> AbstractContextManager[None]:
    """Locks come from a fixed set, as none could safely be removed."""
    root = cache_root()
    (root / ".locks").mkdir(mode=0o700, exist_ok=True)
    return file_lock(root / ".locks" / digest(os.fsencode(folder.name))[:3], wait)


def size_limit() -> int:
    given = os.environ.get("OPSMITH_CACHE_SIZE") or _DEFAULT_LIMIT
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT]?)I?B?", given.upper(), re.ASCII)):
        raise BuildError(f"OPSMITH_CACHE_SIZE must be a size such as 500M or 2G, but is '{given}'")
    return int(float(found[1]) * _UNITS[found[2]])


def cached_folders() -> list[Cached]:
    """The most recently used comes first."""
    return sorted(_scan(cache_root()), key=lambda cached: -cached.last_used)


def _scan(root: Path) -> Iterator[Cached]:
    for folder in (folder for pattern in _FOLDERS for folder in root.glob(pattern)):
        try:
            yield Cached(folder, int((folder / SIZE).read_bytes()), (folder / SIZE).stat().st_mtime)
        except (OSError, ValueError):  # No build in it has finished.
            with suppress(OSError):
                if (folder / SIZE).exists() or (folder / MANIFEST).exists():
                    yield Cached(folder, _disk_usage(folder), folder.stat().st_mtime)


def _disk_usage(folder: Path) -> int:
    return sum(disk_bytes(path.lstat()) for path in (folder, *folder.rglob("*")))


def make_room_for(folder: Path) -> None:
    """Notes the size of a folder that was just built in, and evicts the least recently used."""
    size = _disk_usage(folder)
    replace_file(folder / SIZE, str(size).encode())
    room = size_limit() - size
    for cached in cached_folders():
        if cached.folder != folder and (room := room - cached.size) < 0:
            evict(cached.folder)


def evict(folder: Path) -> bool:
    """Whether it is gone."""
    with suppress(OSError), _lock(folder, wait=False):
        shutil.rmtree(folder)
    return not folder.exists()
