"""Each entry of the table of primitives agrees with itself, and with the kernel that it spells."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from mpmath import mp

import opsmith
from opsmith.codegen.dtypes import FLOAT64, Kind
from opsmith.codegen.ir.meanings import Whole
from opsmith.codegen.ir.primitives import every_primitive
from opsmith.codegen.verification.exact import arithmetic
from opsmith.codegen.verification.exact.numbers import given
from support.schemas import entry, write_schema

FUNCTIONS = [primitive for primitive in every_primitive() if primitive.is_function]
ON_FLOATS = [primitive for primitive in FUNCTIONS if primitive.accepts(Kind.FLOAT)]
POINTS = np.random.default_rng(0).uniform(0.1, 4, (3, 9))


def exact(primitive, operands):
    with mp.workprec(200):
        return arithmetic.apply(primitive, FLOAT64, FLOAT64, *map(given, operands)).value


def test_only_a_step_function_leaves_out_its_derivative():
    for primitive in every_primitive():
        if primitive.on_floats and not isinstance(primitive.on_floats, Whole):
            assert len(primitive.partials) == primitive.arity, primitive


def test_editors_know_each_function():
    declared = runpy.run_path(str(Path(__file__).parents[2] / "kernels" / "primitives.py"))
    assert {f.name for f in FUNCTIONS} <= {*declared, "abs", "round"}


def test_kernels_and_gradients_agree_with_the_exact_results(tmp_path):
    calls = [f"{f.name}({', '.join('abc'[: f.arity])})" for f in ON_FLOATS]
    body = (
        "".join(f"if k == {k}:\n    return {call}\n" for k, call in enumerate(calls)) + "return a"
    )
    signature = "f(Tensor a, Tensor b, Tensor c, int k) -> Tensor"
    f = opsmith.load(write_schema(tmp_path, entry(signature, body, "float64"))).f
    for k, primitive in enumerate(ON_FLOATS):
        values, pull_back = opsmith.vjp(f, *POINTS, k)
        columns = POINTS[: primitive.arity].T.tolist()
        assert values.tolist() == [float(exact(primitive, at)) for at in columns], primitive
        for place, gradient in enumerate(pull_back(np.ones(len(columns)))[: primitive.arity]):
            step = 1e-6 * np.eye(primitive.arity)[place]
            slopes = [
                float(
                    exact(primitive, (at + step).tolist()) - exact(primitive, (at - step).tolist())
                )
                for at in columns
            ]
            assert gradient * 2e-6 == pytest.approx(slopes, rel=1e-6), primitive
