"""All that the generator's commands ask of the operating system, where Python's answers differ."""

from __future__ import annotations

import os
import shlex
import signal
import subprocess
import sys
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NoReturn

from opsmith.system import at_fork

# Windows has no fork, and macOS's own libraries do not survive one.
CAN_FORK = sys.platform == "linux"


def allowed_cpus() -> int:
    """How many this process may run on."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def split_command(line: str) -> list[str]:
    """Raises ValueError. On Windows a backslash is part of a path."""
    return shlex.split(line.replace("\\", "\\\\") if sys.platform == "win32" else line)


def join_command(words: Sequence[str]) -> str:
    """ninja gives a command to the shell, but on Windows straight to its program."""
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


@contextmanager
def file_lock(path: Path, wait: bool = True) -> Iterator[None]:
    """Keeps out other threads and processes, and dies with its holder. It may raise OSError."""
    if sys.platform == "win32":
        import filelock

        with filelock.FileLock(path, blocking=wait):
            yield
    else:
        # filelock's own fork hook would deadlock with the one in opsmith.forks.
        import fcntl

        with path.open("ab", buffering=0) as file:
            _lock_files.add(file)
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            yield


# A child's copy of one would keep the lock after its holder has gone.
_lock_files: weakref.WeakSet[BinaryIO] = weakref.WeakSet()
at_fork(after_in_child=lambda: [file.close() for file in _lock_files])


def disk_bytes(status: os.stat_result) -> int:
    return status.st_size if sys.platform == "win32" else 512 * status.st_blocks


def changed_ns(status: os.stat_result) -> int:
    """When a file was last written or put in its place. Windows's ctime is that of its making."""
    return max(status.st_ctime_ns, status.st_mtime_ns * (sys.platform == "win32"))


@contextmanager
def cpu_limit(seconds: float, error: type[BaseException]) -> Iterator[None]:
    """Raises `error` in Python code that computes for longer. Windows has no such timer."""

    def interrupt(*_: object) -> NoReturn:
        raise error

    if sys.platform == "win32":
        yield
        return
    handler = signal.signal(signal.SIGVTALRM, interrupt)
    remaining, _ = signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, remaining)
        signal.signal(signal.SIGVTALRM, handler)


def end_process_after(cpu_seconds: float) -> None:
    """As `cpu_limit`, but it also stops a kernel. Each call replaces the last."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)


def ran_out_of_time(exit_status: int) -> bool:
    return sys.platform != "win32" and exit_status == -signal.SIGPROF
