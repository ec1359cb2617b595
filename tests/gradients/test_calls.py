"""`opsmith.vjp` and `opsmith.jvp` as users call them."""

import itertools
import operator

import numpy as np
import pytest

import opsmith
from opsmith import ops

X = np.array([[0.5, 1.0, 2.0], [3.0, 4.0, 5.0]], np.float32)


def test_a_gradient_has_the_shape_and_dtype_of_its_argument():
    weight, count = np.array([1, 2, 3], np.float16), np.array([[2], [5]], np.int16)
    result, pull_back = opsmith.vjp(lambda x, w, n: x * w * n, X, weight, count)
    by_x, by_weight, by_count = pull_back(np.ones((2, 3)))
    assert (result.dtype, by_x.dtype, by_weight.dtype) == (np.float32, np.float32, np.float16)
    np.testing.assert_array_equal(by_x, weight * count)
    np.testing.assert_array_equal(by_weight, (X * count).sum(0))
    assert by_count is None


def test_a_number_serves_as_the_gradient_of_a_loss_and_pull_back_can_be_called_again():
    loss, pull_back = opsmith.vjp(lambda x: ops.sum(-x * x), X)
    assert loss == -(X * X).sum()
    for scale in (1.0, 3):
        np.testing.assert_array_equal(pull_back(scale)[0], -2 * scale * X)


@pytest.mark.parametrize("name", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_comparisons_are_of_the_elements(name):
    compare = getattr(operator, name)
    _, pull_back = opsmith.vjp(lambda x: ops.where(compare(x, 2), x, 0) + compare(X, x) * x, X)
    np.testing.assert_array_equal(pull_back(X)[0], X * compare(X, 2) + X * compare(X, X))


def test_keyword_arguments_are_passed_on_and_not_differentiated():
    assert [g.tolist() for g in opsmith.vjp(ops.add, X, other=X, alpha=3)[1](X)] == [X.tolist()]
    np.testing.assert_array_equal(opsmith.jvp(ops.add, (X, X), (None, X), alpha=3)[1], 3 * X)


def test_what_does_not_depend_on_an_argument_gives_zeros_and_an_integer_gives_none():
    def function(x, unused):
        return ops.exp(x), ops.argmax(x), X

    np.testing.assert_array_equal(opsmith.vjp(function, X, X)[1]((X, None, X))[1], 0 * X)
    _, (_, index, constant) = opsmith.jvp(function, (X, X), (X, X))
    assert index is None
    np.testing.assert_array_equal(constant, 0 * X)


def test_equal_gradients_are_arrays_of_their_own():
    arrays = [X, *opsmith.vjp(lambda x, y, z: ops.where(True, x, y) + z, X, X, X)[1](X)]
    arrays += opsmith.vjp(ops.add, X, X)[1](X)
    assert [np.shares_memory(a, b) for a, b in itertools.combinations(arrays, 2)] == [False] * 15
    np.testing.assert_array_equal(arrays, [X, X, 0 * X, X, X, X])


def test_nested_derivatives_keep_their_own_variables_apart():
    one = np.ones(())

    def outer(x):
        return x * opsmith.jvp(lambda y: x + y, (one,), (one,))[1]

    assert opsmith.jvp(outer, (one,), (one,))[1] == 1


def test_a_mutating_op_leaves_the_callers_array_alone(tmp_path):
    schema = "- {func: 'square(Tensor(a!) x) -> ()', dtypes: float32, pointwise: x = x * x}"
    (path := tmp_path / "square.yaml").write_text(schema)
    square, x = opsmith.load(path).square, X.copy()

    def fourth(x):
        square(x)
        square(x)
        return x

    for function, power in ((square, 2), (fourth, 4)):
        result, pull_back = opsmith.vjp(function, x)
        np.testing.assert_array_equal(result, X**power)
        np.testing.assert_array_equal(pull_back(np.ones_like(X))[0], power * X ** (power - 1))
    np.testing.assert_array_equal(x, X)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: opsmith.vjp(ops.exp, X)[1](X[0]), ValueError, r"must have shape \(2, 3\), not"),
        (lambda: opsmith.vjp(ops.exp, X)[1](1.0), ValueError, r"must have shape \(2, 3\), not"),
        (lambda: opsmith.jvp(ops.exp, X, X), TypeError, "expected a tuple of arguments"),
        (lambda: opsmith.jvp(ops.mul, (X, X), (X,)), TypeError, "a tangent for each argument"),
        (lambda: opsmith.jvp(ops.mul, (X, 2.0), (X, 1.0)), TypeError, "not a floating array"),
        (lambda: opsmith.vjp(ops.exp, X, out=X), TypeError, "out= cannot be differentiated"),
        (lambda: opsmith.vjp(np.asarray, X), TypeError, "only Opsmith's ops can take it"),
        (lambda: opsmith.vjp(np.exp, X), TypeError, "ufunc"),
        (lambda: opsmith.vjp(lambda x: 1.0, X), TypeError, "returns arrays, but it gave a float"),
        (lambda: opsmith.vjp(ops.add, X, X, alpha=X), TypeError, "alpha"),
    ],
)
def test_a_bad_call_says_what_was_expected(call, error, message):
    with pytest.raises(error, match=message):
        call()
