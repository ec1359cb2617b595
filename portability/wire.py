"""Calls as replay.cpp reads them, and its answers."""

from __future__ import annotations

import ctypes
import enum
import io
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opsmith.codegen.dtypes import ARRAY_DTYPES
from opsmith.codegen.verification.floats import Array, bits_of, is_floating, spacing, widen
from opsmith.overloads import Overload
from opsmith.rules.description import Parameter

_DTYPES = [np.dtype(dtype.name) for dtype in ARRAY_DTYPES]
_Tag = enum.IntEnum("_Tag", "NONE BOOL INT FLOAT INTS STRING TENSOR", start=0)

# Where an array is not as its model.
Comparison = Callable[[Array, Array], Array]


def in_bits(array: Array, model: Array) -> Array:
    """Any NaN is as good as another."""
    return np.asarray(bits_of(array) != bits_of(model))


def in_leading_digits(array: Array, model: Array) -> Array:
    """For sums in another order, of terms that are of about the results' size, or near 1."""
    if not is_floating(model.dtype):
        return in_bits(array, model)
    found, wanted = widen(array), widen(model)
    size = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
    tolerance = size * spacing(np.ones(1), model.dtype)[0] ** 0.5
    return ~np.isclose(found, wanted, rtol=0, atol=tolerance, equal_nan=True)


@dataclass(frozen=True)
class Answer:
    error: str = ""
    # The new results, and then the mutated arguments.
    arrays: Sequence[Array] = ()

    def difference_from(self, expected: Answer, differ: Comparison) -> str:
        """Empty where there is none."""
        if self.error or expected.error:
            return "" if self.error == expected.error else f"{self.error!r}, not {expected.error!r}"
        found, wanted = ([(a.dtype.name, a.shape) for a in x.arrays] for x in (self, expected))
        if found != wanted:
            return f"{found}, not {wanted}"
        for number, (array, model) in enumerate(zip(self.arrays, expected.arrays, strict=True)):
            if (places := np.flatnonzero(differ(array, model))).size:
                values = f"{array.flat[places[0]]!r}, not {model.flat[places[0]]!r}"
                return f"element {places[0]} of result {number} is {values}"
        return ""


def _numbers(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}q", *numbers)


def _sized(content: bytes) -> bytes:
    return _numbers(len(content)) + content


def encode_call(overload: Overload, arguments: Sequence[Any]) -> bytes:
    name = f"{overload.name}.{overload.overload or 'default'}".encode()
    values = map(_encode_value, overload.parameters, arguments)
    return b"".join([_sized(name), _numbers(len(arguments)), *values])


def _encode_value(parameter: Parameter, value: Any) -> bytes:
    memory, integer, real, ints = b"", 0, 0.0, list[int]()
    is_dtype = parameter.type == "dtype" and value is not None
    if is_dtype:
        tag, integer = _Tag.INT, _DTYPES.index(np.dtype(value))
    elif isinstance(value, np.ndarray | np.generic):
        array = np.asarray(value)
        memory, offset = _memory_of(array)
        tag, ints = _Tag.TENSOR, [offset, _DTYPES.index(array.dtype), *array.shape, *array.strides]
    elif isinstance(value, tuple):
        tag, integer, ints = _Tag.INTS, len(value), [*value]
    elif isinstance(value, str):
        tag, memory = _Tag.STRING, value.encode()
    elif isinstance(value, int):
        tag, integer, real = _Tag.BOOL if isinstance(value, bool) else _Tag.INT, value, value
    else:
        tag, real = (_Tag.NONE, 0.0) if value is None else (_Tag.FLOAT, value)
    is_written = parameter.mutated and value is not None
    fields = struct.pack("<4qd", tag, is_dtype, not is_written, integer, real)
    return _sized(parameter.name.encode()) + _sized(memory) + fields + _numbers(len(ints), *ints)


def _memory_of(array: Array) -> tuple[bytes, int]:
    """All that it spans, and where in that its first element is."""
    start, end = np.lib.array_utils.byte_bounds(array)
    return ctypes.string_at(start, end - start if array.size else 0), array.ctypes.data - start


def decode_answers(content: bytes) -> Iterator[Answer]:
    stream = io.BytesIO(content)

    def number() -> int:
        return int.from_bytes(stream.read(8), "little", signed=True)

    def array(dtype: int) -> Array:
        shape = np.frombuffer(stream.read(number()), "<i8")
        return np.frombuffer(stream.read(number()), _DTYPES[dtype]).reshape(shape)

    while stream.tell() < len(content):
        yield Answer(stream.read(number()).decode(), [*map(array, iter(number, -1))])
