"""Finds who serves a call that the core cannot, such as one on JAX arrays."""

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any

from opsmith._core import Op
from opsmith.overloads import Overload

# By how a type's full name starts. A container comes before all that it may hold.
_BRIDGES: dict[str | tuple[str, ...], str] = {
    "xarray.": "opsmith.neighbours.xarray",
    "pandas.": "opsmith.neighbours.pandas",
    "dask.array.": "opsmith.neighbours.dask",
    "numpy.ma.": "opsmith.neighbours.masked",
    ("jax.", "jaxlib."): "opsmith.jax",
    # The core itself hands over a call for the sake of a tensor.
    ("torch.Sym", "torch.device"): "opsmith.torch",
}


def call(op: Op, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """The call's result, or NotImplemented if the core is to raise its own error."""
    values = [*args, *kwargs.values()]
    types = frozenset(map(type, values))
    if _has_sequence(types):
        values = _flattened(values)
        types = frozenset(map(type, values))
    if bridge := _bridge_for(types):
        return bridge(op, args, kwargs)
    if "torch" in sys.modules and any(type(v) is str and v == "meta" for v in values):
        return import_module("opsmith.torch").call(op, args, kwargs)
    return NotImplemented


def call_functionally(overload: Overload, arguments: Sequence[Any]) -> tuple[Any, ...]:
    """A value for each result, from whoever serves these arrays. It mutates only copies."""
    named = {
        p.name: import_module("opsmith.ops").to(value, value.dtype) if p.mutated else value
        for p, value in zip(overload.parameters, arguments, strict=True)
    }
    returned = overload.op(**named)
    values = returned if isinstance(returned, tuple) else () if returned is None else (returned,)
    return *values, *(named[result.name] for result in overload.results[len(values) :])


@functools.lru_cache(256)
def _has_sequence(types: frozenset[type]) -> bool:
    return any(issubclass(kind, tuple | list) for kind in types)


@functools.lru_cache(256)
def _bridge_for(types: frozenset[type]) -> Callable[..., Any] | None:
    if any(hasattr(kind, "__opsmith_call__") for kind in types):
        return _call_hook
    names = {f"{base.__module__}.{base.__name__}" for kind in types for base in kind.__mro__}
    for prefixes, bridge in _BRIDGES.items():
        if any(name.startswith(prefixes) for name in names):
            call: Callable[..., Any] = import_module(bridge).call
            return call
    return None


def _call_hook(op: Op, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    values = _flattened([*args, *kwargs.values()])
    first = next(value for value in values if hasattr(type(value), "__opsmith_call__"))
    return type(first).__opsmith_call__(first, op, args, kwargs)


def _flattened(values: Sequence[Any]) -> list[Any]:
    return [item for v in values for item in (v if isinstance(v, tuple | list) else (v,))]
