"""Calls of every kind, with gradients and failures, each of which checks its own outcome."""

import functools
from pathlib import Path

import numpy as np

import opsmith

SCHEMA = Path(__file__).with_name("workload.yaml")


@functools.cache
def library():
    return opsmith.load(SCHEMA)


def giving(expected, function, *arguments, **keywords):
    def call():
        assert np.array_equal(function(*arguments, **keywords), expected)

    return call


def raising(error, function, *arguments, **keywords):
    def call():
        try:
            function(*arguments, **keywords)
        except error:
            return
        raise AssertionError(f"expected {error}")

    return call


def gradient(op, first, *others):
    """Of the sum of the result, with respect to the first argument."""
    result, pull_back = opsmith.vjp(lambda x: op(x, *others), first)
    return pull_back(np.ones_like(result))[0]


def calls(height, width):
    """The arrays end where their memory does, so that a sanitizer sees any access beyond them."""
    lib, rng = library(), np.random.default_rng(height * width)
    x, y = (rng.integers(-3, 4, (height, width)).astype(np.float32) for _ in range(2))
    row, rows = y[0].copy(), rng.integers(0, height, height + 1)
    counts = np.bincount(rows, minlength=height)[:, None] + 0 * x
    wrong_rows = np.append(rows, height)
    return [
        giving(x * y, lib.product, x, y),
        giving(x * row, lib.product, x.copy("F"), row.astype(np.int8)),
        giving(x[::-1] * y, lib.product, x[::-1], y.astype(">f4")),
        giving((x * y).sum(0), lib.dot, x, y, 0),
        giving((x * row).sum(1), lib.dot, x, row, 1),
        giving((x * y).sum(), lib.dot, x.T, y.T),
        giving(x[rows], lib.pick, x, rows),
        giving(2 * x[rows], lib.nested, x, rows),
        giving(x.sum(0), gradient, lib.product, row, x),
        giving(x.sum(0), gradient, lib.dot, row, x, 1),
        giving(2 * counts, gradient, lib.nested, x, rows),
        # An empty result reads no index.
        *[raising(IndexError, lib.nested, x, wrong_rows)] * bool(width),
        raising(ValueError, lib.product, x, y, out=np.float32([0])),
        raising(TypeError, lib.product, x, "y"),
    ]
