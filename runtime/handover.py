"""Finds who serves a call that the core cannot, such as one on JAX arrays."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any

from opsmith._core import Op

# By the module that defines a type. A container comes before all that it may hold.
_BRIDGES = {
    "xarray.": "opsmith.neighbours.xarray",
    "pandas.": "opsmith.neighbours.pandas",
    "dask.array.": "opsmith.neighbours.dask",
    "numpy.ma.": "opsmith.neighbours.masked",
    "jax.": "opsmith.jax",
    "jaxlib.": "opsmith.jax",
}
_TORCH_VALUES = {"SymInt", "SymFloat", "SymBool", "device"}


def call(op: Op, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """The call's result, or NotImplemented if the core is to raise its own error."""
    values = list(_flattened([*args, *kwargs.values()]))
    for value in values:
        if hook := getattr(type(value), "__opsmith_call__", None):
            return hook(value, op, args, kwargs)
    kinds = {kind for value in values for kind in type(value).__mro__}
    modules = {f"{kind.__module__}." for kind in kinds}
    for prefix, bridge in _BRIDGES.items():
        if any(module.startswith(prefix) for module in modules):
            return import_module(bridge).call(op, args, kwargs)
    is_meta = "torch" in sys.modules and any(type(v) is str and v == "meta" for v in values)
    if is_meta or any(k.__module__ == "torch" and k.__name__ in _TORCH_VALUES for k in kinds):
        return import_module("opsmith.torch").call(op, args, kwargs)
    return NotImplemented


def _flattened(values: Sequence[Any]) -> Iterator[Any]:
    for value in values:
        yield from value if isinstance(value, tuple | list) else (value,)
