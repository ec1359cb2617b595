"""The ways in which a primitive's exact result on floats can be stated.

`opsmith test` carries them out in high precision. A function that takes `mp` is given mpmath's
context, so that the generator itself never imports it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol


class Inexact(Protocol):
    """An operand's magnitude, and how far from it a kernel's operand may be."""

    @property
    def size(self) -> float: ...
    @property
    def error(self) -> float: ...


@dataclass(frozen=True)
class Rounded:
    """The true value, rounded once."""

    # From `mp` and finite operands. None where the result is not finite.
    exact: Callable[..., Any]
    # On NumPy floats, where an operand or the result is zero or not finite. Others are given as ±1.
    special: Callable[..., float]
    # From the result's magnitude and `Inexact` operands, to what their errors amount to.
    spread: Callable[..., float]


@dataclass(frozen=True)
class Whole:
    """A whole number beside the operand, with its sign."""

    # From `mp` and a finite operand.
    exact: Callable[[Any, Any], Any]


@dataclass(frozen=True)
class Signed:
    """The operand, with a sign that depends only on its own."""

    is_negative: Callable[[bool], bool]


@dataclass(frozen=True)
class Chosen:
    """The first of two operands if it is preferred, and else the second."""

    prefers: Callable[[Any, Any], Any]


Meaning = Rounded | Whole | Signed | Chosen


def sum_spread(size: float, a: Inexact, b: Inexact) -> float:
    return a.error + b.error


def product_spread(size: float, a: Inexact, b: Inexact) -> float:
    return (a.error and a.error * (b.size + b.error)) + (b.error and b.error * a.size)


def quotient_spread(size: float, a: Inexact, b: Inexact) -> float:
    return (a.error + size * b.error) / (b.size - b.error) if b.size > b.error else math.inf


def root_spread(size: float, a: Inexact) -> float:
    return a.error / (size + math.sqrt(a.size - a.error)) if a.size >= a.error else math.inf
