"""The ops of `user_ops.yaml`, and `nms`, as a careful user of Numba would write them."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import prange

Function = Callable[..., Any]

NAMES = (
    *("snake", "soft_cap", "haversine", "call_price", "adam_step", "hash_bucket"),
    *("cosine_similarity", "softmax_entropy", "laplacian", "interpolate", "nms"),
)


@cache
def numba_function(name: str, dtype: np.dtype[Any], parallel: bool) -> Function:
    """Compiled on its first call. Without `fastmath`, no sum would be vectorised."""
    function: Function = numba.njit(parallel=parallel, fastmath=True, error_model="numpy")(
        _functions(dtype.type)[name]
    )
    return function


def _functions(f: Any) -> dict[str, Function]:
    """Constants go through `f`, the arrays' type, since a plain one would widen them."""

    def snake(x: Any, alpha: Any) -> Any:
        return x + np.square(np.sin(alpha * x)) / alpha

    def soft_cap(x: Any, cap: float) -> Any:
        return f(cap) * np.tanh(x / f(cap))

    def haversine(lat1: Any, lon1: Any, lat2: Any, lon2: Any) -> Any:
        return f(12742) * np.arcsin(
            np.sqrt(
                np.square(np.sin((lat2 - lat1) / f(2)))
                + np.cos(lat1) * np.cos(lat2) * np.square(np.sin((lon2 - lon1) / f(2)))
            )
        )

    def price(spot: Any, strike: Any, years: Any, rate: Any, volatility: Any) -> Any:
        spread, scale = volatility * math.sqrt(years), f(-math.sqrt(0.5))
        d = (math.log(spot / strike) + rate * years) / spread + spread / f(2)
        paid = strike * math.exp(-rate * years) * math.erfc((d - spread) * scale)
        return f(0.5) * (spot * math.erfc(d * scale) - paid)

    prices_of = numba.vectorize(fastmath=True)(price)

    def call_price(spot: Any, strike: Any, years: Any, rate: float, volatility: float) -> Any:
        return prices_of(spot, strike, years, f(rate), f(volatility))

    def adam_step(param: Any, grad: Any, m: Any, v: Any, rate: float) -> Any:
        new, means, variances = np.empty(m.shape, f), np.empty(m.shape, f), np.empty(m.shape, f)
        for y in prange(m.shape[0]):
            for x in range(m.shape[1]):
                means[y, x] = mean = f(0.9) * m[y, x] + f(0.1) * grad[y, x]
                variances[y, x] = variance = f(0.999) * v[y, x] + f(0.001) * grad[y, x] ** 2
                new[y, x] = param[y, x] - f(rate) * mean / (math.sqrt(variance) + f(1e-8))
        return new, means, variances

    def bucket(x: Any, buckets: Any) -> Any:
        h = f((x ^ (x >> 15)) * 1540483477)
        return f(f(h ^ (h >> 13)) % buckets)

    buckets_of = numba.vectorize(bucket)

    def hash_bucket(x: Any, buckets: int) -> Any:
        return buckets_of(x, f(buckets))

    def cosine_similarity(a: Any, b: Any) -> Any:
        out = np.empty(len(a), f)
        for row in prange(len(a)):
            ab = aa = bb = f(0)
            for k in range(a.shape[1]):
                ab += a[row, k] * b[row, k]
                aa += a[row, k] * a[row, k]
                bb += b[row, k] * b[row, k]
            out[row] = ab / math.sqrt(aa * bb + f(1e-4))
        return out

    def softmax_entropy(logits: Any) -> Any:
        out = np.empty(len(logits), f)
        for row in prange(len(logits)):
            top, total, weighted = logits[row, 0], f(0), f(0)
            for k in range(logits.shape[1]):
                top = max(top, logits[row, k])
            for k in range(logits.shape[1]):
                shifted = logits[row, k] - top
                total += math.exp(shifted)
                weighted += math.exp(shifted) * shifted
            out[row] = math.log(total) - weighted / total
        return out

    def laplacian(image: Any) -> Any:
        out = np.empty((image.shape[0] - 2, image.shape[1] - 2), f)
        for y in prange(out.shape[0]):
            above, middle, below = image[y], image[y + 1], image[y + 2]
            for x in range(out.shape[1]):
                around = above[x + 1] + below[x + 1] + middle[x] + middle[x + 2]
                out[y, x] = around - f(4) * middle[x + 1]
        return out

    def interpolate(places: Any, table: Any) -> Any:
        out = np.empty(places.shape, f)
        for y in prange(out.shape[0]):
            for x in range(out.shape[1]):
                below = int(places[y, x])
                step = table[below + 1] - table[below]
                out[y, x] = table[below] + (places[y, x] - f(below)) * step
        return out

    def nms(boxes: Any, scores: Any, threshold: float) -> Any:
        order = np.argsort(-scores, kind="mergesort")
        x1, y1, x2, y2 = boxes[order].T.copy()
        areas, kept = (x2 - x1) * (y2 - y1), np.ones(len(order), np.bool_)
        for best in range(len(order)):
            for k in range(best + 1, len(order) if kept[best] else 0):
                width = max(min(x2[best], x2[k]) - max(x1[best], x1[k]), f(0))
                shared = width * max(min(y2[best], y2[k]) - max(y1[best], y1[k]), f(0))
                kept[k] &= shared <= f(threshold) * (areas[best] + areas[k] - shared)
        return order[kept]

    defined = locals()
    return {name: defined[name] for name in NAMES}
