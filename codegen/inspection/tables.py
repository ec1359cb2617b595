"""Text that reads well in a terminal and is valid Markdown."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Sequence

_WIDTH = 100
_FIGURE = re.compile(r"-?|inf|\**(>= )?\d[\d.,e+]*(x|%| \w+| GB/s)?\**")


def paragraph(text: str) -> str:
    return textwrap.fill(text, _WIDTH, break_on_hyphens=False)


def figure(value: float) -> str:
    """Three significant digits."""
    return f"{value:,.0f}" if 99.95 <= value < 1e6 else f"{value:#.3g}"


def factor(value: float) -> str:
    """Rounded down, so that a near miss never prints as its target."""
    decimals = 2 if value < 10 else 1 if value < 100 else 0
    return f"{math.floor(value * 10**decimals) / 10**decimals:.{decimals}f}x"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("us", 1e-6)):
        if seconds >= size:
            return f"{figure(seconds / size)} {unit}"
    return f"{figure(seconds / 1e-9)} ns"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Columns of figures are aligned to the right."""
    columns = []
    for name, *cells in zip(header, *rows, strict=True):
        width = max(3, len(name), *map(len, cells))
        if all(map(_FIGURE.fullmatch, cells)):
            columns.append([cell.rjust(width) for cell in (name, "-" * (width - 1) + ":", *cells)])
        else:
            columns.append([cell.ljust(width) for cell in (name, "-" * width, *cells)])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))
