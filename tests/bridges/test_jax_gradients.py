"""grad, jvp and their compositions, against the same functions in jax.numpy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opsmith
from support.schemas import write_schema

SCHEMA = """
- func: wave(Tensor self, Tensor gain) -> (Tensor value, Tensor above)
  dtypes: float32
  out_dtype: {above: bool}
  pointwise: self * self * gain / (1 + gain * gain), self > gain

- func: unit(Tensor self, int dim) -> Tensor
  dtypes: float32
  dims: dim
  rowwise: self / sum(self * self)

- func: squares_(Tensor(a!) table, Tensor rows, Tensor values) -> ()
  dtypes: float32
  types: {rows: index}
  over: values.shape
  indexed: table[rows[i[0]], *i[1:]] += values[i] * values[i]

- func: two_waves(Tensor self, Tensor gain) -> Tensor
  compose: |
    first, _ = wave(self, gain)
    second, _ = wave(first, gain)
    return second

- func: straight_through(Tensor self) -> Tensor
  compose: self * self
  derivative: grad * 3

- func: bits(Tensor self) -> Tensor
  dtypes: float32
  pointwise: from_bits(to_bits(self) >> 1)
"""


@pytest.fixture(scope="module")
def lib(tmp_path_factory):
    return opsmith.load(write_schema(tmp_path_factory.mktemp("slopes"), SCHEMA))


@pytest.fixture
def xy(rng):
    return [jnp.asarray(rng.uniform(0.5, 2, shape), "float32") for shape in ((3, 4), (4,))]


def assert_agree(transform, ours, theirs, *arguments):
    actual, expected = (jax.tree.leaves(transform(f)(*arguments)) for f in (ours, theirs))
    for first, second in zip(actual, expected, strict=True):
        assert (first.shape, first.dtype) == (second.shape, second.dtype)
        np.testing.assert_allclose(first, second, rtol=2e-4, atol=1e-5)


def loss(f):
    return lambda *arguments: (f(*arguments) ** 2).sum()


def gradient(f):
    return jax.grad(loss(f), (0, 1))


def tangent(f):
    return lambda *arguments: jax.jvp(f, arguments, arguments)[1]


def plain_wave(x, gain):
    return x * x * gain / (1 + gain * gain)


TRANSFORMS = {
    "eager grad": gradient,
    "eager jvp": tangent,
    "grad of jit": lambda f: gradient(jax.jit(f)),
    "hessian": lambda f: jax.jit(jax.hessian(loss(f), (0, 1))),
    "grad of grad": lambda f: jax.jit(gradient(lambda *a: gradient(f)(*a)[1])),
    "grad of jvp": lambda f: jax.jit(gradient(tangent(f))),
    "jvp of jvp": lambda f: jax.jit(tangent(tangent(f))),
    "vmap of grad": lambda f: jax.jit(jax.vmap(gradient(f), (0, None))),
    "grad of vmap": lambda f: jax.jit(gradient(jax.vmap(f, (0, None)))),
    "checkpoint in scan": lambda f: jax.jit(
        gradient(lambda x, y: jax.lax.scan(lambda c, r: (jax.checkpoint(f)(r, c), None), y, x)[0])
    ),
    "transposed vmap": lambda f: (
        lambda x, y: jax.linear_transpose(jax.vmap(jax.linearize(lambda y: f(x[0], y), y)[1]), x)(x)
    ),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transformations_of_a_pointwise_op(lib, xy, name):
    assert_agree(TRANSFORMS[name], lambda *a: lib.wave(*a)[0], plain_wave, *xy)


@pytest.mark.parametrize("name", ["eager grad", "hessian", "vmap of grad"])
def test_transformations_of_a_rowwise_op(lib, xy, name):
    def plain(x, y):
        return x * y / ((x * y) ** 2).sum(0)

    assert_agree(TRANSFORMS[name], lambda x, y: lib.unit(x * y, 0), plain, *xy)


@pytest.mark.parametrize("name", ["eager grad", "eager jvp"])
def test_a_mutating_indexed_op_is_differentiated_in_its_functional_form(lib, xy, name):
    rows, values = jnp.array([2, 0, 2]), xy[0] + 1
    ours, theirs = (lambda t, v: lib.squares_(t, rows, v)), (lambda t, v: t.at[rows].add(v * v))
    assert_agree(TRANSFORMS[name], ours, theirs, xy[0], values)


def test_composed_ops_and_stated_derivatives(lib, xy):
    assert_agree(gradient, lib.two_waves, lambda x, y: plain_wave(plain_wave(x, y), y), *xy)
    slopes = jax.vmap(jax.value_and_grad(lib.straight_through))
    for function in (slopes, jax.jit(slopes)):
        np.testing.assert_allclose(function(xy[1]), [xy[1] ** 2, [3] * 4])


def test_python_numbers_can_be_differentiated(lib):
    for transform in (gradient, tangent, lambda f: jax.jit(lambda: gradient(f)(1.5, 2.0))):
        numbers = (1.5, 2.0) if transform in (gradient, tangent) else ()
        assert_agree(transform, lambda *a: lib.wave(*a)[0], plain_wave, *numbers)


def test_what_has_no_derivative_raises(lib):
    with pytest.raises(NotImplementedError, match="bits"):
        jax.grad(lib.bits)(1.0)
    with pytest.raises(NotImplementedError, match="bits"):
        jax.jvp(lib.bits, (1.0,), (1.0,))


def test_gradients_of_explicitly_sharded_arrays(lib, xy):
    with jax.set_mesh(jax.make_mesh((1,), ("rows",), (jax.sharding.AxisType.Explicit,))):
        x, gain = jax.device_put(xy, [jax.P("rows"), jax.P()])
        assert_agree(
            lambda f: jax.jit(gradient(f)), lambda *a: lib.wave(*a)[0], plain_wave, x, gain
        )


def test_gradients_inside_shard_map(lib, xy):
    mesh = jax.sharding.Mesh(jax.devices()[:1], "rows")
    specs = {"in_specs": (jax.P("rows"), jax.P()), "out_specs": jax.P("rows")}

    def sharded(f):
        return jax.jit(gradient(jax.shard_map(f, mesh=mesh, **specs)))

    assert_agree(sharded, lambda *a: lib.wave(*a)[0], plain_wave, *xy)
