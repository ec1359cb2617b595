"""Float formats, and the measure of error in units in the last place (ULP)."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from mpmath import mp, mpf
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
# An mpf. Zeros, infinities and NaN may be Python's floats, since mpmath's zero has no sign.
Exact: TypeAlias = Any


@dataclass(frozen=True)
class Format:
    epsilon: float
    smallest_normal: float
    largest: float
    # The power of two that follows the largest float, as which infinity counts.
    beyond: mpf

    def spacing(self, size: float) -> float:
        """The gap between floats of this size."""
        size = min(max(size, self.smallest_normal), self.largest)
        return math.ldexp(self.epsilon, math.frexp(size)[1] - 1)


@functools.cache
def format_of(dtype: Any) -> Format:
    info = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    largest = float(info.max)
    beyond = mp.ldexp(1, math.frexp(largest)[1])
    return Format(float(info.eps), float(info.smallest_normal), largest, beyond)


def is_floating(dtype: DTypeLike) -> bool:
    return np.dtype(dtype).kind not in "biu"


def widen(x: Array) -> Array:
    """To float64, with no warning about signalling NaNs."""
    with np.errstate(invalid="ignore"):
        return np.asarray(x).astype(np.float64)


def as_list(x: Array) -> list[Any]:
    """Its elements in C order, as Python's numbers."""
    elements: list[Any] = (widen(x) if is_floating(x.dtype) else x).ravel().tolist()
    return elements


def view_at(array: Array, index: tuple[int, ...]) -> Array:
    """`array[index]`, which stays an array even if it has no dims."""
    key: Any = (*index, ...)
    view: Array = array[key]
    return view


def bits_of(x: Array) -> Array:
    """Of each element, with every NaN made alike."""
    with np.errstate(invalid="ignore"):
        alike = np.where(x != x, x.dtype.type(np.nan), x) if is_floating(x.dtype) else x
    return alike.view(f"u{x.itemsize}")


def bound_in(dtype: Any, declared: float) -> float:
    """A narrow result is a float32 one rounded again, which hides most of its error."""
    if np.dtype(dtype).itemsize >= 4 or declared == 0:
        return declared
    shrunk = declared * format_of(np.float32).epsilon / format_of(dtype).epsilon
    return max(min(declared, 1.0), 0.5 + shrunk)


def ulps(actual: float, exact: Exact, form: Format, scale: float = 0.0) -> float:
    """Counted against `scale` where that is larger than the exact result. NaN must meet NaN."""
    if actual != actual or exact != exact:
        return 0.0 if actual != actual and exact != exact else math.inf
    if math.isinf(actual) and abs(exact) >= form.beyond:
        return 0.0 if (actual > 0) == (exact > 0) else math.inf
    found = math.copysign(1, actual) * form.beyond if math.isinf(actual) else actual
    wanted = max(-form.beyond, min(exact, form.beyond))
    return float(abs(mp.fsub(found, wanted)) / form.spacing(max(size_of(exact, form), scale)))


def size_of(exact: Exact, form: Format) -> float:
    """Rounded down, so that a value just below a power of two keeps its own, finer spacing."""
    if not abs(exact) < form.largest:
        return form.largest
    return abs(float(mp.fadd(exact, 0, prec=53, rounding="d")))


def spacing(size: Array, dtype: Any) -> Array:
    """The gap between floats of `dtype` at these float64 sizes."""
    form = format_of(dtype)
    size = np.clip(size, form.smallest_normal, form.largest)
    gap: Array = (size.view(np.int64) & (0x7FF << 52)).view(np.float64) * form.epsilon
    return gap


def ulps_from_wide(actual: Array, wide: Array, scale: Array | float = 0.0) -> Array:
    """As `ulps`, for whole arrays of float32 or narrower results against float64 ones."""
    beyond = float(format_of(actual.dtype).beyond)
    with np.errstate(all="ignore"):
        gaps = spacing(np.fmax(np.abs(wide), scale), actual.dtype)
        found = np.clip(widen(actual), -beyond, beyond)
        errors: Array = np.abs(found - np.clip(wide, -beyond, beyond)) / gaps
    unordered = np.isnan(errors)
    errors[unordered] = np.where(np.isnan(found[unordered]) & np.isnan(wide[unordered]), 0, np.inf)
    return errors
