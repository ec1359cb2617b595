"""A case is a schema and its helper files. This takes one through the whole generator."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from opsmith.codegen.checking import check_schema
from opsmith.codegen.derivatives import derive
from opsmith.codegen.ir.op import Op
from opsmith.codegen.ir.routes import routes_of

SCHEMA = "native_functions.yaml"
# Texts by file name.
Files = dict[str, str]


def written(files: Mapping[str, str], folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_bytes(text.encode(errors="surrogateescape"))
    return folder / SCHEMA


def with_gradients(schema: Path) -> list[Op]:
    """Unlike a build, it raises NotImplementedError for a gradient that is missing."""
    ops = check_schema(schema)
    gradients = [
        derive(ops, f"_{step}_{op.entry.signature.name}", op.entry.signature.overload or "")
        for op in ops
        for routes in [routes_of(op)]
        for step in {*routes.stated.values(), *(s for own in routes.kernels.values() for s in own)}
    ]
    return [*ops, *gradients]
