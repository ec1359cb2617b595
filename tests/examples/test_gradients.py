"""The examples' derivatives, against central differences."""

import numpy as np
import pytest

import opsmith
from support.slopes import check_first_order

BOXES = np.array([[0.5, 0.3, 1.1, 4.2, 3.7], [1.5, 2.2, 0.4, 5.9, 2.3]])
# A tuple stands for a random array of that shape.
CALLS = [
    ("cross_entropy", (5, 40), np.array([3, -100, 39, 0, -100])),
    ("dequantize_int4", np.arange(200, 216, dtype=np.uint8).reshape(2, 8), (2, 4)),
    ("fused_add_rms_norm", (3, 20), (3, 20), (20,)),
    ("roi_align", (2, 17, 6, 7), BOXES, [2, 3], 0.9),
    ("rotary_embedding", (2, 3, 8), (3, 4), (3, 4), "pairs"),
    ("silu_and_mul", (3, 40)),
    ("write_kv_cache", (3, 2, 4), (3, 2, 4), (2, 3, 2, 4), (2, 3, 2, 4), np.array([4, -1, 0])),
]


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call[0])
def test_derivatives_match_differences(example, rng, call):
    name, *args = call
    args = [rng.standard_normal(a) if isinstance(a, tuple) else a for a in args]
    check_first_order(example(name), args, rng)


def test_quantizing_passes_the_gradient_through_its_rounding(example):
    x = np.array([[1.0, -4, 2]], np.float32)
    (values, scales), pull_back = opsmith.vjp(example("quantize_per_token"), x)
    np.testing.assert_allclose(pull_back((None, np.ones_like(scales)))[0], [[0, -1 / 448, 0]])
    by_values = pull_back((np.array([[1, 0, 0]], values.dtype), None))[0]
    np.testing.assert_allclose(by_values, [[112, 28, 0]], rtol=1e-6)
