"""Errors in ULPs, against references computed in NumPy's long double."""

import ml_dtypes
import numpy as np
import pytest

from support.arrays import numpy_dtype
from support.maths import BUILT_IN


def bound(name: str) -> float:
    return BUILT_IN.chosen([name])[0].entry.ulp


def rounded(values, dtype: str) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.asarray(values, np.float64).astype(numpy_dtype(dtype))


def wide(array) -> np.ndarray:
    """With more digits and more range than the array has."""
    array = np.asarray(array)
    if array.dtype == np.float64 and np.finfo(np.longdouble).nmant < 63:
        pytest.skip("this platform's long double is no wider than float64")
    return array.astype(np.float64).astype(np.longdouble)


def ulps(actual, exact, scale=0) -> np.ndarray:
    """Counted against `scale` where that is larger than the exact result."""
    actual, exact = np.asarray(actual), np.asarray(exact, np.longdouble)
    assert actual.shape == exact.shape
    info, found = ml_dtypes.finfo(actual.dtype), wide(actual)
    with np.errstate(all="ignore"):
        size = np.clip(np.fmax(abs(exact), scale), float(info.smallest_normal), float(info.max))
        errors = abs(found - exact) / np.ldexp(np.longdouble(info.eps), np.frexp(size)[1] - 1)
        same = found == wide(rounded(exact, actual.dtype.name))
    errors = np.where(np.isfinite(errors), errors, np.where(same, 0, np.inf))
    return np.where(np.isnan(found) & np.isnan(exact), 0, errors).astype(np.float64)


def assert_within(most: float, actual, exact, scale=0) -> None:
    """A half type is rounded once from float32, so its bound is never more than 1."""
    actual, errors = np.asarray(actual), ulps(actual, exact, scale)
    if errors.size:
        at = np.unravel_index(errors.argmax(), errors.shape)
        assert errors[at] <= (most if actual.itemsize > 2 else min(most, 1)), (
            f"{actual[at]} at {at} of {actual.shape} is {errors[at]:.3g} ULP from "
            f"{np.asarray(exact)[at]}"
        )
