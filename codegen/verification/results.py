"""What testing an op found."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from mpmath import mp

from .floats import as_list, is_floating, widen
from .references import Arguments

# What an op is held to if it names no reference.
BODY, RULES = "its body", "its rules"
_SHOWN_ELEMENTS = 24


@dataclass(frozen=True)
class Example:
    """A call, and perhaps one element of what it gave."""

    arguments: Arguments
    # Such as "out[2, 0]".
    element: str = ""
    actual: Any = None
    expected: Any = None

    def as_json(self) -> dict[str, Any]:
        values = {"element": self.element, "actual": self.actual, "expected": self.expected}
        fields = {"arguments": self.arguments, **(values if self.element else {})}
        return {name: as_json(value) for name, value in fields.items()}

    def call(self) -> str:
        return ", ".join(f"{name}={_shown(value)}" for name, value in self.arguments.items())

    def values(self) -> str:
        expected = self.expected
        wanted = mp.nstr(expected, 19) if isinstance(expected, mp.mpf) else repr(expected)
        return f"{self.element} is {self.actual!r}, but should be {wanted}"


@dataclass(frozen=True)
class Failure:
    backend: str
    message: str
    example: Example | None = None
    # Of several that have one cause, the most severe is kept.
    severity: float = math.inf


@dataclass(frozen=True)
class Worst:
    error: float
    allowed: float
    example: Example


@dataclass
class Gap:
    """Elements that were not held to a bound, for one reason."""

    count: int
    example: Example | None


@dataclass
class DTypeResult:
    compared: int = 0
    calls: int = 0
    worst: Worst | None = None
    # How many elements of gradients were compared.
    gradients: int = 0
    # By cause.
    failures: dict[str, Failure] = field(default_factory=dict)
    # The first input and the error of each element, for plots.
    points: list[tuple[float, float]] = field(default_factory=list)

    def fail(self, cause: str, failure: Failure) -> None:
        if cause not in self.failures or failure.severity > self.failures[cause].severity:
            self.failures[cause] = failure


@dataclass
class OpResult:
    name: str
    ulp: float | None
    # What the values were held to.
    reference: str
    dtypes: dict[str, DTypeResult] = field(default_factory=dict)
    # By what was not tested, and why.
    gaps: dict[str, Gap] = field(default_factory=dict)
    # Why it could not be tested at all.
    obstacle: str = ""

    @property
    def passed(self) -> bool:
        return not self.obstacle and not any(result.failures for result in self.dtypes.values())

    def leave_out(self, what: str, count: int = 0, example: Example | None = None) -> None:
        self.gaps.setdefault(what, Gap(0, example)).count += count


def as_json(value: Any) -> Any:
    """JSON has no NaN or infinity, so those are strings."""
    if isinstance(value, Example):
        return value.as_json()
    if isinstance(value, np.ndarray):
        nested = (widen(value) if is_floating(value.dtype) else value).tolist()
        return {"dtype": value.dtype.name, "shape": value.shape, "values": as_json(nested)}
    if isinstance(value, Mapping):
        return {name: as_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(as_json, value)]
    if isinstance(value, float | mp.mpf):
        return float(value) if math.isfinite(value) else repr(float(value))
    return value


def _shown(value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return repr(value)
    if value.ndim == 0:
        return repr(as_list(value)[0])
    items = [
        f"{x:.9g}" if is_floating(value.dtype) and value.itemsize <= 4 else repr(x)
        for x in as_list(value)[:_SHOWN_ELEMENTS]
    ]
    rest = ", ..." * (value.size > _SHOWN_ELEMENTS)
    return f"{value.dtype.name}{list(value.shape)}({', '.join(items)}{rest})"
