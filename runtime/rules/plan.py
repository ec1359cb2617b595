"""All that the core decides about a call before its kernel runs, in the order of Call::run."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from opsmith import _core
from opsmith.rules import layout
from opsmith.rules.description import Description, Operand
from opsmith.rules.hosts import Host
from opsmith.rules.reading import Reader, absent_results, number_dtype
from opsmith.rules.sizes import Size, Sizes, Undecided, broadcast, broadcasts_to, meets, same
from opsmith.rules.values import Failure, overflows
from opsmith.rules.views import View

_INTEGERS = {
    "uint8": range(2**8),
    **{f"int{bits}": range(-(2 ** (bits - 1)), 2 ** (bits - 1)) for bits in (8, 16, 32, 64)},
}


class Plan(Reader):
    """The shapes of a call. `variables` are the dtypes that the core gave its type variables."""

    def __init__(
        self,
        description: Description,
        arguments: Sequence[Any],
        host: Host,
        variables: Sequence[str],
    ) -> None:
        super().__init__(description, arguments, host)
        self.variables = variables
        self.arrays: set[int] = set()
        for index, parameter in enumerate(description.parameters):
            if parameter.type == "tensor" and arguments[index] is not None:
                self.tensors[index] = self._view_of(index)
        # By result.
        self.results: dict[int, View] = {}
        self.absent = absent_results(description, arguments, host)
        self.fills: dict[int, Any] = {}
        # By operand: what the kernel reads or writes.
        self.views: dict[int, View] = {}
        self.domain: Sizes = ()
        self.row_dims: frozenset[int] = frozenset()
        self.keepdim = False
        self._named_dims: Sizes = ()
        self._ruled_strides: set[int] = set()
        # The arrays that set the domain, and so the results' dim order.
        self._inputs: list[View] = []

    def run(self) -> None:
        description = self.description
        for index, result in enumerate(description.results):
            if result.mutates is not None:
                self.results[index] = self.tensors[result.mutates]
        if description.rules:
            description.rules(self)
        if description.kind == "indexed":
            self._check_domain()
        self._gather_inputs()
        if description.kind == "rowwise":
            self._plan_rows()
        self._prepare_results()
        if description.view_results:
            description.view_results(self)
        self._gather_outputs()

    def dtype_from(self, source: str | int | None) -> str:
        if isinstance(source, int):
            return self.variables[source]
        return "int64" if source in (None, "index") else str(source)

    def is_gradient(self, operand: Operand) -> bool:
        return operand.writes and self.description.results[operand.source].gradient_of is not None

    def owner_of(self, operand: Operand) -> int | None:
        """The parameter that an operand reads, mutates or is the gradient of."""
        if not operand.writes:
            return operand.source if operand.reads else None
        result = self.description.results[operand.source]
        return result.gradient_of if result.mutates is None else result.mutates

    def _view_of(self, index: int) -> View:
        argument, host = self.arguments[index], self.host
        if not host.owns(argument):
            return View((), number_dtype(argument), ())
        self.arrays.add(index)
        shape, strides = tuple(argument.shape), host.strides_of(argument)
        strides = layout.contiguous_strides(shape) if strides is None else strides
        return View(shape, _core.dtype_name(host.dtype_of(argument)), strides)

    # ---- What the printed rules call ----

    def result_view(self, result: int) -> View:
        return self.results[result]

    def set_shape(self, result: int, sizes: Sizes) -> None:
        dtype = self.dtype_from(self.description.results[result].dtype)
        shape = _not_negative(sizes, "sizes")
        self.results[result] = View(shape, dtype, (0,) * len(shape))

    def set_strides(self, result: int, strides: Sizes) -> None:
        view = self.results[result]
        if len(strides) != len(view.shape):
            counts = f"{len(view.shape)} dims, but got {len(strides)}"
            raise Failure(ValueError, f"expected a stride for each of {counts}")
        self.results[result] = view._replace(strides=_not_negative(strides, "strides"))
        self._ruled_strides.add(result)

    def set_fill(self, result: int, value: Any) -> None:
        self.fills[result] = value

    def set_domain(self, sizes: Sizes) -> None:
        self.domain = _not_negative(sizes, "sizes")

    def set_row_dims(self, dims: Sizes) -> None:
        self._named_dims = dims

    def set_keepdim(self, keepdim: Any) -> None:
        self.keepdim = bool(keepdim)

    def set_workspace(self, size: Size) -> None:
        _not_negative((size,), "sizes")

    def set_view(self, operand: int, name: str, make: Callable[[], View]) -> None:
        try:
            self.views[operand] = make()
        except Failure as error:
            raise Failure(error.kind, f"'{name}': {error}") from None

    # ---- Inputs ----

    def _gather_inputs(self) -> None:
        kind, operands = self.description.kind, self.description.operands
        for number, operand in enumerate(operands):
            if operand.reads and not operand.viewed and operand.source in self.tensors:
                self.views[number] = self.tensors[operand.source]
        for number, operand in enumerate(operands):
            if not (operand.reads or operand.writes):
                self._check_coordinate(operand.source)
            if not operand.reads or operand.source not in self.tensors:
                continue
            view = self.views[number]
            if kind == "indexed":
                self._check_indexed_shape(operand, view)
            elif kind != "dispatch" and not operand.per_row:
                domain = broadcast(self.domain, view.shape)
                if domain is None:
                    raise self._broadcast_failure()
                self.domain = domain
                if operand.source in self.arrays:
                    self._inputs.append(view)
            declared = self.dtype_from(self.description.parameters[operand.source].dtype)
            _check_range(self.name_of(operand.source), self.arguments[operand.source], declared)

    def _broadcast_failure(self) -> Failure:
        shapes: dict[int, str] = {}
        for number, operand in enumerate(self.description.operands):
            if operand.reads and not operand.per_row and operand.source in self.tensors:
                shape = self.views[number].shape
                shapes.setdefault(operand.source, f"'{operand.name}' has shape {shape}")
        found = ", ".join(shapes.values())
        return Failure(ValueError, f"the arguments must broadcast together, but {found}")

    def _check_domain(self) -> None:
        counts = (math.prod(self.domain[: k + 1]) for k in range(len(self.domain)))
        if any(map(overflows, counts)):
            raise Failure(ValueError, f"the shape {self.domain} has too many positions")

    def _check_coordinate(self, dim: int) -> None:
        if not -len(self.domain) <= dim < len(self.domain):
            found = f"positions have shape {self.domain}"
            raise Failure(ValueError, f"the body reads coordinate {dim}, but {found}")

    def _check_indexed_shape(self, operand: Operand, view: View) -> None:
        count = len(view.shape) - operand.subscripts
        leading = view.shape[:count]
        if not operand.anchored:
            fits, expected = count == 0, f"{operand.subscripts} dims"
        else:
            fits = count >= 0 and (
                meets(same(leading, self.domain))
                if operand.writes and not self.is_gradient(operand)
                else broadcasts_to(leading, self.domain)
            )
            rest = f" and then {operand.subscripts} more" if operand.subscripts else ""
            expected = f"the dims {self.domain}{rest}"
        if not fits:
            found = f"has shape {view.shape}"
            raise Failure(ValueError, f"'{operand.name}' must have {expected}, but {found}")

    # ---- Rows ----

    def _plan_rows(self) -> None:
        self._check_domain()
        ndim, dims = len(self.domain), set()
        count = max(ndim, 1)
        for given in map(operator.index, self._named_dims):
            if not -count <= given < count:
                expected = f"a dim from {-count} to {count - 1}"
                raise Failure(IndexError, f"expected {expected}, but got {given}")
            if given % count in dims:
                raise Failure(ValueError, f"dim {given % count} is named twice")
            dims.add(given % count)
        self.row_dims = frozenset(dim for dim in range(ndim) if dim in dims or not dims)
        for number, operand in enumerate(self.description.operands):
            if not (operand.reads and operand.per_row and operand.source in self.arrays):
                continue
            rows, shape = self.rows(self.keeps_dims(operand)), self.views[number].shape
            if not broadcasts_to(shape, rows):
                raise Failure(
                    ValueError,
                    f"argument '{operand.name}' has one element for each row, so it must "
                    f"broadcast to the shape {rows}, but has shape {shape}",
                )

    def keeps_dims(self, operand: Operand) -> bool:
        """Whether a per-row operand has the row's dims, with size 1."""
        return self.keepdim and operand.follows_keepdim

    def rows(self, keepdim: bool) -> Sizes:
        sizes = enumerate(self.domain)
        if keepdim:
            return tuple(1 if dim in self.row_dims else size for dim, size in sizes)
        return tuple(size for dim, size in sizes if dim not in self.row_dims)

    # ---- Results ----

    def _prepare_results(self) -> None:
        for index, result in enumerate(self.description.results):
            if result.mutates is not None:
                continue
            if result.gradient_of is not None:
                self.results[index] = self.tensors.get(result.gradient_of, View((), "bool", ()))
            elif index not in self.results:
                per_row = self._per_row_operand(index)
                self.set_shape(
                    index, self.rows(self.keeps_dims(per_row)) if per_row else self.domain
                )
            view = self.results[index]
            if index in self.fills:
                self._check_fill(self.fills[index], view)
            if index not in self._ruled_strides:
                view = view._replace(strides=self.strides_for(index, view.shape))
            layout.check_addressable(view)
            self.results[index] = view

    def _per_row_operand(self, result: int) -> Operand | None:
        operands = self.description.operands
        return next((o for o in operands if o.writes and o.per_row and o.source == result), None)

    def strides_for(self, result: int, shape: Sizes) -> Sizes:
        if result in self._ruled_strides:
            raise Undecided
        declared = self.description.results[result]
        own = [] if declared.gradient_of is None else [self.results[result]]
        if (
            declared.contiguous
            or len(shape) < 2
            or all(map(layout.is_contiguous, own or self._inputs))
        ):
            return layout.contiguous_strides(shape)
        per_row = self._per_row_operand(result)
        if own or not per_row or self.keeps_dims(per_row):
            return layout.strides_like(shape, own + self._inputs)
        kept = layout.strides_like(self.rows(keepdim=True), self._inputs)
        return tuple(stride for dim, stride in enumerate(kept) if dim not in self.row_dims)

    def source_of(self, view: View) -> int:
        """The parameter whose tensor is this very view."""
        return next(index for index, tensor in self.tensors.items() if tensor is view)

    def _check_fill(self, fill: Any, result: View) -> None:
        if not isinstance(fill, View):
            _check_range("fill", fill, result.dtype)
            return
        name = self.name_of(source := self.source_of(fill))
        _check_range(name, self.arguments[source], result.dtype)
        if not broadcasts_to(fill.shape, result.shape):
            shapes = f"{result.shape}, but has shape {fill.shape}"
            raise Failure(ValueError, f"{name} must broadcast to the shape {shapes}")

    def _gather_outputs(self) -> None:
        for number, operand in enumerate(self.description.operands):
            if not operand.writes:
                continue
            if self.is_gradient(operand) and self.owner_of(operand) not in self.tensors:
                continue
            view = self.views.setdefault(number, self.results[operand.source])
            if self.description.kind == "indexed":
                self._check_indexed_shape(operand, view)
            elif self.description.kind != "dispatch":
                self._check_output_shape(operand, view)

    def _check_output_shape(self, operand: Operand, view: View) -> None:
        expected = self.rows(self.keeps_dims(operand)) if operand.per_row else self.domain
        fits = broadcasts_to if self.is_gradient(operand) else same
        if meets(fits(view.shape, expected)):
            return
        mutated = self.description.results[operand.source].mutates is not None
        name = f"{'argument' if mutated else 'the result'} '{operand.name}'"
        raise Failure(
            ValueError,
            f"{'the view of ' * operand.viewed}{name} must have shape {expected}, "
            f"which the arguments broadcast to, not {view.shape}",
        )


def _not_negative(items: Sizes, what: str) -> Sizes:
    if not all(meets(item >= 0) for item in items):
        raise Failure(ValueError, f"{what} cannot be negative, but are {list(items)}")
    return items


def _check_range(name: str, value: object, dtype: str) -> None:
    if type(value) is int and dtype in _INTEGERS and value not in _INTEGERS[dtype]:
        shown = "" if overflows(value) else f" = {value}"
        raise Failure(ValueError, f"{name}{shown} is out of range for {dtype}")
