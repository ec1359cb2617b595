"""The views of rule_views.h, on sizes that may be symbolic."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from opsmith.rules.sizes import Size, Sizes, holds, meets
from opsmith.rules.values import Failure, expect_order_of, limited, multiply, wrap


class View(NamedTuple):
    """Part of a tensor. Strides and the offset count elements."""

    shape: Sizes
    dtype: str
    strides: Sizes
    offset: Size = 0

    @property
    def dims(self) -> list[tuple[Size, Size]]:
        return list(zip(self.shape, self.strides, strict=True))

    def with_dims(self, dims: Iterable[tuple[Size, Size]]) -> View:
        shape, strides = tuple(zip(*dims, strict=True)) or ((), ())
        return View(limited(shape), self.dtype, strides, self.offset)


def _misfit(tensor: View, problem: str) -> Failure:
    return Failure(ValueError, f"the shape {list(tensor.shape)} {problem}")


def _at_least_1d(tensor: View) -> list[tuple[Size, Size]]:
    """As in PyTorch, a zero-dim tensor has a dim 0 of size 1 for those that ask for it."""
    return tensor.dims or [(1, 0)]


def _permute(tensor: View, order: Sizes) -> View:
    expect_order_of(len(tensor.shape), order)
    return tensor.with_dims(map(tensor.dims.__getitem__, order))


def _movedim(tensor: View, source: Size, target: Size) -> View:
    dims = _at_least_1d(tensor)
    source, target = wrap(source, len(dims)), wrap(target, len(dims))
    dims.insert(target, dims.pop(source))
    return tensor.with_dims(dims)


def _unsqueeze(tensor: View, dim: Size) -> View:
    dims = tensor.dims
    dims.insert(wrap(dim, len(dims) + 1), (1, 0))
    return tensor.with_dims(dims)


def _unflatten(tensor: View, dim: Size, sizes: Sizes) -> View:
    dims = _at_least_1d(tensor)
    dim = wrap(dim, len(dims))
    length, stride = dims[dim]
    negative = [at for at, size in enumerate(sizes) if holds(size < 0)]
    known = functools.reduce(multiply, (s for at, s in enumerate(sizes) if at not in negative), 1)
    if not negative:
        fits = meets(length == known)
    else:
        is_open = len(negative) == 1 and holds(sizes[negative[0]] == -1)
        fits = is_open and not holds(known == 0) and meets(length % known == 0)
    if not fits:
        raise _misfit(tensor, f"cannot have dim {dim} split into {list(sizes)}")
    stride = 0 if holds(length == 0) else stride
    parts: list[tuple[Size, Size]] = []
    for at in reversed(range(len(sizes))):
        size = length // known if at in negative else sizes[at]
        parts.insert(0, (size, stride))
        stride = stride * size
    return tensor.with_dims([*dims[:dim], *parts, *dims[dim + 1 :]])


def _narrow(tensor: View, dim: Size, start: Size, length: Size) -> View:
    dims = _at_least_1d(tensor)
    dim = wrap(dim, len(dims))
    size, stride = dims[dim]
    if not (meets(start >= 0) and meets(length >= 0) and meets(start + length <= size)):
        raise _misfit(tensor, f"has no {length} elements from {start} in dim {dim}")
    dims[dim] = (length, stride)
    return tensor.with_dims(dims)._replace(offset=tensor.offset + start * stride)


def _cropped(tensor: View, sizes: Sizes, free: int | None) -> list[tuple[Size, Size]]:
    dims, wanted = _at_least_1d(tensor), sizes or (1,)
    if len(dims) != len(wanted) or not all(
        dim == free or (meets(size >= 0) and meets(size <= dims[dim][0]))
        for dim, size in enumerate(wanted)
    ):
        outside = "" if free is None else f" outside dim {free}"
        problem = f"must have as many dims as, and be no smaller than, {list(sizes)}{outside}"
        raise _misfit(tensor, problem)
    return [(size, dims[dim][1]) for dim, size in enumerate(sizes)]


def _along(tensor: View, dim: Size, sizes: Sizes) -> View:
    dim = wrap(dim, len(tensor.shape))
    dims = _cropped(tensor, sizes, dim)
    if dims:
        dims[dim] = (sizes[dim], 0)
    return tensor.with_dims([*dims, _at_least_1d(tensor)[dim]])


def _laid_along(tensor: View, dim: Size, count: Size) -> View:
    dim, count = wrap(dim, count), operator.index(count)
    dims = _at_least_1d(tensor)
    if len(dims) > 1 or (count == 0 and not meets(dims[0][0] == 1)):
        raise _misfit(tensor, "must have one dim" if count else "must have one element")
    return tensor.with_dims(dims + [(1, 0)] * min(count - dim - 1, 64) if count else [])


def _part_length(tensor: View, parts: int) -> Size:
    if not (tensor.shape and meets(tensor.shape[-1] % parts == 0)):
        raise _misfit(tensor, f"must end in a multiple of {parts}")
    return tensor.shape[-1] // parts


def _chunk(tensor: View, parts: int, part: int) -> View:
    length = _part_length(tensor, parts)
    *dims, (_, stride) = tensor.dims
    view = tensor.with_dims([*dims, (length, stride)])
    return view._replace(offset=view.offset + part * length * stride)


def _strand(tensor: View, parts: int, part: int) -> View:
    length = _part_length(tensor, parts)
    *dims, (_, stride) = tensor.dims
    view = tensor.with_dims([*dims, (length, stride * parts)])
    return view._replace(offset=view.offset + part * stride)


def _anchor(tensor: View, leading: int, skipped: int, domain: Sizes) -> View:
    dims, stop = tensor.dims, leading + len(domain) - skipped
    if skipped > len(domain) or len(dims) < stop:
        raise _misfit(tensor, f"has too few dims for positions of shape {list(domain)}")
    repeated = [(size, 0) for size in domain[:skipped]]
    return tensor.with_dims([*repeated, *dims[leading:stop], *dims[:leading], *dims[stop:]])


OPERATIONS: dict[str, Callable[..., Any]] = {
    "shape": lambda tensor: tensor.shape,
    "ndim": lambda tensor: len(tensor.shape),
    "dtype": lambda tensor: tensor.dtype,
    "permute": _permute,
    "movedim": _movedim,
    "unsqueeze": _unsqueeze,
    "unflatten": _unflatten,
    "narrow": _narrow,
    "crop": lambda tensor, sizes: tensor.with_dims(_cropped(tensor, sizes, None)),
    "along": _along,
    "laid_along": _laid_along,
    "chunk": _chunk,
    "strand": _strand,
    "anchor": _anchor,
}
