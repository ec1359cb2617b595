"""Calls whose tensors have a shape and a dtype, but no values yet."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..dtypes import GROUPS, DType, Kind
from ..language.bodies import variable_choices
from ..language.samples import Domain
from . import sampling
from .subjects import Subject

Shape = tuple[int, ...]
Choice = tuple[DType, ...]


@dataclass(frozen=True)
class Blank:
    """A tensor that has yet to be given values."""

    shape: Shape
    dtype: str
    # Where its ordinary values lie.
    values: Domain
    # Whether it has the dtype under test. Only the search can tell that of a composed op's.
    follows: bool = True

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


# By name, a Blank or the argument itself.
Call = Mapping[str, Any]


def blanks_of(call: Call) -> dict[str, Blank]:
    return {name: value for name, value in call.items() if isinstance(value, Blank)}


def as_columns(call: Call, length: int) -> Call:
    return {**call, **{k: replace(b, shape=(length,)) for k, b in blanks_of(call).items()}}


def filled(call: Call, generator: sampling.Random) -> dict[str, Any]:
    """With ordinary values."""

    def fill(blank: Blank) -> Any:
        count = math.prod(blank.shape)
        return sampling.ordinary(generator, blank.dtype, count, blank.values).reshape(blank.shape)

    return {name: fill(v) if isinstance(v, Blank) else v for name, v in call.items()}


def elements(call: Call) -> int:
    return sum(math.prod(value.shape) for value in blanks_of(call).values())


def resized(call: Call, old: int, new: int) -> Call:
    """With one size changed wherever it stands."""

    def change(value: Any) -> Any:
        if isinstance(value, Blank):
            return replace(value, shape=change(value.shape))
        return tuple(new if n == old else n for n in value) if isinstance(value, tuple) else value

    return {name: change(value) for name, value in call.items()}


def choices_of(subject: Subject) -> list[Choice]:
    """A composed op declares no dtypes, so each is tried."""
    if subject.entry.variables:
        return variable_choices(subject.entry)
    return [(dtype,) for dtype in GROUPS["all"]]


def widest_floats_first(choices: Iterable[Choice]) -> list[Choice]:
    """Floats are the likeliest to be accepted, and the widest gives the gradients' reference."""
    return sorted(choices, key=lambda choice: (choice[0].kind is not Kind.FLOAT, -choice[0].size))
