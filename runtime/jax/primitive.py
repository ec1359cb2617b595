"""The one JAX primitive that stands for every op, with its rule for each transformation."""

from __future__ import annotations

import builtins
import functools
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir, xla

from opsmith import gradients
from opsmith.batching import vmap
from opsmith.cuda import is_deterministic
from opsmith.jax.host import JaxHost, WeaklyTyped, WithData, deciding, default_float
from opsmith.jax.linear import Linear, linear_p, zeros
from opsmith.jax.lowering import custom_call
from opsmith.jax.site import Site, as_array, spread
from opsmith.overloads import Overload, dtype_name
from opsmith.rules.reading import absent_results

_HOST = JaxHost()
_FAILED_CHECK = re.compile(r"\b((?:Value|Index|ZeroDivision|Type|Memory)Error): (\w+\(\): .*)")


def apply(overload: Overload, arguments: Sequence[Any]) -> tuple[Any, ...]:
    """An op's functional form, for any transformation: a value for each of its results."""
    if gradients.is_traced(overload):
        return overload.compose(arguments, apply, _HOST)
    values, operands = list(arguments), {}
    tensors = deciding(overload, arguments)
    usual, weak = default_float(tensors), False
    for index, (parameter, value) in enumerate(zip(overload.parameters, arguments, strict=True)):
        if parameter.type == "tensor" and _HOST.owns(value):
            values[index], operands[index] = None, value
        elif parameter.type == "dtype" and value is not None:
            values[index], tensors = dtype_name(_HOST.stored_as(value)), []
        elif parameter.type == "device":
            values[index] = None
    if overload.kind != "compose":
        if any(getattr(value, "weak_type", True) for value in tensors):
            weak = jax.dtypes.result_type(*tensors, return_weak_type_flag=True)[1]
        if any(getattr(value, "weak_type", False) for value in operands.values()):
            operands = _settled(overload, values, operands, usual)
    absent = absent_results(overload.description, arguments, _HOST)
    present = tuple(k for k in range(len(overload.results)) if k not in absent)
    site = Site(overload, tuple(values), tuple(operands), present, usual, weak, is_deterministic())
    return site.results(op_p.bind(*_placed_alike(list(operands.values())), site=site))


def _settled(
    overload: Overload, values: list[Any], operands: dict[int, Any], usual: str
) -> dict[int, Any]:
    """Converts weakly typed arrays to the dtype that the call promotes to, as JAX's own ops do."""
    variables = overload.variables(spread(values, operands, operands.values()), WeaklyTyped(usual))

    def settled(index: int, array: Any) -> Any:
        source = overload.parameters[index].dtype
        if not (isinstance(source, int) and getattr(array, "weak_type", False)):
            return array
        dtype = _HOST.stored_as(variables[source])
        return array if array.dtype == dtype else array.astype(dtype)

    return {index: settled(index, array) for index, array in operands.items()}


def _placed_alike(arrays: list[Any]) -> list[Any]:
    """Whole along a mesh's explicit axes, and all varying over the same manual ones."""
    if not any(isinstance(array, jax.core.Tracer) for array in arrays):
        return arrays
    whole = jax.sharding.PartitionSpec()
    shardings = (jax.typeof(array).sharding for array in arrays)
    arrays = [
        jax.sharding.reshard(array, sharding.update(spec=whole)) if any(sharding.spec) else array
        for array, sharding in zip(arrays, shardings, strict=True)
    ]
    axes = [jax.typeof(array).manual_axis_type.varying for array in arrays]
    every = frozenset().union(*axes)
    return [
        array if own == every else jax.lax.pcast(array, tuple(every - own), to="varying")
        for array, own in zip(arrays, axes, strict=True)
    ]


def _composed(site: Site, *operands: Any) -> list[Any]:
    return site.outputs(site.overload.compose(site.arguments(operands), apply, _HOST))


def _shrinking(site: Site, outputs: Sequence[Any]) -> list[int]:
    results = site.outputs(site.overload.results)
    return [k for k, result in enumerate(results) if result.shrinks and outputs[k].shape]


def _abstract(*operands: Any, site: Site) -> list[Any]:
    overload = site.overload
    if overload.kind == "compose":
        return list(jax.make_jaxpr(functools.partial(_composed, site))(*operands).out_avals)
    specs = site.specs or overload.infer(site.arguments(operands), JaxHost(site.default_float))
    model = operands[0] if operands else jax.typeof(0)

    def aval(shape: Any, dtype: str, weak: bool = False) -> Any:
        whole = model.sharding.update(spec=jax.sharding.PartitionSpec(*[None] * len(shape)))
        return model.update(shape, _HOST.stored_as(dtype), weak, sharding=whole)

    outputs = [
        aval(spec.shape, spec.dtype, site.weak and result.dtype == 0 and result.gradient_of is None)
        for spec, result in zip(specs, overload.results, strict=True)
        if spec is not None
    ]
    return outputs + [aval((), "int64") for _ in _shrinking(site, outputs)]


def _evaluate(*operands: Any, site: Site) -> list[Any]:
    overload = site.overload
    if overload.kind == "compose":
        return _composed(site, *operands)
    if overload.description.sizes_from_data:
        specs = overload.infer(site.arguments(operands), WithData(site.default_float))
        site = replace(site, specs=specs)
    try:
        outputs: list[Any] = xla.apply_primitive(op_p, *operands, site=site)
        if overload.description.checks_data:
            jax.block_until_ready(outputs)
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if not (found := _FAILED_CHECK.search(str(error))):
            raise
        raise getattr(builtins, found[1])(found[2]) from None
    if site.specs:
        for index in reversed(_shrinking(site, outputs)):
            outputs[index] = outputs[index][: int(outputs.pop())]
    return outputs


def _lower(context: Any, *operands: Any, site: Site, on_cuda: bool) -> Any:
    if site.overload.kind == "compose":
        return mlir.lower_fun(functools.partial(_composed, site))(context, *operands)
    return custom_call(context, operands, site, on_cuda)


def _batch(axis: Any, operands: Sequence[Any], dims: Sequence[int | None], *, site: Site) -> Any:
    if all(dim is None for dim in dims):
        return op_p.bind(*operands, site=site), [None] * len(site.present)
    overload, host = site.overload, JaxHost(site.default_float)
    in_dims = spread([None] * len(site.values), site.arrays, dims)
    given = site.arguments(operands)
    results = vmap(overload, given, in_dims, axis.size, apply, jnp, host, jax.lax.map)
    return site.outputs(results), [0] * len(site.present)


def _jvp(primals: Sequence[Any], tangents: Sequence[Any], *, site: Site) -> Any:
    outputs = op_p.bind(*primals, site=site)
    overload, avals = site.overload, [jax.typeof(output).to_tangent_aval() for output in outputs]
    found: list[Any] = [ad.Zero(aval) for aval in avals]
    moving = {
        index: tangent
        for index, tangent in zip(site.arrays, tangents, strict=True)
        if type(tangent) is not ad.Zero and jax.typeof(tangent).dtype != jax.dtypes.float0
    }
    floating = [k for k, aval in enumerate(avals) if aval.dtype != jax.dtypes.float0]
    if not (moving and floating):
        return outputs, found
    wanted, results = list(moving), [site.present[k] for k in floating]
    result_avals = site.results(map(jax.typeof, outputs))

    def forward(fixed: Sequence[Any], values: Sequence[Any]) -> list[Any]:
        arguments = site.arguments(fixed)
        given = spread([None] * len(arguments), wanted, map(as_array, values))
        pushed = gradients.push_forward(
            overload, arguments, given, apply, lambda k: jnp.zeros_like(arguments[k])
        )
        return [pushed[index] for index in results]

    def transposed(fixed: Sequence[Any], values: Sequence[Any]) -> list[Any]:
        given = spread([None] * len(result_avals), results, map(as_array, values))
        pulled = gradients.pull_back(
            overload, site.arguments(fixed), given, wanted, apply, lambda k: zeros(result_avals[k])
        )
        return [pulled[index] for index in wanted]

    linear = Linear(
        repr(site), forward, transposed, len(primals), tuple(avals[k] for k in floating)
    )
    return outputs, spread(found, floating, linear_p.bind(*primals, *moving.values(), of=linear))


op_p = Primitive("opsmith")
op_p.multiple_results = True
op_p.def_impl(_evaluate)
op_p.def_abstract_eval(_abstract)
mlir.register_lowering(op_p, functools.partial(_lower, on_cuda=False), "cpu")
mlir.register_lowering(op_p, functools.partial(_lower, on_cuda=True), "cuda")
ad.primitive_jvps[op_p] = _jvp
batching.fancy_primitive_batchers[op_p] = _batch
