"""Reads a schema file into entries."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence

from ..diagnostics import Location, Source, Text, unknown
from .model import Entry, OpKind, Permutation
from .nodes import Field, Node, parse_yaml
from .parameters import Parameter, ParameterType, read_parameters
from .results import RULED_KINDS, read_results
from .signature import parse_signature

_POINTWISE, _INDEXED, _ROWWISE = {OpKind.POINTWISE}, {OpKind.INDEXED}, {OpKind.ROWWISE}
_DISPATCH = {OpKind.DISPATCH}
_EVERY_KIND = set(OpKind)
_TYPED = _EVERY_KIND - {OpKind.COMPOSE}
_WITH_BODY = _POINTWISE | _ROWWISE | _INDEXED

# Every key, and the kinds of op that may have it.
KEYS: dict[str, set[OpKind]] = {
    "func": _EVERY_KIND,
    "doc": _EVERY_KIND,
    "require": _EVERY_KIND,
    "ulp": _EVERY_KIND,
    "reference": _EVERY_KIND,
    "derivative": _EVERY_KIND - {OpKind.FACTORY},
    "dtypes": _TYPED,
    "types": _TYPED,
    "integers": _TYPED,
    "out_dtype": _TYPED,
    "permutation": _TYPED,
    "shape": _TYPED,
    "strides": _TYPED - _DISPATCH,
    "fill": RULED_KINDS,
    "helpers": _WITH_BODY,
    "views": _WITH_BODY,
    "error_scale": _POINTWISE | _ROWWISE,
    "over": _INDEXED,
    "dims": _ROWWISE,
    "keepdim": _ROWWISE,
    "per_row": _ROWWISE,
    "workspace": _DISPATCH,
    "shrinks": _DISPATCH,
    **{kind.value: {kind} for kind in OpKind if kind is not OpKind.FACTORY},
}
_DEVICES = ("cpu", "cuda")


def entry_nodes(source: Source) -> list[Node]:
    root = parse_yaml(source)
    wanted = "a list of ops, each starting with '- func:'"
    if root is None or not (nodes := root.items(wanted)):
        raise Location(source, 0).error(f"expected {wanted}, but the file has none")
    return nodes


def read_entry(node: Node) -> Entry:
    fields = node.mapping("an op, starting with 'func:'", KEYS)
    if "func" not in fields:
        raise node.error("this op has no 'func' key, such as 'func: f(Tensor self) -> Tensor'")
    signature = parse_signature(fields["func"].value.text("a signature"))
    parameters = read_parameters(signature)
    kind = _kind(fields)

    def text(key: str, wanted: str) -> Text | None:
        return fields[key].value.text(wanted) if key in fields else None

    def texts(key: str, wanted: str) -> tuple[Text, ...]:
        return tuple(fields[key].value.one_or_more(wanted)) if key in fields else ()

    def expression(key: str, wanted: str) -> Text | None:
        return fields[key].value.expression(wanted) if key in fields else None

    typing, results = read_results(kind, fields, signature, parameters)
    per_row = texts("per_row", "a tensor argument, or a list of them")
    for name in per_row:
        if name.value not in typing.tensors:
            raise name.error(unknown("tensor argument", name.value, typing.tensors))
    doc = text("doc", "a description")
    return Entry(
        signature=signature,
        parameters=parameters,
        results=results,
        kind=kind,
        body=None if kind is OpKind.DISPATCH else text(kind.value, "a body"),
        variables=typing.variables,
        tensor_dtypes=typing.tensors,
        followers=typing.followers,
        permutations=tuple(_permutations(fields.get("permutation"), parameters)),
        requirements=texts("require", "a condition, or a list of them"),
        views=tuple(_views(fields.get("views"))),
        over=expression("over", "a shape"),
        dims=expression("dims", "a dim, or a list of them"),
        keepdim=text("keepdim", "a condition"),
        per_row=frozenset(name.value for name in per_row),
        sources=_sources(fields.get("dispatch")),
        workspace=text("workspace", "a number of bytes"),
        helpers=texts("helpers", "a .py file, or a list of them"),
        doc=doc.value.strip() if doc else "",
        ulp=_ulp(text("ulp", "a number")),
        error_scale=text("error_scale", "an expression"),
        reference=_reference(text("reference", "a function's dotted name")),
        derivatives=_derivatives(fields.get("derivative"), parameters),
    )


def _kind(fields: dict[str, Field]) -> OpKind:
    bodies = [kind for kind in OpKind if kind.value in fields]
    if len(bodies) > 1:
        raise fields[bodies[1].value].key.error("an op can have only one body")
    if not bodies and "shape" not in fields:
        raise fields["func"].key.error(
            "this op needs a body, such as 'pointwise', or a 'shape' if it is a factory"
        )
    kind = bodies[0] if bodies else OpKind.FACTORY
    for key, field in fields.items():
        if kind not in KEYS[key]:
            raise field.key.error(f"'{key}' does not apply to {kind.value} ops")
    if kind in _TYPED and "dtypes" not in fields:
        raise fields["func"].key.error("this op has no 'dtypes' key, such as 'dtypes: floating'")
    return kind


def _sources(key: Field | None) -> dict[str, Source]:
    if not key:
        return {}
    files = key.value.mapping("a file for each device, such as {cpu: op.cpp}", _DEVICES)
    if not files:
        raise key.value.error("expected a file for cpu, for cuda or for both")
    names = {device: field.value.text("a file's name") for device, field in files.items()}
    return {
        device: Source.named_at(name.source.path.parent / name.value, name.locate())
        for device, name in names.items()
    }


def _permutations(key: Field | None, parameters: Sequence[Parameter]) -> Iterator[Permutation]:
    lists = {p.name: p for p in parameters if p.type is ParameterType.INTS and not p.optional}
    declared = key.value.mapping("a mapping, such as {dims: self.ndim}") if key else {}
    for name, field in declared.items():
        if name not in lists:
            raise field.key.error(unknown("int[] argument", name, lists))
        length, wrap = field.value, False
        if field.value.is_mapping:
            options = field.value.mapping("options", ("length", "wrap"))
            if "length" not in options:
                raise field.value.error("a permutation needs a 'length'")
            length = options["length"].value
            wrap = "wrap" in options and options["wrap"].value.flag()
        yield Permutation(lists[name], length.text("the permutation's length"), wrap)


def _views(key: Field | None) -> Iterator[tuple[Text, Text]]:
    declared = key.value.mapping("a mapping from names to views") if key else {}
    for name, field in declared.items():
        if not (name.isascii() and name.isidentifier()):
            raise field.key.error(f"'{name}' cannot name a view; expected a name for the body")
        yield field.key, field.value.text("a view, such as permute(self, dims)")


def _derivatives(key: Field | None, parameters: Sequence[Parameter]) -> dict[str, Text]:
    tensors = [p.name for p in parameters if p.type is ParameterType.TENSOR]
    if not key:
        return {}
    if not key.value.is_mapping and len(tensors) == 1:
        return {tensors[0]: key.value.text("an expression")}
    given = key.value.mapping("a derivative for each tensor argument that needs one, by its name")
    for name, field in given.items():
        if name not in tensors:
            raise field.key.error(unknown("tensor argument", name, tensors))
    return {name: field.value.text("an expression") for name, field in given.items()}


def _ulp(word: Text | None) -> float | None:
    if word is None:
        return None
    try:
        bound = float(word.value)
    except ValueError:
        bound = math.nan
    if not 0 <= bound < math.inf:
        raise word.error(f"expected a bound in ULP, such as 2, but found '{word.value}'")
    return bound


def _reference(word: Text | None) -> str | None:
    if word and not re.fullmatch(r"\w+(\.\w+)+", word.value):
        raise word.error("expected a function's dotted name, such as mpmath.digamma")
    return word.value if word else None
