"""Arguments that an op changes in place."""

import numpy as np
import pytest
import torch

from support.arrays import assert_identical, peak_bytes, scrambled, small_values


def floats(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def test_the_argument_itself_is_returned(kinds, rng):
    for _ in range(10):
        x = scrambled(rng, floats(3, 40))
        assert kinds.add_(x, floats(40)) is x
        assert_identical(x, floats(3, 40) + floats(40))


def test_an_op_that_only_mutates_returns_none(kinds):
    x, totals = floats(2, 3), floats(2)
    assert kinds.drain(x, totals) is None
    assert_identical(x, floats(2, 3) / 2)
    assert_identical(totals, floats(2) + floats(2, 3).sum(1))


def test_out_covers_only_new_results(kinds):
    x, old = floats(3), np.empty(3, np.float32)
    returned = kinds.exchange(x, 7, out=old)
    assert returned[0] is x
    assert returned[1] is old
    assert (x.tolist(), old.tolist()) == ([7, 7, 7], [0, 1, 2])
    with pytest.raises(TypeError, match="'out' is for new results, and this op has none"):
        kinds.add_(x, 1, out=old)


@pytest.mark.parametrize("other", [np.ones(3, np.float64), np.ones(3, np.int64), True, 1.0])
def test_it_decides_the_dtype(kinds, other):
    assert_identical(kinds.add_(floats(3), other), floats(3) + 1)


@pytest.mark.parametrize(
    ("x", "other", "error", "message"),
    [
        (np.ones(3, np.int32), 0.5, TypeError, "'other' has dtype float64, which does not conv"),
        (np.ones(3, np.int32), floats(3), TypeError, "to the int32 of the mutated argument 'self'"),
        (np.ones(3, np.int32), 2**40, ValueError, "out of range for int32"),
        (np.ones(3, np.int8), 1, TypeError, "'self' must have dtype int32 or float32, not int8"),
        (1.0, floats(3), TypeError, "'self' must be a .* array, since it is mutated, not float"),
        (np.float32(1), 1, TypeError, "since it is mutated"),
        (floats(3), floats(2, 3), ValueError, r"'self' must have shape \(2, 3\), .* not \(3,\)"),
        (floats(3), floats(1, 3), ValueError, r"must have shape \(1, 3\)"),
        (np.broadcast_to(floats(3), (3,)), 1, ValueError, "'self' is read-only"),
        (floats(3).astype(">f4"), 1, TypeError, "'self' must have native byte order"),
        (torch.ones(1).expand(3), 1, ValueError, "'self' must not have elements that overlap"),
        (torch.ones(3)._neg_view(), 1, ValueError, "'self' is a lazily negated view"),
    ],
)
def test_refusals(kinds, x, other, error, message):
    with pytest.raises(error, match=message):
        kinds.add_(x, other)


def test_no_mutated_argument_is_converted_or_broadcast(kinds):
    with pytest.raises(TypeError, match="'totals' is mutated, so it must have dtype float32"):
        kinds.drain(floats(2, 3), np.ones(2))
    with pytest.raises(ValueError, match=r"'totals' must have shape \(2,\)"):
        kinds.drain(floats(2, 3), floats(1))


def test_written_arrays_must_not_overlap(kinds):
    x = floats(3, 3)
    with pytest.raises(ValueError, match="'totals' must not overlap argument 'self'"):
        kinds.drain(x, x[:, 0])
    with pytest.raises(ValueError, match="'out' must not overlap argument 'self'"):
        kinds.exchange(x, 1, out=x)
    assert_identical(x, floats(3, 3))


@pytest.mark.parametrize("other", [lambda x: x, lambda x: x.T, lambda x: x[0], lambda x: x[::-1]])
def test_an_input_that_overlaps_is_read_first(kinds, rng, other):
    x = small_values(rng, (70, 70), "float32")
    expected = x + other(x)
    assert_identical(kinds.add_(x, other(x)), expected)


def test_an_indexed_op_reads_an_overlapping_input_first(kinds):
    x = floats(50)
    kinds.put_(x, np.arange(50)[::-1], x)
    assert_identical(x, floats(50)[::-1])


def test_parts_of_one_argument_need_no_copy(kinds):
    x, before = floats(100, 1000), floats(100, 1000)
    assert peak_bytes(lambda: kinds.mix_pairs_(x)) < x.nbytes / 10
    assert_identical(x[:, ::2], before[:, ::2] + before[:, 1::2])
    assert_identical(x[:, 1::2], before[:, ::2] - before[:, 1::2])


def test_the_version_counter_moves_even_if_a_check_fails(kinds):
    x = torch.tensor([8, 8, 8], dtype=torch.int32)
    kinds.divide_(x, 2)
    assert x._version == 1
    with pytest.raises(ZeroDivisionError):
        kinds.divide_(x, torch.tensor([2, 0, 4]))
    assert (x._version, x.tolist()) == (2, [2, 4, 1])


def test_a_parameter_may_change_only_without_grad(kinds):
    weight = torch.nn.Parameter(torch.ones(2))
    with pytest.raises(RuntimeError, match="requires grad"):
        kinds.add_(weight, 1)
    with torch.no_grad():
        assert kinds.add_(weight, 1).tolist() == [2, 2]
