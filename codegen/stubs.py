"""Renders the .pyi file of a module whose attributes are a library's ops."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from .dtypes import DType
from .emit.templates import render
from .ir.op import Op
from .schema.model import Entry
from .schema.parameters import Parameter, ParameterType

# Every name in a stub but an op's starts with '_', so that no op can hide it.
_TYPES = {
    ParameterType.BOOL: "_t.Bool",
    ParameterType.INT: "_t.Int",
    ParameterType.FLOAT: "_t.Float",
    ParameterType.SCALAR: "_t.Scalar",
    ParameterType.INTS: "_t.Ints",
    ParameterType.STRING: "_t.String",
    ParameterType.DTYPE: "_t.DType",
    ParameterType.DEVICE: "_t.Device",
}


@dataclass(frozen=True)
class _Family:
    """The arrays of a call, and what it gives for them."""

    array: str
    result: str
    like_is_required: bool = False
    dtype: str = _TYPES[ParameterType.DTYPE]
    device: str = _TYPES[ParameterType.DEVICE]


_NUMPY = _Family("_t.NumPy", "_t.NumPy")
_OTHER = _Family("_t.Array[_t.Result]", "_t.Result")
# With no array, the library is that of `like`, else that of the device or the dtype.
_NUMPY_FACTORY = _Family("_t.NumPy", "_t.NumPy", dtype="_t.NumPyDType", device="_t.Cpu")
_LIKE_FACTORY = _Family(_OTHER.array, _OTHER.result, like_is_required=True)
_ANY_FACTORY = _Family("_t.AnyArray", "_Any")


@dataclass(frozen=True)
class _Call:
    parameters: list[str]
    returns: str
    doc: str


@dataclass(frozen=True)
class _OpStub:
    # Its own, and then its aliases.
    names: list[str]
    doc: str
    calls: list[_Call]
    overloads: dict[str, list[_Call]]


def render_stub(ops: Sequence[Op]) -> str:
    overloads: dict[str, list[Entry]] = {}
    for op in ops:
        overloads.setdefault(op.entry.signature.name, []).append(op.entry)
    return render("stub.pyi", ops=[_op_stub(name, entries) for name, entries in overloads.items()])


def _op_stub(name: str, entries: list[Entry]) -> _OpStub:
    calls = {
        entry.signature.overload or "default": [_call(entry, family) for family in _families(entry)]
        for entry in entries
    }
    return _OpStub(
        names=[name, *(alias.value for entry in entries for alias in entry.aliases)],
        doc=_docstring("\n\n".join(dict.fromkeys(entry.doc for entry in entries if entry.doc))),
        calls=[call for own in calls.values() for call in own],
        overloads={overload: own for overload, own in calls.items() if overload.isidentifier()},
    )


def _families(entry: Entry) -> list[_Family]:
    if any(not tensor.optional for tensor in entry.tensors):
        return [_NUMPY, _OTHER]
    devices = [p.default for p in entry.parameters if p.type is ParameterType.DEVICE]
    on_cpu = all(device in (None, "cpu") for device in devices)
    return [*([_NUMPY_FACTORY] if on_cpu else []), _LIKE_FACTORY, _ANY_FACTORY]


def _call(entry: Entry, family: _Family) -> _Call:
    itself = "_op"
    while any(parameter.name == itself for parameter in entry.parameters):
        itself += "_"
    positional = [_parameter(p, family) for p in entry.parameters if not p.keyword_only]
    keywords = [_parameter(p, family) for p in entry.parameters if p.keyword_only]
    if new_count := sum(not result.mutates for result in entry.results):
        keywords.append(f"out: {_one_or_tuple(family.array, new_count)} | None = None")
    optional = "" if family.like_is_required else " | None = None"
    keywords.append(f"like: {family.array}{optional}")
    returned_count = sum(result.returned for result in entry.results)
    return _Call(
        [itself, "/", *positional, "*", *keywords],
        _one_or_tuple(family.result, returned_count) if returned_count else "None",
        _docstring(entry.doc),
    )


def _one_or_tuple(item: str, count: int) -> str:
    return item if count == 1 else f"_builtins.tuple[{', '.join([item] * count)}]"


def _parameter(parameter: Parameter, family: _Family) -> str:
    match parameter.type:
        case ParameterType.TENSOR:
            annotation = family.array if parameter.mutated else f"{family.array} | _t.Scalar"
        case ParameterType.DTYPE:
            annotation = family.dtype
        case ParameterType.DEVICE:
            annotation = family.device
        case _:
            annotation = _TYPES[parameter.type] + " | _t.Int" * bool(parameter.length)
    default = f" = {_literal(parameter)}" if parameter.has_default else ""
    return f"{parameter.name}: {annotation}{' | None' * parameter.optional}{default}"


def _literal(parameter: Parameter) -> str:
    value = parameter.default
    if isinstance(value, float) and not math.isfinite(value):
        return "..."
    return repr(value.name if isinstance(value, DType) else value)


def _docstring(text: str) -> str:
    """A literal that no text can end early. Each line is indented, so none reads as a directive."""
    escaped = "".join(
        "\n " if c == "\n" else '\\"' if c == '"' else c if c == "'" else repr(c)[1:-1]
        for c in text
    )
    return f'"""{escaped}"""' if text else ""
