"""Arrays of every dtype and layout, for NumPy and PyTorch."""

import tracemalloc
from collections.abc import Callable

import ml_dtypes
import numpy as np

INTEGERS = ["uint8", "int8", "int16", "int32", "int64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
DTYPES = ["bool", *INTEGERS, *FLOATS]


def numpy_dtype(name: str) -> np.dtype:
    return np.dtype(getattr(ml_dtypes, name, name))


def small_values(rng: np.random.Generator, shape: tuple[int, ...], dtype: str) -> np.ndarray:
    """Whole numbers whose sums and products every dtype but bool holds exactly."""
    return np.asarray(rng.integers(0, 2 if dtype == "bool" else 11, shape)).astype(
        numpy_dtype(dtype)
    )


def as_tensor(array: np.ndarray):
    import torch  # Here, so that the tests of NumPy alone also run on a Python that lacks it.

    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def scrambled(rng: np.random.Generator, values: np.ndarray) -> np.ndarray:
    """The same values in a view with a random dim order, gaps, directions and alignment."""
    order = rng.permutation(values.ndim) if rng.random() < 0.5 else np.arange(values.ndim)
    steps = rng.choice([1, 1, 1, 1, -1, 2, -2], values.ndim)
    padding = rng.choice([0, 0, 1], values.ndim)
    sizes = np.array(values.shape, int)[order]
    outer = sizes * abs(steps) + padding
    offset = rng.choice([0, 0, 1])
    memory = np.zeros(outer.prod() * values.itemsize + offset, np.uint8)[offset:]
    view = memory.view(values.dtype).reshape(outer)
    view = view[..., *(slice(None, None, step) for step in steps)]
    view = view[..., *(slice(size) for size in sizes)].transpose(np.argsort(order))
    view[...] = values
    return view


def random_shape(rng: np.random.Generator, most: int) -> tuple[int, ...]:
    """Up to five dims, of sizes on either side of vector and tile lengths."""
    shape: list[int] = []
    for _ in range(rng.integers(0, 6)):
        size = int(rng.choice([1, 2, 3, 5, 16, 63, 65, 130, 257, 1031, 9001]))
        if np.prod(shape) * size <= most:
            shape.append(size)
    return tuple(int(size) for size in rng.permutation(shape))


def broadcast_source(rng: np.random.Generator, shape: tuple[int, ...]) -> tuple[int, ...]:
    """A shape that broadcasts to `shape`."""
    if rng.random() < 0.5:
        return shape
    kept = shape[rng.integers(0, len(shape) + 1) :] if rng.random() < 0.5 else shape
    return tuple(size if rng.random() < 0.6 else 1 for size in kept)


def peak_bytes(work: Callable[[], object]) -> int:
    """The most that `work` holds at once in NumPy arrays and Python objects."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def assert_identical(actual: np.ndarray, expected: np.ndarray) -> None:
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert np.array_equal(actual, expected)
