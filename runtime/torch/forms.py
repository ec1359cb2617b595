"""How an overload is spelled in `torch.ops`: its name, its schema, and its arguments and results.

An overload has up to three kinds of form. Its own mutates as the signature says, but returns only
new tensors. The functional form of one that mutates returns the new values instead. And since the
dispatcher takes no number for a tensor, each choice of numbers has a form with `Scalar` there.
"""

import math
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from opsmith.library import Library
from opsmith.overloads import Overload, dtype_name
from opsmith.rules.description import Parameter

Arguments = tuple[Any, ...]
# One for each of an overload's results, mutated arguments included.
Results = tuple[Any, ...]

# A symbolic int costs nothing where it is not one, and spares a recompile where it is.
_TYPES = {
    "tensor": "Tensor",
    "bool": "bool",
    "int": "SymInt",
    "float": "float",
    "scalar": "Scalar",
    "ints": "SymInt[]",
    "string": "str",
    "dtype": "ScalarType",
    "device": "Device",
}
# PyTorch's schemas give most default dtypes by number, and its file formats pin these.
_DTYPE_NUMBERS = {
    "uint8": 0,
    "int8": 1,
    "int16": 2,
    "int32": 3,
    "int64": 4,
    "float16": 5,
    "float32": 6,
    "float64": 7,
    "bool": 11,
    "bfloat16": 15,
    "float8_e5m2": 23,
    "float8_e4m3fn": 24,
}
_ADDED_DEVICE = "_device"
_NAME = re.compile(r"(.+?)(?:__overload_(\w+?))?(?:__numbers((?:_\d+)+))?")


class Form:
    """One that is defined `on_demand` has a name to itself, and so adds no overload to another."""

    def __init__(
        self,
        overload: Overload,
        functional: bool,
        numbers: tuple[int, ...] = (),
        on_demand: bool = False,
    ) -> None:
        self.overload = overload
        self.numbers = numbers
        parameters = overload.parameters
        self.mutated = [index for index, parameter in enumerate(parameters) if parameter.mutated]
        self.functional = functional and bool(self.mutated)
        self.in_place = bool(self.mutated) and not functional
        self.tensors = [
            index
            for index, parameter in enumerate(parameters)
            if parameter.type == "tensor" and index not in numbers
        ]
        self._not_tensors = [k for k in range(len(parameters)) if k not in self.tensors]
        self.returns = [
            index
            for index, result in enumerate(overload.results)
            if self.functional or result.mutates is None
        ]
        self._positional = sum(not parameter.keyword_only for parameter in parameters)
        self._device = next((i for i, p in enumerate(parameters) if p.type == "device"), None)
        self._adds_device = self._device is None and all(
            parameters[index].optional for index in self.tensors
        )

        self.name = overload.name
        if self.functional:
            self.name = functional_name(overload.library, overload.name)
        self.on_demand = on_demand or bool(numbers) or overload.name.startswith("_")
        self.overload_name = "" if self.on_demand else overload.overload
        # To PyTorch, a name that ends in an underscore is that of an op that works in place.
        if self.on_demand and (overload.overload or self.name.endswith("_")):
            self.name += f"__overload_{overload.overload or 'default'}"
        if numbers:
            self.name += "__numbers" + "".join(f"_{index}" for index in numbers)
        if self.name == "name":  # Each namespace of `torch.ops` has that attribute already.
            self.name = "name_"
        if hasattr(torch._ops.OpOverloadPacket, self.overload_name):
            self.overload_name += "_"

    @property
    def full_name(self) -> str:
        return f"{self.name}.{self.overload_name}" if self.overload_name else self.name

    @property
    def is_called_as_op(self) -> bool:
        """Whether the overload's own op takes the same call, and returns all that this does."""
        parameters, results = self.overload.parameters, self.overload.results
        returned = [index for index, result in enumerate(results) if result.returned]
        return (
            not self.functional
            and self.returns in ([], returned)
            and not all(parameters[index].optional for index in self.tensors)
        )

    def schema(self) -> str:
        parameters = self.overload.parameters
        # An argument whose default cannot be written takes those before it along.
        required = max(
            (i for i, p in enumerate(parameters[: self._positional]) if self._default(i) is None),
            default=-1,
        )
        declared = []
        for index, parameter in enumerate(parameters):
            default = self._default(index) if index > required else None
            text = f"{self._type(index)} {parameter.name}"
            declared.append(text if default is None else f"{text}={default}")
        if self._adds_device:
            declared.append(f"Device? {_ADDED_DEVICE}=None")
        if len(declared) > self._positional:
            declared.insert(self._positional, "*")
        returns = ", ".join(["Tensor"] * len(self.returns))
        return f"{self.full_name}({', '.join(declared)}) -> ({returns})"

    def _type(self, index: int) -> str:
        parameter = self.overload.parameters[index]
        if index in self.numbers:
            return "Scalar"
        text = _TYPES[parameter.type]
        if parameter.mutated and self.in_place:
            text += f"(a{index}!)"
        if parameter.length:  # Only `int[N]` takes a lone int.
            symbolic = re.search(rf"SymInt\[\d+\]\?? {parameter.name}\b", self.overload.signature)
            text = f"{'SymInt' if symbolic else 'int'}[{parameter.length}]"
        return text + "?" * (parameter.optional or self._default(index) == "None")

    def _default(self, index: int) -> str | None:
        """One that PyTorch cannot read is written as None, if that means nothing else."""
        parameter = self.overload.parameters[index]
        if not parameter.has_default or index in self.numbers:
            return None
        return _literal(parameter) or (None if parameter.optional else "None")

    def bind(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Arguments:
        """The arguments of a kernel, from which the dispatcher has dropped the defaults."""
        parameters, values = self.overload.parameters, list(args)
        for parameter in parameters[len(args) :]:
            values.append(kwargs.get(parameter.name, parameter.default))
        for index in self._not_tensors:
            if type(value := values[index]) is list:
                values[index] = tuple(value)
            elif value is None and not parameters[index].optional:
                values[index] = parameters[index].default
        return tuple(values)

    def with_true_defaults(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        """For a call in which Inductor has filled in the defaults from the schema."""
        parameters = self.overload.parameters
        named = {p.name: _true_value(p, kwargs[p.name]) for p in parameters if p.name in kwargs}
        return list(map(_true_value, parameters, args)), named

    def spell(
        self, arguments: Arguments, device: torch.device | None
    ) -> tuple[list[Any], dict[str, Any]]:
        """What to call the operator with. `device` places a call that has no tensor."""
        parameters, values = self.overload.parameters, list(arguments)
        for index in self._not_tensors:
            values[index] = _plain(parameters[index], values[index])
        kwargs = {}
        if device is not None and self._device is not None:
            values[self._device] = device
        elif device is not None:
            kwargs[_ADDED_DEVICE] = device
        for index in range(self._positional, len(values)):
            kwargs[parameters[index].name] = values[index]
        return values[: self._positional], kwargs

    def requested_device(self, arguments: Arguments, kwargs: Mapping[str, Any]) -> Any:
        return kwargs.get(_ADDED_DEVICE) if self._device is None else arguments[self._device]

    def pack(self, results: Results) -> Any:
        """What the operator returns."""
        if len(self.returns) == 1:
            return results[self.returns[0]]
        return tuple([results[index] for index in self.returns]) or None

    def unpack(self, returned: Any, arguments: Arguments) -> Results:
        values = (returned,) if len(self.returns) == 1 else returned or ()
        if not self.in_place:
            return tuple(values)
        new = iter(values)
        return tuple(
            next(new) if result.mutates is None else arguments[result.mutates]
            for result in self.overload.results
        )


def functional_name(library: Library, name: str) -> str:
    name += "_functional"
    while name in library._ops:
        name += "_"
    return name


def form_named(library: Library, name: str) -> Form | None:
    """The form that is defined on demand under this name, which may take a build to find."""
    match = _NAME.fullmatch(name)
    if not match or not (match[2] or match[3] or name.startswith(("_vjp_", "_jvp_"))):
        return None
    stem, overload, places = match.groups(default="")
    original = next((op for op in library._ops if functional_name(library, op) == stem), None)
    if (original or re.sub(r"^(_vjp|_jvp)+_", "", stem)) not in library._ops:
        return None
    numbers = tuple(int(place) for place in places.split("_")[1:])
    found = library._overload(original or stem, "" if overload == "default" else overload)
    return Form(found, bool(original), numbers, on_demand=True)


def _literal(parameter: Parameter) -> str | None:
    """The default as PyTorch's schemas write it, where they can."""
    match value := parameter.default:
        case str() if parameter.type == "dtype":
            return str(_DTYPE_NUMBERS[value])
        case str() if parameter.type == "string" and value.isascii() and value.isprintable():
            return '"' + re.sub(r'["\\]', r"\\\g<0>", value) + '"'
        case float() if value == 0 or sys.float_info.min <= abs(value) < math.inf:
            return repr(value)
        case tuple() if not parameter.optional:
            return str(list(value))
        case int() | None:
            return str(value)
    return None


def _true_value(parameter: Parameter, value: Any) -> Any:
    """A schema's default is a number for a dtype, and None where it cannot be written."""
    is_number = parameter.type == "dtype" and isinstance(value, int)
    is_default = is_number or (value is None and not parameter.optional)
    return _plain(parameter, parameter.default) if is_default else value


def _plain(parameter: Parameter, value: Any) -> Any:
    """The value in a type that the dispatcher takes."""
    if value is None or isinstance(value, torch.dtype):
        return value
    if parameter.type == "dtype":
        return getattr(torch, dtype_name(value))
    if parameter.type == "device":
        return torch.device(value)
    return value.item() if hasattr(value, "item") else value  # A NumPy scalar.
