"""The dtypes that a call on arrays gets, worked out from an entry as call_dtypes.cpp does.

The core cannot be asked, since it reads a built library and comparing schemas needs no compiler.
A test holds the two to each other, on every pair of dtypes.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass

from ..dtypes import FLOAT8S, FLOAT32, FLOAT64, SIGNED, DType, Kind
from ..ir.op import resolved_dtypes
from ..schema.model import Entry, Open

_CATEGORIES = (Kind.BOOL, Kind.INTEGER, Kind.FLOAT)


@dataclass(frozen=True)
class Resolution:
    results: tuple[DType, ...]
    # By tensor, what it is converted to.
    reads: Mapping[str, DType]
    # Whether a variable fell back on the library's default float.
    defaulted: bool


class _Refused(Exception):
    pass


def promoted(first: DType, second: DType) -> DType | None:
    """As PyTorch has it. NumPy differs only where an integer meets a float."""
    if first is second:
        return first
    if first in FLOAT8S or second in FLOAT8S:
        return None
    lesser, greater = sorted((first, second), key=lambda d: (_category(d), d.size))
    if (lesser.kind, lesser.size) != (greater.kind, greater.size):
        return greater
    return FLOAT32 if lesser.kind is Kind.FLOAT else SIGNED[2]


def resolve(
    entry: Entry, given: Mapping[str, DType], chosen: DType | None, default_float: DType = FLOAT64
) -> Resolution | None:
    """None if the op refuses. `given` is by tensor, and `chosen` is the ScalarType argument."""
    given = {name: dtype for name, dtype in given.items() if name in entry.tensor_dtypes}
    try:
        found = [_variable(entry, Open(k), given, chosen) for k in range(len(entry.variables))]
    except _Refused:
        return None
    usual = (_usual(variable.dtypes, default_float) for variable in entry.variables)
    dtypes = resolved_dtypes(tuple(a or b for a, b in zip(found, usual, strict=True)))
    mutated = {p.name for p in entry.parameters if p.mutated}
    for name, dtype in given.items():
        source = entry.tensor_dtypes[name]
        if name in mutated:
            fits = dtype is dtypes[source]
        elif source is Open.ANY_INTEGER:
            fits = dtype.kind is Kind.INTEGER
        elif isinstance(source, DType) or name in entry.followers:
            fits = _converts(dtype, dtypes[source])
        else:
            fits = True
        if not fits:
            return None
    return Resolution(
        tuple(dtypes[result.dtype] for result in entry.results),
        {name: dtypes[entry.tensor_dtypes[name]] for name in given},
        None in found,
    )


def deciders(entry: Entry, variable: Open) -> list[str]:
    sources = entry.tensor_dtypes
    return [name for name in sources if sources[name] is variable and name not in entry.followers]


def typical_call(entry: Entry, dtype: DType) -> dict[str, DType]:
    """Each tensor's dtype, where those of the first variable have `dtype`."""
    others = (variable.dtypes[-1] for variable in entry.variables[1:])
    dtypes = resolved_dtypes((dtype, *others))
    return {p.name: dtypes[entry.tensor_dtypes.get(p.name, dtype)] for p in entry.tensors}


def _variable(
    entry: Entry, source: Open, given: Mapping[str, DType], chosen: DType | None
) -> DType | None:
    variable = entry.variables[source.value]
    offered = [given[name] for name in deciders(entry, source) if name in given]
    mutated = [r.name for r in entry.results if r.mutates and r.dtype is source and r.name in given]
    named = variable.parameter and (chosen or variable.parameter.default)
    if isinstance(named, DType):
        dtype = named
    elif mutated:
        dtype = given[mutated[0]]
        if any(_category(d) > _category(dtype) or not promoted(d, dtype) for d in offered):
            raise _Refused
    elif not offered:
        return None
    else:
        dtype = functools.reduce(_promoted_or_refused, offered)
        if dtype.kind is not Kind.FLOAT:
            dtype = variable.integers or dtype
            if all(allowed.kind is Kind.FLOAT for allowed in variable.dtypes):
                return variable.integers
    if dtype not in variable.dtypes:
        raise _Refused
    return dtype


def _promoted_or_refused(first: DType, second: DType) -> DType:
    if dtype := promoted(first, second):
        return dtype
    raise _Refused


def _usual(allowed: tuple[DType, ...], default_float: DType) -> DType:
    if default_float in allowed:
        return default_float
    return ([dtype for dtype in allowed if dtype not in FLOAT8S] or allowed)[-1]


def _converts(given: DType, wanted: DType) -> bool:
    if given.kind is wanted.kind is Kind.INTEGER:
        return promoted(given, wanted) is wanted
    return _category(given) <= _category(wanted)


def _category(dtype: DType) -> int:
    return _CATEGORIES.index(dtype.kind)
