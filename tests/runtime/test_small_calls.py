"""Small calls take a short route, which must give what the long one does."""

from functools import partial

import numpy as np
import pytest
import torch

import opsmith
from opsmith import ops
from support.arrays import (
    DTYPES,
    assert_identical,
    broadcast_source,
    numpy_dtype,
    scrambled,
    small_values,
)


def outcome(call):
    try:
        result = call()
    except (TypeError, ValueError) as error:
        return type(error), str(error)
    return result.dtype, result.strides, result.tobytes()


@pytest.mark.parametrize("number", [3, -1, 300, 2**24 + 1, 2**63, 10**400, 0.1, 1e300, True])
@pytest.mark.parametrize("dtype", DTYPES)
def test_numbers(rng, dtype, number):
    x = small_values(rng, (20,), dtype)
    assert outcome(lambda: ops.mul(x, number)) == outcome(lambda: ops.mul(x, other=number))


@pytest.mark.parametrize("length", [1, 7, 128, 129, 513, 1023])
@pytest.mark.parametrize("dtype", ["int8", "bfloat16", "float64"])
def test_strided_vectors(rng, dtype, length):
    for _ in range(5):
        x, y = (scrambled(rng, small_values(rng, (length,), dtype)) for _ in range(2))
        assert_identical(ops.mul(x, y), x * y)
    assert_identical(ops.mul(np.broadcast_to(x[0], length), y), x[0] * y)


@pytest.mark.parametrize("shift", [-40, -39, -1, 0, 1, 39, 40])
@pytest.mark.parametrize("step", [1, 2])
def test_out_at_any_distance_from_an_input(shift, step):
    memory = np.arange(200.0)
    x, out = memory[60 : 60 + 40 * step : step], memory[60 + shift :][:40]
    expected = x * 3
    assert ops.mul(x, 3, out=out) is out
    assert_identical(out, expected)


@pytest.mark.parametrize("shape", [(0,), (5,), (2, 4), (16, 3), (4, 17), (2, 2, 2)])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_copies_of_a_few_runs(rng, shape, dtype):
    for _ in range(5):
        x = scrambled(rng, small_values(rng, shape, "float32"))
        out = scrambled(rng, np.zeros(shape, numpy_dtype(dtype)))
        assert_identical(ops.to(x, dtype, out=out), x.astype(out.dtype))


def layout_and_values(result):
    if isinstance(result, torch.Tensor):
        return result.dtype, result.stride(), result.double().tolist()
    return result.dtype, result.strides, result.astype(float).tolist()


@pytest.mark.parametrize("adopt", [np.asarray, torch.as_tensor])
@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32"])
def test_arrays_in_any_dim_order(rng, adopt, dtype):
    for _ in range(60):
        shape = rng.integers(1, 4, 3)
        orders = [rng.permutation(3) for _ in range(2)]
        x, y = (
            adopt(small_values(rng, shape[order], dtype).transpose(np.argsort(order)))
            for order in (orders[0], orders[rng.integers(2)])
        )
        y = y[0, 0, 0, ...] if rng.integers(3) == 0 else y
        for op, expected in [(ops.mul, x * y), (ops.lt, x < y)]:
            short, general = layout_and_values(op(x, y)), layout_and_values(op(x, other=y))
            assert short == general
            assert short[2] == expected.tolist()


def uneven_inputs(rng, dtypes):
    """Arrays that broadcast together, each with its own shape, order and gaps."""
    shape = tuple(rng.choice([1, 2, 3, 5, 11, 31], rng.integers(0, 4)))
    arrays = [small_values(rng, broadcast_source(rng, shape), dtype) for dtype in dtypes]
    return [scrambled(rng, array) if rng.integers(2) else array for array in arrays]


@pytest.mark.parametrize("dtype", DTYPES)
def test_inputs_of_any_shapes_and_layouts(rng, dtype):
    for _ in range(100):
        mask, x, y = uneven_inputs(rng, ["bool", dtype, dtype])
        for op, args, expected in [
            (ops.mul, [x], x * y),
            (ops.lt, [x], x < y),
            (ops.where, [mask, x], np.where(mask, x, y)),
        ]:
            assert_identical(op(*args, y), np.asarray(expected))
            assert outcome(partial(op, *args, y)) == outcome(partial(op, *args, other=y))
            out = scrambled(rng, np.zeros_like(expected))
            assert_identical(op(*args, y, out=out), np.asarray(expected))


@pytest.mark.parametrize("dtype", ["int8", "float16", "float64"])
def test_tensors_of_any_shapes_and_layouts(rng, dtype):
    for _ in range(100):
        x, y = (torch.tensor(array.copy("K")) for array in uneven_inputs(rng, [dtype] * 2))
        x = torch.stack([x, x], -1)[..., 1] if rng.integers(2) else x
        assert torch.equal(ops.mul(x, y), x * y)
        assert layout_and_values(ops.mul(x, y)) == layout_and_values(ops.mul(x, other=y))


def test_inputs_of_any_layouts_and_dtypes(rng):
    for _ in range(500):
        x, y = uneven_inputs(rng, rng.choice(["uint8", "int16", "float16", "float64"], 2))
        assert_identical(ops.sub(x, y), np.asarray(x - y))


def test_more_inputs_than_there_is_room_to_gather(rng):
    x, y, z = (small_values(rng, shape, "float64") for shape in [(31, 1), (33,), (31, 1)])
    assert_identical(ops.lerp(x, y, z), x + z * (y - x))


def test_a_broadcast_input_within_out():
    x = np.arange(1.0, 31.0).reshape(6, 5)
    for other in (x[2], x[:, 3:4], x[1, 1:2], x[::-1]):
        expected = x + other
        assert_identical(ops.add(x, other, out=x), expected)


def test_out_in_another_dim_order():
    x = np.arange(6.0).reshape(2, 3).T
    for out in (np.empty((3, 2)), np.empty((2, 3)).T, x):
        expected = x * 2
        assert_identical(ops.add(x, x, out=out), expected)


def test_a_zero_dim_input_within_out():
    x = np.arange(1.0, 200.0)
    assert_identical(ops.mul(x, x[2, ...], out=x), np.arange(1.0, 200.0) * 3)


@pytest.mark.parametrize("number", [2, -1, 300, 2**63, 0.5, True, None])
@pytest.mark.parametrize("dtype", ["uint8", "int32", "float32"])
def test_numbers_after_the_inputs(rng, dtype, number):
    x = small_values(rng, (20,), dtype)
    for op, args, kwargs in [
        (ops.add, (x,), {"alpha": number}),
        (ops.add, (x, number), {}),
        (ops.add, (x,), {"beta": number}),
        (ops.round, (), {"decimals": number}),
        (ops.hardtanh, (number,), {"max_val": 3}),
        (ops.hardtanh, (1,), {"min_val": number}),
    ]:
        call = partial(op, x, *args, **kwargs)
        # Not an exact ndarray, which is what the short route takes.
        general = partial(op, x.view(np.memmap), *args, **kwargs)
        assert outcome(call) == outcome(general)


def test_a_number_with_no_default(tmp_path):
    schema = tmp_path / "scaled.yaml"
    schema.write_text(
        "- func: scaled(Tensor self, float factor, float shift=1) -> Tensor\n"
        "  dtypes: float64\n"
        "  pointwise: self * factor + shift\n"
    )
    scaled, x = opsmith.load(schema).scaled, np.arange(3.0)
    assert_identical(scaled(x, 2), x * 2 + 1)
    assert_identical(scaled(x, shift=0.5, factor=3.0), x * 3 + 0.5)
    for kwargs in ({}, {"shift": 2}):
        with pytest.raises(TypeError, match="'factor' is missing"):
            scaled(x, **kwargs)
