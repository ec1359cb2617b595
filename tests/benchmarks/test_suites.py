"""The benchmarks run, and refuse to time a wrong result. Nothing here depends on speed."""

import re
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch

from benchmarks import cases, kind_cases, kinds, libraries, report
from benchmarks.agreement import WrongResult, agree
from benchmarks.contest import Contest
from benchmarks.settings import Settings
from benchmarks.suites import SUITES

ROOT = Path(__file__).parents[2]
TINY = Settings(scale=1e-3)
# One or two cases of every suite and every target.
SOME_CASES = r"^digamma|polygamma\(2\)|^exp|^3x3x3 | x 37, int64|swiglu|^softmax"


def run(*arguments):
    command = [sys.executable, "-m", "benchmarks", *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)


def test_every_suite_prints_a_table_and_every_target_a_verdict():
    finished = run("--scale=1e-3", "--threads=1", f"--only={SOME_CASES}")
    assert finished.returncode == 0, finished.stderr
    sections = finished.stdout.split("\n## ")[1:]
    assert len(sections) == sum(suite.by_default for suite in SUITES.values()) + 1
    for section in sections:
        header, rule, *rows = (line for line in section.splitlines() if line.startswith("|"))
        assert set(rule) <= set("|-: ")
        assert {(len(row), row.count("|")) for row in rows} == {(len(header), header.count("|"))}
    assert len(re.findall(r"\| (met|\*\*missed\*\*) +\|", sections[-1])) == 15


@pytest.mark.parametrize("wrong", ["gama", "--threads=0", "--only=(", "--scale=0", "--seed=-1"])
def test_a_wrong_call_is_explained(wrong):
    finished = run(wrong)
    assert finished.returncode == 2
    assert "error:" in finished.stderr and "Traceback" not in finished.stderr


@pytest.mark.parametrize(
    ("case", "wrong"),
    [
        (cases.unary("exp", cases.MIXED, np.float64, 1000), lambda x: np.exp(x) * 1.001),
        (cases.permute((5, 5), (1, 0), np.float32), lambda x, dims: x.copy()),
        (kind_cases.ROWS[0](kind_cases.Size("small", "float32", 9, 9)), lambda x, dim: x.sum(0)),
        (cases.one_hot(5, "int64", 4000), lambda x, n, dtype: np.zeros((len(x), n), dtype)),
    ],
)
def test_a_wrong_result_is_not_timed(case, wrong):
    peer = libraries.numpy_library()
    ours = libraries.opsmith_through(peer)
    assert Contest(TINY, [ours, peer]).run(case).best_peer == "NumPy"
    with pytest.raises(WrongResult):
        Contest(TINY, [replace(ours, find=lambda op: wrong), peer]).run(case)


@pytest.mark.parametrize("dtype", kind_cases.DTYPES)
def test_every_peer_does_the_same_work_as_the_rowwise_and_indexed_ops(dtype):
    size, notes = kind_cases.Size("small", dtype, 40, 100), []
    for work in (*kind_cases.ROWS, *kind_cases.INDEXED, *kind_cases.EXAMPLES):
        case = work(size)
        notes += Contest(TINY, kinds.entrants(case, with_compile=False)).run(case).notes
    # In bfloat16 the peers round at every step, and some results drift.
    assert [note for note in notes if dtype == "float32" or "failed" in note] == []


def test_a_users_rows_are_judged_against_the_built_in_ops():
    (verdict,) = kinds.user_rows(TINY).verdicts
    assert verdict.target == "0.9x"


def test_random_permutes_are_odd_and_cannot_be_merged():
    drawn = list(cases.random_permutes(np.random.default_rng(1), 16, 50_000, 4_000_000))
    arguments = [case.arguments for case in drawn]
    assert len({(len(dims), x.dtype) for x, dims in arguments}) == 16
    for x, dims in arguments:
        assert all(size % 2 for size in x.shape) and 40_000 < x.bytes < 5_000_000
        assert all(second != first + 1 for first, second in pairwise(dims))


def test_a_target_is_met_only_by_its_worst_case_under_every_condition():
    verdicts = {
        "one": report.at_least("op", 2, [9, 2.5]),
        "all": report.at_least("op", 2, [1.5, 9]),
    }
    assert report.targets_report(verdicts, "").rows == [
        ["op", "2x", "2.50x", "1.50x", "**missed**"]
    ]


def test_small_results_in_a_half_type_must_still_agree():
    shares = torch.full((4, 4096), 1 / 4096, dtype=torch.bfloat16)
    assert agree([shares], [shares], rounds=True)
    assert not agree([shares], [2 * shares], rounds=True)
