"""The ways to cut a call into parts that can run apart."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Final, NamedTuple

from opsmith.batching import probes
from opsmith.batching.probes import FREE, Labelled, Probe, Step
from opsmith.overloads import Overload, Spec
from opsmith.rules.description import Result
from opsmith.rules.hosts import Host, host_of
from opsmith.rules.sizes import Undecided, holds
from opsmith.rules.views import View

# In place of a result's dim: each part gives the whole shape, and the parts add up.
SUMMED: Final = -1

# Dims of tensors, each as its label and its place from the end.
_Group = set[tuple[Hashable, int]]


class Split(NamedTuple):
    """The parts may have any sizes, so long as every cut argument is cut alike."""

    # By parameter, the dim that is cut, or None where each part takes the whole argument.
    arguments: tuple[int | None, ...]
    # By result, the dim along which the parts join, or SUMMED. None where it is absent.
    results: tuple[int | None, ...]


class Related(NamedTuple):
    """Dims that a call walks together, each after the number of its parameter or result."""

    arguments: list[tuple[int, int]]
    results: list[tuple[int, int]]


def related_dims(
    overload: Overload, arguments: Sequence[Any], host: Host | None = None
) -> list[Related]:
    host = host or host_of(arguments)
    specs = probes.specs_of(overload, arguments, host)
    try:
        whole = probes.trace(overload, specs, host, whole=True)
    except Undecided:
        return []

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
    try:
        whole = probes.trace(overload, specs, host, whole=True)
    except Undecided:
        return
    for probe in whole.probes:
        for walk in (walk for walk in probe.walks() if walk.operand.reads):
            for size, along in zip(probe.domain, walk.along, strict=True):
                step = along and along[1]
                if isinstance(step, Step) and isinstance(step.tensor, int) and step.dim:
                    shape = arguments[step.tensor].shape
                    if shape[step.dim] == 1 and holds(size != 1):
                        yield step.tensor, step.dim + len(shape)


def splits(overload: Overload, arguments: Sequence[Any], host: Host | None = None) -> list[Split]:
    """One for each dim that can be cut. Several may be used at once."""
    host = host or host_of(arguments)
    specs = probes.specs_of(overload, arguments, host)
    cuts = (dict(related.arguments) for related in related_dims(overload, specs, host))
    return [split for cut in cuts if cut and (split := _verified(overload, specs, cut, host))]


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


def _verified(
    overload: Overload, specs: list[Any], cut: dict[int, int], host: Host
) -> Split | None:
    def freed(spec: Labelled, dim: int) -> Labelled:
        shape = (*spec.shape[:dim], FREE, *spec.shape[dim + 1 :])
        return probes.labelled(spec.name, shape, spec.dtype)

    given = [freed(spec, cut[k]) if k in cut else spec for k, spec in enumerate(specs)]
    try:
        part = probes.trace(overload, given, host)
        probes.check_independent(part)
        results = tuple(map(_joining_dim, part.results, overload.results))
    except probes.REFUSALS:
        return None
    return Split(tuple(map(cut.get, range(len(specs)))), results)


def _joining_dim(spec: Spec | None, result: Result) -> int | None:
    dim = None if spec is None else probes.free_dim(spec.shape)
    if spec is None or dim is not None:
        return dim
    if result.gradient_of is None:
        raise Undecided
    return SUMMED
