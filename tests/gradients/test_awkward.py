"""Bodies that mix the constructs which derivatives find hardest."""

from pathlib import Path

import numpy as np
import pytest

import opsmith
from opsmith.codegen.checking import check_schema
from support.schemas import entry, write_schema
from support.slopes import check_first_order

# A tuple stands for a random array of that shape.
CALLS = [
    ("whole_or_not", (5,), np.arange(5, dtype=np.int32)),
    ("whole_or_not", (5,), (5,)),
    ("rows_of_two_results", (3, 21), (3, 1), (3,)),
    ("rows_of_two_results", (3, 5), None, (3,)),
    ("row_loops", (3, 5), (3,)),
    ("leaves_early", (12, 3), (3,)),
]


@pytest.fixture(scope="module")
def lib():
    return opsmith.load(Path(__file__).with_name("awkward.yaml"))


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call[0])
def test_derivatives_match_differences(lib, call):
    rng, (name, *args) = np.random.default_rng(0), call
    args = [rng.standard_normal(a) if isinstance(a, tuple) else a for a in args]
    check_first_order(getattr(lib, name), args, rng)


def stepped(folder, value):
    helper = f"@derivative(x=lambda x: 2 * x)\ndef step(x: float):\n    return {value}"
    schema = entry("f(Tensor x) -> Tensor", "step(x) * 3.0", "float64", helpers="h.py")
    return write_schema(folder, schema, h=helper)


def test_a_helper_that_returns_a_literal_keeps_its_stated_slope(tmp_path):
    x = np.array([1.0, -2.0])
    (gradient,) = opsmith.vjp(opsmith.load(stepped(tmp_path, "0.0")).f, x)[1](np.ones(2))
    np.testing.assert_array_equal(gradient, 6 * x)


@pytest.mark.parametrize("value", ["1 if x > 0 else 0", "x > 0", "int(x)"])
def test_a_stated_slope_is_not_dropped_for_want_of_a_float(tmp_path, value):
    with pytest.raises(ValueError, match="'@derivative' must return a float"):
        check_schema(stepped(tmp_path, value))


def test_an_empty_row_gives_no_gradient_whatever_its_terms_are_divided_by(tmp_path):
    body, signature = "sum(x * p / sum(x))", "f(Tensor x, Tensor p) -> Tensor"
    op = opsmith.load(
        write_schema(tmp_path, entry(signature, body, "float64", "rowwise", per_row="p"))
    ).f
    _, by_p = opsmith.vjp(op, np.ones((2, 0)), np.ones(2))[1](np.ones(2))
    np.testing.assert_array_equal(by_p, [0, 0])
