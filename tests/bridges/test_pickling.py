"""Ops and libraries pickle by name, and come back from the text that they were loaded from."""

import copy
import pickle
import subprocess
import sys

import numpy as np

import opsmith
from opsmith import ops
from opsmith.overloads import overloads_of
from support.schemas import entry, write_schema

APPLY = "import pickle, sys; print(*(op(3.0) for op in pickle.load(sys.stdin.buffer)))"


def in_a_fresh_process(*functions):
    command = [sys.executable, "-c", APPLY]
    finished = subprocess.run(command, input=pickle.dumps(functions), capture_output=True)
    return (finished.stdout or finished.stderr).decode()


def test_in_one_process_they_come_back_as_themselves(kinds):
    for each in (ops.var, ops.var.dim, ops._library, kinds, kinds.blend, *overloads_of(kinds.turn)):
        back = pickle.loads(pickle.dumps(each))
        assert back is each or back._digest == each._digest
        assert copy.deepcopy(each) is each
    assert len(pickle.dumps(ops.exp)) < 300


def test_a_fresh_process_runs_the_code_that_was_pickled(tmp_path):
    def schema(factor):
        helper = f"def scale(x):\n    return x * {factor}\n"
        text = entry("scaled(Tensor x) -> Tensor", "scale(x)", helpers="scaling.py")
        return write_schema(tmp_path, text, scaling=helper)

    before, after = opsmith.load(schema(2)), opsmith.load(schema(5))
    (tmp_path / "scaling.py").unlink()
    inline = opsmith.load(entry("next_up(Tensor x) -> Tensor", "x + 1"))
    shown = in_a_fresh_process(before.scaled, after.scaled, inline.next_up, ops.sqrt)
    assert shown.split() == ["6.0", "15.0", "4.0", str(np.sqrt(3.0))]


def test_a_pickle_from_a_version_that_rendered_other_code_opens():
    library = opsmith.load(entry("halved(Tensor x) -> Tensor", "x / 2"), name="saved")
    stored = pickle.dumps(library.halved)
    older = stored.replace(library._digest.encode(), b"0" * len(library._digest))
    assert older != stored
    first, again = pickle.loads(older), pickle.loads(older)
    assert first is again and first(3.0) == 1.5
