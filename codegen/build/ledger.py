"""Runs ninja, and catches what its timestamps miss.

That is an output which was damaged or left half written, and an input which has changed but seems
older than its output. After each run, the ledger has the digests of both.
"""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Container
from itertools import chain
from pathlib import Path

from opsmith.cache import file_digest

from ..system import changed_ns
from .folder import replace_file
from .ninja import BuildError, NinjaKilled, find_ninja, run_ninja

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
    succeeded = ended = False
    try:
        run_ninja(folder, show_progress=show_progress)
        succeeded = ended = True
    except BuildError as error:
        ended = not isinstance(error, NinjaKilled)
        raise
    finally:
        inputs = _write_ledger(folder, generated, started, succeeded)
        if ended:
            (folder / _UNFINISHED).unlink()
    return {
        str(folder.absolute() / name): known
        for name, known in inputs.items()
        if name not in generated
    }


def _write_ledger(
    folder: Path, generated: Container[str], started: int, succeeded: bool
) -> dict[str, str]:
    """Gives the digests of what the compilers read."""
    readers = _readers_by_input(folder)
    inputs = {
        name: file_digest(folder / name)
        if name in generated
        else _digest_unless_changed(folder / name, started)
        for name in readers
    }
    # Ninja distrusts an object that a failed step wrote, but not a library.
    trusted = {*_LOGS, *chain(*readers.values())}
    outputs = {
        name: file_digest(folder / name) if succeeded or name in trusted else _UNKNOWN
        for name in (*_outputs(folder), *_LOGS)
    }
    ledger = {"outputs": outputs, "inputs": inputs, "readers": readers}
    replace_file(folder / _LEDGER, json.dumps(ledger).encode())
    return inputs


def _remove_stale_outputs(folder: Path) -> None:
    try:
        ledger = json.loads((folder / _LEDGER).read_bytes())
        outputs, inputs = ledger["outputs"].items(), ledger["inputs"].items()
    except (OSError, ValueError, KeyError):
        stale = [*_LOGS]  # Without them, ninja trusts no output.
    else:
        stale = [name for name, known in outputs if file_digest(folder / name) != known]
        for changed in (name for name, known in inputs if file_digest(folder / name) != known):
            stale += ledger["readers"][changed]
        if stale:  # So that no old library is left to pass for the new one, if a failure is missed.
            stale += ledger["outputs"].keys() - {*_LOGS, *chain(*ledger["readers"].values())}
    for name in stale:
        (folder / name).unlink(missing_ok=True)


def _digest_unless_changed(path: Path, since: int) -> str:
    """The compiler may have read either text of a header that changed during the build."""
    found = file_digest(path)
    return found if found and changed_ns(path.stat()) < since else _UNKNOWN


def _ask_ninja(folder: Path, *tool: str) -> list[str]:
    answer = subprocess.run([find_ninja(), "-t", *tool], cwd=folder, capture_output=True)
    return [*map(os.fsdecode, answer.stdout.splitlines())]


def _outputs(folder: Path) -> list[str]:
    return [line.rpartition(": ")[0] for line in _ask_ninja(folder, "targets", "all") if line]


def _readers_by_input(folder: Path) -> dict[str, list[str]]:
    readers: dict[str, list[str]] = {}
    output = ""
    for line in _ask_ninja(folder, "deps"):
        if line.startswith("    "):
            readers.setdefault(line[4:], []).append(output)
        else:
            output = line.rpartition(": #deps ")[0]
    return readers
