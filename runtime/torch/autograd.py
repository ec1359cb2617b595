"""The node that an op leaves in autograd's graph, for reverse and forward mode.

It is attached to results that are already computed, at one level of `torch.func` at a time, as the
node of a native op is. So one node serves eager calls, `torch.ops`, transforms and tracing.
"""

from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd.forward_ad import _set_fwd_grad_enabled

from opsmith import gradients
from opsmith.overloads import Overload
from opsmith.torch import calls
from opsmith.torch.forms import Arguments, Results
from opsmith.torch.frames import hidden_from_dynamo

_nodes: WeakKeyDictionary[Overload, type[torch.autograd.Function]] = WeakKeyDictionary()


class _Outline(NamedTuple):
    """What is kept of a tensor whose elements are not."""

    shape: torch.Size
    dtype: torch.dtype

    def zeros(self, model: torch.Tensor) -> torch.Tensor:
        return model.new_zeros((), dtype=self.dtype).expand(self.shape)


class _Node(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: tuple[Overload, Results], *arguments: Any) -> Results:
        overload, results = call
        wanted = frozenset([index for index, on in enumerate(ctx.needs_input_grad[1:]) if on])
        needed = gradients.needed(overload, wanted) if wanted else frozenset()
        tensors, saved, kept = [], [], list(arguments)
        for index, value in enumerate(arguments):
            if isinstance(value, torch.Tensor):
                tensors.append(value)
                if index in needed:
                    saved.append(value)
                    kept[index] = ...
                else:
                    kept[index] = _Outline(value.shape, value.dtype)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*saved)
        ctx.save_for_forward(*tensors)
        outlines = [None if r is None else _Outline(r.shape, r.dtype) for r in results]
        ctx.call = overload, kept, wanted, outlines
        return results

    @staticmethod
    @hidden_from_dynamo
    def backward(ctx: Any, *cotangents: Any) -> tuple[Any, ...]:
        overload, kept, wanted, outlines = ctx.call
        model = _first_given(cotangents)
        if model is None:
            return (None,) * (len(kept) + 1)
        saved = iter(ctx.saved_tensors)
        arguments = [
            next(saved)
            if value is ...
            else value.zeros(model)
            if type(value) is _Outline
            else value
            for value in kept
        ]
        try:
            return None, *gradients.pull_back(
                overload,
                tuple(arguments),
                cotangents,
                wanted,
                calls.run_functionally,
                lambda index: outlines[index].zeros(model),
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
        overload, kept, _, outlines = ctx.call
        model = _first_given(tangents)
        duals = iter(ctx.saved_tensors)
        # Autograd has turned forward mode off, which would hide these ops from an outer `jvp`.
        with _set_fwd_grad_enabled(True):
            arguments = tuple(
                torch._unpack_dual(next(duals), 0)[0]
                if value is ... or type(value) is _Outline
                else value
                for value in kept
            )
            results = gradients.push_forward(
                overload,
                arguments,
                tangents,
                calls.run_functionally,
                lambda index: torch.zeros_like(arguments[index]),
            )
        return tuple(
            outline.zeros(model).clone()
            if result is None and outline and outline.dtype.is_floating_point
            else result
            for result, outline in zip(results, outlines, strict=True)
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
        with enable_single_level_autograd_function():
            _applier(_TangentProbe)(found, *arguments)
    return bool(found)


def record(overload: Overload, arguments: Arguments, results: Results) -> Results:
    """Makes `results` the outcome of the overload's functional form on `arguments`."""
    node = _nodes.get(overload)
    if node is None:  # A class for each op puts its name on `grad_fn`, and in profiles.
        node = _nodes[overload] = type(overload.name.title().replace("_", ""), (_Node,), {})
    recorded: Results = _applier(node)((overload, results), *arguments)
    return recorded


def _applier(function: type[torch.autograd.Function]) -> Callable[..., Any]:
    """`apply` without its Python part, which would send the call to `torch.func` once more."""
    return super(torch.autograd.Function, function).apply


def _first_given(tensors: tuple[Any, ...]) -> Any:
    return next((tensor for tensor in tensors if tensor is not None), None)
