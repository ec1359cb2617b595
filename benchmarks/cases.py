"""The work that is timed: an op's name and its arguments, drawn from a seed."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Random = np.random.Generator

MB = 1_000_000
POSITIVE, MIXED = "x > 0", "mixed signs"
DOMAINS = (
    f'Inputs are log-uniform from 0.01 to 100 for "{POSITIVE}", and else uniform from -10 to 10.'
)
ELEMENTARY = {
    **dict.fromkeys(("exp", "sin", "cos", "tanh", "sigmoid"), MIXED),
    **dict.fromkeys(("log", "log1p", "sqrt", "rsqrt"), POSITIVE),
}
PERMUTED_DTYPES = (np.uint8, np.int16, np.float32, np.float64)
# Larger inputs repeat with this period: a prime, and far beyond what a branch predictor learns.
_PERIOD = 1_000_003


@dataclass(frozen=True)
class Input:
    """An array that is made only when its case runs, the same for every library."""

    shape: tuple[int, ...]
    dtype: DTypeLike
    draw: Callable[[Random, int], Array]

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    def make(self, random: Random) -> Array:
        values = self.draw(random, min(math.prod(self.shape), _PERIOD)).astype(self.dtype)
        return np.resize(values, self.shape)


@dataclass(frozen=True)
class Case:
    label: str
    op: str
    arguments: tuple[object, ...]
    # The bytes that the op must read and write.
    traffic: int
    keywords: Mapping[str, object] = field(default_factory=dict)
    # Its results are rounded sums and the like, whose terms may cancel.
    rounds: bool = False
    # The arguments that hold its results, if it returns none.
    mutated: tuple[int, ...] = ()

    def make_arguments(self, seed: int) -> list[object]:
        random = np.random.default_rng(seed)
        return [item.make(random) if isinstance(item, Input) else item for item in self.arguments]


def floats(domain: str, dtype: DTypeLike, count: int) -> Input:
    if domain == POSITIVE:
        return Input((count,), dtype, lambda random, size: 10 ** random.uniform(-2, 2, size))
    return Input((count,), dtype, lambda random, size: random.uniform(-10, 10, size))


def integers(shape: tuple[int, ...], dtype: DTypeLike, end: int) -> Input:
    return Input(shape, dtype, lambda random, size: random.integers(end, size=size))


def unary(op: str, domain: str, dtype: DTypeLike, count: int, order: int | None = None) -> Case:
    x = floats(domain, dtype, count)
    name = op if order is None else f"{op}({order})"
    words = (
        (name, np.dtype(dtype).name) if op in ELEMENTARY else (name, np.dtype(dtype).name, domain)
    )
    return Case(", ".join(words), op, (x,) if order is None else (order, x), 2 * x.bytes)


def binary(op: str, dtype: DTypeLike, count: int) -> Case:
    x = floats(MIXED, dtype, count)
    return Case(f"{op}, {np.dtype(dtype).name}", op, (x, x), 3 * x.bytes)


def where(dtype: DTypeLike, count: int) -> Case:
    condition, x = integers((count,), bool, 2), floats(MIXED, dtype, count)
    label = f"where, {np.dtype(dtype).name}"
    return Case(label, "where", (condition, x, x), condition.bytes + 3 * x.bytes)


def cast(source: DTypeLike, target: str, count: int) -> Case:
    x = floats(MIXED, source, count)
    label = f"to, {np.dtype(source).name} to {target}"
    return Case(label, "to", (x, target), x.bytes + count * np.dtype(target).itemsize)


def one_hot(classes: int, dtype: str, output_bytes: int) -> Case:
    row = classes * np.dtype(dtype).itemsize
    count = max(output_bytes // row, 1)
    labels = integers((count,), np.int64, classes)
    label = f"one_hot, {count:,} x {classes:,}, {dtype}"
    return Case(label, "one_hot", (labels, classes), labels.bytes + count * row, {"dtype": dtype})


def permute(shape: tuple[int, ...], dims: tuple[int, ...], dtype: DTypeLike) -> Case:
    x = integers(shape, dtype, 256)
    label = f"{'x'.join(map(str, shape))} by {''.join(map(str, dims))}, {np.dtype(dtype).name}"
    return Case(label, "permute_copy", (x, dims), 2 * x.bytes)


def random_permutes(random: Random, count: int, least: int, most: int) -> Iterator[Case]:
    """Of `least` to `most` bytes. Every 4 cover each rank and element size, and 16 each pairing."""
    for number in range(count):
        ndim = 2 + number % 4
        dtype = PERMUTED_DTYPES[(number + number // 4) % 4]
        elements = least * (most / least) ** random.random() / np.dtype(dtype).itemsize
        shape: list[int] = []
        shares = random.dirichlet([3.0] * ndim)
        for dim in np.argsort(shares)[:-1]:
            shape.append(_odd(elements ** shares[dim]))
        shape.append(_odd(elements / math.prod(shape)))
        yield permute(
            tuple(random.permutation(shape).tolist()), unmergeable_dims(random, ndim), dtype
        )


def _odd(size: float) -> int:
    return max(int(size) | 1, 3)


def unmergeable_dims(random: Random, ndim: int) -> tuple[int, ...]:
    """A permutation that keeps no two dims together, since they would merge into one."""
    while True:
        dims = tuple(random.permutation(ndim).tolist())
        if all(second != first + 1 for first, second in pairwise(dims)):
            return dims
