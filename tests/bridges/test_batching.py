"""A split or batched call gives what the whole call, or a loop over examples, does."""

import itertools

import numpy as np
import pytest
import torch

from opsmith import ops
from opsmith.batching import splits, vmap
from opsmith.overloads import Spec, choose, overloads_of
from support.bridging import check_splits, check_vmap
from support.calls import overloads_to_test, run_on_copies, valid_calls


def with_tensors(overloads):
    return [o for o in overloads if any(p.type == "tensor" for p in o.parameters)]


def test_the_parts_of_a_split_join_into_the_whole(kinds, rng):
    counts = {
        overload.name: sum(check_splits(rng, overload, *c) for c in valid_calls(rng, overload, 40))
        for overload in with_tensors(overloads_to_test(kinds))
    }
    assert [name for name, count in counts.items() if not count] == ["var"]


def dims_cut(op, *args):
    shaped = [Spec(a[1:], a[0]) if isinstance(a, tuple) else a for a in args]
    overload, arguments, _, _ = choose(op, shaped, {})
    tensors = [k for k, value in enumerate(arguments) if isinstance(value, Spec)]
    return [(*(s.arguments[k] for k in tensors), s.results) for s in splits(overload, arguments)]


def test_each_dim_that_can_be_cut_is_found(kinds):
    x, row, labels = ("float32", 4, 6, 8), ("float32", 8), ("int64", 5)
    assert dims_cut(ops.add, x, row) == [(0, None, (0,)), (1, None, (1,)), (2, 0, (2,))]
    assert dims_cut(ops.sum, x, 1) == [(0, (0,)), (2, (1,))]
    assert dims_cut(ops.var, x, 0, True) == [(1, (0,)), (2, (1,))]
    assert dims_cut(ops.permute_copy, x, [2, 0, 1]) == [(2, (0,)), (0, (1,)), (1, (2,))]
    assert dims_cut(ops.layer_norm, x, [6, 8]) == [(0, (0,))]
    assert dims_cut(ops.index_select, x, 1, labels) == [
        (0, None, (0,)),
        (None, 0, (1,)),
        (2, None, (2,)),
    ]
    assert dims_cut(kinds.take_rows, ("float32", 4, 6), labels) == [
        (None, 0, (0,)),
        (1, None, (1,)),
    ]
    assert dims_cut(ops.one_hot, labels, 3) == [(0, (0,))]
    assert dims_cut(kinds.turn, x, 1.0) == [(0, (0,)), (1, (1,))]
    assert dims_cut(kinds.double_softmax, x, row, 1) == [(0, None, (0,)), (2, 0, (2,))]
    # Their results depend on all the data, on a size, and on the position.
    assert dims_cut(ops.one_hot, labels) == []
    assert dims_cut(kinds.even_rows, ("float32", 4, 6)) == [(1, (1,))]
    assert dims_cut(kinds.number_rows, x) == [(1, (1,))]


class Launches:
    def __init__(self):
        self.count = 0

    def __call__(self, overload, arguments):
        self.count += 1
        return run_on_copies(overload, arguments)


def test_vmap_agrees_with_a_loop(kinds, rng):
    for overload in with_tensors(overloads_to_test(kinds)):
        for arguments, _ in valid_calls(rng, overload, 30):
            check_vmap(rng, overload, arguments)


def launches(op, *args, batched):
    overload, arguments, _, _ = choose(op, args, {})
    dims = [0 if k in batched else None for k in range(len(arguments))]
    stacked = [np.stack([a] * 5) if k in batched else a for k, a in enumerate(arguments)]
    vmap(overload, stacked, dims, 5, counter := Launches(), np)
    return counter.count


def test_vmap_takes_one_launch_where_the_rules_allow(kinds):
    x, row = np.ones((4, 6), np.float32), np.ones(6, np.float32)
    labels, places = np.zeros(4, np.int64), np.zeros((4, 2), np.int64)
    for op, *args in [
        (ops.add, x, row),
        (ops.sum, x),
        (ops.sum, x, [0], True),
        (ops.argmax, x),
        (ops.softmax, x, 0),
        (ops.layer_norm, x, [6]),
        (ops.permute_copy, x, [1, 0]),
        (ops.one_hot, labels, 3),
        (ops.gather, x, 1, places),
        (ops.scatter_add, x, 1, places, x[:, :2]),
        (kinds.turn, x, row[:3]),
        (kinds.share, x, row[:4], 1),
        (kinds.chosen, x, labels),
        (kinds.even_rows, x),
        (kinds.exchange, x, row),
        (kinds.double_softmax, x, row),
    ]:
        arrays = [k for k, value in enumerate(args) if isinstance(value, np.ndarray)]
        for count in range(1, len(arrays) + 1):
            for batched in itertools.combinations(arrays, count):
                assert launches(op, *args, batched=batched) == 1, (op, batched)
    for batched in ([0], [1]):
        assert launches(kinds.take_rows, x, labels, batched=batched) == 1
        assert launches(ops.index_select, x, 0, labels, batched=[2 * batched[0]]) == 1
    assert launches(kinds.number_rows, x, batched=[0]) == 5


@pytest.mark.parametrize(("dtype", "scale"), [(torch.float32, 0.1), (torch.float16, 1e5)])
def test_a_batch_of_zero_dim_tensors_promotes_as_each_of_them_does(dtype, scale):
    x = torch.full((3,), 0.01, dtype=dtype)
    scales = torch.tensor([scale, 2 * scale], dtype=torch.float64)
    (mul,) = overloads_of(ops.mul)
    (result,) = vmap(mul, (x, scales), (None, 0), 2, lambda o, given: o.run(given), torch)
    assert result.dtype == dtype
    assert torch.equal(result, torch.stack([ops.mul(x, each) for each in scales]))


def test_an_empty_batch_gives_empty_results(kinds):
    (overload,) = overloads_of(kinds.number_rows)
    (result,) = vmap(overload, [np.ones((0, 2, 3), np.float32)], [0], 0, run_on_copies, np)
    assert result.shape == (0, 2, 3)
