"""What a body can subscript, beyond tuples and lists: a tensor, a row, or the position."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ..ir.nodes import Update
from .arithmetic import Arithmetic
from .values import Described, IntList


@dataclass(frozen=True, eq=False)
class Subscripted(Described):
    read: Callable[[Arithmetic, tuple[object, ...]], object]
    write: Callable[[Arithmetic, tuple[object, ...], object, Update | None], None] | None = None
    shape: IntList | None = None


@dataclass(frozen=True)
class Each:
    """The last subscript of a read that is unpacked, which gives a tuple of this many."""

    count: int


def counts_from_end(subscript: object) -> bool:
    """Only a constant does. A computed index that is negative is more likely a mistake."""
    return isinstance(subscript, int) and subscript < 0
