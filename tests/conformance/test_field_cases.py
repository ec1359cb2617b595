"""Inputs of the kinds that bug reports against array libraries are about.

Each case holds alone, tiled and strided. Expected values are exact, or come from mpmath here.
"""

from dataclasses import dataclass, field
from fractions import Fraction
from math import inf, nan

import numpy as np
import pytest
from mpmath import mp

from opsmith import ops
from opsmith.codegen.verification import floats
from opsmith.codegen.verification.devices import TorchDevice, laid_out
from support.maths import assert_same_bits

F16, BF16, F32, F64 = "float16", "bfloat16", "float32", "float64"
POLES = [0, -4, -7, -64, -300]
# Odd, so that a case's elements meet every lane, and the tail of a vector.
TILES = 67


@dataclass(frozen=True)
class Case:
    op: str
    dtype: str
    # A list is an array of `dtype`.
    arguments: tuple
    # The values, or what gives one from the arguments at one element.
    expected: object
    # With 0, the sign of a zero counts too.
    ulp: float = 0
    keywords: dict = field(default_factory=dict)
    gives: str | None = None

    def __str__(self):
        return f"{self.op}-{self.dtype}"


def polygamma(n, x):
    """mpmath steps up from a negative x one whole number at a time, so this reflects it."""
    if x > -50:
        return mp.polygamma(n, x)
    cotangent = mp.diff(lambda t: mp.cot(mp.pi * t), x - mp.floor(x), n, h=mp.mpf(2) ** -100)
    return (-1) ** n * mp.polygamma(n, 1 - x) - mp.pi * cotangent


def digamma(x):
    return polygamma(0, x)


def lgamma(x):
    return mp.log(abs(mp.gamma(x)))


def logit(p):
    return mp.log(p / (1 - p))


def remainder(a, b):
    return float(Fraction(float(a)) % Fraction(float(b)))


def at_least_integers(op, expected, dtype, **keywords):
    least = np.iinfo(dtype).min
    wrapped = [least if value is None else value for value in expected]
    return Case(op, dtype, ([-13, least, 13], [4, -1, -4]), wrapped, 0, keywords)


ELEMENTWISE = [
    # Poles, limits and signed zeros.
    *(Case("polygamma", dtype, (1, POLES), [inf] * 5) for dtype in (F32, F64)),
    Case("polygamma", F64, (2, [inf]), [-0.0]),
    Case("polygamma", F32, (5, [inf]), [0.0]),
    Case("digamma", F32, ([0.0, -0.0],), [-inf, inf]),
    Case("digamma", F64, ([-4, -37, -1e10],), [nan] * 3),
    Case("lgamma", F64, ([-inf, inf, -6, 0],), [inf] * 4),
    Case("zeta", F64, ([1.5, 3, 7], [inf] * 3), [0.0] * 3),
    Case("erfcx", F64, ([inf],), [0.0]),
    Case("erfinv", BF16, ([1, -1],), [inf, -inf]),
    Case("sinc", F64, ([inf, -inf],), [0.0, 0.0], 1),
    Case("xlogy", F32, ([0, 0, 0, 3], [0, inf, nan, 0]), [0.0, 0.0, nan, -inf]),
    Case("maximum", F32, ([0.0, -0.0], [-0.0, 0.0]), [0.0, 0.0]),
    Case("minimum", F32, ([0.0, -0.0], [-0.0, 0.0]), [-0.0, -0.0]),
    # NaN that gets lost.
    Case("zeta", F32, ([nan] * 3, [-inf, -3, 0]), [nan] * 3),
    Case("chebyshev_polynomial_u", F64, ([0.75, nan, -2.5], [4] * 3), [-0.6875, nan, 551], 16),
    Case("laguerre_polynomial_l", F64, ([nan], [4]), [nan]),
    Case(
        "laguerre_polynomial_l", F64, ([0.75, -2.5], [4, 4]), lambda x, n: mp.laguerre(n, 0, x), 16
    ),
    Case("clamp", F32, ([nan, 5, -5], -1.0, 2.0), [nan, 2, -1]),
    Case("relu", F32, ([nan, 5, -5],), [nan, 5, 0.0]),
    # Digits lost beside poles and roots, and in tails.
    Case("polygamma", F32, (1, [-3.001, -40.01, -700.125, -9000.25]), polygamma, 4),
    Case("polygamma", F32, (2, [-0.498, -3.5, -6.501, -20.5]), polygamma, 16),
    Case("digamma", F64, ([-800 + 2**-30, -800 - 2**-30, -5 + 2**-45],), digamma, 16),
    Case("digamma", F64, ([-3e-19, -2e-9, -1e-200],), digamma, 16),
    Case("lgamma", F64, ([-1e-170, -1e-300, -1e-315, -4 + 2**-40, -9 - 2**-35],), lgamma, 16),
    Case("erfinv", F64, ([3e-25, -4e-12, 2e-7, 3e-4],), mp.erfinv, 16),
    Case("erfinv", F32, ([1 - 3 * 2**-24, 2**-21 - 1, 0.9995],), mp.erfinv, 4),
    Case("erfinv", BF16, ([0.125, -0.6, 0.99],), mp.erfinv, 1),
    Case("erfcx", F64, ([40, 1e6],), lambda x: mp.exp(x * x) * mp.erfc(x), 16),
    Case("ndtr", F32, ([-4.5, -6, -11],), mp.ncdf, 4),
    Case("log_ndtr", F64, ([-60, -8, 6],), lambda x: mp.log(mp.ncdf(x)), 4),
    Case("bessel_j1", F64, ([5e4, 4e9, 3e14],), mp.j1, 32),
    Case("bessel_j0", F64, ([5.25, 6.5, 10, 13],), mp.j0, 16),
    Case(
        "gammainc",
        F32,
        ([6e4, 3e5], [6e4, 300_200]),
        lambda a, x: 1 - mp.gammainc(a, x, regularized=True),
        16,
    ),
    Case("logit", F64, ([0.500000003, 0.4999993, 0.5003],), logit, 16),
    Case("logit", F32, ([0.5001, 0.4997, 0.503],), logit, 4),
    Case("logit", F32, ([0.9], 0.75), lambda x, eps: logit(1 - eps), 4),
    Case("expit", F32, ([-89.5, -95, -101],), mp.sigmoid, 4),
    # An intermediate that overflows on the way to a result that does not.
    Case("polygamma", F32, (40, [9, 16, 45]), polygamma, 4),
    Case("polygamma", F64, (180, [30, 70, 250]), polygamma, 4),
    Case("polygamma", F16, (9, [1.5, 2, 4]), polygamma, 1),
    Case("polygamma", F16, (3, [0.09778]), [inf]),
    Case("polygamma", F16, (3, [0.0979, 0.098, 0.0985]), polygamma, 1),
    Case("i0", F32, ([89.25, -91.5],), lambda x: mp.besseli(0, x), 4),
    Case("i1", F64, ([711, -712.5],), lambda x: mp.besseli(1, x), 16),
    Case("cosh", F64, ([710.1],), mp.cosh, 2),
    Case("acosh", F32, ([3e25, 2e38],), mp.acosh, 2),
    Case("remainder", F64, ([-7e305], [3e-7]), remainder),
    Case("remainder", F32, ([2.5, -4, 3e15], [inf, -inf, 7]), [2.5, -4, 0.0]),
    # The least integer, which has no negative.
    *(at_least_integers("floor_divide", [-4, None, -4], dtype) for dtype in ("int32", "int64")),
    *(
        at_least_integers("div", [-3, None, -3], t, rounding_mode="trunc")
        for t in ("int32", "int64")
    ),
    *(at_least_integers("fmod", [-1, 0, 1], dtype) for dtype in ("int32", "int64")),
    at_least_integers("remainder", [3, 0, -3], "int64"),
    Case("gcd", "int16", ([-(2**15)] * 4, [6, 12, 1000, 7]), [2, 4, 8, 1]),
    # Casts.
    Case(
        "to",
        F32,
        ([65519, 65520, -70000, 2**-25, 1.5 * 2**-25], F16),
        [65504, inf, -inf, 0.0, 2**-24],
        gives=F16,
    ),
    Case("to", F32, ([2.9, -2.9, 0.5, 7.5], "int16"), [2, -2, 0, 7], gives="int16"),
]


def logsumexp(row):
    return mp.log(mp.fsum(map(mp.exp, row)))


def variance(row):
    mean = mp.fsum(row) / len(row)
    return mp.fsum((x - mean) ** 2 for x in row) / (len(row) - 1)


def softmax(row):
    return [mp.exp(x - logsumexp(row)) for x in row]


# The first argument is one row, and the op is also given the dim that it lies along.
ROWS = [
    Case("logsumexp", F32, ([-inf] * 3,), -inf),
    *(Case("logsumexp", F32, (row,), inf) for row in ([inf, 2, -inf], [inf, inf, 1])),
    Case("logsumexp", F32, ([-inf, 2, -inf],), 2),
    Case("logsumexp", F32, ([nan, inf, 0],), nan),
    *(Case("logsumexp", F64, (row,), logsumexp, 8) for row in ([0, -45, -50], [-25, 0, -28])),
    Case("log_softmax", F32, ([24, 2, 1],), lambda row: [x - logsumexp(row) for x in row], 4),
    *(Case("softmax", F32, (row,), softmax, 4) for row in ([-inf] * 65 + [1, 2], [0, 1, 2])),
    *(Case("softmax", F32, (row,), [nan] * 3) for row in ([-inf] * 3, [1, inf, 2])),
    *(
        Case("vector_norm", F32, (row, 2), mp.norm, 4)
        for row in ([3e25, -4e25], [5e-28, 1.2e-27], [4096] + [1] * 600)
    ),
    Case("mean", F32, ([2e38, 2.5e38, 3.25e38],), lambda row: mp.fsum(row) / 3, 4),
    *(
        Case("std", F32, ([size, 3 * size, 8 * size],), lambda row: mp.sqrt(variance(row)), 4)
        for size in (1e27, 1e-27)
    ),
    Case("var", F32, ([3e6 + 0.25, 3e6 + 1, 3e6 + 2.5, 3e6 - 0.75],), variance, 4),
    Case("sum", F16, ([2048] + [1] * 100,), 2148),
]


def through_numpy(op, *arguments, **keywords):
    return np.asarray(getattr(ops, op)(*arguments, **keywords))


def through_pytorch(op, *arguments, **keywords):
    device = TorchDevice("cpu")
    own = [device.adopt(item) if isinstance(item, np.ndarray) else item for item in arguments]
    return device.fetch(getattr(ops, op)(*own, **keywords))


each_library = pytest.mark.parametrize("call", [through_numpy, through_pytorch])


def strided(array):
    return laid_out(array, order=range(array.ndim)[::-1], steps=[3] * array.ndim, offset=1)


def layouts(array):
    """With how many copies each holds, along its first dim."""
    tiled = np.concatenate([array] * TILES)
    return [(1, array.copy()), (1, strided(array)), (TILES, tiled), (TILES, strided(tiled))]


def assert_holds(case, actual, expected):
    assert actual.dtype.name == (case.gives or case.dtype)
    assert actual.size == len(expected)
    if case.ulp == 0:
        assert_same_bits(actual.ravel(), np.array(expected, actual.dtype))
        return
    form = floats.format_of(actual.dtype)
    pairs = zip(floats.as_list(actual), expected, strict=True)
    assert max(floats.ulps(found, exact, form) for found, exact in set(pairs)) <= case.ulp


@each_library
@pytest.mark.parametrize("case", ELEMENTWISE, ids=str)
def test_elementwise(case, call):
    given = [
        np.array(item, case.dtype) if isinstance(item, list) else item for item in case.arguments
    ]
    arrays = {k: item for k, item in enumerate(given) if isinstance(item, np.ndarray)}

    def with_arrays(replacements):
        return [*(dict(enumerate(given)) | dict(zip(arrays, replacements, strict=True))).values()]

    expected, columns = case.expected, [*map(floats.as_list, arrays.values())]
    if callable(expected):
        with mp.workprec(300):
            expected = [
                expected(*with_arrays(map(mp.mpf, at))) for at in zip(*columns, strict=True)
            ]
    for place, value in enumerate(expected):
        alone = [array[place : place + 1].copy() for array in arrays.values()]
        assert_holds(case, call(case.op, *with_arrays(alone), **case.keywords), [value])
    for forms in zip(*map(layouts, arrays.values()), strict=True):
        copies, laid = zip(*forms, strict=True)
        assert_holds(case, call(case.op, *with_arrays(laid), **case.keywords), expected * copies[0])


@each_library
@pytest.mark.parametrize("case", ROWS, ids=str)
def test_rows(case, call):
    row, *others = case.arguments
    rows, expected = np.array([row], case.dtype), case.expected
    if callable(expected):
        with mp.workprec(300):
            expected = expected([*map(mp.mpf, floats.as_list(rows))])
    expected = expected if isinstance(expected, list) else [expected]
    for copies, array in layouts(rows):
        assert_holds(case, call(case.op, array, *others, dim=1), expected * copies)
        assert_holds(case, call(case.op, array.T.copy(), *others, dim=0).T, expected * copies)


def test_integers_take_pytorchs_default_float():
    actual = through_pytorch("digamma", np.array([1, 4, 90], np.int32))
    assert_holds(Case("digamma", F32, (), None, 4), actual, [*map(mp.digamma, (1, 4, 90))])


@each_library
@pytest.mark.parametrize(
    ("labels", "given", "classes", "dtype"),
    [
        *((np.array([[2, 0], [3, 3]]), 5, 5, dtype) for dtype in ("uint8", F32, BF16)),
        (np.array([3, 0, 2], np.uint8), 4, 4, "int64"),
        (np.array([255, 1], np.uint8), -1, 256, "uint8"),
        (np.array([2], np.int8), 260, 260, "uint8"),
        (np.zeros((2, 0), np.int64), 3, 3, "int64"),
        (np.array(2), -1, 3, "int64"),
    ],
)
def test_one_hot(labels, given, classes, dtype, call):
    for _, array in layouts(labels) if labels.ndim else [(1, labels)]:
        keywords = {} if dtype == "int64" else {"dtype": dtype}
        expected = np.eye(classes)[array].astype(dtype)
        np.testing.assert_array_equal(
            call("one_hot", array, given, **keywords), expected, strict=True
        )


@each_library
@pytest.mark.parametrize(("shape", "dims"), [((2, 0, 3), (2, 1, 0)), ((4, 1, 1), (0, 2, 1))])
def test_permute_copy_of_sizes_zero_and_one(shape, dims, call):
    for _, array in layouts(np.arange(np.prod(shape), dtype=np.int32).reshape(shape)):
        actual = call("permute_copy", array, dims)
        np.testing.assert_array_equal(actual, array.transpose(dims), strict=True)
        assert not actual.size or actual.strides == (4, 4, 4)


def test_empty_permuted_of_sizes_zero_and_one():
    assert ops.empty_permuted((3, 0, 4), (2, 0, 1), dtype=F32).shape == (3, 0, 4)
    array = ops.empty_permuted((2, 1, 3, 1), (0, 2, 3, 1), dtype=F32)
    assert (array.shape, array.strides) == ((2, 1, 3, 1), (12, 4, 4, 4))


@each_library
def test_an_empty_dim_that_is_not_reduced(call):
    assert call("amax", np.zeros((3, 0), F32), [0]).shape == (0,)


@each_library
@pytest.mark.parametrize(
    ("op", "arguments"),
    [
        *(("one_hot", (np.array(labels), 3)) for labels in ([0, -2], [1, 3])),
        ("one_hot", (np.array([1.25, 2], F32), 3)),
        ("one_hot", (np.array([0]), 0)),
        ("one_hot", (np.arange(4), 2**62)),
        ("one_hot", (np.array([2**63 - 1]), -1)),
        *(("empty_permuted", ((2, 3, 4), layout)) for layout in ((0, 2, 2), (1, 0))),
        ("empty_permuted", ((2, 3), (-1, 0))),
        ("empty_permuted", ((-2, -3), (1, 0))),
        ("empty_permuted", ((2**31, 2**31), (1, 0))),
        ("empty_permuted", ((2**33, 0, 2**33), (1, 0, 2))),
        *(("permute_copy", (np.ones((2, 3), np.int32), dims)) for dims in ((1, -1), (-3, 0))),
        ("amax", (np.zeros((2, 0), F32), [1])),
    ],
)
def test_bad_calls_raise(op, arguments, call):
    first, *others = arguments
    for _, laid in layouts(first) if isinstance(first, np.ndarray) else [(1, first)]:
        with pytest.raises((TypeError, ValueError, IndexError, MemoryError), match=op):
            call(op, laid, *others)
