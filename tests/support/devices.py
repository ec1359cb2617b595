"""One interface to GPU arrays, real or on the host executor, and a comparison with the CPU."""

import functools
import importlib.util
import os

import numpy as np
import pytest

from opsmith.codegen.verification import cupy_stand_in, devices
from opsmith.codegen.verification.devices import laid_out
from support.exact import assert_same_values
from support.executor import SANITIZED, the_executor


class CuPyDevice(devices.CuPyDevice):
    def overwrite(self, array, values: np.ndarray) -> None:
        array.set(values)

    def side_stream(self):
        """A context in which the current stream does not wait for the default one."""
        return self.cupy.cuda.Stream(non_blocking=True)

    def capture(self, calls):
        """Captures `calls` in a graph, and returns what replays it on the current stream."""
        with self.side_stream() as stream:
            stream.begin_capture()
            calls()
            return stream.end_capture().launch


class TorchDevice(devices.TorchDevice):
    def overwrite(self, array, values: np.ndarray) -> None:
        array.copy_(self.torch.from_numpy(values))

    def side_stream(self):
        return self.torch.cuda.stream(self.torch.cuda.Stream())

    def capture(self, calls):
        graph = self.torch.cuda.CUDAGraph()
        with self.torch.cuda.graph(graph):
            calls()
        return graph.replay


@functools.cache
def real_devices() -> dict[str, type]:
    """By name, the array libraries that can reach a GPU here."""
    from opsmith.codegen.build.cuda_toolkit import find_gpus

    if SANITIZED in os.environ or not find_gpus():
        return {}
    import torch

    found = {"torch": TorchDevice} if torch.cuda.is_available() else {}
    if importlib.util.find_spec("cupy"):
        found["cupy"] = lambda: CuPyDevice(importlib.import_module("cupy"))
    return found


def host_device() -> CuPyDevice:
    """Installs the stand-in as `cupy`."""
    return CuPyDevice(cupy_stand_in.install(the_executor()), has_float8=True)


def skip_unless_held(device, dtype: str) -> None:
    if dtype.startswith("float8") and not device.has_float8:
        pytest.skip("this array library has no float8")


def laid_out_at_random(rng: np.random.Generator, device, values: np.ndarray) -> np.ndarray:
    """Each departure from aligned C order is rare enough that the wide kernels run often too."""
    ndim, pack = values.ndim, 16 // values.itemsize
    choices = [1, 1, 2, 3, -1] if device.has_negative_strides else [1, 1, 2, 3]
    return laid_out(
        values,
        rng.permutation(ndim) if rng.random() < 0.4 else None,
        rng.choice(choices, ndim) if rng.random() < 0.15 else None,
        padding=rng.choice([1, pack]) if rng.random() < 0.2 else 0,
        offset=rng.choice([1, pack // 2, pack]) if rng.random() < 0.2 else 0,
    )


def results_on(device, on_gpu: bool, op, arguments, keywords) -> list[np.ndarray]:
    """Returns the results, and then all the memory that the arguments lie in."""
    memories = {}

    def place(value):
        if isinstance(value, tuple):
            return tuple(map(place, value))
        if not isinstance(value, np.ndarray):
            return value
        owner = value if value.base is None else value.base
        if id(owner) not in memories:
            memories[id(owner)] = device.place(owner.ravel(order="K"), on_gpu)
        offset = value.ctypes.data - owner.ctypes.data if value.size else 0
        return device.view(memories[id(owner)], value, offset)

    results = op(*place(arguments), **{name: place(value) for name, value in keywords.items()})
    results = () if results is None else results if isinstance(results, tuple) else (results,)
    return [np.asarray(device.fetch(array)) for array in (*results, *memories.values())]


def run_on(device, op, *arguments, **keywords) -> np.ndarray:
    """Calls `op` on GPU arrays laid out as the NumPy arguments are. Returns the first result."""
    return results_on(device, True, op, arguments, keywords)[0]


def assert_matches_cpu(device, op, *arguments, **keywords) -> np.ndarray:
    """The results have the CPU's bits, and so do the gaps in `out=` and the inputs afterwards."""
    actual, expected = (
        results_on(device, on_gpu, op, arguments, keywords) for on_gpu in (True, False)
    )
    described = [
        f"{value.dtype}{value.shape} by {value.strides}" if isinstance(value, np.ndarray) else value
        for value in (*arguments, *keywords.values())
    ]
    for on_gpu, on_cpu in zip(actual, expected, strict=True):
        assert (on_gpu.dtype, on_gpu.shape) == (on_cpu.dtype, on_cpu.shape)
        if on_gpu.tobytes() != on_cpu.tobytes():  # A NaN's sign and payload may differ.
            if on_gpu.dtype.name.startswith("float8"):
                on_gpu, on_cpu = on_gpu.astype(np.float32), on_cpu.astype(np.float32)
            assert_same_values(on_gpu.ravel(), on_cpu.ravel(), (op.__name__, described))
    return actual[0]
