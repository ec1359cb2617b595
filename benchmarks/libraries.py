"""Each contestant's way to do each op, under Opsmith's name and signature for it.

Where a library has no such function, or a faster idiom, the entry is what its users would write.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
import torch

import opsmith
from opsmith import ops

from . import function_peers, kind_peers
from .agreement import as_tensor
from .cases import Array
from .stopwatch import Call

Function = Callable[..., Any]

_HERE = Path(__file__).parent
USER_SCHEMA = _HERE / "swiglu.yaml"


@dataclass(frozen=True)
class Library:
    name: str
    # Gives an op's function, or None where the library is no contestant for it.
    find: Callable[[str], Function | None]
    # Copies an array to the library's own memory.
    adopt: Callable[[Array], Any]
    # Fixes a function's arguments, and compiles it if the library does that.
    bind: Callable[..., Call] = partial
    ours: bool = False

    def prepare(self, op: str, arguments: Sequence[object], keywords: Mapping[str, object]) -> Call:
        function = self.find(op)
        assert function, f"{self.name} has no {op}"
        return self.bind(function, *self.adopt_all(arguments), **keywords)

    def adopt_all(self, arguments: Sequence[object]) -> list[Any]:
        return [self.adopt(item) if isinstance(item, np.ndarray) else item for item in arguments]


def opsmith_through(library: Library) -> Library:
    return Library(f"Ours, {library.name}", our_op, library.adopt, ours=True)


@cache
def our_op(name: str) -> Function:
    """A built-in op, or else the one whose schema is named for it, here or among the examples."""
    schemas = (folder / f"{name}.yaml" for folder in (_HERE, _HERE.with_name("examples")))
    library = ops if name in ops.__all__ else opsmith.load(next(filter(Path.exists, schemas)))
    function: Function = getattr(library, name)
    return function


def _array_functions(xp: Any) -> dict[str, Function]:
    """What NumPy and CuPy spell alike."""

    def one_hot(labels: Any, classes: int, dtype: str) -> Any:
        result = xp.zeros((len(labels), classes), dtype)
        result[xp.arange(len(labels)), labels] = 1
        return result

    return {
        **function_peers.array_functions(xp),
        "where": xp.where,
        "ones_like": xp.ones_like,
        "swiglu": lambda gate, up: gate / (1 + xp.exp(-gate)) * up,
        "to": lambda x, dtype: x.astype(dtype),
        "permute_copy": lambda x, dims: x.transpose(dims).copy(order="C"),
        "one_hot": one_hot,
    }


def numpy_library() -> Library:
    return Library("NumPy", (_array_functions(np) | kind_peers.numpy_functions()).get, np.copy)


def scipy_library() -> Library:
    return Library("SciPy", function_peers.scipy_functions().get, np.copy)


def cupy_library() -> Library:
    import cupy
    import cupyx.scipy.special

    functions = _array_functions(cupy) | function_peers.special_functions(cupyx.scipy.special)
    functions |= kind_peers.cupy_functions(cupy, cupyx.scipy.special)
    return Library("CuPy", (functions | {"rsqrt": cupyx.rsqrt}).get, cupy.asarray)


def torch_library(device: str) -> Library:
    def adopt(array: Array) -> torch.Tensor:
        return as_tensor(array).to(device, copy=True)

    def one_hot(labels: torch.Tensor, classes: int, dtype: str) -> torch.Tensor:
        # PyTorch's own does this in int64, after checking the labels.
        result = labels.new_zeros((len(labels), classes), dtype=getattr(torch, dtype))
        return result.scatter_(1, labels[:, None], 1)

    functions: dict[str, Function] = {
        **function_peers.torch_functions(),
        **kind_peers.torch_functions(),
        "where": torch.where,
        "ones_like": torch.ones_like,
        "swiglu": lambda gate, up: torch.nn.functional.silu(gate) * up,
        "to": lambda x, dtype: x.to(getattr(torch, dtype)),
        "permute_copy": lambda x, dims: x.permute(dims).clone(
            memory_format=torch.contiguous_format
        ),
        "one_hot": one_hot,
    }
    return Library("PyTorch", functions.get, adopt)


def compiled(eager: Library) -> Library:
    """The same functions under torch.compile, specialised to each case's shapes."""

    def bind(function: Function, *arguments: object, **keywords: object) -> Call:
        def call(*given: object) -> Any:
            return function(*given, **keywords)

        # Compiled graphs hang on a code object, and each call would test all that share one.
        call.__code__ = call.__code__.replace()
        return partial(torch.compile(call, fullgraph=True, dynamic=False), *arguments)

    def one_hot(labels: torch.Tensor, classes: int, dtype: str) -> torch.Tensor:
        # This compiles to one pass, where `zeros` and `scatter_` stay two.
        return torch.nn.functional.one_hot(labels, classes).to(getattr(torch, dtype))

    own: dict[str, Function] = {
        "one_hot": one_hot,
        "fused_add_rms_norm": kind_peers.add_rms_norm_out_of_place,
    }
    return Library("torch.compile", lambda op: own.get(op) or eager.find(op), eager.adopt, bind)


def jax_library(platform: str) -> Library:
    jax.config.update("jax_enable_x64", True)
    if platform == "cpu":  # Spares each call a hand-over to another thread.
        jax.config.update("jax_cpu_enable_async_dispatch", False)

    def adopt(array: Array) -> Any:
        return jax.device_put(array, jax.devices(platform)[0], may_alias=False).block_until_ready()

    def bind(function: Function, *arguments: object, **keywords: object) -> Call:
        def on_arrays(*arrays: jax.Array) -> Any:
            rest = iter(arrays)
            given = (next(rest) if isinstance(item, jax.Array) else item for item in arguments)
            return function(*given, **keywords)

        call = partial(
            jax.jit(on_arrays), *(item for item in arguments if isinstance(item, jax.Array))
        )
        # A GPU's clock waits once, for the last call of a batch.
        if platform != "cpu":
            return call
        if isinstance(call(), tuple):
            return lambda: tuple(array.block_until_ready() for array in call())
        return lambda: call().block_until_ready()

    functions: dict[str, Function] = {
        **function_peers.jax_functions(),
        **kind_peers.jax_functions(),
        "where": jax.numpy.where,
        "ones_like": jax.numpy.ones_like,
        "swiglu": lambda gate, up: jax.nn.silu(gate) * up,
        "to": lambda x, dtype: x.astype(dtype),
        "permute_copy": jax.numpy.transpose,
        "one_hot": jax.nn.one_hot,
    }
    return Library("JAX", functions.get, adopt, bind)


@cache
def cpu_libraries() -> tuple[Library, ...]:
    arrays = (numpy_library(), torch_library("cpu"))
    return (*map(opsmith_through, arrays), *arrays, jax_library("cpu"), scipy_library())
