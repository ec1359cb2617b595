"""Which derived ops make up each gradient of an op. It is known without deriving any of them.

The op that a *step* derives from `f` is named `_{step}_f`.
"""

from __future__ import annotations

from dataclasses import asdict, dataclass

from ..dtypes import FLOATS, DType, Kind
from ..schema.model import DTypeSource, Entry, Open, OpKind
from ..schema.parameters import Parameter
from . import primitives
from .nodes import Update, applications
from .op import Op, Operand
from .rules import Argument, Rule, RuleType, covers_its_source

ELEMENT_KINDS = (OpKind.POINTWISE, OpKind.ROWWISE)


@dataclass(frozen=True)
class Routes:
    """Parameters and results go by their indices."""

    # By parameter, the steps whose kernels add to its gradient.
    kernels: dict[int, tuple[str, ...]]
    # By parameter, the step to a composed op that its `derivative:` key states.
    stated: dict[int, str]
    # Each result that starts out as a parameter, with the step that clears from its cotangent what
    # the op overwrites, if it overwrites anything.
    starts: tuple[tuple[int, int, str | None], ...]
    # The parameters that none of those serve. A composed op's body is traced for them.
    hidden: tuple[int, ...]
    # The step that gives the results' tangents.
    forward: str | None
    # The results that keep the extreme of several values, each with the parameter that it starts
    # as. The step "winners" gives an op that adds up the values that won, and counts them.
    contests: tuple[tuple[int, int | None], ...] = ()


def notes_of(op: Op) -> dict[str, object]:
    return {**asdict(routes_of(op)), "twins": _twins(op), **op.notes}


def _twins(op: Op) -> dict[int, int]:
    """The gradients that need no memory of their own, if their shape and dtype allow.

    By result, what has the same elements: an earlier result, or else `~parameter`.
    """
    # At higher orders a cotangent may be broadcast, and would then have to be summed.
    if steps_of(op.entry.signature.name)[0] != ["vjp"]:
        return {}
    inputs = [operand for operand in op.inputs if not operand.subscripts]
    columns = zip(
        *((*k.function.parameters[: len(inputs)], *k.function.body.yields) for k in op.kernels),
        strict=True,
    )
    first: dict[object, int] = {}
    twins = {}
    for operand, values in zip([*inputs, *op.outputs], columns, strict=True):
        if not operand.view and not operand.per_row:
            own = operand.source if operand.role.writes else ~operand.source
            if (twin := first.setdefault((values, operand.dtype), own)) != own:
                twins[own] = twin
    return twins


def may_be_floating(entry: Entry, source: DTypeSource) -> bool:
    if isinstance(source, DType):
        return source.kind is Kind.FLOAT
    if entry.kind is OpKind.COMPOSE:
        return True
    dtypes = () if source is Open.ANY_INTEGER else entry.variables[source.value].dtypes
    return any(dtype.kind is Kind.FLOAT for dtype in dtypes)


def differentiable_results(entry: Entry) -> list[int]:
    return [k for k, result in enumerate(entry.results) if may_be_floating(entry, result.dtype)]


def differentiable_tensors(entry: Entry) -> list[Parameter]:
    sources = ((p, entry.tensor_dtypes.get(p.name, Open.FIRST_VARIABLE)) for p in entry.tensors)
    floating = [parameter for parameter, source in sources if may_be_floating(entry, source)]
    return floating if differentiable_results(entry) else []


def start_of(op: Op, result: int) -> int | None:
    """The parameter that a result starts out as."""
    fill: Rule | None = op.rules.results[result].fill
    if isinstance(fill, Argument) and fill.type is RuleType.TENSOR:
        return fill.parameter.index
    mutated = op.entry.results[result].mutates
    return mutated.index if mutated else None


def read_parameter(op: Op, operand: Operand) -> int | None:
    """The parameter that a load from the operand reads."""
    return start_of(op, operand.source) if operand.role.writes else operand.source


def routes_of(op: Op) -> Routes:
    entry, tensors = op.entry, differentiable_tensors(op.entry)
    stated = {}
    if entry.kind not in ELEMENT_KINDS:
        stated = {p.index: f"stated{p.index}" for p in tensors if p.name in entry.derivatives}
    derived = [p.index for p in tensors if p.index not in stated]
    if entry.kind in (OpKind.COMPOSE, OpKind.DISPATCH) or not derived:
        return Routes({}, stated, (), tuple(derived), None)

    if contests := tuple((result, start_of(op, result)) for result in _contested(op)):
        return Routes({}, stated, (), tuple(derived), None, contests)
    if entry.kind in ELEMENT_KINDS:
        kernels: dict[int, tuple[str, ...]] = dict.fromkeys(derived, ("vjp",))
    else:
        kernels = _loads(op, derived)
    starts = []
    for result in differentiable_results(entry):
        parameter = start_of(op, result)
        if parameter in derived and not _is_replaced(op, result):
            starts.append((result, parameter, f"kept{result}" if _stores(op, result) else None))
    return Routes(kernels, stated, tuple(starts), (), "vjp" if _is_self_adjoint(op) else "jvp")


def _accessed(op: Op, primitive: primitives.Primitive) -> list[int]:
    accesses = (s for kernel in op.kernels for s in applications(kernel.function.body, primitive))
    return sorted({s.detail[0] for s in accesses if isinstance(s.detail, tuple)})


def _contested(op: Op) -> list[int]:
    ways: dict[int, set[Update | None]] = {k: set() for k in differentiable_results(op.entry)}
    for kernel in op.kernels if op.entry.kind is OpKind.INDEXED else ():
        for write in applications(kernel.function.body, primitives.STORE, primitives.UPDATE):
            assert isinstance(write.detail, tuple)
            ways.get(op.operands[write.detail[0]].source, set()).add(write.detail[2])
    return [result for result, found in ways.items() if found in ({Update.MAX}, {Update.MIN})]


def _loads(op: Op, parameters: list[int]) -> dict[int, tuple[str, ...]]:
    """A kernel for each way of indexing a tensor, since threads could not share the work of two."""
    steps: dict[int, tuple[str, ...]] = {}
    for number in _accessed(op, primitives.LOAD):
        if (parameter := read_parameter(op, op.operands[number])) in parameters:
            steps[parameter] = (*steps.get(parameter, ()), f"vjp{number}")
    return steps


def _stores(op: Op, result: int) -> bool:
    stored = (op.operands[number].source for number in _accessed(op, primitives.STORE))
    return op.entry.kind in ELEMENT_KINDS or result in stored


def _is_replaced(op: Op, result: int) -> bool:
    views = (o.view for o in op.outputs if o.source == result)
    return op.entry.kind in ELEMENT_KINDS and all(map(covers_its_source, views))


def _is_self_adjoint(op: Op) -> bool:
    """Whether one kernel serves both modes: it multiplies by a slope, and keeps shape and dtype."""
    entry, variable = op.entry, op.entry.variables[0]
    return (
        entry.kind is OpKind.POINTWISE
        and len(entry.tensors) == 1
        and [(o.dtype, o.view) for o in op.operands] == [(Open.FIRST_VARIABLE, None)] * 2
        and set(FLOATS) <= set(variable.dtypes)
        and not variable.parameter
    )


def steps_of(name: str) -> tuple[list[str], str]:
    """The steps that lead to a derived op, first to last, and the op that they start from."""
    if not name.startswith("_"):
        return [], name
    step, rest = name[1:].split("_", 1)
    earlier, first = steps_of(rest)
    return [*earlier, step], first
