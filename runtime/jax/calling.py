"""A user's call on JAX arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from opsmith._core import Op
from opsmith.jax.host import WeaklyTyped
from opsmith.jax.primitive import apply
from opsmith.overloads import Overload, choose

_HOST = WeaklyTyped()


def call(op: Op, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """What the op returns, and after that the new value of each other argument that it mutates."""
    if kwargs.get("out") is not None:
        raise TypeError(
            f"{op.__name__}(): argument 'out' cannot be used with JAX arrays, which never change; "
            "take the result instead"
        )
    try:
        overload, given, _, like = choose(op, args, kwargs, _HOST)
    except TypeError as error:
        if "Tracer" in str(error):
            error.add_note("Only a Tensor argument can be traced: make the others static.")
        raise
    arguments, device = list(given), None
    if isinstance(like, jax.Array) and not isinstance(like, jax.core.Tracer):
        device = like.device if isinstance(like.device, jax.Device) else None
    for index, (parameter, value) in enumerate(zip(overload.parameters, given, strict=True)):
        if parameter.type == "tensor" and isinstance(value, np.ndarray | np.generic):
            if parameter.mutated:
                raise TypeError(f"{_subject(overload, index)} is mutated, so it must be JAX's too")
            arguments[index] = jnp.asarray(value)
        elif parameter.type == "dtype":
            arguments[index] = _HOST.stand_in(value)
        elif parameter.type == "device" and value is not None:
            arguments[index], device = None, _device(value, _subject(overload, index))
    if device is None:
        results = apply(overload, arguments)
    else:
        with jax.default_device(device):
            results = jax.device_put(apply(overload, arguments), device)
    return results[0] if len(results) == 1 else results


def _subject(overload: Overload, index: int) -> str:
    return f"{overload.name}(): argument '{overload.parameters[index].name}'"


def _device(value: Any, subject: str) -> Any:
    if isinstance(value, jax.Device):
        return value
    platform, _, number = str(value).partition(":")
    try:
        return jax.local_devices(backend=platform)[int(number or 0)]
    except (RuntimeError, ValueError, IndexError):
        raise ValueError(f"{subject} is {value!r}, but JAX has no such device") from None
