"""Masked arrays keep their masks, and xarray and pandas objects their labels."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.special
import xarray as xr

import opsmith
from opsmith import ops


def assert_masked(actual, expected):
    assert isinstance(actual, np.ma.MaskedArray)
    assert np.array_equal(np.ma.getmaskarray(actual), np.ma.getmaskarray(expected))
    np.testing.assert_allclose(actual.compressed(), expected.compressed(), rtol=1e-6)


def test_masks_broadcast_and_combine(kinds):
    x = np.ma.masked_greater(np.arange(6.0).reshape(2, 3).T, 4)
    x.fill_value = -1
    y = np.ma.array([1.0, 2.0], mask=[True, False])
    assert_masked(ops.add(x, y, alpha=2), x + 2 * y)
    assert_masked(ops.add(np.ones(2), x), 1 + x)
    assert ops.exp(x).fill_value == -1
    mixed, above = kinds.blend(x, y)
    assert_masked(above, x > y)
    assert not np.shares_memory(mixed.mask, above.mask)


def test_a_mask_goes_through_views(kinds):
    x = np.ma.masked_equal(np.arange(8, dtype=np.float32).reshape(2, 4), 3)
    assert_masked(ops.permute_copy(x, (1, 0)), x.T)
    even, odd = x[:, ::2], x[:, 1::2]
    assert_masked(kinds.turn(x, 1.0), np.ma.hstack([even + odd, even - odd]))


def test_a_masked_element_fails_no_check(kinds):
    x, y = np.int32([8, 8, 8]), np.ma.masked_equal(np.int32([0, 2, 4]), 0)
    assert_masked(kinds.divide(x, y), x // y)
    assert kinds.divide(x[:1], y[:1]).mask.all()
    with pytest.raises(ZeroDivisionError):
        kinds.divide(x, np.ma.array(np.int32([0, 0, 1]), mask=[True, False, False]))


@pytest.mark.parametrize("wrap", [np.ma.array, da.from_array, xr.DataArray, pd.Series])
def test_a_wrapped_array_is_never_written_to(kinds, wrap):
    x = np.ones(2, np.float32)
    for arguments in ((wrap(x), x), (x, wrap(x))):
        with pytest.raises(TypeError, match=r"exp\(\): argument 'out' cannot be used with"):
            ops.exp(arguments[0], out=arguments[1])
        with pytest.raises(TypeError, match="mutates argument 'self', so it cannot be used"):
            kinds.exchange(*arguments)


def test_a_row_cannot_skip_masked_elements():
    with pytest.raises(TypeError, match=r"sum\(\): argument 'self' is a masked array"):
        ops.sum(np.ma.array([1.0, 2.0], mask=[True, False]))


@pytest.fixture
def grid(rng):
    coords = {"t": [10, 20, 30], "x": list("abcd"), "hour": ("t", [1, 2, 3])}
    values = rng.uniform(1, 2, (3, 4)).astype(np.float32)
    return xr.DataArray(values, coords, ("t", "x"), "heat", {"unit": "K"})


def assert_same_array(actual, expected):
    xr.testing.assert_allclose(actual, expected, rtol=1e-5)
    assert (actual.name, actual.attrs) == (expected.name, expected.attrs)


def test_xarray_objects_align_and_broadcast_as_for_a_ufunc(grid):
    other = xr.DataArray(np.ones((2, 2)), {"z": [0, 1], "t": [30, 20]})
    assert_same_array(ops.mul(grid, other), np.multiply(grid, other))
    assert_same_array(ops.mul(grid.T, grid), np.multiply(grid.T, grid))
    with xr.set_options(arithmetic_join="outer", keep_attrs=False):
        assert_same_array(ops.mul(grid, other), np.multiply(grid, other))
    both = xr.Dataset({"a": grid, "b": grid[0].drop_vars(["t", "hour"])})
    xr.testing.assert_identical(ops.sqrt(both), np.sqrt(both))
    xr.testing.assert_identical(ops.sqrt(grid.variable), np.sqrt(grid.variable))


def test_rows_of_a_data_array_go_by_name(grid, kinds):
    assert_same_array(ops.softmax(grid, "t"), grid.copy(data=scipy.special.softmax(grid.data, 0)))
    assert_same_array(ops.sum(grid, dim="t"), grid.sum("t", keep_attrs=True))
    assert_same_array(ops.sum(grid, ["x"], True), grid.sum("x", keepdims=True, keep_attrs=True))
    assert_same_array(ops.var(grid, "x", False), grid.var("x", keep_attrs=True))
    assert_same_array(ops.permute_copy(grid, ("x", "t")), grid.T)
    weight = grid.sum("t")[::-1]
    normed = ops.layer_norm(grid, [4], weight)
    xr.testing.assert_allclose(normed, ops.layer_norm(grid, [4]) * weight)
    _, total = kinds.share(grid, grid.sum("x"), "x")
    xr.testing.assert_allclose(total, grid.sum("x"))
    assert ops.one_hot(grid.argmax("x"), 4).dims == ("t", "dim_1")


def test_a_lazy_data_array_stays_lazy(grid):
    for function in (ops.exp, lambda x: ops.softmax(x, "x")):
        result = function(grid.chunk(t=1))
        assert result.chunks == ((1, 1, 1), (4,))
        assert_same_array(result.compute(), function(grid))


def test_what_xarray_cannot_label_rightly_raises(grid, kinds):
    square = grid[:, :3]
    with pytest.raises(ValueError, match=r"the dims \['t', 'x'\] would meet by position"):
        kinds.share(square, square.sum("t"), "x")
    with pytest.raises(TypeError, match="only an elementwise op takes a Dataset"):
        ops.sum(grid.to_dataset())
    with pytest.raises(TypeError, match="xarray and pandas objects cannot meet"):
        ops.add(grid[0], pd.Series([1.0] * 4))
    with pytest.raises(ValueError, match="'y' not found"):
        ops.sum(grid, "y")


@pytest.fixture
def frame(rng):
    return pd.DataFrame(rng.uniform(1, 2, (3, 2)), list("abc"), ["u", "v"])


def test_pandas_objects_align_as_for_a_ufunc(frame):
    first, second = (
        pd.Series([1.0, 2], ["b", "a"], name="n"),
        pd.Series([3, 4], ["c", "b"], name="n"),
    )
    pd.testing.assert_series_equal(ops.mul(first, second), np.multiply(first, second))
    pd.testing.assert_series_equal(ops.mul(first, first.iloc[0]), first * first.iloc[0])
    twice = pd.Series([1.0, 2], ["a", "a"])
    pd.testing.assert_series_equal(ops.add(twice, twice), twice + twice)
    other = frame.iloc[:0:-1].rename(columns={"u": "w"})
    pd.testing.assert_frame_equal(ops.mul(frame, other), np.multiply(frame, other))
    pd.testing.assert_frame_equal(ops.mul(frame, frame.iloc[0]), frame * frame.iloc[0])
    pd.testing.assert_index_equal(
        ops.sqrt(pd.Index([4.0, 9], name="i")), pd.Index([2.0, 3], name="i")
    )


def test_columns_keep_their_dtypes_and_missing_values():
    columns = {"n": [1, 2], "x": np.float32([3, 4]), "maybe": pd.array([None, 6], "Int8")}
    mixed = pd.DataFrame(columns, ["a", "b"])
    pd.testing.assert_frame_equal(ops.mul(mixed, 2), mixed * 2)
    nullable = mixed.astype("Float64")
    pd.testing.assert_frame_equal(ops.sqrt(nullable), np.sqrt(nullable))
    assert ops.sum(nullable["n"]) == 3
    with pytest.raises(ValueError, match="'self' has missing values"):
        ops.sum(nullable)


def test_rows_of_a_frame(frame):
    expected = pd.DataFrame(scipy.special.softmax(frame.to_numpy(), 1), frame.index, frame.columns)
    pd.testing.assert_frame_equal(ops.softmax(frame, 1), expected)
    pd.testing.assert_series_equal(ops.sum(frame, 0), frame.sum(axis=0))
    pd.testing.assert_series_equal(ops.var(frame, 1, True), frame.var(axis=1))
    pd.testing.assert_frame_equal(ops.permute_copy(frame, (1, 0)), frame.T)
    with pytest.raises(ValueError, match="the labels of 'input' and 'weight' differ"):
        ops.layer_norm(frame, [2], frame.iloc[0, ::-1])
    with pytest.raises(TypeError, match="has dtype object"):
        ops.exp(pd.Series([object()]))


def test_a_frame_may_mix_bools_with_numbers_and_meet_a_series():
    mixed = pd.DataFrame({"n": [1, 2**60 + 1], "x": [0.5, 1.5], "flag": [True, False]})
    gains = pd.Series([1, 2, 3], mixed.columns)
    for other in (2, gains):
        pd.testing.assert_frame_equal(ops.mul(mixed, other), mixed * other, check_exact=True)
    assert ops.mul(mixed, gains.astype("Int64").mask(gains == 2))["x"].isna().all()
    pd.testing.assert_series_equal(ops.sum(mixed, 0), mixed.sum())


def test_the_masked_constant_masks_everything():
    assert ops.add(np.ones(2), np.ma.masked).mask.all()


def test_a_dims_name_holds_beside_a_wider_array_and_among_keywords(grid, kinds):
    square = grid[:, :3]
    row = square.isel(t=0, drop=True)
    expected = scipy.special.softmax(square.data * row.data, 1) * 2
    np.testing.assert_allclose(kinds.double_softmax(row, square, "x"), expected, rtol=1e-5)
    picked = ops.index_select(index=xr.DataArray([2, 0], dims="t2"), self=square, dim="x")
    np.testing.assert_array_equal(picked, square.data[:, [2, 0]])


def test_a_lone_label_is_not_repeated_along_others(grid, frame, kinds):
    for arguments in ((frame, frame.iloc[0, :1]), (frame[["u"]], frame.iloc[0])):
        with pytest.raises(ValueError, match="has only the label 'u'"):
            ops.mul(*arguments)
    with pytest.raises(ValueError, match="the dim 'z' of 'gain' would be repeated"):
        kinds.double_softmax(grid, grid[:1].rename(t="z").drop_vars("hour"))


def test_the_dims_of_a_result_have_different_names(grid):
    assert ops.one_hot(xr.DataArray([0, 1], dims="dim_1"), 2).dims == ("dim_1", "dim_2")
    with pytest.raises(ValueError, match="two dims named 't'"):
        ops.index_select(grid, "x", xr.DataArray([2, 1, 0], dims="t"))


def test_a_result_keeps_the_labels_of_what_it_starts_as(frame):
    totals = frame["u"]
    added = ops.scatter_add(totals, 0, np.array([2, 2]), np.ones(2))
    pd.testing.assert_series_equal(added, totals + np.array([0, 0, 2]))


def test_labels_are_kept_beside_a_size_that_depends_on_data():
    classes = pd.Series([0, 2], pd.Index(["u", "v"], name="k"))
    assert ops.one_hot(classes).index.equals(classes.index)
    assert ops.one_hot(classes.to_xarray()).k.values.tolist() == ["u", "v"]


@pytest.fixture(scope="module")
def composed():
    return opsmith.load("""
- {func: 'centred(Tensor self) -> Tensor', compose: 'self - mean(self, -1, True)'}
- {func: 'scaled(Tensor self) -> Tensor', compose: 'self / sum(self, -1)'}
- {func: 'bump(Tensor(a!) self, Tensor by) -> ()', dtypes: float64, pointwise: self += by}
- func: affine(Tensor self, Tensor gain) -> Tensor
  compose: |
    product = self * gain
    bump(product, gain)
    return product
""")


@pytest.mark.parametrize("wrap", [da.from_array, xr.DataArray, pd.DataFrame])
def test_a_composed_op_gives_the_values_that_it_gives_on_plain_arrays(composed, rng, wrap):
    x = rng.uniform(1, 2, (3, 3))
    np.testing.assert_allclose(composed.centred(wrap(x)), x - x.mean(-1, keepdims=True))
    np.testing.assert_allclose(composed.affine(wrap(x), wrap(x)), x * x + x)


def test_the_labels_of_a_composed_op(composed, grid, frame):
    grid = grid.astype(float)
    xr.testing.assert_allclose(composed.centred(grid), grid - grid.mean("x"))
    pd.testing.assert_frame_equal(composed.centred(frame), frame.sub(frame.mean(axis=1), axis=0))
    with pytest.raises(ValueError, match="would meet by position"):
        composed.scaled(grid[:, :3])
    # One of elementwise ops alone is like a ufunc.
    gain = grid.sum("x")[::-1]
    xr.testing.assert_allclose(composed.affine(grid, gain), grid * gain + gain)
    pd.testing.assert_frame_equal(composed.affine(frame, frame[::-1]), frame * frame + frame)
    masked = np.ma.masked_greater(grid.data, 1.5)
    assert_masked(composed.affine(masked, 2.0), masked * 2 + 2)
