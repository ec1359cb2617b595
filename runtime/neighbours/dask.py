"""Dask arrays. A call runs lazily, block by block along each dim that it can be split in."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from dask.base import tokenize

from opsmith.batching import splits
from opsmith.handover import call_functionally
from opsmith.neighbours.serving import Wrapper, replaced
from opsmith.overloads import Overload, Spec, dtype_name
from opsmith.rules.hosts import Host

_HOST = Host()
# Stands in for a size that Dask has not computed. A split does not depend on what it is.
_SOME_SIZE = 1_000_003


@dataclass(frozen=True)
class _Task:
    """It holds the other arguments, in which Dask would otherwise look for keys."""

    overload: Overload
    values: tuple[Any, ...]
    arrays: tuple[int, ...]

    def __call__(self, *blocks: Any) -> tuple[Any, ...]:
        given = dict(zip(self.arrays, blocks, strict=True))
        return call_functionally(self.overload, replaced(self.values, given))


def _apply(overload: Overload, arguments: tuple[Any, ...]) -> Sequence[Any]:
    arrays = {
        index: value if isinstance(value, da.Array) else da.from_array(value, chunks=-1)
        for index, value in enumerate(arguments)
        if overload.parameters[index].type == "tensor" and _HOST.owns(value)
    }
    specs = replaced(arguments, {index: _spec(array) for index, array in arrays.items()})
    results, found = overload.infer(specs, _HOST), splits(overload, specs, _HOST)

    # A dim is known by the number of its split, or else by a negative number of its own.
    uncut = itertools.count(-1, -1)

    def labels_of(ndim: int, cut: Iterable[int | None]) -> tuple[int, ...]:
        numbers = {dim: number for number, dim in enumerate(cut)}
        return tuple(numbers.get(dim, next(uncut)) for dim in range(ndim))

    inputs: list[Any] = []
    for index, array in arrays.items():
        labels = labels_of(array.ndim, (split.arguments[index] for split in found))
        inputs += [_joined(overload, index, array, labels), labels]
    task = _Task(overload, replaced(arguments, dict.fromkeys(arrays)), tuple(arrays))
    grid, (_, model) = tuple(range(len(found))), next(_DASK.among(overload, arguments))
    name = f"{overload.name}-{tokenize(task, *inputs)}"
    # Each of its blocks is a tuple, with a block of each result.
    parts = da.blockwise(
        task, grid, *inputs, concatenate=True, name=name, meta=meta_from_array(model, len(grid))
    )

    def result(index: int, spec: Any) -> Any:
        labels = labels_of(len(spec.shape), (split.results[index] for split in found))
        new = {label: size for label, size in zip(labels, spec.shape, strict=True) if label < 0}
        meta = meta_from_array(model, len(labels), _dtype(spec.dtype))
        return da.blockwise(
            operator.itemgetter(index), labels, parts, grid, new_axes=new, meta=meta
        )

    return [result(index, spec) for index, spec in enumerate(results)]


def _spec(array: Any) -> Spec:
    shape = tuple(_SOME_SIZE if math.isnan(size) else size for size in array.shape)
    return Spec(shape, dtype_name(_HOST.dtype_of(array)))


def _dtype(name: str) -> Any:
    return (
        np.dtype(name)
        if name in np.sctypeDict
        else np.dtype(getattr(import_module("ml_dtypes"), name))
    )


def _joined(overload: Overload, index: int, array: Any, labels: Sequence[int]) -> Any:
    """With one block along each dim that is not split. The other dims shrink to make up for it."""
    whole = [dim for dim, label in enumerate(labels) if label < 0]
    if any(math.isnan(array.shape[dim]) for dim in whole):
        raise ValueError(
            f"{overload.name}(): argument '{overload.parameters[index].name}' has chunks of "
            "unknown size along a dim that the op needs whole; call compute_chunk_sizes() first"
        )
    if all(array.numblocks[dim] == 1 for dim in whole):
        return array
    if math.isnan(array.size) or array.size == 0:
        return array.rechunk(dict.fromkeys(whole, -1))
    chunks = {dim: -1 if dim in whole else "auto" for dim in range(array.ndim)}
    return array.rechunk(chunks, block_size_limit=math.prod(array.chunksize) * array.itemsize)


_DASK = Wrapper("a Dask array", (da.Array,), _apply)
call = _DASK.call
