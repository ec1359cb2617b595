"""Which dims of a call's arguments and results it walks together, and which it repeats."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from opsmith.batching import probes
from opsmith.batching.probes import Labelled, Probe, Step, Trace
from opsmith.overloads import Overload
from opsmith.rules.hosts import Host, host_of
from opsmith.rules.sizes import Undecided, holds
from opsmith.rules.views import View

# Dims of tensors, each as its label and its place from the end.
_Group = set[tuple[Hashable, int]]


class Related(NamedTuple):
    """Dims that a call walks together, each after the number of its parameter or result."""

    arguments: list[tuple[int, int]]
    results: list[tuple[int, int]]


def related_dims(
    overload: Overload, arguments: Sequence[Any], host: Host | None = None
) -> list[Related]:
    host = host or host_of(arguments)
    specs = probes.specs_of(overload, arguments, host)
    whole = _whole_call(overload, specs, host)

    def among(tensors: Sequence[Any], group: _Group) -> list[tuple[int, int]]:
        labelled = ((k, spec) for k, spec in enumerate(tensors) if isinstance(spec, Labelled))
        return sorted(
            (k, dim + len(spec.shape))
            for k, spec in labelled
            for name, dim in group
            if name == spec.name
        )

    groups = _merged([g for probe in whole.probes for g in (*_groups(probe), *_filled(probe))])
    return [Related(among(specs, group), among(whole.results, group)) for group in groups]


def repeated_dims(overload: Overload, arguments: Sequence[Any]) -> Iterator[tuple[int, int]]:
    """The dims of size 1 that broadcast to another size, each after the number of its parameter."""
    host = host_of(arguments)
    specs = probes.specs_of(overload, arguments, host)
    for probe in _whole_call(overload, specs, host).probes:
        for walk in (walk for walk in probe.walks() if walk.operand.reads):
            for size, along in zip(probe.domain, walk.along, strict=True):
                step = along and along[1]
                if isinstance(step, Step) and isinstance(step.tensor, int) and step.dim:
                    shape = arguments[step.tensor].shape
                    if shape[step.dim] == 1 and holds(size != 1):
                        yield step.tensor, step.dim + len(shape)


def _whole_call(overload: Overload, specs: Sequence[Any], host: Host) -> Trace:
    """It has no kernels if the rules cannot be followed without the data."""
    try:
        return probes.trace(overload, specs, host, whole=True)
    except Undecided:
        return Trace([], [])


def _groups(probe: Probe) -> Iterator[_Group]:
    """The dims that each dim of the domain walks from end to end."""
    walks = list(probe.walks())
    for dim, size in enumerate(probe.domain):
        group: _Group = set()
        for walk in walks:
            _, step = walk.along[dim] or (1, 0)
            if not isinstance(step, Step) or step.dim is None:
                continue
            operand = walk.operand
            owner = probe.owner_of(operand)
            is_kept_row = operand.writes and operand.per_row and dim in probe.row_dims
            if not (is_kept_row or holds(probe.whole(operand).shape[step.dim] == size)):
                continue
            if operand.writes:
                group.add((probe.label(operand.source, probe.whole(operand)).name, step.dim))
            if owner in probe.arrays:
                tensor = probe.arguments[owner]
                if -step.dim <= len(tensor.shape) and holds(tensor.shape[step.dim] == size):
                    group.add((tensor.name, step.dim))
        yield group


def _filled(probe: Probe) -> Iterator[_Group]:
    """The dims of a result that starts as a copy of an argument, whether or not they are walked."""
    for index, fill in probe.fills.items():
        if isinstance(fill, View) and (source := probe.source_of(fill)) in probe.arrays:
            result = probe.label(index, probe.results[index])
            for dim in range(-len(fill.shape), 0):
                if holds(fill.shape[dim] == result.shape[dim]):
                    yield {(result.name, dim), (probe.arguments[source].name, dim)}


def _merged(groups: list[_Group]) -> list[_Group]:
    merged: list[_Group] = []
    for group in groups:
        joined = group.union(*(other for other in merged if other & group))
        merged = [*(other for other in merged if not other & group), joined]
    return merged
