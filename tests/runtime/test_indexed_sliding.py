"""Indexed ops in lanes whose subscripts differ: stencils, resampling and lookups."""

from pathlib import Path

import numpy as np
import pytest

import opsmith
from support.arrays import assert_identical, scrambled, small_values
from support.isas import LESSER_ISAS, rerun_on

WIDTHS = [1, 5, 9, 16, 17, 40, 64, 67, 130, 301, 9000]


@pytest.fixture(scope="module")
def sliding():
    return opsmith.load(Path(__file__).with_name("sliding.yaml"))


def in_some_layout(rng, values):
    if rng.random() < 0.25:
        return np.ascontiguousarray(values.swapaxes(-1, values.ndim - 2)).swapaxes(
            -1, values.ndim - 2
        )
    return scrambled(rng, values) if rng.random() < 0.4 else values.copy()


def test_a_line_with_each_kind_of_edge(sliding, rng, threads):
    for _ in range(400):
        size, length = map(int, rng.choice(WIDTHS, 2))
        dtype, rows = rng.choice(["int16", "float32"]), rng.choice([1, 3, 40])
        x = in_some_layout(rng, rng.integers(1, 30_000, (rows, size)).astype(dtype))
        slope, offset = int(rng.choice([1, 1, 1, -1, 0, 2, 3, -7])), int(rng.integers(-70, 70))
        divisor = int(rng.choice([1, 1, 1, 2, 3, 8, 32, -1, -4]))
        k = (slope * np.arange(length) + offset) // divisor
        inside, edge = (k >= 0) & (k < size), rng.choice(["wrap", "clamp", "reflect", "zero"])
        if edge == "reflect":
            k = size - 1 - abs(size - 1 - abs(k) % (2 * size - 1))
        expected = x.take(k, 1, mode="wrap" if edge == "wrap" else "clip")
        expected *= inside | (edge != "zero")
        out = in_some_layout(rng, np.ones_like(expected))
        actual = sliding.pick_line(x, length, slope, offset, divisor, 0, str(edge), out=out)
        assert_identical(actual, expected)


@pytest.mark.parametrize("times", [2, 3, 8, 9, 50])
def test_a_coordinate_that_is_divided(sliding, times, rng, threads):
    for width in WIDTHS[:-1]:
        x = in_some_layout(rng, rng.integers(0, 30_000, (70, width), np.int16))
        out = in_some_layout(rng, np.zeros((70, width * times), np.int16))
        assert_identical(sliding.repeat_each(x, times, out=out), x.repeat(times, 1))


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("step", [1, -1, 2, -3])
def test_a_stencil_on_strided_rows(sliding, dtype, step, rng, threads):
    for width in WIDTHS:
        shape = (rng.choice([1, 2 + 20_000 // width]), (width + 2) * abs(step))
        x = rng.integers(-99, 99, shape).astype(dtype)[:, ::step]
        expected = x[:, :-2] - 2 * x[:, 1:-1] + 3 * x[:, 2:]
        out = in_some_layout(rng, np.ones_like(expected))
        assert_identical(sliding.bend(x, out=out), expected)


def test_rows_that_start_in_different_places(sliding):
    x = np.arange(50 * 300, dtype=np.float32).reshape(50, 300)
    expected = np.take_along_axis(x, np.arange(200) + 2 * np.arange(50)[:, None], 1)
    assert_identical(sliding.pick_line(x, 200, 1, 0, 1, 2, ""), expected)


@pytest.mark.parametrize(
    ("slope", "offset", "bad"),
    [(1, 1, 100), (1, -1, -1), (-1, 70, -1), (3, 0, 102), (2**62, 5, 2**62 + 5), (2**58, 0, 2**58)],
)
def test_the_first_subscript_out_of_range_is_named(sliding, slope, offset, bad):
    for length in (100, 65 + 128):
        with pytest.raises(IndexError, match=f"index {bad} is out of range for size 100"):
            sliding.pick_line(np.ones((9, 100), np.float32), length, slope, offset, 1, 0, "")


@pytest.mark.parametrize("slope", [2**58, 2**62, -(2**63)])
def test_subscripts_that_wrap_round(sliding, slope):
    x = np.arange(1, 901, dtype=np.float32).reshape(9, 100)
    k = slope * np.arange(200) + 7
    expected = x.take(k, 1, mode="clip") * ((k >= 0) & (k < 100))
    assert_identical(sliding.pick_line(x, 200, slope, 7, 1, 0, "zero"), expected)


@pytest.mark.parametrize("dtype", ["uint8", "float64"])
def test_cuts_that_differ_from_row_to_row(sliding, dtype, rng, threads):
    for width in WIDTHS:
        x = in_some_layout(rng, small_values(rng, (2, 90, width), dtype))
        widths, (rows, columns) = rng.integers(0, 70, 90), np.indices(x.shape[1:])
        expected = np.where(abs(columns - rows) != widths[:, None], x + columns.astype(dtype), 1)
        assert_identical(sliding.band(x, widths), expected)


def correlation(rng, width, dtype):
    """Arguments, and for each output and tap where it reads and whether it does."""
    stride, taps, padding = int(rng.choice([1, 1, 2, 3])), rng.integers(1, 8), int(rng.integers(5))
    channels = rng.choice([1, 20])
    x, w = (small_values(rng, shape, dtype) for shape in [(2, channels, width), (channels, taps)])
    bias = small_values(rng, (channels, rng.choice([1, width // stride])), dtype)
    places = stride * np.arange(width // stride)[:, None] + np.arange(taps) - padding
    tensors = (in_some_layout(rng, tensor) for tensor in (x, w, bias))
    return (*tensors, stride, padding), places.clip(0, width - 1), (places >= 0) & (places < width)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_a_loop_of_taps(sliding, dtype, rng, threads):
    for width in WIDTHS * 3:
        (x, w, bias, *rest), places, inside = correlation(rng, width, dtype)
        windows = x.astype(float)[..., places] * inside
        expected = (np.einsum("bctk,ck->bct", windows, w.astype(float)) + bias).astype(x.dtype)
        x = x.astype(np.int8) if rng.random() < 0.2 else x
        out = in_some_layout(rng, np.zeros_like(expected))
        assert_identical(sliding.correlate(x, w, bias, *rest, out=out), expected)


def test_gradients_of_a_loop_of_taps(sliding, rng, threads):
    for width in WIDTHS * 2:
        (x, w, bias, *rest), places, inside = correlation(rng, width, "float32")
        y, pull_back = opsmith.vjp(sliding.correlate, x, w, bias, *rest)
        grad = in_some_layout(rng, small_values(rng, y.shape, "float32"))
        for_x = np.zeros_like(x)
        np.add.at(for_x, (..., places), grad[..., None] * w[:, None] * inside)
        for_w = np.einsum("bctk,bct->ck", x[..., places] * inside, grad)
        for_bias = grad.sum(0) if bias.shape == y.shape[1:] else grad.sum((0, 2))[:, None]
        for actual, expected in zip(pull_back(grad), (for_x, for_w, for_bias), strict=False):
            assert_identical(actual, expected)


def test_gradients_have_the_same_bits_on_any_number_of_threads(sliding, rng):
    shapes = [(3, 50, 1000), (50, 5), (50, 1)]
    x, w, bias = (rng.standard_normal(shape, np.float32) for shape in shapes)
    y, pull_back = opsmith.vjp(sliding.correlate, x, w, bias, 1, 2)
    before, found = opsmith.get_num_threads(), []
    try:
        for count in (1, 2, 5):
            opsmith.set_num_threads(count)
            found.append([gradient.tobytes() for gradient in pull_back(y)[:3]])
    finally:
        opsmith.set_num_threads(before)
    assert found[0] == found[1] == found[2]


def eased(share):
    return 6 * share**5 - 15 * share**4 + 10 * share**3


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("size", [2, 20, 70, 3000])
def test_a_lookup(sliding, dtype, size, rng, threads):
    for count in WIDTHS * 2:
        places = rng.integers(0, 4 * (size - 1), count).astype(dtype) / 4
        places = np.sort(places)[:: rng.choice([1, -1])] if rng.random() < 0.6 else places
        table = in_some_layout(rng, small_values(rng, (size,), rng.choice([dtype, dtype, "int8"])))
        share, k = np.modf(places.astype(float))
        expected = np.interp(k + eased(share), np.arange(size), table).astype(dtype)
        assert_identical(sliding.interpolate(places, table), expected)


@pytest.mark.parametrize("scale", [0.25, 1.0, 1.75, 2.5])
def test_resampling(sliding, scale, rng, threads):
    for length in WIDTHS:
        k = abs(np.arange(length) * scale - 3).astype(int)
        x = in_some_layout(rng, small_values(rng, (70, k.max() + 1), "float32"))
        expected = x[:, k] + np.arange(70, dtype=np.float32)[:, None]
        assert_identical(sliding.stretch(x, length, scale), expected)


def test_gradients_of_a_lookup(sliding, rng):
    for count in WIDTHS:
        places = rng.integers(0, 4 * 29, count).astype(np.float32) / 4
        table, grad = (small_values(rng, (size,), "float32") for size in (30, count))
        share, k = np.modf(places)
        for_table = np.bincount(k.astype(int), grad * (1 - eased(share)), 30)
        for_table += np.bincount(k.astype(int) + 1, grad * eased(share), 30)
        slopes = 30 * (share * (1 - share)) ** 2 * np.diff(table)[k.astype(int)]
        actual = opsmith.vjp(sliding.interpolate, places, table)[1](grad)
        np.testing.assert_array_equal(actual[0], grad * slopes)
        assert_identical(actual[1], for_table.astype(np.float32))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("count", [3, 100], ids=["scalar", "lanes"])
@pytest.mark.parametrize(
    ("place", "bad"), [(-0.5, -1), (9, 10), (2**32, 2**32), (2**63, 2**63 - 1), (-np.inf, -(2**63))]
)
def test_a_lookup_out_of_range_raises(sliding, place, bad, count, dtype):
    places = np.zeros(count, dtype)
    places[count * 3 // 4] = place
    with pytest.raises(IndexError, match=f"index {bad} is out of range for size 10"):
        sliding.interpolate(places, np.ones(10, dtype))


def test_only_lanes_that_want_an_element_are_checked(sliding, rng):
    x, wanted = small_values(rng, (150,), "float16"), rng.random(300) < 0.5
    wanted[149:] = False
    assert_identical(sliding.step_where(x, wanted), np.resize(np.diff(x), 300) * wanted)
    wanted[200] = True
    with pytest.raises(IndexError, match="index 201 is out of range for size 150"):
        sliding.step_where(x, wanted)


@pytest.mark.parametrize("order", "CF")
def test_a_check_under_a_branch_holds_along_either_coordinate(sliding, order, rng):
    x = np.asarray(rng.standard_normal((101, 64), np.float32), order=order)[:100]
    assert_identical(sliding.odd_columns(x, 0), np.where(np.arange(64) & 1, x, 0))
    with pytest.raises(IndexError, match="index 100 is out of range for size 100"):
        sliding.odd_columns(x, 1)


@pytest.mark.parametrize("order", "CF")
def test_coordinates_that_tie(sliding, order, rng):
    x = np.asarray(rng.standard_normal((150, 150), np.float32), order=order)
    expected = np.take_along_axis(x, np.indices(x.shape).max(0), 1)
    assert_identical(sliding.held_at_diagonal(x), expected)


def test_writes_that_only_some_lanes_make(sliding, rng, threads):
    for width in WIDTHS:
        x = in_some_layout(rng, rng.integers(-5, 5, (30, width), np.int32))
        above, below = sliding.split_by_sign(x)
        assert_identical(above, np.pad(np.where(x > 0, x, 7), [(0, 0), (1, 0)], constant_values=7))
        assert_identical(below, 7 + np.pad(x * (x < -2), [(0, 0), (0, 1)]))


@pytest.mark.parametrize("length", [0, 1, 8, 9, 65, 700, 5000])
@pytest.mark.parametrize("width", [1, 20])
def test_gradients_of_a_long_recurrence(sliding, length, width, rng):
    x, state, slopes = rng.random((length, width)), np.zeros(width), np.ones((length + 1, width))
    for t in range(length):
        slopes[t] = 0.999 * state / np.hypot(1, state)
        state = np.hypot(1, state) * 0.999 + x[t]
    (actual,) = opsmith.vjp(sliding.decay, x)[1](np.ones(width))
    np.testing.assert_allclose(actual, np.cumprod(slopes[:0:-1], 0)[::-1], rtol=1e-9)


@pytest.mark.parametrize("left", [-30, 0, 77])
def test_a_mutated_argument_takes_each_valid_store_in_order(sliding, left, rng, threads):
    patch, rows = rng.standard_normal((500, 200), np.float32), rng.integers(0, 20, 500)
    memory, expected = np.zeros((2, 20, 400), np.float32)
    for row, values in zip(rows, patch, strict=True):
        expected[row, 100 + left : 300 + left] = values
    expected[:, :100] = expected[:, 300:] = 0
    if left:
        with pytest.raises(IndexError, match="out of range for size 200"):
            sliding.paste(memory[:, 100:300], patch, rows, left)
    else:
        sliding.paste(memory[:, 100:300], patch, rows, left)
    assert_identical(memory, expected)


def test_sums_that_a_body_spells_out_keep_the_order_of_positions(sliding, rng, threads):
    x, expected = rng.standard_normal((300, 200), np.float32), np.zeros((300, 202), np.float32)
    for k in (2, 1, 0):
        expected[:, k : k + 200] += x
    assert_identical(sliding.smear(x), expected)


def test_positions_meet_where_their_subscripts_wrap_round(sliding, rng, threads):
    x = rng.standard_normal(300_000, np.float32)
    assert_identical(sliding.sum_by_overflow(x), x.cumsum()[-1:])


@pytest.mark.parametrize("isa", LESSER_ISAS[:1])
def test_on_a_lesser_instruction_set(isa):
    rerun_on(isa, __file__, "not 1-thread and not gradients")
