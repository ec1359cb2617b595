"""The initialisers of an op's entry in the C table of abi.h."""

from __future__ import annotations

from dataclasses import dataclass

from ..dtypes import ARRAY_DTYPES, FLOAT64, INT64, DType
from ..ir.op import Op
from ..ir.rules import ResultRules
from ..schema.model import DTypeSource, Entry, Result, Variable
from ..schema.parameters import Parameter
from . import literals
from .description import describe


@dataclass(frozen=True)
class Table:
    lists: dict[str, str]
    parameters: list[str]
    results: list[str]
    operands: list[str]
    variables: list[str]
    description: list[str]


def table_of(op: Op) -> Table:
    entry = op.entry
    return Table(
        lists={
            _list_name(p): _braced(*(literals.number(INT64, item) for item in p.default))
            for p in entry.parameters
            if isinstance(p.default, tuple) and p.default
        },
        parameters=[_parameter(p, entry) for p in entry.parameters],
        results=list(map(_result, entry.results, op.rules.results)),
        operands=[
            _braced(
                literals.string(operand.name),
                f"OPSMITH_{operand.role.name}",
                operand.source,
                operand.anchored,
                operand.subscripts,
                operand.per_row,
                operand.steers,
                operand.follows_keepdim,
            )
            for operand in op.operands
        ],
        variables=[*map(_variable, entry.variables), *[_braced(0, -1, -1)] * 2][:2],
        description=describe(op).splitlines(keepends=True),
    )


def _braced(*fields: object) -> str:
    spelled = (str(field).lower() if isinstance(field, bool) else str(field) for field in fields)
    return "{" + ", ".join(spelled) + "}"


def _dtype(source: DTypeSource) -> str:
    return f"OPSMITH_{source.name.upper()}"


def _list_name(parameter: Parameter) -> str:
    return f"kDefault{parameter.index}"


def _parameter(parameter: Parameter, entry: Entry) -> str:
    dtype = entry.tensor_dtypes.get(parameter.name)
    return _braced(
        literals.string(parameter.name),
        f"OPSMITH_{parameter.type.name}_PARAMETER",
        _dtype(dtype) if dtype else 0,
        parameter.length,
        bool(parameter.mutated),
        parameter.name in entry.followers,
        parameter.optional,
        parameter.keyword_only,
        parameter.has_default,
        _default(parameter),
    )


def _default(parameter: Parameter) -> str:
    match value := parameter.default:
        case bool() | int():
            tag = "OPSMITH_IS_BOOL" if isinstance(value, bool) else "OPSMITH_IS_INT"
            numbers = (literals.number(INT64, value), literals.number(FLOAT64, value))
            return _braced(tag, *numbers, "nullptr")
        case float():
            return _braced("OPSMITH_IS_FLOAT", 0, literals.number(FLOAT64, value), "nullptr")
        case DType():
            return _braced("OPSMITH_IS_INT", _dtype(value), 0, "nullptr")
        case str():
            return _braced("OPSMITH_IS_STRING", 0, 0, literals.string(value))
        case tuple():
            items = _list_name(parameter) if value else "nullptr"
            return _braced("OPSMITH_IS_INTS", len(value), 0, items)
    return "{}"


def _result(result: Result, rules: ResultRules) -> str:
    layout = (
        "CONTIGUOUS" if result.contiguous else "RULED_STRIDES" if result.strides else "LIKE_INPUTS"
    )
    return _braced(
        _dtype(result.dtype),
        f"OPSMITH_{layout}",
        result.mutates.index if result.mutates else -1,
        result.returned,
        rules.fill is not None,
        rules.shape is not None,
        result.shrinks,
        result.gradient_of.index if result.gradient_of else -1,
        result.covered,
    )


def _variable(variable: Variable) -> str:
    allowed = sum(1 << ARRAY_DTYPES.index(dtype) for dtype in variable.dtypes)
    return _braced(
        f"{allowed:#b}",
        variable.parameter.index if variable.parameter else -1,
        _dtype(variable.integers) if variable.integers else -1,
    )
