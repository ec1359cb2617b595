"""Checks of what the rules in Python say about a call, against what the core does with it."""

import numpy as np

from opsmith.batching import SUMMED, splits, vmap
from opsmith.overloads import Spec
from support.calls import ERRORS, random_values, run_on_copies

# These depend on the values of elements, or on how much memory there is.
NOT_FOR_RULES = ("is out of range for size", "a row is empty", "by zero", "allocate")


def layout(spec):
    """Strides mean nothing where there is no step to take."""
    strides = [stride for size, stride in zip(spec.shape, spec.strides, strict=True) if size > 1]
    return spec.shape, spec.dtype, strides if all(spec.shape) else None


def spec_of(array, host):
    return Spec(tuple(array.shape), str(array.dtype).removeprefix("torch."), host.strides_of(array))


def outcome(work):
    try:
        return [spec and layout(spec) for spec in work()]
    except (*ERRORS, MemoryError) as error:
        return type(error), str(error)


def check_agreement(rng, overload, arguments, host, convert, like):
    arguments = [convert(rng, a) if isinstance(a, np.ndarray) else a for a in arguments]
    inferred = outcome(lambda: overload.infer(arguments, host))
    actual = outcome(
        lambda: [None if r is None else spec_of(r, host) for r in overload.run(arguments, like)]
    )
    if isinstance(actual, list) or not any(text in actual[1] for text in NOT_FOR_RULES):
        assert inferred == actual, (overload, arguments)
    return isinstance(actual, list)


def assert_same(actual, expected, context=None):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), context
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5, err_msg=str(context))


def check_splits(rng, overload, arguments, results):
    found = splits(overload, arguments)
    for split in found:
        dims = list(zip(arguments, split.arguments, strict=True))
        at = rng.integers(0, next(a.shape[d] for a, d in dims if d is not None) + 1)
        parts = [
            run_on_copies(overload, [a if d is None else np.split(a, [at], d)[k] for a, d in dims])
            for k in range(2)
        ]
        for dim, whole, *pieces in zip(split.results, results, *parts, strict=True):
            if dim is not None:
                joined = np.asarray(sum(pieces)) if dim == SUMMED else np.concatenate(pieces, dim)
                assert_same(joined, whole, (overload, arguments, split))
    return len(found)


def check_vmap(rng, overload, arguments):
    arrays = [k for k, value in enumerate(arguments) if isinstance(value, np.ndarray)]
    chosen = [k for k in arrays if rng.random() < 0.6] or arrays[:1]
    examples = [
        [
            random_values(rng, a.shape, a.dtype) if k in chosen else a
            for k, a in enumerate(arguments)
        ]
        for _ in range(3)
    ]
    try:
        each = [run_on_copies(overload, example) for example in examples]
        expected = [None if c[0] is None else np.stack(c) for c in zip(*each, strict=True)]
    except ERRORS:
        return
    dims = [int(rng.integers(a.ndim + 1)) if k in chosen else None for k, a in enumerate(arguments)]
    stacked = [
        column[0] if dim is None else np.stack(column, dim)
        for dim, column in zip(dims, zip(*examples, strict=True), strict=True)
    ]
    if chosen:
        results = vmap(overload, stacked, dims, 3, run_on_copies, np)
        for actual, wanted in zip(results, expected, strict=True):
            if wanted is not None:
                assert_same(actual, wanted, (overload, arguments, dims))
