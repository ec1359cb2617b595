"""How fast this process's threads can read, write and copy memory that no cache holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from opsmith import ops

from ..cases import MB
from ..stopwatch import Call, Stopwatch

# Less traffic than this may stay in a cache from call to call.
BEYOND_CACHES = 100 * MB


@dataclass(frozen=True)
class Bandwidth:
    """In bytes a second. A copy counts what it reads and what it writes."""

    read: float
    write: float
    copy: float

    def __str__(self) -> str:
        read, write, copy = (f"{rate / 1e9:.0f}" for rate in (self.read, self.write, self.copy))
        return f"memory reads at {read} GB/s, writes at {write} and copies at {copy}"

    def seconds(self, read: int, written: int) -> float:
        both = min(read, written)
        return 2 * both / self.copy + (read - both) / self.read + (written - both) / self.write


def measure_bandwidth() -> Bandwidth:
    """By whichever library is fastest, on pages that are mapped already."""
    source = np.ones(BEYOND_CACHES, np.float32)
    target = source.copy()
    tensor, other = torch.from_numpy(source), torch.from_numpy(target)

    def rate(calls: Mapping[str, Call]) -> float:
        return source.nbytes / min(Stopwatch().best_times({}, calls).values())

    copies: dict[str, Call] = {
        "NumPy": partial(np.copyto, target, source),
        "PyTorch": partial(other.copy_, tensor),
        "Opsmith": partial(ops.clone, source, out=target),
    }
    return Bandwidth(
        rate({"NumPy": source.max, "PyTorch": tensor.sum, "Opsmith": partial(ops.sum, source)}),
        rate({"NumPy": partial(target.view(np.uint8).fill, 1), "PyTorch": other.zero_}),
        2 * rate(copies),
    )
