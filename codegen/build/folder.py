"""The one writer of a build folder."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from opsmith import snapshot

from ..system import file_lock

RUNTIME = Path(snapshot.__file__).resolve().parent
MANIFEST = ".opsmith-files"


def runtime_files(folder: str, pattern: str = "**/*", renamed: str = "") -> dict[str, str]:
    """Files to copy into a build folder. It then depends on their text, not their place."""
    root = RUNTIME / folder
    paths = sorted(path for path in root.glob(pattern) if path.is_file())
    return {
        f"{renamed or folder}/{path.relative_to(root).as_posix()}": path.read_text("utf-8")
        for path in paths
    }


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Creates a build folder, and keeps other builds out. The lock dies with its holder."""
    folder.mkdir(parents=True, exist_ok=True)
    with file_lock(folder / ".lock"):
        yield


def write_files(folder: Path, files: Mapping[str, str]) -> list[str]:
    """Makes `files` the folder's generated files, and gives the names of those that changed.

    An unchanged file is not touched, so ninja leaves it be. Only a file that an earlier call wrote
    is ever removed.
    """
    manifest = folder / MANIFEST
    earlier = manifest.read_text("utf-8", "replace").split("\n") if manifest.exists() else []
    for name in set(earlier) - set(files):
        stale = folder / name
        # Unlike Path's, this test takes any name that a damaged manifest may hold.
        if os.path.isfile(stale) and stale.resolve().is_relative_to(folder.resolve()):  # noqa: PTH113
            stale.unlink()
    _write(manifest, "\n".join(sorted(files)))
    return [name for name in sorted(files) if _write(folder / name, files[name])]


def _write(path: Path, text: str) -> bool:
    return replace_file(path, text.encode(errors="surrogateescape"))


def replace_file(path: Path, content: bytes) -> bool:
    """Writes the file unless it already holds this. No reader, and no crash, finds it half done."""
    if path.exists() and path.read_bytes() == content:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)
    return True
