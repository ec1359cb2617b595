"""The ops in `torch.ops`, and the states of PyTorch in which a call has to go through them."""

import itertools
import math
from contextlib import suppress

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.library import opcheck
from torch.overrides import TorchFunctionMode
from torch.testing import assert_close
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils._python_dispatch import TorchDispatchMode

import opsmith
from opsmith import ops
from opsmith.torch.registry import operator_for
from support.schemas import entry, write_schema
from support.tensors import draw, swiglu


class Seen(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        self.names.append(str(op))
        return op(*args, **kwargs or {})


def guesses(parameter):
    if parameter.type == "tensor":
        floats, ones = torch.rand(4, 4).T, torch.ones(4, 4, dtype=torch.int64)
        return [floats, floats[0], ones, ones[0], ones > 0]
    if parameter.has_default:
        return [parameter.default]
    return {"ints": [(1,), (4,), (1, 0)], "dtype": [torch.int8]}.get(
        parameter.type, [1, True, None]
    )


def accepted_arguments(overload):
    for arguments in itertools.product(*map(guesses, overload.parameters)):
        with suppress(TypeError, ValueError, IndexError):
            overload.run(arguments)
            return arguments
    raise AssertionError(f"no guess suits {overload.signature}")


def test_every_built_in_op_has_a_true_schema_and_fake_kernel():
    for overload in ops._library._overloads():
        arguments = accepted_arguments(overload)
        operator = operator_for(overload, arguments, functional=False)
        assert str(operator.op) == f"opsmith.{overload.name}.{overload.overload or 'default'}"
        args, kwargs = operator.form.spell(arguments, None)
        opcheck(operator.op, tuple(args), kwargs, test_utils=("test_schema", "test_faketensor"))


def test_an_alias_is_the_same_operator():
    aliases = [name for name in ops.__all__ if getattr(ops, name).__name__ != name]
    assert aliases
    for name in aliases:
        own_name = getattr(ops, name).__name__
        assert getattr(torch.ops.opsmith, name) is getattr(torch.ops.opsmith, own_name)


CASES = {
    "sorts.swiglu": lambda: (draw(3, 4, grad=True), draw(4, grad=True), 1.5),
    "sorts.swiglu__numbers_1": lambda: (draw(3, 4, grad=True), 2.5),
    "sorts.rms_norm": lambda: (draw(4, 3).T.requires_grad_(), None),
    "sorts.split_sign": lambda: (draw(3, grad=True),),
    "sorts.take_rows": lambda: (draw(3, 4, grad=True), torch.tensor([2, 2, 0, 1, 0])),
    "sorts.gated_norm": lambda: (draw(3, 4, grad=True), draw(4)),
    "sorts.decay_": lambda: (draw(3, 4), draw(4)),
    "sorts.decay__functional": lambda: (draw(3, 4, grad=True), draw(4, grad=True)),
    "sorts.exchange": lambda: (draw(3), draw(3)),
    "sorts.decay_twice": lambda: (draw(3), draw(3)),
    "sorts.scale.by_number": lambda: (draw(3), 2.0),
    "sorts.sevens": lambda: ([2, 3],),
    "sorts.cap": lambda: (draw(3),),
    "sorts.square": lambda: (draw(3, 4, grad=True),),
    "sorts.fourth_power": lambda: (draw(4, 3).T.requires_grad_(),),
    "boxes.nms": lambda: (draw(6, 4).cumsum(1), draw(6), 0.1),
    "opsmith.one_hot": lambda: (torch.tensor([3, 0]),),
    "opsmith.permute_copy": lambda: (draw(2, 3, 4), [2, 0, 1]),
    "opsmith.amax": lambda: (draw(2, 3, 4), 1, True),
}


@pytest.mark.parametrize("name", CASES)
def test_opcheck(name, lib, nms):
    operator = torch.ops
    for part in name.split("."):
        operator = getattr(operator, part)
    assert set(opcheck(operator, CASES[name]()).values()) == {"SUCCESS"}


def test_schemas(lib):
    sorts = torch.ops.sorts
    assert str(sorts.decay_.default._schema).endswith("(Tensor(a0!) self, Tensor rate) -> ()")
    assert str(sorts.exchange.default._schema).endswith("Tensor fresh) -> Tensor")
    assert str(sorts.exchange_functional.default._schema).endswith(
        "(Tensor state, Tensor fresh) -> (Tensor, Tensor)"
    )
    assert not hasattr(sorts, "_vjp_absent") and not hasattr(sorts, "_vjp_flip_last_bit")


@pytest.mark.parametrize("name", ["aten", "load_library", "occupied"])
def test_a_name_that_is_taken_is_left_alone(name, tmp_path):
    theirs = torch.library.Library("occupied", "FRAGMENT")
    theirs.define("f(Tensor x) -> Tensor")
    schema = entry("f(Tensor x) -> Tensor", "-x") + entry("name(Tensor x) -> Tensor", "x + 1")
    with pytest.warns(UserWarning, match=f"torch.ops.{name} is another library's"):
        library = opsmith.load(write_schema(tmp_path, schema), name=name)
    with Seen():
        assert library.name(library.f(torch.ones(1))).tolist() == [0]


def test_an_overload_may_be_named_as_an_attribute_of_pytorchs():
    lib = opsmith.load("- {func: 'twice.op(Tensor x) -> Tensor', compose: x * 2}", name="named")
    x = draw(2, 3)
    assert_close((torch.func.vmap(lib.twice)(x), torch.ops.named.twice.op_(x)), (x * 2, x * 2))


def test_defaults_that_a_schema_of_pytorchs_cannot_spell(lib):
    x = torch.tensor([-3.0, 1e30, math.inf])
    assert_close(torch.ops.sorts.cap(x), x.double())
    assert torch.ops.sorts.cap(x, 2, least=torch.tensor(0.0)).tolist() == [0, 2, 2]


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float16", "bfloat16", "bool", np.float64])
def test_dtypes_by_any_name(dtype):
    labels = torch.tensor([1, 0])
    with Seen():
        result = ops.one_hot(labels, np.int64(2), dtype=dtype)
    assert_close(result, ops.one_hot(labels, 2, dtype=dtype))


@pytest.mark.parametrize(
    "x", [torch.arange(3), torch.tensor(1.1), torch.tensor(3.0).half(), torch.ones(2).bfloat16()]
)
@pytest.mark.parametrize("number", [0.1, 3, True, np.float64(0.3)])
def test_a_number_promotes_and_rounds_as_in_a_direct_call(x, number):
    with Seen():
        result = ops.mul(x, number)
    assert_close(result, ops.mul(x, number), rtol=0, atol=0)


def test_modes_see_the_op():
    class Functions(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            functions.append(function)
            return function(*args, **kwargs or {})

    x, functions = torch.ones(2), []
    with Seen() as seen:
        ops.digamma(x)
    with Functions():
        ops.digamma(x)
    assert seen.names == ["opsmith.digamma.default"]
    assert torch.ops.opsmith.digamma.default in functions


def test_the_profiler_sees_both_passes(lib):
    x = draw(3, grad=True)
    with torch.profiler.profile() as profile:
        ops.digamma(x.detach())
        lib.swiglu(x, x).sum().backward()
    names = {event.name for event in profile.events()}
    assert {"opsmith::digamma", "sorts::swiglu", "SwigluBackward", "sorts::_vjp_swiglu"} <= names


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "trace",
    [
        torch.jit.trace,
        lambda f, x: make_fx(f)(x),
        lambda f, x: make_fx(f, pre_dispatch=True)(x),
        lambda f, x: make_fx(torch.func.functionalize(f), tracing_mode="symbolic")(x),
    ],
)
def test_tracers_record_the_op(trace, lib):
    traced, x = trace(lambda x: lib.swiglu(x, 3), draw(2)), draw(2)
    assert_close(traced(x), swiglu(x, 3))


def test_subclasses(lib):
    class Tagged(torch.Tensor):
        pass

    a, b = draw(3), draw(3)
    tagged = lib.swiglu(a.as_subclass(Tagged), b)
    assert type(tagged) is Tagged and tagged.tolist() == lib.swiglu(a, b).tolist()
    both = lib.swiglu(TwoTensor(a, b), 2)
    assert_close((both.a, both.b), (swiglu(a, 2), swiglu(b, 2)))


def test_tensors_with_no_memory_of_their_own():
    assert ops.add(torch._efficientzerotensor(2), 1).tolist() == [1, 1]
    with Seen():
        assert ops.mul(torch.tensor([5j]).conj().imag, 1).tolist() == [-5]


def test_meta_and_fake_tensors(lib):
    real = draw(2, 3, 4).permute(2, 0, 1)
    expected = lib.gated_norm(real, real[0])
    meta = real.to("meta")
    fake = FakeTensorMode().from_tensor(real)
    for x in (meta, fake):
        result = lib.gated_norm(x, x[0])
        assert (type(result), result.device) == (type(x), x.device)
        assert (result.shape, result.stride()) == (expected.shape, expected.stride())
    with pytest.raises(ValueError, match=r"swiglu.*'up'"):
        lib.swiglu(meta, meta[..., :2])
    with pytest.raises(ValueError, match="'up' is on cpu, but must be on meta"):
        lib.swiglu(meta, real)
    with pytest.raises(RuntimeError, match="data-dependent"):
        ops.one_hot(torch.zeros(2, dtype=torch.int64, device="meta"))


def test_factories_follow_the_device(lib):
    layout = (2, 3), (1, 0)
    assert ops.empty_permuted(*layout, device=torch.device("meta")).stride() == (1, 2)
    assert ops.empty_permuted(*layout, dtype=torch.int8, device="meta").is_meta
    assert lib.sevens((2,), like=torch.empty(0, device="meta")).is_meta
    assert_close(torch.ops.sorts.sevens([2]), torch.full((2,), 7.0))
    with torch.device("meta"):
        assert ops.empty_permuted(*layout, dtype=torch.int8).is_meta
        assert ops.empty_permuted(*layout, dtype=torch.int8, device="cpu").is_cpu
    with FakeTensorMode():
        made = ops.empty_permuted(*layout, dtype=torch.int8)
    assert type(made) is FakeTensor and made.device.type == "cpu"


def test_autocast_converts_only_what_the_op_has_no_kernel_for(lib):
    x, weight = torch.randn(2, 4), torch.randn(4, 4, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        low = x @ weight
        widened, composed, kept = lib.swiglu(low, low), lib.gated_norm(low, low), ops.exp(low)
        assert lib.swiglu(x.double(), x).dtype == torch.float64
    assert (widened.dtype, composed.dtype, kept.dtype) == (x.dtype, x.dtype, torch.bfloat16)
    assert_close(widened, swiglu(low.float(), low.float()))
    assert torch.autograd.grad(widened.sum(), weight)[0].dtype == torch.float32


def test_out_through_the_dispatcher(lib):
    x, outs = draw(3), (draw(3), torch.ones(3, dtype=torch.bool), draw(3))
    with Seen():
        returned = lib.split_sign(x, out=outs)
        with pytest.raises(ValueError, match="'out' must have shape"):
            lib.swiglu(x, x, out=draw(2, 3))
        with pytest.raises(TypeError, match="'out' must have dtype"):
            lib.swiglu(x, x, out=x.float())
    assert all(a is b for a, b in zip(returned, outs, strict=True))
    assert_close(outs, (x**2, x < 0, x**3))


def test_bad_calls_raise_as_direct_ones_do(lib):
    x = draw(1, grad=True)
    for _ in range(2):  # The second call takes a short cut.
        assert lib.swiglu(x, x, 2).requires_grad and lib.swiglu(x, 2).requires_grad
    with pytest.raises(TypeError, match=r"swiglu.*'beta' must be a float"):
        lib.swiglu(x, x, x[0])
    with pytest.raises(TypeError, match=r"swiglu.*'beta' must be a float"):
        lib.swiglu(x.detach(), 1, x[0])
    with Seen(), pytest.raises(TypeError, match=r"swiglu.*'out'"):
        lib.swiglu(x.detach(), 1, out=np.ones(1))
    with pytest.raises(TypeError, match=r"swiglu.*'up'"):
        lib.swiglu(x, np.ones(1))
    with pytest.raises(TypeError, match=r"swiglu.*'up' is missing"):
        lib.swiglu(x)
    with pytest.raises(TypeError, match=r"swiglu.*'gamma'"):
        lib.swiglu(x, x, gamma=2)
    with Seen(), pytest.raises(IndexError, match="take_rows"):
        lib.take_rows(draw(2, 2), torch.tensor([2]))


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: TwoTensor(x, x.clone())])
def test_mutation_moves_the_version_counter(wrap, lib):
    x = wrap(draw(3))
    for mutate in (lib.decay_, torch.ops.sorts.decay_, torch.ops.sorts.decay_twice):
        before = x._version
        mutate(x, draw(3))
        assert x._version > before
    with Seen():
        assert lib.decay_(x, 2) is x
