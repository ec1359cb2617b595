"""Ops that allocate: their layouts, libraries and devices."""

import itertools

import numpy as np
import pytest
import torch

from opsmith import ops
from support.arrays import DTYPES, assert_identical, numpy_dtype


@pytest.mark.parametrize("size", [(2, 3, 4, 5), (2, 1, 3, 1), (3, 0, 4), (7,), ()])
def test_empty_permuted_has_torch_strides(size):
    for layout in itertools.permutations(range(len(size))):
        expected = torch.empty_permuted(size, layout)
        tensor = ops.empty_permuted(size, layout, dtype=torch.float16)
        assert (tensor.shape, tensor.stride()) == (expected.shape, expected.stride())
        array = ops.empty_permuted(size, layout, dtype=np.float16)
        assert array.shape == size
        assert 0 in size or array.strides == tuple(2 * step for step in expected.stride())


@pytest.mark.parametrize(
    ("size", "layout", "message"),
    [
        ((2, 3, 4), (1, 1, 0), "physical_layout"),
        ((2, 3, 4), (0, 1), "physical_layout"),
        ((2, 3), (0, 2), "physical_layout"),
        ((2, 3), (0, -1), "physical_layout"),
        ((-4, -5), (1, 0), "negative"),
        ((1,) * 65, range(65), "64"),
        ((2**31, 2**31), (0, 1), "too large|does not fit"),
        ((2**33, 0, 2**33), (1, 0, 2), "too large|does not fit"),
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, torch.float32])
def test_empty_permuted_refuses(size, layout, message, dtype):
    with pytest.raises((ValueError, IndexError), match=rf"empty_permuted\(\).*({message})"):
        ops.empty_permuted(size, layout, dtype=dtype)


@pytest.mark.parametrize(
    ("stride", "span"), [((3, 1), 6), ((1, 2), 6), ((100, 7), 115), ((0, 1), 3), ((1, 1), 4)]
)
def test_empty_strided_covers_gaps_and_overlap(stride, span):
    tensor = ops.empty_strided((2, 3), stride, dtype=torch.int16)
    assert (tensor.stride(), tensor.untyped_storage().nbytes()) == (stride, 2 * span)
    array = ops.empty_strided((2, 3), stride, dtype=np.int16)
    owner = array if array.base is None else array.base
    assert (array.strides, owner.nbytes) == ((2 * stride[0], 2 * stride[1]), 2 * span)
    array[-1, -1] = 5
    assert owner.ravel("K")[-1] == 5


@pytest.mark.parametrize(
    ("size", "stride"), [((2,), (-1,)), ((2, 2), (1,)), ((3,), (2**61,)), ((2**40, 2**40), (0, 0))]
)
def test_empty_strided_refuses(size, stride):
    with pytest.raises(ValueError, match="empty_strided"):
        ops.empty_strided(size, stride)


@pytest.mark.parametrize("dtype", [np.uint8, torch.uint8])
def test_failed_allocation(dtype):
    with pytest.raises(MemoryError, match="empty_strided"):
        ops.empty_strided((2**60,), (1,), dtype=dtype)


@pytest.mark.parametrize(
    ("kwargs", "dtype"),
    [
        ({}, np.dtype("float64")),
        ({"dtype": "int8", "device": "cpu"}, np.dtype("int8")),
        ({"dtype": torch.int8}, torch.int8),
        ({"device": torch.device("cpu")}, torch.float32),
        ({"dtype": np.int8, "device": torch.device("cpu")}, torch.int8),
        ({"like": torch.ones(1, dtype=torch.float64, requires_grad=True)}, torch.float32),
        ({"like": np.ones(1), "dtype": torch.int8}, np.dtype("int8")),
        ({"like": None, "dtype": None, "device": None}, np.dtype("float64")),
    ],
)
def test_the_library_follows_like_then_device_then_dtype(kwargs, dtype):
    assert ops.empty_strided((2,), (1,), **kwargs).dtype is dtype


@pytest.mark.parametrize(
    ("kwargs", "error", "message"),
    [
        ({"device": "cuda", "like": np.ones(1)}, ValueError, "is 'cuda', but NumPy has no GPU"),
        ({"device": "cuda:-1"}, ValueError, "'device' .* must have 'cpu', 'cuda' or 'cuda:N'"),
        ({"device": torch.device("mps")}, ValueError, "'device' has device 'mps'"),
        ({"device": 1.5}, TypeError, "'device' must be a device"),
        (
            {"device": "cuda:0", "out": np.ones(2)},
            ValueError,
            "'device' asks for cuda:0, but .*'out' is on cpu",
        ),
        ({"like": 1.0}, TypeError, "'like' must be a NumPy, PyTorch, CuPy or JAX array"),
        ({"like": torch.ones(1), "out": np.ones(2)}, TypeError, "'out' must be a PyTorch array"),
    ],
)
def test_bad_placements(kwargs, error, message):
    with pytest.raises(error, match=message):
        ops.empty_strided((2,), (1,), **kwargs)


@pytest.mark.parametrize("dtype", DTYPES)
def test_fills(lib, dtype):
    expected = np.full((40, 33), 3).astype(numpy_dtype(dtype))
    assert_identical(lib.full((40, 33), 3, dtype=dtype), expected)
    out = np.zeros((33, 80), expected.dtype)
    assert_identical(lib.full((40, 33), 3, dtype=dtype, out=out.T[::2]), expected)
    assert not out[:, 1::2].any()


def test_a_large_fill_of_negative_zero_is_not_taken_for_zeros(lib):
    assert np.signbit(lib.full((2100, 2100), -0.0)).all()
    assert not lib.full((2100, 2100), 0.0).view(np.int64).any()
