"""Limits, signs and the ends of domains."""

import numpy as np
import pytest
from numpy import inf, nan

from opsmith import ops
from support.maths import FLOAT_DTYPES, FULL_DTYPES, assert_same_bits

POINTS = [0.0, -0.0, inf, -inf, nan]
# At each of POINTS. The functions with a pole at zero are NaN below it.
LIMITS = {
    "bessel_j0": [1, 1, 0, 0, nan],
    "bessel_j1": [0.0, -0.0, 0.0, -0.0, nan],
    "spherical_bessel_j0": [1, 1, 0, 0, nan],
    "i0": [1, 1, inf, inf, nan],
    "i1": [0.0, -0.0, inf, -inf, nan],
    "i0e": [1, 1, 0, 0, nan],
    "i1e": [0.0, -0.0, 0.0, -0.0, nan],
    "airy_ai": [0.3550280538878172, 0.3550280538878172, 0, 0, nan],
    **{f"bessel_y{n}": [-inf, -inf, 0, nan, nan] for n in (0, 1)},
    **{
        f"{s}modified_bessel_k{n}": [inf, inf, 0, nan, nan] for s in ("", "scaled_") for n in (0, 1)
    },
}
# By family: the value at 1 of degree 7, and the sign of the leading coefficient of an odd degree.
POLYNOMIALS = {
    **{f"{s}chebyshev_polynomial_{k}": (1, 1) for s in ("", "shifted_") for k in "tv"},
    **{f"{s}chebyshev_polynomial_u": (8, 1) for s in ("", "shifted_")},
    **{f"{s}chebyshev_polynomial_w": (15, 1) for s in ("", "shifted_")},
    "hermite_polynomial_h": (464, 1),
    "hermite_polynomial_he": (-20, 1),
    "laguerre_polynomial_l": (-17 / 420, -1),
    "legendre_polynomial_p": (1, 1),
}


def assert_rows(op, dtype, rows):
    """Each row holds the arguments and then the result."""
    *arguments, expected = np.array(rows, np.float64).astype(dtype).T
    assert_same_bits(op(*arguments), expected)


@pytest.mark.parametrize("dtype", FLOAT_DTYPES)
@pytest.mark.parametrize("name", LIMITS)
def test_limits(name, dtype):
    below = [(x, nan) for x in (-1e-4, -3) if np.isinf(LIMITS[name][0])]
    assert_rows(getattr(ops, name), dtype, [*zip(POINTS, LIMITS[name], strict=True), *below])


@pytest.mark.parametrize("dtype", FULL_DTYPES)
@pytest.mark.parametrize("name", POLYNOMIALS)
def test_degrees(name, dtype):
    at_one, sign = POLYNOMIALS[name]
    rows = [
        *((x, n, 1) for x in (0.3, inf, nan) for n in (0, 0.9, -0.9)),
        *((x, n, 0) for x in (0.3, inf, nan) for n in (-1, -1e30, -inf)),
        *((0.3, n, nan) for n in (nan, inf, 1e30, 2**47)),
        *((1, n, at_one) for n in (7, 7.9)),
        *((x, n, inf) for x in (inf, -inf, 1e30) for n in (12, 200)),
        *((x, n, sign * x) for x in (inf, -inf) for n in (1, 3, 201)),
        (nan, 1, nan),
        (nan, 201, nan),
    ]
    assert_rows(getattr(ops, name), dtype, rows)


def test_what_is_known_of_any_degree():
    rows = [(1, 1e30, 1), (-1, 2**40 + 1, -1), (1.5, 1e300, inf), (-1.5, 2**40 + 1, -inf)]
    assert_rows(ops.chebyshev_polynomial_t, np.float64, rows)
    assert_rows(ops.legendre_polynomial_p, np.float64, [(-1, 2**20 - 1, -1), (-0.0, 1, -0.0)])


@pytest.mark.parametrize("dtype", FULL_DTYPES)
def test_the_ends_of_the_incomplete_gamma_functions(dtype):
    largest = np.finfo(dtype).max
    rows = [
        *((a, x, nan) for a, x in [(0, 0), (inf, inf), (-1, 1), (1, -1), (nan, 0), (inf, nan)]),
        *((a, x, 1) for a, x in [(0, 1e-30), (-0.0, 1), (3, inf), (largest, inf), (1, largest)]),
        *((a, x, 0) for a, x in [(1e-30, 0), (1, -0.0), (inf, 3), (largest, largest / 2)]),
        (largest, largest, 0.5),
    ]
    assert_rows(ops.gammainc, dtype, rows)
    assert_rows(ops.gammaincc, dtype, [(a, x, 1 - p) for a, x, p in rows])


@pytest.mark.parametrize("dtype", FULL_DTYPES)
def test_the_ends_of_zeta(dtype):
    rows = [
        *((s, q, nan) for s, q in [(0.5, 2), (2.5, -0.5), (nan, 0), (1, nan), (-inf, 2)]),
        *((s, q, inf) for s, q in [(1, 2), (2, 0), (2.5, -3), (2, -inf), (inf, 0.5), (inf, -0.5)]),
        *((s, q, 0) for s, q in [(2, inf), (inf, 1.5), (inf, inf), (1e30, 2)]),
        (inf, 1, 1),
    ]
    assert_rows(ops.zeta, dtype, rows)


def test_the_ends_of_multigammaln():
    rows = [(1, inf), (0.5, inf), (-7.5, inf), (-1e308, inf), (inf, inf), (-inf, inf), (nan, nan)]
    assert_rows(lambda x: ops.multigammaln(x, 3), np.float64, rows)
    for p in (0, -1, 2**40):
        with pytest.raises(ValueError, match="multigammaln"):
            ops.multigammaln(np.ones(1), p)
