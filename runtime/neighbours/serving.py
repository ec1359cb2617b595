"""What every wrapper's call has in common."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from opsmith._core import Op
from opsmith.overloads import Call, Overload, choose


@dataclass(frozen=True)
class Wrapper:
    # As in "cannot be used with a Dask array".
    noun: str
    types: tuple[type, ...]
    # Runs an op that is not composed, on arguments of which some are wrapped.
    apply: Call
    # An array with the dtype of a wrapped one, if that has none of its own.
    sample: Callable[[Any], Any] = lambda wrapped: wrapped

    def call(self, op: Op, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        def sampled(value: Any) -> Any:
            return self.sample(value) if isinstance(value, self.types) else value

        if not any(isinstance(v, self.types) for v in (*args, *kwargs.values())):
            return NotImplemented
        if kwargs.get("out") is not None:
            problem = f"cannot be used with {self.noun}; take the result instead"
            raise TypeError(f"{op.__name__}(): argument 'out' {problem}")
        samples = {name: sampled(value) for name, value in kwargs.items()}
        overload, *_ = choose(op, [sampled(value) for value in args], samples)
        arguments = overload.bind(args, kwargs)
        if not any(self.among(overload, arguments)):
            return NotImplemented
        return overload.returned(self._run(overload, arguments))

    def among(self, overload: Overload, arguments: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        """The wrapped tensors, each after the number of its parameter."""
        for index, (parameter, value) in enumerate(
            zip(overload.parameters, arguments, strict=True)
        ):
            if parameter.type == "tensor" and isinstance(value, self.types):
                yield index, value

    def _run(self, overload: Overload, arguments: tuple[Any, ...]) -> Sequence[Any]:
        if not any(self.among(overload, arguments)):
            return call_unwrapped(overload, arguments)
        if mutated := [parameter.name for parameter in overload.parameters if parameter.mutated]:
            problem = f"mutates argument '{mutated[0]}', so it cannot be used with {self.noun}"
            raise TypeError(f"{overload.name}(): {problem}")
        if overload.kind == "compose":
            return overload.compose(arguments, self._run)
        return self.apply(overload, arguments)


def call_unwrapped(overload: Overload, arguments: Sequence[Any]) -> tuple[Any, ...]:
    """A value for each result. The call is handed on if the arrays are wrappers themselves."""
    names = (parameter.name for parameter in overload.parameters)
    returned = overload.op(**dict(zip(names, arguments, strict=True)))
    given = iter(returned if isinstance(returned, tuple) else (returned,))
    return tuple(
        next(given) if result.returned or result.mutates is None else arguments[result.mutates]
        for result in overload.results
    )


def replaced(arguments: Sequence[Any], values: Mapping[int, Any]) -> tuple[Any, ...]:
    return tuple(values.get(index, value) for index, value in enumerate(arguments))


def is_elementwise(overload: Overload) -> bool:
    """Whether it is like a ufunc: each result's element comes from those at the same place."""
    operands = overload.description.operands
    return overload.kind == "pointwise" and not any(operand.viewed for operand in operands)


def shared_name(objects: Sequence[Any]) -> Any:
    names = [getattr(each, "name", None) for each in objects]
    return names[0] if all(name == names[0] for name in names) else None
