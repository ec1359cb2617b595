"""Accuracy where a random sample seldom lands: at seams, roots, far out, and at high degrees."""

import numpy as np
import pytest
from mpmath import mp, mpf
from scipy import special

from opsmith import ops
from opsmith.codegen.verification.floats import format_of, ulps
from opsmith.codegen.verification.pointwise import Variant
from support.maths import BUILT_IN, FULL_DTYPES, around, assert_accurate, assert_within_bound

pytestmark = pytest.mark.parametrize("dtype", FULL_DTYPES)

OCTAVES = [1, 2, 4, 8]
I_PIECES = [0.5, 1.5, 2.5, 4.5, 6.5, 10.5, 14.5, 91.9, 713.98]
AIRY_PIECES = [2 / 3, 1.32, *((1.5 * z) ** (2 / 3) for z in OCTAVES[1:])]
SEAMS = {
    **{f"bessel_{kind}{n}": [*OCTAVES, 2**20, 2**44] for kind in "jy" for n in (0, 1)},
    **dict.fromkeys(("i0", "i1", "i0e", "i1e"), I_PIECES),
    **{f"{s}modified_bessel_k{n}": [*OCTAVES, 100, 740] for s in ("", "scaled_") for n in (0, 1)},
    "airy_ai": [*AIRY_PIECES, *(-x for x in AIRY_PIECES), 28, 106, -(2**12), -(2**29)],
}


def variant(name, **fixed):
    return Variant(BUILT_IN.chosen([name])[0], fixed)


def check(name, dtype, *columns, **fixed):
    columns = [np.array(column, dtype).ravel() for column in np.broadcast_arrays(*columns)]
    assert_accurate(variant(name, **fixed), *columns)


@pytest.mark.parametrize("name", SEAMS)
def test_where_two_forms_meet(name, dtype):
    check(name, dtype, around(SEAMS[name], dtype, steps=(0, 1)))


def test_the_roots_of_waves(dtype):
    for n in (0, 1):
        check(f"bessel_j{n}", dtype, around(special.jn_zeros(n, 5), dtype, steps=(0, 1000)))
        check(f"bessel_y{n}", dtype, around(special.yn_zeros(n, 5), dtype, steps=(0, 1000)))
    check("airy_ai", dtype, around(special.ai_zeros(5)[0], dtype, steps=(0, 1000)))


def test_the_phase_of_airys_wave_at_every_scale(dtype):
    info = np.finfo(dtype)
    exponents = np.arange(12, info.maxexp, 1 if dtype == np.float32 else 7)
    sizes = np.ldexp(np.random.default_rng(0).uniform(0.5, 1, len(exponents)), exponents)
    # Beside a power of four, the digits of the root are sparse.
    squares = around([2.0**100, 2.0 ** (info.maxexp - 2)], dtype, steps=(0, 1))
    check("airy_ai", dtype, -np.concatenate([sizes, squares, [info.max]]))


def orders_and_points(rng, count):
    """Mostly within a few deviations of the mean, where the three methods meet."""
    a = np.exp(rng.uniform(np.log(1e-3), np.log(400), count))
    near = abs(a + 3 * np.sqrt(a + 0.1) * rng.standard_normal(count))
    return a, np.where(rng.random(count) < 0.7, near, (a + 1) * np.exp(rng.uniform(-4, 3, count)))


@pytest.mark.parametrize("name", ["gammainc", "gammaincc"])
def test_incomplete_gamma_functions(name, dtype):
    function, rng = variant(name), np.random.default_rng(0)
    if dtype == np.float32:
        columns = [column.astype(dtype) for column in orders_and_points(rng, 200_000)]
        assert_within_bound(function, columns, function.ulps_from_float64(*columns))
    else:
        check(name, dtype, *orders_and_points(rng, 300))
    seams = np.array([1e-30, 0.3, 0.9999, 1, 2.3, 8.999, 9, 19.999, 20])[:, None]
    check(name, dtype, seams, [1e-40, 0.4999, 0.5, 1.9999, 2, 8.7, 19.7, 95])
    huge = np.array([1e4, 1e7, 1e13, 1e30])[:, None]
    check(name, dtype, huge, huge + np.sqrt(huge) * [-12, -2.9, 0, 2.8, 12])


def test_zeta_near_its_poles_and_where_it_underflows(dtype):
    info = np.finfo(dtype)
    check("zeta", dtype, np.array([[1 + info.eps], [1.01]]), [info.smallest_normal, 1, info.max])
    check("zeta", dtype, np.array([[2], [3], [51]]), [-1e-30, -0.5, -1.4999, -7.001, -1e6 - 0.25])
    check("zeta", dtype, np.array([[1e6], [1e6 + 1]]), [-5e-5, 1 - 5e-5, 1, 1 + 5e-5])
    check("zeta", dtype, 20, float(info.smallest_subnormal) ** (-1 / 19) * np.linspace(0.5, 1, 20))


def test_multigammaln_beside_a_pole_that_rounding_would_hit(dtype):
    check("multigammaln", dtype, [1e-30, -1e-30, 0.5 + np.finfo(dtype).eps], p=5)
    check("multigammaln", dtype, [500.0, 1e9, 1e17], p=1000)


@pytest.mark.parametrize(
    ("name", "points"),
    [
        ("hermite_polynomial_h", [0, 1e-44, 5e-324, 0.3, -7, 30, -1e30]),
        ("hermite_polynomial_he", [0, 1e-44, 5e-324, 0.3, -7, 60, -1e30]),
        ("laguerre_polynomial_l", [0, 1e-12, -0.5, -1000.1, 3, 170, 1400, 2000, -1e30]),
        ("legendre_polynomial_p", [0, 1e-44, 5e-324, 0.3, -0.99999, 1, -1, 1.001, -3, -1e30]),
    ],
)
def test_long_recurrences_and_those_that_overflow(name, points, dtype):
    check(name, dtype, points, np.array([[3], [31], [128], [129], [270], [401], [1500]]))


@pytest.mark.parametrize("degree", [1024, 1025, 2**24 - 1, 2**46 - 2**22])
def test_chebyshev_polynomials_of_high_degree(degree, dtype):
    forms = {
        "t": lambda angle: mp.cos(degree * angle),
        "u": lambda angle: mp.sin((degree + 1) * angle) / mp.sin(angle),
        "v": lambda angle: mp.cos((degree + 0.5) * angle) / mp.cos(angle / 2),
        "w": lambda angle: mp.sin((degree + 0.5) * angle) / mp.sin(angle / 2),
    }
    x = np.array([1e-15, 1e-9, 0.3, 0.70710678, 1 - np.finfo(dtype).epsneg], dtype)
    for kind, form in forms.items():
        for shift in ("", "shifted_"):
            found = getattr(ops, f"{shift}chebyshev_polynomial_{kind}")(x, degree)
            with mp.workprec(200):
                for point, value in zip(map(mpf, x.tolist()), found.tolist(), strict=True):
                    exact = form(mp.acos(2 * point - 1 if shift else point))
                    assert ulps(value, exact, format_of(dtype)) <= 4, (kind, shift, point)


def test_polynomials_reach_the_largest_float(dtype):
    largest = np.finfo(dtype).max
    check("chebyshev_polynomial_t", dtype, [largest, -np.sqrt(largest / 2.1), 1e30], [[1], [2]])
    check("chebyshev_polynomial_t", dtype, np.cosh((np.log(largest) + 0.6) / 2048), 2048)
    check("laguerre_polynomial_l", dtype, [largest, -np.sqrt(largest) * 1.4], [[1], [2]])
