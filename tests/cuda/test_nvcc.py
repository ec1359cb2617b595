"""What nvcc builds, and how a library comes by it."""

import functools
import subprocess
from pathlib import Path

import numpy as np
import pytest

import opsmith
from opsmith import ops
from opsmith.codegen.build import cuda_toolkit as toolkit
from opsmith.codegen.build.cuda_toolkit import find_gpus, find_toolkit
from opsmith.codegen.cli import main
from opsmith.cuda import use_builder
from support.nvcc import compile_strictly, rendered
from support.schemas import entry, write_schema

HALVE = entry("halve(Tensor self) -> Tensor", "self / 2")
NO_DRIVER = r"halve\(\): CUDA failed: there is no NVIDIA driver"


def embedded_code(path: Path) -> list[str]:
    """Such as "sm_90.cubin"."""
    command = [find_toolkit().nvcc.with_name("cuobjdump"), "--list-elf", "--list-ptx", path]
    lines = subprocess.check_output(command, text=True).splitlines()
    return sorted({".".join(line.split(".")[-2:]) for line in lines})


@pytest.mark.parametrize("end", [min, max], ids=["oldest", "newest"])
def test_a_sample_compiles_for_other_architectures(end):
    architecture = end(find_toolkit().architectures)
    own = rendered(Path(__file__).with_name("kernels.yaml"))
    rows, places = (rendered(Path(__file__).with_name(f"{n}.yaml")) for n in ("rows", "places"))
    sample = [*(own[name] for name in ("mark", "gcd")), rows["flatten_peak"], places["add_at"]]
    if end is min:
        sample += [*own.values(), rows["pick"], places["bound_at"], places["positives"]]
    distinct = list({op.slug: op for op in sample}.values())
    for binary in compile_strictly("sample", distinct, architecture, services=end is min):
        assert embedded_code(binary) == [f"sm_{architecture}.cubin", f"sm_{architecture}.ptx"]


@pytest.fixture
def on_gpu(host, monkeypatch):
    """Makes GPU arrays for libraries that find their kernels as they do outside tests."""
    if find_gpus():
        pytest.skip("a real GPU cannot read the stand-in's arrays")
    monkeypatch.delenv("OPSMITH_CUDA_ARCHS", raising=False)
    use_builder(None)
    return functools.partial(host.place, np.ones(4, np.float32))


def test_a_library_built_with_cuda_needs_no_driver_and_no_nvcc(on_gpu, tmp_path, monkeypatch):
    schema, output = write_schema(tmp_path, HALVE), tmp_path / "built here"
    monkeypatch.setattr(toolkit, "find_gpus", lambda: [80])
    assert main(["build", str(schema), "--cuda", "-o", str(output)]) == 0
    assert embedded_code(output / "library.so") == ["sm_80.cubin", "sm_80.ptx"]

    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    library = opsmith.Library("halves", output / "library.so", schema)
    assert library.halve(np.ones(2, np.float32)).tolist() == [0.5, 0.5]
    with pytest.raises(RuntimeError, match=NO_DRIVER):
        library.halve(on_gpu())


def test_naming_architectures_implies_cuda(tmp_path, monkeypatch):
    monkeypatch.setenv("OPSMITH_CUDA_ARCHS", "86")
    assert main(["generate", str(write_schema(tmp_path, HALVE)), "-o", str(tmp_path)]) == 0
    assert "code=sm_86" in (tmp_path / "build.ninja").read_text()


def test_otherwise_the_first_gpu_call_builds_the_kernels(on_gpu, tmp_path, monkeypatch):
    library = opsmith.load(write_schema(tmp_path, HALVE))
    with monkeypatch.context() as without_nvcc:
        without_nvcc.setenv("CUDA_HOME", str(tmp_path))
        with pytest.raises(RuntimeError, match="has no bin/nvcc"):
            library.halve(on_gpu())
        assert ops.empty_strided((2,), (1,), like=on_gpu()).shape == (2,)

    monkeypatch.setattr(toolkit, "find_gpus", lambda: [80])
    with pytest.raises(RuntimeError, match=NO_DRIVER):
        library.halve(on_gpu())


def test_kernels_are_built_from_the_text_that_was_loaded(host, tmp_path):
    library = opsmith.load(write_schema(tmp_path, HALVE))
    write_schema(tmp_path, HALVE.replace("/ 2", "/ 3"))
    assert host.fetch(library.halve(host.place(np.ones(2, np.float32)))).tolist() == [0.5, 0.5]
