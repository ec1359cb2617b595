"""JAX's CUDA handler and CuPy's arrays, on the host executor."""

import ctypes
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opsmith
from opsmith import _core, ops
from opsmith.codegen.build.toolchain import Toolchain
from opsmith.jax import lowering, primitive
from support.schemas import write_schema

SCHEMA = """
- func: shares(Tensor self, float gain) -> (Tensor shares, Tensor top)
  dtypes: float32
  out_dtype: {top: int64}
  rowwise: gain * self / sum(self), argmax(self)

- func: add_rows_(Tensor(a!) table, Tensor rows, Tensor values) -> ()
  dtypes: float32
  types: {rows: index}
  over: values.shape
  indexed: table[rows[i[0]], *i[1:]] += values[i]
"""
DEVICE = 1


class Gpu(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("handler", "allocate", "release", "wait", "stream")),
        *((name, ctypes.c_int) for name in ("device", "scratch_taken", "scratch_freed")),
    )


@pytest.fixture(scope="module")
def lib(tmp_path_factory):
    return opsmith.load(write_schema(tmp_path_factory.mktemp("xla"), SCHEMA))


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    """That it compiles shows that our structs have the layout of jaxlib's."""
    runtime, binary = Path(opsmith.__file__).parent, tmp_path_factory.mktemp("xla") / "stand_in.so"
    folders = (f"-I{runtime}", f"-I{runtime / 'include'}", f"-isystem{jax.ffi.include_dir()}")
    source = Path(__file__).with_name("xla_stand_in.cpp")
    command = [*Toolchain.find().compile_command(*folders), "-shared", source, "-o", binary]
    subprocess.run(command, check=True)
    library = ctypes.CDLL(binary)
    pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    Gpu.in_dll(library, "gpu").handler = pointer_in(_core.xla_handlers()["CUDA"], None)
    jax.ffi.register_ffi_target("stand_in", jax.ffi.pycapsule(library.run_on_stand_in))
    return Gpu.in_dll(library, "gpu")


@pytest.fixture
def gpu(stand_in, executor, monkeypatch):
    """Has JAX's CPU programs lower each op as for CUDA, and call it through the stand-in."""
    for name in ("allocate", "release", "wait"):
        setattr(stand_in, name, ctypes.cast(getattr(executor.calls, name), ctypes.c_void_p))
    stand_in.device, stand_in.stream = DEVICE, executor.calls.create_stream(DEVICE)
    monkeypatch.setattr(lowering, "TARGET", "stand_in")
    monkeypatch.setattr(primitive, "custom_call", lambda *a: lowering.custom_call(*a[:3], True))
    yield stand_in
    jax.clear_caches()


def test_the_handler_launches_on_xla_s_device_and_stream(gpu, executor, lib, rng):
    x = rng.uniform(1, 2, (3, 40)).astype(np.float32)
    results = jax.jit(lambda x: lib.shares(x, 2.0))(x)
    for actual, expected in zip(results, lib.shares(x, 2.0), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-6)
    assert {(report.device, report.stream) for report in executor.reports()} == {
        (DEVICE, gpu.stream)
    }
    # The int64 result is narrowed from scratch memory.
    assert gpu.scratch_taken == gpu.scratch_freed > 0


def test_the_handler_mutates_copies_and_reports_checks(gpu, lib):
    table, values = jnp.ones((3, 2)), jnp.arange(4.0).reshape(2, 2)
    updated = lib.add_rows_(table, jnp.array([2, 2]), values)
    assert updated.tolist() == [[1, 1], [1, 1], [3, 5]]
    assert ops.permute_copy(values, (1, 0)).tolist() == [[0, 2], [1, 3]]
    with pytest.raises(IndexError, match=r"add_rows_\(\): .* 3 is out of range for size 3"):
        lib.add_rows_(table, jnp.array([0, 3]), values)


def test_a_program_lowers_for_cuda(executor, lib):
    traced = jax.jit(lambda x: lib.shares(x, 2.0)).trace(jnp.ones((2, 3)))
    assert "custom_call @opsmith_call" in traced.lower(lowering_platforms=("cuda",)).as_text()


def test_cupy_inputs_are_read_where_they_lie(host, executor, lib, monkeypatch, rng):
    cupy, values = host.cupy, rng.uniform(1, 2, (6, 80)).astype(np.float32)
    strided, made, empty = cupy.asarray(values)[::2, 1::2], [], cupy._Memory
    monkeypatch.setattr(cupy, "_Memory", lambda size: made.append(size) or empty(size))
    shares, top = lib.shares(strided, 1.0)
    np.testing.assert_allclose(shares.get(), lib.shares(values[::2, 1::2], 1.0)[0], rtol=1e-6)
    assert made == [shares.nbytes, top.nbytes]
    assert len(executor.reports()) == 1
