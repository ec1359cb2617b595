"""The initialisers of an op's entry in the C table of abi.h."""

from __future__ import annotations

from dataclasses import dataclass

from ..dtypes import ARRAY_DTYPES, FLOAT64, INT64, DType
from ..ir.op import Op, Operand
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
            _list_name(p): _braced(*(literals.bare_number(INT64, item) for item in p.default))
            for p in entry.parameters
            if isinstance(p.default, tuple) and p.default
        },
        parameters=[_parameter(p, entry) for p in entry.parameters],
        results=list(map(_result, entry.results, op.rules.results)),
        operands=list(map(_operand, op.operands)),
        variables=[*map(_variable, entry.variables), *[_braced(0, -1, -1)] * 2][:2],
        description=describe(op).splitlines(keepends=True),
    )


def _braced(*fields: object, **labelled: object) -> str:
    """A field whose value does not say what it is has its name from abi.h beside it."""
    labels = [""] * len(fields) + [f"/*{name}=*/" for name in labelled]
    values = (str(v).lower() if isinstance(v, bool) else v for v in (*fields, *labelled.values()))
    return "{" + ", ".join(map("{}{}".format, labels, values)) + "}"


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
        length=parameter.length,
        mutated=bool(parameter.mutated),
        follows=parameter.name in entry.followers,
        optional=parameter.optional,
        keyword_only=parameter.keyword_only,
        has_default=parameter.has_default,
        default_value=_default(parameter),
    )


def _default(parameter: Parameter) -> str:
    match value := parameter.default:
        case bool() | int():
            tag = "OPSMITH_IS_BOOL" if isinstance(value, bool) else "OPSMITH_IS_INT"
            numbers = (literals.bare_number(INT64, value), literals.number(FLOAT64, value))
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
        mutates=result.mutates.index if result.mutates else -1,
        returned=result.returned,
        filled=rules.fill is not None,
        shaped=rules.shape is not None,
        shrinks=result.shrinks,
        gradient_of=result.gradient_of.index if result.gradient_of else -1,
        covered=result.covered,
    )


def _operand(operand: Operand) -> str:
    return _braced(
        literals.string(operand.name),
        f"OPSMITH_{operand.role.name}",
        source=operand.source,
        anchored=operand.anchored,
        subscripts=operand.subscripts,
        per_row=operand.per_row,
        steers=operand.steers,
        follows_keepdim=operand.follows_keepdim,
    )


def _variable(variable: Variable) -> str:
    allowed = sum(1 << ARRAY_DTYPES.index(dtype) for dtype in variable.dtypes)
    return _braced(
        dtypes=f"{allowed:#b}",
        parameter=variable.parameter.index if variable.parameter else -1,
        integers=_dtype(variable.integers) if variable.integers else -1,
    )
