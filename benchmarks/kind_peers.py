"""What the users of PyTorch, JAX, NumPy and CuPy would write for the rowwise and indexed ops.

None of them has `roi_align` or `nms`, so those are written with their array functions.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import ml_dtypes
import numpy as np
import torch
from torch.nn import functional

Functions = dict[str, Callable[..., Any]]

_REDUCTIONS = ("sum", "mean", "prod", "amax", "amin", "argmax", "argmin", "any", "all")


def _cast(x: Any, dtype: Any) -> Any:
    return x.to(dtype) if isinstance(x, torch.Tensor) else x.astype(dtype, copy=False)


def _rotary_embedding(xp: Any, x: Any, cos: Any, sin: Any, style: str) -> Any:
    if style == "halves":
        a, b = x[..., : cos.shape[-1]], x[..., cos.shape[-1] :]
        return xp.concatenate([a * cos - b * sin, b * cos + a * sin], -1)
    a, b = x[..., ::2], x[..., 1::2]
    return xp.stack([a * cos - b * sin, b * cos + a * sin], -1).reshape(x.shape)


def _quantize_per_token(xp: Any, float8: Any, x: Any) -> Any:
    scales = (_cast(xp.amax(abs(x), -1)[:, None], xp.float32) / 448).clip(min=1e-12)
    return _cast(x / scales, float8), scales


def _dequantize_int4(xp: Any, packed: Any, scales: Any) -> Any:
    bits = xp.stack([packed & 15, packed >> 4], -1).reshape(*scales.shape, -1)
    return ((_cast(bits, scales.dtype) - 8) * scales[..., None]).reshape(len(packed), -1)


def _roi_align(
    xp: Any, images: Any, rois: Any, bins: tuple[int, int], scale: float, ratio: int, aligned: bool
) -> Any:
    """For a fixed number of samples, and boxes that lie inside their images."""
    corners = _cast(rois[:, 1:], xp.float32) * scale - 0.5 * aligned
    image = _cast(rois[:, 0], xp.int64)[:, None, None]

    def taps(start: Any, end: Any, count: int, size: int) -> list[tuple[Any, Any]]:
        steps = (xp.arange(count, dtype=xp.float32) + 0.5) / count
        places = (start[:, None] + (end - start)[:, None] * steps).clip(0, size - 1)
        before, fraction = _cast(places, xp.int64), places - xp.floor(places)
        return [(before, 1 - fraction), ((before + 1).clip(max=size - 1), fraction)]

    samples: Any = sum(
        images[image, :, y[:, :, None], x[:, None, :]]
        * (down[:, :, None] * across[:, None])[..., None]
        for y, down in taps(corners[:, 1], corners[:, 3], bins[0] * ratio, images.shape[2])
        for x, across in taps(corners[:, 0], corners[:, 2], bins[1] * ratio, images.shape[3])
    )
    pooled = samples.reshape(len(rois), bins[0], ratio, bins[1], ratio, -1).mean((2, 4))
    return _cast(xp.moveaxis(pooled, 3, 1), images.dtype)


def _nms(boxes: Any, scores: Any, threshold: float) -> Any:
    left = np.argsort(-scores, kind="stable")
    (x1, y1, x2, y2), kept = boxes.T.copy(), []
    areas = (x2 - x1) * (y2 - y1)
    while len(left):
        best, left = left[0], left[1:]
        kept.append(best)
        width = np.minimum(x2[best], x2[left]) - np.maximum(x1[best], x1[left])
        height = np.minimum(y2[best], y2[left]) - np.maximum(y1[best], y1[left])
        shared = np.maximum(width, 0) * np.maximum(height, 0)
        left = left[shared / (areas[best] + areas[left] - shared) <= threshold]
    return np.array(kept)


def _write_kv_cache(key: Any, value: Any, key_cache: Any, value_cache: Any, slots: Any) -> None:
    used = slots >= 0
    for cache, tokens in ((key_cache, key), (value_cache, value)):
        cache.reshape(-1, *tokens.shape[1:])[slots[used]] = tokens[used]


def _spelled_alike(xp: Any, float8: Any) -> Functions:
    return {
        **{name: getattr(xp, name) for name in _REDUCTIONS},
        "rotary_embedding": partial(_rotary_embedding, xp),
        "quantize_per_token": partial(_quantize_per_token, xp, float8),
        "dequantize_int4": partial(_dequantize_int4, xp),
        "roi_align": partial(_roi_align, xp),
    }


def torch_functions() -> Functions:
    def silu_and_mul(x: Any) -> Any:
        gate, up = x.chunk(2, -1)
        return functional.silu(gate) * up

    def fused_add_rms_norm(x: Any, residual: Any, weight: Any, eps: float) -> None:
        x.copy_(functional.rms_norm(residual.add_(x), weight.shape, weight, eps))

    same = ("var", "std", "logsumexp", "softmax", "log_softmax", "layer_norm", "rms_norm")
    return {
        **_spelled_alike(torch, torch.float8_e4m3fn),
        **{name: getattr(torch, name) for name in (*same, "gather", "index_select", "scatter_add")},
        "vector_norm": torch.linalg.vector_norm,
        "silu_and_mul": silu_and_mul,
        "fused_add_rms_norm": fused_add_rms_norm,
        "cross_entropy": functional.cross_entropy,
        "write_kv_cache": _write_kv_cache,
    }


def add_rms_norm_out_of_place(x: Any, residual: Any, weight: Any, eps: float) -> Any:
    """For torch.compile, whose CPU back end fails on the form that mutates (in 2.13)."""
    total = x + residual
    return functional.rms_norm(total, weight.shape, weight, eps), total


def _like_numpy(xp: Any, log_softmax: Callable[..., Any], silu: Callable[..., Any]) -> Functions:
    def rms_norm(x: Any, shape: object, weight: Any, eps: float) -> Any:
        return x * (1 / xp.sqrt((x * x).mean(-1, keepdims=True) + eps)) * weight

    def layer_norm(x: Any, shape: object, weight: Any, bias: Any) -> Any:
        return rms_norm(x - x.mean(-1, keepdims=True), shape, weight, 1e-5) + bias

    def silu_and_mul(x: Any) -> Any:
        half = x.shape[-1] // 2
        return silu(x[..., :half]) * x[..., half:]

    def fused_add_rms_norm(x: Any, residual: Any, weight: Any, eps: float) -> Any:
        residual += x
        return rms_norm(residual, weight.shape, weight, eps), residual

    def cross_entropy(logits: Any, target: Any) -> Any:
        used = target != -100
        picked = xp.take_along_axis(log_softmax(logits, 1), (target * used)[:, None], 1)
        return -xp.where(used, picked[:, 0], 0).sum() / used.sum().astype(logits.dtype)

    return {
        **_spelled_alike(xp, ml_dtypes.float8_e4m3fn),
        "var": lambda x, dim: x.var(dim, ddof=1),
        "std": lambda x, dim: x.std(dim, ddof=1),
        "vector_norm": lambda x, order, dim: xp.linalg.norm(x, order, dim),
        "log_softmax": log_softmax,
        "layer_norm": layer_norm,
        "rms_norm": rms_norm,
        "gather": lambda x, dim, index: xp.take_along_axis(x, index, dim),
        "index_select": lambda x, dim, index: x.take(index, dim),
        "silu_and_mul": silu_and_mul,
        "fused_add_rms_norm": fused_add_rms_norm,
        "cross_entropy": cross_entropy,
    }


def _places(xp: Any, dim: int, index: Any) -> tuple[Any, ...]:
    places = xp.ix_(*map(xp.arange, index.shape))
    return (*places[:dim], index, *places[dim + 1 :])


def _silu(xp: Any, x: Any) -> Any:
    return x / (1 + xp.exp(-x))


def numpy_functions() -> Functions:
    def softmax(x: Any, dim: int) -> Any:
        shares = np.exp(x - x.max(dim, keepdims=True))
        shares /= shares.sum(dim, keepdims=True)
        return shares

    def logsumexp(x: Any, dim: int) -> Any:
        top = x.max(dim, keepdims=True)
        return np.log(np.exp(x - top).sum(dim)) + top.squeeze(dim)

    def log_softmax(x: Any, dim: int) -> Any:
        return x - np.expand_dims(logsumexp(x, dim), dim)

    def scatter_add(x: Any, dim: int, index: Any, source: Any) -> Any:
        # With one flat index, `at` takes a path that is many times faster.
        result, flat = x.copy(), np.ravel_multi_index(_places(np, dim, index), x.shape)
        np.add.at(result.ravel(), flat.ravel(), source.ravel())
        return result

    return {
        **_like_numpy(np, log_softmax, partial(_silu, np)),
        # The methods skip a few microseconds of Python.
        **{name: getattr(np.ndarray, name.replace("am", "m")) for name in _REDUCTIONS},
        "softmax": softmax,
        "logsumexp": logsumexp,
        "scatter_add": scatter_add,
        "write_kv_cache": _write_kv_cache,
        "nms": _nms,
    }


def cupy_functions(cupy: Any, special: Any) -> Functions:
    def scatter_add(x: Any, dim: int, index: Any, source: Any) -> Any:
        result = x.copy()
        cupy.add.at(result, _places(cupy, dim, index), source)
        return result

    return {
        **_like_numpy(cupy, special.log_softmax, partial(_silu, cupy)),
        "softmax": special.softmax,
        "logsumexp": special.logsumexp,
        "scatter_add": scatter_add,
        "write_kv_cache": _write_kv_cache,
    }


def jax_functions() -> Functions:
    def write_kv_cache(key: Any, value: Any, key_cache: Any, value_cache: Any, slots: Any) -> Any:
        blocks, size = key_cache.shape[:2]
        places = jax.numpy.divmod(jax.numpy.where(slots < 0, blocks * size, slots), size)
        pairs = ((key_cache, key), (value_cache, value))
        return tuple(cache.at[places].set(tokens, mode="drop") for cache, tokens in pairs)

    return {
        **_like_numpy(jax.numpy, jax.nn.log_softmax, jax.nn.silu),
        "softmax": jax.nn.softmax,
        "logsumexp": jax.nn.logsumexp,
        "scatter_add": lambda x, dim, index, new: x.at[_places(jax.numpy, dim, index)].add(new),
        "write_kv_cache": write_kv_cache,
    }
