"""Dask arrays stay lazy, in this process and on a cluster."""

import os

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.special
from distributed import Client, LocalCluster

import opsmith
from opsmith import ops
from support.calls import overloads_to_test, valid_calls
from support.schemas import entry


def never_compute(*_, **__):
    raise AssertionError("a lazy array was computed")


def test_every_kind_of_op_is_lazy_and_right(kinds, rng):
    for overload in overloads_to_test(kinds):
        if overload.name == "one_hot" or any(p.mutated for p in overload.parameters):
            continue
        for arguments, expected in valid_calls(rng, overload, 4):
            given = dict(zip((p.name for p in overload.parameters), arguments, strict=True))
            arrays = [name for name, value in given.items() if isinstance(value, np.ndarray)]
            if not arrays:
                continue
            for name in [name for name in arrays if rng.random() < 0.7] or arrays:
                given[name] = da.from_array(given[name], int(rng.integers(1, 4)))
            with dask.config.set(scheduler=never_compute):
                results = overload.op(**given)
            results = results if isinstance(results, tuple) else (results,)
            for lazy, wanted in zip(results, expected, strict=True):
                assert (lazy.shape, lazy.dtype) == (wanted.shape, wanted.dtype)
                actual = lazy.compute(scheduler="sync")
                np.testing.assert_allclose(actual, wanted, rtol=1e-5, err_msg=overload.name)


def test_only_the_dims_of_a_row_are_joined():
    x = da.ones((8, 6), chunks=(4, 3))
    assert ops.add(x, np.ones(6)).chunks == x.chunks
    assert ops.permute_copy(x, (1, 0)).chunks == x.T.chunks
    assert ops.softmax(x.rechunk({1: -1}), 1).chunks == ((4, 4), (6,))
    # Blocks stay about as large as they were.
    assert ops.softmax(x, 1).chunks == ((2, 2, 2, 2), (6,))
    assert ops.one_hot(da.zeros(8, chunks=4, dtype=int), 3).chunks == ((4, 4), (3,))


def test_equal_calls_share_their_tasks_and_others_do_not():
    x = da.ones(4, chunks=2)
    assert ops.add(x, 1).name == ops.add(x, 1).name
    assert len({ops.add(x, 1).name, ops.add(x, 2).name, ops.sub(x, 1).name}) == 3


def test_blocks_of_unknown_size_and_masked_blocks():
    x = da.arange(6.0, chunks=3)
    assert ops.mul(x[x > 1], x[x > 1]).compute().tolist() == [4, 9, 16, 25]
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        ops.softmax(x[x > 1], 0)
    assert ops.mul(da.ma.masked_less(x, 4), 2).compute().tolist() == [None] * 4 + [8, 10]


def test_shapes_are_checked_at_once_and_data_when_it_is_computed():
    labels = da.arange(4, chunks=2)
    with pytest.raises(ValueError, match="must broadcast together"):
        ops.add(labels, labels[:3])
    with pytest.raises(TypeError, match="the size of a result depends on data"):
        ops.one_hot(labels)
    lazy = ops.one_hot(labels, 3)
    with pytest.raises(IndexError, match="3 is out of range for size 3"):
        lazy.compute()


def test_pointwise_and_rowwise_ops_on_worker_processes(rng):
    def load(body):
        return opsmith.load(entry("gated(Tensor x) -> Tensor", body, "float64"), name="on_workers")

    values = rng.normal(size=(40, 30))
    x = da.from_array(values, (10, 15))
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        assert os.getpid() not in client.run(os.getpid).values()
        shares = ops.softmax(load("x * x").gated(x), 1)
        np.testing.assert_allclose(shares.compute(), scipy.special.softmax(values**2, 1))
        # The workers already hold the library from before this edit.
        np.testing.assert_allclose(load("x + x").gated(x).compute(), values * 2)
        np.testing.assert_allclose(ops.sum(shares, 1).compute(), 1)
