"""The host executor's C interface, as runtime/cuda/host/executor.h declares it."""

from __future__ import annotations

import ctypes
import functools
from ctypes import POINTER, c_char_p, c_int, c_int64, c_uint8, c_void_p
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..cuda.executor import HostExecutor
from ..cuda.modules import load_module
from .floats import Array


class Settings(ctypes.Structure):
    _fields_ = tuple(
        (name, c_int64)
        for name in ("launch_limit", "seed", "edge_blocks", "failing_call", "shared_limit")
    )


class Report(ctypes.Structure):
    """A launch that has run."""

    _fields_ = (
        *((name, c_int64) for name in ("device", "stream", "blocks", "threads", "shared_bytes")),
        *((name, c_int64 * 5) for name in ("reads", "writes")),
        *((name, c_int64) for name in ("atomics", "shared_accesses", "bank_conflicts")),
    )

    @property
    def read_sizes(self) -> set[int]:
        return {1 << power for power, count in enumerate(self.reads) if count}

    @property
    def write_sizes(self) -> set[int]:
        return {1 << power for power, count in enumerate(self.writes) if count}


_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "settings": (POINTER(Settings),),
    "reset": (None,),
    "reports": (c_int64, POINTER(POINTER(Report))),
    "fault": (c_char_p,),
    "allocate": (c_void_p, c_int64, c_int),
    "release": (None, c_void_p),
    "write_counts": (POINTER(c_uint8), c_void_p),
    "current_device": (c_int,),
    "use_device": (None, c_int),
    "has_context": (c_int, c_int),
    "create_stream": (c_void_p, c_int),
    "wait": (None, c_void_p),
    "queued": (c_int64, c_void_p),
    "begin_capture": (None, c_void_p),
    "end_capture": (c_int64, c_void_p),
    "replay": (None, c_int64, c_void_p),
}


class Executor:
    def __init__(self, built: HostExecutor) -> None:
        self.compiler = built.compiler
        self.builder = functools.cache(functools.partial(load_module, built.compiler))
        self.load_file = functools.cache(built.load_file)
        self.calls = SimpleNamespace()
        for name, (result, *parameters) in _FUNCTIONS.items():
            function = built.library[f"executor_{name}"]
            function.restype, function.argtypes = result, parameters
            setattr(self.calls, name, function)
        self.settings = self.calls.settings().contents

    def wait(self, stream: int = 0) -> None:
        self.calls.wait(stream)
        if fault := self.calls.fault():
            raise RuntimeError(f"a kernel failed: {fault.decode()}")

    def reports(self) -> list[Report]:
        first = POINTER(Report)()
        count = self.calls.reports(ctypes.byref(first))
        return [Report.from_buffer_copy(first[index]) for index in range(count)]

    def count_writes(self, address: int, size: int) -> Array:
        """How often, from now on, kernels store to each byte of an allocation."""
        return np.ctypeslib.as_array(self.calls.write_counts(address), (size,))
