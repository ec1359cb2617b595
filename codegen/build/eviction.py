"""Lists what is in the cache, and keeps it within its size.

Removing a folder never breaks a running process: that has its binaries open, and the text of its
schemas in memory. A folder in which a build is running is left alone.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import filelock

from opsmith.cache import SIZE, cache_root

from .folder import LOCK, replace_file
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
                if (folder / LOCK).exists():
                    yield Cached(folder, _disk_usage(folder), folder.stat().st_mtime)


def _disk_usage(folder: Path) -> int:
    return sum(512 * path.lstat().st_blocks for path in (folder, *folder.rglob("*")))


def make_room_for(folder: Path) -> None:
    """Notes the size of a folder that was just built in, and evicts the least recently used."""
    size = _disk_usage(folder)
    replace_file(folder / SIZE, str(size).encode())
    os.utime(folder / SIZE)
    room = size_limit() - size
    for cached in cached_folders():
        if cached.folder != folder and (room := room - cached.size) < 0:
            evict(cached.folder)


def evict(folder: Path) -> bool:
    """Whether it is gone."""
    with suppress(OSError), filelock.FileLock(folder / LOCK, timeout=0):  # Timeout is an OSError.
        remove_locked(folder)
    return not folder.exists()


def remove_locked(folder: Path) -> None:
    """The lock goes last, since another build may start as soon as it has gone."""
    for path in folder.iterdir():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path, ignore_errors=True)
        elif path.name != LOCK:
            path.unlink(missing_ok=True)
    (folder / LOCK).unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()
