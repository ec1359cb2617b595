"""A built library of ops."""

import os
import sys
import weakref
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opsmith import _core
from opsmith.forks import cached_property, holding_off_forks

if TYPE_CHECKING:
    from opsmith.overloads import Overload

# The latest of each name, and every one that is still in use.
_by_name: "weakref.WeakValueDictionary[str, Library]" = weakref.WeakValueDictionary()
_in_use: "weakref.WeakValueDictionary[int, Library]" = weakref.WeakValueDictionary()


class Library:
    """The ops of one schema, as attributes.

    Its own attributes start with an underscore, which no op's name does. A pickle holds `reopen`,
    which gives the library again in another process. One that is `installed` is found by its
    module, and any other by its digest. `sources` is the text that derivatives will be built from,
    which the binary does not reflect.
    """

    def __init__(
        self,
        name: str,
        binary: Path,
        schema: Path,
        reopen: "Callable[[], Library] | None" = None,
        *,
        installed: bool = False,
        sources: str = "",
    ) -> None:
        self._name = name
        self._binary = binary.absolute()
        self._schema = schema
        self._reopen, self._installed = reopen, installed
        self._sources = sources
        self._ops = _core.load_ops(self, os.fsencode(self._binary))
        self._found: dict[tuple[str, str], Overload] = {}
        for op_name, op in self._ops.items():
            setattr(self, op_name, op)
        _by_name.pop(name, None)
        _by_name[name] = self
        _in_use[id(self)] = self
        if hasattr(sys.modules.get("torch"), "library"):
            import_module("opsmith.torch").register(self)

    def __repr__(self) -> str:
        return f"<opsmith library {self._name!r}: {', '.join(self._ops)}>"

    def _op(self, name: str, overload: str) -> _core.Op:
        """An op with just this overload. A derived one that the table lacks is built."""
        if not name.startswith("_"):
            return getattr(self._ops[name], overload or "default")  # type: ignore[no-any-return]
        if op := _core.find_op(self, os.fsencode(self._binary), name, overload):
            return op
        with holding_off_forks():
            binary = import_module("opsmith.loading").build_derived(self, name, overload)
        op = _core.find_op(self, os.fsencode(binary), name, overload)
        assert op
        return op

    def _overload(self, name: str, overload: str) -> "Overload":
        if found := self._found.get((name, overload)):
            return found
        with holding_off_forks():  # Imported here, since ordinary calls never need it.
            from opsmith.overloads import Overload

        return self._found.setdefault((name, overload), Overload(self._op(name, overload)))

    def _overloads(self) -> "list[Overload]":
        """Those of the schema, without the derived ones."""
        ops = dict.fromkeys(self._ops.values())
        return [self._overload(op.__name__, entry[0]) for op in ops for entry in op._entries()]

    @cached_property
    def _digest(self) -> str:
        """The same wherever the same ops are built, whatever the machine."""
        with holding_off_forks():
            import hashlib

        entries = [entry for op in self._ops.values() for entry in op._entries()]
        return hashlib.sha256(repr((entries, self._sources)).encode()).hexdigest()

    def __reduce__(self) -> tuple[Any, ...]:
        if not self._reopen:
            raise TypeError(f"cannot pickle the library {self._name!r}, as nothing can reopen it")
        if self._installed:
            return self._reopen, ()
        return _same_library, (self._name, self._digest, self._reopen)

    def __copy__(self) -> "Library":
        return self

    def __deepcopy__(self, memo: object) -> "Library":
        return self

    if TYPE_CHECKING:
        # A real one would slow down the look-up of every op.
        def __getattr__(self, name: str) -> _core.Op: ...


def _living(libraries: "weakref.WeakValueDictionary[Any, Library]") -> list[Library]:
    """Plain iteration fails if another thread loads a library meanwhile."""
    return [library for reference in libraries.valuerefs() if (library := reference())]


def live_libraries() -> dict[str, Library]:
    """The latest library of each name, oldest first."""
    return {library._name: library for library in _living(_by_name)}


def libraries_in_use() -> list[Library]:
    """Those that a later load has replaced, too."""
    return _living(_in_use)


def library_in_use(name: str, digest: str) -> Library | None:
    candidates = (_by_name.get(name), *libraries_in_use())
    named = (each for each in candidates if each and each._name == name)
    return next((library for library in named if library._digest == digest), None)


def installed_library(module: str) -> Library:
    library: Library = import_module(module)._library
    return library


# By name, the last pickle's digest and library. A task's pickle would otherwise open it each time.
_unpickled: dict[str, tuple[str, Library]] = {}


def _same_library(name: str, digest: str, reopen: Callable[[], Library]) -> Library:
    """Under another version of Opsmith, the same text opens with another digest."""
    if library := library_in_use(name, digest):
        return library
    pickled, library = _unpickled.get(name, (None, None))
    if not library or pickled != digest:
        _unpickled[name] = digest, (library := reopen())
    return library


def reduce_op(op: _core.Op) -> tuple[Any, ...]:
    library, name = op._library, op.__name__
    if library._ops.get(name) is op:
        return getattr, (library, name)
    return library._op, (name, op._entries()[0][0])
