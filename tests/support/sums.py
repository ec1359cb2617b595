"""Gradients that sum over broadcast dims, with NumPy's sums beside them."""

import functools
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import opsmith

FLOATS = ["float16", "float32", "float64"]
SIZES = [1, 2, 3, 7, 16, 33, 100, 700, 5000, 70_000]


@functools.cache
def library():
    return opsmith.load(Path(__file__).with_name("sums.yaml"))


def _torch_vjp(function, *tensors):
    import torch

    leaves = [tensor.detach().requires_grad_() for tensor in tensors]
    result = function(*leaves)
    return result, functools.partial(torch.autograd.grad, result, leaves)


def pulling_back(op, wanted, *options):
    """A function from the cotangent and the tensors to the gradients of those that are wanted."""

    def gradients(cotangent, *tensors):
        def call(*chosen):
            given = dict(zip(wanted, chosen, strict=True))
            return op(*(given.get(k, tensor) for k, tensor in enumerate(tensors)), *options)

        vjp = _torch_vjp if hasattr(cotangent, "requires_grad") else opsmith.vjp
        result, pull_back = vjp(call, *(tensors[k] for k in wanted))
        return pull_back(opsmith.ops.to(cotangent, result.dtype))

    return gradients


def summed_like(terms, model):
    terms = terms.sum(tuple(range(terms.ndim - model.ndim)))
    ones = tuple(dim for dim, size in enumerate(model.shape) if size == 1)
    return terms.sum(ones, keepdims=True).astype(model.dtype)


def small_integers(rng, shape, dtype):
    """With its dims in any order in memory."""
    order = rng.permutation(len(shape)) if rng.random() < 0.4 else np.arange(len(shape))
    values = rng.integers(-3, 4, [shape[dim] for dim in order]).astype(dtype)
    return values.transpose(np.argsort(order))


@dataclass
class Case:
    gradients: object
    arguments: list
    expected: list

    def check(self, found):
        described = [(array.dtype.name, array.shape, array.strides) for array in self.arguments]
        for actual, expected in zip(found, self.expected, strict=False):
            np.testing.assert_array_equal(actual, expected, str(described), strict=True)


def random_case(rng, name, most):
    """Of at most so many elements, some of whose gradients are wanted."""
    shape = [int(rng.choice([size for size in SIZES if size <= most]))]
    while len(shape) < 4 and rng.random() < 0.8:
        fitting = [size for size in SIZES if size * math.prod(shape) <= most]
        shape.insert(rng.integers(len(shape) + 1), int(rng.choice(fitting)))
    dtypes, make = KINDS[name]
    usual = rng.choice(dtypes)

    def tensor(sizes, broadcasts=True):
        sizes = [1 if broadcasts and rng.random() < 0.45 else size for size in sizes]
        sizes = sizes[rng.integers(len(sizes) + 1) if broadcasts and rng.random() < 0.2 else 0 :]
        return small_integers(rng, sizes, usual if rng.random() < 0.8 else rng.choice(dtypes))

    tensors, options, result_shape, rules = make(rng, shape, tensor)
    cotangent = small_integers(rng, result_shape, "float64")
    wanted = [k for k in range(len(tensors)) if rng.random() < 0.7] or [len(tensors) - 1]
    expected = [rules[k](cotangent) for k in wanted]
    gradients = pulling_back(getattr(library(), name), wanted, *options)
    return Case(gradients, [cotangent, *tensors], expected)


def _product(rng, shape, tensor):
    a, b = tensor(shape), tensor(shape)
    rules = (lambda g: summed_like(g * b, a), lambda g: summed_like(g * a, b))
    return [a, b], (), np.broadcast_shapes(a.shape, b.shape), rules


def _viewed(length, added, doubled):
    def make(rng, shape, tensor):
        outer = tensor(shape[:-1])
        x = small_integers(rng, (*outer.shape, length(shape[-1])), outer.dtype)
        scale, values = tensor(shape), x[..., added].astype(float) - 2 * x[..., doubled]

        def of_x(cotangent):
            gradient, terms = np.zeros(x.shape), summed_like(cotangent * scale, values)
            gradient[..., added] += terms
            gradient[..., doubled] -= 2 * terms
            return gradient.astype(x.dtype)

        shape = np.broadcast_shapes(values.shape, scale.shape)
        return [x, scale], (), shape, (of_x, lambda g: summed_like(g * values, scale))

    return make


def _rows(rng, shape, tensor):
    dims = [dim for dim in range(len(shape)) if rng.random() < 0.5] or [len(shape) - 1]
    x, weight = tensor(shape, broadcasts=False), tensor(shape)
    bias = tensor([size for dim, size in enumerate(shape) if dim not in dims])
    # The kernel rounds a row's sum to its own dtype, where the bias is shared among rows.
    dtype = np.result_type(x, weight, bias)
    rules = (
        lambda g: summed_like(g * weight, x),
        lambda g: summed_like(g * x, weight),
        lambda g: summed_like(g.sum(tuple(dims)).astype(dtype).astype(float), bias),
    )
    return [x, weight, bias], (dims,), shape, rules


def _mirrored(rng, shape, tensor):
    side = math.isqrt(math.prod(shape))
    x, scale = tensor([side, side], broadcasts=False), tensor([side, side])
    rules = (
        lambda g: (g * scale + 2 * (g * scale).T).astype(x.dtype),
        lambda g: summed_like(g * (x + 2 * x.T), scale),
    )
    return [x, scale], (), x.shape, rules


# By op: its dtypes, and what gives its tensors, other arguments, result's shape and gradients.
KINDS = {
    "product": (FLOATS, _product),
    "steps": (FLOATS[:2], _viewed(lambda size: size + 2, slice(1, -1), slice(0, -2))),
    "paired": (FLOATS[1:2], _viewed(lambda size: 2 * size, slice(0, None, 2), slice(1, None, 2))),
    "rows": (FLOATS, _rows),
    "mirrored": (FLOATS[:2], _mirrored),
}
