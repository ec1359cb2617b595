"""Runs the body of a composed op, whose calls the caller makes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

from opsmith import _core
from opsmith.rules.hosts import Host
from opsmith.rules.reading import Reader, number_dtype
from opsmith.rules.sizes import Sizes
from opsmith.rules.values import Failure

if TYPE_CHECKING:
    from opsmith.overloads import Overload

Call = Callable[["Overload", tuple[Any, ...]], Sequence[Any]]
_ERRORS = (TypeError, ValueError, IndexError, ZeroDivisionError, MemoryError)


class _Tensor:
    """Holds a tensor's latest value, so that a call may mutate it or return a new one."""

    def __init__(self, value: Any, host: Host) -> None:
        self.value, self._host = value, host

    @property
    def shape(self) -> Sizes:
        return tuple(getattr(self.value, "shape", ()))

    @property
    def dtype(self) -> str:
        if not hasattr(self.value, "dtype"):
            return number_dtype(self.value)
        return _core.dtype_name(self._host.dtype_of(self.value))


class Composition(Reader):
    def __init__(
        self, overload: Overload, arguments: Sequence[Any], host: Host, call: Call
    ) -> None:
        super().__init__(overload.description, arguments, host)
        self._library, self._call = overload.library, call
        self._results: dict[int, _Tensor] = {}
        for index, parameter in enumerate(overload.parameters):
            if parameter.type == "tensor" and arguments[index] is not None:
                self.tensors[index] = _Tensor(arguments[index], host)

    def run(self) -> tuple[Any, ...]:
        for step in (self.description.rules, self.description.compose):
            if step:
                step(self)
        return tuple(
            (self._results[k] if result.mutates is None else self.tensors[result.mutates]).value
            for k, result in enumerate(self.description.results)
        )

    def forwarded(self, index: int) -> Any:
        return self.tensors.get(index, self.arguments[index])

    def op(
        self, built_in: bool, name: str, variant: str, given: Mapping[str, Any]
    ) -> list[_Tensor]:
        library = import_module("opsmith.ops")._library if built_in else self._library
        callee = library._overload(name, variant)
        values = {key: v.value if isinstance(v, _Tensor) else v for key, v in given.items()}
        try:
            written = self._call(callee, callee.bind((), values))
        except _ERRORS as error:
            if type(error) not in _ERRORS:
                raise
            raise Failure(type(error), str(error)) from error
        tensors = []
        for result, value in zip(callee.results, written, strict=True):
            if result.mutates is None:
                tensors.append(_Tensor(value, self.host))
            else:
                tensors.append(given[callee.parameters[result.mutates].name])
                tensors[-1].value = value
        return tensors

    def set_result(self, index: int, tensor: _Tensor) -> None:
        self._results[index] = tensor
