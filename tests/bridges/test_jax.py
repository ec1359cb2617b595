"""Ops on JAX arrays: eager, jit and vmap, dtypes, errors and placement."""

import itertools
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opsmith
from opsmith import ops
from opsmith.jax.lowering import custom_call
from support.calls import overloads_to_test, run_on_copies, valid_calls


def assert_same(actual, expected):
    assert isinstance(actual, jax.Array)
    assert (actual.shape, actual.dtype) == (expected.shape, jnp.asarray(expected).dtype)
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)


def as_function(overload, arguments):
    """The call as a function of its arrays, which gives a tuple; and those arrays."""
    names = [parameter.name for parameter in overload.parameters]
    given = dict(zip(names, arguments, strict=True))
    arrays = {name: jnp.asarray(a) for name, a in given.items() if isinstance(a, np.ndarray)}

    def function(arrays):
        results = overload.op(**given | arrays, **{} if arrays else {"like": jnp.zeros(())})
        return results if isinstance(results, tuple) else (results,)

    return function, arrays


def test_every_kind_of_op_gives_the_results_that_numpy_gets(kinds, rng):
    for overload in overloads_to_test(kinds):
        if overload.name.startswith("empty"):
            continue
        (arguments, expected), *_ = valid_calls(rng, overload, 1)
        function, arrays = as_function(overload, arguments)
        eager = function(arrays)
        jitted = eager if overload.name == "one_hot" else jax.jit(function)(arrays)
        for first, second, wanted in zip(eager, jitted, expected, strict=True):
            assert_same(first, wanted)
            assert_same(second, wanted)


@pytest.mark.parametrize("name", ["share", "take_rows", "number_rows", "add_rows_", "exchange"])
def test_vmap_agrees_with_a_loop(kinds, rng, name):
    overload = kinds._overload(name, "")
    for arguments, _ in valid_calls(rng, overload, 2):
        function, arrays = as_function(overload, arguments)
        if not arrays:
            continue
        key = list(arrays)[rng.integers(len(arrays))]
        examples = [arrays | {key: value} for value in (arrays[key], arrays[key] * 0)]
        axes = dict.fromkeys(arrays) | {key: -1}
        batch = arrays | {key: jnp.stack([example[key] for example in examples], -1)}
        names = [parameter.name for parameter in overload.parameters]
        each = [
            run_on_copies(
                overload,
                [np.asarray(e[n]) if n in e else a for n, a in zip(names, arguments, strict=True)],
            )
            for e in examples
        ]
        for actual, *wanted in zip(jax.jit(jax.vmap(function, (axes,)))(batch), *each, strict=True):
            assert_same(actual, np.stack(wanted))


def test_a_jitted_call_is_one_custom_call_with_no_copy(kinds):
    x = jnp.ones((8, 4, 16))
    for function in (ops.exp, jax.vmap(jax.vmap(lambda row: ops.softmax(row, 0)))):
        program = jax.jit(function).lower(x).compile()
        assert program.as_text().count('custom_call_target="opsmith_call"') == 1
        assert " copy(" not in program.as_text()
        assert program.memory_analysis().temp_size_in_bytes == 0


def test_a_mutating_op_returns_new_values_and_reuses_a_donated_buffer(kinds):
    table, rows, values = jnp.zeros((3, 2)), jnp.array([2, 2]), jnp.ones((2, 2))
    expected = np.float32([[0, 0], [0, 0], [2, 2]])
    assert_same(kinds.add_rows_(table, rows, values), expected)
    assert not table.any()
    address = table.unsafe_buffer_pointer()
    updated = jax.jit(kinds.add_rows_, donate_argnums=0)(table, rows, values)
    assert_same(updated, expected)
    assert updated.unsafe_buffer_pointer() == address


@pytest.mark.parametrize("x64", [False, True])
def test_dtypes_and_weak_types_are_those_of_jax_numpy(x64):
    def check(ours, theirs, *operands):
        assert jax.eval_shape(ours, *operands) == jax.eval_shape(theirs, *operands), operands
        assert (
            jax.eval_shape(ours, *operands).weak_type == jax.eval_shape(theirs, *operands).weak_type
        )

    with jax.enable_x64(x64):
        names = ["bool", "uint8", "int8", "int32", "float16", "bfloat16", "float32"]
        names += ["int64", "float64"] * x64
        arrays = [jax.ShapeDtypeStruct((2,), name) for name in names]
        scalars = [jax.ShapeDtypeStruct((), "float32"), jax.ShapeDtypeStruct((), "int32"), 2, 2.5]
        for a, b in itertools.product(arrays + scalars, repeat=2):
            check(ops.mul, jnp.multiply, a, b)
        for a in arrays + scalars:
            check(ops.exp, jnp.exp, a) if not isinstance(a, int) else None
            check(lambda x: ops.mul(x, 2.5), lambda x: x * 2.5, a)
        halves = jax.jit(ops.mul)(jnp.full(2, 3, "float16"), jnp.float32(0.5))
        assert_same(halves, np.float32([1.5, 1.5]))
        assert_same(ops.sum(jnp.array([100, 100], "int8")), np.array(200))
        assert_same(ops.one_hot(jnp.array([1]), 2), np.array([[0, 1]]))
        assert_same(ops.div(jnp.array([1], "int32"), jnp.array([2], "int8")), np.float32([0.5]))


def test_subnormals_are_kept_though_xla_flushes_its_own():
    x = np.full(1 << 18, 1e-40, np.float32)
    assert np.array_equal(jax.jit(lambda x: ops.mul(x, 2.0))(x), x * 2)


def test_a_failed_check_on_data_is_an_error(kinds):
    labels = jnp.array([0, 7])
    for _ in range(2):
        with pytest.raises(IndexError, match=r"^one_hot\(\): .* 7 is out of range for size 3$"):
            ops.one_hot(labels, 3)
    with pytest.raises(ZeroDivisionError, match=r"divide\(\)"):
        kinds.divide(labels, labels)
    with pytest.raises(
        jax.errors.JaxRuntimeError, match=r"IndexError: one_hot.* 7 is out of range"
    ):
        jax.jit(lambda x: ops.one_hot(x, 3))(labels).block_until_ready()


def test_a_bad_call_raises_while_it_is_traced():
    with pytest.raises(ValueError, match=r"add\(\): the arguments must broadcast together"):
        jax.jit(ops.add)(jnp.ones(2), jnp.ones(3))
    with pytest.raises(TypeError, match=r"'dim' must be an int, not .*Tracer\n.*static"):
        jax.jit(ops.softmax)(jnp.ones(2), 0)
    with pytest.raises(TypeError, match="has dtype uint32"):
        ops.add(jnp.ones(2, "uint32"), 1)
    for x in (jnp.ones(2), np.ones(2, np.float32)):
        with pytest.raises(TypeError, match="'out' cannot be used with JAX arrays"):
            ops.exp(x, out=jnp.ones(2))


def test_sizes_that_depend_on_data_are_for_eager_calls():
    nms = opsmith.load(Path(__file__).parents[2] / "examples/nms.yaml").nms
    boxes, scores = jnp.array([[0, 0, 2, 2], [0, 0, 2, 2.1], [5, 5, 6, 6]]), jnp.array([1.0, 3, 2])
    assert_same(nms(boxes, scores, 0.5), np.array([1, 2]))
    assert_same(nms(boxes, scores, 0.99), np.array([1, 2, 0]))
    assert ops.one_hot(jnp.array([4, 1])).shape == (2, 5)
    with pytest.raises(TypeError, match=r"nms\(\): the size of a result depends on data"):
        jax.jit(lambda: nms(boxes, scores, 0.5))()
    with pytest.raises(TypeError, match=r"one_hot\(\): the size of a result depends on data"):
        jax.jit(ops.one_hot)(jnp.array([4, 1]))


def test_a_factory_follows_a_jax_array_dtype_or_device(kinds):
    (device, *_), expected = jax.devices(), np.full((3, 3, 1), 7, np.float32)
    assert_same(kinds.filled([3], 7, like=jnp.zeros(1, "int8")), expected)
    assert_same(jax.jit(lambda x: kinds.filled([3], 7, like=x))(0.0), expected)
    assert_same(kinds.filled([3], 7, dtype=jnp.int8), expected.astype(np.int8))
    assert kinds.filled([3], 7, device=device).devices() == {device}
    assert ops.empty_permuted((2, 3), (1, 0), like=jnp.zeros(1), device="cpu").shape == (2, 3)
    with pytest.raises(ValueError, match="'device' is 'cuda:9', but JAX has no such device"):
        kinds.filled([3], 7, like=jnp.zeros(1), device="cuda:9")


def test_repeated_eager_calls_tell_their_arguments_apart():
    x, dims = jnp.ones((1, 2), "int32"), [0]
    for _ in range(2):
        assert [ops.mul(x, n).dtype for n in (1, 1.0)] == [np.int32, np.float32]
        assert [bool(jnp.signbit(ops.mul(x, z)).all()) for z in (0.0, -0.0)] == [False, True]
        assert ops.one_hot(x).shape != ops.one_hot(x + 1).shape
    assert ops.sum(x, dims).shape == (2,)
    dims[0] = 1
    assert (ops.sum(x, dims).shape, ops.sum(x.T, [0]).shape) == ((1,), (1,))


def test_an_eager_call_is_compiled_again_once_scatters_must_be_deterministic(monkeypatch):
    asked = []

    def record(context, operands, site, on_cuda):
        asked.append(site.deterministic)
        return custom_call(context, operands, site, on_cuda)

    monkeypatch.setattr("opsmith.jax.primitive.custom_call", record)
    x, index = jnp.ones(13), jnp.zeros(13, int)
    for deterministic in (False, True):
        monkeypatch.setattr("opsmith.cuda._deterministic", deterministic)
        assert ops.scatter_add(x, 0, index, x)[0] == 14
    assert asked == [False, True]


def test_numpy_arrays_may_stand_beside_jax_arrays():
    assert_same(ops.add(np.ones(2), jnp.ones(2)), np.float32([2, 2]))


def test_symbolic_shapes_export():
    shape = jax.export.symbolic_shape("rows, 4")
    function = jax.jit(lambda x: ops.sum(ops.softmax(x, 1), 0))
    unsafe = [jax.export.DisabledSafetyCheck.custom_call("opsmith_call")]
    exported = jax.export.export(function, disabled_checks=unsafe)(jax.ShapeDtypeStruct(shape, "f"))
    assert_same(exported.call(jnp.zeros((6, 4))), np.full(4, 1.5, np.float32))
