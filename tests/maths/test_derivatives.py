"""The stated derivatives are accurate, take PyTorch's side at a kink, and give no spurious NaN."""

from functools import partial
from itertools import product
from math import inf

import numpy as np
import pytest
from mpmath import mp, mpf

import opsmith
from opsmith import ops, references
from support.maths import FULL_DTYPES

SIZES = [1e-9, 1e-3, 0.21, 0.45, 0.55, 0.93, 1.7, 3.3, 7.1, 12.3]
MODERATE = [*SIZES, *(-size for size in SIZES)]
WIDE = [*MODERATE, 41.3, -41.3, 83.7, -83.7]
HUGE = [*WIDE, 1.3e4, 1.7e9, 3e17]
POSITIVE = [1e-17, *SIZES, 1e17]
CHANCES = [1e-17, 1e-9, 1e-3, 0.21, 0.55, 0.93, 1 - 2**-12, 1 - 2**-23]
UNIT = [*CHANCES, *(-p for p in CHANCES)]
PAIRS = list(product([1e-3, 0.3, -0.7, 5.1, -23.3], [0.1, -1.3, 17.7]))

# By name, its reference and its points. None is near a root of a derivative.
SMOOTH = {
    "exp2": (references.exp2, WIDE),
    "log2": (references.log2, POSITIVE),
    "log10": (mp.log10, POSITIVE),
    "tan": (mp.tan, HUGE),
    "asin": (mp.asin, UNIT),
    "acos": (mp.acos, UNIT),
    "atan": (mp.atan, [*HUGE, 3e19]),
    "sinh": (mp.sinh, WIDE),
    "cosh": (mp.cosh, WIDE),
    "asinh": (mp.asinh, [*HUGE, 1e30]),
    "acosh": (mp.acosh, [1 + 2**-23, 1.01, 1.7, 12.3, 1e30]),
    "atanh": (mp.atanh, UNIT),
    "sigmoid": (mp.sigmoid, WIDE),
    "elu": (references.elu, WIDE),
    "gelu": (references.gelu, MODERATE),
    "tanh_gelu": (references.gelu, [*SIZES, -0.2, -3.3, -9.1]),
    "silu": (references.silu, [*WIDE, -89.5]),
    "softplus": (references.softplus, WIDE),
    "mish": (references.mish, [*WIDE, -89.5]),
    "erf": (mp.erf, MODERATE),
    "erfc": (mp.erfc, MODERATE),
    "erfcx": (references.erfcx, [*SIZES, -1e-3, -0.55, -7.1, 83.7, 5e3, 1.3e4, 1.7e9]),
    "erfinv": (mp.erfinv, UNIT),
    "ndtr": (mp.ncdf, MODERATE),
    "log_ndtr": (references.log_ndtr, [*MODERATE, -83.7, -5e3, -1.3e5, -1.7e9]),
    "ndtri": (references.ndtri, CHANCES),
    "logit": (references.logit, CHANCES),
    "entr": (references.entr, POSITIVE),
    "sinc": (mp.sincpi, [*MODERATE, 41.3]),
    "hypot": (mp.hypot, [*PAIRS, (3e30, 4e30), (3e-30, -4e-30)]),
    "atan2": (mp.atan2, [*PAIRS, (3e30, 4e30), (3e-30, -4e-30)]),
    "logaddexp": (references.logaddexp, PAIRS),
    "pow": (mp.power, [*product([1e-20, 0.3, 5.1, 1e20], [0.1, -0.3, 1.5]), (1.1, 300.3)]),
    "xlogy": (references.xlogy, list(product([0.3, -5.1], [1e-9, 0.9, 17.7]))),
    "xlog1py": (references.xlog1py, list(product([0.3, -5.1], [-0.999, 1e-9, 17.7]))),
}

# The op and the arguments behind a name above, where those are not the defaults.
SETTINGS = {
    "elu": ("elu", {"alpha": 1.5, "scale": 2, "input_scale": 0.75}),
    "tanh_gelu": ("gelu", {"approximate": "tanh"}),
    "softplus": ("softplus", {"beta": 0.75}),
}

# By op, its number of tensors. It is tried on every combination of KINKS.
KINKED = {
    **dict.fromkeys(["abs", "relu", "leaky_relu", "hardtanh", "elu", "sinc", "nan_to_num"], 1),
    **dict.fromkeys(["maximum", "minimum", "copysign", "nextafter", "fmod", "remainder"], 2),
    **dict.fromkeys(["pow", "atan2", "logaddexp", "xlogy"], 2),
    **dict.fromkeys(["clamp", "lerp"], 3),
}
KINKS = [-2, -1, -0.5, 0, 0.25, 0.75, 1, 2]

# Their second derivatives are stated too, or come from a slope with branches. Each takes a build.
STATED_TWICE = [
    *("atan", "sigmoid", "elu", "gelu", "tanh_gelu", "silu", "mish", "erf", "erfcx", "erfinv"),
    *("ndtr", "log_ndtr", "ndtri", "sinc", "pow"),
]

# By name, its slopes at -inf and at inf.
LIMITS = {
    "atan": (0, 0),
    "asinh": (0, 0),
    "sigmoid": (0, 0),
    "elu": (0, 2),
    "gelu": (0, 1),
    "tanh_gelu": (0, 1),
    "silu": (0, 1),
    "softplus": (0, 1),
    "mish": (0, 1),
    "erf": (0, 0),
    "erfc": (0, 0),
    "erfcx": (-inf, 0),
    "ndtr": (0, 0),
    "log_ndtr": (inf, 0),
    "sinc": (0, 0),
    "hypot": (-1, 1),
    "atan2": (0, 0),
    "logaddexp": (0, 1),
}


def bound(name, function=None):
    """The op of this name, or else its reference, with its settings."""
    op, settings = SETTINGS.get(name, (name, {}))
    return partial(function or getattr(ops, op), **settings)


def slopes(op, *columns):
    return opsmith.vjp(op, *columns)[1](np.ones(columns[0].shape, columns[0].dtype))


def curves(op, *columns):
    """The derivatives of the slopes in the first argument."""
    tangents = [np.ones_like(columns[0]), *[None] * (len(columns) - 1)]
    return opsmith.jvp(partial(slopes, op), columns, tangents)[1]


def columns_of(points, dtype):
    return list(np.array(points, dtype).reshape(len(points), -1).T.copy())


def exact_derivatives(name, columns, orders):
    """Central differences, at a precision where neither the step nor the cancellation shows."""
    reference = bound(name, SMOOTH[name][0])
    with mp.workprec(600):
        return [
            float(mp.diff(reference, [*map(mpf, at)], orders[: len(at)], h=mpf(2) ** -180))
            for at in np.transpose(columns).tolist()
        ]


@pytest.mark.parametrize("dtype", FULL_DTYPES)
@pytest.mark.parametrize("name", SMOOTH)
def test_first_derivatives(name, dtype):
    columns, limits = columns_of(SMOOTH[name][1], dtype), np.finfo(dtype)
    for slope, orders in zip(slopes(bound(name), *columns), [(1, 0), (0, 1)], strict=False):
        expected = exact_derivatives(name, columns, orders)
        np.testing.assert_allclose(slope, expected, 8 * limits.eps, 8 * limits.smallest_subnormal)


@pytest.mark.parametrize("name", STATED_TWICE)
def test_second_derivatives(name):
    columns = columns_of(SMOOTH[name][1], np.float64)
    for curve, orders in zip(curves(bound(name), *columns), [(2, 0), (1, 1)], strict=False):
        np.testing.assert_allclose(curve, exact_derivatives(name, columns, orders), 1e-11, 1e-60)


@pytest.mark.parametrize("name", KINKED)
def test_kinks_are_as_in_pytorch(name):
    torch = pytest.importorskip("torch")
    points = product(KINKS, repeat=KINKED[name])
    # Below two equal bounds, PyTorch's clamp loses the gradient.
    points = [p for p in points if name != "clamp" or not p[0] < p[1] == p[2]]
    columns = columns_of(points, np.float64)
    tensors = [torch.tensor(column, requires_grad=True) for column in columns]
    result = (getattr(torch, name, None) or getattr(torch.nn.functional, name))(*tensors)
    expected = torch.autograd.grad(result.sum(), tensors)
    for slope, theirs in zip(slopes(getattr(ops, name), *columns), expected, strict=True):
        defined = ~(result.isnan() | theirs.isnan()).numpy()
        np.testing.assert_allclose(slope[defined], theirs.numpy()[defined], 1e-12, 1e-15)


def test_a_clamped_logit_is_flat_beyond_its_bounds():
    (slope,) = slopes(partial(ops.logit, eps=0.25), np.array([-1, 0, 0.25, 0.75, 1]))
    np.testing.assert_allclose(slope, [0, 0, 16 / 3, 16 / 3, 0])


@pytest.mark.parametrize("dtype", FULL_DTYPES)
@pytest.mark.parametrize("name", LIMITS)
def test_slopes_at_the_ends_and_at_zero(name, dtype):
    largest = np.finfo(dtype).max
    x = np.array([-inf, inf, -largest, largest, 0.0, -0.0, -1e-30], dtype)
    columns = [x, np.ones_like(x)][: np.size(SMOOTH[name][1][0])]
    slope, *others = slopes(bound(name), *columns)
    assert slope[:2].tolist() == list(LIMITS[name])
    assert not np.isnan([slope, *others]).any()
    if name in STATED_TWICE:
        curve = curves(bound(name), *columns)[0]
        assert not np.isnan(curve).any()
        # A slope that was built on `abs(x)` would have the derivative 0 at zero.
        np.testing.assert_allclose(curve[-3:], curve[-1], 1e-5, 1e-25)
