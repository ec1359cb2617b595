"""The gradients of the built-in ops that are not maths functions, against PyTorch's."""

import ml_dtypes
import numpy as np
import pytest
import torch
import torch.nn.functional as F

import opsmith
from opsmith import ops
from support.slopes import check_second_order

INDEX = np.array([[0, 2, 2, 1, 0], [3, 3, 3, 0, 1]])
# By name: PyTorch's op, the shapes of the arrays, and both ops' further arguments.
CASES = {
    "sum": (torch.sum, [(3, 4, 37)], {"dim": (0, 2), "keepdim": True}),
    "mean": (torch.mean, [(3, 37)], {"dim": 0}),
    "prod": (torch.prod, [(3, 5)], {"dim": 1}),
    "amax": (torch.amax, [(3, 37)], {"dim": 1}),
    "var": (torch.var, [(3, 37)], {"dim": 1, "correction": 2}),
    "std": (torch.std, [(37, 3)], {"dim": 0}),
    "logsumexp": (torch.logsumexp, [(3, 37)], {"dim": 1}),
    "softmax": (torch.softmax, [(3, 37)], {"dim": -1}),
    "log_softmax": (torch.log_softmax, [(37, 3)], {"dim": 0}),
    "permute_copy": (torch.permute_copy, [(2, 3, 4)], {"dims": (2, 0, 1)}),
    **{
        f"vector_norm {order}": (torch.linalg.vector_norm, [(3, 37)], {"ord": order, "dim": 1})
        for order in (2, 1, 3.5, -1, np.inf)
    },
}


def normalized(op):
    return lambda x, *parameters: op(x, (5, 7), *parameters, eps=1e-3)


def indexed(op, index):
    return lambda x, *source: op(x, 1, index, *source)


def pairs():
    for name, (theirs, shapes, options) in CASES.items():
        both = (getattr(ops, name.split()[0]), theirs)
        yield name, *(lambda x, op=op, options=options: op(x, **options) for op in both), shapes
    for name, count in (("layer_norm", 2), ("rms_norm", 1), ("layer_norm", 0)):
        both = (getattr(ops, name), getattr(F, name))
        yield name, *map(normalized, both), [(9, 5, 7), *[(5, 7)] * count]
    for name, index, shapes in (
        ("gather", INDEX, [(2, 4)]),
        ("index_select", INDEX[0], [(20, 4)]),
        ("scatter_add", INDEX, [(3, 4), (2, 5)]),
    ):
        theirs = indexed(getattr(torch, name), torch.tensor(index))
        yield name, indexed(getattr(ops, name), index), theirs, shapes


PAIRS = [pytest.param(*rest, id=name) for name, *rest in pairs()]


@pytest.mark.parametrize("dtype", [np.float64, np.float32, ml_dtypes.bfloat16])
@pytest.mark.parametrize(("ours", "theirs", "shapes"), PAIRS)
def test_both_modes_agree_with_pytorch(ours, theirs, shapes, dtype):
    rng = np.random.default_rng(1)

    def draw(shapes):
        arrays = tuple(rng.standard_normal(shape).astype(dtype) for shape in shapes)
        return arrays, tuple(torch.tensor(array.astype(np.float64)) for array in arrays)

    def check(found, expected):
        assert found.dtype == dtype
        bound = 4 * float(ml_dtypes.finfo(dtype).eps) * expected.abs().max().item()
        np.testing.assert_allclose(found.astype(np.float64), expected, rtol=0, atol=2 * bound)

    (args, tensors), (tangents, directions) = draw(shapes), draw(shapes)
    result, pull_back = opsmith.vjp(ours, *args)
    (cotangent,), (weights,) = draw([result.shape])
    expected = torch.func.vjp(theirs, *tensors)[1](weights)
    for found, gradient in zip(pull_back(cotangent), expected, strict=True):
        check(found, gradient)
    check(opsmith.jvp(ours, args, tangents)[1], torch.func.jvp(theirs, tensors, directions)[1])


@pytest.mark.parametrize("name", ["log_softmax", "gather"])
def test_second_order(name):
    _, ours, _, shapes = next(pair for pair in pairs() if pair[0] == name)
    rng = np.random.default_rng(2)
    check_second_order(ours, [rng.standard_normal(shape) for shape in shapes], rng)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
@pytest.mark.parametrize("name", ["std", "vector_norm", "layer_norm", "rms_norm"])
def test_a_row_whose_squares_are_out_of_range_keeps_its_gradient(name, scale):
    x = np.array([1.0, -2, 4, 3], np.float32)
    is_norm = name in ("layer_norm", "rms_norm")
    options = {"normalized_shape": [4], "eps": 0.0} if is_norm else {}
    weights = x[::-1] if is_norm else 1.0
    (usual,), (found,) = (
        opsmith.vjp(getattr(ops, name), x * np.float32(factor), **options)[1](weights)
        for factor in (1, scale)
    )
    np.testing.assert_allclose(found * np.float32(scale if is_norm else 1), usual, rtol=1e-5)
