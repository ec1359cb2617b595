"""The types that generated stubs are written in.

Other libraries' arrays are known by their shape, so that a type checker needs none installed.
"""

from collections.abc import Sequence
from typing import Any, Literal, Protocol, SupportsIndex, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

_Plain = TypeVar("_Plain", covariant=True)

class _Shaped(Protocol):
    @property
    def shape(self) -> Any: ...

# These two methods give a library's plain array, as ops do: a Tensor, even for an nn.Parameter.
class _Tensor(_Shaped, Protocol[_Plain]):
    def detach(self) -> _Plain: ...

class _Array(_Shaped, Protocol[_Plain]):
    def copy(self) -> _Plain: ...

class _TorchDType(Protocol):
    @property
    def is_floating_point(self) -> bool: ...

class _TorchDevice(Protocol):
    @property
    def type(self) -> str: ...

class _CuPyDevice(Protocol):
    @property
    def id(self) -> int: ...

Result = TypeVar("Result")
Array: TypeAlias = _Tensor[Result] | _Array[Result]
AnyArray: TypeAlias = Array[Any]
NumPy: TypeAlias = NDArray[Any]

Bool: TypeAlias = bool | np.bool
Int: TypeAlias = SupportsIndex
Ints: TypeAlias = Sequence[SupportsIndex] | NDArray[np.integer[Any]]
Float: TypeAlias = float | np.integer[Any] | np.floating[Any]
Scalar: TypeAlias = Float | np.bool
String: TypeAlias = str
NumPyDType: TypeAlias = str | type | np.dtype[Any]
DType: TypeAlias = NumPyDType | _TorchDType
Cpu: TypeAlias = Literal["cpu"]
Device: TypeAlias = str | _TorchDevice | _CuPyDevice
