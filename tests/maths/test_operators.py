"""`**`, `//` and `%` in a body, and built-in names that a schema already uses for its own."""

import numpy as np
import pytest

import opsmith
from opsmith import ops
from support.maths import assert_same_bits
from support.schemas import entry, write_schema

SCHEMA = [
    entry("power(Tensor x, Tensor y) -> Tensor", "x ** y", "[int32, float32]"),
    entry("constant_powers(Tensor x) -> (Tensor, Tensor)", "x ** 0.3, 10 ** x"),
    entry("split(Tensor x, Tensor y) -> (Tensor, Tensor)", "x // y, x % y"),
    entry("folded(Tensor x) -> Tensor", "x + -7.5 // 2 + -7.5 % 2 + 1.0001 ** 5000 // 1"),
    entry("debiased(Tensor x, float beta, int step) -> Tensor", "x / (1 - beta ** step)"),
    entry(
        "shadowing(Tensor x, float erf) -> Tensor",
        "pow = x * erf\nreturn softplus(pow) ** x",
        helpers="own.py",
    ),
    entry("gelu(Tensor x) -> Tensor", "x + 1"),
    "- func: twice(Tensor x) -> Tensor\n  compose: gelu(gelu(x))\n",
]


@pytest.fixture(scope="module")
def lib(tmp_path_factory):
    own = "def softplus(x):\n    return x + 1\n\n\ndef float_power(x, y):\n    return 0\n"
    return opsmith.load(
        write_schema(tmp_path_factory.mktemp("operators"), "".join(SCHEMA), own=own)
    )


def test_a_power_is_the_op(lib):
    x, y = np.random.default_rng(0).uniform(0, 9, (2, 500)).astype(np.float32)
    assert_same_bits(lib.power(x, y), ops.pow(x, y))
    root, growth = lib.constant_powers(x)
    assert_same_bits(root, ops.pow(x, 0.3))
    assert_same_bits(growth, ops.pow(10, x))
    assert lib.power(np.int32([3, -2, 0]), np.int32([4, 3, 0])).tolist() == [81, -8, 1]
    with pytest.raises(ValueError, match="write the base as a float"):
        lib.power(np.int32([2]), -1)


def test_floats_divide_as_in_python(lib):
    x, y = np.float32([7.5, -7.5, 7.5, -4, 4, 1]), np.float32([2, 2, -2, 2, -2, 0.1])
    expected = np.float32([*map(divmod, x.tolist(), y.tolist())]).T
    for result, wanted in zip(lib.split(x, y), expected, strict=True):
        assert_same_bits(result, wanted)
    assert lib.folded(np.float32([0])) == -4 + 0.5 + 1


def test_a_remainder_of_zero_keeps_its_gradient(lib):
    x, y = np.float32([4, -4]), np.float32([-2, 2])
    _, (_, slope) = opsmith.jvp(lib.split, (x, y), (np.ones_like(x), None))
    assert slope.tolist() == [1, 1]


def test_a_power_of_scalars_is_taken_in_float64(lib):
    result = lib.debiased(np.float32([1]), 0.99999, 7)
    np.testing.assert_allclose(result, 1 / (1 - 0.99999**7), 2e-7)


def test_a_schema_keeps_its_own_names(lib):
    assert lib.shadowing(np.float32([2]), 3.0) == 49
    assert lib.twice(np.float32([2])) == 4
