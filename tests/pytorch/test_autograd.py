"""Gradients in both modes, through autograd and `torch.func`."""

import weakref

import pytest
import torch
from torch import func
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from opsmith import ops
from support.tensors import draw, rms_norm, swiglu

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

ROWS = torch.tensor([2, 0, 2])


def exchanged(lib, state, fresh):
    state = state.clone()
    return lib.exchange(state[1:], fresh), state


# Each is a function of two tensors, of shapes (3, 4) and (4,).
FUNCTIONS = {
    "pointwise": lambda lib, x, y: lib.swiglu(x, y, beta=1.5),
    "number": lambda lib, x, y: lib.swiglu(2.0, x) + y,
    "rowwise": lambda lib, x, y: lib.rms_norm(x, y, eps=0.1),
    "several results": lambda lib, x, y: lib.split_sign(x * y)[2],
    "indexed": lambda lib, x, y: lib.take_rows(x * y, ROWS),
    "composed": lambda lib, x, y: lib.gated_norm(x, y),
    "hand-written": lambda lib, x, y: lib.square(x * y),
    "composed, with a derivative": lambda lib, x, y: lib.fourth_power(x * y),
    "mutating a view": exchanged,
    "torch.ops": lambda lib, x, y: torch.ops.sorts.swiglu(x, y),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_against_finite_differences(name, lib):
    def function(x, y):
        return FUNCTIONS[name](lib, x, y)

    inputs = draw(3, 4, grad=True), draw(4, grad=True)
    batched = {"check_batched_grad": True, "fast_mode": True}
    assert gradcheck(
        function, inputs, check_forward_ad=True, check_batched_forward_grad=True, **batched
    )
    assert gradgradcheck(function, inputs, check_fwd_over_rev=True, **batched)


TRANSFORMS = {
    "grad": lambda f: func.grad(lambda x, y: f(x, y).square().sum(), argnums=(0, 1)),
    "jvp": lambda f: lambda x, y: func.jvp(f, (x, y), (x.cos(), y.sin())),
    "vmap": lambda f: func.vmap(f, in_dims=(0, None)),
    "vmap of the weight": lambda f: lambda x, y: func.vmap(f, in_dims=(None, 1))(x, x.T),
    "vmap of vmap": lambda f: lambda x, y: func.vmap(func.vmap(f, (0, None)), (None, 0))(x, x),
    "vmap of vmap, over inner dims": lambda f: (
        lambda x, y: func.vmap(func.vmap(f, (1, None)), (2, None))(x.T[..., None] * y, y)
    ),
    "each sample's grad": lambda f: func.vmap(
        func.grad(lambda x, y: f(x, y).square().sum(), argnums=1), in_dims=(0, None)
    ),
    "grad of vmap": lambda f: func.grad(lambda x, y: func.vmap(f, (0, None))(x, y).square().sum()),
    "jacrev": lambda f: func.jacrev(f, argnums=(0, 1)),
    "jacfwd": lambda f: func.jacfwd(f, argnums=(0, 1)),
    "hessian": lambda f: func.hessian(lambda x, y: f(x, y).square().sum()),
    "jacfwd of jacfwd": lambda f: func.jacfwd(func.jacfwd(f)),
    "jacrev of jacfwd": lambda f: func.jacrev(func.jacfwd(f)),
    "jacrev of jacrev": lambda f: func.jacrev(func.jacrev(f), argnums=1),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms(name, lib):
    transform, x, y = TRANSFORMS[name], draw(3, 4), draw(4)
    for ours, plain in [
        (lib.swiglu, swiglu),
        (torch.ops.sorts.rms_norm, rms_norm),
        (lib.gated_norm, lambda x, y: swiglu(y, rms_norm(x)) * 2),
    ]:
        assert_close(transform(ours)(x, y), transform(plain)(x, y))


@pytest.mark.parametrize("name", ["grad", "jvp", "vmap", "hessian"])
def test_transforms_of_a_mutating_op(name, lib):
    transform, x, y = TRANSFORMS[name], draw(3, 4), draw(4)
    ours = transform(lambda x, y: lib.decay_(x.clone(), y))
    assert_close(ours(x, y), transform(lambda x, y: x * x * y)(x, y))


@pytest.mark.parametrize("name", ["jacfwd", "hessian", "jacrev of jacfwd", "vmap of the weight"])
def test_transforms_of_a_stated_derivative(name, lib):
    transform, x, y = TRANSFORMS[name], draw(3, 4), draw(4)
    ours = transform(lambda x, y: lib.fourth_power(x * y))
    assert_close(ours(x, y), transform(lambda x, y: (x * y) ** 4)(x, y))


def test_vmap_keeps_the_checks_on_data():
    labels = torch.tensor([[0, 2], [1, 1]])
    assert_close(func.vmap(lambda x: ops.one_hot(x, 3))(labels), ops.one_hot(labels, 3))
    with pytest.raises(IndexError, match="one_hot"):
        func.vmap(lambda x: ops.one_hot(x, 2))(labels)


def test_a_mutation_is_checked_as_pytorchs_are(lib):
    leaf = draw(3, grad=True)
    with pytest.raises(RuntimeError, match="leaf Variable"):
        lib.decay_(leaf, 2)
    saved = leaf.exp()
    assert lib.decay_(saved, 2) is saved
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        saved.sum().backward()


def test_a_mutated_buffer_takes_on_the_gradient(lib):
    buffer, rate = draw(3), draw(3, grad=True)
    before = buffer.clone()
    assert lib.decay_twice(buffer, rate) is None
    assert_close(torch.autograd.grad(buffer.sum(), rate)[0], 3 * before**4 * rate**2)


def dual_call(function, x):
    with forward_ad.dual_level():
        return function(forward_ad.make_dual(x, x))


@pytest.mark.parametrize(
    "ask",
    [
        lambda f, x: f(x.requires_grad_()).sum().backward(),
        lambda f, x: func.grad(lambda x: f(x).sum())(x),
        lambda f, x: func.jvp(f, (x,), (x,)),
        lambda f, x: func.vmap(f)(x.requires_grad_()).sum().backward(),
        dual_call,
    ],
)
def test_what_has_no_derivative_raises(ask, lib):
    for function in (lib.flip_last_bit, torch.ops.sorts.flip_last_bit):
        with pytest.raises(NotImplementedError, match="flip_last_bit"):
            ask(function, draw(2))


def test_it_raises_only_when_asked(lib, nms):
    x = draw(2, grad=True)
    assert lib.flip_last_bit(x).requires_grad
    assert not nms(draw(2, 4, grad=True), x, 0.5).requires_grad


def test_backward_keeps_only_what_it_reads(lib):
    table = draw(3, 4, grad=True) * 2
    taken, alive = lib.take_rows(table, ROWS), weakref.ref(table)
    del table
    assert alive() is None
    assert [saved.tolist() for saved in taken.grad_fn.saved_tensors] == [ROWS.tolist()]


def test_a_saved_input_must_not_change(lib):
    x = draw(3, grad=True) * 2
    y = lib.swiglu(x, 1)
    x.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_a_result_may_change(lib):
    x = draw(3, grad=True)
    ours, plain = lib.swiglu(x, 1).mul_(3), swiglu(x, 1) * 3
    assert_close(torch.autograd.grad(ours.sum(), x), torch.autograd.grad(plain.sum(), x))


def test_each_gradient_has_its_inputs_dtype(lib):
    x, y = draw(3, grad=True, dtype=torch.float32), draw(2, 3, grad=True)
    ours, plain = lib.swiglu(x, y), swiglu(x.double(), y)
    assert_close(torch.autograd.grad(ours.sum(), (x, y)), torch.autograd.grad(plain.sum(), (x, y)))


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing(reentrant, lib):
    x, y = draw(3, 4, grad=True), draw(4, grad=True)
    checkpoint(lib.gated_norm, x, y, use_reentrant=reentrant).sum().backward()
    expected = torch.autograd.grad(swiglu(y, rms_norm(x)).sum() * 2, (x, y))
    assert_close((x.grad, y.grad), expected)
