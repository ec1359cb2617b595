"""Whether two libraries' results are the same work."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

Results = Sequence[torch.Tensor]

_COMPARED_FLOATS = 100_000


class WrongResult(Exception):
    """Opsmith's result matches no peer's, so its time would mean nothing."""


def as_tensors(returned: Any) -> list[torch.Tensor]:
    return [*map(as_tensor, returned if isinstance(returned, tuple) else [returned])]


def as_tensor(array: Any) -> torch.Tensor:
    """Over the same memory."""
    if isinstance(array, torch.Tensor):
        return array.detach()
    array = np.asarray(array) if isinstance(array, np.generic) else array
    if (name := str(array.dtype)).startswith(("bfloat16", "float8")):  # NumPy cannot export them.
        return as_tensor(array.view(f"i{array.dtype.itemsize}")).view(getattr(torch, name))
    return torch.from_dlpack(array)  # type: ignore[attr-defined]


def same_bits(ours: Results, theirs: Results) -> bool:
    return all(map(_identical, ours, theirs)) and len(ours) == len(theirs)


def agree(ours: Results, theirs: Results, rounds: bool, least_term: float = 0.0) -> bool:
    """`rounds` says that the results are sums, whose terms of `least_term` or more may cancel."""
    return all(_agree(*pair, rounds, least_term) for pair in zip(ours, theirs, strict=True))


def _identical(ours: torch.Tensor, theirs: torch.Tensor) -> bool:
    bits = getattr(torch, f"int{8 * ours.itemsize}")
    return ours.dtype == theirs.dtype and torch.equal(ours.view(bits), theirs.view(bits))


def _agree(ours: torch.Tensor, theirs: torch.Tensor, rounds: bool, least_term: float) -> bool:
    """Equal, or close nearly everywhere: the peers lose their digits beside roots and poles."""
    if ours.shape != theirs.shape:
        return False
    if not ours.is_floating_point():  # The libraries differ on the sign of a sum's dtype.
        return torch.equal(ours, theirs.to(ours.dtype))
    if ours.ndim > 1 and not rounds:  # Such a case only moves data.
        return _identical(ours, theirs)
    step, limits = math.ceil(ours.numel() / _COMPARED_FLOATS) | 1, torch.finfo(ours.dtype)
    shape = tuple(ours.shape) or (1,)
    places = torch.unravel_index(torch.arange(0, ours.numel(), step), shape)
    found, wanted = (x.reshape(shape)[places].to(ours.dtype).double() for x in (theirs, ours))
    typical = max(float(wanted.nan_to_num().abs().median()), least_term)
    noise = limits.eps**0.5 * typical if rounds else limits.tiny
    close = torch.isclose(found, wanted, limits.eps ** (1 / 3), noise, equal_nan=True)
    return bool(close.double().mean() >= 0.99)
