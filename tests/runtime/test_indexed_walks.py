"""Indexed ops in lanes, in strips and on threads, and pointwise ops on short rows and pairs."""

from pathlib import Path

import numpy as np
import pytest

import opsmith
from opsmith import ops
from support.arrays import (
    DTYPES,
    INTEGERS,
    assert_identical,
    numpy_dtype,
    random_shape,
    scrambled,
    small_values,
)
from support.isas import LESSER_ISAS, rerun_on

WIDTHS = [1, 2, 3, 7, 16, 31, 64, 65, 129, 300, 1031]


@pytest.fixture(scope="module")
def walks():
    return opsmith.load(Path(__file__).with_name("indexed.yaml"))


def in_some_layout(rng, values):
    return scrambled(rng, values) if rng.random() < 0.5 else values.copy()


def indices(rng, size, shape):
    dtype = rng.choice(INTEGERS) if size < 128 and rng.random() < 0.3 else "int64"
    return in_some_layout(rng, rng.integers(0, size, shape).astype(dtype))


def places(index, dim):
    grid = list(np.indices(index.shape))
    grid[dim] = index
    return tuple(grid)


def index_along(rng, shape, dim):
    """Random in every dim, or the same along some."""
    sizes = [*shape[:dim], int(rng.choice([1, 4, 40])), *shape[dim + 1 :]]
    own = [size if rng.random() < 0.5 else 1 for size in sizes]
    return np.broadcast_to(indices(rng, shape[dim], own), sizes)


def test_gather_and_index_select(rng, threads):
    for _ in range(150):
        shape = random_shape(rng, 20_000) or (3,)
        table = in_some_layout(rng, small_values(rng, shape, rng.choice(DTYPES)))
        dim = int(rng.integers(len(shape)))
        index = index_along(rng, shape, dim)
        assert_identical(ops.gather(table, dim, index), table[places(index, dim)])
        line = indices(rng, shape[dim], 9)
        expected = table.take(line, dim)
        out = in_some_layout(rng, np.ones_like(expected))
        assert_identical(ops.index_select(table, dim, line, out=out), expected)


def test_scatter_add_adds_in_order(rng, threads):
    for _ in range(150):
        shape = random_shape(rng, 20_000) or (3,)
        dtype = numpy_dtype(rng.choice(["bool", "int8", "float16", "bfloat16", "float32"]))
        dim = int(rng.integers(len(shape)))
        index = index_along(rng, shape, dim)
        expected = rng.normal(0, 9, shape).astype(dtype)
        values = in_some_layout(rng, rng.normal(0, 9, index.shape).astype(dtype))
        out = in_some_layout(rng, expected)
        actual = ops.scatter_add(expected, dim, index, values, out=out)
        # Half types add up in float32.
        expected = expected.astype(np.float32 if dtype.itemsize == 2 else dtype)
        np.add.at(expected, places(index, dim), values.astype(expected.dtype))
        assert_identical(actual, expected.astype(dtype))


@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize("expanded", [False, True])
@pytest.mark.parametrize("shape", [(4500, 250), (1100, 1000), (330, 3300), (3, 700, 530)])
def test_tensors_too_large_for_the_cache(shape, expanded, dim, rng, threads):
    values = rng.standard_normal(shape, np.float32)
    index = rng.integers(0, shape[dim], (*shape[:-1], 1) if expanded else shape)
    index = np.broadcast_to(index, shape)
    assert_identical(ops.gather(values, dim, index), np.take_along_axis(values, index, dim))
    expected = values.flatten()
    np.add.at(expected, np.ravel_multi_index(places(index, dim), shape).ravel(), values.ravel())
    assert_identical(ops.scatter_add(values, dim, index, values), expected.reshape(shape))


@pytest.mark.parametrize("width", WIDTHS)
def test_arithmetic_in_lanes(walks, width, rng, threads):
    for _ in range(10):
        dtype = rng.choice(["bfloat16", "float32"])
        table = in_some_layout(rng, small_values(rng, (30, width), rng.choice([dtype, "int8"])))
        scale = small_values(rng, (200, rng.choice([1, width])), dtype)
        rows = indices(rng, 30, 200)
        expected = (table[rows].astype(float) * scale.astype(float) + 1).astype(scale.dtype)
        out = in_some_layout(rng, np.zeros_like(expected))
        assert_identical(walks.pick_rows(table, rows, scale, out=out), expected)


@pytest.mark.parametrize("width", WIDTHS)
def test_a_loop_in_lanes(walks, width, rng, threads):
    for _ in range(5):
        values = in_some_layout(rng, small_values(rng, (2000, width), "float32"))
        offsets = np.sort(rng.integers(0, 2001, 50))
        expected = np.stack([part.sum(0) for part in np.split(values, offsets)[1:-1]])
        assert_identical(walks.sum_segments(values, offsets), expected)


@pytest.mark.parametrize("dtype", ["bool", "bfloat16", "float32", "float8_e4m3fn"])
def test_the_last_row_written_wins(walks, dtype, rng, threads):
    for count, *shape in [*((90, width) for width in WIDTHS), (9000, 520), (50, 3, 600)]:
        source = "float32" if dtype == "bfloat16" and rng.random() < 0.4 else dtype
        values = in_some_layout(rng, small_values(rng, (count, *shape), source))
        rows = rng.integers(-1, 40, count)
        expected = small_values(rng, (40, *shape), dtype)
        table = in_some_layout(rng, expected)
        walks.write_rows(table, rows, values)
        for row, value in zip(rows[rows >= 0], values[rows >= 0], strict=True):
            expected[row] = value
        assert_identical(table, expected)


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_least_and_greatest(walks, dtype, width, rng, threads):
    values, rows = rng.normal(0, 99, (300, width)).astype(dtype), indices(rng, 20, 300)
    if dtype == "float32":
        values[rng.random(values.shape) < 0.01] = np.nan
    least, greatest = np.zeros((2, 20, width), dtype)
    low, high = in_some_layout(rng, least), in_some_layout(rng, greatest)
    walks.bound_rows(low, high, rows, in_some_layout(rng, values))
    with np.errstate(invalid="ignore"):
        np.minimum.at(least, rows, values)
        np.maximum.at(greatest, rows, -values)
    np.testing.assert_array_equal([low, high], [least, greatest])


@pytest.mark.parametrize("width", [1, 40])
@pytest.mark.parametrize("zeros", [(0.0, -0.0), (-0.0, 0.0)])
def test_updates_order_the_zeros(walks, zeros, width):
    low, high = np.full((1, width), 1, np.float32), np.full((1, width), -1, np.float32)
    walks.bound_rows(low, high, np.zeros(2, int), np.float32(zeros)[:, None].repeat(width, 1))
    assert np.signbit(low).all()
    assert not np.signbit(high).any()


@pytest.mark.parametrize("width", [1, 5, 100])
@pytest.mark.parametrize("bad", [-2, 3, 2**40, -(2**63)])
def test_a_bad_row_raises_and_touches_nothing(walks, bad, width):
    memory, rows = np.zeros((9, width), np.float32), np.array([0, bad, 2])
    ones = np.ones((3, width), np.float32)
    for call in (
        lambda: walks.write_rows(memory[3:6], rows, ones),
        lambda: walks.pick_rows(ones, rows, ones),
        lambda: ops.index_select(ones, 0, rows),
    ):
        with pytest.raises(IndexError, match=f"index {bad} is out of range for size 3"):
            call()
    assert memory.sum(1).tolist() == [0, 0, 0, width, 0, width, 0, 0, 0]


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32", "float64"])
def test_pairs(walks, dtype, rng, threads):
    for width in WIDTHS * 3:
        values = in_some_layout(rng, small_values(rng, (37, 3, 2 * width), dtype))
        by = small_values(rng, (37, rng.choice([1, 3]), rng.choice([1, width])), dtype)
        expected = np.stack([values[..., 1::2] + by, values[..., ::2]], -1).reshape(values.shape)
        out = in_some_layout(rng, np.zeros_like(expected))
        assert_identical(walks.turn_pairs(values, by, out=out), expected)
        assert_identical(ops.add(values[..., ::2], by), values[..., ::2] + by)


@pytest.mark.parametrize("isa", LESSER_ISAS)
def test_on_a_lesser_instruction_set(isa):
    rerun_on(isa, __file__, "not 1-thread")
