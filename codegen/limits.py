"""How much the generator takes on, so that no input keeps it busy for long.

docs/schema.md states each limit.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from opsmith.snapshot import MAX_FILE_BYTES as MAX_FILE_BYTES

MAX_YAML_VALUES = 100_000
MAX_SIGNATURE_LENGTH = 8192
MAX_CODE_LENGTH = 200_000
MAX_HELPER_FILES = 256
MAX_MISTAKES = 100

MAX_SYNTAX_DEPTH = 200
# Python cannot indent 100 times, and the rules are printed as Python too.
MAX_NESTING = 96
MAX_CALL_DEPTH = 32

MAX_TUPLE = 1 << 16
MAX_UNROLLED = 4096
MAX_INLINED_SIZE = 50_000
MAX_DERIVED_SIZE = 100_000
MAX_DERIVED_WRITES = 256
MAX_REDUCTIONS = 128
MAX_RULE_SIZE = 10_000
MAX_FORKS = 1024
MAX_STEPS = 150_000


class Overrun(Exception):
    """A limit is passed. Unlike other mistakes, it ends all work on the schema."""


@dataclass(slots=True)
class _Budget:
    steps: float


_budget: ContextVar[_Budget | None] = ContextVar("budget", default=None)


@contextmanager
def budgeted() -> Iterator[None]:
    """Bounds the work of typing one body, which a short text can make exponential."""
    token = _budget.set(_Budget(MAX_STEPS))
    try:
        yield
    finally:
        _budget.reset(token)


def spend(steps: float = 1) -> None:
    """A step is about the work of typing one name or operator."""
    if budget := _budget.get():
        budget.steps -= steps
        if budget.steps < 0:
            raise Overrun(
                f"typing takes over {MAX_STEPS:,} steps by here; unroll less, or nest fewer loops"
            )
