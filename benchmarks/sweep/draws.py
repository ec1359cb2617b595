"""Draws a case's shape, dtypes, layout and axes, so that a run covers each choice evenly."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import TypeVar

import numpy as np

from ..cases import Array, Input, Random
from .layouts import BROADCAST, CONTIGUOUS, STRIDED, Layout, Shape

Choice = TypeVar("Choice", bound=Hashable)
Values = Callable[[Random, int], Array]

# The share of cases that are contiguous; and of the others that could broadcast, those that do.
_CONTIGUOUS, _BROADCAST = 0.3, 0.4


@dataclass(frozen=True)
class Operand(Input):
    """Its `shape` is that of the dense array, of which the op sees a view."""

    layout: Layout = CONTIGUOUS


@dataclass
class Dealer:
    random: Random
    dealt: Counter[Hashable] = field(default_factory=Counter)

    def deal(self, choices: Sequence[Choice]) -> Choice:
        """At random, among those that were dealt least often from these very choices."""
        deck = tuple(choices)
        shuffled = (choices[k] for k in self.random.permutation(len(choices)))
        choice: Choice = min(shuffled, key=lambda choice: self.dealt[deck, choice])
        self.dealt[deck, choice] += 1
        return choice

    def chance(self, share: float) -> bool:
        return bool(self.random.random() < share)


class Draw:
    """The choices for one case. A work asks it for operands and axes."""

    def __init__(
        self,
        dealer: Dealer,
        elements: float,
        dtypes: Sequence[str],
        ranks: Sequence[int] = (1, 2, 3, 4),
        broadcasts: bool = False,
        strided: bool = True,
    ) -> None:
        self.dealer, self.dtype = dealer, dealer.deal(dtypes)
        if not strided or dealer.chance(_CONTIGUOUS):
            self.layout = CONTIGUOUS
        elif broadcasts and dealer.chance(_BROADCAST):
            self.layout = BROADCAST
        else:
            self.layout = dealer.deal([each for each in STRIDED if set(each.ranks) & set(ranks)])
        rank = dealer.deal([rank for rank in ranks if rank in self.layout.ranks])
        self.shape = _shape(dealer.random, elements, rank)
        self.details: list[str] = []

    def first(self, values: Values, shape: Shape = (), dtype: str = "") -> Operand:
        stored = self.layout.stored(shape or self.shape)
        return Operand(stored, dtype or self.dtype, values, self.layout)

    def other(self, values: Values, dtype: str = "") -> Operand:
        """One that has the first's shape, or broadcasts to it. It has its layout half the time."""
        if self.layout is BROADCAST:
            ones = self.dealer.deal(self._dim_sets())
            shape = tuple(1 if dim in ones else size for dim, size in enumerate(self.shape))
            self.details.append(f"by {shape_text(shape)}")
            return self.dense(values, shape, dtype)
        if self.layout is CONTIGUOUS or self.dealer.chance(0.5):
            return self.first(values, dtype=dtype)
        if "some contiguous" not in self.details:
            self.details.append("some contiguous")
        return self.dense(values, self.shape, dtype)

    def dense(self, values: Values, shape: Shape, dtype: str = "") -> Operand:
        return Operand(shape, dtype or self.dtype, values)

    def dim(self) -> int:
        dim = self.dealer.deal(range(len(self.shape)))
        self.details.append(f"dim {dim}")
        return dim

    def dims(self) -> int | tuple[int, ...]:
        if len(self.shape) == 1 or self.dealer.chance(0.6):
            return self.dim()
        dims = self.dealer.deal([dims for dims in self._dim_sets() if len(dims) > 1])
        self.details.append(f"dims {' '.join(map(str, dims))}")
        return dims

    def _dim_sets(self) -> list[tuple[int, ...]]:
        dims = range(len(self.shape))
        return [chosen for count in dims for chosen in combinations(dims, count + 1)]


def shape_text(shape: Shape) -> str:
    return "x".join(map(str, shape))


def _shape(random: Random, elements: float, rank: int) -> Shape:
    """The dims share the exponent unevenly, so that some are very short."""
    shares = np.sort(random.dirichlet([2.0] * rank))
    sizes = [round(elements**share) for share in shares[:-1]]
    sizes.append(max(round(elements / math.prod(sizes)), 1))
    return tuple(random.permutation(sizes).tolist())
