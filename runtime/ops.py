"""The built-in library. Each op is a function of this module."""

import functools as _functools
import pathlib as _pathlib
import typing as _typing

from opsmith import _core
from opsmith.library import Library as _Library
from opsmith.library import installed_library as _installed_library
from opsmith.system import library_file as _library_file


def _open() -> _Library:
    package = _pathlib.Path(__file__).parent
    schema = package / "native_functions.yaml"
    if not schema.exists():  # In a checkout it is at the top.
        schema = package.parent / schema.name
    reopen = _functools.partial(_installed_library, __name__)
    return _Library("opsmith", package / _library_file("_builtins"), schema, reopen, installed=True)


_library = _open()
__all__ = list(_library._ops)
globals().update(_library._ops)

if _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> _core.Op: ...
