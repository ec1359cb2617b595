"""What the tests of the maths ops share."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

from benchmarks.accuracy.search import is_swept, worst_of
from opsmith.codegen.verification import sampling
from opsmith.codegen.verification.floats import bits_of
from opsmith.codegen.verification.pointwise import Variant, is_measurable, variants
from opsmith.codegen.verification.subjects import built_in_schema

HALF_DTYPES = (np.float16, ml_dtypes.bfloat16)
FULL_DTYPES = (np.float32, np.float64)
FLOAT_DTYPES = (*HALF_DTYPES, *FULL_DTYPES)

BUILT_IN = built_in_schema()
# Every pointwise op that names a reference, for each setting of its other arguments.
VARIANTS = [v for s in BUILT_IN.subjects.values() if is_measurable(s) for v in variants(s)]


@dataclass(frozen=True)
class Function:
    """A built-in op as a function of one array. polygamma's has a fixed order."""

    name: str
    order: int | None = None

    def __str__(self):
        return self.name if self.order is None else f"{self.name}({self.order})"

    @property
    def variant(self):
        fixed = {} if self.order is None else {"n": self.order}
        return Variant(BUILT_IN.chosen([self.name])[0], fixed)

    def __call__(self, x):
        return self.variant(x)

    def bound(self, dtype):
        return self.variant.bound(dtype)

    def exact(self, x):
        return self.variant.exact(x)


FUNCTIONS = [
    *(Function(v.subject.entry.signature.name) for v in VARIANTS if is_swept(v) and not v.fixed),
    *(Function("polygamma", order) for order in (2, 5)),
]


def sample(dtype, count, seed=0):
    return sampling.sample(np.random.default_rng(seed), dtype, count)


def assert_within_bound(variant, columns, errors, dtype=None):
    worst, bound = worst_of(columns, errors), variant.bound(dtype or columns[0].dtype)
    assert worst.ulp <= bound, f"{variant} of {worst.at} is {worst.ulp:.3g} ULP off"


def assert_accurate(variant, *columns):
    """Against its reference."""
    assert_within_bound(variant, columns, *variant.ulps_from_exact(list(columns)))


def assert_same_bits(actual, expected):
    np.testing.assert_array_equal(bits_of(actual), bits_of(expected), strict=True)


def around(centres, dtype, steps=(0, 1, 2, 3, 17, 1000)):
    """The floats that are these numbers of steps to either side of each centre."""
    signed = f"i{np.dtype(dtype).itemsize}"
    offsets = np.unique([*steps, *(-step for step in steps)]).astype(signed)
    with np.errstate(over="ignore"):
        bits = np.array([float(centre) for centre in centres]).astype(dtype).view(signed)
    return (bits[:, None] + offsets).ravel().view(dtype)
