"""Each way in which a pointwise operand reaches its kernel, against NumPy."""

import numpy as np
import pytest

from opsmith import ops
from support.guards import beside_guards
from support.isas import LESSER_ISAS, rerun_on

SIZES = ["uint8", "int16", "int32", "int64"]
# Around each size of block and vector, and where rows stop being short.
LENGTHS = [*range(1, 20), 31, 32, 33, 63, 64, 65, 127, 129, 255, 256, 257, 511, 513]


def noise(rng, shape, dtype):
    return np.frombuffer(rng.bytes(8 * int(np.prod(shape))), dtype, np.prod(shape)).reshape(shape)


@pytest.mark.parametrize("dtype", SIZES)
def test_rows_of_every_length(dtype, rng):
    for length in LENGTHS:
        for rows in (2, 47, 403):
            wide = noise(rng, (rows, 3 * length), dtype)
            x = noise(rng, (rows, length), dtype)
            cropped = wide[:, 1 : length + 1]
            for other in (cropped, cropped[:, ::-1], wide[:, ::3], wide[:, :1], x[0], x[0, :1]):
                assert np.array_equal(ops.sub(x, other), x - other), (x.shape, other.strides)
                assert np.array_equal(ops.lt(other, x), other < x), (x.shape, other.strides)
                assert np.array_equal(ops.to(other, "int8"), other.astype("int8")), other.strides


@pytest.mark.parametrize("dtype", SIZES)
def test_rows_in_place_are_computed_once(dtype, rng):
    for length in LENGTHS:
        for other in (3, noise(rng, (5, length), dtype)):
            memory = noise(rng, (5, length + 2), dtype).copy()
            expected = memory.copy()
            expected[:, 1:-1] *= other
            ops.mul(memory[:, 1:-1], other, out=memory[:, 1:-1])
            assert np.array_equal(memory, expected), length


@pytest.mark.parametrize("dtype", SIZES)
@pytest.mark.parametrize("step", [-2, -1, 2, 3, 5])
def test_steps_over_many_tiles(dtype, step, rng):
    x = noise(rng, (2, 100_003), dtype)[:, ::step]
    memory = np.zeros((2, 100_003), dtype)
    expected = memory.copy()
    expected[:, ::step] = x * x[::-1]
    ops.mul(x, x[::-1], out=memory[:, ::step])
    assert np.array_equal(memory, expected)


@pytest.mark.parametrize("shape", [(3, 701, 599), (2, 3, 2, 300, 130), (5000, 3, 7, 11)])
def test_transposed_tiles_with_ragged_edges(shape, rng, threads):
    x = noise(rng, shape, "int32")
    for dtype in ("int32", "int16"):
        other = noise(rng, shape[::-1], dtype).T
        assert np.array_equal(ops.sub(x, other), x - other)
        assert np.array_equal(ops.sub(x, other, out=np.empty(shape[::-1], "int32").T), x - other)


@pytest.mark.parametrize("dtype", ["uint8", "int64"])
def test_a_result_too_large_for_the_cache(dtype, rng, threads):
    x = np.resize(noise(rng, 10_007, dtype), (17 << 20) // np.dtype(dtype).itemsize + 3)
    memory = np.ones(x.nbytes + 10, np.uint8)
    out = ops.neg(x, out=memory[5:-5].view(dtype))
    assert np.array_equal(out, -x) and (memory[:5] == 1).all() and (memory[-5:] == 1).all()
    assert np.array_equal(ops.neg(out, out=out), x)


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "float64"])
def test_nothing_is_touched_outside_the_operands(dtype, rng):
    for length in (*range(1, 40), 63, 65, 129, 301):
        values = rng.integers(-9, 10, (rng.integers(1, 80), length)).astype(dtype)
        for x, out in zip(beside_guards(values), beside_guards(values), strict=True):
            for other in (x[-1], x[:, -1:], x[::-1, ::-1], x.reshape(length, -1).T):
                assert np.array_equal(ops.add(x, other, out=out), x + other)
            for step in (2, 3):
                stepped = x[:, (length - 1) % step :: step]
                assert np.array_equal(ops.add(stepped, 1), stepped + 1)


def test_remembered_plans_serve_only_their_own_copies(rng):
    for _ in range(40):
        x = noise(rng, rng.integers(2, 20, 3), "int16")
        alike = (x, x.view("float16"), x[::-1], x[..., ::-1])
        # The later calls find a plan, and then a better one.
        for view in alike * 4:
            assert ops.permute_copy(view, (2, 0, 1)).tobytes() == view.transpose(2, 0, 1).tobytes()
        for dtype in ("int32", "float32") * 4:
            dense = np.zeros(x.shape[::-1], dtype)
            assert np.array_equal(ops.add(dense, x.T), x.T)
            assert np.array_equal(ops.to(x.T, dtype, out=dense), x.T)


@pytest.mark.parametrize("isa", LESSER_ISAS)
def test_on_a_lesser_instruction_set(isa):
    rerun_on(isa, __file__, "not threads")
