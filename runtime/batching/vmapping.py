"""Runs an op on a batch of examples, in one launch wherever the op's rules allow.

A call is *lifted* if the op can take the batch as a further dim, and else *folded* into a dim that
can be split. Failing both, it runs once for each example.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from opsmith.batching import probes
from opsmith.batching.probes import FREE, Labelled, Probe, Trace
from opsmith.batching.splitting import SUMMED, splits
from opsmith.gradients import call_built_in
from opsmith.overloads import Call, Overload, Spec, dtype_name
from opsmith.rules.hosts import Host, host_of
from opsmith.rules.layout import item_size
from opsmith.rules.sizes import Size, Sizes, Undecided, holds

Results = tuple[Any, ...]
# As `jax.lax.map`: calls a function on each example of some arrays, and stacks its results.
Loop = Callable[[Callable[[Sequence[Any]], Results], Sequence[Any]], Results]


def vmap(
    overload: Overload,
    arguments: Sequence[Any],
    in_dims: Sequence[int | None],
    size: Size,
    call: Call,
    xp: Any,
    host: Host | None = None,
    loop: Loop | None = None,
) -> Results:
    """Each result with the batch as its first dim, or None if it is absent.

    `xp` is the array library's module. `call` is functional: it gives a mutated argument's new
    value as a result.
    """
    pairs = list(zip(arguments, in_dims, strict=True))
    moved = [value if not dim else xp.moveaxis(value, dim, 0) for value, dim in pairs]
    batched = {index for index, (_, dim) in enumerate(pairs) if dim is not None}
    batch = _Batch(overload, moved, batched, size, call, xp, host or host_of(arguments))
    return batch.in_one_launch() or batch.looped(loop)


class _Batch:
    def __init__(
        self,
        overload: Overload,
        arguments: list[Any],
        batched: set[int],
        size: Size,
        call: Call,
        xp: Any,
        host: Host,
    ) -> None:
        self.overload, self.arguments, self.batched, self.size = overload, arguments, batched, size
        self.call, self.xp, self.host = call, xp, host
        # The arguments of one example.
        self.specs = probes.specs_of(overload, arguments, host)
        self.arrays = {k for k, spec in enumerate(self.specs) if isinstance(spec, Spec)}
        for index in batched:
            spec = self.specs[index]
            self.specs[index] = probes.labelled(index, spec.shape[1:], spec.dtype)

    def in_one_launch(self) -> Results | None:
        try:
            example = probes.trace(self.overload, self.specs, self.host)
        except Undecided:
            return None
        results = self._lifted(example) or self._flattened(example) or self._folded()
        if results is None:
            return None
        return tuple(
            spec and self._converted(self._reshaped(result, (self.size, *spec.shape)), spec.dtype)
            for result, spec in zip(results, example.results, strict=True)
        )

    def _with_batch(self, index: int) -> Any:
        value = self.arguments[index]
        if index in self.batched:
            return value
        return self.xp.broadcast_to(value, (self.size, *value.shape))

    def _reshaped(self, array: Any, shape: Sizes) -> Any:
        is_same = len(array.shape) == len(shape) and tuple(array.shape) == shape
        return array if is_same else self.xp.reshape(array, shape)

    def _converted(self, array: Any, dtype: str) -> Any:
        if dtype_name(self.host.dtype_of(array)) == dtype_name(self.host.stored_as(dtype)):
            return array
        return call_built_in(self.call, "to", array, dtype)

    # ---- Lifting ----

    def _lifted(self, example: Trace) -> Results | None:
        for specs in self._candidates(example):
            try:
                batch = probes.trace(self.overload, specs, self.host)
                probes.check_independent(batch)
                leads = all(
                    spec is None or probes.free_dim(spec.shape) == 0 for spec in batch.results
                )
                if not (leads and probes.is_batch_of(batch, example)):
                    continue
            except probes.REFUSALS:
                continue
            given = [
                self._as(index, spec) if index in self.arrays else spec
                for index, spec in enumerate(specs)
            ]
            return tuple(self.call(self.overload, tuple(given)))
        return None

    def _as(self, index: int, spec: Spec) -> Any:
        if probes.free_dim(spec.shape) is None:
            return self._converted(self.arguments[index], spec.dtype)
        array = self._reshaped(self._with_batch(index), (self.size, *spec.shape[1:]))
        return self._converted(array, spec.dtype)

    def _candidates(self, example: Trace) -> Iterator[list[Any]]:
        """Guesses at the lifted call, of which none is used before it is proved right."""
        written = {
            result.gradient_of if result.mutates is None else result.mutates
            for result, spec in zip(self.overload.results, example.results, strict=True)
            if spec is not None
        }
        fewest = self.batched | (self.arrays & written)
        most = fewest | {index for index in self.arrays if self.specs[index].shape}
        for lifted in (fewest, most) if most != fewest else (fewest,):
            if any(_keeps_digits(probe, lifted) for probe in example.probes):
                continue
            specs = self._shifted(example)
            for index in lifted:
                spec = specs[index]
                shape = (FREE, *[1] * _missing_dims(example, index), *spec.shape)
                specs[index] = probes.labelled(index, shape, spec.dtype)
            yield specs
            # A zero-dim array promotes in its own way, which it no longer does in a batch.
            if any(not self.specs[index].shape for index in lifted):
                yield [
                    _promoted(example, spec)
                    if isinstance(spec, Labelled) and not self.specs[k].shape
                    else spec
                    for k, spec in enumerate(specs)
                ]

    def _shifted(self, example: Trace) -> list[Any]:
        """The example's arguments, with each dim that they name moved past the batch's."""
        specs, description = list(self.specs), self.overload.description
        ndim = len(example.probes[0].domain)
        for index in description.dim_parameters:
            value, is_list = specs[index], description.parameters[index].type == "ints"
            dims = (value if is_list else (value,)) if value not in (None, ()) else range(ndim)
            shifted = tuple(dim + (dim >= 0) for dim in dims)
            specs[index] = shifted if is_list else shifted[0] if shifted else value
        for index in description.permutations:
            specs[index] = (0, *(dim % len(self.specs[index]) + 1 for dim in self.specs[index]))
        return specs

    def _flattened(self, example: Trace) -> Results | None:
        """A row of all the dims is the same row in one dim, which a single `dim` can name."""
        probe, description = example.probes[0], self.overload.description
        domain = probe.domain
        shapes = {index: self.specs[index].shape for index in self.arrays}
        if (
            description.kind != "rowwise"
            or not 1 < len(domain) == len(probe.row_dims)
            or any(operand.viewed for operand in description.operands)
            or any(shape not in (domain, ()) for shape in shapes.values())
        ):
            return None
        flat = [
            self.xp.reshape(value, (self.size,) * (k in self.batched) + (math.prod(domain),))
            if shapes.get(k)
            else value
            for k, value in enumerate(self.arguments)
        ]
        batch = _Batch(self.overload, flat, self.batched, self.size, self.call, self.xp, self.host)
        try:
            return batch._lifted(probes.trace(self.overload, batch.specs, self.host))
        except probes.REFUSALS:
            return None

    # ---- Folding ----

    def _folded(self) -> Results | None:
        for split in splits(self.overload, self.specs, self.host):
            if SUMMED in split.results or any(split.arguments[k] is None for k in self.batched):
                continue
            given, length = list(self.arguments), 0
            for index, dim in enumerate(split.arguments):
                if dim is not None:
                    shape = self.specs[index].shape
                    length = shape[dim]
                    merged = (*shape[:dim], self.size * length, *shape[dim + 1 :])
                    beside = self.xp.moveaxis(self._with_batch(index), 0, dim)
                    given[index] = self.xp.reshape(beside, merged)
            results = zip(self.call(self.overload, tuple(given)), split.results, strict=True)
            return tuple(None if d is None else self._unfolded(r, d, length) for r, d in results)
        return None

    def _unfolded(self, array: Any, dim: int, length: Size) -> Any:
        shape = (*array.shape[:dim], self.size, length, *array.shape[dim + 1 :])
        return self.xp.moveaxis(self.xp.reshape(array, shape), dim, 0)

    # ---- Looping ----

    def looped(self, loop: Loop | None) -> Results:
        order = sorted(self.batched)

        def run(example: Sequence[Any]) -> Results:
            given = dict(zip(order, example, strict=True))
            arguments = tuple(given.get(k, value) for k, value in enumerate(self.arguments))
            return tuple(self.call(self.overload, arguments))

        arrays = [self.arguments[index] for index in order]
        if loop:
            return loop(run, arrays)
        if holds(self.size == 0):
            plain = [Spec(s.shape, s.dtype) if isinstance(s, Spec) else s for s in self.specs]
            specs = self.overload.infer(plain, self.host)
            return tuple(spec and self._empty(arrays[0], spec) for spec in specs)
        each = [run([array[place, ...] for array in arrays]) for place in range(self.size)]
        columns = zip(*each, strict=True)
        return tuple(None if column[0] is None else self.xp.stack(column) for column in columns)

    def _empty(self, empty: Any, spec: Spec) -> Any:
        return self._converted(self.xp.reshape(empty, (0, *spec.shape)), spec.dtype)


def _uses(example: Trace, name: object) -> Iterator[tuple[Probe, int]]:
    """Each kernel that takes an argument of the whole call, and as which parameter."""
    for probe in example.probes:
        yield from ((probe, k) for k in probe.arrays if probe.arguments[k].name == name)


def _missing_dims(example: Trace, index: int) -> int:
    """How many leading dims an argument broadcasts along. The batch must stand before them."""
    counts = [0]
    for probe, parameter in _uses(example, index):
        for walk in probe.walks():
            operand = walk.operand
            if probe.owner_of(operand) == parameter and operand.anchored:
                lacks = probe.row_dims if operand.per_row and not probe.keeps_dims(operand) else ()
                counts.append(walk.along.count(None) - len(lacks))
    return max(counts)


def _promoted(example: Trace, spec: Labelled) -> Labelled:
    for probe, parameter in _uses(example, spec.name):
        if isinstance(source := probe.description.parameters[parameter].dtype, int):
            return probes.labelled(spec.name, spec.shape, probe.dtype_from(source))
    return spec


def _keeps_digits(probe: Probe, lifted: set[int]) -> bool:
    """Whether a zero-dim array skips a rounding to a half type, which a batch of them would not."""
    for index in probe.arrays if probe.description.kind == "pointwise" else ():
        tensor = probe.arguments[index]
        declared = probe.dtype_from(probe.description.parameters[index].dtype)
        is_narrow = "float" in declared and item_size(declared) < 4
        is_lifted = tensor.name in lifted or not isinstance(tensor.name, int)
        if is_narrow and is_lifted and not tensor.shape and tensor.dtype not in (declared, "bool"):
            return True
    return False
