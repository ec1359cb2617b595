"""Which values lie between a body's inputs and its outputs, and which inputs have no derivative."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from ..dtypes import Kind
from ..ir import primitives
from ..ir.nodes import Apply, Function, If, Loop, Mark, Var, walk

_THROUGH_BITS = (
    "the body goes through the bits of a float; give the op a 'derivative:', "
    "or the helper a '@derivative'"
)


@dataclass(frozen=True, eq=False)
class _Obstacle:
    reason: str


class Activity:
    """`origin` names what a load reads."""

    def __init__(
        self, function: Function, outputs: Iterable[Hashable], origin: Callable[[Apply], Hashable]
    ) -> None:
        self.sources: dict[Hashable, list[Hashable]] = defaultdict(list)
        self.users: dict[Hashable, list[Hashable]] = defaultdict(list)
        for statement in walk(function.body):
            if isinstance(statement, Apply):
                self._link_applied(statement, origin)
            elif isinstance(statement, If):
                for slot, result in enumerate(statement.results):
                    self._link(result, *(block.yields[slot] for block in statement.blocks))
            elif isinstance(statement, Loop):
                for slot, carried in enumerate(statement.carried):
                    self._link(carried, statement.operands[slot], statement.body.yields[slot])
                    self._link(statement.results[slot], carried)
        self.useful = set(_reached(outputs, self.sources))

    def _link(self, user: Hashable, *sources: Hashable) -> None:
        if not isinstance(user, Var) or user.type.kind is not Kind.BOOL:
            for source in sources:
                self.sources[user].append(source)
                self.users[source].append(user)

    def _block(self, user: Hashable, source: Hashable, reason: str) -> None:
        self._link(user, obstacle := _Obstacle(reason))
        self._link(obstacle, source)

    def _link_applied(self, statement: Apply, origin: Callable[[Apply], Hashable]) -> None:
        primitive, operands = statement.primitive, statement.operands
        if not statement.results or primitive is primitives.LOOKUP:
            return
        (result,) = statement.results
        if primitive in (primitives.LOAD, primitives.ROW_ITEM):
            if result.type.kind is Kind.FLOAT:
                self._link(result, origin(statement))
        elif primitive is primitives.BITCAST:
            self._block(result, operands[0], _THROUGH_BITS)
        elif isinstance(statement.detail, Mark):
            for operand, partial in zip(operands, statement.detail.partials, strict=True):
                if isinstance(partial, str):
                    self._block(result, operand, partial)
                elif partial:
                    self._link(result, operand)
        elif result.type.kind is Kind.FLOAT:
            if primitive.partials or primitive is primitives.REDUCE:
                self._link(result, *operands)
        else:
            # A float that is cast to an integer is rounded, but its bits stay in other integers.
            self._link(result, *(o for o in operands if o.type.kind is Kind.INTEGER))

    def obstacle(self, inputs: Iterable[Hashable]) -> str | None:
        found = (item for item in _reached(inputs, self.users) if item in self.useful)
        return next((item.reason for item in found if isinstance(item, _Obstacle)), None)

    def between(self, inputs: Iterable[Hashable]) -> set[Hashable]:
        """The floats that carry a derivative from these inputs, which must have no obstacle."""
        return self.useful.intersection(_reached(inputs, self.users))


def _reached(
    starts: Iterable[Hashable], edges: Mapping[Hashable, list[Hashable]]
) -> Iterator[Hashable]:
    pending, seen = list(starts), set()
    while pending:
        if (item := pending.pop()) not in seen:
            seen.add(item)
            pending += edges.get(item, ())
            yield item
