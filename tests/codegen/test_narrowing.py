"""Weak integers leave int64 lanes, and keep the values that Python's integers would have."""

import numpy as np
import pytest

import opsmith
from opsmith.codegen.cli import main
from support.schemas import entry, write_schema

DTYPES = ["uint8", "int8", "int32"]
# Each is also Python, for integers x and y, and a scalar argument k.
BODIES = {
    "order": "(x < k) + 2 * (k <= x) + 4 * (x == k) + 8 * (k != x) + 16 * (x >= k) + 32 * (k > x)",
    "bools": "((x > 0) < (y > 0)) - (3 if x > y else -(y > 1)) * ((x > 2) - (y > 3) >= k)",
    "lowered": "min(x, k)",
    "raised": "max(k, x)",
    "divided": "x // (k + (k == 0))",
    "left": "x % (k + (k == 0))",
    "chosen": "k * (x > y) - (x < 0) if y > 1 else k",
}


@pytest.fixture(scope="module")
def schema(tmp_path_factory):
    entries = [
        entry(f"{name}(Tensor x, Tensor y, int k) -> Tensor", body, f"[{', '.join(DTYPES)}]")
        for name, body in BODIES.items()
    ]
    return write_schema(tmp_path_factory.mktemp("narrowing"), "".join(entries))


@pytest.mark.parametrize("name", BODIES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_values_are_pythons(schema, name, dtype):
    op, limits = getattr(opsmith.load(schema), name), np.iinfo(dtype)
    values = [limits.min, limits.min + 1, 0, 1, 2, 3, 4, limits.max - 1, limits.max]
    x, y = (grid.ravel() for grid in np.meshgrid(*[np.array(values, dtype)] * 2))
    body = eval(f"lambda x, y, k: {BODIES[name]}")
    for k in (
        *values,
        -1,
        -3,
        128,
        2**15,
        limits.min - 1,
        limits.max + 1,
        2**32 + 1,
        -(2**63),
        2**63 - 1,
    ):
        expected = [body(*pair, k) for pair in zip(x.tolist(), y.tolist(), strict=True)]
        np.testing.assert_array_equal(op(x, y, k), np.array(expected).astype(dtype), f"k = {k}")


def test_no_lane_is_int64(schema, tmp_path):
    assert main(["generate", str(schema), "--output", str(tmp_path)]) == 0
    for name in BODIES:
        assert "I64" not in (tmp_path / "cpu" / f"{name}.cpp").read_text(encoding="utf-8")
