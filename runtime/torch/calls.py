"""Runs an op on tensors by the shortest way that PyTorch would not miss."""

from typing import Any

import torch

from opsmith import _core
from opsmith.gradients import is_traced
from opsmith.overloads import Overload, choose
from opsmith.rules.hosts import TorchHost
from opsmith.torch import autocast, autograd, registry
from opsmith.torch.forms import Arguments, Results
from opsmith.torch.frames import hidden_from_dynamo

# What `_core.torch_route` says of some arguments. The second is for plain tensors in a plain state,
# of which one requires grad.
_DIRECT, _AUTOGRAD, _DISPATCHER = range(3)


class _ReadingHost(TorchHost):
    """A composed op's rules may read its indices, and PyTorch sees that too."""

    def find_range(self, array: Any) -> tuple[int, int]:
        return array.min().item(), array.max().item()


_HOST = _ReadingHost()


@hidden_from_dynamo
def call(op: _core.Op, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Serves a call of an op object that the core cannot serve alone."""
    try:
        overload, arguments, out, like = choose(op, args, kwargs, _HOST)
    except TypeError:
        if not (chosen := autocast.choose_converted(op, args, kwargs)):
            raise
        overload, arguments, out, like = chosen
    if out is None:
        results = run(overload, arguments, like=like)
    else:
        results = _run_into(overload, arguments, out if isinstance(out, tuple) else (out,))
    return overload.returned(results)


def run(
    overload: Overload, arguments: Arguments, *, functional: bool = False, like: Any = None
) -> Results:
    """Runs any op differentiably. `like` places a call that has no tensor."""
    route = _core.torch_route(arguments)
    if route == _DISPATCHER or _mutates(overload):
        return registry.operator_for(overload, arguments, functional).run(arguments, like)
    if route == _DIRECT:
        return overload.run(arguments)
    if is_traced(overload):
        return compose(overload, arguments)
    return autograd.record(overload, arguments, overload.run(arguments))


def run_functionally(overload: Overload, arguments: Arguments) -> Results:
    return run(overload, arguments, functional=True)


def compose(overload: Overload, arguments: Arguments, like: Any = None) -> Results:
    """Runs the ops of a composed op one by one, for PyTorch to see each."""
    if like is None:
        like = leading_tensor(arguments)
    return overload.compose(arguments, lambda inner, given: run(inner, given, like=like), _HOST)


def mutate_by_copy(overload: Overload, arguments: Arguments, originals: Arguments) -> Results:
    """Mutates as PyTorch's `copy_` does, which autograd, vmap and DTensor all understand.

    The functional form runs on `originals`, which have the values of `arguments`.
    """
    results = run_functionally(overload, originals)
    return tuple(
        value if result.mutates is None or value is None else arguments[result.mutates].copy_(value)
        for value, result in zip(results, overload.results, strict=True)
    )


def leading_tensor(arguments: Arguments) -> torch.Tensor | None:
    """One on the device of the call, beside which zero-dim tensors may be on the CPU."""
    tensors = [value for value in arguments if isinstance(value, torch.Tensor)]
    return next((tensor for tensor in tensors if not tensor.is_cpu), next(iter(tensors), None))


def _mutates(overload: Overload) -> bool:
    for result in overload.results:  # noqa: SIM110 - a generator would double its cost.
        if result.mutates is not None:
            return True
    return False


def _run_into(overload: Overload, arguments: Arguments, out: tuple[Any, ...]) -> Results:
    def refuse(kind: type[Exception], complaint: str) -> Exception:
        return kind(f"{overload.name}(): argument 'out' {complaint}")

    if not all(isinstance(target, torch.Tensor) for target in out):
        raise refuse(TypeError, "must be a PyTorch tensor as the inputs are")
    if torch.is_grad_enabled() and torch._C._any_requires_grad(*arguments, *out):
        raise refuse(
            TypeError,
            "records no gradient, and a tensor requires grad; drop it, or use torch.no_grad()",
        )
    results = list(run(overload, arguments, like=out[0]))
    new = [index for index, result in enumerate(overload.results) if result.mutates is None]
    for index, target in zip(new, out, strict=True):
        for kind, aspect in ((TypeError, "dtype"), (ValueError, "shape"), (ValueError, "device")):
            given, wanted = getattr(target, aspect), getattr(results[index], aspect)
            if given != wanted:
                raise refuse(kind, f"must have {aspect} {wanted}, not {given}")
    for index, target in zip(new, out, strict=True):
        target.copy_(results[index])
        results[index] = target
    return tuple(results)
