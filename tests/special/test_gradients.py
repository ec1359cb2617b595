"""First and second derivatives against mpmath's, with each function called from a user's body."""

import numpy as np
import pytest
from mpmath import mp, mpf

import opsmith
from opsmith import ops
from opsmith.references import special
from support.schemas import entry, write_schema

SMALL = [1e-9, 0.003, 0.4, 0.99, 1.0, 1.01, 1.7, 3.3, 7.1, 14.0, 15.0, 41.5]
LARGE = [*SMALL, 650.0, 1e6]
BOTH_SIDES = [0.0, *SMALL, -1e-9, -0.4, -1.0, -1.7, -41.5]
AROUND_THE_ROOTS = [-3.0, -1.0, -0.3, 0.0, 1e-9, 0.6, 1.0, 2.5]
DEGREES = [-1, 0, 1, 2, 5, 12]
POLYNOMIALS = [
    *(f"{shift}chebyshev_polynomial_{kind}" for shift in ("", "shifted_") for kind in "tuvw"),
    "hermite_polynomial_h",
    "hermite_polynomial_he",
    "laguerre_polynomial_l",
    "legendre_polynomial_p",
]

# By function: its arguments, the values of x, and those of its other argument n.
CASES = {
    **dict.fromkeys(("bessel_j0", "bessel_j1", "i0", "i1"), ("x", BOTH_SIDES, [0])),
    **dict.fromkeys(("spherical_bessel_j0", "airy_ai"), ("x", [*BOTH_SIDES, -1e12], [0])),
    **dict.fromkeys(("i0e", "i1e"), ("x", [*LARGE, -0.4, -41.5], [0])),
    **dict.fromkeys(("bessel_y0", "bessel_y1"), ("x", LARGE, [0])),
    **dict.fromkeys(("modified_bessel_k0", "modified_bessel_k1"), ("x", SMALL, [0])),
    **dict.fromkeys(("scaled_modified_bessel_k0", "scaled_modified_bessel_k1"), ("x", LARGE, [0])),
    **dict.fromkeys(POLYNOMIALS, ("x, n", AROUND_THE_ROOTS, DEGREES)),
    **dict.fromkeys(("gammainc", "gammaincc"), ("n, x", SMALL[1::2], [0.01, 1.0, 2.5, 40.0])),
    "zeta": ("n, x", [-2.25, 0.01, 1.5, 300.0], [2.0, 7.0]),
    "multigammaln": ("x, 3", [-0.3, 1.25, 8.0, 1e6], [0]),
}


@pytest.fixture(scope="module")
def derivatives(tmp_path_factory):
    """Gives the first two derivatives in x. One op holds every function, and is built once."""
    branches = [f'if name == "{f}": return {f}({call})' for f, (call, _, _) in CASES.items()]
    body = "\n".join([*branches, "return x"])
    text = entry("chosen(Tensor x, Tensor n, str name) -> Tensor", body, "float64")
    chosen = opsmith.load(write_schema(tmp_path_factory.mktemp("special"), text)).chosen

    def both(name, x, n=0.0):
        x, n = (np.array(values, np.float64) for values in np.broadcast_arrays(x, n))

        ones = np.ones_like(x)

        def slope(function):
            return lambda x: opsmith.jvp(function, (x,), (ones,))[1]

        first = slope(lambda x: chosen(x, n, name))
        return first(x), slope(first)(x)

    return both


def exact_function(name, n):
    reference = getattr(special, name, mp.sinc)
    return {
        "x": reference,
        "x, n": lambda x: reference(x, mpf(n)),
        "n, x": lambda x: reference(mpf(n), x),
        "x, 3": lambda x: reference(x, 3),
    }[CASES[name][0]]


@pytest.mark.parametrize("name", CASES)
def test_derivatives_are_those_of_mpmath(name, derivatives):
    _, points, others = CASES[name]
    for n in others:
        function = exact_function(name, n)
        for x, first, second in zip(points, *derivatives(name, points, n), strict=True):
            with mp.workprec(256):
                step = mpf(2) ** -70
                before, here, after = (function(x + k * step) for k in (-1, 0, 1))
                slope, bend = (after - before) / (2 * step), (after - 2 * here + before) / step**2
            assert first == pytest.approx(float(slope), rel=5e-14, abs=1e-30), (x, n)
            assert second == pytest.approx(float(bend), rel=2e-11, abs=1e-30), (x, n)


@pytest.mark.parametrize(
    ("name", "n", "first", "second"),
    [
        ("i0e", 0, 0.0, 0.0),
        ("i1e", 0, 0.5, 0.0),
        ("bessel_y0", 0, np.inf, -np.inf),
        ("bessel_y1", 0, np.inf, -np.inf),
        ("modified_bessel_k0", 0, -np.inf, np.inf),
        ("modified_bessel_k1", 0, -np.inf, np.inf),
        ("scaled_modified_bessel_k0", 0, -np.inf, np.inf),
        ("scaled_modified_bessel_k1", 0, -np.inf, np.inf),
        ("gammainc", 0.5, np.inf, -np.inf),
        ("gammainc", 1.0, 1.0, -1.0),
        ("gammainc", 1.5, 0.0, np.inf),
        ("gammainc", 2.0, 0.0, 1.0),
        ("gammaincc", 3.0, 0.0, 0.0),
    ],
)
def test_derivatives_at_zero(name, n, first, second, derivatives):
    found = derivatives(name, [0.0, -0.0], n)
    np.testing.assert_allclose(found, [[first] * 2, [second] * 2], rtol=1e-15)


@pytest.mark.parametrize("name", [name for name in CASES if name not in POLYNOMIALS])
def test_no_derivative_is_nan_where_the_function_has_one(name, derivatives):
    x = [5e-324, 1e-310, 1e-200, 713.0, 715.0, 1e200, 1.7e308, np.inf]
    assert not np.isnan(derivatives(name, x, 2.0)).any()


def test_an_overflowing_polynomial_has_an_infinite_slope(derivatives):
    for name in ("chebyshev_polynomial_u", "hermite_polynomial_h", "legendre_polynomial_p"):
        slopes, _ = derivatives(name, [1e200, -1e200, -1e200], [6, 6, 7])
        np.testing.assert_array_equal(slopes, [np.inf, -np.inf, np.inf])


@pytest.mark.parametrize("op", [ops.gammainc, ops.gammaincc, ops.zeta])
def test_there_is_no_derivative_in_the_first_argument(op):
    x = np.array([2.5])
    with pytest.raises(NotImplementedError):
        opsmith.jvp(op, (x, x), (x, None))
