"""A number as the second operand has a loop of its own, which must change no bit."""

import numpy as np
import pytest

from opsmith import ops
from support import exact

# Long enough for whole vectors of any width, and a tail.
COUNT = 2500


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16", "int32", "int64"])
def test_integers_divide_as_in_python(dtype):
    x, limits = (
        exact.awkward_values(np.dtype(dtype), COUNT, np.random.default_rng(0)),
        np.iinfo(dtype),
    )
    # By size, so that some vectors hold only short numbers.
    x = x[np.argsort(np.abs(x.astype(float)))]
    for divisor in {
        1,
        2,
        7,
        100,
        limits.max // 3,
        limits.max,
        limits.min or 3,
        limits.min and -1,
    } - {0}:
        wholes, rests = zip(*(divmod(item, divisor) for item in x.tolist()), strict=True)
        wrapped = np.array([whole % 2**64 for whole in wholes], np.uint64).astype(dtype)
        np.testing.assert_array_equal(ops.floor_divide(x, divisor), wrapped)
        np.testing.assert_array_equal(ops.remainder(x, divisor), np.array(rests, dtype))
    with pytest.raises(ZeroDivisionError):
        ops.remainder(x, 0)


@pytest.mark.parametrize("dtype", ["int32", "float16", "float32", "float64"])
@pytest.mark.parametrize("name", ["pow", "xlogy", "maximum", "lt", "add"])
def test_a_number_acts_as_an_array_of_it(name, dtype):
    op, x = (
        getattr(ops, name),
        exact.awkward_values(np.dtype(dtype), COUNT, np.random.default_rng(0)),
    )
    others = [] if dtype == "int32" else [0.5, -0.25, 1.75, -0.0, np.inf, np.nan]
    for number in (0, 1, 2, 3, -1, -2, 40, *others):
        exact.assert_same_values(op(x, number), op(x, np.full(COUNT, number, dtype)), number)
