"""torch.compile and torch.export."""

import re
import sys

import numpy as np
import pytest
import torch
from torch._dynamo.convert_frame import input_codes
from torch._dynamo.testing import CompileCounterWithBackend
from torch._inductor.utils import run_and_get_code
from torch.autograd import forward_ad
from torch.export import Dim
from torch.testing import assert_close

import opsmith
from opsmith import ops
from support.schemas import entry, write_schema
from support.tensors import draw, rms_norm, run_program, swiglu

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def compiled(function, backend="aot_eager", **options):
    return torch.compile(function, fullgraph=True, backend=backend, **options)


class Wrapped(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x, y):
        return self.function(x, y)


def with_gradients(function, *inputs):
    result = function(*inputs)
    return result, torch.autograd.grad(result.square().sum(), inputs)


def test_one_graph_serves_every_size(lib, monkeypatch):
    def model(x, weight):
        y = lib.gated_norm(lib.rms_norm(x, weight=weight, eps=0.1), gate=x)
        y = lib.swiglu(y, x.shape[0], beta=2) + lib.scale(x, 0.5) + lib.scale.by_tensor(x, weight)
        labels = ops.argmax(x, dim=-1)
        return y * ops.one_hot(labels, x.shape[1], dtype="float64") + lib.sevens(x.shape, like=x)

    counter = CompileCounterWithBackend("aot_eager")
    function = compiled(model, counter, dynamic=True)
    for rows, columns in [(3, 4), (7, 5), (5, 5), (2, 33)]:
        inputs = draw(rows, columns, grad=True), draw(columns, grad=True)
        assert_close(with_gradients(function, *inputs), with_gradients(model, *inputs))
        monkeypatch.setitem(sys.modules, f"imported_after_{rows}", sys)
    assert counter.frame_count == 1


def test_ops_are_told_apart():
    x, function = draw(3), compiled(lambda op, x: op(x))
    for op in (ops.exp, ops.sin, ops.exp):
        assert_close(function(op, x), op(x))
    assert_close(compiled(ops.digamma)(x), ops.digamma(x))


def test_mutation_and_out(lib):
    def step(state, x, out):
        lib.decay_(state[1], x).add_(1)
        return lib.exchange(state[0], x), lib.swiglu(x, x, out=out[::2])

    ours, x = (draw(2, 3), draw(6)), draw(3)
    plain = [tensor.clone() for tensor in ours]
    assert_close(compiled(step)(ours[0], x, ours[1]), step(plain[0], x, plain[1]))
    assert_close(ours, plain)


def test_gradients_through_a_mutation(lib):
    inputs = draw(3, grad=True), draw(3, grad=True)
    ours = compiled(lambda x, rate: lib.decay_(x + 1, rate))
    expected = with_gradients(lambda x, rate: (x + 1) ** 2 * rate, *inputs)
    assert_close(with_gradients(ours, *inputs), expected)


def test_sizes_that_depend_on_data(lib, nms):
    def function(boxes, scores, labels):
        return lib.swiglu(scores[nms(boxes, scores, 0.1)], 2), ops.one_hot(labels).sum(0)

    counter = CompileCounterWithBackend("aot_eager")
    ours = compiled(function, counter)
    for most in (2, 5):
        inputs = draw(9, 4).abs().cumsum(1), draw(9), torch.tensor([0, most])
        assert_close(ours(*inputs), function(*inputs))
    assert counter.frame_count == 1


def test_a_backward_pass_asks_nothing_new_of_symbolic_sizes(lib):
    def function(x, bias):
        return lib.fourth_power(ops.add(bias, x[x[:, 0] > 0])).sum() + ops.add(bias, x).sum()

    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(function, backend=counter, fullgraph=True, dynamic=True)
    for rows in (3, 4):
        inputs = draw(rows, 4, grad=True), draw(4, grad=True)
        ours, plain = (torch.autograd.grad(f(*inputs), inputs) for f in (compiled, function))
        assert_close(ours, plain)
    assert counter.frame_count == 1


def test_transforms_and_checkpoints_inside(lib):
    def function(op, x, y):
        each = torch.func.vmap(torch.func.grad(lambda x: op(x, y).sum()))(x)
        tangent = torch.func.jvp(op, (x, y), (x, y))[1]
        return each + tangent + torch.utils.checkpoint.checkpoint(op, x, y, use_reentrant=False)

    x, y = draw(3, 4), draw(4)
    assert_close(compiled(function)(lib.swiglu, x, y), function(swiglu, x, y))


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_forward_mode_inside(backend, lib):
    def tangent(op, x):
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(op(forward_ad.make_dual(x, x), x)).tangent

    x = draw(3)
    assert_close(compiled(tangent, backend)(lib.swiglu, x), tangent(swiglu, x))


def test_no_derivative_raises_in_backward(lib):
    result = compiled(lambda x: lib.flip_last_bit(x * 2))(draw(3, grad=True))
    with pytest.raises(NotImplementedError, match="flip_last_bit"):
        result.sum().backward()


def test_numpy_calls_and_backward_passes_break_the_graph(lib):
    @torch.compile(backend="aot_eager")
    def step(x, array):
        lib.swiglu(x, 2).sum().backward()
        return ops.sqrt(array)

    x = draw(3, grad=True)
    roots = step(x, np.array([4.0]))
    assert type(roots) is np.ndarray and roots.tolist() == [2]
    assert_close(x.grad, torch.autograd.grad(swiglu(x, 2).sum(), x)[0])
    assert ops.sqrt.__call__(roots * 2).tolist() == [2]


def load_edited(folder, body, signature="f(Tensor x, Tensor y) -> Tensor"):
    return opsmith.load(write_schema(folder, entry(signature, body, "float64")), name="edited")


def test_loading_again_replaces_the_ops(tmp_path):
    x, y = draw(3, grad=True), draw(3, grad=True)
    old = load_edited(tmp_path, "x + y")
    held = torch.ops.edited.f.default
    through_held, through_old = (
        compiled(lambda x, y: held(x, y)),
        compiled(lambda x, y: old.f(x, y)),
    )
    for function in (through_held, through_old):
        assert_close(with_gradients(function, x, y), with_gradients(torch.add, x, y))

    new = load_edited(tmp_path, "x * y")
    for function in (held, through_held, new.f):
        assert_close(with_gradients(function, x, y), with_gradients(torch.mul, x, y))
    assert_close(with_gradients(through_old, x, y), with_gradients(torch.add, x, y))

    load_edited(tmp_path, "-x", "f(Tensor x) -> Tensor")
    assert_close(torch.ops.edited.f(x), -x)
    with pytest.raises(RuntimeError, match="look it up again"):
        held(x, y)


def test_inductor_and_its_caches(tmp_path, monkeypatch):
    """The first program imports PyTorch last, and the second finds all in the caches."""
    program = """
        import sys, opsmith
        libraries = [opsmith.load(path, name="cached") for path in sys.argv[1:2]]
        import torch
        from torch._dynamo.utils import counters

        other = torch.ones(2, dtype=torch.float64)

        def run(function):
            x = torch.full((2,), 3.0, dtype=torch.float64, requires_grad=True)
            result = torch.compile(function, fullgraph=True)(x)
            print(*result.tolist(), *torch.autograd.grad(result, x, x)[0].tolist())

        run(lambda x: libraries[0].f(x, 2))
        for path in sys.argv[2:]:
            opsmith.load(path, name="cached")
            run(lambda x: torch.ops.cached.f(x, other))
        if sys.argv[2:]:  # The first build has been replaced, and keeps its own code.
            run(lambda x: libraries[0].f(x, 2))
        print(counters["aot_autograd"]["autograd_cache_hit"])
    """
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "inductor"))
    monkeypatch.setenv("TORCHINDUCTOR_VEC_ISA_OK", "1")  # Spares it some trial compilations.
    # Only the second needs its arguments in the backward pass.
    first, second = (
        write_schema(tmp_path / name, entry("f(Tensor x, Tensor y) -> Tensor", body, "float64"))
        for name, body in [("first", "x + x + x"), ("second", "x * x * x")]
    )
    opsmith.load(first)  # PyTorch's keys depend on the order of imports, which a build changes.
    linear, cubic = "9.0 9.0 9.0 9.0", "27.0 27.0 81.0 81.0"
    printed = run_program(program, first, first, second)
    assert printed.splitlines() == [linear, linear, cubic, linear, "0"]
    assert run_program(program, first).splitlines() == [linear, "1"]


@pytest.mark.parametrize("strict", [False, True])
def test_exported_graphs_keep_the_ops_and_their_gradients(strict, lib):
    model = Wrapped(lambda x, y: lib.rms_norm(lib.swiglu(x, y)))
    shapes = ({0: Dim("rows")}, None)
    program = torch.export.export(
        model, (draw(3, 4), draw(4)), dynamic_shapes=shapes, strict=strict
    )
    calls = [node for node in program.graph.nodes if node.op == "call_function"]
    targets = [node.target for node in calls]
    assert targets == [torch.ops.sorts.swiglu.default, torch.ops.sorts.rms_norm.default]
    # A default is not recorded, so the graph also loads on a build that lacks the argument.
    assert [(len(node.args), node.kwargs) for node in calls] == [(2, {}), (1, {})]
    inputs = draw(7, 4, grad=True), draw(4, grad=True)
    expected = with_gradients(lambda x, y: rms_norm(swiglu(x, y)), *inputs)
    assert_close(with_gradients(program.module(), *inputs), expected)


def test_an_export_loads_in_a_new_process(lib, tmp_path):
    def function(x, y):
        z = lib.decay_(lib.gated_norm(x, y), 0.5)
        z = torch.ops.sorts.decay__functional(z, y)
        return ops.var(ops.mul(z, 3), 1, correction=0)

    program = torch.export.export(
        Wrapped(function), (draw(3, 4), draw(4)), dynamic_shapes=({0: Dim("rows")}, None)
    )
    torch.export.save(program, tmp_path / "whole.pt2")
    torch.export.save(program.run_decompositions(), tmp_path / "functional.pt2")
    inputs = draw(5, 4), draw(4)
    torch.save((inputs, function(*inputs)), tmp_path / "case.pt")
    printed = run_program(
        """
        import sys, torch, opsmith
        opsmith.load(sys.argv[1], name="sorts")
        inputs, expected = torch.load(sys.argv[2])
        for path in sys.argv[3:]:
            print(torch.equal(torch.export.load(path).module()(*inputs), expected))
        """,
        lib._schema,
        *(tmp_path / name for name in ("case.pt", "whole.pt2", "functional.pt2")),
    )
    assert printed.split() == ["True", "True"]


def test_inductor_calls_ops_without_the_dispatcher(lib):
    pytest.importorskip("torch._inductor.codegen.custom_extern_kernel_codegen")

    def function(state, x):
        lib.decay_(state, 2)
        return lib.rms_norm(lib.cap(x), eps=0.5), lib.split_sign(x)[2]

    state, x = draw(3), draw(3)
    expected = state**2 * 2, (rms_norm(x, eps=0.5), x**3)
    results, (code,) = run_and_get_code(compiled(function, "inductor"), state, x)
    assert_close((state, results), expected)
    for name in ("decay_", "rms_norm", "split_sign", "cap"):
        assert re.search(rf"\b{name}_[0-9a-f]{{8}}\(", code)


def test_inductor_passes_every_type_of_argument(lib):
    def function(x, labels):
        return (
            ops.one_hot(labels, 4),
            ops.one_hot(labels, x.shape[1], dtype=torch.int64),
            ops.one_hot(labels, 4, dtype="float32"),
            ops.to(x, torch.float16),
            ops.sum(x.T, [0], True, dtype=torch.float32),
            ops.argmax(x, None),
            ops.add(x, 2, alpha=3),
            ops.mul(x.T, x.shape[0]),
            ops.clamp(x, None, 0.5),
            ops.div(x, x[0], rounding_mode="floor"),
            ops.layer_norm(x, x.shape[1:], None, x[0]),
            lib.cap(x, note="'", least=x[0]),
            torch.ops.sorts.cap(x),
            torch.cond(ops.gt(labels[0], 0), lambda x: ops.sin(x), lambda x: ops.cos(x), (x,)),
        )

    inputs = draw(3, 4), torch.tensor([2, 0, 3])
    assert_close(compiled(function, "inductor", dynamic=True)(*inputs), function(*inputs))


def test_inductor_spells_out_the_defaults_of_an_op_that_mutates(tmp_path):
    signature = "f_(Tensor(a!) x, int[2] sizes=1, *, ScalarType dtype=double) -> Tensor(a!)"
    lib = opsmith.load(write_schema(tmp_path, entry(signature, "x * 2", "float64")), name="spelt")
    x = draw(3)
    expected = x * 2
    compiled(lambda x: lib.f_(x), "inductor")(x)
    assert_close(x, expected)


def test_dynamo_leaves_the_planning_of_a_node_alone(tmp_path):
    lib = load_edited(tmp_path, "x + y")

    def function(x):
        for _ in range(2):  # A break in a loop leaves the whole frame to Python.
            torch._dynamo.graph_break()
            x = lib.f(x, x)
        return x

    x = draw(3, grad=True)
    assert_close(torch.compile(function, backend="eager")(x), 4 * x)
    met = [code for reference in input_codes.seen if (code := reference())]
    assert function.__code__ in met
    assert not [code for code in met if code.co_filename.startswith(opsmith.__path__[0])]
