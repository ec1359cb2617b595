"""One form of an overload as an operator of PyTorch's, with a kernel for each dispatch key."""

import sys
from collections.abc import Callable
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import torch
from torch._C import _functorch
from torch._functorch.pyfunctorch import retrieve_current_functorch_interpreter

from opsmith.forks import cached_property
from opsmith.gradients import call_built_in, is_traced
from opsmith.rules.hosts import TorchHost
from opsmith.torch import autocast, autograd, calls
from opsmith.torch.forms import Arguments, Form, Results
from opsmith.torch.frames import hidden_from_dynamo

_HOST = TorchHost()
# What batching asks of an array library. PyTorch's own `moveaxis` fails under an outer vmap.
_ARRAYS = SimpleNamespace(
    moveaxis=torch.movedim,
    broadcast_to=torch.broadcast_to,
    reshape=torch.reshape,
    stack=torch.stack,
)
_BATCHED = torch._C.DispatchKeySet(torch._C.DispatchKey.FuncTorchBatched)


class Operator:
    def __init__(self, namespace: str, form: Form) -> None:
        self.namespace = namespace
        self.form = form
        self.overload = form.overload
        self.was_traced = False
        self._can_shard = False

    @cached_property
    def op(self) -> Any:
        packet = getattr(getattr(torch.ops, self.namespace), self.form.name)
        return getattr(packet, self.form.overload_name or "default")

    def implement(self, library: Any) -> None:
        name = self.form.full_name
        if is_traced(self.overload):
            for key in ("CompositeImplicitAutograd", "FuncTorchBatched"):
                library.impl(name, self._decompose, key)
            return
        library.impl(name, self._compute, "CompositeExplicitAutograd")
        library.impl(name, self._differentiate, "Autograd", with_keyset=True)
        library.impl(name, self._batch, "FuncTorchBatched")
        torch.library.register_fake(f"{self.namespace}::{name}", self._infer, lib=library)
        if autocast.partly_served(self.form):
            for key in autocast.KEYS:
                library.impl(name, self._autocast, key)
        self._learn_sharding()

    def run(self, arguments: Arguments, like: Any = None) -> Results:
        """Goes through the dispatcher."""
        device = None
        if not any(isinstance(value, torch.Tensor) for value in arguments):
            asked = self.form.requested_device(arguments, {})
            default = torch.get_default_device() if like is None else like.device
            device = default if asked is None else torch.device(asked)
        self._learn_sharding()
        args, kwargs = self.form.spell(arguments, device)
        return self.form.unpack(self.op(*args, **kwargs), arguments)

    @hidden_from_dynamo
    def _compute(self, /, *args: Any, **kwargs: Any) -> Any:
        arguments = self.form.bind(args, kwargs)
        like = self._placeholder(arguments, kwargs)
        if like is not None and like.is_meta:
            return self._infer(*args, **kwargs)
        if self.form.functional:
            arguments = self._with_copies(arguments, _copy)
        return self.form.pack(self.overload.run(arguments, like))

    @hidden_from_dynamo
    def _decompose(self, /, *args: Any, **kwargs: Any) -> Any:
        self._note_trace()
        arguments = self.form.bind(args, kwargs)
        like = self._placeholder(arguments, kwargs)
        if self.form.functional:
            arguments = self._with_copies(arguments, torch.clone)
        return self.form.pack(calls.compose(self.overload, arguments, like))

    @hidden_from_dynamo
    def _differentiate(self, keys: torch._C.DispatchKeySet, /, *args: Any, **kwargs: Any) -> Any:
        self._learn_sharding()
        form = self.form
        arguments = form.bind(args, kwargs)
        differentiated = autograd.is_differentiated(arguments)
        if form.in_place:
            if differentiated:
                return self._mutate_by_copy(arguments)
            # The kernel may see only what these tensors wrap.
            written = [arguments[index] for index in form.mutated if arguments[index] is not None]
            torch.autograd.graph.increment_version(written)
        with torch._C._AutoDispatchBelowAutograd():
            returned = self.op.redispatch(keys & torch._C._after_autograd_keyset, *args, **kwargs)
        if not differentiated:
            return returned
        return form.pack(
            autograd.record(self.overload, arguments, form.unpack(returned, arguments))
        )

    @hidden_from_dynamo
    def _batch(self, /, *args: Any, **kwargs: Any) -> Any:
        from opsmith.batching import vmap  # Here, to keep registration quick.

        arguments = self.form.bind(args, kwargs)
        interpreter: Any = retrieve_current_functorch_interpreter()
        level = interpreter.level()
        values = list(arguments)
        dims: list[int | None] = [None] * len(arguments)
        for index in self.form.tensors:
            if values[index] is not None:
                values[index], dims[index] = _functorch._unwrap_batched(values[index], level)
        if all(dim is None for dim in dims):
            with torch._C._ExcludeDispatchKeyGuard(_BATCHED):
                return self.op(*args, **kwargs)
        if self.form.in_place:
            return self._mutate_by_copy(arguments)
        size = interpreter.batch_size()
        with torch._C._ExcludeDispatchKeyGuard(_BATCHED):
            results = vmap(
                self.overload, tuple(values), tuple(dims), size, calls.run_functionally, _ARRAYS
            )
        batched = [None if r is None else _functorch._add_batch_dim(r, 0, level) for r in results]
        return self.form.pack(tuple(batched))

    @hidden_from_dynamo
    def _infer(self, /, *args: Any, **kwargs: Any) -> Any:
        self._note_trace()
        arguments = self.form.bind(args, kwargs)
        device = self._device(arguments, kwargs)
        specs: Any = self.overload.infer(arguments, _HOST)
        results: list[Any] = [None] * len(specs)
        for index in self.form.returns:
            spec, mutates = specs[index], self.overload.results[index].mutates
            if spec is not None and mutates is not None:
                results[index] = _copy(arguments[mutates])
            elif spec is not None:
                dtype = getattr(torch, spec.dtype)
                results[index] = torch.empty_strided(
                    spec.shape, spec.strides, dtype=dtype, device=device
                )
        return self.form.pack(tuple(results))

    @hidden_from_dynamo
    def _autocast(self, /, *args: Any, **kwargs: Any) -> Any:
        with autocast.paused():
            return self.form.pack(
                self.run(autocast.convert(self.form, self.form.bind(args, kwargs)))
            )

    def _mutate_by_copy(self, arguments: Arguments) -> Any:
        # Autograd may save the functional form's arguments, which are about to change.
        originals = self._with_copies(arguments, torch.clone)
        return self.form.pack(calls.mutate_by_copy(self.overload, arguments, originals))

    def _with_copies(self, arguments: Arguments, copy: Callable[[Any], Any]) -> Arguments:
        return tuple(
            copy(value) if index in self.form.mutated and value is not None else value
            for index, value in enumerate(arguments)
        )

    def _placeholder(self, arguments: Arguments, kwargs: dict[str, Any]) -> torch.Tensor | None:
        """For a call with no tensor, one on its device."""
        for index in self.form.tensors:
            if arguments[index] is not None:
                return None
        device = self.form.requested_device(arguments, kwargs)
        if device is not None and torch.device(device).type not in ("cpu", "cuda", "meta"):
            raise ValueError(
                f"{self.overload.name}(): argument 'device' has device '{device}', "
                "but must have 'cpu', 'cuda' or 'cuda:N'"
            )
        return torch.empty(0, device=device)

    def _device(self, arguments: Arguments, kwargs: dict[str, Any]) -> Any:
        leader = calls.leading_tensor(arguments)
        if leader is None:
            return self.form.requested_device(arguments, kwargs)
        for index in self.form.tensors:
            tensor, parameter = arguments[index], self.overload.parameters[index]
            if tensor is None or (tensor.is_cpu and tensor.ndim == 0 and not parameter.mutated):
                continue
            if tensor.device != leader.device:
                raise ValueError(
                    f"{self.overload.name}(): argument '{parameter.name}' is on {tensor.device}, "
                    f"but must be on {leader.device} as the others are"
                )
        return leader.device

    def _note_trace(self) -> None:
        if torch._guards.TracingContext.try_get() is not None:
            self.was_traced = True
            compiling = import_module("opsmith.torch.compiling")
            compiling.key_caches_on(self.overload.library, self.namespace)
            if self.form.is_called_as_op:
                compiling.skip_dispatcher(self.namespace, self.form)

    def _learn_sharding(self) -> None:
        """DTensor is slow to import, so its rules wait until the program has done that."""
        if not self._can_shard and hasattr(sys.modules.get("torch.distributed.tensor"), "DTensor"):
            self._can_shard = True
            import_module("opsmith.torch.sharding").register_rules(self.op, self.form)


def _copy(tensor: torch.Tensor) -> Any:
    """Unlike `clone` it asks for huge pages, without which a large copy is mostly page faults."""
    with torch.no_grad():
        return call_built_in(calls.run, "to", tensor, tensor.dtype)
