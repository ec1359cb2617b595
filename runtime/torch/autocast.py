"""Under autocast, a tensor is converted only where the op has no kernel for its dtype.

Half types already compute in float32 and round once, so nothing else would gain from a cast.
"""

from contextlib import suppress
from typing import Any

import torch

from opsmith._core import Op
from opsmith.overloads import Overload, choose
from opsmith.rules.hosts import TorchHost
from opsmith.torch.forms import Arguments, Form

KEYS = ("AutocastCPU", "AutocastCUDA")
# Those that autocast may turn into one another.
_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


class _ConvertingHost(TorchHost):
    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        self._dtype = dtype

    def dtype_of(self, array: Any) -> object:
        return self._dtype if array.dtype in _DTYPES.values() else array.dtype


def choose_converted(
    op: Op, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Overload, Arguments, Any, Any] | None:
    """As `choose`, for a call that no overload takes until autocast has converted it."""
    for dtype in _DTYPES.values() if torch._C._is_any_autocast_enabled() else ():
        with suppress(TypeError):
            return choose(op, args, kwargs, _ConvertingHost(dtype))
    return None


def partly_served(form: Form) -> dict[int, list[torch.dtype]]:
    """By parameter that takes some of autocast's dtypes but not all, those that it takes."""
    taken = {
        index: [dtype for name, dtype in _DTYPES.items() if name in parameter.dtypes]
        for index in form.tensors
        if not (parameter := form.overload.parameters[index]).mutated
    }
    return {index: dtypes for index, dtypes in taken.items() if 0 < len(dtypes) < len(_DTYPES)}


def convert(form: Form, arguments: Arguments) -> Arguments:
    converted = list(arguments)
    for index, dtypes in partly_served(form).items():
        tensor = arguments[index]
        if tensor is not None and tensor.dtype in _DTYPES.values() and tensor.dtype not in dtypes:
            preferred = (torch.float32, torch.get_autocast_dtype(tensor.device.type), *dtypes)
            converted[index] = tensor.to(next(dtype for dtype in preferred if dtype in dtypes))
    return tuple(converted)


def paused() -> Any:
    first, second = (getattr(torch._C.DispatchKey, key) for key in KEYS)
    return torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(first).add(second))
