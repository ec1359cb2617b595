"""What rules need to know about an array library."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

from opsmith.rules.sizes import Size, Sizes
from opsmith.rules.values import Failure


class Spec(NamedTuple):
    """An array with no data. Its strides count elements, and None stands for C order."""

    shape: Sizes
    dtype: str
    strides: Sizes | None = None


class Host:
    """NumPy and CuPy, and whatever else has a shape and a dtype and promotes as they do."""

    # Whether an integer leaves a float as it is, and `is_weak` counts: PyTorch's promotion.
    tiered = False

    @property
    def default_float(self) -> object:
        return "float64"

    def owns(self, value: object) -> bool:
        numpy = sys.modules.get("numpy")
        is_scalar = numpy and isinstance(value, numpy.generic)
        return not is_scalar and hasattr(value, "shape") and hasattr(value, "dtype")

    def dtype_of(self, array: Any) -> object:
        dtype = array.dtype
        return dtype if getattr(dtype, "isnative", True) else dtype.newbyteorder()

    def stored_as(self, dtype: Any) -> object:
        """The dtype that the library gives a result which the op makes in this one."""
        return dtype

    def is_weak(self, array: Any) -> bool:
        """Whether it widens the result only by being of a higher category, such as floating."""
        return not array.shape

    def strides_of(self, array: Any) -> Sizes | None:
        strides = getattr(array, "strides", None)
        if strides is None or isinstance(array, Spec):
            return strides
        size = array.dtype.itemsize
        return tuple(stride / size if stride % size else stride // size for stride in strides)

    def stand_in(self, value: object) -> object:
        """For a symbol, a dtype or a device that the core cannot read, one that it can."""
        return value

    def find_range(self, array: Any) -> tuple[int, int] | None:
        """The least and greatest element of an integer array, if they may be read."""
        return None

    def new_size(self, most: Size | None) -> Size:
        """A size that depends on data, and is no more than `most` if that is given."""
        raise Failure(TypeError, "the size of a result depends on data, which is not known here")


class TorchHost(Host):
    tiered = True

    def __init__(self) -> None:
        self._torch = torch = sys.modules["torch"]
        self._stand_ins = {
            torch.SymInt: 1,
            torch.SymFloat: 1.0,
            torch.SymBool: True,
            torch.device: "cpu",
        }

    @property
    def default_float(self) -> object:
        return self._torch.get_default_dtype()

    def owns(self, value: object) -> bool:
        return isinstance(value, (self._torch.Tensor, Spec))

    def dtype_of(self, array: Any) -> object:
        return array.dtype

    def strides_of(self, array: Any) -> Sizes | None:
        return array.strides if isinstance(array, Spec) else tuple(array.stride())

    def stand_in(self, value: object) -> object:
        return self._stand_ins.get(type(value), value)

    def new_size(self, most: Size | None) -> Size:
        context = self._torch.library.get_ctx()
        return context.new_dynamic_size(max=most if type(most) is int else None)


_NUMPY = Host()
_torch_host: TorchHost | None = None


def host_of(values: Iterable[object]) -> Host:
    """PyTorch's host if any of the values is PyTorch's, and else NumPy's."""
    global _torch_host
    if (torch := sys.modules.get("torch")) and hasattr(torch, "SymBool"):
        own = (torch.Tensor, torch.dtype, torch.device, torch.SymInt, torch.SymFloat, torch.SymBool)
        for value in values:
            items = value if isinstance(value, tuple | list) else (value,)
            if any(isinstance(item, own) for item in items):
                _torch_host = _torch_host or TorchHost()
                return _torch_host
    return _NUMPY
