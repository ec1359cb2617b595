"""Reads the Python that the generator puts in each op's entry of the C table."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from opsmith.rules import values, views


class Parameter(NamedTuple):
    name: str
    # tensor, bool, int, float, scalar, ints, string, dtype or device.
    type: str
    optional: bool = False
    mutated: bool = False
    keyword_only: bool = False
    has_default: bool = False
    # A dtype or a device is given by its name.
    default: Any = None
    # The N of `int[N]`, else 0.
    length: int = 0
    # Of a tensor: the name of a fixed dtype, the number of a type variable, or "index".
    dtype: str | int | None = None
    # The names of the dtypes that `dtype` can stand for.
    dtypes: tuple[str, ...] = ()
    # It converts to the first variable, but has no say in choosing it.
    follows: bool = False


class Result(NamedTuple):
    """As opsmith_result, with None for no parameter."""

    name: str
    dtype: str | int
    mutates: int | None = None
    returned: bool = True
    gradient_of: int | None = None
    contiguous: bool = False
    shrinks: bool = False


class Operand(NamedTuple):
    """As opsmith_operand. A coordinate neither reads nor writes."""

    name: str
    source: int
    reads: bool = False
    writes: bool = False
    viewed: bool = False
    anchored: bool = True
    subscripts: int = 0
    per_row: bool = False
    follows_keepdim: bool = False


class Description(NamedTuple):
    kind: str
    parameters: tuple[Parameter, ...]
    results: tuple[Result, ...]
    operands: tuple[Operand, ...]
    wanted: int | None
    notes: Mapping[str, Any]
    # Whether a kernel can raise for what it finds in the data.
    checks_data: bool
    sizes_from_data: bool
    # The parameters that name dims, and those that are permutations.
    dim_parameters: tuple[int, ...]
    permutations: tuple[int, ...]
    # The parameters whose values a kernel reads, each with the item that it reads of a list or a
    # tensor's shape. None stands for any item, and "length" for how many there are.
    kernel_reads: tuple[tuple[int, int | str | None], ...]
    # By operand, a coordinate that is only ever an index: of which operands, and which of theirs.
    subscripting: Mapping[int, tuple[tuple[int, int], ...]]
    rules: Callable[[Any], None] | None = None
    view_results: Callable[[Any], None] | None = None
    compose: Callable[[Any], None] | None = None


_NAMES: dict[str, object] = {
    "__builtins__": {},
    "inf": math.inf,
    "nan": math.nan,
    **{record.__name__: record for record in (Parameter, Result, Operand)},
    **values.OPERATIONS,
    **views.OPERATIONS,
}


def read_description(text: str, name: str) -> Description:
    """It is as trusted as the machine code that lies beside it in the library."""
    defined: dict[str, Any] = {}
    exec(compile(text, f"<the rules of {name}>", "exec"), dict(_NAMES), defined)
    return Description(**defined)
