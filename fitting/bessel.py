"""What the Bessel functions approximate."""

from collections.abc import Callable
from functools import cache

from mpmath import mp, mpc, mpf

from .minimax import round_to
from .pieces import Function, Piece, between, by_octave, piecewise
from .tables import Table, exact

OUTPUT = "bessel_coefficients.py"

# Where `x + 3/2` enters each half of an octave.
GROWING_EDGES = (0, 0.5, 1.5, 2.5, 4.5, 6.5, 10.5, 14.5)


@cache
def hankel(order: mpf, z: mpc) -> mpc:
    """`K(z)` over its leading term, `sqrt(pi / 2z) exp(-z)`. At `-ix` it gives J and Y of x."""
    return mp.hyp2f0(0.5 + order, 0.5 - order, -1 / (2 * z))


def wave_tables(
    name: str, meaning: str, order: Callable[[], mpf], size: Callable[[], mpf]
) -> tuple[Table, Table]:
    """A wave's amplitude, which tends to `size`, and the part of its phase that tends to zero."""
    return (
        by_octave(
            f"{name}_AMPLITUDE",
            f"A in {meaning}",
            lambda x: size() * abs(hankel(order(), -1j * x)),
            (7, 17),
        ),
        by_octave(
            f"{name}_PHASE",
            f"P beside {name}_AMPLITUDE.",
            lambda x: mp.arg(hankel(order(), -1j * x)),
            (7, 17),
        ),
    )


def taylor(name: str, meaning: str, term: Callable[[int], mpf], terms: tuple[int, int]) -> Table:
    return exact(
        name,
        meaning,
        lambda precision: tuple(round_to(term(k), precision) for k in range(terms[precision > 24])),
    )


def regular_term(order: int, k: int) -> mpf:
    return 1 / (2**order * 4**k * mp.factorial(k) * mp.factorial(k + order))


def singular_term(order: int, k: int) -> mpf:
    return regular_term(order, k) * (mp.ln2 + (mp.digamma(k + 1) + mp.digamma(k + order + 1)) / 2)


def scaled_i(order: int) -> Function:
    return lambda x: mp.besseli(order, x) * mp.exp(-x)


def scaled_k(order: int) -> Function:
    return lambda x: mp.sqrt(mp.pi / (2 * x)) * hankel(mpf(order), x)


def scaled_slope(scaled: Callable[[int], Function], order: int, sign: int) -> Function:
    """The derivative of `exp(-x) I(x)` if the sign is 1, and of `exp(x) K(x)` if it is -1."""
    own, other = scaled(order), scaled(1 - order)
    return lambda x: sign * (other(x) - own(x)) - order * own(x) / x


def growing(name: str, what: str, function: Function, power: float, is_odd: bool = False) -> Table:
    first = (lambda x: function(x) / x) if is_odd else function
    last = GROWING_EDGES[-1]
    return piecewise(
        name,
        f"{what}{', over x below 1/2' if is_odd else ''}. "
        f"From {last} it is in v = 4 / x, and over v^{power}.",
        [
            Piece(first, mpf(0), mpf(GROWING_EDGES[1]), centre=0.0),
            *between(function, GROWING_EDGES[1:]),
            Piece(lambda v: function(4 / v) / v**power, mpf(0), 4 / mpf(last)),
        ],
        (9, 17),
    )


def decaying(name: str, what: str, function: Function, power: float) -> Table:
    meaning = f"{what}, times x^{power}, for x >= 1."
    return by_octave(name, meaning, lambda x: function(x) * x**power, (7, 16))


TABLES = (
    taylor("I0_SERIES", "I0(x) = 1 + x^2 P(x^2).", lambda k: regular_term(0, k + 1), (5, 9)),
    taylor("I1_SERIES", "I1(x) = x P(x^2).", lambda k: regular_term(1, k), (5, 9)),
    taylor("K0_SERIES", "K0(x) = P(x^2) - log(x) I0(x).", lambda k: singular_term(0, k), (6, 10)),
    taylor(
        "K1_SERIES",
        "K1(x) = 1 / x - x P(x^2) + log(x) I1(x).",
        lambda k: singular_term(1, k),
        (5, 9),
    ),
    taylor(
        "I1_SLOPE_SERIES", "I1'(x) = P(x^2).", lambda k: (2 * k + 1) * regular_term(1, k), (6, 10)
    ),
    taylor(
        "SPHERICAL_SLOPE_SERIES",
        "The derivative of sin(x) / x is x P(x^2).",
        lambda k: (-1) ** (k + 1) * (2 * k + 2) / mp.factorial(2 * k + 3),
        (6, 10),
    ),
    *wave_tables(
        "ORDER_0",
        "J0(x) + i Y0(x) = A exp(i (x - pi/4 + P)) / sqrt(x), for x >= 1.",
        lambda: mpf(0),
        lambda: mp.sqrt(2 / mp.pi),
    ),
    *wave_tables(
        "ORDER_1",
        "J1(x) + i Y1(x) = A exp(i (x - 3 pi/4 + P)) / sqrt(x), for x >= 1.",
        lambda: mpf(1),
        lambda: mp.sqrt(2 / mp.pi),
    ),
    growing("SCALED_I0", "exp(-x) I0(x)", scaled_i(0), 0.5),
    growing("SCALED_I1", "exp(-x) I1(x)", scaled_i(1), 0.5, is_odd=True),
    growing(
        "SCALED_I0_SLOPE", "The derivative of exp(-x) I0(x)", scaled_slope(scaled_i, 0, 1), 1.5
    ),
    growing(
        "SCALED_I1_SLOPE", "The derivative of exp(-x) I1(x)", scaled_slope(scaled_i, 1, 1), 1.5
    ),
    decaying("SCALED_K0", "exp(x) K0(x)", scaled_k(0), 0.5),
    decaying("SCALED_K1", "exp(x) K1(x)", scaled_k(1), 0.5),
    decaying(
        "SCALED_K0_SLOPE", "The derivative of exp(x) K0(x)", scaled_slope(scaled_k, 0, -1), 1.5
    ),
    decaying(
        "SCALED_K1_SLOPE", "The derivative of exp(x) K1(x)", scaled_slope(scaled_k, 1, -1), 1.5
    ),
)
