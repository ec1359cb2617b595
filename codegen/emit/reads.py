"""What an op's rules and kernels look at, which decides how a call can be split or batched."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from ..ir import primitives
from ..ir.nodes import Block, Const, Value, applications, uses
from ..ir.op import Op
from ..ir.rules import Argument, Operation, Rule, RuleType
from ..schema.model import OpKind

# By operation, the operands that name dims.
_DIM_OPERANDS = {
    "wrap": (0,),
    "movedim": (1, 2),
    **dict.fromkeys(
        ("item", "replace", "unsqueeze", "unflatten", "narrow", "along", "laid_along"), (1,)
    ),
}


def dim_parameters(op: Op) -> Iterator[int]:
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

    yield from search(op.rules.row_dims, is_dim=True)
    for rule in _shaping_rules(op):
        yield from search(rule)


def _shaping_rules(op: Op) -> list[Rule | None]:
    rules = op.rules
    conditions = (requirement.condition for requirement in rules.requirements)
    layouts = (rule for result in rules.results for rule in (result.shape, result.strides))
    views = (operand.view for operand in op.operands)
    return [*conditions, *layouts, rules.domain, rules.row_dims, rules.keepdim, *views]


def sizes_from_data(op: Op) -> bool:
    def reads_data(rule: Rule | None) -> bool:
        match rule:
            case Operation(name="min" | "max", operands=[Argument(type=RuleType.TENSOR)]):
                return True
        return isinstance(rule, Operation) and any(map(reads_data, rule.operands))

    shrinks = any(result.shrinks for result in op.entry.results)
    return shrinks or any(map(reads_data, _shaping_rules(op)))


def checks_data(op: Op) -> bool:
    reports = (applications(kernel.function.body, primitives.REPORT) for kernel in op.kernels)
    return op.entry.kind is OpKind.DISPATCH or any(next(found, None) for found in reports)


def kernel_reads(op: Op) -> Iterator[tuple[int, int | str | None]]:
    whole = (primitives.INTEGER_ARGUMENT, primitives.REAL_ARGUMENT)
    wanted = (*whole, primitives.LIST_ITEM, primitives.LIST_LENGTH)
    for kernel in op.kernels:
        body = kernel.function.body
        if not (reads := [*applications(body, *wanted)]):
            continue
        lengths: dict[Value, object] = {
            s.results[0]: s.detail for s in reads if s.primitive is primitives.LIST_LENGTH
        }
        sums: dict[Value, tuple[Value, ...]] = {
            s.results[0]: s.operands for s in applications(body, primitives.ADD)
        }
        for read in reads:
            assert isinstance(read.detail, int)
            # A constant place counts from the start, or is added to the length.
            terms = [t for place in read.operands for t in sums.get(place, (place,))]
            match [term for term in terms if lengths.get(term) != read.detail]:
                case [Const() as item] if ((item.value or 0) < 0) == (len(terms) == 2):
                    yield read.detail, int(item.value or 0)
                case _:
                    yield read.detail, "length" if read.results[0] in lengths else None


def subscripting_coordinates(op: Op) -> dict[int, tuple[tuple[int, int], ...]]:
    """The coordinates that serve only as indices, as in `rows[i[0]]`, and so only to walk a dim.

    By operand, each has the operands that it subscripts, with the subscript that it always is.
    """
    bodies = [kernel.function.body for kernel in op.kernels]
    if not any(any(applications(body, primitives.COORDINATE)) for body in bodies):
        return {}
    users: dict[tuple[int, int], set[object]] = defaultdict(set)
    looked_at: set[object] = set()
    for body in bodies:
        coordinates: dict[Value, object] = {
            s.results[0]: s.detail for s in applications(body, primitives.COORDINATE)
        }
        other_uses = Counter(uses(body)) - Counter(_bounds_checks(body))
        for access in applications(body, primitives.LOAD, primitives.STORE, primitives.UPDATE):
            assert isinstance(access.detail, tuple)
            indices = access.operands[access.primitive is not primitives.LOAD :]
            other_uses -= Counter(indices)
            for place, index in enumerate(indices):
                users[access.detail[0], place].add(coordinates.get(index))
        looked_at |= {number for value, number in coordinates.items() if other_uses[value]}
    looked_at |= {number for numbers in users.values() if len(numbers) > 1 for number in numbers}
    found = {number for numbers in users.values() for number in numbers} - looked_at
    return {
        number: tuple(place for place in sorted(users) if number in users[place])
        for number in sorted(number for number in found if isinstance(number, int))
    }


def _bounds_checks(body: Block) -> Iterator[Value]:
    """Each use of a value that only tests it against a subscript's size, or reports a failure."""
    casts = {s.results[0]: s.operands[0] for s in applications(body, primitives.CAST)}
    sizes = {s.results[0] for s in applications(body, primitives.SIZE)}
    limits = {cast for cast, value in casts.items() if value in sizes}
    tests = applications(body, primitives.LESS)
    tested = Counter(test.operands[0] for test in tests if test.operands[1] in limits)
    every = Counter(uses(body))
    yield from (value for cast, value in casts.items() if tested[cast] == every[cast])
    yield from (report.operands[0] for report in applications(body, primitives.REPORT))
