"""`opsmith doctor`, and what `opsmith explain` does before it needs nvcc."""

import json
import re
from types import SimpleNamespace

import pytest

import opsmith
from opsmith.codegen.cli import main
from opsmith.codegen.inspection import doctor


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.delenv("OPSMITH_CUDA_ARCHS", raising=False)
    monkeypatch.setattr(doctor, "find_gpus", list)


def examine(capsys):
    status = main(["doctor"])
    lines = (re.split(r"  +", line, maxsplit=2) for line in capsys.readouterr().out.splitlines())
    return status, {subject: f"{verdict}: {text}" for verdict, subject, text in lines}


def test_a_machine_needs_no_gpu_to_be_healthy(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    status, found = examine(capsys)
    assert status == 0
    assert found["instruction set"].startswith(f"ok: {opsmith.cpu_isa()}")
    assert re.match(r"ok: 2\.\d+", found["NumPy"])
    assert re.match(r"none: CUDA_HOME is .* correct it or unset it", found["CUDA toolkit"])


@pytest.mark.parametrize(
    ("variable", "value", "subject", "advice"),
    [
        ("CXX", "no-such-compiler", "C++ compiler", "install g++ or clang++"),
        ("CXXFLAGS", "--no-such-flag", "C++ compiler", "check CXX and CXXFLAGS"),
        ("OPSMITH_CACHE_DIR", f"{__file__}/cache", "cache", "name a writable folder"),
        ("OPSMITH_CUDA_ARCHS", "12", "architectures", "expected 75"),
    ],
)
def test_a_fault_comes_with_its_remedy(variable, value, subject, advice, capsys, monkeypatch):
    monkeypatch.setenv(variable, value)
    status, found = examine(capsys)
    assert status == 1
    assert [name for name, line in found.items() if line.startswith("ERROR")] == [subject]
    assert advice in found[subject]


def test_a_driver_that_is_older_than_the_toolkit(capsys, monkeypatch):
    driver = SimpleNamespace(cuDriverGetVersion=lambda out: setattr(out._obj, "value", 11080))
    monkeypatch.setattr(doctor, "load_driver", lambda: driver)
    monkeypatch.setattr(doctor, "find_gpus", lambda: [86])
    _, found = examine(capsys)
    assert found["GPUs"] == "ok: sm_86"
    assert re.match(
        r"ERROR: it runs CUDA up to 11\.8, .* update the driver", found["NVIDIA driver"]
    )


def test_without_a_toolkit_explain_still_prints_the_source(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    assert main(["explain", "sqrt"]) == 1
    printed = capsys.readouterr()
    assert "The CUDA kernels of sqrt" in printed.out and "has no bin/nvcc" in printed.err


def test_explaining_an_op_with_no_kernel_needs_no_toolkit(capsys):
    assert main(["explain", "empty_strided"]) == 0
    assert "has no kernel of its own" in capsys.readouterr().out


def test_an_unknown_op_is_a_wrong_call(capsys):
    assert main(["explain", "digama"]) == 2
    assert "did you mean 'digamma'" in capsys.readouterr().err


def test_doctor_says_the_same_as_json(capsys):
    status, lines = examine(capsys)
    assert main(["doctor", "--json"]) == status
    report = json.loads(capsys.readouterr().out)
    assert report["healthy"] == (status == 0)
    found = {finding["subject"]: finding["found"] for finding in report["findings"]}
    assert found == {subject: line.startswith("ok") for subject, line in lines.items()}


def test_explain_needs_no_nvcc_for_an_op_with_no_kernel(capsys):
    assert main(["explain", "empty_strided", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert "it allocates" in report["sources"]["empty_strided"]
    assert (report["target"], report["kernels"], report["findings"]) == (None, [], [])
