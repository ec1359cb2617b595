"""Strided copies and casts against NumPy, on every instruction set that this machine runs."""

import numpy as np
import pytest

from opsmith import ops
from support import exact
from support.guards import guarded_bytes
from support.isas import LESSER_ISAS, rerun_on

SIZES = [np.dtype(name) for name in ("uint8", "int16", "int32", "int64")]
DTYPES = [*SIZES, *map(np.dtype, ("bool", "int8", "float16", "float32", "float64")), exact.BFLOAT16]
# Copies of this size and more are written past the cache.
UNCACHED = 11 << 20


@pytest.fixture(scope="module")
def noise() -> np.ndarray:
    return np.frombuffer(np.random.default_rng(0).bytes(2 * UNCACHED), np.uint8)


def random_shape(rng: np.random.Generator, most: int) -> list[int]:
    """Mixes very short dims with long ones, since each calls for another method."""
    while True:
        tops = rng.choice([2, 3, 5, 8, 12], rng.integers(1, 7))
        shape = [round(2 ** rng.uniform(0, top)) for top in tops]
        if np.prod(shape, dtype=float) <= most:
            return shape


def scattered(memory: np.ndarray, shape: list[int], dtype: np.dtype, seed: int) -> np.ndarray:
    """A misaligned view of `memory` with its dims in any order, and some gapped or reversed."""
    rng = np.random.default_rng(seed)
    steps = [int(rng.choice([1, 1, 1, -1, 2, -3])) if k < 2 else 1 for k in range(len(shape))]
    steps = rng.permutation(steps).tolist()
    order = rng.permutation(len(shape))
    whole = [shape[dim] * abs(steps[dim]) for dim in order]
    block = np.ndarray(whole, dtype, memory, offset=int(rng.integers(64)))
    return block.transpose(np.argsort(order))[tuple(slice(None, None, step) for step in steps)]


def check_permute(x: np.ndarray, dims: tuple[int, ...], offset: int = 0) -> None:
    """Checks a copy into the middle of a buffer, and that it writes nothing else."""
    expected = x.transpose(dims)
    memory = np.full(x.nbytes + 256, 0x55, np.uint8)
    start = 64 + -memory.ctypes.data % 64 + offset
    out = np.ndarray(expected.shape, x.dtype, memory, start)
    ops.permute_copy(x, dims, out=out)
    assert np.array_equal(out, expected), (x.shape, x.strides, dims, x.dtype)
    assert (memory[:start] == 0x55).all() and (memory[start + x.nbytes :] == 0x55).all()


@pytest.mark.parametrize("dtype", SIZES, ids=str)
def test_permutations_of_random_shapes(dtype: np.dtype, noise: np.ndarray) -> None:
    rng = np.random.default_rng(dtype.itemsize)
    for _ in range(400):
        x = np.ndarray(random_shape(rng, 200_000), dtype, noise, int(rng.integers(64)))
        check_permute(x, tuple(rng.permutation(x.ndim).tolist()), int(rng.integers(64)))


def test_any_strides_on_both_sides(noise: np.ndarray) -> None:
    rng = np.random.default_rng(1)
    for seed in range(600):
        shape = random_shape(rng, 40_000)
        source_dtype = SIZES[seed % 4]
        dtype = SIZES[rng.integers(4)] if seed % 3 == 0 else source_dtype
        x = scattered(noise, shape, source_dtype, seed)
        if seed % 5 == 0:
            x = np.broadcast_to(x[tuple(slice(rng.choice([1, size])) for size in shape)], shape)
        memory, expected = np.zeros((2, 9 * x.size * dtype.itemsize + 64), np.uint8)
        scattered(expected, shape, dtype, seed + 1)[...] = x
        ops.to(x, dtype, out=scattered(memory, shape, dtype, seed + 1))
        assert np.array_equal(memory, expected), seed


@pytest.mark.parametrize("dtype", SIZES, ids=str)
def test_short_dims_either_way(dtype: np.dtype, noise: np.ndarray) -> None:
    for short in range(2, 19):
        check_permute(np.ndarray((short, 4099), dtype, noise), (1, 0))
        check_permute(np.ndarray((4099, short), dtype, noise), (1, 0))
        check_permute(np.ndarray((37, 41, short), dtype, noise), (1, 0, 2))
        check_permute(np.ndarray((301, 5, short), dtype, noise), (0, 2, 1))


@pytest.mark.parametrize("dtype", SIZES, ids=str)
def test_rows_that_share_cache_sets(dtype: np.dtype, noise: np.ndarray) -> None:
    for rows in (4096 // dtype.itemsize, 4096 // dtype.itemsize + 1):
        for columns in (64, 77, 200):
            check_permute(np.ndarray((rows, columns), dtype, noise), (1, 0))


@pytest.mark.parametrize(
    ("dtype", "inner", "dims"),
    [
        *((dtype, (1531,), (1, 0)) for dtype in SIZES),
        (np.uint8, (1021, 3), (1, 0, 2)),
        (np.int64, (333, 3), (1, 0, 2)),
        (np.int16, (171, 35), (0, 2, 1)),
        (np.int32, (7, 9, 11), (3, 2, 1, 0)),
        (np.uint8, (3,), (1, 0)),
        (np.int32, (17, 40), (1, 0, 2)),
        (np.int16, (5, 1501), (1, 0, 2)),
    ],
    ids=str,
)
def test_copies_larger_than_the_cache(
    dtype: np.dtype, inner: tuple[int, ...], dims: tuple[int, ...], noise: np.ndarray
) -> None:
    outer = UNCACHED // (np.prod(inner) * np.dtype(dtype).itemsize) | 1
    x = np.ndarray((outer, *inner), dtype, noise, offset=8)
    check_permute(x, dims, offset=3)


@pytest.mark.parametrize("dtype", SIZES, ids=str)
@pytest.mark.parametrize("value", [0, -1, 0x0102030405060708])
def test_one_value_repeated(dtype: np.dtype, value: int) -> None:
    element = np.array(value).astype(dtype)
    for count in (1, 7, 65, 1001, UNCACHED // dtype.itemsize + 1):
        check_permute(np.broadcast_to(element, count), (0,), offset=5)


@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_casts_between_all_dtypes(source: np.dtype) -> None:
    x = exact.awkward_values(source, 1401, np.random.default_rng(2))
    for dtype in DTYPES:
        expected = exact.cast(x, dtype)
        for part in (slice(None), slice(None, None, -1), slice(None, None, 19), slice(5)):
            exact.assert_same_values(ops.to(x[part], dtype), expected[part], (dtype, part))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_copy_keeps_every_bit(dtype: str, noise: np.ndarray) -> None:
    x = np.ndarray((300, 200), dtype, noise)
    assert ops.permute_copy(x, (1, 0)).tobytes() == x.T.tobytes()
    assert ops.to(x, dtype).tobytes() == x.tobytes()


def test_nothing_is_read_outside_the_source(noise: np.ndarray) -> None:
    size = 256 << 10
    memory = guarded_bytes(size)
    memory[:] = noise[:size]
    rng = np.random.default_rng(3)
    for case in range(600):
        dtype = SIZES[case % 4]
        shape = random_shape(rng, size // dtype.itemsize)
        dims = tuple(rng.permutation(len(shape)).tolist())
        for offset in (0, size - np.prod(shape) * dtype.itemsize):
            x = np.ndarray(shape, dtype, memory, offset)
            check_permute(np.flip(x, rng.integers(x.ndim)) if case % 3 == 0 else x, dims)
            assert np.array_equal(ops.to(x, np.int8), x.astype(np.int8))
    for dtype in SIZES:
        line = memory.view(dtype)
        for step in (2, 3, 5):
            for x in (line[:999:step], line[-1 - 333 * step :: step], line[998::-step]):
                check_permute(x, (0,))


@pytest.mark.parametrize("isa", LESSER_ISAS)
def test_on_a_lesser_instruction_set(isa: str) -> None:
    rerun_on(isa, __file__)
