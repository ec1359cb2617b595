"""The gradient of `x[k]` in a row, where `k` differs along it."""

import numpy as np
import pytest

import opsmith
from opsmith.codegen.checking import check_schema
from opsmith.codegen.derivatives import derived_ops
from opsmith.codegen.ir.nodes import Loop, walk
from support.schemas import entry, write_schema

SOLVED = [
    "(i + c) % n",
    "((c - i) % n + 2) % n",
    "i + n // 2 if i < n // 2 else i - n // 2",
    "i if i % 3 == 0 else (i - 1) % n",
]


@pytest.mark.parametrize("index", SOLVED)
def test_rotations_and_choices_ask_only_a_few_positions(tmp_path, index):
    body = f"x[{index.replace('n', 'row_length()')}]"
    path = write_schema(tmp_path, entry("f(Tensor x, int c) -> Tensor", body, "float64", "rowwise"))
    for derived in derived_ops(check_schema(path), 1):
        assert not any(isinstance(s, Loop) for s in walk(derived.kernels[0].function.body))

    op, place = opsmith.load(path).f, eval(f"lambda i, c, n: {index}")
    for n, c in [(1, 0), (2, 1), (7, -9), (40, 43), (1001, 5)]:
        cotangent = np.random.default_rng(n).integers(-9, 10, n).astype(np.float64)
        (gradient,) = opsmith.vjp(lambda x, c=c: op(x, c), np.zeros(n))[1](cotangent)
        places = [place(i, c, n) for i in range(n)]
        np.testing.assert_array_equal(gradient, np.bincount(places, cotangent, n))
