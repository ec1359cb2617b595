"""A body in PyTorch's spellings gives what PyTorch gives for the same text."""

import math

import pytest

import opsmith
from opsmith.codegen.dtypes import SCHEMA_DTYPES
from opsmith.codegen.language.static_functions import FUNCTIONS
from support.schemas import entry, write_schema

torch = pytest.importorskip("torch")

ELEMENTS = [
    "torch.exp(x) * math.sqrt(2 / math.pi) + torch.special.erf(y) + math.e + math.floor(2.5)",
    "torch.nn.functional.silu(x) + F.gelu(y, approximate='tanh') + F.logsigmoid(30 * x)",
    "F.relu6(4 * x) + F.hardswish(3 * y) + F.hardsigmoid(3 * x) + F.leaky_relu(x, 0.2)",
    "x.clamp(min=-0.5) + x.clamp(max=0.25) + y.clip(-1, 1) + y.clamp_min(0) + x.clamp_max(y)",
    "x.square().add(y, alpha=3).sub(x, alpha=0.5).mul(y).div(2).neg() + y.reciprocal()",
    "x.addcmul(x, y, value=2) + torch.addcdiv(x, x, y, value=-0.5) + x.lerp(y, 0.1)",
    "x.where(x.gt(y), 2 * y) + x.masked_fill(y.le(0), 7) + torch.max(x, y) + x.min(y)",
    "x * (x.lt(0).logical_and(y.ge(0)).logical_or(x.eq(y)) | x.ne(y).logical_not())",
    "x * y.detach() + torch.ones_like(x) + torch.zeros_like(y) + torch.full_like(x, 3)",
    "x * (9 * y).long() + (9 * y).to(torch.int8) + y.detach().half().to(dtype=x.dtype)",
    "x + y.detach().bfloat16().type_as(x) + y.clamp(min=float('-inf')) + x.abs().polygamma(1)",
    "x * torch.finfo(x.dtype).eps / torch.finfo(torch.float8_e4m3fn).max / torch.iinfo(torch.int8).min",  # noqa: E501
    "sum(k * a * b for k, (a, b) in enumerate(zip((x, y), reversed((y * y, x))), 1))",
    "sum(x**2 * j / k for j in range(4) if j != 2 for k in reversed(range(1, j + 1)))",
    "x.nan_to_num() + torch.max(x, torch.where(y > 0, 1, 0))",
    "sum((x, y, 1)) + sum(x for x in (y, 2 * y)) * x",
]
ROWS = [
    "x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)",
    "torch.softmax(x.masked_fill(y > 1, float('-inf')), dim=-1) + F.log_softmax(y, -1)",
    "(x - x.amax(dim=-1, keepdim=True)) * torch.amin(y, -1, True) + x.logsumexp(-1, keepdim=True)",
    "x / x.var(-1, unbiased=False, keepdim=True) + y / y.std([-1], correction=2, keepdim=True)",
    "x / x.norm(dim=-1, keepdim=True) + y.norm(1, -1, True) + y.norm(p=3, dim=-1, keepdim=True)",
    "x * x.norm(math.inf, -1, True) + (0 * y).norm(2, -1, True) + y.var(-1, keepdim=True)",
    "x * (9 * y.detach()).sum(-1, True, dtype=torch.int64) + y.softmax(-1, dtype=torch.double)",
]
WHOLES = [
    "torch.exp(-(x**2)).sum() / x.numel() + y.mean()",
    "(x.float() * (y > 0)).double().softmax(dim=-1) * len(y) * x.size(-1) * x.dim() * math.pi",
]


def one_of(texts):
    """One op serves them all, since each op takes a compiler's time."""
    return (
        "\n".join(f"if which == {k}:\n    return {t}" for k, t in enumerate(texts)) + "\nreturn x"
    )


def indexed(signature, body, shape, **keys):
    return entry(signature, body, "float64", "indexed", shape=shape, **keys)


PAIR = "(Tensor x, Tensor y, int which) -> Tensor"
SCHEMA = [
    entry(f"elements{PAIR}", one_of(ELEMENTS), "float64"),
    entry(f"rows{PAIR}", one_of(ROWS), "float64", "rowwise"),
    *(f"- func: whole{k}{PAIR}\n  compose: {text}\n" for k, text in enumerate(WHOLES)),
    entry(
        "shadowing(Tensor F, float clamp) -> Tensor",
        "assert clamp > 0\nexp = F.exp()\n"
        "return exp.clamp(-clamp, clamp) + F.clamp(0, 1) + angle(F)",
        "float64",
        helpers="mine.py",
    ),
    entry(
        "llama_norm(Tensor x, Tensor weight) -> Tensor",
        "h = x.float()\nreturn weight * (h * h.square().mean(-1, True).rsqrt()).to(x.dtype)",
        "bfloat16",
        "rowwise",
    ),
    entry(
        "bias_act(Tensor x, Tensor? bias, int dim, str? act) -> Tensor",
        "y = x if bias is None else x + bias\nreturn y if act in (None, 'linear') else y.tanh()",
        "float64",
        views='{bias: "laid_along(bias, dim, x.ndim)"}',
        require="act != 'relu'",
    ),
    indexed(
        "rotate_half(Tensor x) -> Tensor",
        "half, k = x.size(-1) // 2, i[-1]\nout[i] = -x[..., k + half] if k < half else x[..., k - half]",  # noqa: E501
        "x.shape",
    ),
    indexed(
        "suffix_sums(Tensor x) -> Tensor",
        "h = 0\nfor t in reversed(range(x.size(-1))):\n    h += x[..., t]\n    out[..., t] = h",
        "x.shape",
        over="x.shape[:-1]",
    ),
    indexed(
        "areas(Tensor boxes, Tensor scales) -> Tensor",
        "r, c = i\nx1, y1, x2, _ = boxes[r]\n"
        "out[r, c] = (x2 - x1) * (boxes[r, -1] - y1) * scales[c]",
        "(len(boxes), *scales.shape)",
    ),
    indexed(
        "spread(Tensor x) -> Tensor",
        "(k,) = i\nout[k] += x[k]\nif k > 0:\n    out[k - 1] += x[k]",
        "x.shape",
    ),
    entry("scale_(Tensor(a!) x) -> ()", "r, c = i\nx[r, c] *= r + c", "float64", "indexed"),
    indexed(
        "first_products(Tensor x, Tensor? scale) -> Tensor",
        "out[i] = x[..., 0] * (1 if scale is None else scale[..., 0])",
        "x.shape[:-1]",
    ),
    entry(
        "shares_and_total(Tensor x) -> (Tensor, Tensor)",
        "centred = x - x.mean(-1, True)\nreturn x / x.sum(-1, True), centred.abs().sum(-1)",
        "float64",
        "rowwise",
    ),
    entry("whole(Tensor x, int n) -> Tensor", "x + math.floor(n) + math.ceil(n / 2)", "int16"),
    entry("less_last(Tensor x) -> Tensor", "x - x[..., -1]", "float64", "rowwise"),
]
HELPER = """
import math
import torch

def angle(x):
    return torch.atan(x) / math.pi
"""


@pytest.fixture(scope="module")
def lib(tmp_path_factory):
    return opsmith.load(write_schema(tmp_path_factory.mktemp("ops"), "".join(SCHEMA), mine=HELPER))


def drawn(*shape):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, dtype=torch.float64, generator=generator).requires_grad_()


def assert_same(found, expected, *inputs):
    """In values and in gradients."""
    cotangent = drawn(1, *expected.shape)[0].detach()
    found, expected = (
        (y, *torch.autograd.grad(y, inputs, cotangent, materialize_grads=True))
        for y in (found, expected)
    )
    torch.testing.assert_close(found, expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "which", "text"),
    [
        *(("elements", k, text) for k, text in enumerate(ELEMENTS)),
        *(("rows", k, text) for k, text in enumerate(ROWS)),
        *((f"whole{k}", k, text) for k, text in enumerate(WHOLES)),
    ],
    ids=lambda value: str(value)[:24],
)
def test_the_same_text(lib, name, which, text):
    x, y = drawn(3, 21), drawn(1, 3, 21)[0]
    expected = eval(text, {"torch": torch, "F": torch.nn.functional, "math": math, "x": x, "y": y})
    assert_same(getattr(lib, name)(x, y, which), expected, x, y)


def test_arguments_and_variables_hide_no_method(lib):
    x = drawn(9)
    expected = x.exp().clamp(-2, 2) + x.clamp(0, 1) + x.atan() / math.pi
    assert_same(lib.shadowing(x, 2), expected, x)
    with pytest.raises(ValueError, match="expected clamp > 0"):
        lib.shadowing(x, -1)


def test_a_half_arguments_dtype_rounds(lib):
    x, weight = drawn(4, 64).detach().bfloat16(), drawn(64).detach().bfloat16()
    normed = x.float() * x.float().square().mean(-1, True).rsqrt()
    assert not torch.equal(weight * normed.bfloat16(), (weight * normed).bfloat16())
    assert torch.equal(lib.llama_norm(x, weight), weight * normed.bfloat16())


@pytest.mark.parametrize("backend", [None, "aot_eager"])
def test_optionals_have_views_and_compare_with_strings(lib, backend):
    op = torch.compile(lib.bias_act, backend=backend, fullgraph=True) if backend else lib.bias_act
    x, bias = drawn(2, 3, 5), drawn(3)
    assert_same(op(x, bias, 1, "tanh"), (x + bias[:, None]).tanh(), x, bias)
    assert_same(op(x, None, 1, None), x + 0, x)
    with pytest.raises(ValueError, match="act != 'relu'"):
        lib.bias_act(x, None, 1, "relu")


@pytest.mark.parametrize("shape", [(6,), (2, 3, 6)])
def test_an_ellipsis_is_the_leading_coordinates(lib, shape):
    x = drawn(*shape)
    assert_same(lib.rotate_half(x), torch.cat([-x[..., 3:], x[..., :3]], -1), x)
    assert_same(lib.suffix_sums(x), x.flip(-1).cumsum(-1).flip(-1), x)


def test_an_ellipsis_never_takes_other_dims_than_broadcasting_would(lib):
    x = drawn(2, 2, 3)
    assert_same(lib.first_products(x, None), x[..., 0], x)
    assert_same(lib.first_products(x, x[0, 1]), x[..., 0] * x[0, 1, 0], x)
    assert_same(lib.first_products(x, x[:1]), x[..., 0] * x[:1, :, 0], x)
    with pytest.raises(ValueError, match=r"of scale\[..., k\] to be no dims, or all"):
        lib.first_products(x, x[0])


def test_only_the_last_reduction_decides_whether_a_result_needs_keepdim(lib):
    x = drawn(2, 5)
    assert_same(lib.shares_and_total(x)[1], (x - x.mean(-1, True)).abs().sum(-1), x)


def test_math_rounds_a_number_at_its_full_precision(lib):
    n = 2**25 + 1
    assert lib.whole(torch.zeros(1, dtype=torch.int16), n).item() == (n + math.ceil(n / 2)) % 2**16


def test_a_negative_constant_counts_from_the_end_of_a_row(lib):
    x = drawn(2, 5)
    assert_same(lib.less_last(x), x - x[:, -1:], x)


def test_unpacking_a_position_and_a_row(lib):
    boxes, scales = drawn(5, 4), drawn(3)
    expected = (boxes[:, 2:] - boxes[:, :2]).prod(-1, True) * scales
    assert_same(lib.areas(boxes, scales), expected, boxes, scales)
    assert_same(lib.spread(scales), scales + torch.nn.functional.pad(scales[1:], (0, 1)), scales)
    lib.scale_(grid := torch.full((2, 2), 3.0, dtype=torch.float64))
    assert grid.tolist() == [[0, 3], [3, 6]]
    with pytest.raises(ValueError, match="the last dim of 'boxes' must be 4"):
        lib.areas(drawn(5, 6), scales)
    with pytest.raises(ValueError, match=r"scales.shape\)\) == 2"):
        lib.areas(boxes, drawn(3, 2))


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2", "float16", "bfloat16", "float32"])
def test_the_limits_of_each_float(name):
    found = FUNCTIONS["finfo"](None, SCHEMA_DTYPES[name]).attributes
    assert found == {key: getattr(torch.finfo(getattr(torch, name)), key) for key in found}
