"""DTensor's rules for an op, from the ways in which a call can be cut into independent parts."""

from functools import partial
from typing import Any

import torch
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard
from torch.distributed.tensor._dtensor_spec import DTensorSpec
from torch.distributed.tensor._op_schema import RuntimeSchemaInfo
from torch.distributed.tensor.experimental import register_sharding

from opsmith.batching import SUMMED, splits
from opsmith.torch import calls, registry
from opsmith.torch.forms import Form

_Placements = list[Placement]


def register_rules(op: Any, form: Form) -> None:
    dispatcher = DTensor._op_dispatcher
    if form.in_place:
        dispatcher._custom_op_handlers[op] = partial(_mutate, form)
        return
    # DTensor goes by an op's name to decide that it writes to an argument.
    if form.name.endswith("_") or "out" in form.overload_name:
        dispatcher._custom_op_handlers[op] = partial(_under_another_name, form)
        return
    register_sharding(op)(partial(_choices, form))
    # By default, decisions are cached without regard to lists and bools, such as `keepdim`.
    keywords = [p.name for p in form.overload.parameters if p.keyword_only and p.type != "tensor"]
    dispatcher.sharding_propagator.op_to_schema_info[op] = RuntimeSchemaInfo(0, keywords or None)


def forget_decisions() -> None:
    propagator = DTensor._op_dispatcher.sharding_propagator
    for member in (*vars(propagator).values(), *vars(type(propagator)).values()):
        if hasattr(member, "cache_clear"):
            member.cache_clear()
    torch._C._clear_DTensor_sharding_propagator_cache()


def _choices(form: Form, /, *args: Any, **kwargs: Any) -> list[tuple[_Placements, _Placements]]:
    """For one dim of the mesh, each placement of results and inputs that needs no exchange."""
    given = form.bind(args, kwargs)
    arguments = tuple(
        torch.empty(value.shape, dtype=value.tensor_meta.dtype, device="meta")
        if isinstance(value, DTensorSpec) and value.tensor_meta
        else value
        for value in given
    )
    tensors = [index for index, value in enumerate(given) if isinstance(value, DTensorSpec)]
    choices: list[tuple[_Placements, _Placements]] = [
        ([Replicate()] * len(form.returns), [Replicate()] * len(tensors))
    ]
    for split in splits(form.overload, arguments):
        results = [_placement(split.results[index]) for index in form.returns]
        choices.append((results, [_placement(split.arguments[index]) for index in tensors]))
    return choices


def _placement(dim: Any) -> Placement:
    return Partial() if dim is SUMMED else Replicate() if dim is None else Shard(dim)


def _under_another_name(form: Form, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    arguments = form.bind(args, kwargs)
    operator = registry.operator_for(form.overload, arguments, form.functional, on_demand=True)
    return form.pack(operator.run(arguments))


def _mutate(form: Form, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    arguments = form.bind(args, kwargs)
    return form.pack(calls.mutate_by_copy(form.overload, arguments, arguments))
