"""Each maths op meets the bound in its schema entry."""

import math

import numpy as np
import pytest
from mpmath import mp
from scipy import special

from benchmarks.accuracy.records import read_records
from benchmarks.accuracy.search import columns_at, is_swept
from opsmith.codegen.verification import floats, sampling
from opsmith.codegen.verification.pointwise import float_dtypes
from support.maths import (
    FLOAT_DTYPES,
    FULL_DTYPES,
    HALF_DTYPES,
    VARIANTS,
    Function,
    around,
    assert_accurate,
    assert_same_bits,
    assert_within_bound,
    sample,
)

RECORDS = read_records()
LN2 = math.log(2)
DIGAMMA_ROOT = 1.4616321449683623
EXP_EDGES = [87, 708, 105, 746, *(k * LN2 for k in (0.5, 1.5, 24, 25, 53, 54))]
EXP_EDGES += [k * LN2 for k in (126, 128, 149, 150, 1022, 1024, 1074, 1075)]
ANGLE_EDGES = [2**20, 2**44, *(k * math.pi / 4 for k in range(1, 10))]
GAMMA_EDGES = [0.25, 0.5, 1, 1.5, 2, 3, 5, 6, 100.5, 2**23, 2**30, 2**52, 2**60]

# Roots, poles, and the places where a kernel changes its formula. Each is taken with both signs.
EDGES = {
    "exp": EXP_EDGES,
    "expm1": EXP_EDGES,
    "sigmoid": EXP_EDGES,
    "tanh": [10, 20, *(k * LN2 / 2 for k in (1, 2, 3, 4, 24, 25, 53, 54))],
    "log": [0.75, 1, 1.5, 3],
    "log1p": [0.25, 0.5, 0.625, 1, 2, 2**24, 2**30, 2**53, 2**60],
    "rsqrt": [0.75, 1, 1.5, 2, 3, 4],
    "sin": ANGLE_EDGES,
    "cos": ANGLE_EDGES,
    "lgamma": [*GAMMA_EDGES, 2.4570247382208006, 4.085e36, 2.5599833278516383e305],
    "digamma": [*GAMMA_EDGES, 0.5040830082644554, *(DIGAMMA_ROOT + d for d in (-0.5, 0, 1))],
    "trigamma": [*GAMMA_EDGES, 2**-64, 2**-512],
    "polygamma": [0.5, 1, 2 / math.e, 5 / math.e, 20.5, 2**23, 2**63, 2**74, 2**511, 2**537],
}

SCIPY = {
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "sigmoid": special.expit,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "lgamma": special.gammaln,
    "digamma": special.digamma,
    "trigamma": lambda x: special.polygamma(1, x),
    "polygamma": special.polygamma,
}

FUNCTIONS = [
    Function(name, order) for name in EDGES for order in ((2, 5) if name == "polygamma" else [None])
]

each_variant = pytest.mark.parametrize("variant", VARIANTS, ids=str)
each_function = pytest.mark.parametrize("function", FUNCTIONS, ids=str)
each_full_dtype = pytest.mark.parametrize("dtype", FULL_DTYPES)


@each_variant
def test_a_sample_against_the_reference(variant):
    random = np.random.default_rng(1)
    columns = sampling.sample_together(random, variant.dtypes(np.float64), 100, variant.domains)
    (errors,) = variant.ulps_from_exact(columns)
    assert np.mean(np.isnan(errors)) < 0.9, "the reference seldom has a value"
    assert_within_bound(variant, columns, errors, np.float64)


@pytest.mark.parametrize("variant", [v for v in VARIANTS if str(v) in RECORDS], ids=str)
def test_the_worst_inputs_on_record(variant):
    for dtype, worst in RECORDS[str(variant)].worst.items():
        columns = columns_at(variant, dtype, worst.at)
        if dtype == "float64":
            assert_accurate(variant, *columns)
        else:
            assert_within_bound(variant, columns, variant.ulps_from_float64(*columns), dtype)


@each_variant
def test_narrower_dtypes_against_float64(variant):
    for dtype in (dtype for dtype in float_dtypes(variant.subject) if dtype != "float64"):
        takes_all = dtype != "float32" and is_swept(variant)
        columns = [sampling.every_value(dtype)] if takes_all else variant.sample(dtype, 50_000, 1)
        assert_within_bound(variant, columns, variant.ulps_from_float64(*columns), dtype)


@each_function
@each_full_dtype
def test_edges_against_mpmath(function, dtype):
    info = np.finfo(dtype)
    centres = [*EDGES[function.name], info.smallest_subnormal, info.smallest_normal, info.max]
    x = around([*centres, *(-centre for centre in centres)], dtype, steps=(0, 1, 2, 1000))
    assert_accurate(function.variant, x)


@each_function
@pytest.mark.parametrize("dtype", [*HALF_DTYPES, np.float32])
def test_against_scipy(function, dtype):
    x = sample(dtype, 20_000, seed=1)
    wide, variant = floats.widen(x), function.variant
    # SciPy's zeta takes a step for each whole number between x and zero.
    x = x[np.isfinite(wide) & ((wide > -5000) | ("gamma" not in function.name))]
    with np.errstate(all="ignore"):
        expected = SCIPY[function.name](*variant.fixed.values(), floats.widen(x))
    errors = floats.ulps_from_wide(variant(x), expected, variant.error_scale(x))
    assert_within_bound(variant, [x], errors)


@pytest.mark.parametrize("dtype", FLOAT_DTYPES)
def test_sqrt_is_exactly_rounded(dtype):
    x = sample(dtype, 200_000)
    with np.errstate(invalid="ignore"):
        assert_same_bits(Function("sqrt")(x), np.sqrt(floats.widen(x)).astype(dtype))


def nearest_to_quadrants(dtype):
    """In each binade, a float that is as near to a multiple of pi/2 as floats of that size get."""
    info = np.finfo(dtype)
    for exponent in range(-info.nmant, info.maxexp - info.nmant):
        with mp.workprec(1400):
            # The denominators of this number's continued fraction are the significands sought.
            rest, before, significand = mp.frac(mp.ldexp(2 / mp.pi, exponent)), 0, 1
            while (following := int(1 / rest) * significand + before) < 2 ** (info.nmant + 1):
                rest, before, significand = mp.frac(1 / rest), significand, following
        yield math.ldexp(significand, exponent)


@each_full_dtype
def test_angles_that_cancel_most(dtype):
    x = np.array(list(nearest_to_quadrants(dtype)), dtype)
    assert min(np.abs(Function("sin")(x[x > 1])).min(), np.abs(Function("cos")(x)).min()) < 1e-8
    for function in (Function("sin"), Function("cos")):
        assert_accurate(function.variant, x)


@each_full_dtype
@pytest.mark.parametrize("order", [3, 4, 7, 10, 16, 33, 40, 64, 65, 180])
def test_polygamma_over_its_finite_range(order, dtype):
    function, rng = Function("polygamma", order), np.random.default_rng(order)
    # The leading term, n! / x^(n + 1), spans the dtype's range and a little more.
    logs = rng.uniform(-1.3, 1.1, 40) * math.log(np.finfo(dtype).max)
    x = np.exp((math.lgamma(order + 1) - logs) / (order + 1))
    x = np.concatenate([x, rng.uniform(0, 2 * order, 20), rng.uniform(-30, 0, 10)]).astype(dtype)
    assert_accurate(function.variant, x)


@pytest.mark.parametrize(
    ("dtype", "order"),
    [(np.float32, 1001), (np.float32, 10**6), (np.float64, 10**6 + 1), (np.float64, 10**14)],
)
def test_polygamma_of_huge_order(order, dtype):
    function = Function("polygamma", order)
    x = (order / math.e + np.linspace(-25, 25, 41)).astype(dtype)
    with mp.workprec(200):
        # Here each term is a fifteenth of the one before.
        sums = [mp.fsum((mp.mpf(v) + k) ** -(order + 1) for k in range(30)) for v in x.tolist()]
        exact = np.array([float(-((-1) ** order) * mp.factorial(order) * s) for s in sums])
    errors = np.abs(function(x) - exact) / floats.spacing(np.abs(exact), dtype)
    assert_within_bound(function.variant, [x], errors)


def test_the_measure_sees_a_planted_error():
    variant, x = Function("exp").variant, np.array([0.0, 0.0, 0.0, 100.0], np.float32)
    actual = np.array([1, 1 + 3 * 2.0**-23, np.nan, np.inf], np.float32)
    assert variant.ulps_from_exact([x], actual)[0].tolist() == [0, 3, np.inf, 0]
    wide = np.exp(x.astype(np.float64))
    assert floats.ulps_from_wide(actual, wide).tolist() == [0, 3, np.inf, 0]
