"""Reads `dtypes:`, `types:` and `out_dtype:` into type variables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..diagnostics import Text, gathered
from ..dtypes import DType
from . import keys
from .fields import Fields, values_of
from .model import DTypeSource, Open, Variable
from .parameters import Parameter, ParameterType, read_dtype


@dataclass(frozen=True)
class Typing:
    variables: tuple[Variable, ...]
    tensors: dict[str, DTypeSource]
    results: list[DTypeSource]
    followers: frozenset[str] = frozenset()


def read_typing(
    fields: Fields, parameters: Sequence[Parameter], out_dtypes: Sequence[Text | None]
) -> Typing:
    tensors, followers, second = _tensor_dtypes(fields, parameters)
    choosers = {p.name: p for p in parameters if p.type is ParameterType.DTYPE}
    results = gathered(
        lambda word: _result_dtype(word, tensors, choosers) if word else Open.FIRST_VARIABLE,
        out_dtypes,
    )
    chooser, *others = [*choosers.values(), None]
    if others and others[0]:
        raise others[0].text.error("an op can have only one ScalarType argument")

    note, dtypes = fields.mistakes.add, fields.required(keys.DTYPES)
    if (integers := fields.get(keys.INTEGERS)) and integers not in dtypes:
        note(fields.written["integers"].value.error(f"{integers} is not among the op's dtypes"))
    if chooser and results and Open.FIRST_VARIABLE not in results:
        note(chooser.text.error(f"no result has the dtype '{chooser.name}' chooses"))
    if chooser and isinstance(chooser.default, DType) and chooser.default not in dtypes:
        note(chooser.text.error(f"the default, {chooser.default}, is not among the op's dtypes"))
    deciders = [name for name, dtype in tensors.items() if dtype is Open.FIRST_VARIABLE]
    if followers and not chooser and followers.issuperset(deciders):
        note(fields.place(keys.TYPES).error("no argument is left to choose T"))
    variables = (Variable(dtypes, chooser, integers), *([Variable(second, None)] if second else []))
    return Typing(variables, tensors, results, frozenset(followers))


def _tensor_dtypes(
    fields: Fields, parameters: Sequence[Parameter]
) -> tuple[dict[str, DTypeSource], set[str], tuple[DType, ...]]:
    """Each tensor's dtype, those that only follow T, and the second variable's dtypes."""
    by_name = {p.name: p for p in parameters if p.type is ParameterType.TENSOR}
    tensors: dict[str, DTypeSource] = dict.fromkeys(by_name, Open.FIRST_VARIABLE)
    followers: set[str] = set()
    second: tuple[DType, ...] = ()
    declared = fields.get(keys.TYPES) or {}
    for name, type in values_of(declared, "tensor argument", tensors).items():
        if type == "index":
            tensors[name] = Open.ANY_INTEGER
        elif isinstance(type, str):
            if by_name[name].mutated:
                raise declared[name].key.error(f"'{name}' is mutated, so it is never converted")
            followers.add(name)
        elif len(type) == 1:
            tensors[name] = type[0]
        elif second in ((), type):
            tensors[name], second = Open.SECOND_VARIABLE, type
        else:
            message = "an op has one second type variable, so these sets must be the same"
            raise declared[name].key.error(message)
    return tensors, followers, second


def _result_dtype(
    word: Text, tensors: dict[str, DTypeSource], choosers: dict[str, Parameter]
) -> DTypeSource:
    if tensors.get(word.value) is Open.ANY_INTEGER:
        raise word.error(f"'{word.value}' is an index, and has no one dtype; write int64")
    if word.value in tensors:
        return tensors[word.value]
    if word.value == "T" or word.value in choosers:
        return Open.FIRST_VARIABLE
    return read_dtype(word, "T", *choosers, *tensors)
