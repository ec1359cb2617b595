"""As much of CuPy as Opsmith and its tests use, on the host executor's devices and streams."""

from __future__ import annotations

import ctypes
import math
import sys
import threading
import weakref
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from types import ModuleType, SimpleNamespace
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from .executor import Executor
from .floats import Array

_executor: Executor
_calls: SimpleNamespace
_streams = threading.local()

_DLPACK_CUDA = 2
# By a dtype's name, or else its kind.
_DLPACK_CODES = {
    "bfloat16": 4,
    "float8_e4m3fn": 10,
    "float8_e5m2": 12,
    "i": 0,
    "u": 1,
    "f": 2,
    "b": 6,
}
_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_CAPSULE_NAME = b"dltensor"


def install(executor: Executor) -> ModuleType:
    """Becomes the module `cupy`, of which a process can have only one."""
    global _executor, _calls
    _executor, _calls = executor, executor.calls
    assert sys.modules.setdefault("cupy", sys.modules[__name__]).__name__ == __name__
    return sys.modules[__name__]


class _DLTensor(ctypes.Structure):
    _fields_ = (
        *(("data", c_void_p), ("device_type", c_int32), ("device_id", c_int32), ("ndim", c_int32)),
        *(("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16)),
        *(("shape", POINTER(c_int64)), ("strides", POINTER(c_int64)), ("byte_offset", c_uint64)),
    )


class Device:
    def __init__(self, id: int | None = None) -> None:
        self.id = _calls.current_device() if id is None else id

    def __enter__(self) -> Self:
        self._former = _calls.current_device()
        _calls.use_device(self.id)
        return self

    def __exit__(self, *_: object) -> None:
        _calls.use_device(self._former)


class Stream:
    def __init__(self, null: bool = False, non_blocking: bool = True) -> None:
        self._device = str(Device().id)
        self.ptr = 0 if null else _calls.create_stream(Device().id)

    def __enter__(self) -> Self:
        self._former = get_current_stream()
        setattr(_streams, self._device, self)
        return self

    def __exit__(self, *_: object) -> None:
        setattr(_streams, self._device, self._former)

    def synchronize(self) -> None:
        _executor.wait(self.ptr)

    def begin_capture(self) -> None:
        _calls.begin_capture(self.ptr)

    def end_capture(self) -> SimpleNamespace:
        graph = _calls.end_capture(self.ptr)
        return SimpleNamespace(launch=lambda: _calls.replay(graph, get_current_stream().ptr))


def get_current_stream(device_id: int | None = None) -> Stream:
    return getattr(_streams, str(Device(device_id).id), None) or Stream(null=True)


class _Memory:
    def __init__(self, size: int) -> None:
        self.device = Device()
        if not (address := _calls.allocate(size, self.device.id)):
            raise MemoryError(f"out of memory allocating {size} bytes")
        self.ptr = address
        self.bytes = np.ctypeslib.as_array((c_uint8 * size).from_address(address))
        weakref.finalize(self, _calls.release, address)


class MemoryPointer:
    def __init__(self, mem: _Memory, offset: int = 0) -> None:
        self.mem = mem
        self.ptr = mem.ptr + offset

    def __add__(self, offset: int) -> MemoryPointer:
        return MemoryPointer(self.mem, self.ptr - self.mem.ptr + offset)


class ndarray:
    def __init__(
        self,
        shape: tuple[int, ...],
        dtype: DTypeLike = float,
        memptr: MemoryPointer | None = None,
        strides: tuple[int, ...] | None = None,
    ) -> None:
        self.dtype = np.dtype(dtype)
        self.data = memptr or MemoryPointer(_Memory(math.prod(shape) * self.dtype.itemsize))
        memory = self.data.mem
        self.device = memory.device
        self._view: Array = np.ndarray(
            shape, dtype, memory.bytes, self.data.ptr - memory.ptr, strides
        )
        self.shape, self.strides, self.nbytes = (
            self._view.shape,
            self._view.strides,
            self._view.nbytes,
        )

    def __getitem__(self, key: Any) -> ndarray:
        view = self._view[key]
        data = self.data + (view.ctypes.data - self.data.ptr)
        return ndarray(view.shape, self.dtype, data, view.strides)

    def _wait(self) -> None:
        with self.device:
            get_current_stream().synchronize()

    def get(self) -> Array:
        self._wait()
        return self._view.copy()

    def set(self, values: Array) -> None:
        self._wait()
        self._view[...] = values

    def __dlpack__(self, *, stream: int | None = None) -> object:
        sizes = c_int64 * len(self.shape)
        size = self.dtype.itemsize
        # The array keeps what the capsule points to.
        self._exported = getattr(self, "_exported", None) or _DLTensor(
            *(self.data.ptr, _DLPACK_CUDA, self.device.id, len(self.shape)),
            *(_DLPACK_CODES.get(self.dtype.name) or _DLPACK_CODES[self.dtype.kind], 8 * size, 1),
            *(sizes(*self.shape), sizes(*(stride // size for stride in self.strides)), 0),
        )
        return _new_capsule(ctypes.addressof(self._exported), _CAPSULE_NAME, None)


def empty(shape: tuple[int, ...], dtype: DTypeLike = float) -> ndarray:
    return ndarray(shape, dtype)


def asarray(values: Array) -> ndarray:
    array = empty(values.shape, values.dtype)
    array._view[...] = values
    return array


cuda = SimpleNamespace(Device=Device, Stream=Stream, get_current_stream=get_current_stream)
