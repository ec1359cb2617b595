"""The ops whose results are exact, against Python's integers and fractions, and against NumPy."""

import math
import operator
from fractions import Fraction
from itertools import product
from math import inf, nan

import ml_dtypes
import numpy as np
import pytest

from opsmith import ops
from support.maths import FLOAT_DTYPES, FULL_DTYPES, HALF_DTYPES, assert_same_bits, sample

INTEGER_DTYPES = (np.uint8, np.int8, np.int16, np.int32, np.int64)
ALL_DTYPES = (np.bool_, *INTEGER_DTYPES, *FLOAT_DTYPES)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def edges(dtype):
    if dtype is np.bool_:
        return np.array([False, True])
    if dtype in INTEGER_DTYPES:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = {low, low + 1, high - 1, high, high // 3, -84, -13, *range(-3, 5), 7, 12, 63}
        return np.array(sorted(value for value in values if low <= value <= high), dtype)
    limits = ml_dtypes.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.tiny, 0.1, 0.5, 1, 1.5, 2.5, 7, limits.max, inf]
    return np.array([nan, *map(float, sizes), *(-float(size) for size in sizes)]).astype(dtype)


def pairs(dtype, count=0):
    """Every pair of edges, and random pairs after them."""
    grids = (grid.ravel() for grid in np.meshgrid(edges(dtype), edges(dtype)))
    return [np.concatenate([x, sample(dtype, count, seed)]) for seed, x in enumerate(grids)]


def wrapped(values, dtype):
    return np.array([value % 2**64 for value in values], np.uint64).astype(dtype)


def whole_power(x, n):
    return pow(x, n, 2**64) if n >= 0 else x ** (n % 2) if abs(x) == 1 else 0


DIVISIONS = {
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "trunc_divide": lambda a, b: int(Fraction(a, b)),
    "fmod": lambda a, b: a - b * int(Fraction(a, b)),
}
ON_INTEGERS = DIVISIONS | {"gcd": math.gcd, "pow": whole_power}


@pytest.mark.parametrize("dtype", INTEGER_DTYPES)
@pytest.mark.parametrize("name", ON_INTEGERS)
def test_integers_wrap_and_never_trap(name, dtype):
    a, b = pairs(dtype, 300)
    if name in DIVISIONS:
        a, b = a[b != 0], b[b != 0]
    expected = wrapped(map(ON_INTEGERS[name], a.tolist(), b.tolist()), dtype)
    np.testing.assert_array_equal(getattr(ops, name)(a, b), expected, strict=True)


@pytest.mark.parametrize("dtype", INTEGER_DTYPES)
def test_the_least_common_multiple_where_it_fits(dtype):
    a, b = pairs(dtype)
    exact = np.array([*map(math.lcm, a.tolist(), b.tolist())], object)
    fits = exact <= np.iinfo(dtype).max
    assert ops.lcm(a, b)[fits].tolist() == exact[fits].tolist()


@pytest.mark.parametrize("name", DIVISIONS)
def test_an_integer_divided_by_zero_raises(name):
    with pytest.raises(ZeroDivisionError, match=name):
        getattr(ops, name)(np.arange(100), np.arange(100) - 70)


@pytest.mark.parametrize("dtype", FLOAT_DTYPES)
def test_float_remainders_are_exact_for_any_quotient(dtype):
    a, b = pairs(dtype, 20_000)
    wide = a.astype(np.float64), b.astype(np.float64)
    rest = np.fmod(*wide)
    assert_same_bits(ops.fmod(a, b), rest.astype(dtype))
    # NumPy gives a zero the divisor's sign, and PyTorch the dividend's.
    floored = np.where(rest == 0, rest, np.remainder(*wide))
    assert_same_bits(ops.remainder(a, b), floored.astype(dtype))


@pytest.mark.parametrize("dtype", FULL_DTYPES)
def test_a_float_quotient_is_floored_before_it_is_rounded(dtype):
    rng = np.random.default_rng(0)
    b = rng.standard_normal(2000).astype(dtype)
    a = b * np.round(rng.standard_normal(2000) * 10 ** rng.uniform(0, 6, 2000)).astype(dtype)
    exact = [Fraction(x) // Fraction(y) for x, y in zip(a.tolist(), b.tolist(), strict=True)]
    assert ops.floor_divide(a, b).tolist() == exact
    assert (np.floor(a / b) != exact).any()
    a, b = pairs(dtype)
    small = ~(abs(a / b) > 2**20) | (b == 0) | np.isinf(a)
    assert_same_bits(ops.floor_divide(a, b)[small], (a // b)[small])


def test_each_rounding_mode():
    a, b = np.array([7, -7], np.int32), np.array([2, 2], np.int32)
    assert ops.div(a, b).tolist() == ops.div(a, b, rounding_mode=None).tolist() == [3.5, -3.5]
    for x, (mode, expected) in product((a, a + 0.0), {"trunc": [3, -3], "floor": [3, -4]}.items()):
        result = ops.div(x, 2, rounding_mode=mode, out=np.empty_like(x))
        assert result.tolist() == expected
    with pytest.raises(ValueError, match="rounding_mode"):
        ops.div(a, b, rounding_mode="ceil")


COMPARISONS = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}


@pytest.mark.parametrize("dtype", ALL_DTYPES)
def test_predicates(dtype):
    a, b = pairs(dtype)
    for name, compare in COMPARISONS.items():
        assert getattr(ops, name)(a, b).tolist() == [*map(compare, a.tolist(), b.tolist())], name
    for name in ("logical_and", "logical_or", "logical_xor"):
        expected = getattr(np, name)(a != 0, b != 0)
        np.testing.assert_array_equal(getattr(ops, name)(a, b), expected, name, strict=True)
    for name in ("logical_not", "isnan", "isinf"):
        expected = getattr(np, name)(a.astype(np.float64))
        np.testing.assert_array_equal(getattr(ops, name)(a), expected, name, strict=True)


@pytest.mark.parametrize("dtype", FLOAT_DTYPES)
def test_an_element_equals_the_number_that_it_was_made_from(dtype):
    x = np.array([0.1]).astype(dtype)
    assert (ops.eq(x, 0.1), ops.lt(x, 0.1), ops.gt(x, 0.1)) == (True, False, False)


@pytest.mark.parametrize("dtype", (np.bool_, *INTEGER_DTYPES))
def test_bit_operations(dtype):
    a, b = pairs(dtype)
    np.testing.assert_array_equal(ops.bitwise_not(a), ~a, strict=True)
    for name in ("bitwise_and", "bitwise_or", "bitwise_xor", "maximum", "minimum"):
        expected = getattr(np, name)(a, b)
        np.testing.assert_array_equal(getattr(ops, name)(a, b), expected, name, strict=True)


@pytest.mark.parametrize("dtype", (*INTEGER_DTYPES, *FLOAT_DTYPES))
def test_signs_and_whole_numbers(dtype):
    x = np.concatenate([edges(dtype), sample(dtype, 2000)])
    rounding = {name: getattr(np, name) for name in ("floor", "ceil", "trunc", "round")}
    for name, function in (rounding | {"neg": np.negative, "abs": np.abs}).items():
        np.testing.assert_array_equal(getattr(ops, name)(x).dtype, x.dtype)
        expected = x if name in rounding and dtype in INTEGER_DTYPES else function(x)
        assert_same_bits(getattr(ops, name)(x), expected)
    assert_same_bits(ops.sign(x), ((x > 0).astype(int) - (x < 0)).astype(dtype))
    assert_same_bits(ops.relu(x), np.where(x < 0, dtype(0), x))


@pytest.mark.parametrize("dtype", FULL_DTYPES)
def test_rounding_to_decimals(dtype):
    x = (np.random.default_rng(0).standard_normal(2000) * 300).astype(dtype)
    for decimals in (-2, -1, 1, 3):
        assert_same_bits(ops.round(x, decimals=decimals), np.round(x, decimals))
    x = np.array([nan, inf, -0.0, -1.25, np.finfo(dtype).max], dtype)
    for decimals in (5, 400, 2**63 - 1):
        assert_same_bits(ops.round(x, decimals=decimals), x)
    for decimals in (-400, -(2**63)):
        assert_same_bits(
            ops.round(x, decimals=decimals), np.array([nan, inf, -0.0, -0.0, 0], dtype)
        )
    with pytest.raises(ValueError, match="decimals"):
        ops.round(np.arange(3), decimals=-1)


@pytest.mark.parametrize("dtype", FLOAT_DTYPES)
def test_the_next_float(dtype):
    a, b = pairs(dtype, 2000)
    if dtype in HALF_DTYPES:
        every = np.arange(2**16, dtype=np.uint16).view(dtype)
        a = np.concatenate([a, every, every])
        b = np.concatenate([b, np.repeat([-inf, inf], 2**16).astype(dtype)])
    assert_same_bits(ops.nextafter(a, b), np.where(a == b, b, np.nextafter(a, b)))


@pytest.mark.parametrize("dtype", FLOAT_DTYPES)
def test_extremes_order_the_zeros_and_clamp_keeps_them(dtype):
    zeros = np.array([0.0, -0.0], dtype)
    assert_same_bits(ops.maximum(zeros, zeros[::-1]), zeros[[0, 0]])
    assert_same_bits(ops.minimum(zeros, zeros[::-1]), zeros[[1, 1]])
    assert_same_bits(ops.clamp(zeros, zeros[::-1], zeros[::-1]), zeros)
    a, b = pairs(dtype)
    larger, smaller = np.maximum(a, b).astype(float), np.minimum(a, b).astype(float)
    for result in (ops.maximum(a, b), ops.clamp(a, b), ops.clamp(a, b, inf)):
        np.testing.assert_array_equal(result.astype(float), larger)
    for result in (ops.minimum(a, b), ops.clamp(a, max=b)):
        np.testing.assert_array_equal(result.astype(float), smaller)


def test_the_bounds_of_a_clamp():
    x = np.array([-5, 0, 5], np.int8)
    assert ops.clamp(x, 2, 1).tolist() == [1, 1, 1]
    assert ops.clamp(x, -0.5).tolist() == [-0.5, 0, 5]
    assert ops.hardtanh(x).tolist() == [-1, 0, 1]
    with pytest.raises(ValueError, match="min is not None"):
        ops.clamp(x)
    with pytest.raises(ValueError, match="min_val <= max_val"):
        ops.hardtanh(x, 2, 1)


@pytest.mark.parametrize("dtype", FLOAT_DTYPES)
def test_replacing_what_is_not_finite(dtype):
    x, largest = np.array([nan, inf, -inf, 2], dtype), float(ml_dtypes.finfo(dtype).max)
    assert ops.nan_to_num(x).tolist() == [0, largest, -largest, 2]
    assert ops.nan_to_num(x, 1, neginf=-3).tolist() == [1, largest, -3, 2]


@pytest.mark.parametrize("dtype", FULL_DTYPES)
def test_interpolation_is_exact_at_the_ends(dtype):
    a, b = (x[np.isfinite(x)][:1000] for x in (sample(dtype, 2000, 0), sample(dtype, 2000, 1)))
    np.testing.assert_array_equal(ops.lerp(a, b, 0), a)
    np.testing.assert_array_equal(ops.lerp(a, b, 1), b)
    np.testing.assert_array_equal(ops.lerp(a, a, 0.3), a)
    largest = np.finfo(dtype).max
    assert ops.lerp(np.array([-largest]), largest, 0.75) == largest / 2
    assert ops.lerp(np.array([1, inf], dtype), inf, 0.75).tolist() == [inf, inf]


@pytest.mark.parametrize("dtype", FULL_DTYPES)
def test_powers_and_logarithms_that_can_be_exact_are(dtype):
    limits = np.finfo(dtype)
    cases = [(b, n, b**n) for b in range(2, 500) for n in range(40) if b**n < 2**limits.nmant]
    base, exponent, power = np.array(cases, dtype).T
    assert_same_bits(ops.pow(base, exponent), power)
    assert_same_bits(ops.pow(-base, exponent), np.where(exponent % 2, -power, power))
    assert_same_bits(ops.pow(base * base, exponent / 2), power)
    assert_same_bits(ops.log10(power[base == 10]), exponent[base == 10])
    doublings = np.arange(limits.minexp - limits.nmant, limits.maxexp)
    whole, twos = doublings.astype(dtype), np.ldexp(dtype(1), doublings)
    assert_same_bits(ops.exp2(whole), twos)
    assert_same_bits(ops.pow(2, whole), twos)
    assert_same_bits(ops.log2(twos), whole)


@pytest.mark.parametrize("dtype", FULL_DTYPES)
@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("pow", np.float_power),
        ("atan2", np.arctan2),
        ("hypot", np.hypot),
        ("logaddexp", np.logaddexp),
        ("copysign", np.copysign),
    ],
)
def test_special_pairs_follow_c(name, function, dtype):
    values = np.concatenate([edges(dtype), np.array([0.25, -0.25, 2, -2, 3, -3, 2**24 - 1], dtype)])
    a, b = (grid.ravel() for grid in np.meshgrid(values, values))
    result = getattr(ops, name)(a, b)
    expected = function(a.astype(np.longdouble), b.astype(np.longdouble)).astype(dtype)
    limits = np.finfo(dtype)
    slack = limits.eps if name == "logaddexp" else limits.smallest_subnormal
    np.testing.assert_allclose(result, expected, 2 * limits.eps, slack)
    assert (np.signbit(result) == np.signbit(expected))[~np.isnan(expected)].all()
