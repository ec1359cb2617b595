"""High-precision references for the built-in rowwise ops whose bodies work on bits.

Each takes NumPy arrays of mpmath's numbers.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from mpmath import mp, mpf
from numpy.typing import NDArray

Array = NDArray[Any]
Dims = int | Sequence[int] | None


def _across(x: Array, dim: Dims, keepdim: bool, reduce: Callable[[list[mpf]], mpf]) -> Array:
    """No dim means every dim."""
    named = np.atleast_1d([] if dim is None else dim) % max(x.ndim, 1)
    dims = [d for d in range(x.ndim) if d in named or not named.size]
    moved = np.moveaxis(x, dims, range(-len(dims), 0))
    result = np.empty(moved.shape[: x.ndim - len(dims)], object)
    for row in np.ndindex(result.shape):
        result[row] = reduce([*moved[(*row, ...)].flat])
    return np.expand_dims(result, tuple(dims)) if keepdim else result


def _each(function: Callable[..., mpf], *arrays: Any) -> Array:
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def _divide(a: mpf, b: mpf) -> mpf:
    return a / b if b else a * mp.inf


def _squared_deviations(row: list[mpf]) -> mpf:
    centre = _divide(mp.fsum(row), len(row))
    return mp.fsum((x - centre) ** 2 for x in row)


def var(x: Array, dim: Dims, *, correction: mpf | None, keepdim: bool) -> Array:
    lost = 1 if correction is None else correction
    return _across(
        x, dim, keepdim, lambda row: _divide(_squared_deviations(row), max(len(row) - lost, 0))
    )


def std(x: Array, dim: Dims, *, correction: mpf | None, keepdim: bool) -> Array:
    return _each(mp.sqrt, var(x, dim, correction=correction, keepdim=keepdim))


def vector_norm(x: Array, order: mpf, dim: Dims, keepdim: bool, *, dtype: str | None) -> Array:
    def norm(row: list[mpf]) -> mpf:
        sizes = [*map(abs, row)]
        if order == 0:
            return mpf(sum(map(bool, sizes)))
        if mp.isinf(order):
            return max(sizes) if order > 0 else min(sizes)
        return mp.fsum(size**order for size in sizes) ** (1 / mpf(order))

    return _across(x, dim, keepdim, norm)


def layer_norm(
    x: Array, shape: Sequence[int], weight: Array | None, bias: Array | None, eps: mpf
) -> Array:
    dims = range(-len(shape), 0)
    centred = x - _across(x, dims, True, lambda row: _divide(mp.fsum(row), len(row)))
    return rms_norm(centred, shape, weight, eps) + (0 if bias is None else bias)


def rms_norm(x: Array, shape: Sequence[int], weight: Array | None, eps: mpf | None) -> Array:
    if eps is None:
        raise ValueError("the default depends on the dtype")

    def root(row: list[mpf]) -> mpf:
        return mp.sqrt(_divide(mp.fsum(row, squared=True), len(row)) + eps)

    scaled = _each(_divide, x, _across(x, range(-len(shape), 0), True, root))
    return scaled if weight is None else scaled * weight


def _top(row: list[mpf]) -> mpf:
    return max(row, default=-mp.inf)


def _excess(row: list[mpf]) -> mpf:
    """`logsumexp` less the largest element, whose own term would swamp the others."""
    top = _top(row)
    if mp.isinf(top):
        return mp.nan
    return mp.log1p(mp.fsum(mp.exp(x - top) for x in sorted(row)[:-1]))


def logsumexp(x: Array, dim: Dims, keepdim: bool) -> Array:
    return _across(
        x, dim, keepdim, lambda row: _top(row) + (0 if mp.isinf(_top(row)) else _excess(row))
    )


def log_softmax(x: Array, dim: int, dtype: str | None) -> Array:
    return np.asarray(x - _across(x, dim, True, _top) - _across(x, dim, True, _excess), object)


def softmax(x: Array, dim: int, dtype: str | None) -> Array:
    return _each(mp.exp, log_softmax(x, dim, dtype))
