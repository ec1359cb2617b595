"""The ways to cut a call into parts that can run apart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Final, NamedTuple

from opsmith.batching import probes
from opsmith.batching.probes import FREE, Labelled
from opsmith.batching.relating import related_dims
from opsmith.overloads import Overload, Spec
from opsmith.rules.description import Result
from opsmith.rules.hosts import Host, host_of
from opsmith.rules.sizes import Undecided

# In place of a result's dim: each part gives the whole shape, and the parts add up.
SUMMED: Final = -1


class Split(NamedTuple):
    """The parts may have any sizes, so long as every cut argument is cut alike."""

    # By parameter, the dim that is cut, or None where each part takes the whole argument.
    arguments: tuple[int | None, ...]
    # By result, the dim along which the parts join, or SUMMED. None where it is absent.
    results: tuple[int | None, ...]


def splits(overload: Overload, arguments: Sequence[Any], host: Host | None = None) -> list[Split]:
    """One for each dim that can be cut. Several may be used at once."""
    host = host or host_of(arguments)
    specs = probes.specs_of(overload, arguments, host)
    cuts = (dict(related.arguments) for related in related_dims(overload, specs, host))
    return [split for cut in cuts if cut and (split := _verified(overload, specs, cut, host))]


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
