"""Kinks, ties, branches not taken, and what has no derivative."""

import numpy as np
import pytest
import torch

import opsmith
from opsmith import ops
from support.schemas import write_schema

SCHEMA = """
- func: kinks(Tensor x, Tensor y) -> Tensor
  <<: &double {dtypes: float64}
  pointwise: abs(x) + 2 * max(x, y) + 4 * minimum(x, 0) + 8 * clamp(x, y, 1) + round(y)

- func: guarded(Tensor x, Tensor y) -> Tensor
  <<: *double
  pointwise: |
    root, quotient = sqrt(x), 1 / y
    return where(x > 0, root, 0.0) + (log(x) * quotient if x > 0 and y != 0 else 1.0)

- func: guarded_row(Tensor x) -> Tensor
  <<: *double
  rowwise: |
    size = sqrt(sum(x * x))
    return x / size if x != 0 else 0.0

- func: product(Tensor x) -> Tensor
  <<: *double
  rowwise: prod(x)

- func: through_bits(Tensor x, Tensor y) -> Tensor
  <<: *double
  pointwise: from_bits(to_bits(x) + 1) * y

- func: straight_through(Tensor x, Tensor y, Tensor z) -> Tensor
  <<: *double
  derivative: {x: 1, z: none}
  helpers: helpers.py
  pointwise: round(x) + cubed(y, 2.0) + z

- func: clipped(Tensor x) -> Tensor
  <<: *double
  derivative: clamp(grad, -1, 1)
  pointwise: x

- func: unstated(Tensor x) -> Tensor
  <<: *double
  helpers: helpers.py
  pointwise: cubed(2.0, x)

- func: rereads(Tensor(a!) x) -> ()
  <<: *double
  over: x.shape[:1]
  indexed: |
    for k in range(1, x.shape[1]):
        x[*i, k] = x[*i, k] * x[*i, k - 1]

- func: by_hand(Tensor x, Tensor y) -> Tensor
  <<: *double
  shape: x.shape
  derivative: {x: grad * y}
  dispatch: {cpu: by_hand.cpp}

- func: segment_min(Tensor x, Tensor segments) -> Tensor
  dtypes: [float16, float32]
  types: {segments: index}
  shape: (2,)
  fill: inf
  over: x.shape
  indexed: atomic_min(out[segments[i]], x[i] / 3)
"""
HELPERS = """
from opsmith.kernels import derivative

@derivative(x=lambda x, factor: 10 * x * factor)
def cubed(x: float, factor: float) -> float:
    return x * x * x * factor
"""
BY_HAND = """
template <class T>
void by_hand(opsmith::Context&, opsmith::Tensor<const T> x, opsmith::Tensor<const T> y,
             opsmith::Tensor<T> out) {
  for (int64_t k = 0; k < x.numel(); ++k) out.data()[k] = x.data()[k] * y.data()[k];
}
"""


@pytest.fixture(scope="module")
def lib(tmp_path_factory):
    path = write_schema(tmp_path_factory.mktemp("conventions"), SCHEMA, helpers=HELPERS)
    path.with_name("by_hand.cpp").write_text(BY_HAND)
    return opsmith.load(path)


def slopes(function, *args):
    """Of a function of one element, by each argument. Both modes must give them."""
    result, pull_back = opsmith.vjp(function, *args)
    gradients = pull_back(np.ones_like(result))
    for place, gradient in enumerate(gradients):
        tangents = [np.ones_like(v) if k == place else None for k, v in enumerate(args)]
        np.testing.assert_allclose(opsmith.jvp(function, args, tangents)[1], gradient)
    return gradients


def test_kinks_and_ties_follow_pytorch(lib):
    x, y = (grid.ravel() for grid in np.meshgrid([-1.0, 0, 0.5, 1, 2], [-1.0, 0, 0.5]))
    a, b = (torch.tensor(values, requires_grad=True) for values in (x, y))
    zero, one = torch.zeros_like(a), torch.ones_like(a)
    total = a.abs() + 2 * a.maximum(b) + 4 * a.minimum(zero) + 8 * a.clamp(b, one) + b.round()
    np.testing.assert_array_equal(slopes(lib.kinks, x, y), torch.autograd.grad(total.sum(), (a, b)))


@pytest.mark.parametrize("name", ["amax", "amin", "prod", "std", "vector_norm"])
def test_ties_and_zeros_in_a_row_follow_pytorch(name):
    x = np.array([[2.0, -1, 2, -1], [0, 3, 2, 5], [0, 0, 1, 2], [0, 0, 0, 0]])
    tensor = torch.tensor(x, requires_grad=True)
    getattr(torch.linalg if name == "vector_norm" else torch, name)(tensor, dim=1).sum().backward()
    (gradient,) = opsmith.vjp(getattr(ops, name), x, dim=1)[1](np.ones(4))
    np.testing.assert_allclose(gradient, tensor.grad, atol=1e-15)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_the_values_that_win_an_atomic_extreme_share_its_gradient(lib, dtype):
    x, segments = np.array([1, 2, 1, 5, 7], dtype), np.array([0, 0, 0, 1, 1])
    gradient, _ = opsmith.vjp(lib.segment_min, x, segments)[1](np.array([6, 3], dtype))
    assert gradient.dtype == dtype
    np.testing.assert_allclose(gradient, [1, 0, 1, 1, 0], rtol=1e-3)


def test_a_product_with_zeros_has_a_second_derivative_and_refuses_a_third(lib):
    x, first = np.array([0.0, 0, 3]), np.array([1.0, 0, 0])

    def curvature(x):
        return opsmith.jvp(lambda x: opsmith.vjp(lib.product, x)[1](1.0)[0], (x,), (first,))[1]

    np.testing.assert_array_equal(curvature(x), [0, 3, 0])
    with pytest.raises(NotImplementedError, match="only to second order"):
        opsmith.jvp(curvature, (x,), (first,))


def test_a_branch_not_taken_leaks_no_nan(lib):
    x, y = np.array([-1.0, 0, 4, 4] * 5), np.array([1.0, 0, 0, 2] * 5)
    by_x, by_y = slopes(lib.guarded, x, y)
    np.testing.assert_allclose(by_x, [0, 0, 0.25, 0.375] * 5)
    np.testing.assert_allclose(by_y, [0, 0, 0, -np.log(4) / 4] * 5)

    def slope(x):
        return opsmith.vjp(lib.guarded, x, y)[1](np.ones_like(y))[0]

    np.testing.assert_allclose(slopes(slope, x)[0], [0, 0, -1 / 32, -1 / 16] * 5)


def test_a_total_that_no_element_uses_leaks_no_nan(lib):
    x = np.array([[0.0, 0], [0, 2]])
    np.testing.assert_array_equal(opsmith.vjp(lib.guarded_row, x)[1](np.ones((2, 2)))[0], 0)
    np.testing.assert_array_equal(opsmith.jvp(lib.guarded_row, (x,), (np.ones((2, 2)),))[1], 0)


def test_stated_derivatives_replace_the_derived_ones(lib):
    x, y = np.array([0.3, 2.0]), np.array([1.0, 3.0])
    np.testing.assert_array_equal(
        slopes(lambda x, y: lib.straight_through(x, y, 0.0), x, y), [[1, 1], 20 * y]
    )
    np.testing.assert_array_equal(opsmith.vjp(lib.clipped, x)[1](np.array([5, -0.5]))[0], [1, -0.5])
    np.testing.assert_array_equal(slopes(lambda x: lib.by_hand(x, y), x), [y])


def test_one_argument_keeps_its_derivative_when_another_has_none(lib):
    x = np.array([1.5, 2.0])
    np.testing.assert_allclose(slopes(lambda y: lib.through_bits(x, y), x), [x])


@pytest.mark.parametrize(
    ("name", "count", "message"),
    [
        ("through_bits", 2, "with respect to 'x': the body goes through the bits of a float"),
        ("straight_through", 3, "with respect to 'z': its schema says so"),
        ("unstated", 1, "'cubed' has no derivative with respect to 'factor'"),
        ("rereads", 1, "it reads 'x' after it has written to it"),
        ("by_hand", 2, "with respect to 'y': its kernel is written by hand"),
    ],
)
def test_what_has_no_derivative_raises(lib, name, count, message):
    op, args = getattr(lib, name), [np.ones((2, 2))] * count
    pull_back = opsmith.vjp(op, *args)[1]
    with pytest.raises(NotImplementedError, match=rf"^{name}\(\) has no derivative.*{message}"):
        pull_back(args[0])
    with pytest.raises(NotImplementedError, match=message):
        opsmith.jvp(op, args, args)
