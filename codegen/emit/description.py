"""Prints an op for Python hosts: what runtime/rules/description.py reads."""

from __future__ import annotations

from collections.abc import Iterator

from ..dtypes import ARRAY_DTYPES, DType, Kind
from ..ir import primitives
from ..ir.nodes import Const, applications
from ..ir.op import Op, Operand, Role
from ..ir.routes import notes_of
from ..ir.rules import Argument, Operation, Rule, RuleType
from ..schema.model import DTypeSource, Entry, Open, OpKind, Result
from ..schema.parameters import Parameter
from .rules import PythonRulePrinter

# By operation, the operands that name dims.
_DIM_OPERANDS = {
    "wrap": (0,),
    "movedim": (1, 2),
    **dict.fromkeys(
        ("item", "replace", "unsqueeze", "unflatten", "narrow", "along", "laid_along"), (1,)
    ),
}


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
        "checks_data": _checks_data(op),
        "dim_parameters": tuple(sorted(set(_dim_parameters(op)))),
        "permutations": tuple(rule.parameter.index for rule in op.rules.permutations),
        "kernel_reads": tuple(dict.fromkeys(_kernel_reads(op))),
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


def _dim_parameters(op: Op) -> Iterator[int]:
    def search(rule: Rule | None, is_dim: bool = False) -> Iterator[int]:
        if isinstance(rule, Argument) and is_dim:
            yield rule.parameter.index
        elif isinstance(rule, Operation):
            passes_on = is_dim and (
                rule.name in ("single", "choose")
                or (rule.name, rule.type) == ("add", RuleType.INTS)
            )
            for place, operand in enumerate(rule.operands):
                names_dim = place in _DIM_OPERANDS.get(rule.name, ())
                is_test = rule.name == "choose" and place == 0
                yield from search(operand, names_dim or (passes_on and not is_test))

    rules = op.rules
    yield from search(rules.row_dims, is_dim=True)
    conditions = (requirement.condition for requirement in rules.requirements)
    shapes = (result.shape for result in rules.results)
    for rule in (*conditions, *shapes, rules.domain, *(operand.view for operand in op.operands)):
        yield from search(rule)


def _checks_data(op: Op) -> bool:
    reports = (applications(kernel.function.body, primitives.REPORT) for kernel in op.kernels)
    return op.entry.kind is OpKind.DISPATCH or any(next(found, None) for found in reports)


def _kernel_reads(op: Op) -> Iterator[tuple[int, int | None]]:
    whole = (primitives.INTEGER_ARGUMENT, primitives.REAL_ARGUMENT)
    for kernel in op.kernels:
        body = kernel.function.body
        for read in applications(body, *whole, primitives.LIST_ITEM, primitives.LIST_LENGTH):
            assert isinstance(read.detail, int)
            if read.primitive is primitives.LIST_LENGTH:
                yield read.detail, -1
            elif read.primitive is primitives.LIST_ITEM and isinstance(read.operands[0], Const):
                yield read.detail, int(read.operands[0].value or 0)
            else:
                yield read.detail, None
