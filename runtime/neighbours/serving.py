"""What every wrapper's call has in common."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from opsmith._core import Op
from opsmith.batching import probes
from opsmith.handover import call_functionally
from opsmith.overloads import Call, Overload, choose
from opsmith.rules.hosts import Host


@dataclass(frozen=True)
class Wrapper:
    # As in "cannot be used with a Dask array".
    noun: str
    types: tuple[type, ...]
    # Runs an op on arguments of which some are wrapped.
    apply: Call
    # An array with the dtype of a wrapped one, if that has none of its own.
    sample: Callable[[Any], Any] = lambda wrapped: wrapped
    # If so, `apply` takes a composed op whole: the arrays in its body meet by position.
    has_labels: bool = False

    def call(self, op: Op, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if not any(isinstance(v, self.types) for v in (*args, *kwargs.values())):
            return NotImplemented
        if kwargs.get("out") is not None:
            problem = f"cannot be used with {self.noun}; take the result instead"
            raise TypeError(f"{op.__name__}(): argument 'out' {problem}")
        samples = {name: self._sampled(value) for name, value in kwargs.items()}
        overload, *_ = choose(op, [self._sampled(value) for value in args], samples)
        arguments = overload.bind(args, kwargs)
        if not any(self.among(overload, arguments)):
            return NotImplemented
        if mutated := [parameter.name for parameter in overload.parameters if parameter.mutated]:
            problem = f"mutates argument '{mutated[0]}', so it cannot be used with {self.noun}"
            raise TypeError(f"{overload.name}(): {problem}")
        return overload.returned(self._run(overload, arguments))

    def among(self, overload: Overload, arguments: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        """The wrapped tensors, each after the number of its parameter."""
        for index, (parameter, value) in enumerate(
            zip(overload.parameters, arguments, strict=True)
        ):
            if parameter.type == "tensor" and isinstance(value, self.types):
                yield index, value

    def is_elementwise(self, overload: Overload, arguments: Sequence[Any]) -> bool:
        """Whether it is like a ufunc: each result's element comes from those at the same place."""
        kernels = [overload]
        if overload.kind == "compose":
            # Its arrays need not broadcast by position yet, so it is tried on single elements.
            specs = probes.specs_of(overload, [*map(self._sampled, arguments)], host := Host())
            single = [
                probes.labelled(s.name, (1,) * len(s.shape), s.dtype)
                if isinstance(s, probes.Labelled)
                else s
                for s in specs
            ]
            try:
                kernels = [probe.overload for probe in probes.trace(overload, single, host).probes]
            except probes.REFUSALS:
                return False
        return all(
            kernel.kind == "pointwise"
            and not any(operand.viewed for operand in kernel.description.operands)
            for kernel in kernels
        )

    def _sampled(self, value: Any) -> Any:
        return self.sample(value) if isinstance(value, self.types) else value

    def _run(self, overload: Overload, arguments: tuple[Any, ...]) -> Sequence[Any]:
        if not any(self.among(overload, arguments)):
            return call_functionally(overload, arguments)
        if overload.kind == "compose" and not self.has_labels:
            return overload.compose(arguments, self._run)
        return self.apply(overload, arguments)


def replaced(arguments: Sequence[Any], values: Mapping[int, Any]) -> tuple[Any, ...]:
    return tuple(values.get(index, value) for index, value in enumerate(arguments))


def shared_name(objects: Sequence[Any]) -> Any:
    names = [getattr(each, "name", None) for each in objects]
    return names[0] if all(name == names[0] for name in names) else None
