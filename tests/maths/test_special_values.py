"""Zeros, infinities, poles, exact results, and inputs that other libraries have got wrong."""

from math import inf, log, nan, pi

import numpy as np
import pytest

from opsmith import ops
from opsmith.codegen.verification.floats import spacing
from support.maths import FLOAT_DTYPES, FULL_DTYPES, VARIANTS, Function, assert_same_bits, sample

POLES = (-1, -4, -7, -64, -300, -32768)
ODD = ("sin", "tan", "asin", "atan", "sinh", "tanh", "asinh", "atanh", "erf", "erfinv")
EVEN = ("cos", "cosh", "sinc")

EXACT = {
    Function("exp"): [(0.0, 1), (-0.0, 1), (inf, inf), (-inf, 0.0), (800, inf), (-800, 0.0)],
    Function("expm1"): [(0.0, 0.0), (-0.0, -0.0), (inf, inf), (-inf, -1), (800, inf), (-50, -1)],
    Function("log"): [(0.0, -inf), (-0.0, -inf), (1, 0.0), (inf, inf), (-inf, nan), (-1, nan)],
    Function("log1p"): [(0.0, 0.0), (-0.0, -0.0), (-1, -inf), (inf, inf), (-inf, nan), (-2, nan)],
    Function("sin"): [(0.0, 0.0), (-0.0, -0.0), (inf, nan), (-inf, nan)],
    Function("cos"): [(0.0, 1), (-0.0, 1), (inf, nan), (-inf, nan)],
    Function("tanh"): [(0.0, 0.0), (-0.0, -0.0), (inf, 1), (-inf, -1), (30, 1), (-30, -1)],
    Function("sigmoid"): [(0.0, 0.5), (-0.0, 0.5), (inf, 1), (-inf, 0.0), (50, 1), (-800, 0.0)],
    Function("rsqrt"): [
        *[(0.0, inf), (-0.0, -inf), (inf, 0.0), (-inf, nan), (-1, nan)],
        *[(4.0**k, 0.5**k) for k in range(-7, 8)],
    ],
    Function("lgamma"): [(1, 0.0), (2, 0.0), *[(x, inf) for x in (0.0, -0.0, inf, -inf, *POLES)]],
    Function("digamma"): [
        (0.0, -inf),
        (-0.0, inf),
        (inf, inf),
        *[(x, nan) for x in (-inf, *POLES)],
    ],
    Function("trigamma"): [(inf, 0.0), (-inf, nan), *[(x, inf) for x in (0.0, -0.0, *POLES)]],
    Function("polygamma", 2): [(inf, -0.0), *[(x, -inf) for x in (0.0, -0.0, -inf, *POLES)]],
    Function("polygamma", 5): [(inf, 0.0), *[(x, inf) for x in (0.0, -0.0, -inf, *POLES)]],
    Function("polygamma", 2**63 - 1): [(inf, 0.0), (1, inf), (-0.25, inf), (60000, inf)],
    Function("polygamma", 2**62): [(inf, -0.0), (1, -inf), (-0.25, inf), (-0.75, -inf)],
}

# By name: the values at 0, at -0, at inf and at -inf, and then any other exact pairs.
LIMITS = {
    "exp2": (1, 1, inf, 0.0),
    "log2": (-inf, -inf, inf, nan, (1, 0.0), (-1, nan)),
    "log10": (-inf, -inf, inf, nan, (1, 0.0), (-1, nan)),
    "tan": (0.0, -0.0, nan, nan),
    "asin": (0.0, -0.0, nan, nan, (1, pi / 2), (-1, -pi / 2), (1.5, nan)),
    "acos": (pi / 2, pi / 2, nan, nan, (1, 0.0), (-1, pi), (-1.5, nan)),
    "atan": (0.0, -0.0, pi / 2, -pi / 2),
    "sinh": (0.0, -0.0, inf, -inf, (-800, -inf)),
    "cosh": (1, 1, inf, inf, (-800, inf)),
    "asinh": (0.0, -0.0, inf, -inf),
    "acosh": (nan, nan, inf, nan, (1, 0.0), (0.5, nan), (-2, nan)),
    "atanh": (0.0, -0.0, nan, nan, (1, inf), (-1, -inf), (2, nan)),
    "elu": (0.0, -0.0, inf, -1),
    "gelu": (0.0, -0.0, inf, -0.0, (-800, -0.0), (800, 800)),
    "silu": (0.0, -0.0, inf, -0.0, (-800, -0.0), (800, 800)),
    "mish": (0.0, -0.0, inf, -0.0, (-800, -0.0), (800, 800)),
    "erf": (0.0, -0.0, 1, -1, (6, 1)),
    "erfc": (1, 1, 0.0, 2, (30, 0.0)),
    "erfcx": (1, 1, 0.0, inf, (-30, inf)),
    "erfinv": (0.0, -0.0, nan, nan, (1, inf), (-1, -inf), (2, nan)),
    "ndtr": (0.5, 0.5, 1, 0.0, (-40, 0.0)),
    "log_ndtr": (-log(2), -log(2), -0.0, -inf, (40, -0.0)),
    "ndtri": (-inf, -inf, nan, nan, (0.5, 0.0), (1, inf), (2, nan), (-1, nan)),
    "logit": (-inf, -inf, nan, nan, (0.5, 0.0), (1, inf), (2, nan), (-1, nan)),
    "entr": (0.0, 0.0, -inf, -inf, (1, -0.0), (-1, -inf)),
    "sinc": (1, 1, 0.0, 0.0, (2, 0.0), (-32768, 0.0)),
}
for name, values in LIMITS.items():
    EXACT[Function(name)] = [*zip((0.0, -0.0, inf, -inf), values, strict=False), *values[4:]]
EXACT[Function("softplus")] = [(inf, inf), (-inf, 0.0), (-800, 0.0), (21, 21)]

# The errors here count against the result itself, with no error scale.
HARD = [
    (Function("polygamma", 1), np.float32, [-3.001, -40.01, -700.125, -9000.25]),
    (Function("polygamma", 2), np.float32, [-0.498, -3.5, -6.501, -20.5]),
    (Function("polygamma", 40), np.float32, [9, 16, 45, -20.5]),
    (Function("polygamma", 180), np.float64, [30, 70, 250, -99.5]),
    (Function("polygamma", 9), np.float16, [1.5, 2, 4]),
    (Function("polygamma", 3), np.float16, [0.0979, 0.098, 0.0985]),
    (Function("digamma"), np.float64, [-800 + 2**-30, -800 - 2**-30, -5 + 2**-45]),
    (Function("digamma"), np.float64, [-3e-19, -2e-9, -1e-200]),
    (Function("lgamma"), np.float64, [-1e-170, -1e-300, -1e-315, -4 + 2**-40, -9 - 2**-35]),
    (Function("sigmoid"), np.float32, [-89.5, -95, -101]),
]

each_dtype = pytest.mark.parametrize("dtype", FLOAT_DTYPES)


def in_every_layout(function, x):
    """The results, after checking that they are the same alone, tiled and strided."""
    alone = np.concatenate([function(x[k : k + 1]) for k in range(len(x))])
    assert_same_bits(function(np.tile(x, 67)), np.tile(alone, 67))
    assert_same_bits(function(np.repeat(x, 3)[::-3]), alone[::-1])
    return alone


@each_dtype
@pytest.mark.parametrize("function", EXACT, ids=str)
def test_exact_values(function, dtype):
    x, expected = np.array([*EXACT[function], (nan, nan)]).T.astype(dtype)
    op = getattr(ops, function.name) if function.order is None else function
    assert_same_bits(in_every_layout(op, x), expected)


@each_dtype
@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_nan_is_passed_on(variant, dtype):
    for place in range(len(variant.tensors)):
        columns = [
            np.array([nan if k == place else 2.5], dtype) for k in range(len(variant.tensors))
        ]
        assert np.isnan(variant(*columns).astype(float))


@pytest.mark.parametrize(("function", "dtype", "values"), HARD, ids=str)
def test_hard_inputs(function, dtype, values):
    x = np.array(values, dtype)
    exact = np.array([float(function.exact(value)) for value in x.tolist()])
    errors = np.abs(in_every_layout(function, x) - exact) / spacing(np.abs(exact), dtype)
    assert errors.max() <= function.bound(dtype)


def test_a_half_overflows_only_when_its_result_does():
    x = np.array([0.0977783203125, 0.097900390625], np.float16)
    assert ops.polygamma(3, x).tolist() == [inf, 65312]


@pytest.mark.parametrize("dtype", FULL_DTYPES)
def test_large_negative_floats_are_poles(dtype):
    x = np.array([-1e10, -1e20, np.finfo(dtype).min], dtype)
    assert np.isnan(ops.digamma(x)).all()
    for result in (ops.lgamma(x), ops.trigamma(x), -ops.polygamma(2, x), ops.polygamma(3, x)):
        assert (result == inf).all()


@each_dtype
@pytest.mark.parametrize(
    ("name", "low"),
    [("sin", -1), ("cos", -1), ("tanh", -1), ("erf", -1), ("sigmoid", 0), ("ndtr", 0)],
)
def test_bounded_functions_stay_in_range(name, low, dtype):
    result = Function(name)(np.linspace(-40, 40, 1_000_001).astype(dtype))
    assert low <= result.min() <= result.max() <= 1


@each_dtype
@pytest.mark.parametrize("name", ODD + EVEN)
def test_symmetry_is_exact(name, dtype):
    function, x = Function(name), sample(dtype, 40_000)
    assert_same_bits(function(-x), -function(x) if name in ODD else function(x))


@each_dtype
def test_the_first_orders_are_digamma_and_trigamma(dtype):
    x = sample(dtype, 4000)
    assert_same_bits(ops.polygamma(0, x), ops.digamma(x))
    assert_same_bits(ops.polygamma(1, x), ops.trigamma(x))


def test_a_negative_order_is_refused():
    with pytest.raises(ValueError, match=r"polygamma.*n >= 0"):
        ops.polygamma(-1, np.ones(3))


def test_integers_are_promoted_to_the_default_float():
    torch = pytest.importorskip("torch")
    x = np.array([1, 4, 90], np.int32)
    assert_same_bits(ops.digamma(x), ops.digamma(x.astype(np.float64)))
    assert_same_bits(ops.digamma(torch.from_numpy(x)).numpy(), ops.digamma(x.astype(np.float32)))
