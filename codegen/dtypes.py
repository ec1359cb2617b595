"""The element types of arrays, and the types of values in bodies."""

from __future__ import annotations

import ctypes
import enum
import struct
from dataclasses import dataclass
from typing import NamedTuple


class Kind(enum.Enum):
    BOOL = enum.auto()
    INTEGER = enum.auto()
    FLOAT = enum.auto()
    # Bits that a body may move but not look at.
    OPAQUE = enum.auto()


class FloatFormat(NamedTuple):
    fraction_bits: int
    least_normal_exponent: int
    largest: float


@dataclass(frozen=True, eq=False, repr=False)
class DType:
    name: str
    kind: Kind
    size: int
    cpp: str
    signed: bool = True
    float_format: FloatFormat | None = None

    def __repr__(self) -> str:
        return self.name

    @property
    def is_narrow(self) -> bool:
        """Whether it is a float that is only stored, and computes in float32."""
        return self.kind is Kind.FLOAT and self.size < FLOAT32.size

    @property
    def compute(self) -> DType:
        """The type that a body sees in place of this one."""
        return FLOAT32 if self.is_narrow else self

    @property
    def float_type(self) -> DType:
        """The float that a kernel of this dtype falls back on."""
        if self.kind is Kind.FLOAT:
            return self.compute
        return FLOAT32 if self.size < FLOAT32.size else FLOAT64

    @property
    def values(self) -> range:
        """All values of an integer type."""
        count = 1 << 8 * self.size
        return range(-count // 2, count // 2) if self.signed else range(count)

    def represent(self, number: float) -> float:
        """`number` cast to this compute type, exactly as a kernel would cast it."""
        if self.kind is Kind.BOOL:
            return bool(number)
        if self.kind is Kind.FLOAT:
            if isinstance(number, int) and self is FLOAT32:
                number = _rounded_to_odd(number)
            return ctypes.c_float(number).value if self is FLOAT32 else float(number)
        least, stop = self.values.start, self.values.stop
        if isinstance(number, float):
            return 0 if number != number else int(min(max(number, least), stop - 1))
        return (number - least) % (stop - least) + least

    def to_bytes(self, number: float) -> bytes:
        return struct.pack(self._format, number)

    def from_bytes(self, raw: bytes) -> float:
        number: float = struct.unpack(self._format, raw)[0]
        return number

    @property
    def _format(self) -> str:
        letters = "  fd" if self.kind is Kind.FLOAT else "bhiq" if self.signed else "BHIQ"
        return "<" + letters[SIZES.index(self.size)]


def _rounded_to_odd(number: int) -> int:
    """Fits a double, and rounds to a narrower float as `number` does."""
    dropped = max(0, abs(number).bit_length() - 52)
    return (number >> dropped | bool(number % (1 << dropped))) << dropped


def _integer(size: int, *, signed: bool) -> DType:
    name = f"{'' if signed else 'u'}int{8 * size}"
    return DType(name, Kind.INTEGER, size, f"{name}_t", signed)


def _float(name: str, size: int, cpp: str, fraction_bits: int, largest: float = 0) -> DType:
    """`largest` is for a format that gives its top exponent to numbers, unlike IEEE's."""
    bias = (1 << 8 * size - fraction_bits - 2) - 1
    largest = largest or (2 - 2.0**-fraction_bits) * 2.0**bias
    return DType(name, Kind.FLOAT, size, cpp, True, FloatFormat(fraction_bits, 1 - bias, largest))


SIZES = (1, 2, 4, 8)
SIGNED = {size: _integer(size, signed=True) for size in SIZES}
UNSIGNED = {size: _integer(size, signed=False) for size in SIZES}
OPAQUE = {n: DType(f"bits{8 * n}", Kind.OPAQUE, n, SIGNED[n].cpp) for n in SIZES}

BOOL = DType("bool", Kind.BOOL, 1, "bool")
INT32, INT64 = SIGNED[4], SIGNED[8]
FLOAT16 = _float("float16", 2, "float16", fraction_bits=10)
BFLOAT16 = _float("bfloat16", 2, "bfloat16", fraction_bits=7)
FLOAT32 = _float("float32", 4, "float", fraction_bits=23)
FLOAT64 = _float("float64", 8, "double", fraction_bits=52)
FLOAT8S = (
    _float("float8_e4m3fn", 1, "float8_e4m3fn", fraction_bits=3, largest=448.0),
    _float("float8_e5m2", 1, "float8_e5m2", fraction_bits=2),
)

INTEGERS = (UNSIGNED[1], *SIGNED.values())
FLOATS = (FLOAT16, BFLOAT16, FLOAT32, FLOAT64)
# In the order of opsmith_dtype.
ARRAY_DTYPES = (BOOL, *INTEGERS, *FLOATS, *FLOAT8S)
BODY_DTYPES = {dtype.name: dtype for dtype in (*ARRAY_DTYPES, *UNSIGNED.values())}

GROUPS = {
    "all": (BOOL, *INTEGERS, *FLOATS),
    "numeric": (*INTEGERS, *FLOATS),
    "floating": FLOATS,
    "integral": INTEGERS,
    "float8": FLOAT8S,
}
# A schema may also use PyTorch's older names, as in `ScalarType dtype=long`.
SCHEMA_DTYPES = {dtype.name: dtype for dtype in ARRAY_DTYPES} | {
    "short": SIGNED[2],
    "int": INT32,
    "long": INT64,
    "half": FLOAT16,
    "float": FLOAT32,
    "double": FLOAT64,
}
