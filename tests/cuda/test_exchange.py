"""What DLPack allows a producer to say, beyond what CuPy does."""

import numpy as np

from opsmith import ops


def test_a_byte_offset_is_added(host):
    tail = host.cupy.asarray(np.arange(8.0))[3:]
    tail.__dlpack__()
    tail._exported.data -= 24
    tail._exported.byte_offset = 24
    assert ops.add(tail, 1).get().tolist() == [4, 5, 6, 7, 8]
