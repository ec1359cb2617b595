"""What the runtime asks of the operating system, where Python's answers differ."""

import os
import sys
from collections.abc import Callable

_LIBRARY_SUFFIXES = {"darwin": ".dylib", "win32": ".dll"}


def library_file(stem: str, system: str = sys.platform) -> str:
    """`system` is spelled as in `sys.platform`."""
    return stem + _LIBRARY_SUFFIXES.get(system, ".so")


def at_fork(**handlers: Callable[[], object]) -> None:
    """As `os.register_at_fork`. Windows has no fork."""
    if sys.platform != "win32":
        os.register_at_fork(**handlers)


def user_id() -> int:
    return 0 if sys.platform == "win32" else os.geteuid()


def others_can_write(status: os.stat_result) -> bool:
    """The superuser aside. Windows keeps that in access lists, which a user's folders inherit."""
    is_foreign = status.st_uid not in (0, user_id())
    return sys.platform != "win32" and (is_foreign or bool(status.st_mode & 0o022))
