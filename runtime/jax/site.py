"""The part of a call that is fixed when JAX traces it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from opsmith.forks import cached_property
from opsmith.overloads import Overload, Spec


@dataclass(frozen=True, eq=False)
class Site:
    overload: Overload
    # By parameter, with None in the place of each array.
    values: tuple[Any, ...]
    # The parameters that are the primitive's operands, and the results that are its outputs.
    arrays: tuple[int, ...]
    present: tuple[int, ...]
    default_float: str
    # Whether results of the op's own dtype are weakly typed.
    weak: bool
    # As `set_deterministic` had it.
    deterministic: bool
    # Of the results, where an eager call has read their sizes from the data.
    specs: tuple[Spec | None, ...] | None = None

    @cached_property
    def _key(self) -> tuple[object, ...]:
        # The spelling tells 1 from 1.0 and 0.0 from -0.0, and makes NaN equal to itself.
        facts = self.arrays, self.present, self.default_float, self.weak, self.deterministic
        return self.overload, repr(self.values), facts, self.specs

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Site) and self._key == other._key

    def __repr__(self) -> str:
        names = (parameter.name for parameter in self.overload.parameters)
        pairs = enumerate(zip(names, self.values, strict=True))
        shown = (name if k in self.arrays else f"{name}={value!r}" for k, (name, value) in pairs)
        return f"{self.overload.name}({', '.join(shown)})"

    def arguments(self, operands: Iterable[Any]) -> tuple[Any, ...]:
        return tuple(spread(self.values, self.arrays, map(as_array, operands)))

    def results(self, outputs: Iterable[Any]) -> tuple[Any, ...]:
        return tuple(spread([None] * len(self.overload.results), self.present, outputs))

    def outputs(self, results: Sequence[Any]) -> list[Any]:
        return [results[index] for index in self.present]


def as_array(operand: Any) -> Any:
    """JAX may pass a constant operand as a Python number, which an op would take for one."""
    is_array = operand is None or isinstance(operand, jax.Array | jax.core.ShapedArray)
    return operand if is_array else jnp.asarray(operand)


def spread(values: Sequence[Any], places: Iterable[int], items: Iterable[Any]) -> list[Any]:
    """`values`, with `items` at those places."""
    replaced = list(values)
    for place, item in zip(places, items, strict=True):
        replaced[place] = item
    return replaced
