"""Reads what an op writes: the tensors that it returns, and the arguments that it mutates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from ..diagnostics import SchemaError, Text
from . import keys
from .fields import Fields, values_of
from .forms import Named
from .keys import RULED_KINDS, Key
from .model import Open, OpKind, Result
from .parameters import Parameter
from .signature import Signature
from .variables import Typing, read_typing

_Value = TypeVar("_Value")


def new_result_names(signature: Signature) -> list[str]:
    fresh = [(k, r) for k, r in enumerate(signature.returns) if not r.type.alias]
    return [r.name.value if r.name else "out" if len(fresh) == 1 else f"out{k}" for k, r in fresh]


def read_results(
    kind: OpKind, fields: Fields, signature: Signature, parameters: Sequence[Parameter]
) -> tuple[Typing, tuple[Result, ...]]:
    mutated = {p.index: p for p in parameters if p.mutated}
    if mutated and kind is OpKind.FACTORY:
        raise signature.text.error("a factory cannot mutate an argument; give the op a body")
    aliased = {p.mutated: p for p in mutated.values()}
    names = new_result_names(signature)
    if len({*names, *(p.name for p in mutated.values())}) < len(names) + len(mutated):
        raise signature.text.error("two results have the same name; name each in the signature")

    attempt = fields.mistakes.attempt
    shapes = attempt(lambda: _shapes(kind, fields, names))
    strides = attempt(lambda: _strides(kind, fields, names)) or {}
    fills = attempt(lambda: _per_result(fields, keys.FILL, names)) or {}
    shrinks = attempt(lambda: _per_result(fields, keys.SHRINKS, names)) or {}
    if kind is OpKind.COMPOSE:
        typing = Typing((), {}, [Open.FIRST_VARIABLE] * len(names))
    else:
        out_dtypes = _per_result(fields, keys.OUT_DTYPE, names)
        typing = read_typing(fields, parameters, [out_dtypes.get(name) for name in names])
    if shapes is None:
        raise SchemaError()
    new = (
        Result(
            name,
            dtype,
            shape=shapes.get(name),
            strides=strides.get(name),
            contiguous=(name in shapes or name in strides) and not strides.get(name),
            fill=fills.get(name),
            shrinks=shrinks.get(name, False),
        )
        for name, dtype in zip(names, typing.results, strict=True)
    )

    def in_place(parameter: Parameter, returned: bool) -> Result:
        dtype = typing.tensors.get(parameter.name, Open.FIRST_VARIABLE)
        if dtype is Open.ANY_INTEGER:
            raise parameter.text.error(
                "a mutated argument needs a dtype, or a set, and not 'index'"
            )
        return Result(parameter.name, dtype, parameter, returned)

    results = [
        in_place(mutated.pop(aliased[r.type.alias].index), True) if r.type.alias else next(new)
        for r in signature.returns
    ]
    return typing, (*results, *(in_place(parameter, False) for parameter in mutated.values()))


def _per_result(
    fields: Fields, key: Key[_Value | Named[_Value]], names: list[str]
) -> dict[str, _Value]:
    """A key's value by new result: one for them all, or a mapping by their names."""
    given = fields.get(key)
    if given is None:
        return {}
    if not names:
        raise fields.place(key).error(f"'{key.name}' is for new results, and this op has none")
    if isinstance(given, dict):
        return values_of(given, "result", names)
    return dict.fromkeys(names, given)


def _shapes(kind: OpKind, fields: Fields, names: list[str]) -> dict[str, Text]:
    shapes = _per_result(fields, keys.SHAPE, names)
    for name in names:
        if kind in RULED_KINDS and name not in shapes:
            message = f"this op has no 'shape' for '{name}', such as 'shape: self.shape'"
            raise fields.place(keys.FUNC).error(message)
    return shapes


def _strides(kind: OpKind, fields: Fields, names: list[str]) -> dict[str, Text | None]:
    """The rules, and None for 'contiguous'."""
    given = _per_result(fields, keys.STRIDES, names)
    rules = {n: None if rule.value.strip() == "contiguous" else rule for n, rule in given.items()}
    for rule in rules.values():
        if rule and kind not in RULED_KINDS:
            raise rule.error(f"a {kind.value} op's strides can only be 'contiguous'")
    return rules
