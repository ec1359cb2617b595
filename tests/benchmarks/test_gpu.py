"""The GPU benchmark and `make gpu-check`, as far as they go without a GPU."""

import os
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import cases, gpu, gpu_check, libraries
from benchmarks.contest import Outcome
from benchmarks.settings import Settings
from benchmarks.stopwatch import host_clock

TINY = Settings(scale=1e-4)


@pytest.fixture
def cpu():
    arrays = libraries.numpy_library()
    others = [libraries.opsmith_through(arrays), arrays, libraries.scipy_library()]
    return gpu.Device(
        "A CPU", 256_000_000, libraries.torch_library("cpu"), others, host_clock, list
    )


def test_every_case_runs_on_cpu_arrays(cpu, capsys):
    assert gpu.run(cpu, TINY, seconds=600)
    printed = capsys.readouterr().out
    for group in gpu.large_cases(TINY.scaled(cpu.array_bytes), TINY.seed).values():
        assert all(f"| {case.label} " in printed for case in group)
    assert len(re.findall(r"\| (met|\*\*missed\*\*) +\|", printed)) >= 7


def test_a_failure_spoils_only_its_own_case(cpu, capsys):
    ours = cpu.others[0]
    wrong = replace(ours, find=lambda op: np.cos if op == "sin" else ours.find(op))
    assert not gpu.run(replace(cpu, others=[wrong]), replace(TINY, only="sin|rsqrt"), seconds=600)
    printed = capsys.readouterr().out
    assert "**Failed**: sin, float32." in printed and "| rsqrt, float32 " in printed


def test_no_case_starts_after_the_time_limit(cpu, capsys):
    assert gpu.run(cpu, replace(TINY, only="rsqrt"), seconds=0)
    assert "for lack of time: rsqrt, float32." in capsys.readouterr().out


def test_verdicts_follow_from_the_times():
    def outcome(ours, peer):
        return [Outcome(cases.Case("", "", (), traffic=90), {"ours": ours}, {"peer": peer}, [])]

    outcomes = {group: [] for group in gpu.large_cases(4096, 0)}
    outcomes |= {"permute_copy": outcome(1, 3), "one_hot": outcome(2, 1)}
    verdicts = gpu._verdicts(outcomes | {"Small calls": outcome(5, 4)}, bandwidth=100)
    assert [(verdict.measured, verdict.met) for verdict in verdicts] == [
        *(("90%", True), ("3.00x", True), ("45%", False), ("0.50x", False)),
        *(("3.00x", True), ("1.25x", True)),
    ]


def test_without_a_gpu_the_check_says_so(tmp_path):
    finished = subprocess.run(
        [sys.executable, "-S", "-m", "benchmarks.gpu_check"],
        cwd=gpu_check.ROOT,
        env=os.environ | {"PATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 1
    assert re.fullmatch(r"gpu-check: there is no NVIDIA GPU here.*\n", finished.stderr)


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setattr(gpu_check, "gpu_architectures", lambda: ["9.0"])
    monkeypatch.setattr(gpu_check, "_PACKAGES", ("numpy", "no_such_package"))
    assert "cannot import no_such_package;" in gpu_check.missing_requirement()
