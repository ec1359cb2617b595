"""Gradients on a GPU: absent ones, and sums over broadcast dims."""

import math

import numpy as np
import pytest

import opsmith
from opsmith.codegen.schema.parameters import MAX_OPERANDS
from support.devices import results_on
from support.schemas import entry, write_schema
from support.sums import (
    KINDS,
    Case,
    library,
    pulling_back,
    random_case,
    small_integers,
    summed_like,
)


def check_random_cases(device, name, count, most):
    rng = np.random.default_rng(most)
    for _ in range(count):
        case = random_case(rng, name, most)
        case.check(results_on(device, True, case.gradients, tuple(case.arguments), {}))


@pytest.mark.parametrize("name", KINDS)
def test_any_shapes_layouts_and_dtypes(device, name):
    check_random_cases(device, name, 25, 6000)


@pytest.mark.parametrize("name", KINDS)
def test_many_slabs(host, executor, name):
    executor.settings.launch_limit = 256
    check_random_cases(host, name, 15, 2000)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_long_sums_are_accurate_and_repeatable(host, executor, dtype):
    x = np.random.default_rng(7).uniform(0.01, 0.02, (8000, 3)).astype(dtype)
    arguments = (np.ones_like(x), x, np.ones(3, dtype))
    executor.settings.launch_limit, found = 512, []
    for executor.settings.seed in (1, 2):
        found += results_on(host, True, pulling_back(library().product, [1]), arguments, {})[:1]
    exact = np.array([math.fsum(column) for column in x.T.tolist()])
    assert found[0].tobytes() == found[1].tobytes()
    assert (np.abs(found[0] - exact) <= np.spacing(found[0])).all()


def test_an_absent_gradient_is_not_written(launches):
    x = np.ones((16, 256), "float32")
    both, one = (
        launches(pulling_back(library().product, wanted), x, x, x)[-1] for wanted in ([0, 1], [1])
    )
    assert list(both.writes) == [0, 0, 0, 0, 2 * x.nbytes // 16]
    assert list(one.writes) == [0, 0, 0, 0, x.nbytes // 16]


def test_a_weights_gradient_takes_wide_stores_and_no_atomics(launches):
    x, weight = np.ones((64, 256), "float32"), np.ones(256, "float32")
    reports = launches(pulling_back(library().rows, [0, 1], [-1]), x, x, weight, 0)
    assert not any(report.atomics for report in reports)
    assert [0, 0, 0, 0, 2 * x.nbytes // 16] in [list(report.writes) for report in reports]


@pytest.mark.parametrize("kind", ["pointwise", "rowwise"])
def test_the_most_operands_that_a_schema_may_have(device, rng, tmp_path, kind):
    names = [f"x{number}" for number in range(MAX_OPERANDS - 1)]
    signature = f"f({', '.join(f'Tensor {name}' for name in names)}) -> Tensor"
    body = " + ".join(f"{name} * {name}" for name in names)
    body += " + sum(x0)" if kind == "rowwise" else ""
    op = opsmith.load(write_schema(tmp_path, entry(signature, body, kind=kind))).f
    shapes = [(2, 3, 4, 20), (2, 1, 4, 20), (3, 1, 20)]
    tensors = [small_integers(rng, shapes[k % 3], "float32") for k in range(len(names))]
    cotangent = small_integers(rng, shapes[0], "float32")
    expected = [summed_like(2 * x * cotangent, x) for x in tensors]
    expected[0] += cotangent.sum(-1, keepdims=True) * (kind == "rowwise")
    case = Case(pulling_back(op, range(len(names))), [cotangent, *tensors], expected)
    case.check(results_on(device, True, case.gradients, tuple(case.arguments), {}))
