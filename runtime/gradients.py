"""Makes an op's gradients out of its derived ops, for any framework.

`call` is the framework's own differentiable way to run an op, which is what gives higher orders.
A mutating op is taken in its functional form. None stands for zeros.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from opsmith.overloads import Call, Overload, dtype_name
from opsmith.rules.sizes import broadcasts_to, is_certain, same

if TYPE_CHECKING:
    from opsmith._core import Op
    from opsmith.tracing import Trace

Zeros = Callable[[int], Any]
_HIDDEN = "its kernel is written by hand; give it a 'derivative:'"


def is_traced(overload: Overload) -> bool:
    """Whether it is differentiated by way of the ops that it calls."""
    return overload.kind == "compose" and not overload.notes["stated"]


def is_floating(value: Any) -> bool:
    return hasattr(value, "dtype") and "float" in dtype_name(value.dtype)


def _built_in(name: str) -> Overload:
    overload: Overload = import_module("opsmith.ops")._library._overload(name, "")
    return overload


def call_built_in(call: Call, name: str, *args: Any) -> Any:
    overload = _built_in(name)
    return call(overload, overload.bind(args, {}))[0]


def add(call: Call, first: Any, second: Any) -> Any:
    if first is None or second is None:
        return second if first is None else first
    return call_built_in(call, "add", first, second)


def zeros_like(call: Call, array: Any) -> Any:
    return call_built_in(call, "where", False, array, 0) if hasattr(array, "dtype") else 0


def derived_op(overload: Overload, step: str) -> Overload:
    return overload.library._overload(f"_{step}_{overload.name}", overload.overload)


def _refuse(overload: Overload, parameters: Iterable[int]) -> None:
    """Raises if a derived op lacks any of these derivatives."""
    for parameter in parameters:
        if reason := overload.notes["refusals"].get(parameter):
            raise NotImplementedError(reason)


def _refuse_hidden(overload: Overload, parameters: Iterable[int]) -> None:
    for index in parameters:
        if index in overload.notes["hidden"] and overload.kind == "dispatch":
            subject = f"with respect to '{overload.parameters[index].name}'"
            raise NotImplementedError(f"{overload.name}() has no derivative {subject}: {_HIDDEN}")


@functools.lru_cache(4096)
def _kernels(overload: Overload, wanted: frozenset[int]) -> list[tuple[Overload, int]]:
    """The derived ops that add to these gradients, each with a bit for every result to compute."""
    _refuse_hidden(overload, wanted)
    steps = (step for index in sorted(wanted) for step in overload.notes["kernels"].get(index, ()))
    kernels = []
    for derived in (derived_op(overload, step) for step in dict.fromkeys(steps)):
        _refuse(derived, wanted)
        bits = (1 << k for k, result in enumerate(derived.results) if result.gradient_of in wanted)
        kernels.append((derived, sum(bits)))
    return kernels


def needed(overload: Overload, wanted: Collection[int]) -> frozenset[int]:
    """The tensors whose elements `pull_back` reads. Of the others it needs a shape and a dtype."""
    return _needed(overload, frozenset(wanted))


@functools.lru_cache(4096)
def _needed(overload: Overload, wanted: frozenset[int]) -> frozenset[int]:
    notes, parameters = overload.notes, overload.parameters
    tensors = frozenset(k for k, parameter in enumerate(parameters) if parameter.type == "tensor")
    if not wanted.isdisjoint([*notes["stated"], *notes["hidden"]]):
        return tensors
    try:
        clearing = [derived_op(overload, s) for _, k, s in notes["starts"] if s and k in wanted]
        kernels = [*_kernels(overload, wanted), *((derived, 1) for derived in clearing)]
    except NotImplementedError:
        return frozenset()
    read = (r for d, bits in kernels for k, r in enumerate(d.notes["reads"]) if bits >> k & 1)
    # A rule may read the elements of an index.
    return tensors & frozenset(k for k in tensors if parameters[k].dtype == "index").union(*read)


class Step(NamedTuple):
    """A call of `op` on the arguments, these cotangents, and a bit for each result to compute."""

    # None where the gradient has to be its twin.
    op: Op | None
    cotangents: tuple[int, ...]
    # Each is a result, the parameter whose gradient it is, and any twin: another result, or the
    # complement of an argument's place, that it equals if the two are alike.
    gradients: tuple[tuple[int, int, int | None], ...]


def steps_of(overload: Overload, wanted: Collection[int]) -> tuple[Step, ...] | None:
    """All that `pull_back` would do, where each wanted gradient comes whole from one step."""
    notes = overload.notes
    starts = [(result, index, step) for result, index, step in notes["starts"] if index in wanted]
    if {*wanted} & {*notes["stated"], *notes["hidden"]} or any(step for *_, step in starts):
        return None
    try:
        kernels = _kernels(overload, frozenset(wanted))
    except NotImplementedError:
        return None
    steps = [Step(None, (k,), ((0, index, ~len(overload.parameters)),)) for k, index, _ in starts]
    for derived, _ in kernels:
        found = tuple(
            (k, result.gradient_of, derived.notes["twins"].get(k))
            for k, result in enumerate(derived.results)
            if result.gradient_of is not None and result.gradient_of in wanted
        )
        steps.append(Step(derived.op, tuple(derived.notes["cotangents"]), found))
    served = sorted(index for step in steps for _, index, _ in step.gradients)
    return tuple(steps) if served == sorted(wanted) else None


def pull_back(
    overload: Overload,
    arguments: Sequence[Any],
    cotangents: Sequence[Any],
    wanted: Collection[int],
    call: Call,
    zeros: Zeros,
) -> list[Any]:
    """The gradient of each wanted parameter. `zeros` gives zeros like a result."""
    notes, gradients = overload.notes, [None] * len(arguments)
    if all(cotangent is None for cotangent in cotangents):
        return gradients

    def zero_result(index: int) -> Any:
        owner = overload.results[index].gradient_of
        return zeros(index) if owner is None else zeros_like(call, arguments[owner])

    def extended(derived: Overload) -> tuple[Any, ...]:
        return _extended(derived, arguments, derived.notes["cotangents"], cotangents, zero_result)

    def contribute(index: int, gradient: Any) -> None:
        gradients[index] = add(call, gradients[index], gradient)

    for derived, bits in _kernels(overload, frozenset(wanted)):
        found = _computed_once(derived, extended(derived), bits, call)
        for result, gradient in zip(derived.results, found, strict=True):
            if result.gradient_of is not None and result.gradient_of in wanted:
                contribute(result.gradient_of, gradient)
    for result, index, step in notes["starts"]:
        if index in wanted and (kept := cotangents[result]) is not None:
            kept = call(derived_op(overload, step), (*arguments, kept))[0] if step else kept
            contribute(index, _fitted(call, kept, arguments[index]))
    for index in (index for index in wanted if index in notes["stated"]):
        derived = derived_op(overload, notes["stated"][index])
        (gradient,) = derived.compose(extended(derived), call)
        _check_stated(overload, index, gradient, arguments[index])
        contribute(index, _fitted(call, gradient, arguments[index]))
    if traced := [index for index in wanted if index in notes["hidden"]]:
        tape = import_module("opsmith.tracing").Tape(call)
        inputs = [tape.watch(value) if k in traced else value for k, value in enumerate(arguments)]
        outputs = _expanded(overload, inputs, tape)
        found = tape.gradients(outputs, cotangents, [inputs[index] for index in traced])
        for index, gradient in zip(traced, found, strict=True):
            contribute(index, gradient)
    return gradients


def _computed_once(derived: Overload, arguments: Sequence[Any], bits: int, call: Call) -> list[Any]:
    """A gradient that equals another, or a cotangent, is that very array."""

    def model(result: int) -> Any:
        owner = derived.results[result].gradient_of if result >= 0 else ~result
        return None if owner is None else arguments[owner]

    twins = {
        result: twin
        for result, twin in derived.notes["twins"].items()
        if bits >> result & 1 and (twin < 0 or bits >> twin & 1)
        if _are_alike(model(result), model(twin))
    }
    bits -= sum(1 << result for result in twins)
    found = list(call(derived, (*arguments, bits))) if bits else [None] * len(derived.results)
    for result, twin in twins.items():
        found[result] = found[twin] if twin >= 0 else arguments[~twin]
    return found


def _are_alike(one: Any, other: Any) -> bool:
    """It only spares work, so symbolic sizes that may differ count as different."""
    if not (hasattr(one, "dtype") and hasattr(other, "dtype") and one.dtype == other.dtype):
        return False
    return is_certain(same(one.shape, other.shape))


def _expanded(overload: Overload, inputs: Sequence[Any], trace: Trace) -> Sequence[Any]:
    """Runs other ops that have the same derivative."""
    if overload.kind == "compose":
        return overload.compose(inputs, trace.call)
    from opsmith.contests import mean_of_winners

    return mean_of_winners(overload, inputs, trace)


def _extended(
    derived: Overload,
    arguments: Sequence[Any],
    indices: Sequence[int],
    values: Sequence[Any],
    zeros: Zeros,
) -> tuple[Any, ...]:
    """The arguments, and then those tangents or cotangents that a derived op takes."""
    added = (
        zeros(index) if values[index] is None and not parameter.optional else values[index]
        for index, parameter in zip(indices, derived.parameters[len(arguments) :], strict=False)
    )
    return *arguments, *added


def _check_stated(overload: Overload, index: int, gradient: Any, argument: Any) -> None:
    if not broadcasts_to(argument.shape, gradient.shape):
        raise ValueError(
            f"{overload.name}(): the derivative of '{overload.parameters[index].name}' has shape "
            f"{tuple(gradient.shape)}, but the argument has shape {tuple(argument.shape)}"
        )


def _fitted(call: Call, gradient: Any, argument: Any) -> Any:
    """Sums over the dims along which the argument was broadcast, and casts to its dtype."""
    if _are_alike(gradient, argument):
        return gradient
    return call(derived_op(_built_in("add"), "vjp"), (argument, gradient, 1, gradient, 1))[0]


def push_forward(
    overload: Overload, arguments: Sequence[Any], tangents: Sequence[Any], call: Call, zeros: Zeros
) -> list[Any]:
    """The tangent of each result. `zeros` gives zeros like an argument."""
    notes, results = overload.notes, [None] * len(overload.results)
    given = [index for index, tangent in enumerate(tangents) if tangent is not None]
    _refuse_hidden(overload, given)
    transposed = [index for index in given if index in notes["stated"]]
    if traced := [index for index in given if index in notes["hidden"]]:
        trace = import_module("opsmith.tracing").Tangents(call)
        inputs = [
            trace.watch(v, tangents[k]) if k in traced else v for k, v in enumerate(arguments)
        ]
        results = list(map(trace.mark_of, _expanded(overload, inputs, trace)))
    elif notes["forward"] and (direct := [index for index in given if index not in transposed]):
        derived = derived_op(overload, notes["forward"])
        _refuse(derived, direct)
        if notes["forward"] == "vjp":
            return list(call(derived, (*arguments, tangents[direct[0]], 1)))

        def zero_argument(index: int) -> Any:
            return zeros(index) if hasattr(arguments[index], "dtype") else 0

        extended = _extended(derived, arguments, derived.notes["tangents"], tangents, zero_argument)
        for index, tangent in zip(derived.notes["results"], call(derived, extended), strict=True):
            results[index] = tangent if is_floating(tangent) else None
    if transposed:
        found = _by_transposing(overload, arguments, {k: tangents[k] for k in transposed}, call)
        results = [add(call, *pair) for pair in zip(results, found, strict=True)]
    return results


def _by_transposing(
    overload: Overload, arguments: Sequence[Any], tangents: dict[int, Any], call: Call
) -> list[Any]:
    """A gradient is linear in the cotangents, so pulling back through it pushes forward."""
    tape = import_module("opsmith.tracing").Tape(call)
    zeros = [zeros_like(call, result) for result in call(overload, tuple(arguments))]
    cotangents = [tape.watch(zero) if is_floating(zero) else None for zero in zeros]
    gradients = pull_back(overload, arguments, cotangents, tangents, tape.call, zeros.__getitem__)
    found: list[Any] = tape.gradients(
        [gradients[k] for k in tangents], tangents.values(), cotangents
    )
    return found
