"""Numbers and text as C++ spells them."""

from __future__ import annotations

import math

from ..dtypes import FLOAT32, INT32, DType, Kind

_PLAIN = frozenset(range(0x20, 0x7F)) - set(b'"\\?')
_ESCAPES = {ord("\n"): "\\n", ord('"'): '\\"', ord("\\"): "\\\\"}


def string(text: str) -> str:
    """A literal that holds any text as UTF-8, and is itself ASCII on one line."""
    plain = _PLAIN if "??" in text else _PLAIN | {ord("?")}
    encoded = text.encode(errors="replace")
    spelled = (chr(byte) if byte in plain else _escaped(byte) for byte in encoded)
    return f'"{"".join(spelled)}"'


def _escaped(byte: int) -> str:
    return _ESCAPES.get(byte, f"\\{byte:03o}")


def number(dtype: DType, value: float) -> str:
    """An expression of exactly this type and value."""
    text = bare_number(dtype, value)
    return (
        text if dtype.kind in (Kind.BOOL, Kind.FLOAT) or dtype is INT32 else f"{dtype.cpp}({text})"
    )


def bare_number(dtype: DType, value: float) -> str:
    """An expression of this value, which converts to the type."""
    if dtype.kind is Kind.BOOL:
        return "true" if value else "false"
    if dtype.kind is Kind.FLOAT:
        return _real(dtype, value)
    if dtype.size >= INT32.size and dtype.signed and value == dtype.values.start:
        return f"{dtype.name.upper()}_MIN"
    # A hexadecimal literal may be unsigned, and would then not take a minus sign.
    is_mask = value >= 1 << 16 or -(1 << 31) < value <= -(1 << 16)
    return f"{int(value):#x}" if is_mask else f"{int(value)}"


def _real(dtype: DType, value: float) -> str:
    suffix = "f" if dtype is FLOAT32 else ""
    if math.isnan(value):
        return f'__builtin_nan{suffix}("")'
    if math.isinf(value):
        return f"{'-' if value < 0 else ''}__builtin_huge_val{suffix}()"
    fraction, exponent = math.frexp(value)
    if abs(fraction) == 0.5 and not -8 <= exponent <= 17:
        return f"{'-' if value < 0 else ''}0x1p{exponent - 1}{suffix}"
    if dtype is FLOAT32 and not (abs(value) < 1e12 and value == int(value)):
        # The fewest digits that read back as the same float; 9 always do.
        shorter = (float(f"{value:.{digits}g}") for digits in range(1, 10))
        value = next(guess for guess in shorter if _reads_back(guess, value))
    return f"{float(value)!r}{suffix}"


def _reads_back(guess: float, value: float) -> bool:
    """Its neighbours must too, since a compiler rounds the digits and not the nearest double."""
    around = (math.nextafter(guess, -math.inf), guess, math.nextafter(guess, math.inf))
    return all(FLOAT32.represent(near) == value for near in around)
