"""pandas' objects. They align as for a ufunc, and a missing value acts as a masked one."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from opsmith.batching import related_dims, repeated_dims
from opsmith.handover import call_functionally
from opsmith.neighbours.serving import Wrapper, replaced, shared_name
from opsmith.overloads import Overload


def _values(wrapped: Any) -> Any:
    """Its elements, as a masked array if its dtype has room for a missing value."""
    is_frame = isinstance(wrapped, pd.DataFrame)
    dtypes = list(wrapped.dtypes) if is_frame else [wrapped.dtype]
    if not any(hasattr(dtype, "numpy_dtype") for dtype in dtypes):
        # pandas would make objects of bools beside numbers.
        are_numbers = dtypes and all(isinstance(d, np.dtype) and d.kind in "biuf" for d in dtypes)
        return wrapped.to_numpy(np.result_type(*dtypes) if are_numbers else None)
    dtype = np.result_type(*(getattr(each, "numpy_dtype", each) for each in dtypes))
    missing, values = np.asarray(wrapped.isna()), wrapped.to_numpy(dtype, na_value=dtype.type(0))
    return np.ma.MaskedArray(values, missing)


def _apply(overload: Overload, arguments: tuple[Any, ...]) -> Sequence[Any]:
    objects = dict(_PANDAS.among(overload, arguments))
    for index, value in enumerate(arguments):
        if index not in objects and hasattr(value, "shape") and not _is_numpy(value):
            name = overload.parameters[index].name
            raise TypeError(f"{overload.name}(): argument '{name}' cannot meet a pandas object")
    is_elementwise = _PANDAS.is_elementwise(overload, arguments)
    if is_elementwise or overload.kind in ("pointwise", "rowwise"):
        objects = _aligned(objects)
    frames = [value for value in objects.values() if isinstance(value, pd.DataFrame)]
    if is_elementwise and any(len(set(frame.dtypes)) > 1 for frame in frames):
        series = (value for value in objects.values() if isinstance(value, pd.Series))
        if all(each.index.equals(frames[0].columns) for each in series):
            return _by_column(overload, replaced(arguments, objects), frames[0])

    given = {index: _values(value) for index, value in objects.items()}
    if not (is_elementwise or overload.kind == "pointwise"):
        given = {index: _complete(overload, index, values) for index, values in given.items()}
    plain = replaced(arguments, given)
    axes = _result_axes(overload, plain, objects)
    results = enumerate(call_functionally(overload, plain))
    return [_labelled(overload, result, axes[k], [*objects.values()]) for k, result in results]


def _is_numpy(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic)


def _complete(overload: Overload, index: int, values: Any) -> Any:
    if np.ma.is_masked(values):
        raise ValueError(
            f"{overload.name}(): argument '{overload.parameters[index].name}' has missing values, "
            "but only a pointwise op can leave elements out; use fillna() or dropna()"
        )
    return np.ma.getdata(values)


def _aligned(objects: dict[int, Any]) -> dict[int, Any]:
    """Frames take the union of their labels, and so do series where there is no frame."""
    has_frames = any(isinstance(value, pd.DataFrame) for value in objects.values())
    kind = pd.DataFrame if has_frames else pd.Series
    alike = {index: value for index, value in objects.items() if isinstance(value, kind)}
    by_axis = zip(*(value.axes for value in alike.values()), strict=True)
    axes = dict(zip(("index", "columns"), map(_union, by_axis), strict=False))
    return objects | {index: value.reindex(**axes) for index, value in alike.items()}


def _union(indexes: Sequence[Any]) -> Any:
    return functools.reduce(lambda a, b: a if a.equals(b) else a.union(b), indexes)


def _by_column(overload: Overload, arguments: tuple[Any, ...], first: Any) -> list[Any]:
    """Each column keeps a dtype of its own."""

    def column(value: Any, place: int) -> Any:
        if isinstance(value, pd.DataFrame):
            return value.iloc[:, place]
        if isinstance(value, pd.Series | pd.Index):
            value = _values(value)
        if not (isinstance(value, np.ndarray) and value.ndim > 0):
            return value
        part = np.broadcast_to(value, first.shape)[:, place]
        if isinstance(value, np.ma.MaskedArray):
            return np.ma.MaskedArray(part, column(np.ma.getmaskarray(value), place))
        return part

    columns = [
        _apply(overload, tuple(column(value, place) for value in arguments))
        for place in range(first.shape[1])
    ]
    joined = (pd.concat(parts, axis=1) for parts in zip(*columns, strict=True))
    return [frame.set_axis(first.columns, axis=1) for frame in joined]


def _result_axes(
    overload: Overload, plain: Sequence[Any], objects: dict[int, Any]
) -> list[dict[int, Any]]:
    """By result, the labels of each dim that runs along a labelled one."""
    for index, dim in repeated_dims(overload, plain):
        if hasattr(objects.get(index), "axes"):
            raise ValueError(
                f"{overload.name}(): argument '{overload.parameters[index].name}' has only the "
                f"label {objects[index].axes[dim][0]!r} where others have more; align them first"
            )
    axes: list[dict[int, Any]] = [{} for _ in overload.results]
    for related in related_dims(overload, plain):
        labelled = [(k, dim) for k, dim in related.arguments if hasattr(objects.get(k), "axes")]
        labels = [objects[index].axes[dim] for index, dim in labelled]
        if not all(labels[0].equals(other) for other in labels[1:]):
            names = " and ".join(f"'{overload.parameters[index].name}'" for index, _ in labelled)
            raise ValueError(f"{overload.name}(): the labels of {names} differ; align them first")
        for index, dim in related.results if labels else ():
            axes[index][dim] = labels[0]
    return axes


def _labelled(overload: Overload, data: Any, axes: dict[int, Any], inputs: list[Any]) -> Any:
    if data.ndim == 0:
        return pd.NA if np.ma.is_masked(data) else data[()]
    if data.ndim > 2:
        raise ValueError(f"{overload.name}(): pandas cannot hold a result of shape {data.shape}")
    index, columns = (
        axes[dim] if dim in axes and len(axes[dim]) == data.shape[dim] else None for dim in range(2)
    )
    if data.ndim == 1 and all(isinstance(value, pd.Index) for value in inputs):
        return pd.Index(_column(data), name=shared_name(inputs))
    if data.ndim == 1:
        series = [value for value in inputs if not isinstance(value, pd.DataFrame)]
        name = shared_name(series) if len(series) == len(inputs) else None
        result = pd.Series(_column(data), index, name=name, copy=False)
    elif isinstance(data, np.ma.MaskedArray):
        result = pd.DataFrame(dict(enumerate(map(_column, data.T))), index)
        result = result if columns is None else result.set_axis(columns, axis=1)
    else:
        result = pd.DataFrame(data, index, columns, copy=False)
    result.attrs = getattr(inputs[0], "attrs", {})
    return result


def _column(data: Any) -> Any:
    if not isinstance(data, np.ma.MaskedArray):
        return data
    column = pd.array(data.data)
    column[np.ma.getmaskarray(data)] = pd.NA
    return column


_PANDAS = Wrapper(
    "a pandas object",
    (pd.Series, pd.DataFrame, pd.Index),
    _apply,
    lambda value: _values(value[:0]),
    has_labels=True,
)
call = _PANDAS.call
