"""Runs an op on tensors by the shortest way that PyTorch would not miss."""

from functools import lru_cache
from itertools import combinations
from typing import Any

import torch

from opsmith import _core
from opsmith.overloads import Overload, choose
from opsmith.rules.hosts import TorchHost
from opsmith.torch import autocast, registry
from opsmith.torch.forms import Arguments, Results
from opsmith.torch.frames import hidden_from_dynamo


class _ReadingHost(TorchHost):
    """A composed op's rules may read its indices, and PyTorch sees that too."""

    def find_range(self, array: Any) -> tuple[int, int]:
        return array.min().item(), array.max().item()


_HOST = _ReadingHost()


@hidden_from_dynamo
def call(
    op: _core.Op, args: tuple[Any, ...], kwargs: dict[str, Any], always_dispatch: bool = False
) -> Any:
    """Serves a call of an op object that the core cannot serve alone."""
    try:
        overload, arguments, out, like = choose(op, args, kwargs, _HOST)
    except TypeError:
        if not (chosen := autocast.choose_converted(op, args, kwargs)):
            raise
        overload, arguments, out, like = chosen
    runner = _dispatch if always_dispatch else run
    if out is not None:
        targets = out if isinstance(out, tuple) else (out,)
        _check_targets(overload, arguments, targets)
        return overload.returned(_store(overload, runner(overload, arguments, targets[0]), targets))
    return overload.returned(runner(overload, arguments, like))


def run(
    overload: Overload, arguments: Arguments, like: Any = None, functional: bool = False
) -> Results:
    """Runs any op differentiably. `like` places a call that has no tensor."""
    results = None if _mutates(overload) else overload.op._try(tuple(arguments))
    return _dispatch(overload, arguments, like, functional) if results is None else results


def _dispatch(
    overload: Overload, arguments: Arguments, like: Any = None, functional: bool = False
) -> Results:
    return registry.operator_for(overload, arguments, functional).run(arguments, like)


def run_functionally(overload: Overload, arguments: Arguments) -> Results:
    return run(overload, arguments, functional=True)


def compose(overload: Overload, arguments: Arguments, like: Any = None) -> Results:
    """Runs the ops of a composed op one by one, for PyTorch to see each."""
    if like is None:
        like = leading_tensor(arguments)
    return overload.compose(arguments, lambda inner, given: run(inner, given, like), _HOST)


def mutate_by_copy(overload: Overload, arguments: Arguments, originals: Arguments) -> Results:
    """Mutates as PyTorch's `copy_` does, which autograd, vmap and DTensor all understand.

    The functional form runs on `originals`, which have the values of `arguments`.
    """
    mutated = [arguments[r.mutates] for r in overload.results if r.mutates is not None]
    if any(a is b is not None for a, b in combinations(mutated, 2)):
        raise ValueError(f"{overload.name}(): two arguments that it mutates are one tensor")
    results = run_functionally(overload, originals)
    return tuple(
        value if result.mutates is None or value is None else arguments[result.mutates].copy_(value)
        for value, result in zip(results, overload.results, strict=True)
    )


def leading_tensor(arguments: Arguments) -> torch.Tensor | None:
    """One on the device of the call, beside which zero-dim tensors may be on the CPU."""
    tensors = [value for value in arguments if isinstance(value, torch.Tensor)]
    return next((tensor for tensor in tensors if not tensor.is_cpu), next(iter(tensors), None))


@lru_cache(4096)
def _mutates(overload: Overload) -> bool:
    return any(parameter.mutated for parameter in overload.parameters)


def _check_targets(overload: Overload, arguments: Arguments, targets: tuple[Any, ...]) -> None:
    if torch.is_grad_enabled() and torch._C._any_requires_grad(*arguments, *targets):
        raise TypeError(
            f"{overload.name}(): argument 'out' records no gradient, and a tensor requires grad; "
            "drop it, or use torch.no_grad()"
        )


def _store(overload: Overload, results: Results, targets: tuple[Any, ...]) -> Results:
    """Copies the new results to `out=`, which then stands for them."""
    new = [index for index, result in enumerate(overload.results) if result.mutates is None]
    places = dict(zip(new, targets, strict=True))
    for index, target in places.items():
        for kind, aspect in ((TypeError, "dtype"), (ValueError, "shape"), (ValueError, "device")):
            given, wanted = getattr(target, aspect), getattr(results[index], aspect)
            if given != wanted:
                raise kind(
                    f"{overload.name}(): argument 'out' must have {aspect} {wanted}, not {given}"
                )
    return tuple(
        places[index].copy_(result) if index in places else result
        for index, result in enumerate(results)
    )
