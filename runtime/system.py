"""How each operating system names a shared library."""

import sys

_LIBRARY_SUFFIXES = {"darwin": ".dylib", "win32": ".dll"}


def library_file(stem: str, system: str = sys.platform) -> str:
    """`system` is spelled as in `sys.platform`."""
    return stem + _LIBRARY_SUFFIXES.get(system, ".so")
