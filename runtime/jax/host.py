"""JAX's dtypes, as rules and the core need to know them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from opsmith.overloads import Overload, Spec
from opsmith.rules.hosts import Host
from opsmith.rules.sizes import Size, Sizes
from opsmith.rules.values import Failure


class JaxHost(Host):
    """Every array counts in full, so weakly typed ones must have been converted."""

    tiered = True

    def __init__(self, default_float: str = "float32") -> None:
        self._default_float = default_float

    @property
    def default_float(self) -> object:
        return self._default_float

    def owns(self, value: object) -> bool:
        return isinstance(value, jax.Array | jax.core.ShapedArray | np.ndarray | np.generic | Spec)

    def dtype_of(self, array: Any) -> object:
        return array.dtype if isinstance(array, Spec) else self.stored_as(super().dtype_of(array))

    def stored_as(self, dtype: Any) -> object:
        return jax.dtypes.canonicalize_dtype(dtype, allow_extended_dtype=True)

    def is_weak(self, array: Any) -> bool:
        return False

    def strides_of(self, array: Any) -> Sizes | None:
        return array.strides if isinstance(array, Spec) else None

    def stand_in(self, value: Any) -> object:
        if isinstance(value, jax.Device):
            return "cpu"
        if isinstance(value, type) and isinstance(dtype := getattr(value, "dtype", None), np.dtype):
            return dtype
        return 1 if jax.export.is_symbolic_dim(value) else value

    def new_size(self, most: Size | None) -> Size:
        raise Failure(
            TypeError,
            "the size of a result depends on data, so this call cannot be traced, as jax.jit does",
        )


class WeaklyTyped(JaxHost):
    def is_weak(self, array: Any) -> bool:
        return bool(getattr(array, "weak_type", False))


class WithData(JaxHost):
    """For eager calls. A result that may shrink has its greatest size."""

    def find_range(self, array: Any) -> tuple[int, int] | None:
        return int(array.min()), int(array.max())

    def new_size(self, most: Size | None) -> Size:
        return most


def deciding(overload: Overload, arguments: Sequence[Any]) -> list[Any]:
    """The tensors that promote to the op's dtype."""
    pairs = zip(overload.parameters, arguments, strict=True)
    return [value for p, value in pairs if p.dtype == 0 and not p.follows and value is not None]


def default_float(tensors: Sequence[Any]) -> str:
    """What integers become. Even with x64, JAX makes float32 of those narrower than 64 bits."""
    if not jax.config.jax_enable_x64:  # type: ignore[attr-defined]
        return "float32"
    is_narrow = tensors and jax.dtypes.result_type(*tensors).itemsize < 8
    return "float32" if is_narrow else "float64"
