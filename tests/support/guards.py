"""Memory that lies between two pages, to touch either of which ends the process."""

import ctypes
import mmap
import os
from collections.abc import Iterator

import numpy as np
import pytest


def guarded_bytes(least: int) -> np.ndarray:
    if os.name != "posix":
        pytest.skip("needs mprotect")
    page = mmap.PAGESIZE
    whole = np.frombuffer(mmap.mmap(-1, least + -least % page + 2 * page), np.uint8)
    for guard in (whole[:page], whole[-page:]):
        address = ctypes.c_void_p(guard.ctypes.data)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), 0) == 0
    return whole[page:-page]


def beside_guards(values: np.ndarray) -> Iterator[np.ndarray]:
    """A copy that starts where a guard ends, and then one that ends where a guard starts."""
    memory = guarded_bytes(values.nbytes)
    for offset in (0, memory.size - values.nbytes):
        copy = np.ndarray(values.shape, values.dtype, memory, offset)
        copy[...] = values
        yield copy
