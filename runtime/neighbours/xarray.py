"""xarray's objects. Their dims meet by name, and their coordinates align as for a ufunc."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import xarray as xr

from opsmith._core import Op
from opsmith.batching import related_dims, repeated_dims
from opsmith.handover import call_functionally
from opsmith.neighbours.serving import Wrapper, replaced, shared_name
from opsmith.overloads import Overload, overloads_of


def call(op: Op, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """A dim may be given by its name in the first array."""
    parameters = [pair for overload in overloads_of(op) for pair in enumerate(overload.parameters)]
    values = (*args, *(kwargs.get(parameter.name) for _, parameter in parameters))
    first = next((value for value in values if isinstance(value, xr.DataArray | xr.Variable)), None)
    if first is None:
        return _XARRAY.call(op, args, kwargs)
    # Counted from the end, a dim is the same one after it has broadcast with a wider array.
    shift = first.ndim * any(getattr(value, "ndim", 0) > first.ndim for value in values)
    takes_ints = {key for k, p in parameters if p.type in ("int", "ints") for key in (k, p.name)}

    def numbered(key: int | str, value: Any) -> Any:
        if key in takes_ints and isinstance(value, tuple | list):
            return tuple(numbered(key, item) for item in value)
        is_name = key in takes_ints and isinstance(value, str)
        return first.get_axis_num(value) - shift if is_name else value

    named = {name: numbered(name, value) for name, value in kwargs.items()}
    return _XARRAY.call(op, [numbered(*pair) for pair in enumerate(args)], named)


def _sample(wrapped: Any) -> Any:
    if not isinstance(wrapped, xr.Dataset):
        return wrapped
    return next(iter(wrapped.data_vars.values()), np.empty(0))


def _apply(overload: Overload, arguments: tuple[Any, ...]) -> Sequence[Any]:
    objects = dict(_XARRAY.among(overload, arguments))
    if any(hasattr(value, "iloc") for value in arguments):
        raise TypeError(f"{overload.name}(): xarray and pandas objects cannot meet in one call")
    join = xr.get_options()["arithmetic_join"]
    if _XARRAY.is_elementwise(overload, arguments):
        return _like_a_ufunc(overload, arguments, objects, join)
    if any(isinstance(value, xr.Dataset) for value in objects.values()):
        problem = "only an elementwise op takes a Dataset; use Dataset.map for this one"
        raise TypeError(f"{overload.name}(): {problem}")

    aligned = xr.align(*map(xr.DataArray, objects.values()), join=join, copy=False)
    arrays = dict(zip(objects, aligned, strict=True))
    laid = {
        index: _laid_like(aligned[0], array, overload, index) for index, array in arrays.items()
    }
    given = replaced(arguments, {index: variable.data for index, variable in laid.items()})
    for index, dim in repeated_dims(overload, given):
        if index in laid and (name := laid[index].dims[dim]) in arrays[index].dims:
            raise ValueError(
                f"{overload.name}(): the dim {name!r} of '{overload.parameters[index].name}' would "
                "be repeated along another; squeeze it, or transpose the arguments to agree"
            )
    names = _result_dims(overload, given, laid)
    results = call_functionally(overload, given)
    labelled = [_labelled(result, names[k], aligned) for k, result in enumerate(results)]
    if all(isinstance(value, xr.Variable) for value in objects.values()):
        return [result.variable for result in labelled]
    return labelled


def _like_a_ufunc(
    overload: Overload, arguments: tuple[Any, ...], objects: dict[int, Any], join: Any
) -> Sequence[Any]:
    def run(*data: Any) -> Any:
        given = replaced(arguments, dict(zip(objects, data, strict=True)))
        return overload.returned(call_functionally(overload, given))

    results = xr.apply_ufunc(
        run,
        *objects.values(),
        output_core_dims=[()] * len(overload.results),
        join=join,
        dataset_join=join,
        dataset_fill_value=np.nan,
        dask="allowed",
        keep_attrs=_keeps_attrs(),
    )
    return results if isinstance(results, tuple) else (results,)


def _keeps_attrs() -> bool:
    return xr.get_options()["keep_attrs"] is not False


def _laid_like(first: Any, array: Any, overload: Overload, index: int) -> Any:
    """Orders an array's dims as the first's, where the op broadcasts the two together."""
    operands = overload.description.operands
    own = [operand for operand in operands if operand.reads and operand.source == index]
    has_views = overload.kind != "rowwise" or any(operand.viewed for operand in operands)
    dims = [dim for dim in first.dims if dim in array.dims]
    if has_views or not dims or len(dims) < array.ndim:
        return array.variable
    if not any(operand.per_row for operand in own):
        dims = first.dims[first.dims.index(dims[0]) :]
    return array.variable.set_dims(dims)


def _result_dims(
    overload: Overload, given: Sequence[Any], variables: dict[int, Any]
) -> list[dict[int, Hashable]]:
    """By result, the name of each dim that runs along a named one."""
    named: list[dict[int, Hashable]] = [{} for _ in overload.results]
    for related in related_dims(overload, given):
        names = {variables[k].dims[dim] for k, dim in related.arguments if k in variables}
        if len(names) > 1:
            raise ValueError(
                f"{overload.name}(): the dims {sorted(map(str, names))} would meet by position; "
                "transpose or rename the arguments so that their dims agree"
            )
        for index, dim in related.results if names else ():
            if not names.isdisjoint(named[index].values()):
                problem = f"a result would have two dims named {next(iter(names))!r}; rename one"
                raise ValueError(f"{overload.name}(): {problem}")
            named[index][dim] = next(iter(names))
    return named


def _labelled(data: Any, names: dict[int, Hashable], inputs: Sequence[Any]) -> Any:
    dims: list[Hashable] = []
    for dim in range(data.ndim):
        unused = (n for k in count(dim) if (n := f"dim_{k}") not in (*dims, *names.values()))
        dims.append(names[dim] if dim in names else next(unused))
    coordinates = xr.merge([a.coords.to_dataset() for a in inputs], compat="minimal", join="exact")
    sizes = {name: data.shape[dim] for dim, name in names.items()}
    lost = [dim for dim, size in coordinates.sizes.items() if sizes.get(dim) != size]
    attrs = inputs[0].attrs if _keeps_attrs() else None
    result = xr.DataArray(data, coordinates.drop_dims(lost).coords, dims, attrs=attrs)
    return result.rename(shared_name(inputs))


_XARRAY = Wrapper(
    "an xarray object", (xr.DataArray, xr.Variable, xr.Dataset), _apply, _sample, has_labels=True
)
