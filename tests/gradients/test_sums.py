"""How the core sums a gradient's terms."""

import math
import tracemalloc

import numpy as np
import pytest

import opsmith
from support.isas import LESSER_ISAS, rerun_on
from support.sums import KINDS, library, pulling_back, random_case


@pytest.fixture
def threads():
    before = opsmith.get_num_threads()
    yield opsmith.set_num_threads
    opsmith.set_num_threads(before)


def weight_gradient(name, cotangent, x, weight):
    if name == "product":
        return pulling_back(library().product, [1])(cotangent, x, weight)[0]
    return pulling_back(library().rows, [1], [-1])(cotangent, x, weight, 0)[0]


@pytest.mark.parametrize("name", KINDS)
def test_any_shapes_layouts_and_dtypes(name, threads):
    rng = np.random.default_rng(5)
    for number in range(120):
        threads(1 + number % 3)
        case = random_case(rng, name, 300_000)
        case.check(case.gradients(*case.arguments))


@pytest.mark.parametrize("name", ["product", "rows"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("shape", "weight"),
    [
        ((3000, 200), (200,)),
        ((3000, 200), (3000, 1)),
        ((40, 30_000), (30_000,)),
        ((3, 200_000), ()),
    ],
)
def test_bits_do_not_depend_on_threads(name, dtype, shape, weight, threads):
    cotangent, x = np.random.default_rng(6).standard_normal((2, *shape)).astype(dtype)
    found = set()
    for count in (1, 2, 3, 8):
        threads(count)
        found.add(weight_gradient(name, cotangent, x, np.ones(weight, dtype)).tobytes())
    assert len(found) == 1


@pytest.mark.parametrize("name", ["product", "rows"])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("width", [1, 3, 40])
def test_error_does_not_grow_with_length(name, dtype, width):
    x = np.random.default_rng(7).uniform(0.01, 0.02, (1_200_000 // width, width)).astype(dtype)
    found = weight_gradient(name, np.ones_like(x), x, np.ones(width, dtype))
    exact = np.array([math.fsum(column) for column in x.T.tolist()])
    assert (np.abs(found - exact) <= np.spacing(found)).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_sums_keep_infinities_and_nan(dtype):
    x = np.ones((5000, 4), dtype)
    x[7], x[4000, 2] = [1, np.inf, np.inf, np.nan], -np.inf
    found = weight_gradient("product", np.ones_like(x), x, np.ones(4, dtype))
    np.testing.assert_array_equal(found, [5000, np.inf, np.nan, np.nan])


@pytest.mark.parametrize("name", ["product", "rows"])
def test_no_terms_sum_to_zero(name):
    empty = np.ones((0, 5), "float32")
    assert weight_gradient(name, empty, empty, np.ones(5, "float32")).tolist() == [0] * 5


@pytest.mark.parametrize("name", ["product", "rows"])
def test_neither_a_sum_nor_an_absent_gradient_takes_memory(name):
    x, weight = np.ones((2000, 500), "float32"), np.ones(500, "float32")
    rest = (0, [-1]) if name == "rows" else ()
    _, pull_back = opsmith.vjp(lambda w: getattr(library(), name)(x, w, *rest), weight)
    pull_back(x)
    tracemalloc.start()
    (gradient,) = pull_back(x)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert gradient.tolist() == [2000] * 500
    assert peak < x.nbytes / 50


def test_a_gradient_is_laid_out_like_its_argument():
    a, b = np.ones((6, 5)).T, np.ones((5, 6))
    of_a, of_b = pulling_back(library().product, [0, 1])(b, a, b)
    assert (of_a.strides, of_b.strides) == (a.strides, b.strides)


@pytest.mark.parametrize("isa", LESSER_ISAS)
def test_lesser_instruction_set(isa):
    rerun_on(isa, __file__, "(any_shapes and (product or rows)) or grow")
