"""Calls in which a careless rounding or conversion would quietly lose the answer."""

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import opsmith
from opsmith import ops
from support.schemas import entry, write_schema


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("columns", [1, 40])
def test_scatter_add_of_half_types_rounds_once(dtype, columns):
    start, ones = torch.full((2, columns), 8, dtype=dtype), torch.ones(3000, columns, dtype=dtype)
    index = torch.zeros(3000, 1, dtype=torch.int64).expand_as(ones)
    expected = torch.tensor([[3008], [8]], dtype=dtype).expand_as(start)
    assert torch.equal(ops.scatter_add(start, 0, index, ones), expected)
    assert torch.equal(ops.scatter_add(start, 0, index, ones, out=start), expected)


def test_a_histogram_in_a_half_type_keeps_counting(tmp_path):
    keys = {"types": "{bins: index}", "shape": "(2,)", "over": "bins.shape", "fill": 8}
    signature = "count(Tensor bins, ScalarType dtype) -> Tensor"
    schema = entry(signature, "out[bins[i]] += 1", "[float16, float32]", "indexed", **keys)
    counts = opsmith.load(write_schema(tmp_path, schema)).count(np.zeros(3000, int), "float16")
    np.testing.assert_array_equal(counts, np.float16([3008, 8]), strict=True)


def test_a_zero_dim_tensor_beside_a_half_tensor_keeps_its_digits():
    x, count, scale = torch.full((3,), 2.0).half(), torch.tensor(70000), torch.tensor(65536.0)
    assert torch.equal(ops.div(x, count), x / count)
    assert torch.equal(ops.mul(x * 1e-4, scale), x * 1e-4 * scale)


@pytest.mark.parametrize(("dtype", "size"), [(np.float32, 2e16), (np.float64, 2e151)])
def test_a_row_whose_squares_only_just_overflow(dtype, size):
    n = 10**6
    row = np.full(n, size, dtype)
    row[0] = np.nextafter(row[0], dtype(0))
    tolerance = 8 * np.finfo(dtype).eps
    np.testing.assert_allclose(ops.layer_norm(row, (n,))[0], -np.sqrt(n - 1), rtol=tolerance)
    np.testing.assert_allclose(ops.std(row), (row[1] - row[0]) / np.sqrt(n), rtol=tolerance)


def test_integers_are_not_wrapped_into_a_fixed_dtype(tmp_path):
    schema = entry("f(Tensor x, Tensor bits) -> Tensor", "x + bits", types="{bits: int16}")
    f = opsmith.load(write_schema(tmp_path, schema)).f
    assert f(np.float32([1]), np.uint8([200])).tolist() == [201]
    with pytest.raises(
        TypeError, match="'bits' must have dtype int16 or a narrower one, not int32"
    ):
        f(np.float32([1]), np.int32([1 << 20]))


def test_a_pre_dispatch_trace_does_not_record_a_constant():
    traced = make_fx(lambda x: ops.exp(x) + 1, pre_dispatch=True)(torch.ones(3))
    assert traced(torch.zeros(3)).tolist() == [2, 2, 2]
