"""One overload of an op, as the bridges to other libraries see it.

`arguments` is always a tuple with a value for each parameter, in order.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from opsmith._core import Op, dtype_name
from opsmith.forks import cached_property
from opsmith.rules.composition import Call, Composition
from opsmith.rules.description import Description, Parameter, Result, read_description
from opsmith.rules.hosts import Host, Spec, host_of
from opsmith.rules.plan import Plan
from opsmith.rules.sizes import Undecided, Unknown
from opsmith.rules.values import Failure

if TYPE_CHECKING:
    from opsmith.library import Library

__all__ = ["Call", "Overload", "Spec", "choose", "dtype_name", "overloads_of"]

_PLAIN = frozenset({bool, int, float, str, type(None)})


class Overload:
    """`Library._overload` makes each once. Its description is read on first use."""

    def __init__(self, op: Op) -> None:
        # An op with just this overload.
        self.op = op
        self.library: Library = op._library
        self.name = op.__name__
        (entry,) = op._entries()
        self.overload, self.signature, self.doc, _, self._text = entry

    def __repr__(self) -> str:
        return f"<opsmith overload {self.signature}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return self.library._overload, (self.name, self.overload)

    @cached_property
    def description(self) -> Description:
        return read_description(self._text, self.name)

    @cached_property
    def kind(self) -> str:
        return self.description.kind

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.description.parameters

    @cached_property
    def results(self) -> tuple[Result, ...]:
        return self.description.results

    @cached_property
    def wanted(self) -> int | None:
        return self.description.wanted

    @cached_property
    def notes(self) -> Mapping[str, Any]:
        return self.description.notes

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, ...]:
        """The arguments of a call that is known to suit this overload."""
        values = [*args, *(kwargs.get(p.name, p.default) for p in self.parameters[len(args) :])]
        for index, parameter in self._converted:
            if values[index] is not None:
                values[index] = _converted(parameter, values[index])
        return tuple(values)

    @cached_property
    def _converted(self) -> list[tuple[int, Parameter]]:
        kinds = ("bool", "int", "float", "scalar", "ints")
        return [(k, p) for k, p in enumerate(self.parameters) if p.type in kinds]

    def run(self, arguments: Sequence[Any], like: Any = None, out: Any = None) -> tuple[Any, ...]:
        """Calls the kernel, and gives an array or None for each of `results`.

        It is never handed over to Python. `like` places a call that has no array.
        """
        return self.op._run(tuple(arguments), out, like)

    def compose(
        self, arguments: Sequence[Any], call: Call, host: Host | None = None
    ) -> tuple[Any, ...]:
        """Runs a composed op's body, with `call(overload, arguments)` for each op in it.

        Later ops get what `call` returned for a mutated argument, which may be a new array.
        """
        with self.naming_errors():
            return Composition(self, arguments, host or host_of(arguments), call).run()

    def variables(self, arguments: Sequence[Any], host: Host) -> tuple[str, ...]:
        """The dtype that the core gives each type variable."""
        return self.op._variables(host, tuple(_stand_in(value, host) for value in arguments))

    def plan(self, arguments: Sequence[Any], host: Host) -> Plan:
        """The shapes of all that the kernel would see. A composed op has none."""
        plan = Plan(self.description, arguments, host, self.variables(arguments, host))
        with self.naming_errors():
            plan.run()
        return plan

    def infer(self, arguments: Sequence[Any], host: Host | None = None) -> tuple[Spec | None, ...]:
        """What `run` would give or raise, with no data, for sizes that may be symbolic.

        A tensor may be a Spec. The host supplies any size that depends on data.
        """
        host = host or host_of(arguments)
        if self.kind == "compose":
            self.variables(arguments, host)
            return self.compose(arguments, lambda op, given: op.infer(given, host), host)
        try:
            plan = self.plan(arguments, host)
            with self.naming_errors():
                return tuple(_spec(plan, index) for index in range(len(self.results)))
        except Undecided:
            problem = "its rules branch on data, which is not known here"
            raise TypeError(f"{self.name}(): {problem}") from None

    def returned(self, results: Sequence[Any]) -> Any:
        """What a call returns, from a value for each of `results`."""
        values = tuple(
            v for v, result in zip(results, self.results, strict=True) if result.returned
        )
        return values[0] if len(values) == 1 else values or None

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            raise failure.kind(f"{self.name}(): {failure}") from failure.__cause__


def _spec(plan: Plan, index: int) -> Spec | None:
    if index in plan.absent:
        return None
    view = plan.results[index]
    shape = [plan.host.new_size(None) if isinstance(s, Unknown) else s for s in view.shape]
    shrinks = plan.description.results[index].shrinks and shape
    if shrinks:
        shape[0] = plan.host.new_size(shape[0])
    if shrinks or any(isinstance(size, Unknown) for size in view.shape):
        return Spec(tuple(shape), view.dtype, plan.strides_for(index, tuple(shape)))
    return Spec(view.shape, view.dtype, view.strides)


def _converted(parameter: Parameter, value: Any) -> Any:
    if parameter.type == "ints":
        is_list = isinstance(value, tuple | list) or getattr(value, "ndim", 0) > 0
        items = value if is_list or isinstance(value, Sequence) else (value,) * parameter.length
        return tuple(map(_number, items))
    value = _number(value)
    return float(value) if parameter.type == "float" and type(value) is int else value


def _number(value: Any) -> Any:
    """The Python number for a NumPy scalar, an enum or the like. A symbol stays as it is."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, int):
        return operator.index(value) + 0
    return value.item() if hasattr(value, "item") else value


def _stand_in(value: Any, host: Host) -> Any:
    kind = type(value)
    if kind in _PLAIN:
        return value
    if isinstance(value, tuple | list) and not isinstance(value, Spec):
        return tuple(_stand_in(item, host) for item in value)
    return 1 if kind is Unknown else host.stand_in(value)


def overloads_of(op: Op) -> tuple[Overload, ...]:
    return tuple(op._library._overload(op.__name__, entry[0]) for entry in op._entries())


def choose(
    op: Op, args: Sequence[Any], kwargs: Mapping[str, Any], host: Host | None = None
) -> tuple[Overload, tuple[Any, ...], Any, Any]:
    """The overload that takes a call, its arguments, and the call's `out` and `like`.

    It raises what the call would if there is none. Arrays need only a shape and a dtype.
    """
    host = host or host_of((*args, *kwargs.values()))
    named = {name: _stand_in(value, host) for name, value in kwargs.items()}
    variant = op._choose(host, *[_stand_in(value, host) for value in args], **named)
    overload = op._library._overload(op.__name__, variant)
    return overload, overload.bind(args, kwargs), kwargs.get("out"), kwargs.get("like")
