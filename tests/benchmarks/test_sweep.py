"""The sweep draws what it says, its peers do our work, and it judges by its rules."""

import os
import re
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import opsmith
from benchmarks.settings import Settings
from benchmarks.sweep import contestants, measuring, page, summary, works
from benchmarks.sweep.bandwidth import Bandwidth
from benchmarks.sweep.cells import COMPILED, GRADIENTS, INTERFACES, JAX, Cell, read_cells
from benchmarks.sweep.layouts import BROADCAST, CONTIGUOUS, STRIDED
from benchmarks.sweep.share import Share

ROOT = Path(__file__).parents[2]
BRIEF = Settings(scale=1e-3)


def drawn(seed, rounds=4):
    return [trial for _, trial in works.trials(np.random.default_rng(seed), rounds)]


@pytest.mark.parametrize("seed", range(5))
def test_every_seed_covers_every_choice(seed):
    trials = drawn(seed)
    assert {trial.kind for trial in trials} == set(works.WORKS)
    assert {trial.dtype for trial in trials} >= set(works.ALL)
    assert {trial.layout for trial in trials} == {CONTIGUOUS, BROADCAST, *STRIDED}
    labels = " ".join(trial.case.label for trial in trials)
    assert all(f"dim {dim}" in labels for dim in range(4)) and ", with " in labels
    decades = Counter(min(int(np.log10(trial.elements)), 7) for trial in trials)
    assert sorted(decades) == list(range(8)) and min(decades.values()) > len(trials) / 12


def test_a_seed_repeats_its_cases_and_another_does_not():
    first, again, other = ([trial.case.label for trial in drawn(seed)] for seed in (7, 7, 8))
    assert first == again and len(set(first) & set(other)) < len(first) / 20


@pytest.mark.parametrize("layout", STRIDED, ids=lambda layout: layout.name)
def test_a_layout_is_a_view_of_the_shape_asked_for(layout):
    shape = (2, 3, 4, 5)
    stored = np.zeros(layout.stored(shape))
    view = layout.view(stored)
    assert view.shape == shape and np.shares_memory(view, stored)
    assert not view.flags.c_contiguous


def test_every_work_is_confirmed_by_its_peers():
    """Each work is small in at least one of three rounds."""
    found = measuring.measure(BRIEF, Share(range(3), (1, 500), [COMPILED, JAX, "Numba"]))
    assert found.failed == []
    assert {cell.kind for cell in found.cells} == set(works.WORKS)
    assert [note for note in found.notes if "float32" in note or "float64" in note] == []


def test_numba_does_the_same_work_as_our_ops():
    pending = set(contestants.numba_peers.NAMES)
    for trial in drawn(0, rounds=40):
        if trial.case.op in pending and 50 < trial.elements < 5000 and "16" not in trial.dtype:
            pending.remove(trial.case.op)
            entered = contestants.Contestants(trial, BRIEF, [])
            call = entered.peers()["Numba"]()
            # Interpreted, since compiling them all would take half a minute.
            ours, theirs = entered.ours()["NumPy"]()(), call.func.py_func(*call.args)
            np.testing.assert_allclose(ours, theirs, 1e-3, 1e-3, err_msg=trial.case.label)
    assert not pending


def test_a_wrong_result_fails_only_its_own_case(monkeypatch):
    right = contestants.libraries.our_op

    def wrong(name):
        return (lambda x: x * 0) if name == "ones_like" else right(name)

    monkeypatch.setattr(contestants.libraries, "our_op", wrong)
    share = Share(range(3), (1, 500), [COMPILED, JAX, GRADIENTS])
    found = measuring.measure(replace(BRIEF, only="^(ones_like|where)"), share)
    assert {label.split(",")[0] for label in found.failed} == {"ones_like"}
    assert {cell.case.split(",")[0] for cell in found.cells} == {"where"}


def test_the_command_times_a_case_through_every_interface(tmp_path):
    def is_plain(trial):
        return re.fullmatch(r"soft_cap, \d{1,4}, float32, contiguous", trial.case.label)

    # With one thread there are one or two machines, and so as many rounds.
    rounds = 2 if opsmith.cpu_isa() == "avx512" else 1
    seed, trial = next((s, t) for s in range(9999) for t in drawn(s, rounds) if is_plain(t))
    options = [f"--seed={seed}", f"--only=^{trial.case.label}$", f"--save={tmp_path / 'cells.csv'}"]
    finished = subprocess.run(
        [sys.executable, "-m", "benchmarks.sweep", *options],
        cwd=ROOT,
        env=os.environ | {"OPSMITH_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert finished.returncode == 0, finished.stderr
    cells = read_cells(tmp_path / "cells.csv")
    assert sorted(cell.interface for cell in cells) == sorted(INTERFACES)
    assert all(f"| {interface} " in finished.stdout for interface in INTERFACES)
    assert "disagrees" not in finished.stdout and "failed" not in finished.stdout


def cell(seconds, peer, home, memory=0.0):
    described = ("add", "pointwise", "float32", "contiguous", 9, "avx2", 1, "JAX")
    return Cell(*described, seconds, "NumPy", peer, "JAX", home, memory)


def test_a_cell_is_judged_against_each_of_its_two_peers():
    slow_call = cell(1.0, peer=0.1, home=0.95)
    assert slow_call.is_met(at_home=True) and not slow_call.is_met()
    assert not cell(1.0, peer=0.1, home=0.89).is_met(at_home=True)


def test_a_memory_bound_cell_is_judged_by_the_bandwidth_and_leaves_the_geomean():
    memory = Bandwidth(read=4, write=1, copy=2).seconds(read=12, written=4)
    assert memory == 8 / 2 + 8 / 4
    met, missed = (cell(seconds, 6.5, 6.5, memory) for seconds in (6.6, 6.8))
    assert met.is_met() and not missed.is_met() and missed.gain() > 0.9
    assert not cell(6.0, 1.0, 1.0, memory).is_met()
    others = [cell(1.0, 2.0, 2.0), cell(1.0, 8.0, 8.0, memory)]
    assert summary.geomean([met, missed, *others], at_home=False) == "4.00x"


def test_the_page_has_the_tables_of_its_cells():
    text = page.PAGE.read_text(encoding="utf-8")
    assert all(f"<!-- {name}: " in text for name in summary.TABLES)
    assert page.with_tables(text, read_cells(page.CELLS)) == text
