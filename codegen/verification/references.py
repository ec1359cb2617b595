"""Finds and calls the high-precision functions that entries name under `reference:`."""

from __future__ import annotations

import math
import pkgutil
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np
from mpmath import mp, mpc, mpf
from mpmath.libmp import NoConvergence

from ..diagnostics import Location
from ..schema.model import Entry
from ..system import cpu_limit
from .floats import Exact

Function = Callable[..., Any]
Arguments = Mapping[str, Any]

REFERENCE_BITS = 160
# Of processor time, for one element. Some of mpmath's series never end for huge arguments.
ELEMENT_SECONDS = 0.25


class OutOfTime(BaseException):
    """Not an Exception, so that no reference swallows it."""


# How a reference says that it has no value, as mpmath does at a pole.
NO_VALUE = (ValueError, ArithmeticError, NoConvergence, OutOfTime, MemoryError, RecursionError)


def named_function(entry: Entry, name: str) -> Function:
    """Its module may lie beside the schema."""
    declared = entry.signature.text
    folder = str(declared.source.path.resolve().parent)
    offset = declared.source.content.find(name, declared.start)
    where = Location(declared.source, offset, len(name)) if offset >= 0 else declared.locate()
    sys.path.insert(0, folder)
    try:
        function: Function = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise where.error(f"cannot import '{name}': {error}") from None
    finally:
        sys.path.remove(folder)
    if not callable(function):
        raise where.error(f"'{name}' is not a function")
    return function


def call(function: Function, entry: Entry, arguments: Arguments, **more: object) -> Any:
    return bound(function, entry, arguments)(**more)


def bound(function: Function, entry: Entry, arguments: Arguments) -> Function:
    """By position, but for keyword-only arguments. Those that are absent keep their defaults."""
    positional: list[Any] = []
    keywords = {}
    for parameter in entry.parameters:
        if parameter.name in arguments:
            if parameter.keyword_only or len(positional) < parameter.index:
                keywords[parameter.name] = arguments[parameter.name]
            else:
                positional.append(arguments[parameter.name])
    return partial(function, *positional, **keywords)


def time_limit(seconds: float) -> AbstractContextManager[None]:
    return cpu_limit(seconds, OutOfTime)


def exactly(value: object) -> object:
    """What a reference is given in place of a number. Integers stay as they are."""
    return mpf(value) if isinstance(value, float) else value


def as_real(value: Any) -> Exact:
    """What a reference returned. A value with an imaginary part is outside the real domain."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, mpc | complex):
        return math.nan if value.imag else value.real
    return value if isinstance(value, int | float) else +mp.convert(value)


def element_values(function: Function, entry: Entry, arguments: Arguments) -> list[Exact] | None:
    """Each result of a pointwise reference at one element, or None where it has no say."""
    numbers = [value for value in arguments.values() if isinstance(value, float)]
    # What NaN gives is a convention, which comparisons in a reference would settle by accident.
    if any(map(math.isnan, numbers)):
        return None
    try:
        with mp.workprec(max(mp.prec, REFERENCE_BITS)), time_limit(ELEMENT_SECONDS):
            found = call(function, entry, {name: exactly(v) for name, v in arguments.items()})
            found = found if isinstance(found, tuple) else (found,)
            if any(value is None for value in found):
                return None
            values = list(map(as_real, found))
    except NO_VALUE:
        return None
    is_limit = any(map(math.isinf, numbers))
    return None if is_limit and any(value != value for value in values) else values


def has_negative_zero(numbers: Iterable[object]) -> bool:
    """A reference cannot see that sign, so the sign of its result cannot be trusted."""
    return any(isinstance(v, float) and v == 0 > math.copysign(1, v) for v in numbers)
