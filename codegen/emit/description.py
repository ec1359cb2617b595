"""Prints an op for Python hosts: what runtime/rules/description.py reads."""

from __future__ import annotations

from ..dtypes import ARRAY_DTYPES, DType, Kind
from ..ir.op import Op, Operand, Role
from ..ir.routes import notes_of
from ..schema.model import DTypeSource, Entry, Open, Result
from ..schema.parameters import Parameter
from . import reads
from .rules import PythonRulePrinter


def describe(op: Op) -> str:
    entry = op.entry
    lines = [f"# Aliases: {' '.join(a.value for a in entry.aliases)}"] if entry.aliases else []
    lines.append(f"kind = {entry.kind.value!r}")
    records = {
        "parameters": [_parameter(parameter, entry) for parameter in entry.parameters],
        "results": list(map(_result, entry.results)),
        "operands": list(map(_operand, op.operands)),
    }
    for name, items in records.items():
        lines += [f"{name} = (", *(f"    {item}," for item in items), ")"]
    values = {
        "wanted": op.wanted.index if op.wanted else None,
        "notes": dict(notes_of(op)),
        "checks_data": reads.checks_data(op),
        "sizes_from_data": reads.sizes_from_data(op),
        "dim_parameters": tuple(sorted(set(reads.dim_parameters(op)))),
        "permutations": tuple(rule.parameter.index for rule in op.rules.permutations),
        "kernel_reads": tuple(dict.fromkeys(reads.kernel_reads(op))),
        "subscripting": reads.subscripting_coordinates(op),
    }
    lines += (f"{name} = {value!r}" for name, value in values.items())
    for name, statements in PythonRulePrinter(op).functions().items():
        if statements:
            lines += [f"def {name}(call):", *(f"  {statement}" for statement in statements)]
    return "".join(f"{line}\n" for line in lines)


def _record(kind: str, *leading: object, **named: object) -> str:
    """Fields that are False or None are left to their defaults."""
    given = (f"{k}={v!r}" for k, v in named.items() if v is not False and v is not None)
    return f"{kind}({', '.join([*map(repr, leading), *given])})"


def _source(dtype: DTypeSource) -> str | int:
    if isinstance(dtype, DType):
        return dtype.name
    return "index" if dtype is Open.ANY_INTEGER else dtype.value


def _allowed(dtype: DTypeSource, entry: Entry) -> tuple[str, ...]:
    if isinstance(dtype, DType):
        return (dtype.name,)
    if dtype is Open.ANY_INTEGER:
        return tuple(d.name for d in ARRAY_DTYPES if d.kind is Kind.INTEGER)
    return tuple(d.name for d in entry.variables[dtype.value].dtypes) if entry.variables else ()


def _parameter(parameter: Parameter, entry: Entry) -> str:
    dtype, default = entry.tensor_dtypes.get(parameter.name), parameter.default
    return _record(
        "Parameter",
        parameter.name,
        parameter.type.name.lower(),
        parameter.optional,
        bool(parameter.mutated),
        parameter.keyword_only,
        parameter.has_default,
        default.name if isinstance(default, DType) else default,
        length=parameter.length or None,
        dtype=_source(dtype) if dtype else None,
        dtypes=_allowed(dtype, entry) if dtype else None,
        follows=parameter.name in entry.followers,
    )


def _result(result: Result) -> str:
    return _record(
        "Result",
        result.name,
        _source(result.dtype),
        result.mutates.index if result.mutates else None,
        result.returned,
        gradient_of=result.gradient_of.index if result.gradient_of else None,
        contiguous=result.contiguous,
        shrinks=result.shrinks,
    )


def _operand(operand: Operand) -> str:
    return _record(
        "Operand",
        operand.name,
        operand.source,
        operand.role in (Role.INPUT, Role.VIEWED_INPUT),
        operand.role.writes,
        operand.role in (Role.VIEWED_INPUT, Role.VIEWED_OUTPUT),
        operand.anchored,
        subscripts=operand.subscripts or None,
        per_row=operand.per_row,
        follows_keepdim=operand.follows_keepdim,
    )
