"""A primitive for a linear map that is given with its transpose.

An op's tangents go through it, which is how one rule serves both jvp and grad, to any order.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive, unmapped_aval
from jax.interpreters import ad, batching, mlir

from opsmith.jax.site import spread

# It takes the fixed arrays, and then those in which it is linear. None stands for zeros.
Map = Callable[[Sequence[Any], Sequence[Any]], Sequence[Any]]


@dataclass(frozen=True, eq=False)
class Linear:
    name: str
    forward: Map
    transposed: Map
    # How many of the operands are fixed.
    fixed: int
    outputs: tuple[Any, ...]

    def __repr__(self) -> str:
        return self.name

    def __call__(self, *operands: Any) -> list[Any]:
        found = self.forward(operands[: self.fixed], operands[self.fixed :])
        pairs = zip(found, self.outputs, strict=True)
        return [zeros(aval) if value is None else value for value, aval in pairs]


def zeros(aval: Any) -> Any:
    return ad.instantiate_zeros(ad.Zero(aval))


def _evaluate(*operands: Any, of: Linear) -> list[Any]:
    return of(*operands)


def _transpose(cotangents: Sequence[Any], *operands: Any, of: Linear) -> list[Any]:
    given = [None if type(cotangent) is ad.Zero else cotangent for cotangent in cotangents]
    pairs = zip(operands[of.fixed :], of.transposed(operands[: of.fixed], given), strict=True)
    return [None] * of.fixed + [found if ad.is_undefined_primal(x) else None for x, found in pairs]


def _jvp(primals: Sequence[Any], tangents: Sequence[Any], *, of: Linear) -> Any:
    moving = [index for index, tangent in enumerate(tangents) if type(tangent) is not ad.Zero]
    return jax.jvp(
        lambda *values: of(*spread(primals, moving, values)),
        [primals[index] for index in moving],
        [tangents[index] for index in moving],
    )


def _batch(axis: Any, operands: Sequence[Any], dims: Sequence[int | None], *, of: Linear) -> Any:
    if all(dim is None for dim in dims):
        return linear_p.bind(*operands, of=of), [None] * len(of.outputs)
    pairs = zip(operands[of.fixed :], dims[of.fixed :], strict=True)
    linear = [
        jnp.broadcast_to(x, (axis.size, *jnp.shape(x))) if dim is None else jnp.moveaxis(x, dim, 0)
        for x, dim in pairs
    ]

    def batched(function: Map) -> Map:
        mapped = jax.vmap(function, (list(dims[: of.fixed]), 0), axis_size=axis.size)
        return lambda fixed, values: mapped(list(fixed), list(values))

    outputs = tuple(unmapped_aval(axis.size, 0, aval) for aval in of.outputs)
    whole = Linear(of.name, batched(of.forward), batched(of.transposed), of.fixed, outputs)
    return linear_p.bind(*operands[: of.fixed], *linear, of=whole), [0] * len(outputs)


linear_p = Primitive("opsmith_tangents")
linear_p.multiple_results = True
linear_p.def_impl(_evaluate)
linear_p.def_abstract_eval(lambda *operands, of: of.outputs)
mlir.register_lowering(linear_p, mlir.lower_fun(_evaluate, multiple_results=True))
ad.primitive_transposes[linear_p] = _transpose
ad.primitive_jvps[linear_p] = _jvp
batching.fancy_primitive_batchers[linear_p] = _batch
