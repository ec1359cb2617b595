"""The core records a plain eager call, and takes its first derivative, with no Python."""

import gc
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch._dynamo import compiled_autograd
from torch.nn import functional
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import opsmith
from opsmith import ops
from support.tensors import draw, swiglu

PACKAGE = str(Path(opsmith.__file__).parent)
INDEX = torch.tensor([[2, 0, 2, 1], [1, 1, 0, 2], [0, 0, 0, 0]])
NATIVE = SimpleNamespace(
    **{**vars(torch), "layer_norm": functional.layer_norm, "leaky_relu": functional.leaky_relu}
)

# Each is a function of a library, and of tensors of shapes (3, 4), (3, 4) and (4,).
CALLS = {
    "unary": lambda lib, x, y, w: lib.sin(x),
    "a keyword": lambda lib, x, y, w: lib.leaky_relu(x, negative_slope=0.3),
    "a number": lambda lib, x, y, w: lib.mul(x, 3),
    "the cotangent itself": lambda lib, x, y, w: lib.add(x, y, alpha=2),
    "broadcast": lambda lib, x, y, w: lib.add(w, x),
    "mixed dtypes": lambda lib, x, y, w: lib.add(x.float(), y),
    "one tensor twice": lambda lib, x, y, w: lib.mul(x, x),
    "transposed": lambda lib, x, y, w: lib.sub(x.T, y.T),
    "lazily negated": lambda lib, x, y, w: lib.mul(torch._neg_view(x), y),
    "a mask": lambda lib, x, y, w: lib.where(INDEX > 0, x, w),
    "a view": lambda lib, x, y, w: lib.permute_copy(x, [1, 0]),
    "empty": lambda lib, x, y, w: lib.add(x[:0], w),
    "a reduction": lambda lib, x, y, w: lib.mean(x, 0),
    "rows": lambda lib, x, y, w: lib.layer_norm(x, (4,), w, y[0]),
    "one row": lambda lib, x, y, w: lib.layer_norm(w, (4,), None, y[0]),
    "a gather": lambda lib, x, y, w: lib.gather(x, 0, INDEX),
    "a scatter": lambda lib, x, y, w: lib.scatter_add(x, 0, INDEX, y),
    "composed": lambda lib, x, y, w: lib.var(x, 1, False),
}


def python_entered(work):
    """The package's functions that `work` calls."""
    entered = []

    def note(frame, event, _):
        if event == "call" and frame.f_code.co_filename.startswith(PACKAGE):
            entered.append(frame.f_code.co_name)

    sys.setprofile(note)
    try:
        work()
    finally:
        sys.setprofile(None)
    return entered


@pytest.mark.parametrize("trained", [(0, 1, 2), (0, 2), (1, 2)])
@pytest.mark.parametrize("name", CALLS)
def test_gradients_are_pytorchs_and_take_no_python(name, trained):
    inputs = [draw(*shape, grad=k in trained) for k, shape in enumerate([(3, 4), (3, 4), (4,)])]
    leaves = [inputs[k] for k in trained]
    cotangent = torch.randn_like(CALLS[name](NATIVE, *inputs))

    def step(lib=ops):
        result = CALLS[name](lib, *inputs)
        if not result.requires_grad:
            return result
        return result, torch.autograd.grad(result, leaves, cotangent, allow_unused=True)

    assert_close(step(), step(NATIVE))
    assert python_entered(step) == []


def test_a_result_with_no_cotangent(lib):
    x = draw(3, grad=True)
    square, negative, cube = lib.split_sign(x)
    assert not negative.requires_grad
    assert_close(torch.autograd.grad(cube.sum(), x, retain_graph=True)[0], 3 * x**2)
    assert_close(torch.autograd.grad((square + cube).sum(), x)[0], 2 * x + 3 * x**2)


@pytest.mark.parametrize("home", [ops, torch.ops.opsmith], ids=["op", "operator"])
def test_only_a_node_that_saved_a_tensor_refuses_a_second_pass(home):
    x = draw(3, grad=True)
    linear, square = home.add(x, x).sum(), home.mul(x, x).sum()
    for total in (linear, linear, square):
        total.backward()
    assert_close(x.grad, 4 + 2 * x)
    with pytest.raises(RuntimeError, match="a second time"):
        square.backward()


def test_a_sparse_cotangent():
    table = draw(3, 4, grad=True)
    ours, native = (
        torch.autograd.grad(functional.embedding(INDEX, lib.sin(table), sparse=True).sum(), table)
        for lib in (ops, torch)
    )
    assert_close(ours[0], native[0].to_dense())


def test_a_list_may_change_after_the_call():
    x, dims, cotangent = draw(3, 3, grad=True), [0], draw(3)
    total = ops.sum(x, dims)
    dims[0] = 1
    assert_close(torch.autograd.grad(total, x, cotangent)[0], cotangent.expand(3, 3))


def test_a_mode_sees_a_backward_pass_whose_forward_it_missed():
    seen, x = [], draw(3, grad=True)

    class Seeing(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args, kwargs=None):
            seen.append(op.name())
            return op(*args, **kwargs or {})

    total = ops.sin(x).sum()
    with Seeing():
        total.backward()
    assert "opsmith::_vjp_sin" in seen
    assert_close(x.grad, x.cos())


def test_autocast_costs_nothing_where_every_dtype_has_a_kernel():
    x = draw(3, grad=True, dtype=torch.bfloat16)
    with torch.autocast("cpu"):
        assert ops.exp(x).grad_fn.name() == "ExpBackward"
        assert python_entered(lambda: ops.exp(x)) == []


@pytest.mark.filterwarnings("ignore")
def test_compiled_autograd():
    x = draw(3, grad=True)
    total = ops.sum(ops.sin(x))
    with compiled_autograd._enable(torch.compile(backend="eager")):
        total.backward()
    assert_close(x.grad, x.cos())


def test_threads_record_their_own_calls(lib):
    def error(beta):
        x = draw(5, grad=True)
        ours = sum(lib.swiglu(x, 2, beta) for _ in range(200)).sum()
        gradients = (torch.autograd.grad(y, x)[0] for y in (ours, 200 * swiglu(x, 2, beta).sum()))
        return torch.dist(*gradients)

    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(error, range(8))) < 1e-9


def test_nothing_is_left_behind(lib):
    x, w = draw(3, 4, grad=True), draw(4, grad=True)

    def blocks_after(rounds):
        for _ in range(rounds):
            y = ops.layer_norm(ops.add(x, x), [4], w, w, 0.5)
            torch.autograd.grad(ops.sum(y) + lib.split_sign(y)[0].sum(), (x, w))
        gc.collect()
        sys._clear_type_cache()  # It keeps the names that PyTorch makes afresh for each node.
        return sys.getallocatedblocks()

    before = blocks_after(20)
    assert blocks_after(400) - before < 100
    hidden = x * 2
    alive, result = weakref.ref(hidden), ops.sin(hidden)
    del hidden, result
    assert alive() is None
