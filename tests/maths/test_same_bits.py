"""A maths function's bits depend on its argument alone."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import opsmith
from opsmith.codegen.language.modules import Modules
from opsmith.codegen.verification.sampling import every_value
from support.maths import (
    FLOAT_DTYPES,
    FULL_DTYPES,
    FUNCTIONS,
    VARIANTS,
    Function,
    assert_same_bits,
    sample,
)

CALL_EACH = """
import pickle, sys
sys.stdout.buffer.write(pickle.dumps([f(x) for f, x in pickle.load(sys.stdin.buffer)]))
"""


# For each ISA, the others that a machine with it can run.
LESSER_ISAS = {"avx512": ["avx2", "baseline"], "avx2": ["baseline"], "neon": ["baseline"]}


@pytest.mark.parametrize("isa", LESSER_ISAS.get(opsmith.cpu_isa(), []))
def test_each_instruction_set(isa):
    calls = [(f, sample(dtype, 20_000)) for f in FUNCTIONS for dtype in FLOAT_DTYPES]
    child = subprocess.run(
        [sys.executable, "-c", CALL_EACH],
        input=pickle.dumps(calls),
        stdout=subprocess.PIPE,
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONPATH": "tests", "OPSMITH_CPU_ISA": isa},
        check=True,
    )
    for (function, x), result in zip(calls, pickle.loads(child.stdout), strict=True):
        assert_same_bits(result, function(x))


@pytest.mark.parametrize("function", FUNCTIONS, ids=str)
@pytest.mark.parametrize("dtype", FLOAT_DTYPES)
def test_position_length_and_stride(function, dtype):
    x = sample(dtype, 4000)
    expected = function(x)
    # Shuffled, an element shares its vector with others that take different branches.
    order = np.random.default_rng(0).permutation(len(x))
    assert_same_bits(function(x[order]), expected[order])
    assert_same_bits(function(x[::-3]), expected[::-3])
    for length in range(70):
        part = slice(50 * length + 1, 51 * length + 1)
        assert_same_bits(function(x[part]), expected[part])


def test_every_maths_op_is_a_built_in_name():
    known = Modules().built_in().names
    entries = [variant.subject.entry for variant in VARIANTS]
    names = {e.signature.name for e in entries} | {a.value for e in entries for a in e.aliases}
    assert names <= set(known)


def test_a_body_calls_the_full_functions(tmp_path):
    """These ops have shorter forms for the half types, which a body does not get."""
    functions = [*map(Function, ("exp", "log", "log1p", "sin", "cos", "tanh", "sigmoid"))]
    calls = [f"{function}(self)" for function in functions]
    body = " else ".join(f"{call} if which == {k}" for k, call in enumerate(calls))
    schema = tmp_path / "calls.yaml"
    schema.write_text(
        "- func: call(Tensor self, int which) -> Tensor\n"
        "  dtypes: [float16, float32, float64]\n"
        f"  pointwise: {body} else self\n"
    )
    call = opsmith.load(schema).call
    halves = every_value(np.float16)
    for which, function in enumerate(functions):
        for x in (sample(dtype, 4000) for dtype in FULL_DTYPES):
            assert_same_bits(call(x, which), function(x))
        with np.errstate(over="ignore", invalid="ignore"):
            expected = function(halves.astype(np.float32)).astype(np.float16)
        assert_same_bits(call(halves, which), expected)
