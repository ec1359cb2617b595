"""One interface to arrays on the CPU and on a GPU, laid out in any way."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from .floats import Array


def laid_out(
    values: Array,
    order: Iterable[int] | None = None,
    steps: Sequence[int] | None = None,
    padding: int = 0,
    offset: int = 0,
) -> Array:
    """The values in a view of flat memory.

    Its dims lie in `order`, outermost first, and take every `steps[k]`-th place. The innermost is
    followed by `padding` elements, and the whole starts `offset` elements in.
    """
    values = np.asarray(values)
    order = list(range(values.ndim) if order is None else order)
    steps = [1] * values.ndim if steps is None else steps
    sizes = [values.shape[dim] for dim in order]
    outer = [size * abs(step) for size, step in zip(sizes, steps, strict=True)]
    outer[-1:] = [size + padding for size in outer[-1:]]
    memory: Any = np.ones(offset + int(np.prod(outer)), values.dtype)
    view = memory[offset:].reshape(outer)[..., *(slice(None, None, step) for step in steps)]
    view = view[..., *(slice(size) for size in sizes)].transpose(np.argsort(order))
    view[...] = values
    return np.asarray(view)


class Device:
    """NumPy's. It is the CPU counterpart of CuPy's too, whose arrays follow the same rules."""

    has_negative_strides = True
    has_float8 = True

    def place(self, memory: Array, on_gpu: bool = True) -> Any:
        return memory.copy()

    def view(self, memory: Any, model: Array, offset: int) -> Any:
        return np.ndarray(model.shape, model.dtype, memory, offset, model.strides)

    def fetch(self, array: Any) -> Array:
        return np.asarray(array)

    def adopt(self, array: Array) -> Any:
        """With the same layout, if it is what `laid_out` gave."""
        memory = array if array.base is None else array.base
        offset = array.ctypes.data - memory.ctypes.data if array.size else 0
        return self.view(self.place(memory.ravel(order="K")), array, offset)


class CuPyDevice(Device):
    def __init__(self, cupy: ModuleType, has_float8: bool = False) -> None:
        self.cupy, self.has_float8 = cupy, has_float8

    def place(self, memory: Array, on_gpu: bool = True) -> Any:
        return self.cupy.asarray(memory) if on_gpu else memory.copy()

    def view(self, memory: Any, model: Array, offset: int) -> Any:
        if isinstance(memory, np.ndarray):
            return super().view(memory, model, offset)
        return self.cupy.ndarray(model.shape, model.dtype, memory.data + offset, model.strides)

    def fetch(self, array: Any) -> Array:
        return np.asarray(array if isinstance(array, np.ndarray | np.generic) else array.get())


class TorchDevice(Device):
    has_negative_strides = False

    def __init__(self, device: str = "cuda") -> None:
        self.torch, self.device = importlib.import_module("torch"), device

    def place(self, memory: Array, on_gpu: bool = True) -> Any:
        data = self.torch.from_numpy(memory.view(np.uint8))
        placed = data.to(self.device if on_gpu else "cpu", copy=True)
        return placed.view(getattr(self.torch, memory.dtype.name))

    def view(self, memory: Any, model: Array, offset: int) -> Any:
        strides = [stride // model.itemsize for stride in model.strides]
        return memory.as_strided(model.shape, strides, offset // model.itemsize)

    def fetch(self, array: Any) -> Array:
        bits = array.cpu().view(getattr(self.torch, f"int{8 * array.itemsize}"))
        fetched: Array = bits.numpy().view(str(array.dtype).removeprefix("torch."))
        return fetched
