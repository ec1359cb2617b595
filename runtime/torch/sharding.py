"""DTensor's rules for an op, from the ways in which a call can be cut into independent parts."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard
from torch.distributed.tensor._op_schema import OpSchema, OpStrategy, RuntimeSchemaInfo
from torch.distributed.tensor._ops.utils import expand_to_full_mesh_op_strategy

from opsmith.batching import SUMMED, splits
from opsmith.torch import calls, registry
from opsmith.torch.forms import Form


def register_rules(op: Any, form: Form) -> None:
    dispatcher = DTensor._op_dispatcher
    if form.in_place:
        dispatcher._custom_op_handlers[op] = partial(_mutate, form)
        return
    # DTensor goes by an op's name to decide that it writes to an argument.
    if form.name.endswith("_") or "out" in form.overload_name:
        dispatcher._custom_op_handlers[op] = partial(_under_another_name, form)
        return
    # Any argument may bear on a decision, and so is a part of the key that it is cached under.
    keywords = [p.name for p in form.overload.parameters if p.keyword_only and p.type != "tensor"]
    dispatcher.sharding_propagator.register_op_strategy(
        op, partial(_strategy, form), RuntimeSchemaInfo(0, keywords or None)
    )


def forget_decisions() -> None:
    propagator = DTensor._op_dispatcher.sharding_propagator
    for member in (*vars(propagator).values(), *vars(type(propagator)).values()):
        if hasattr(member, "cache_clear"):
            member.cache_clear()
    torch._C._clear_DTensor_sharding_propagator_cache()


def _strategy(form: Form, call: OpSchema) -> OpStrategy:
    """Each placement of results and inputs that needs no exchange. DTensor takes the nearest."""
    arguments = list(form.bind(call.args_schema, call.kwargs_schema))
    tensors = {k: value for k, value in enumerate(arguments) if isinstance(value, OpStrategy)}
    for index, tensor in tensors.items():
        meta: Any = tensor.strategies[0].output_spec.tensor_meta
        arguments[index] = torch.empty(meta.shape, dtype=meta.dtype, device="meta")
    specs = form.overload.infer(arguments)

    def choice(results: Sequence[Any], inputs: Sequence[Any]) -> list[Placement | None]:
        placed = (None if specs[k] is None else _placement(results[k]) for k in form.returns)
        return [*placed, *(_placement(inputs[k]) for k in tensors)]

    choices = [choice([None] * len(specs), [None] * len(arguments))]
    choices += [choice(s.results, s.arguments) for s in splits(form.overload, tuple(arguments))]
    mesh = next(iter(tensors.values())).mesh
    return expand_to_full_mesh_op_strategy(mesh, call, choices, input_index=len(form.returns))


def _placement(dim: Any) -> Placement:
    return Partial() if dim is SUMMED else Replicate() if dim is None else Shard(dim)


def _under_another_name(form: Form, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    arguments = form.bind(args, kwargs)
    operator = registry.operator_for(form.overload, arguments, form.functional, on_demand=True)
    return form.pack(operator.run(arguments))


def _mutate(form: Form, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    arguments = form.bind(args, kwargs)
    return form.pack(calls.mutate_by_copy(form.overload, arguments, arguments))
