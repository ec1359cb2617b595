"""Where GPU kernels come from, when a check on GPU data raises, and the order of scatters."""

import ctypes
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from opsmith import _core
from opsmith.forks import holding_off_forks
from opsmith.library import Library
from opsmith.loading import snapshot_of


class Wanted(NamedTuple):
    """An op whose kernels a call needs."""

    schema: Path
    name: str
    fingerprint: str


# Builds and opens the module that holds an op or, given None, the device services.
Builder = Callable[[Wanted | None], ctypes.CDLL]

_ENTRY_POINT = "opsmith_get_cuda_module"
_chosen_builder: Builder | None = None
_deterministic = False


@contextmanager
def deferred_checks() -> Iterator[None]:
    """Lets this thread's GPU calls return without waiting for their checks on data.

    A check that fails is kept for `check_errors`.
    """
    _core.defer_checks(1)
    try:
        yield
    finally:
        _core.defer_checks(-1)


def check_errors() -> None:
    """Raises a failed check of the GPU calls, from any thread, that were deferred or captured.

    It waits for their devices. Each device keeps its first failure until it has been raised.
    """
    _core.check_errors()


def set_deterministic(deterministic: bool) -> None:
    """Makes GPU scatters add in the CPU's order, for all threads, at some cost in speed."""
    global _deterministic
    _deterministic = bool(deterministic)


def is_deterministic() -> bool:
    """Whether `set_deterministic` or PyTorch's deterministic mode asks for that order."""
    in_torch = getattr(sys.modules.get("torch"), "are_deterministic_algorithms_enabled", bool)
    return _deterministic or bool(in_torch())


def use_builder(builder: Builder | None) -> None:
    """Takes all GPU kernels from `builder`, or with None from the libraries and nvcc again.

    This is how tests select the host executor, which nothing else ever does.
    """
    global _chosen_builder
    _chosen_builder = builder
    _core.forget_cuda_modules()


def _build_with_nvcc(wanted: Wanted | None) -> ctypes.CDLL:
    # Imported here, so that a library which holds its kernels never pays for the generator.
    from opsmith.codegen.build.cuda_compiler import nvcc
    from opsmith.codegen.cuda.modules import load_module

    return load_module(nvcc(), wanted)


def _load_module(library: Library, op: tuple[str, str] | None) -> int:
    """The address of a table with the op of this name and fingerprint, or else the services."""
    binary = ctypes.CDLL(str(library._binary.absolute()))
    if _chosen_builder or not hasattr(binary, _ENTRY_POINT):
        with holding_off_forks(), snapshot_of(library).in_use() as schema:
            binary = (_chosen_builder or _build_with_nvcc)(Wanted(schema, *op) if op else None)
    get_module = binary[_ENTRY_POINT]
    get_module.restype = ctypes.c_void_p
    return int(get_module())
