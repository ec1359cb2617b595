"""The CPU engine of rowwise ops: every layout, exact references, accuracy and determinism."""

import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import opsmith
from support.arrays import assert_identical, broadcast_source, numpy_dtype, random_shape, scrambled
from support.guards import beside_guards

# Each takes another way through the engine: short rows, interleaved rows, wide tiles, many chunks.
LAYOUTS = [
    ((1,), (0,)),
    ((5000, 3), (1,)),
    ((1001, 17), (1,)),
    ((77, 129), (1,)),
    ((5, 50_000), (1,)),
    ((300_001,), (0,)),
    ((100_003, 3), (0,)),
    ((20_001, 17), (0,)),
    ((301, 2100), (0,)),
    ((70, 9, 130), (1,)),
    ((900, 5, 4), (1,)),
    ((40, 33, 200), (0, 2)),
    ((500, 6, 7), (0, 2)),
    ((3, 1201, 5), (1,)),
]


@pytest.fixture(scope="module")
def rows():
    return opsmith.load(Path(__file__).with_suffix(".yaml"))


def cases(rng, count=60):
    """Shapes, the dims of a row, and a function that lays an array out in memory."""
    for shape, dims in LAYOUTS:
        yield shape, dims, np.array
    while count:
        if shape := random_shape(rng, 150_000):
            dims = rng.permutation(len(shape))[: rng.integers(1, len(shape) + 1)]
            yield shape, tuple(map(int, dims)), lambda values: scrambled(rng, np.asarray(values))
            count -= 1


def whole_numbers(rng, shape, dtype, low=-9, high=10):
    return np.asarray(rng.integers(low, high, shape)).astype(numpy_dtype(dtype))


def row_shape(shape, dims):
    return tuple(size for dim, size in enumerate(shape) if dim not in dims)


def as_rows(array, dims):
    """With each row in the last dim, in C order."""
    moved = np.moveaxis(array, sorted(dims), range(-len(dims), 0))
    return moved.reshape(*row_shape(array.shape, dims), -1)


def assert_equal(actual, expected):
    assert np.shape(actual) == np.shape(expected)
    assert np.array_equal(actual, expected, equal_nan=True)


def ulps(actual, exact):
    return np.max(abs(actual.astype(np.longdouble) - exact) / np.spacing(abs(actual)))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
def test_sums_in_any_layout(rows, rng, threads, dtype):
    for shape, dims, lay_out in cases(rng):
        x = whole_numbers(rng, shape, dtype)
        assert_equal(rows.total(lay_out(x), dims), x.sum(dims))


@pytest.mark.parametrize("dtype", ["bool", "int8", "int64"])
def test_integers_wrap_in_64_bits_and_flags_combine(rows, rng, dtype):
    for shape, dims, lay_out in cases(rng):
        x = (rng.integers(-(2**62), 2**62, shape) | 1).astype(dtype)
        length = math.prod(shape[dim] for dim in dims)
        x[rng.random(shape) < rng.choice([0.7 / length, 1 - 0.7 / length])] = 0
        expected = x.sum(dims, np.int64), x.prod(dims, np.int64), x.any(dims), x.all(dims)
        for actual, wanted in zip(rows.count(lay_out(x), dims), expected, strict=True):
            assert_equal(actual, wanted)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int64", "float16", "float32", "float64"])
def test_extremes_and_their_first_places(rows, rng, threads, dtype):
    for shape, dims, lay_out in cases(rng, 40):
        x = (rng.standard_normal(shape) * rng.choice([1, 30])).astype(np.int64).astype(dtype)
        if x.dtype.kind == "f":
            rate = 0.3 / math.prod(shape[dim] for dim in dims)
            for special in (np.nan, -np.nan, np.inf, -np.inf):
                x[rng.random(shape) < rate] = special
        flat = as_rows(x, dims)
        expected = flat.max(-1), flat.min(-1), flat.argmax(-1), flat.argmin(-1)
        for actual, wanted in zip(rows.extremes(lay_out(x), dims), expected, strict=True):
            assert_equal(actual, wanted)


@pytest.mark.parametrize(("shape", "dims"), LAYOUTS[1:])
def test_rows_of_one_value(rows, shape, dims):
    for value in (np.float32(-np.inf), np.float64(np.inf), np.int8(-128), np.uint8(255)):
        top, bottom, top_at, bottom_at = rows.extremes(np.full(shape, value), dims)
        assert np.all((top == value) & (bottom == value) & (top_at == 0) & (bottom_at == 0))


@pytest.mark.parametrize(("shape", "dims"), LAYOUTS[1:])
def test_zeros_are_ordered_but_tie_for_a_place(rows, rng, shape, dims):
    x = rng.choice(np.float32([0.0, -0.0]), shape, p=[0.6, 0.4])
    top, bottom, top_at, bottom_at = rows.extremes(x, dims)
    assert_equal(np.signbit(top), np.signbit(x).all(dims))
    assert_equal(np.signbit(bottom), np.signbit(x).any(dims))
    assert not np.any(top_at | bottom_at)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-6), ("bfloat16", 2**-8)])
def test_a_kept_value(rows, rng, threads, dtype, tolerance):
    for shape, dims, lay_out in cases(rng):
        x = (whole_numbers(rng, shape, "float64") / 4).astype(numpy_dtype(dtype))
        e = np.exp(x.astype(np.float64))
        actual = rows.shares(lay_out(x), dims).astype(np.float64)
        np.testing.assert_allclose(actual, e / e.sum(dims, keepdims=True), rtol=tolerance)


def test_broadcast_converted_optional_and_per_row_operands(rows, rng, threads):
    for shape, dims, lay_out in cases(rng, 200):
        dtype = rng.choice(["int32", "float64"])
        dtypes = rng.permutation([dtype, rng.choice([dtype, "int8"]), rng.choice([dtype, "int16"])])
        shapes = [shape, broadcast_source(rng, shape), broadcast_source(rng, shape)]
        x, y = (whole_numbers(rng, shapes[k], dtypes[k]) for k in rng.permutation(2))
        scale = whole_numbers(rng, row_shape(shape, dims), dtype)
        shift = whole_numbers(rng, shapes[2], dtypes[2]) if rng.random() < 0.6 else None

        wide_x, wide_y = np.broadcast_arrays(x.astype(np.int64), y.astype(np.int64))
        top = (wide_x - wide_y).max(dims, keepdims=True)
        dot = ((wide_x - top) * wide_y).sum(dims, keepdims=True)
        each = wide_x * np.expand_dims(scale, dims) + dot if shift is None else wide_y * shift - dot
        expected = each.astype(dtype), np.asarray(top.squeeze(dims) * scale).astype(dtype)

        inputs = [None if a is None else lay_out(a) for a in (x, y, scale, shift)]
        out = tuple(lay_out(np.zeros_like(array)) for array in expected)
        for results in (rows.mix(*inputs, dims), rows.mix(*inputs, dims, out=out)):
            for actual, wanted in zip(results, expected, strict=True):
                assert_equal(actual, wanted)


def test_positions_and_subscripts_count_in_c_order(rows, rng, threads):
    for shape, dims, lay_out in cases(rng):
        x = whole_numbers(rng, shape, rng.choice(["int16", "int64"]))
        flat = as_rows(x, dims).astype(np.int64)
        i = np.arange(flat.shape[-1])
        pick = whole_numbers(rng, flat.shape[:-1], rng.choice(["int32", "int64"]), 0, len(i))
        mirrored, picked = rows.places(lay_out(x), lay_out(pick), dims)
        assert_equal(as_rows(mirrored, dims), flat[..., ::-1] + i - flat[..., :1])
        assert_equal(picked, np.take_along_axis(flat, pick[..., None], -1)[..., 0] + flat @ i)


def test_reductions_that_only_some_rows_want(rows, rng, threads):
    for shape, dims, lay_out in cases(rng):
        x = whole_numbers(rng, shape, "float64", high=rng.choice([9, 10]))
        mode = np.asarray(rng.choice(3, row_shape(shape, dims), p=rng.dirichlet([0.2] * 3)))
        top = x.max(dims)
        rest = np.where((top > 8) | (mode == 2), (x - np.expand_dims(top, dims)).sum(dims), top)
        assert_equal(rows.guarded(lay_out(x), lay_out(mode), dims), np.where(mode == 0, -1, rest))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_short_rows_of_every_length(rows, rng, dtype):
    for length in range(1, 50):
        count, gap = rng.integers(60, 400), rng.choice([0, 0, 1, 5])
        x = whole_numbers(rng, (count, length + gap), dtype)[:, gap:]
        assert_equal(rows.centred(x, (1,)), x - x.max(1, keepdims=True))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_nothing_is_touched_outside_short_rows_or_strands(rows, rng, dtype):
    for length in range(1, 35):
        values = whole_numbers(rng, (rng.integers(60, 900), length), dtype)
        for x, out in zip(beside_guards(values), beside_guards(values), strict=True):
            for dim in (0, 1):
                assert_equal(rows.centred(x, dim, out=out), x - x.max(dim, keepdims=True))


@pytest.mark.parametrize("shape", [(1003, 2), (9001, 5), (2111, 31), (803, 3, 4)])
def test_the_last_chunk_of_strands_fails_no_check_with_another_rows_total(rows, rng, shape):
    dims = (0, 2)[: len(shape) - 1]
    floors = np.expand_dims(np.arange(shape[1], dtype=np.int32), dims)
    x = floors + whole_numbers(rng, shape, "int32", 0, 2)
    assert_equal(rows.quotients(x, dims), 100 // (x - floors + 1))


@pytest.mark.parametrize(("shape", "dims"), [((700_001,), (0,)), ((90_001, 3), (0,))])
def test_a_search_finds_a_lone_element_wherever_it_is(rows, rng, threads, shape, dims):
    x = np.zeros(shape, bool)
    for place in (0, x.size - 1, *(x.size ** rng.random(20)).astype(int)):
        x.flat[place] = True
        assert_equal(rows.some(x, dims), x.any(dims))
        assert_equal(rows.first(x, dims), x.argmax(0))
        assert_equal(rows.first_gap(~x, dims), x.argmax(0))
        x.flat[place] = False


@pytest.mark.parametrize("shape", [(700_001,), (90_001, 3)])
def test_a_search_that_stops_early_skips_no_check(rows, threads, shape):
    x = np.ones(shape, np.int32)
    x.flat[-1] = 0
    with pytest.raises(ZeroDivisionError):
        rows.some_quotient(x, 0)


def test_calls_of_one_shape_do_not_share_a_plan_that_suits_only_one(rows, rng):
    for _ in range(300):
        x = scrambled(rng, whole_numbers(rng, (6, 6, 6), rng.choice(["float32", "float64"])))
        dims = (int(rng.integers(3)),)
        assert_equal(rows.total(x, dims), x.sum(dims))


@pytest.mark.parametrize("shape", [(2, 3001, 5), (1, 777, 70), (3, 9, 100), (2, 5, 31, 40)])
def test_rows_that_come_in_pieces(rows, rng, threads, shape):
    dims = tuple(range(1, len(shape)))
    x = whole_numbers(rng, [size + 1 for size in shape], "float32")[(slice(1, None),) * len(shape)]
    assert_equal(rows.total(x, dims), x.sum(dims))
    assert_equal(rows.centred(x, dims), x - x.max(dims, keepdims=True))
    e = np.exp(x.astype(np.float64))
    np.testing.assert_allclose(rows.shares(x, dims), e / e.sum(dims, keepdims=True), rtol=1e-6)


@pytest.mark.parametrize("shape", [(1501, 8, 14, 2), (128, 67, 3), (700, 9, 7), (300, 301, 5)])
def test_long_rows_that_interleave_in_short_runs(rows, rng, threads, shape):
    x = whole_numbers(rng, (*shape[:-1], shape[-1] + 3), "float32")[..., 1:-2]
    assert_equal(rows.total(x, (0,)), x.sum(0))
    assert_equal(rows.centred(x, (0,)), x - x.max(0))
    e = np.exp(x.astype(np.float64))
    np.testing.assert_allclose(rows.shares(x, (0,)), e / e.sum(0), rtol=1e-6)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int8", "int16", "int32"])
def test_narrow_integers_are_widened_as_they_are_read(rows, rng, dtype):
    for shape, dims, lay_out in cases(rng, 10):
        x = rng.integers(-(2**31), 2**31, shape).astype(dtype)
        x = x & (rng.random(shape) < 0.5) if dtype == "bool" else x
        assert_equal(rows.promoted(lay_out(x), dims), x.sum(dims, np.int64))


def test_in_place(rows, rng, threads):
    for shape, dims, lay_out in cases(rng):
        x, residual = (lay_out(whole_numbers(rng, shape, "float32")) for _ in range(2))
        added = x + residual
        rows.accumulate(x, residual, dims)
        assert_equal(residual, added)
        assert_equal(x, added - added.max(dims, keepdims=True))


def test_spare_lanes_fail_no_check_and_leave_every_loop(rows, rng):
    for shape, dims, lay_out in cases(rng, 30):
        x = whole_numbers(rng, shape, "int32", 1, 100)
        steps = np.log2(x + x.min(dims, keepdims=True)).astype(np.int64)
        assert_equal(rows.halvings(lay_out(x), dims), (steps + 100 // x).sum(dims))


@pytest.mark.parametrize(
    ("shape", "dims"), [((0,), 0), ((70, 0), 1), ((0, 3000), 0), ((4, 0, 5), (0, 1))]
)
def test_empty_rows(rows, shape, dims):
    x = np.zeros(shape, np.int8)
    expected = x.sum(dims), x.prod(dims), x.any(dims), x.all(dims)
    for actual, wanted in zip(rows.count(x, dims), expected, strict=True):
        assert_equal(actual, wanted)
    assert np.all(np.isnan(rows.average(x.astype(np.float32), dims)))
    with pytest.raises(IndexError, match="empty"):
        rows.extremes(x, dims)


def with_thread_counts(function):
    before = opsmith.get_num_threads()
    try:
        for count in (1, 2, 3, 7):
            opsmith.set_num_threads(count)
            yield function()
    finally:
        opsmith.set_num_threads(before)


def misaligned(array, offset):
    memory = np.empty(array.nbytes + offset, np.uint8)[offset:].view(array.dtype)
    memory[:] = array.ravel()
    return memory.reshape(array.shape)


@pytest.mark.parametrize(("shape", "dims"), [*LAYOUTS, ((3, 700_000), (1,)), ((3000, 700), (0,))])
def test_the_bits_depend_on_neither_threads_nor_alignment(rows, rng, shape, dims):
    x = rng.standard_normal(shape, np.float32)
    for op in (rows.total, rows.shares):
        expected = op(x, dims)
        for actual in with_thread_counts(lambda op=op: op(misaligned(x, rng.integers(64)), dims)):
            assert_identical(actual, expected)


@pytest.mark.parametrize(("shape", "dims"), LAYOUTS[1:])
def test_the_first_fault_does_not_depend_on_threads(rows, rng, shape, dims):
    x = np.zeros(shape, np.int32)
    x.flat[rng.choice(x.size, 20)] = -np.arange(1, 21)

    def message():
        with pytest.raises(IndexError, match=r"index -\d+ is out of range") as error:
            rows.chase(x, dims)
        return str(error.value)

    assert len(set(with_thread_counts(message))) == 1


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(4_000_000, 1), (2_000_000, 3), (500_000, 20), (4000, 1100)])
def test_error_does_not_grow_down_a_long_axis(rows, rng, dtype, shape):
    tenths = np.full(shape, 0.1, dtype)
    assert ulps(rows.total(tenths, 0), np.longdouble(tenths[0, 0]) * len(tenths)) <= 2
    x = rng.random(shape, dtype) + 100
    assert ulps(rows.total(x, 0), np.ascontiguousarray(x.T, np.longdouble).sum(1)) <= 2


@pytest.mark.parametrize(("shape", "dims"), LAYOUTS[1:])
def test_infinities_and_nan_survive_compensation(rows, rng, shape, dims):
    x = whole_numbers(rng, shape, "float32")
    for special in (np.inf, -np.inf, np.nan):
        x.flat[rng.integers(x.size)] = special
        with np.errstate(invalid="ignore"):
            assert_equal(rows.total(x, dims), x.sum(dims))
    assert np.all(rows.total(np.full(shape, 3e38, np.float32), dims) == np.inf)


def test_rows_of_more_than_2_to_the_31_elements(rows):
    length = 2**31 + 2**16
    assert ulps(rows.average(np.broadcast_to(np.float32(0.1), length)), np.float32(0.1)) <= 2
    # Overlapping windows make a long row of little memory, whose greatest element comes last.
    memory = np.zeros(2**16 + 2**15, np.int8)
    memory[-1] = 1
    windows = np.lib.stride_tricks.sliding_window_view(memory, 2**16)
    assert windows.size == length
    assert rows.extremes(windows)[2] == length - 1


@pytest.mark.parametrize("isa", ["baseline", "avx2"])
def test_other_instruction_sets(isa):
    if opsmith.cpu_isa() in (isa, "baseline") or (isa == "avx2" and opsmith.cpu_isa() != "avx512"):
        pytest.skip("it is this machine's own instruction set, or one that it lacks")
    quick = "not instruction_sets and not 2_to_the_31 and not 3-threads"
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-k", quick, __file__]
    environment = os.environ | {"OPSMITH_CPU_ISA": isa}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout
