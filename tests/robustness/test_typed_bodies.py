"""Random bodies of mixed dtypes and every kind, on every back end and layout, against NumPy."""

import math
import os

import numpy as np
import pytest

import opsmith
from opsmith.codegen.verification.devices import Device
from opsmith.cuda import use_builder
from support.devices import host_device, laid_out_at_random, real_devices, results_on
from support.exact import assert_same_values, awkward_values
from support.executor import the_executor
from support.isas import LESSER_ISAS, rerun_on
from support.random_bodies import FIRST_SEED
from support.schemas import entry, write_schema
from support.typed_bodies import TypedBody

KINDS = ["pointwise", "rowwise", "indexed", "compose"]
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("OPSMITH_TEST_BODIES", len(KINDS))))
HELPERS = []
BODIES = {seed: TypedBody(seed, KINDS[seed % 4] == "rowwise", HELPERS) for seed in SEEDS}
SIGNATURE = "(Tensor x, Tensor y, Tensor z, int n, float s) -> (Tensor a, Tensor b, Tensor c)"


def schema_of(seed):
    body, kind = BODIES[seed], KINDS[seed % 4]
    types = {name: body.inputs[name] for name in "yz"}
    keys = {"helpers": "helpers.py"} | {
        key: "{" + ", ".join(f"{name}: {dtype}" for name, dtype in dtypes.items()) + "}"
        for key, dtypes in (("types", types), ("out_dtype", body.outputs))
    }
    results, lines = [result.text for result in body.results], body.lines
    if kind == "indexed":
        stores = [f"{name}[i] = {text}" for name, text in zip("abc", results, strict=True)]
        lines, keys["shape"] = ["x, y, z = x[i], y[i], z[i]", *lines, *stores], "x.shape"
    elif kind == "rowwise":
        # Each result has the whole row's shape, even if its elements are all the same.
        pairs = zip(results, body.outputs.values(), strict=True)
        lines = [*lines, "return " + ", ".join(f"{r} if i >= 0 else {d}(i)" for r, d in pairs)]
    else:
        lines = [*lines, "return " + ", ".join(results)]
    if kind != "compose":
        return entry(f"f{seed}{SIGNATURE}", "\n".join(lines), body.inputs["x"], kind, **keys)
    inner = entry(f"inner{seed}{SIGNATURE}", "\n".join(lines), body.inputs["x"], **keys)
    return f"{inner}- func: f{seed}{SIGNATURE}\n  compose: inner{seed}(x, y, z, s=s, n=n)\n"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder, schema = tmp_path_factory.mktemp("typed"), "".join(map(schema_of, SEEDS))
    return opsmith.load(write_schema(folder, schema, helpers="\n".join(HELPERS)))


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """A real GPU if there is one, and else the host executor."""
    if request.param == "cpu" or real_devices():
        yield Device() if request.param == "cpu" else next(iter(real_devices().values()))()
        return
    use_builder(the_executor().builder)
    yield host_device()
    use_builder(None)


def values(rng, dtype, shape):
    """Half are small, so that comparisons tie, and indices and shifts are in range."""
    awkward = rng.choice(awkward_values(dtype, 1500, rng), shape)
    small = (rng.integers(-12, 13, shape) / 2).astype(int if dtype.kind in "iub" else float)
    return np.where(rng.random(shape) < 0.5, awkward, small.astype(dtype))


def random_shape(rng):
    while True:
        shape = tuple(rng.choice([1, 2, 3, 7, 16, 33, 65, 130], rng.integers(1, 5)).tolist())
        if math.prod(shape) < 400:
            return shape


def window(rng, memory, dtype, shape):
    """A view of the bytes `memory`, near their start, with a random order of dims."""
    order, step = rng.permutation(len(shape)), rng.choice([1, 1, 2])
    items = memory.view(dtype)[rng.choice([0, 0, 1, 5]) :: step][: math.prod(shape)]
    return items.reshape([shape[dim] for dim in order]).transpose(np.argsort(order))


def compare(found, expected, seed):
    for actual, wanted in zip(found, expected, strict=False):
        assert_same_values(actual.ravel(), wanted.ravel(), schema_of(seed))
        assert actual.shape == wanted.shape


@pytest.mark.parametrize("seed", SEEDS)
def test_any_shape_and_strides(library, device, seed):
    body, rng = BODIES[seed], np.random.default_rng(seed)
    for _ in range(6):
        shape = random_shape(rng)
        shapes = [shape, *(np.where(rng.random(len(shape)) < 0.3, 1, shape) for _ in "yz")]
        tensors = {
            name: laid_out_at_random(rng, device, values(rng, dtype, own))
            for (name, dtype), own in zip(body.inputs.items(), shapes, strict=True)
        }
        arguments = tensors | {"n": int(rng.choice([0, -3, 1 << 40])), "s": rng.choice([0.3, 1e40])}
        found = results_on(device, True, getattr(library, f"f{seed}"), (), arguments)
        compare(found, body.evaluate(**arguments), seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_result_may_overlap_the_inputs_in_any_way(library, device, seed):
    body, rng = BODIES[seed], np.random.default_rng(seed)
    for _ in range(6):
        shape = random_shape(rng)
        # Every byte is a valid bool.
        memory = rng.integers(0, 2 if bool in body.inputs.values() else 256, 8192, np.uint8)
        tensors = {name: window(rng, memory, dtype, shape) for name, dtype in body.inputs.items()}
        outs = [np.zeros(shape, dtype) for dtype in body.outputs.values()]
        shared = rng.integers(3)
        outs[shared] = window(rng, memory, outs[shared].dtype, shape)
        arguments, op = tensors | {"n": 2, "s": -1.5}, getattr(library, f"f{seed}")
        expected = body.evaluate(**arguments)
        found = results_on(device, True, op, (), arguments | {"out": tuple(outs)})
        compare(found, expected, seed)
        outs[shared][...] = found[shared]
        assert found[3].tobytes() == memory.tobytes(), "it wrote outside the result"


@pytest.mark.parametrize("isa", LESSER_ISAS)
def test_on_a_lesser_instruction_set(isa):
    rerun_on(isa, __file__, "cpu")
