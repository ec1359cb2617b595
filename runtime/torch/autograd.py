"""The node that an op leaves in autograd's graph, for reverse and forward mode.

It is attached to results that are already computed, at one level of `torch.func` at a time, as the
node of a native op is. The core records a plain eager call itself, and follows a plan made here for
its first derivative. All else runs here: `torch.ops`, transforms, tracing and higher orders.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd.forward_ad import _set_fwd_grad_enabled

from opsmith import _core, gradients
from opsmith.library import Library
from opsmith.overloads import Overload
from opsmith.torch import calls
from opsmith.torch.forms import Arguments, Results
from opsmith.torch.frames import hidden_from_dynamo

_Apply = Callable[..., Any]
# What is kept of a tensor whose elements are not.
_Outline = tuple[Sequence[int], torch.dtype]


class _Plan(NamedTuple):
    """For one overload and set of wanted gradients. torch_node.cpp reads the first five fields."""

    # Makes a node of the core's, whose inputs are just the wanted tensors.
    apply: _Apply
    wanted: tuple[int, ...]
    # A bit for each parameter whose elements the backward pass reads.
    saved: int
    steps: tuple[gradients.Step, ...] | None
    general_pass: Callable[..., tuple[Any, ...]]
    overload: Overload


# What a node keeps: its plan; the arguments, with an ellipsis for each tensor that is saved and an
# outline for each other; and the outlines of the results, where they may be needed.
_Call = tuple[_Plan, tuple[Any, ...], Any]


@hidden_from_dynamo
def _pull_back(call: _Call, saved: Sequence[Any], cotangents: Sequence[Any]) -> tuple[Any, ...]:
    """The wanted gradients."""
    plan, kept, made = call
    # As from an embedding with `sparse=True`.
    cotangents = [c.to_dense() if c is not None and c.is_sparse else c for c in cotangents]
    model = _first_given(cotangents)
    if model is None:
        return (None,) * len(plan.wanted)
    arguments, tensors = list(kept), iter(saved)
    for index in _tensor_parameters(plan.overload):
        if kept[index] is ...:
            arguments[index] = next(tensors)
        elif isinstance(kept[index], tuple):
            arguments[index] = _zeros(kept[index], model)
    try:
        found = gradients.pull_back(
            plan.overload,
            tuple(arguments),
            cotangents,
            plan.wanted,
            calls.run_functionally,
            lambda index: _zeros(made[index], model),
        )
        return tuple(found[index] for index in plan.wanted)
    except NotImplementedError as error:
        if torch._guards.TracingContext.try_get() is None:
            raise
        # torch.compile traces this pass before anyone has asked for it.
        refusal = _refuse(model, str(error))
    return tuple(refusal.to(arguments[k].dtype).expand(arguments[k].shape) for k in plan.wanted)


@hidden_from_dynamo
def _backward(ctx: Any, *cotangents: Any) -> tuple[Any, ...]:
    """For the core's node only compiled autograd calls it. The engine calls that node's `apply`."""
    # A node that saved nothing can run again without `retain_graph`, as a native one can.
    has_saved = any(value is ... for value in ctx.call[1])
    return _pull_back(ctx.call, ctx.saved_tensors if has_saved else (), cotangents)


class _Node(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: tuple[Overload, Results], *arguments: Any) -> Results:
        overload, results = call
        plan = _plan(overload, sum(needs << k for k, needs in enumerate(ctx.needs_input_grad[1:])))
        tensors = {k: value for k, value in enumerate(arguments) if isinstance(value, torch.Tensor)}
        kept = list(arguments)
        for index, tensor in tensors.items():
            kept[index] = ... if plan.saved >> index & 1 else (tensor.shape, tensor.dtype)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*[tensor for k, tensor in tensors.items() if kept[k] is ...])
        ctx.save_for_forward(*tensors.values())
        made = [None if result is None else (result.shape, result.dtype) for result in results]
        ctx.call = plan, tuple(kept), made
        return results

    @staticmethod
    @hidden_from_dynamo
    def backward(ctx: Any, *cotangents: Any) -> tuple[Any, ...]:
        plan, kept, _ = ctx.call
        found = dict(zip(plan.wanted, _backward(ctx, *cotangents), strict=True))
        return None, *map(found.get, range(len(kept)))

    @staticmethod
    @hidden_from_dynamo
    def jvp(ctx: Any, _: None, *tangents: Any) -> tuple[Any, ...]:
        plan, kept, made = ctx.call
        model = _first_given(tangents)
        duals = iter(ctx.saved_tensors)
        # Autograd has turned forward mode off, which would hide these ops from an outer `jvp`.
        with _set_fwd_grad_enabled(True):
            arguments = list(kept)
            for index in _tensor_parameters(plan.overload):
                if kept[index] is ... or isinstance(kept[index], tuple):
                    arguments[index] = torch._unpack_dual(next(duals), 0)[0]
            results = gradients.push_forward(
                plan.overload,
                tuple(arguments),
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
    recorded: Results = _at_this_level(_node_for(overload), (overload, results), *arguments)
    return recorded


@hidden_from_dynamo
def plan_eager_node(library: Library, name: str, variant: str, wanted: int) -> _Plan | None:
    """The core asks once. None has it record the ops that a composed op calls instead."""
    overload = library._overload(name, variant)
    return None if gradients.is_traced(overload) else _plan(overload, wanted)


@lru_cache(4096)
def _plan(overload: Overload, wanted_bits: int) -> _Plan:
    wanted = tuple(index for index in range(wanted_bits.bit_length()) if wanted_bits >> index & 1)
    saved = sum(1 << index for index in gradients.needed(overload, wanted)) if wanted else 0
    steps = gradients.steps_of(overload, wanted)
    return _Plan(_eager_node(overload), wanted, saved, steps, _pull_back, overload)


def _eager_node(overload: Overload) -> _Apply:
    methods = {"forward": _core.node_forward, "backward": _backward}
    function: Any = type(
        _class_name(overload),
        (torch.autograd.Function,),
        {name: staticmethod(method) for name, method in methods.items()},
    )
    node = function._backward_cls
    # With the slot, a node needs no dict.
    own = {"__slots__": ("call",), "apply": _core.node_backward}
    function._backward_cls = type(node.__name__, (node,), own)
    return _applier(function)


@lru_cache(4096)
def _node_for(overload: Overload) -> _Apply:
    return _applier(type(_class_name(overload), (_Node,), {}))


def _class_name(overload: Overload) -> str:
    """A class for each op puts its name on `grad_fn`, and in profiles."""
    return overload.name.title().replace("_", "")


def _tensor_parameters(overload: Overload) -> list[int]:
    return [k for k, parameter in enumerate(overload.parameters) if parameter.type == "tensor"]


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


def _first_given(tensors: Sequence[Any]) -> Any:
    for tensor in tensors:
        if tensor is not None:
            return tensor
    return None
