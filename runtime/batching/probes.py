"""Runs rules on labelled dims, to see which dims of which tensors a kernel walks together.

One size may be left free. If the rules pass without looking into it, and only one dim of each
kernel's domain walks the dims of that size, then the call is independent along them at any size.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from opsmith.overloads import Overload, Spec, dtype_name
from opsmith.rules.description import Operand
from opsmith.rules.hosts import Host
from opsmith.rules.plan import Plan
from opsmith.rules.sizes import Size, Sizes, Undecided, Unknown, holds
from opsmith.rules.views import View

FREE = Unknown(free=True, is_size=True)
# What a probe may raise where the real call, or a part of it, would not do.
REFUSALS = (Undecided, TypeError, ValueError, IndexError, ZeroDivisionError)


@dataclass(frozen=True)
class Step:
    """Stands in for a stride: so many elements along one dim of one tensor."""

    tensor: Hashable
    # From the end, and not counting the free dim, which is None. So batching changes no label.
    dim: int | None
    times: Size = 1

    def __mul__(self, factor: Size) -> Step:
        return replace(self, times=self.times * factor)

    def __radd__(self, offset: object) -> tuple[object, Step]:
        return offset, self

    __rmul__ = __mul__


def _steps(tensor: Hashable, shape: Sizes) -> tuple[Step, ...]:
    places = iter(range(-sum(size is not FREE for size in shape), 0))
    return tuple(Step(tensor, None if size is FREE else next(places)) for size in shape)


class Labelled(Spec):
    # The number of an argument, or those of a kernel and of its result.
    name: Hashable


def labelled(name: Hashable, shape: Sizes, dtype: str) -> Labelled:
    spec = Labelled(shape, dtype, _steps(name, shape))
    spec.name = name
    return spec


def specs_of(overload: Overload, arguments: Sequence[Any], host: Host) -> list[Any]:
    """The arguments, with each array labelled by its parameter."""
    return [
        labelled(index, tuple(value.shape), dtype_name(host.dtype_of(value)))
        if parameter.type == "tensor" and value is not None and host.owns(value)
        else value
        for index, (parameter, value) in enumerate(zip(overload.parameters, arguments, strict=True))
    ]


def free_dim(shape: Sizes) -> int | None:
    dims = [dim for dim, size in enumerate(shape) if isinstance(size, Unknown)]
    if len(dims) > 1 or any(shape[dim] is not FREE for dim in dims):
        raise Undecided
    return dims[0] if dims else None


def _read_of(shape: Sizes, item: int | str | None) -> Sizes:
    if isinstance(item, int):
        return shape[item:][:1]
    return (len(shape),) if item == "length" else shape


class Walk(NamedTuple):
    """How a kernel moves through an operand."""

    operand: Operand
    # For each dim of the domain, the size and the step, or None where the operand lacks it.
    along: list[tuple[Size, Step | int] | None]
    # The dims that the body indexes itself, each after the number of its subscript.
    subscripted: list[tuple[int, tuple[Size, Step | int]]]
    offset: object


class Probe(Plan):
    def __init__(
        self, overload: Overload, arguments: Sequence[Any], host: Host, number: int
    ) -> None:
        variables = overload.variables(arguments, host)
        super().__init__(overload.description, arguments, host, variables)
        self.overload, self._number = overload, number
        with overload.naming_errors():
            self.run()

    def strides_for(self, result: int, shape: Sizes) -> Sizes:
        return _steps((self._number, result), shape)

    def label(self, result: int, view: View) -> Labelled:
        return labelled((self._number, result), view.shape, view.dtype)

    def set_strides(self, result: int, strides: Sizes) -> None:
        """They change no value."""

    def whole(self, operand: Operand) -> View:
        return (self.results if operand.writes else self.tensors)[operand.source]

    def walks(self) -> Iterator[Walk]:
        for number, view in sorted(self.views.items()):
            operand = self.description.operands[number]
            count = len(view.shape) - operand.subscripts * (self.description.kind == "indexed")
            dims = view.dims[:count]
            lacks = self.row_dims if operand.per_row and not self.keeps_dims(operand) else ()
            along = [
                dims.pop() if dims and dim not in lacks else None
                for dim in reversed(range(len(self.domain)))
            ]
            along.reverse()
            subscripted = dict(enumerate(view.dims[count:]))
            for dim, places in self._walked_by_index().values():
                for place in (place for user, place in places if user == number):
                    along[dim] = subscripted.pop(place)
            yield Walk(operand, along, list(subscripted.items()), view.offset)

    def _walked_by_index(self) -> dict[int, tuple[int, Sequence[tuple[int, int]]]]:
        """By operand, the coordinates that walk whole dims just as the position would."""
        found = {}
        for coordinate, places in self.description.subscripting.items():
            dim = self.description.operands[coordinate].source % len(self.domain)
            users = [user for user, _ in places]
            if len(set(users)) == len(users) and all(self._can_walk(dim, *p) for p in places):
                found[coordinate] = dim, places
        dims = [dim for dim, _ in found.values()]
        return {number: walked for number, walked in found.items() if dims.count(walked[0]) == 1}

    def _can_walk(self, dim: int, number: int, place: int) -> bool:
        if (view := self.views.get(number)) is None:
            return True
        count = len(view.shape) - self.description.operands[number].subscripts
        own = dim - len(self.domain) + count
        is_still = own < 0 or view.strides[own] == 0
        return is_still and holds(view.shape[count + place] == self.domain[dim])

    def coordinates(self) -> list[int]:
        """The dims of the domain along which the body reads its position."""
        walked = self._walked_by_index()
        return [
            operand.source % len(self.domain)
            for number, operand in enumerate(self.description.operands)
            if not (operand.reads or operand.writes or number in walked)
        ]

    def check_independent(self) -> None:
        """Raises Undecided unless the parts along the free dim can run apart."""
        free = {index: free_dim(view.shape) for index, view in self.tensors.items()}
        for value in (*self.arguments, *self.fills.values()):
            items = value if type(value) is tuple else (value,)
            if any(isinstance(item, Unknown) for item in items):
                raise Undecided
        if all(dim is None for dim in free.values()):
            return
        dim = free_dim(self.domain)
        if dim is None or dim in self.row_dims or dim in self.coordinates():
            raise Undecided
        for index, item in self.description.kernel_reads:
            shape = self.tensors[index].shape if index in self.tensors else ()
            if any(size is FREE for size in _read_of(shape, item)):
                raise Undecided
        for index, result in enumerate(self.description.results):
            if free_dim(self.results[index].shape) is None and result.gradient_of is None:
                raise Undecided
        for walk in self.walks():
            self._check_walk(walk, dim)

    def _check_walk(self, walk: Walk, dim: int) -> None:
        whole = self.whole(walk.operand)
        own = free_dim(whole.shape)
        moved = walk.along[dim]
        step = moved[1] if moved and moved[0] is FREE else 0
        others = [
            *dict(walk.subscripted).values(),
            *filter(None, walk.along[:dim] + walk.along[dim + 1 :]),
        ]
        if step != (0 if own is None else whole.strides[own]) or any(
            isinstance(size, Unknown) or (isinstance(other, Step) and other.dim is None)
            for size, other in others
        ):
            raise Undecided


class _ProbeOfPart(Probe):
    def _range(self, index: int) -> tuple[Size, Size]:
        raise Undecided  # Each part would find its own.


class Trace(NamedTuple):
    """The kernels that a call runs, which for a composed op are several, and what it gives."""

    probes: list[Probe]
    results: Sequence[Spec | None]


def trace(overload: Overload, arguments: Sequence[Any], host: Host, whole: bool = False) -> Trace:
    """The arrays among `arguments` are labelled Specs. Only a `whole` call may size by data."""
    kind = Probe if whole else _ProbeOfPart
    probes: list[Probe] = []

    def call(callee: Overload, given: Sequence[Any]) -> Sequence[Spec | None]:
        if callee.kind == "compose":
            return callee.compose(given, call, host)
        probes.append(probe := kind(callee, given, host, len(probes)))
        views = sorted(probe.results.items())
        return [None if k in probe.absent else probe.label(k, view) for k, view in views]

    return Trace(probes, call(overload, arguments))


def check_independent(found: Trace) -> None:
    for probe in found.probes:
        probe.check_independent()
    # The parts of a gradient must be added up before another op reads it.
    for probe in found.probes if len(found.probes) > 1 else ():
        is_split = free_dim(probe.domain) is not None
        present = (view for k, view in probe.results.items() if k not in probe.absent)
        if is_split and any(free_dim(view.shape) is None for view in present):
            raise Undecided


def is_batch_of(batch: Trace, example: Trace) -> bool:
    """Whether the kernels do at each place along the free dim just what they do for one example."""
    return len(batch.probes) == len(example.probes) and all(
        _work(ours) == _work(theirs)
        for ours, theirs in zip(batch.probes, example.probes, strict=True)
    )


def _work(probe: Probe) -> list[object]:
    """All that a kernel's results depend on but the data and the free dim."""
    kept = [dim for dim, size in enumerate(probe.domain) if size is not FREE]

    def moves(along: tuple[Size, Step | int] | None) -> object:
        return 0 if along is None or holds(along[0] == 1) else along[1]

    def read(index: int, item: int | str | None) -> object:
        tensor = probe.tensors.get(index)
        return _read_of(tensor.shape, item) if tensor else probe.arguments[index]

    def without_batch(view: View) -> list[object]:
        dims = [(size, step) for size, step in view.dims if size is not FREE]
        return [dim for dim in dims if not holds(dim[0] == 1)]

    return [
        probe.overload,
        probe.variables,
        [(probe.domain[dim], dim in probe.row_dims) for dim in kept],
        [kept.index(dim) for dim in probe.coordinates()],
        [([moves(w.along[dim]) for dim in kept], w.subscripted, w.offset) for w in probe.walks()],
        [without_batch(view) for _, view in sorted(probe.results.items())],
        [without_batch(f) if isinstance(f, View) else f for f in probe.fills.values()],
        [read(index, item) for index, item in probe.description.kernel_reads],
        [
            getattr(probe.arguments[index], "name", probe.arguments[index])
            for index in probe.tensors
        ],
    ]
