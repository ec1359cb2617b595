"""Tensors of high-precision numbers, and the rules that give their shapes and views."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...dtypes import SCHEMA_DTYPES, DType
from ...ir.rules import (
    Argument,
    IsGiven,
    Literal,
    Local,
    OpCall,
    Operation,
    ResultTensor,
    Rule,
    RuleType,
)
from ..floats import Array, as_list
from .numbers import Number, converted, given

Shape = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Tensor:
    dtype: DType
    numbers: list[Number]
    # For each element, its index in `numbers`. A view has other places, and the same numbers.
    places: Array

    @staticmethod
    def holding(dtype: DType, shape: Shape, numbers: Sequence[Number]) -> Tensor:
        return Tensor(dtype, [*numbers], np.arange(len(numbers)).reshape(shape))

    @staticmethod
    def of(array: Array) -> Tensor:
        numbers = [*map(given, as_list(array))]
        return Tensor.holding(SCHEMA_DTYPES[array.dtype.name], array.shape, numbers)

    @property
    def shape(self) -> Shape:
        return tuple(self.places.shape)

    def __iter__(self) -> Iterator[Number]:
        return map(self.numbers.__getitem__, self.places.ravel().tolist())

    def to(self, dtype: DType) -> Tensor:
        """A copy in C order."""
        numbers = [*self] if dtype is self.dtype else [converted(n, dtype) for n in self]
        return Tensor.holding(dtype, self.shape, numbers)


def wrap(dim: int, count: int) -> int:
    return dim % max(count, 1)


def _unflatten(places: Array, dim: int, sizes: Shape) -> Array:
    places = np.atleast_1d(places)
    dim = wrap(dim, places.ndim)
    sizes = np.empty(places.shape[dim], bool).reshape(sizes).shape
    return places.reshape(*places.shape[:dim], *sizes, *places.shape[dim + 1 :])


def _crop(places: Array, sizes: Shape) -> Array:
    return np.atleast_1d(places)[tuple(map(slice, sizes or (1,)))].reshape(sizes)


def _along(places: Array, dim: int, sizes: Shape) -> Array:
    places = np.atleast_1d(places)
    dim = wrap(dim, places.ndim)
    length, kept = places.shape[dim], sizes or (1,)
    cropped = _crop(places, (*kept[:dim], length, *kept[dim + 1 :]))
    spread = np.broadcast_to(np.expand_dims(np.moveaxis(cropped, dim, -1), dim), (*kept, length))
    return spread.reshape(*sizes, length)


def _anchor(places: Array, leading: int, skipped: int, domain: Shape) -> Array:
    stop = leading + len(domain) - skipped
    order = [*range(leading, stop), *range(leading), *range(stop, places.ndim)]
    return np.broadcast_to(
        places.transpose(order), domain[:skipped] + places.transpose(order).shape
    )


def _dense_strides(sizes: Shape, order: Shape) -> Shape:
    inner = {dim: order[place + 1 :] for place, dim in enumerate(order)}
    return tuple(math.prod(max(sizes[d], 1) for d in inner[dim]) for dim in range(len(sizes)))


def _extreme(best: Callable[..., Any]) -> Callable[..., Any]:
    def find(first: Any, *others: Any) -> Any:
        return best(n.value for n in first) if isinstance(first, Tensor) else best(first, *others)

    return find


_VIEWS: dict[str, Callable[..., Array]] = {
    "permute": np.transpose,
    "movedim": lambda places, source, target: np.moveaxis(np.atleast_1d(places), source, target),
    "unsqueeze": np.expand_dims,
    "unflatten": _unflatten,
    "narrow": lambda places, dim, start, n: np.atleast_1d(places).take(
        range(start, start + n), dim
    ),
    "crop": _crop,
    "along": _along,
    "laid_along": lambda places, dim, count: places.reshape(
        (places.size, *[1] * count)[: count - wrap(dim, count)]
    ),
    "chunk": lambda places, count, part: np.split(places, count, -1)[part],
    "strand": lambda places, count, part: places[..., part::count],
    "anchor": _anchor,
}

_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": lambda a, b: a / b if b else a * math.copysign(math.inf, b),
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "negate": operator.neg,
    "abs": abs,
    "less": operator.lt,
    "less_equal": operator.le,
    "equal": operator.eq,
    "min": _extreme(min),
    "max": _extreme(max),
    "sum": sum,
    "prod": math.prod,
    "len": len,
    "single": lambda item: (item,),
    "empty": tuple,
    "item": operator.getitem,
    "slice": lambda items, start, stop: items[start:stop],
    "contains": operator.contains,
    "shape": lambda tensor: tensor.shape,
    "ndim": lambda tensor: len(tensor.shape),
    "dtype": lambda tensor: tensor.dtype.name,
    "dense_strides": _dense_strides,
    "range": lambda start, stop: tuple(range(start, stop)),
    "wrap": wrap,
    "replace": lambda items, dim, new: tuple(
        new if k == wrap(dim, len(items)) else item for k, item in enumerate(items)
    ),
    "result": operator.getitem,
    "negation": operator.not_,
    "to_integer": int,
    "to_real": float,
    "to_dims": tuple,
    "to_scalar": lambda number: number,
}


@dataclass
class Scope:
    """What the rules of one call can read. They are taken to accept its shapes."""

    # By parameter.
    arguments: Sequence[Any]
    results: list[Tensor] = field(default_factory=list)
    domain: Shape = ()
    # Of a composed op.
    variables: dict[Local | OpCall, Any] = field(default_factory=dict)
    call: Callable[[OpCall], list[Tensor]] | None = None

    def value(self, rule: Rule) -> Any:
        match rule:
            case Literal(value=value):
                return value
            case Argument(type=RuleType.PERMUTATION, parameter=parameter):
                dims = self.arguments[parameter.index]
                return tuple(wrap(dim, len(dims)) for dim in dims)
            case Argument(parameter=parameter):
                return self.arguments[parameter.index]
            case IsGiven(parameter=parameter):
                return self.arguments[parameter.index] is not None
            case ResultTensor(index=index):
                return self.results[index]
            case Local():
                return self.variables[rule]
            case OpCall():
                assert self.call
                return self.call(rule)
            case Operation(name="choose", operands=[condition, then, otherwise]):
                return self.value(then if self.value(condition) else otherwise)
        assert isinstance(rule, Operation)
        operands = [*map(self.value, rule.operands)]
        if rule.name not in _VIEWS:
            return _OPERATIONS[rule.name](*operands)
        tensor, *rest = operands + [self.domain] * (rule.name == "anchor")
        return replace(tensor, places=_VIEWS[rule.name](tensor.places, *rest))
