"""How an op's printed rules read a call's arguments, as in rules.h."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from opsmith import _core
from opsmith.rules.description import Description
from opsmith.rules.hosts import Host
from opsmith.rules.sizes import Condition, Size, Sizes, Unknown, holds, meets
from opsmith.rules.values import MAX_DIMS, Failure, limited


def number_dtype(number: object) -> str:
    """The dtype of the zero-dim tensor that rules see in place of a number."""
    name = type(number).__name__.lower()
    return "bool" if "bool" in name else "int64" if hasattr(number, "__index__") else "float64"


def absent_results(description: Description, arguments: Sequence[Any], host: Host) -> set[int]:
    """The gradients that a call leaves out, as in Call::is_absent."""
    wanted = -1 if description.wanted is None else arguments[description.wanted]

    def is_floating(value: object) -> bool:
        return host.owns(value) and "float" in _core.dtype_name(host.dtype_of(value))

    return {
        index
        for index, result in enumerate(description.results)
        if result.gradient_of is not None
        and not (wanted >> index & 1 and is_floating(arguments[result.gradient_of]))
    }


class Reader:
    """Its methods take the number of a parameter."""

    def __init__(self, description: Description, arguments: Sequence[Any], host: Host) -> None:
        self.description, self.arguments, self.host = description, arguments, host
        # By parameter, what rules see of a tensor: something with a shape and a dtype.
        self.tensors: dict[int, Any] = {}

    def is_given(self, index: int) -> bool:
        return self.arguments[index] is not None

    def scalar(self, index: int) -> Any:
        if self.arguments[index] is None:
            raise Failure(TypeError, f"{self.name_of(index)} cannot be None here")
        return self.arguments[index]

    flag = integer = real = text = scalar

    def dtype(self, index: int) -> str:
        return _core.dtype_name(self.scalar(index))

    def dims(self, index: int) -> Sizes:
        return limited(self.scalar(index))

    def tensor(self, index: int) -> Any:
        self.scalar(index)
        return self.tensors[index]

    def permutation(self, index: int, length: Size, wrap: bool) -> Sizes:
        given, length = list(map(operator.index, self.dims(index))), operator.index(length)
        order = tuple(dim + max(length, 0) if wrap and dim < 0 else dim for dim in given)
        if 0 <= length <= MAX_DIMS and sorted(order) == list(range(length)):
            return order
        dims = f"{length} dims once{'' if wrap else ', counting from 0'}"
        raise Failure(ValueError, f"{self.name_of(index)} must name each of {dims}, but is {given}")

    def min(self, index: int) -> Size:
        return self._range(index)[0]

    def max(self, index: int) -> Size:
        return self._range(index)[1]

    def _range(self, index: int) -> tuple[Size, Size]:
        if any(holds(size == 0) for size in self.tensor(index).shape):
            problem = "is empty, so no size can be inferred from it"
            raise Failure(ValueError, f"{self.name_of(index)} {problem}")
        argument = self.arguments[index]
        if not self.host.owns(argument):
            return operator.index(argument), operator.index(argument)
        return self.host.find_range(argument) or (Unknown(), Unknown())

    def require(self, condition: Condition, text: str, shown: Sequence[int]) -> None:
        if not meets(condition):
            found = " and ".join(map(self._describe, shown))
            raise Failure(
                ValueError, f"expected {text}, but {found}" if shown else f"expected {text}"
            )

    def _describe(self, index: int) -> str:
        parameter, value = self.description.parameters[index], self.arguments[index]
        if index in self.tensors:
            return f"{parameter.name} has shape {list(self.tensors[index].shape)}"
        if value is not None and parameter.type == "dtype":
            return f"{parameter.name} does not meet that"
        if isinstance(value, float):
            value = f"{value:g}"
        elif isinstance(value, str | tuple):
            value = f"'{value}'" if isinstance(value, str) else list(value)
        return f"{parameter.name} is {value}"

    def name_of(self, index: int) -> str:
        return f"argument '{self.description.parameters[index].name}'"
