"""Tables of polynomials, one for each piece of an interval, as kernels/pieces.py evaluates them.

Over a short piece, interpolation at Chebyshev's points is within a bit of the minimax fit, and
takes a twentieth of the samples.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from mpmath import mp, mpf

from .minimax import round_to
from .tables import Column, Recipe, Table

SAMPLE_PRECISION = 96
CENTRES_TRIED = 32
OCTAVE_EDGES = (1, 2, 4, 8, mp.inf)

Function = Callable[[mpf], mpf]


@dataclass(frozen=True)
class Piece:
    function: Function
    low: mpf
    high: mpf
    # None lets the fit choose one.
    centre: float | None = None


def sampled(function: Function) -> Function:
    """mpmath's special functions are slow, so each sample is taken once, with few spare bits."""

    @cache
    def sample(x: mpf) -> mpf:
        with mp.workprec(SAMPLE_PRECISION):
            return function(x)

    return sample


def between(function: Function, edges: Sequence[float]) -> list[Piece]:
    return [Piece(function, mpf(low), mpf(high)) for low, high in pairwise(edges)]


def _interpolate(function: Function, piece: Piece, terms: int) -> list[mpf]:
    """By Newton's divided differences. The coefficients run from the highest power down."""
    shares = (mp.sinpi(mpf(2 * k + 1) / (4 * terms)) ** 2 for k in range(terms))
    nodes = [piece.low + share * (piece.high - piece.low) for share in shares]
    steps = [function(node) for node in nodes]
    for span in range(1, terms):
        for k in range(terms - 1, span - 1, -1):
            steps[k] = (steps[k] - steps[k - 1]) / (nodes[k] - nodes[k - span])
    fitted: list[mpf] = []
    for node, step in zip(nodes[::-1], steps[::-1], strict=True):
        fitted = [a - node * b for a, b in zip([*fitted, step], [0, *fitted], strict=True)]
    return fitted


def _centre(piece: Piece, fitted: list[mpf], precision: int) -> float:
    """A point near the middle where the value is nearly a float, so that it loses nothing."""

    def rounding(point: float) -> mpf:
        value = mp.polyval(fitted, point)
        return abs(round_to(value, precision) - value)

    middle, step = (piece.low + piece.high) / 2, (piece.high - piece.low) / (8 * CENTRES_TRIED)
    offsets = range(-CENTRES_TRIED // 2, CENTRES_TRIED // 2)
    return min((round_to(middle + k * step, 12) for k in offsets), key=rounding)


def _about(centre: float, fitted: list[mpf]) -> list[mpf]:
    """The same polynomial in `x - centre`. Both run from the highest power down."""
    shifted = list(fitted)
    for end in range(len(shifted), 1, -1):
        for k in range(1, end):
            shifted[k] += centre * shifted[k - 1]
    return shifted


def _fit(piece: Piece, precision: int, terms: int) -> tuple[list[float], float]:
    """The centre, followed by the coefficients, and the error beside the piece's largest value."""
    function = sampled(piece.function)
    fitted = _interpolate(function, piece, terms)
    centre = _centre(piece, fitted, precision) if piece.centre is None else piece.centre
    rounded = [round_to(c, precision) for c in _about(centre, fitted)]
    # The error peaks at the ends, where a function may be only a limit.
    points = [piece.low + share * (piece.high - piece.low) for share in (1e-4, 0.5, 1 - 1e-4)]
    error = max(abs(mp.polyval(rounded, x - centre) - function(x)) for x in points)
    return [centre, *rounded], float(error / max(abs(function(x)) for x in points))


def piecewise(name: str, meaning: str, pieces: Sequence[Piece], terms: tuple[int, int]) -> Table:
    """`terms` is the length of each polynomial, in float32 and in float64."""

    def recipe(count: int) -> Recipe:
        def column(precision: int) -> Column:
            fits, errors = zip(*(_fit(piece, precision, count) for piece in pieces), strict=True)
            return Column(tuple(zip(*fits, strict=True)), max(errors))

        return column

    return Table(name, meaning, *map(recipe, terms))


def by_octave(name: str, meaning: str, function: Function, terms: tuple[int, int]) -> Table:
    """A function of `x >= 1` that has a limit at infinity, by polynomials in `1 / x`."""
    edges = [1 / mpf(edge) for edge in OCTAVE_EDGES]
    return piecewise(name, meaning, between(lambda v: function(1 / v), edges), terms)
