"""The node that an op leaves in autograd's graph, for reverse and forward mode.

It is attached to results that are already computed, at one level of `torch.func` at a time, as the
node of a native op is. So one node serves eager calls, `torch.ops`, transforms and tracing.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd.forward_ad import _set_fwd_grad_enabled

from opsmith import gradients
from opsmith.overloads import Overload
from opsmith.torch import calls
from opsmith.torch.forms import Arguments, Results
from opsmith.torch.frames import hidden_from_dynamo

_Apply = Callable[..., Any]
# What is kept of a tensor whose elements are not.
_Outline = tuple[torch.Size, torch.dtype]


class _Plan(NamedTuple):
    wanted: frozenset[int]
    # The parameters for tensors: those that the backward pass reads, and the others.
    saved: list[int]
    outlined: list[int]


class _Node(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: tuple[Overload, Results, bool], *arguments: Any) -> Results:
        overload, results, may_have_tangents = call
        wanted, saved, outlined = _plan(overload, ctx.needs_input_grad)
        others, kept, outlines = list(arguments), [], {}
        for index in saved:
            if isinstance(value := arguments[index], torch.Tensor):
                kept.append(value)
                others[index] = ...
        for index in outlined:
            if isinstance(value := arguments[index], torch.Tensor):
                outlines[index] = value.shape, value.dtype
                others[index] = ...
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*kept)
        # The cotangent of a lone result is never absent where it is needed.
        made = None
        if may_have_tangents or len(results) > 1:
            made = [None if result is None else (result.shape, result.dtype) for result in results]
        if may_have_tangents:
            ctx.save_for_forward(*[value for value in arguments if isinstance(value, torch.Tensor)])
        ctx.call = overload, wanted, others, outlines, made
        return results

    @staticmethod
    @hidden_from_dynamo
    def backward(ctx: Any, *cotangents: Any) -> tuple[Any, ...]:
        overload, wanted, others, outlines, made = ctx.call
        model = _first_given(cotangents)
        if model is None:
            return (None,) * (len(others) + 1)
        arguments, saved = others.copy(), iter(ctx.saved_tensors)
        for index, value in enumerate(others):
            if value is ...:
                outline = outlines.get(index)
                arguments[index] = _zeros(outline, model) if outline else next(saved)
        try:
            return None, *gradients.pull_back(
                overload,
                tuple(arguments),
                cotangents,
                wanted,
                calls.run_functionally,
                lambda index: _zeros(made[index], model),
            )
        except NotImplementedError as error:
            if torch._guards.TracingContext.try_get() is None:
                raise
            # torch.compile traces this pass before anyone has asked for it.
            refusal = _refuse(model, str(error))
        return None, *(
            refusal.to(value.dtype).expand(value.shape) if index in wanted else None
            for index, value in enumerate(arguments)
        )

    @staticmethod
    @hidden_from_dynamo
    def jvp(ctx: Any, _: None, *tangents: Any) -> tuple[Any, ...]:
        overload, _, others, _, made = ctx.call
        model = _first_given(tangents)
        duals = iter(ctx.saved_tensors)
        # Autograd has turned forward mode off, which would hide these ops from an outer `jvp`.
        with _set_fwd_grad_enabled(True):
            arguments = tuple(
                torch._unpack_dual(next(duals), 0)[0] if value is ... else value for value in others
            )
            results = gradients.push_forward(
                overload,
                arguments,
                tangents,
                calls.run_functionally,
                lambda index: torch.zeros_like(arguments[index]),
            )
        return tuple(
            _zeros(outline, model).clone()
            if result is None and outline and outline[1].is_floating_point
            else result
            for result, outline in zip(results, made, strict=True)
        )


@torch.library.custom_op("opsmith::_refuse_gradient", mutates_args=())
def _refuse(cotangent: torch.Tensor, reason: str) -> torch.Tensor:
    raise NotImplementedError(reason)


_refuse.register_fake(lambda cotangent, reason: cotangent.new_empty(()))


class _TangentProbe(torch.autograd.Function):
    """Unlike `unpack_dual`, it leaves nothing in a trace, and needs no record of the open level."""

    @staticmethod
    def forward(ctx: Any, found: list[bool], *arguments: Any) -> tuple[()]:
        ctx.found = found
        return ()

    @staticmethod
    @hidden_from_dynamo
    def jvp(ctx: Any, *tangents: Any) -> tuple[()]:
        ctx.found.append(True)
        return ()


def is_differentiated(arguments: Arguments) -> bool:
    """Whether autograd, in either mode, has an interest in the arguments at this level."""
    if torch.is_grad_enabled() and torch._C._any_requires_grad(*arguments):
        return True
    found: list[bool] = []
    if torch._C._is_fwd_grad_enabled():
        _at_this_level(_probe, found, *arguments)
    return bool(found)


def record(overload: Overload, arguments: Arguments, results: Results) -> Results:
    """Makes `results` the outcome of the overload's functional form on `arguments`."""
    recorded: Results = _at_this_level(_node_for(overload), (overload, results, True), *arguments)
    return recorded


def record_plainly(overload: Overload, arguments: Arguments, results: Results) -> Results:
    """The same, for a call under no transform and outside forward mode."""
    recorded: Results = _node_for(overload)((overload, results, False), *arguments)
    return recorded


@lru_cache(4096)
def _node_for(overload: Overload) -> _Apply:
    """A class for each op puts its name on `grad_fn`, and in profiles."""
    return _applier(type(overload.name.title().replace("_", ""), (_Node,), {}))


@lru_cache(4096)
def _plan(overload: Overload, needs_input_grad: tuple[bool, ...]) -> _Plan:
    wanted = frozenset(index for index, needs in enumerate(needs_input_grad[1:]) if needs)
    needed = gradients.needed(overload, wanted) if wanted else frozenset()
    tensors = {k for k, parameter in enumerate(overload.parameters) if parameter.type == "tensor"}
    return _Plan(wanted, sorted(needed), sorted(tensors - needed))


def _applier(function: type[torch.autograd.Function]) -> _Apply:
    """`apply` without its Python part, which would send the call to `torch.func` once more."""
    base: Any = super(torch.autograd.Function, function)
    apply: _Apply = base.apply
    return apply


_probe = _applier(_TangentProbe)


def _at_this_level(apply: _Apply, *arguments: Any) -> Any:
    if not torch._C._are_functorch_transforms_active():
        return apply(*arguments)
    with enable_single_level_autograd_function():
        return apply(*arguments)


def _zeros(outline: _Outline, model: torch.Tensor) -> torch.Tensor:
    """They take no memory, and are of the model's type and on its device."""
    shape, dtype = outline
    return model.new_zeros((), dtype=dtype).expand(shape)


def _first_given(tensors: tuple[Any, ...]) -> Any:
    for tensor in tensors:
        if tensor is not None:
            return tensor
    return None
