"""The ops of `user_ops.yaml`, as the users of NumPy, PyTorch and JAX would write them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.scipy.special
import numpy as np
import scipy.special
import torch


@dataclass(frozen=True)
class Formulas:
    """A method for each op, in one library's namespace."""

    xp: Any
    ndtr: Callable[[Any], Any]
    to_index: Callable[[Any], Any]
    dot: Callable[[Any, Any], Any] = lambda a, b: (a * b).sum(-1)

    def snake(self, x: Any, alpha: Any) -> Any:
        return x + self.xp.sin(alpha * x) ** 2 / alpha

    def soft_cap(self, x: Any, cap: float) -> Any:
        return cap * self.xp.tanh(x / cap)

    def haversine(self, lat1: Any, lon1: Any, lat2: Any, lon2: Any) -> Any:
        sin, cos = self.xp.sin, self.xp.cos
        h = sin((lat2 - lat1) / 2) ** 2 + cos(lat1) * cos(lat2) * sin((lon2 - lon1) / 2) ** 2
        return 12742 * self.xp.asin(self.xp.sqrt(h))

    def call_price(self, spot: Any, strike: Any, years: Any, rate: float, volatility: float) -> Any:
        spread = volatility * self.xp.sqrt(years)
        d = (self.xp.log(spot / strike) + rate * years) / spread + spread / 2
        return spot * self.ndtr(d) - strike * self.xp.exp(-rate * years) * self.ndtr(d - spread)

    def adam_step(self, param: Any, grad: Any, m: Any, v: Any, rate: float) -> Any:
        m = 0.9 * m + 0.1 * grad
        v = 0.999 * v + 0.001 * grad * grad
        return param - rate * m / (self.xp.sqrt(v) + 1e-8), m, v

    def hash_bucket(self, x: Any, buckets: int) -> Any:
        h = (x ^ (x >> 15)) * 1540483477
        return (h ^ (h >> 13)) % buckets

    def cosine_similarity(self, a: Any, b: Any) -> Any:
        return self.dot(a, b) / self.xp.sqrt(self.dot(a, a) * self.dot(b, b) + 1e-4)

    def softmax_entropy(self, logits: Any) -> Any:
        shifted = logits - self.xp.amax(logits, -1)[..., None]
        weights = self.xp.exp(shifted)
        total = weights.sum(-1)
        return self.xp.log(total) - (weights * shifted).sum(-1) / total

    def laplacian(self, image: Any) -> Any:
        around = image[:-2, 1:-1] + image[2:, 1:-1] + image[1:-1, :-2] + image[1:-1, 2:]
        return around - 4 * image[1:-1, 1:-1]

    def interpolate(self, places: Any, table: Any) -> Any:
        below = self.to_index(places)
        start = table[below]
        return start + (places - self.xp.floor(places)) * (table[below + 1] - start)


def _jax_ndtr(x: Any) -> Any:
    """JAX's has no half types."""
    return jax.scipy.special.ndtr(x.astype(np.promote_types(x.dtype, "float32"))).astype(x.dtype)


FORMULAS = {
    "NumPy": Formulas(np, scipy.special.ndtr, lambda x: x.astype(np.intp), np.vecdot),
    "PyTorch": Formulas(torch, torch.special.ndtr, torch.Tensor.long),
    "JAX": Formulas(jax.numpy, _jax_ndtr, lambda x: x.astype(np.int32)),
}
