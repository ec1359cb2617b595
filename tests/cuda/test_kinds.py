"""The built-in rowwise and indexed ops, and the examples, against the CPU."""

import functools
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import opsmith
from benchmarks import kind_cases
from opsmith import ops
from opsmith.codegen.schema.model import OpKind
from support.arrays import DTYPES, FLOATS, small_values
from support.devices import assert_matches_cpu, laid_out, results_on, skip_unless_held
from support.nvcc import built_in_entries

EXAMPLES = Path(__file__).parents[2] / "examples"
ROWWISE = [entry for entry in built_in_entries() if entry.kind is OpKind.ROWWISE]
# For the short kernel, the wide one, and the narrow one.
LAYOUTS = [((5, 3), (0, 1)), ((2, 203), (0, 1)), ((3, 37), (1, 0))]


def assert_close_to_cpu(device, op, *arguments):
    """Sums may round differently, which moves a result by a few units in its last place."""
    on_gpu, on_cpu = (results_on(device, where, op, arguments, {}) for where in (True, False))
    for actual, expected in zip(on_gpu, on_cpu, strict=True):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if actual.tobytes() == expected.tobytes():
            continue
        limits, expected = ml_dtypes.finfo(actual.dtype), expected.astype(np.float64)
        # Half types are rounded from a float32 that has bits to spare.
        bound = float(limits.eps) * (1 if actual.itemsize < 4 else 8)
        cancels = op is ops.layer_norm
        floor = bound * np.nanmax(abs(expected)) if cancels else float(limits.smallest_subnormal)
        np.testing.assert_allclose(actual.astype(np.float64), expected, bound, floor, strict=True)


def call_on_rows(name, values):
    weight = values[0].copy()
    others = {
        "layer_norm": (weight.shape, weight, weight),
        "rms_norm": (weight.shape, weight),
        "vector_norm": (2, 1),
    }
    return (getattr(ops, name), values, *others.get(name, (1,)))


@pytest.mark.parametrize("entry", ROWWISE, ids=lambda entry: entry.signature.name)
def test_rowwise(device, dtypes_of, rng, entry):
    name = entry.signature.name
    for dtype in (dtype.name for dtype in dtypes_of(entry)):
        for shape, order in LAYOUTS:
            values = small_values(rng, shape, dtype)
            if name == "prod":
                values = rng.choice([1, -1, 2], shape, p=[0.5, 0.47, 0.03]).astype(values.dtype)
            elif dtype in FLOATS:
                values = rng.uniform(0.5, 4, shape).astype(values.dtype)
            assert_close_to_cpu(device, *call_on_rows(name, laid_out(values, order)))


@pytest.mark.parametrize("entry", ROWWISE, ids=lambda entry: entry.signature.name)
@pytest.mark.usefixtures("dtypes_of")
def test_rows_that_take_the_rare_sweeps(device, rng, entry):
    values = rng.uniform(0.5, 4, (8, 100)).astype(np.float32)
    values[1:4] *= np.array([[1e37], [1e-30], [0]], np.float32)
    values[4:7, 50] = np.nan, np.inf, -np.inf
    if entry.signature.name == "prod":
        values[[0, 7]] = 1
    assert_close_to_cpu(device, *call_on_rows(entry.signature.name, values))


@pytest.mark.parametrize("op", [ops.amax, ops.amin], ids=["amax", "amin"])
def test_extremes_order_the_zeros(device, op):
    for zero in (0.0, -0.0):
        values = np.full((32, 32), zero, "float32")
        np.fill_diagonal(values, -zero)
        assert_matches_cpu(device, op, values, 1)


@pytest.mark.parametrize("order", [0, 1, 2.5, -1, np.inf])
def test_norms_of_other_orders(device, rng, order):
    assert_close_to_cpu(device, ops.vector_norm, rng.standard_normal((3, 70), "float32"), order, 1)


@pytest.mark.parametrize("dtype", DTYPES)
def test_gathers_and_scatter_add(device, rng, dtype):
    values = small_values(rng, (6, 5, 32), dtype)
    for dim, size in enumerate(values.shape):
        index = rng.integers(0, size, (4, 5, 32))
        assert_matches_cpu(device, ops.gather, values, dim, index)
        assert_matches_cpu(device, ops.index_select, values, dim, index[0, 0, :7].astype("int32"))
        assert_matches_cpu(device, ops.scatter_add, values, dim, index, values)


def test_a_bad_index_raises(device):
    values, index = np.ones((3, 16), "float32"), np.array([0, 3])
    for op, *rest in [
        (ops.index_select, index),
        (ops.gather, index[:, None]),
        (ops.scatter_add, index[:, None], values),
    ]:
        with pytest.raises(IndexError, match="index 3 is out of range for size 3"):
            results_on(device, True, op, (values, 0, *rest), {})


@functools.cache
def example_cases():
    sizes = [kind_cases.Size("", dtype, 10, 112) for dtype in kind_cases.DTYPES]
    return [work(size) for work in kind_cases.EXAMPLES for size in sizes]


def test_swiglu(device, rng):
    swiglu = opsmith.load(EXAMPLES / "swiglu.yaml").swiglu
    assert_matches_cpu(device, swiglu, *rng.standard_normal((2, 10, 112), "float32"))


@pytest.mark.parametrize("name", sorted({p.stem for p in EXAMPLES.glob("*.yaml")} - {"swiglu"}))
def test_example(device, name):
    if name == "quantize_per_token":
        skip_unless_held(device, "float8_e4m3fn")
    op = getattr(opsmith.load(EXAMPLES / f"{name}.yaml"), name)
    has_sums = name in ("cross_entropy", "fused_add_rms_norm")
    cases = [case for case in example_cases() if case.op == name]
    assert cases
    for case in cases:
        arguments = [a.copy() if isinstance(a, np.ndarray) else a for a in case.make_arguments(0)]
        (assert_close_to_cpu if has_sums else assert_matches_cpu)(device, op, *arguments)
