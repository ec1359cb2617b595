"""Runs ninja, and catches what its timestamps miss.

That is an output which was damaged or left half written, and a header which was replaced by an
older file. After each run, the ledger has the digests of both.
"""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Container
from pathlib import Path

from opsmith.cache import file_digest

from ..system import changed_ns
from .folder import replace_file
from .ninja import find_ninja, run_ninja

_LEDGER = ".ledger.json"
_UNFINISHED = ".unfinished"
_LOGS = (".ninja_log", ".ninja_deps")
# No file has this digest.
_UNKNOWN = "?"


def was_killed(folder: Path) -> bool:
    return (folder / _UNFINISHED).exists()


def run_checked(folder: Path, generated: Container[str], show_progress: bool) -> dict[str, str]:
    """Gives the digest of each header that the build read, but for the `generated` ones."""
    _remove_stale_outputs(folder)
    (folder / _UNFINISHED).touch()
    started = (folder / _UNFINISHED).stat().st_mtime_ns
    try:
        run_ninja(folder, show_progress=show_progress)
    finally:
        readers = _readers_by_header(folder, generated)
        headers = {path: _digest_unless_changed(path, started) for path in readers}
        outputs = {name: file_digest(folder / name) for name in (*_outputs(folder), *_LOGS)}
        ledger = {"outputs": outputs, "headers": headers, "readers": readers}
        replace_file(folder / _LEDGER, json.dumps(ledger).encode())
        (folder / _UNFINISHED).unlink()
    return headers


def _remove_stale_outputs(folder: Path) -> None:
    try:
        ledger = json.loads((folder / _LEDGER).read_bytes())
    except (OSError, ValueError):
        stale = [*_LOGS]  # Without them, ninja trusts no output.
    else:
        outputs, headers = ledger["outputs"].items(), ledger["headers"].items()
        stale = [name for name, known in outputs if file_digest(folder / name) != known]
        for header in (path for path, known in headers if file_digest(path) != known):
            stale += ledger["readers"][header]
    for name in stale:
        (folder / name).unlink(missing_ok=True)


def _digest_unless_changed(path: str, since: int) -> str:
    """The compiler may have read either text of a header that changed during the build."""
    found = file_digest(path)
    return found if found and changed_ns(Path(path).stat()) < since else _UNKNOWN


def _ask_ninja(folder: Path, *tool: str) -> list[str]:
    answer = subprocess.run([find_ninja(), "-t", *tool], cwd=folder, capture_output=True)
    return [*map(os.fsdecode, answer.stdout.splitlines())]


def _outputs(folder: Path) -> list[str]:
    return [line.rpartition(": ")[0] for line in _ask_ninja(folder, "targets", "all") if line]


def _readers_by_header(folder: Path, generated: Container[str]) -> dict[str, list[str]]:
    readers: dict[str, list[str]] = {}
    output = ""
    for line in _ask_ninja(folder, "deps"):
        if not line.startswith("    "):
            output = line.rpartition(": #deps ")[0]
        elif line[4:] not in generated:
            readers.setdefault(line[4:], []).append(output)
    return {str(folder.absolute() / header): outputs for header, outputs in readers.items()}
