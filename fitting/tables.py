"""The kinds of entry in a file of coefficients, and how each is written out."""

import math
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from mpmath import mp, mpf

from .minimax import Problem, fit, round_to

PRECISIONS = {"float32": 24, "float64": 53}
WORKING_PRECISION = 256
LINE_LENGTH = 100

Value = float | tuple["Value", ...]


@dataclass(frozen=True)
class Column:
    """An entry's value for one dtype, with the relative error that it adds if it is a fit."""

    value: Value
    error: float | None = None


Recipe = Callable[[int], Column]
"""Computes a column, given the dtype's precision in bits."""


@dataclass(frozen=True)
class Table:
    """One named constant. With no float64 recipe it serves float32 arithmetic only."""

    name: str
    meaning: str
    float32: Recipe
    float64: Recipe | None = None

    def render(self) -> str:
        with mp.workprec(WORKING_PRECISION):
            columns = {
                dtype: recipe(PRECISIONS[dtype])
                for dtype, recipe in (("float32", self.float32), ("float64", self.float64))
                if recipe
            }
        errors = [f"2^{math.log2(c.error):.1f}" for c in columns.values() if c.error]
        lines = textwrap.wrap(
            self.meaning, LINE_LENGTH, initial_indent="# ", subsequent_indent="# "
        )
        if errors:
            lines.append(f"# Error: {', '.join(errors)}.")
        if self.float64:
            lines.append(f"{self.name} = by_dtype(")
            for dtype, column in columns.items():
                lines += _wrap(f"    {dtype}={column.value},", indent=8)
            lines.append(")")
        else:
            lines += _wrap(f"{self.name} = {columns['float32'].value}", indent=4)
        return "\n".join(lines) + "\n"


def _wrap(code: str, indent: int) -> list[str]:
    return textwrap.wrap(code, LINE_LENGTH, subsequent_indent=" " * indent, break_on_hyphens=False)


def exact(name: str, meaning: str, compute: Callable[[int], Value]) -> Table:
    """A constant that `compute` gives for each precision."""

    def recipe(precision: int) -> Column:
        return Column(compute(precision))

    return Table(name, meaning, recipe, recipe)


def constant(name: str, meaning: str, value: Callable[[], mpf], words: int = 1) -> Table:
    """A number, rounded, or else as a sum of several floats from the largest down."""

    def compute(precision: int) -> Value:
        parts: list[float] = []
        for _ in range(words):
            parts.append(round_to(value() - mp.fsum(parts), precision))
        return tuple(parts) if words > 1 else parts[0]

    return exact(name, meaning, compute)


def polynomial(problem: Callable[[int], Problem], terms: int) -> Recipe:
    def recipe(precision: int) -> Column:
        result = fit(problem(precision), precision, terms)
        return Column(result.numerator, result.error)

    return recipe


def rational(problem: Callable[[int], Problem], numerator: int, denominator: int) -> Recipe:
    """A pair of polynomials of these degrees."""

    def recipe(precision: int) -> Column:
        result = fit(problem(precision), precision, numerator + 1, denominator)
        return Column((result.numerator, result.denominator), result.error)

    return recipe


def render(family: str, tables: Iterable[Table]) -> str:
    header = (
        f'"""Written by `python -m fitting {family}`: do not edit.\n\n'
        "Polynomials run from the constant term up, and a rational function is a numerator and a\n"
        "denominator. An error is relative to the kernel's result, in exact arithmetic.\n"
        '"""\n\nfrom .primitives import by_dtype\n\n# fmt: off\n'
    )
    return "\n".join([header, *(table.render() for table in tables)])
