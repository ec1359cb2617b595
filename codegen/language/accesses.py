"""What an indexed body sees: its position, and tensors with checked loads, stores and updates."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from types import EllipsisType

from ..diagnostics import counted
from ..dtypes import BOOL, INT64, DType, Kind
from ..ir import primitives
from ..ir.builder import constant
from ..ir.nodes import Check, Update, Value
from ..ir.op import Operand, Role
from ..ir.rules import Argument, ResultTensor, Rule, RuleType, view_steps
from ..passes.patterns import may_share_places
from ..schema.model import DTypeSource, Entry
from ..schema.parameters import MAX_DIMS, MAX_OPERANDS
from .arithmetic import Arithmetic
from .checks import expect, report, within
from .positions import Positions
from .rules import literal, operate
from .sequences import list_item
from .subscripts import Each, Subscripted, counts_from_end
from .syntax import Misuse
from .values import IntList

POSITION = "i"
_Access = Callable[[int, list[Value]], tuple[Value, ...]]


def operand_number(operands: list[Operand], operand: Operand) -> int:
    """Its place in the list that an op's kernels share, to which it is added if it is new."""
    if operand not in operands:
        if len(operands) == MAX_OPERANDS:
            raise Misuse(f"a body can use at most {MAX_OPERANDS} tensors and coordinates")
        operands.append(operand)
    return operands.index(operand)


@dataclass(frozen=True, eq=False)
class _Position(Subscripted):
    # The coordinates before this one are left out.
    start: int = 0


class Accesses:
    """One kernel's tensors. Each way of indexing one becomes an operand in the op's shared list."""

    def __init__(
        self,
        entry: Entry,
        operands: list[Operand],
        dtypes: Mapping[DTypeSource, DType],
        positions: Positions,
    ) -> None:
        self.entry, self.operands, self.dtypes, self.positions = entry, operands, dtypes, positions
        self._coordinates: tuple[object, ...] | None = None
        self.position = _Position("the position", self._coordinate)
        self._loaded_from: dict[Value, str] = {}
        self._written: dict[Operand, Operand] = {}

    def tensor(self, operand: Operand) -> Subscripted:
        name = operand.name
        _, source = view_steps(self._whole(operand))
        shape = None
        if isinstance(source, Argument) and source.parameter.name == name:
            shape = IntList(source.parameter.index, f"the shape of '{name}'")
        read = partial(self._read, operand, shape) if isinstance(source, Argument) else _unreadable
        if not operand.role.writes:
            return Subscripted(f"the tensor '{name}'", read, shape=shape)
        return Subscripted(f"the result '{name}'", read, partial(self._store, operand), shape)

    def _whole(self, operand: Operand) -> Rule:
        if operand.view:
            return operand.view
        if not operand.role.writes:
            return Argument(RuleType.TENSOR, self.entry.parameters[operand.source])
        mutated = self.entry.results[operand.source].mutates
        return Argument(RuleType.TENSOR, mutated) if mutated else ResultTensor(operand.source)

    def _coordinate(self, arithmetic: Arithmetic, subscripts: tuple[object, ...]) -> object:
        match subscripts:
            case [int(axis)] if -MAX_DIMS <= axis < MAX_DIMS:
                operand = Operand(f"{POSITION}[{axis:d}]", Role.COORDINATE, int(axis), INT64)
                number, build = operand_number(self.operands, operand), arithmetic.builder
                return build.apply(primitives.COORDINATE, type=INT64, detail=number)
            case [slice(start=int(start), stop=None, step=None)] if 0 <= start < MAX_DIMS:
                return _Position("part of the position", partial(self._rest, start), start=start)
            case [Each()]:
                return self._rest(0, arithmetic, subscripts)
        raise Misuse(
            f"expected a constant dim, as in {POSITION}[0], or {POSITION}[1:] and the like"
        )

    def _rest(self, start: int, arithmetic: Arithmetic, subscripts: tuple[object, ...]) -> object:
        match subscripts:
            case [Each(count)]:
                self.positions.ranks.add(start + count)
                named = tuple(self._coordinate(arithmetic, (start + k,)) for k in range(count))
                if not start:
                    self._coordinates = named
                return named
        raise Misuse(f"part of the position can only index a tensor, as in x[k, *{POSITION}[1:]]")

    def _read(
        self,
        tensor: Operand,
        shape: IntList | None,
        arithmetic: Arithmetic,
        subscripts: tuple[object, ...],
    ) -> object:
        match subscripts:
            case [*leading, Each(count)]:
                if tensor.view or not shape:
                    raise Misuse("a view cannot be unpacked; index each element")
                size = list_item(arithmetic, shape, -1)
                fits = arithmetic.cast(arithmetic.apply(primitives.EQUAL, "==", size, count), BOOL)
                check = Check("VALUE_ERROR", f"the last dim of '{tensor.name}' must be {count}")
                expect(arithmetic, fits, check)
                read = partial(self._read, tensor, shape, arithmetic)
                return tuple(read((*leading, k)) for k in range(count))
            case [EllipsisType(), _] if not tensor.role.writes:
                # With no more dims than the position has, the index replaces its last coordinate.
                whole, domain = self._whole(tensor), self.positions.shape
                self.positions.dotted.setdefault(tensor.name, whole)
                alike = operate("equal", operate("ndim", whole), operate("len", domain))
                view = operate("choose", alike, operate("along", whole, literal(-1), domain), whole)
                tensor = replace(tensor, role=Role.VIEWED_INPUT, view=view)
        return self._load(tensor, arithmetic, subscripts)

    def _with_position(self, tensor: Operand, subscripts: tuple[object, ...]) -> tuple[object, ...]:
        """The subscripts, with the position in place of what stands for it."""
        if any(subscript is ... for subscript in subscripts):
            if subscripts[0] is not ... or len(subscripts) != 2:
                raise Misuse(f"'...' can stand only before one index; write x[*{POSITION}, j, k]")
            if tensor.role.writes:
                self.positions.is_before_a_dim = True
            return (self.position, subscripts[1])
        is_own = tensor.name == self.positions.owner and subscripts == self._coordinates
        return (self.position,) if is_own else subscripts

    def _load(
        self, tensor: Operand, arithmetic: Arithmetic, subscripts: tuple[object, ...]
    ) -> Value:
        dtype = self.dtypes[tensor.dtype]

        def load(number: int, indices: list[Value]) -> tuple[Value, ...]:
            if tensor.role.writes and may_share_places(self.operands[number]):
                raise Misuse(
                    f"other positions may write to this element of '{tensor.name}', so it cannot "
                    "be read; write '+=', atomic_max or atomic_min"
                )
            detail, build = (number, dtype), arithmetic.builder
            return (build.apply(primitives.LOAD, *indices, type=dtype.compute, detail=detail),)

        (element,) = self._checked(tensor, arithmetic, subscripts, load)
        self._loaded_from[element] = tensor.name
        return element

    def _store(
        self,
        tensor: Operand,
        arithmetic: Arithmetic,
        subscripts: tuple[object, ...],
        value: object,
        update: Update | None,
    ) -> None:
        dtype = self.dtypes[tensor.dtype]
        if update and dtype.kind is Kind.OPAQUE:
            raise Misuse("an update looks into its dtype")
        element = arithmetic.for_storing(value, dtype)

        def store(number: int, indices: list[Value]) -> tuple[Value, ...]:
            primitive = primitives.UPDATE if update else primitives.STORE
            arithmetic.builder.effect(primitive, element, *indices, detail=(number, dtype, update))
            return ()

        self._checked(tensor, arithmetic, subscripts, store)

    def _indexed(self, tensor: Operand, subscripts: tuple[object, ...]) -> Operand:
        """The operand whose first dims are the position's, and whose last take the subscripts."""
        positions = [(k, s) for k, s in enumerate(subscripts) if isinstance(s, _Position)]
        if len(positions) > 1:
            raise Misuse("the position can stand only once among subscripts")
        if len(subscripts) > MAX_DIMS:
            raise Misuse(f"a tensor has at most {counted(MAX_DIMS, 'dim')}")
        operand = replace(
            tensor, anchored=bool(positions), subscripts=len(subscripts) - len(positions)
        )
        for place, position in positions:
            if place or position.start:
                view = operate(
                    "anchor", self._whole(tensor), literal(place), literal(position.start)
                )
                role = Role.VIEWED_OUTPUT if tensor.role.writes else Role.VIEWED_INPUT
                operand = replace(operand, role=role, view=view)
        if tensor.role.writes and self._written.setdefault(tensor, operand) != operand:
            raise Misuse(f"every use of '{tensor.name}' must be indexed in the same way")
        return operand

    def _checked(
        self,
        tensor: Operand,
        arithmetic: Arithmetic,
        subscripts: tuple[object, ...],
        access: _Access,
    ) -> tuple[Value, ...]:
        build = arithmetic.builder
        subscripts = self._with_position(tensor, subscripts)
        number = operand_number(self.operands, self._indexed(tensor, subscripts))
        anchor = next(
            (k for k, s in enumerate(subscripts) if isinstance(s, _Position)), len(subscripts)
        )
        # Those after the position are counted from the end, since its length is not known.
        dims = [
            k if k < anchor else k - len(subscripts) for k in range(len(subscripts)) if k != anchor
        ]
        indices = [
            arithmetic.convert(arithmetic.integer(subscripts[k], "an index"), INT64) for k in dims
        ]

        def from_subscript(k: int) -> tuple[Value, ...]:
            if k == len(indices):
                return access(number, indices)
            size = build.apply(primitives.SIZE, type=INT64, detail=(number, k))
            if counts_from_end(subscripts[dims[k]]):
                indices[k] = build.apply(primitives.ADD, size, indices[k])
            with build.inside() as valid:
                valid.yields = from_subscript(k + 1)
            with build.inside() as invalid:
                where = f"dim {dims[k]} of " * (not tensor.view) + f"'{tensor.name}'"
                if source := self._loaded_from.get(indices[k]):
                    where = f"argument '{source}', as an index into {where}"
                check = Check("INDEX_ERROR", where, bounds=True)
                report(arithmetic, check, indices[k], size)
                invalid.yields = tuple(constant(value.type, 0) for value in valid.yields)
            return build.branch(within(arithmetic, indices[k], size), valid, invalid)

        return from_subscript(0)


def _unreadable(arithmetic: Arithmetic, subscripts: tuple[object, ...]) -> object:
    raise Misuse("a result can be stored to, but not read; keep the value in a variable")
