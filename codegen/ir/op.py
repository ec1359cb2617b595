"""An op after the front end: all that emitters need to know about it."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..dtypes import ARRAY_DTYPES, INT64, DType
from ..schema.model import DTypeSource, Entry, Open
from ..schema.parameters import Parameter
from .nodes import Function
from .rules import Composition, Rule, Rules


class Role(enum.Enum):
    """Named as in opsmith_role."""

    INPUT = enum.auto()
    VIEWED_INPUT = enum.auto()
    OUTPUT = enum.auto()
    VIEWED_OUTPUT = enum.auto()
    COORDINATE = enum.auto()

    @property
    def writes(self) -> bool:
        return self in (Role.OUTPUT, Role.VIEWED_OUTPUT)


class Flag(enum.Enum):
    """Named as in abi.h."""

    MOVES_BITS = enum.auto()
    COPIES = enum.auto()
    OWNS_STORES = enum.auto()
    HAS_LANES = enum.auto()
    ACCUMULATES = enum.auto()


@dataclass(frozen=True)
class Operand:
    name: str
    role: Role
    source: int
    dtype: DTypeSource
    anchored: bool = True
    subscripts: int = 0
    per_row: bool = False
    steers: bool = False
    follows_keepdim: bool = False
    # What makes it, for the viewed roles.
    view: Rule | None = None


def resolved_dtypes(variables: tuple[DType, ...]) -> dict[DTypeSource, DType]:
    """What each source of a dtype stands for, once the type variables are chosen."""
    return {
        **{dtype: dtype for dtype in ARRAY_DTYPES},
        **{Open(position): dtype for position, dtype in enumerate(variables)},
        Open.ANY_INTEGER: INT64,
    }


@dataclass(frozen=True, eq=False)
class Kernel:
    """A body typed for one choice of the op's type variables, with its calls inlined."""

    variables: tuple[DType, ...]
    function: Function

    @property
    def name(self) -> str:
        return "_".join(dtype.name for dtype in self.variables)


@dataclass(frozen=True)
class Op:
    entry: Entry
    rules: Rules
    operands: tuple[Operand, ...] = ()
    # In the order of the C table. Several variants may be the same kernel.
    variants: tuple[Kernel, ...] = ()
    flags: tuple[Flag, ...] = ()
    composition: Composition | None = None
    wanted: Parameter | None = None
    # What runtime/gradients.py needs to know, as Python literals.
    notes: Mapping[str, object] = field(default_factory=dict)

    @property
    def inputs(self) -> list[Operand]:
        return [operand for operand in self.operands if not operand.role.writes]

    @property
    def outputs(self) -> list[Operand]:
        return [operand for operand in self.operands if operand.role.writes]

    @property
    def kernels(self) -> list[Kernel]:
        return list(dict.fromkeys(self.variants))
