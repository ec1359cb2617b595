"""The out= argument, and its overlap with inputs."""

import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import as_strided

from opsmith import ops
from support.arrays import assert_identical, peak_bytes


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("out", "error", "message"),
    [
        (np.ones((3, 2)), ValueError, r"must have shape \(2, 3\), not \(3, 2\)"),
        (np.ones((1, 2, 3)), ValueError, "must have shape"),
        (np.ones((2, 3), np.float32), TypeError, "must have dtype float64, not float32"),
        (np.ones((2, 3), np.dtype(float).newbyteorder()), TypeError, "must have native byte order"),
        (read_only(np.ones((2, 3))), ValueError, "is read-only"),
        (as_strided(np.ones(3), (2, 3), (0, 8)), ValueError, "must not have elements that overlap"),
        (as_strided(np.ones(4), (2, 3), (8, 8)), ValueError, "must not have elements that overlap"),
        (torch.ones(2, 3), TypeError, "is a PyTorch array, but must be a NumPy array"),
        ([0.0] * 6, TypeError, "must be a NumPy, PyTorch, CuPy or JAX array, not list"),
        ((np.ones((2, 3)),) * 2, TypeError, "must be one array"),
    ],
)
def test_a_bad_out_is_refused(out, error, message):
    with pytest.raises(error, match=rf"sqrt\(\): argument 'out' {message}"):
        ops.sqrt(np.ones((2, 3)), out=out)


def test_out_may_be_none_or_a_tuple_of_one():
    x, out = np.full(2, 4.0), np.zeros(2)
    assert ops.sqrt(x, out=None).tolist() == [2, 2]
    assert ops.sqrt(x, out=(out,)) is out


def test_out_chooses_the_library_of_a_call_on_numbers():
    assert ops.add(1, 2.5, out=torch.zeros(())).item() == 3.5
    assert ops.to(2.5, torch.int8, out=torch.zeros((), dtype=torch.int8)).item() == 2


def test_several_outs(lib):
    a = np.arange(4, dtype=np.int32)
    total, less = np.zeros(4, np.int32), np.zeros(4, bool)
    results = lib.sum_and_less(a, 2, out=(total, less))
    assert results[0] is total and results[1] is less
    with pytest.raises(TypeError, match="'out' must be a tuple of 2 arrays"):
        lib.sum_and_less(a, 2, out=total)
    with pytest.raises(TypeError, match=r"'out\[1\]' must have dtype bool"):
        lib.sum_and_less(a, 2, out=(total, total))
    with pytest.raises(ValueError, match=r"'out\[1\]' must not overlap .*'out\[0\]'"):
        lib.sum_and_less(a, 2, out=(total, total.view(bool)[:4]))


def random_window(rng, memory, shape):
    """A view of `shape` somewhere in the matrix `memory`."""
    view = memory.T if rng.random() < 0.3 else memory
    for axis, size in enumerate(shape):
        step = rng.choice([1, 1, 2, -1])
        start = rng.choice([0, 0, 1, size])
        view = view.swapaxes(0, axis)[::step][start : start + size].swapaxes(0, axis)
    return view


@pytest.mark.parametrize("side", [3, 70, 200])
def test_overlap_acts_as_if_inputs_were_copied(side, rng, threads):
    for _ in range(60):
        memory = rng.integers(0, 1000, (4 * side, 4 * side), np.int32)
        a, b, out = (random_window(rng, memory, (side, side)) for _ in range(3))
        b = [b, b[0], b[:, :1], np.broadcast_to(b[0], b.shape)][rng.integers(4)]
        expected = a + b
        assert_identical(ops.add(a, b, out=out), expected)
        expected = a.T.copy()
        assert_identical(ops.permute_copy(a, (1, 0), out=out), expected)
        expected = a.copy()
        assert_identical(ops.to(a, "int32", out=out), expected)


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
def test_known_overlaps(convert):
    square = convert(np.arange(10_000.0).reshape(100, 100))
    expected = square + square.T
    assert (ops.add(square, square.T, out=square) == expected).all()

    ones = convert(np.ones(12))
    assert ops.mul(ones[:-2:2], 2, out=ones[2::2]).tolist() == [2] * 5


def test_overlap_between_dtypes():
    memory = np.arange(4000, dtype=np.int16)
    expected = memory[:2000].astype(np.int32)
    assert_identical(ops.to(memory[:2000], "int32", out=memory.view(np.int32)), expected)


def test_an_indexed_op_copies_even_the_same_elements(lib):
    x = np.arange(100, dtype=np.float32)
    lib.take(x, np.arange(100)[::-1], out=x)
    assert x.tolist() == list(range(99, -1, -1))
    labels = np.array([[1, 0], [0, 1]])
    assert ops.one_hot(labels[:, 0], 2, out=labels).tolist() == [[0, 1], [1, 0]]


def test_an_expanded_tensor_is_refused():
    with pytest.raises(ValueError, match="overlap"):
        ops.add(torch.ones(4), 1, out=torch.zeros(1).expand(4))


def test_views_that_cannot_clash_are_not_copied():
    x = np.ones((600, 600))

    def extra_bytes(source, out):
        return peak_bytes(lambda: ops.add(source, 1.0, out=out))

    assert extra_bytes(x, x) < 10_000
    assert extra_bytes(x.T[::2], x.T[::2]) < 10_000
    assert extra_bytes(x[:, ::2], x[:, 1::2]) < 10_000
    assert extra_bytes(x[:, :300], x[:, 300:]) < 10_000
    assert extra_bytes(np.broadcast_to(x[0], x.shape), x) < 10_000
    assert extra_bytes(x.T, x) >= x.nbytes
