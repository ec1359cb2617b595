"""Bodies in static single assignment form, with structured control flow."""

from __future__ import annotations

import enum
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from ..diagnostics import Location
from ..dtypes import DType
from .primitives import Place, Primitive


@dataclass(eq=False, slots=True)
class Var:
    type: DType
    # The author's name for it, if any, which makes rendered code readable.
    hint: str = ""
    # Set by the masking pass on values that have a lane for each element.
    vector: bool = False
    # Made of scalar arguments and literals alone, so that the host can compute it.
    from_scalars: bool = False


@dataclass(frozen=True, eq=False, init=False)
class Const:
    """Equal constants are one object, so that passes compare and hash them as fast as variables."""

    type: DType
    # None where no path reads the value, so that any will do.
    value: float | None

    def __new__(cls, type: DType, value: float | None) -> Const:
        # By spelling, which tells -0.0 from 0.0 and makes NaN equal to itself.
        key = (type, repr(value))
        if (known := _CONSTANTS.get(key)) is None:
            known = super().__new__(cls)
            vars(known).update(type=type, value=value)
        return _CONSTANTS.setdefault(key, known)


_CONSTANTS: dict[tuple[DType, str], Const] = {}

Value = Var | Const


@dataclass(frozen=True)
class Check:
    """The error that a failed check on data raises. `status` is named as in opsmith_status."""

    status: str
    message: str
    bounds: bool = False


class Reducer(enum.Enum):
    """The value names a class in reducers.h."""

    SUM = "Sum"
    PRODUCT = "Product"
    MAX = "Max"
    MIN = "Min"
    ARGMAX = "ArgMax"
    ARGMIN = "ArgMin"
    ANY = "Any"


@dataclass(frozen=True)
class Reduction:
    reducer: Reducer
    written_at: Location = field(compare=False)


class Update(enum.Enum):
    """An atomic update. The value names a class in updates.h."""

    ADD = "AddTo"
    MAX = "RaiseTo"
    MIN = "LowerTo"


@dataclass(frozen=True, eq=False)
class Mark:
    """The stated derivative of a marked value."""

    name: str
    # By operand: the operands, but with the marked value first, to the partial derivative. It is
    # None where that is zero, and a message where there is none.
    partials: tuple[Callable[[], Function] | str | None, ...]


@dataclass(frozen=True)
class Table:
    entries: tuple[Const, ...]


@dataclass(eq=False)
class Block:
    statements: list[Statement] = field(default_factory=list)
    yields: tuple[Value, ...] = ()


# It is not frozen only because that makes it three times slower to create.
@dataclass(eq=False, slots=True)
class Apply:
    results: tuple[Var, ...]
    primitive: Primitive
    operands: tuple[Value, ...]
    detail: Hashable = None

    @property
    def blocks(self) -> tuple[Block, ...]:
        return ()


@dataclass(frozen=True, eq=False)
class Call:
    results: tuple[Var, ...]
    function: Function
    operands: tuple[Value, ...]

    @property
    def blocks(self) -> tuple[Block, ...]:
        return ()


@dataclass(frozen=True, eq=False)
class If:
    """The results are what the block that ran yields."""

    results: tuple[Var, ...]
    condition: Value
    then: Block
    otherwise: Block

    @property
    def operands(self) -> tuple[Value, ...]:
        return (self.condition,)

    @property
    def blocks(self) -> tuple[Block, ...]:
        return (self.then, self.otherwise)


@dataclass(frozen=True, eq=False)
class Loop:
    """Runs while the first carried value, a bool, holds.

    The carried values start as the operands, become what the body yields, and end as the results.
    """

    results: tuple[Var, ...]
    carried: tuple[Var, ...]
    operands: tuple[Value, ...]
    body: Block

    @property
    def blocks(self) -> tuple[Block, ...]:
        return (self.body,)


Statement = Apply | Call | If | Loop


@dataclass(frozen=True, eq=False)
class Function:
    parameters: tuple[Var, ...]
    body: Block

    @cached_property
    def is_pure(self) -> bool:
        return all(
            s.function.is_pure
            if isinstance(s, Call)
            else not isinstance(s, Apply) or s.primitive.place is not Place.IN_ORDER
            for s in walk(self.body)
        )

    @cached_property
    def inlined_size(self) -> int:
        return sum(
            statement.function.inlined_size if isinstance(statement, Call) else 1
            for statement in walk(self.body)
        )


def walk(block: Block) -> Iterator[Statement]:
    """Every statement, each before those nested in it."""
    found: list[Statement] = []
    _gather(block, found)
    return iter(found)


def _gather(block: Block, found: list[Statement]) -> None:
    for statement in block.statements:
        found.append(statement)
        if type(statement) is not Apply:
            for nested in statement.blocks:
                _gather(nested, found)


def uses(block: Block) -> Iterator[Value]:
    """Every use of a value, nested ones included."""
    yield from block.yields
    for statement in walk(block):
        yield from statement.operands
        if not isinstance(statement, Apply):
            for nested in statement.blocks:
                yield from nested.yields


def defined_in(block: Block) -> Iterator[Var]:
    """Every value that the block makes, nested ones included."""
    for statement in walk(block):
        yield from statement.results
        yield from statement.carried if isinstance(statement, Loop) else ()


def applications(block: Block, *wanted: Primitive) -> Iterator[Apply]:
    """Every application of these primitives, nested ones included."""
    return (s for s in walk(block) if isinstance(s, Apply) and s.primitive in wanted)


def is_from_scalars(value: Value) -> bool:
    return isinstance(value, Const) or value.from_scalars


def is_undefined(value: Value) -> bool:
    return isinstance(value, Const) and value.value is None


def cost(block: Block) -> int:
    return sum(s.primitive.cost for s in walk(block) if isinstance(s, Apply))


def is_cheap(block: Block) -> bool:
    """Whether running the block where it is not wanted beats testing for that."""
    return cost(block) <= 6 and all(
        isinstance(statement, Apply) and statement.primitive.place is not Place.IN_ORDER
        for statement in block.statements
    )
