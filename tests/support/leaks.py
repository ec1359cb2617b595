"""Counts what calls leave behind. It needs a process in which nothing else allocates."""

import ctypes
import gc
import sys

import numpy as np

from support import workload


class MallocTotals(ctypes.Structure):
    """glibc's mallinfo2."""

    _fields_ = (("fields", ctypes.c_size_t * 10),)

    @staticmethod
    def bytes_in_use():
        ask = ctypes.CDLL(None).mallinfo2
        ask.restype = MallocTotals
        fields = ask().fields
        return fields[4] + fields[7]


def check_a_million_calls():
    lib, x, rows = workload.library(), np.ones((2, 3), np.float32), np.array([1, 0])
    row, out, dims = x[0], x.copy(), [1]
    varied = workload.calls(2, 3)

    def measure(rounds):
        for _ in range(rounds):
            for call in varied:
                call()
            for _ in range(100):
                lib.product(x, x)
                lib.product(x, row, out=out)
                lib.dot(x, x, dims)
                lib.pick(x, rows)
                lib.nested(x, rows)
        gc.collect()
        references = [*map(sys.getrefcount, (x, rows, row, out, dims, x.dtype, lib, lib.pick))]
        return references, sys.getallocatedblocks(), MallocTotals.bytes_in_use()

    references, blocks, size = measure(50)
    later_references, later_blocks, later_size = measure(rounds := 2000)
    assert later_references == references
    # The least leak, in any one of the calls, would be a block in each round.
    assert later_blocks - blocks < rounds / 4
    assert later_size - size < 16 * rounds
