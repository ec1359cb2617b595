"""Picks ops from a schema, and types no others, since a whole library can take seconds."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from ..derivatives import derive
from ..ir.op import Op
from ..ir.routes import steps_of
from ..language.library import compile_schema


def derived_op(schema: Path, name: str, overload: str) -> Op:
    return derive(_origins(schema, name, overload), name, overload)


def ops_named(schema: Path, name: str) -> list[Op]:
    """Every overload of an op, which may be a derived one."""
    origins, found = _origins(schema, name), []
    for op in origins:
        with suppress(NotImplementedError):
            found.append(derive(origins, name, op.entry.signature.overload or ""))
    return found


def _origins(schema: Path, name: str, overload: str | None = None) -> list[Op]:
    _, origin = steps_of(name)
    return compile_schema(
        schema,
        lambda entry: (
            entry.signature.name == origin and overload in (None, entry.signature.overload or "")
        ),
    )
