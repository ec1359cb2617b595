"""Finds every mistake in a schema, those too that loading it would not meet."""

from __future__ import annotations

import ast
from pathlib import Path

from .derivatives import check_derivatives
from .diagnostics import Mistakes, SchemaError
from .dtypes import FLOAT32, FLOAT64, DType
from .ir.builder import Builder
from .ir.nodes import Var
from .ir.op import Op
from .language.arithmetic import Arithmetic
from .language.functions import Compiler
from .language.library import Reading, Watcher
from .language.modules import Constant, Helper, Module, parameters_of
from .language.survey import constants_of
from .language.syntax import limited


def check_schema(path: Path, watch: Watcher = iter) -> list[Op]:
    """Raises one SchemaError with them all."""
    reading, ops = Reading(path), []
    for op in reading.typed(watch(reading.entries)):
        ops.append(op)
        with reading.mistakes.noting():
            check_derivatives(op)
    for module in reading.survey():
        _type_unasked(reading.compiler, module, reading.mistakes)
    reading.mistakes.raise_all()
    return ops


def _type_unasked(compiler: Compiler, module: Module, mistakes: Mistakes) -> None:
    """Types the constants, and the helpers that take only floats, though no op may use them."""
    constants = constants_of(module.snippet)
    for name, definition in module.names.items():
        is_constant = isinstance(definition, Constant) and name in constants
        if isinstance(definition, Constant | Helper) and (is_constant or _takes_floats(definition)):
            # One that suits either float type may be meant for that one alone.
            wide, narrow = (_mistake(compiler, definition, dtype) for dtype in (FLOAT64, FLOAT32))
            if wide and narrow:
                mistakes.add(narrow)


def _takes_floats(definition: Constant | Helper) -> bool:
    if not isinstance(definition, Helper):
        return False
    hints = (parameter.annotation for parameter in parameters_of(definition.node))
    return all(isinstance(hint, ast.Name) and hint.id == "float" for hint in hints)


def _mistake(compiler: Compiler, definition: Constant | Helper, dtype: DType) -> SchemaError | None:
    arithmetic, snippet = Arithmetic(Builder(), dtype), definition.module.snippet
    try:
        with limited(lambda: snippet.locate(definition.node)):
            if isinstance(definition, Constant):
                compiler.evaluate(definition.node, definition.module, arithmetic)
            else:
                names = (parameter.arg for parameter in parameters_of(definition.node))
                compiler.call(definition, arithmetic, {name: Var(dtype) for name in names}, True)
    except SchemaError as error:
        if error.is_final:
            raise
        return error
    return None
