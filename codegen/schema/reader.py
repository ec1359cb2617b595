"""Reads a schema file into entries."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ..diagnostics import Location, Mistakes, SchemaError, Source, Text, gathered
from . import keys
from .fields import AN_OP, NO_FUNC, Fields, check_names, values_of
from .model import Entry, Permutation
from .nodes import Node, parse_yaml
from .parameters import Parameter, ParameterType, check_op_name, read_parameters
from .results import read_results
from .signature import Signature


def read_entries(path: Path) -> list[Entry]:
    """A schema's entries, with no rule or body typed."""
    return gathered(read_entry, entry_nodes(Source.read(path)))


def entry_nodes(source: Source) -> list[Node]:
    return Mistakes.around(lambda mistakes: sound_nodes(source, mistakes))


def read_entry(node: Node) -> Entry:
    return Mistakes.around(lambda mistakes: entry_of(Fields(node, mistakes)))


def read_signatures(nodes: Iterable[Node]) -> list[Signature]:
    """Reads no key but `func`, so it takes PyTorch's file too."""
    mistakes, signatures = Mistakes(), []
    for node in nodes:
        with mistakes.noting():
            if not (func := node.mapping(AN_OP, mistakes).get(keys.FUNC.name)):
                raise node.error(NO_FUNC)
            signatures.append(keys.FUNC.form.read(func.value))
    check_unique(signatures, mistakes)
    mistakes.raise_all()
    return signatures


def check_unique(signatures: Iterable[Signature], mistakes: Mistakes) -> None:
    seen: dict[tuple[str | None, str], Signature] = {}
    for signature in signatures:
        first = seen.setdefault((signature.namespace, signature.full_name), signature)
        if first is not signature:
            mistakes.add(
                signature.text.error(
                    f"'{signature.full_name}' is also declared on line {first.text.locate().line}; "
                    f"an overload needs its own name, as in '{signature.name}.other'"
                )
            )


def check_aliases(entries: Sequence[Entry], mistakes: Mistakes) -> None:
    names = {entry.signature.name: entry.signature.text for entry in reversed(entries)}
    for alias in (alias for entry in entries for alias in entry.aliases):
        if (taken := names.setdefault(alias.value, alias)) is not alias:
            message = f"'{alias.value}' already names an op, on line {taken.locate().line}"
            mistakes.add(alias.error(message))


def sound_nodes(source: Source, mistakes: Mistakes) -> list[Node]:
    """The items of the file's list that are well-formed YAML."""
    root = parse_yaml(source, mistakes)
    wanted = "a list of ops, each starting with '- func:'"
    nodes = root and mistakes.attempt(lambda: root.items(wanted))
    if not nodes and not mistakes.failed:
        mistakes.add(Location(source, 0).error(f"expected {wanted}, but the file has none"))
    return nodes or []


def entry_of(fields: Fields) -> Entry:
    """Notes each mistake and leaves its key out; or raises, if the entry cannot do without it."""
    get, attempt, kind = fields.get, fields.mistakes.attempt, fields.kind
    sources = attempt(lambda: _sources(fields))
    aliases = attempt(lambda: gathered(_alias, get(keys.ALIASES) or ()))
    signature = fields.required(keys.FUNC)
    parameters = read_parameters(signature, fields.mistakes)
    names = [p.name for p in parameters]
    tensors = [p.name for p in parameters if p.type is ParameterType.TENSOR]

    samples = attempt(lambda: values_of(get(keys.SAMPLES), "argument", names))
    derivatives = attempt(lambda: _derivatives(fields, tensors))
    permutations = attempt(lambda: _permutations(fields, parameters))
    per_row = attempt(lambda: _per_row(fields, tensors))
    if kind is None:
        raise SchemaError()
    typing, results = read_results(kind, fields, signature, parameters)
    if permutations is None or per_row is None:
        raise SchemaError()

    doc, reference, peer = get(keys.DOC), get(keys.REFERENCE), get(keys.PEER)
    return Entry(
        signature=signature,
        parameters=parameters,
        results=results,
        kind=kind,
        body=_body(get(keys.BODIES[kind]), names) if kind in keys.BODIES else None,
        variables=typing.variables,
        tensor_dtypes=typing.tensors,
        followers=typing.followers,
        permutations=permutations,
        requirements=get(keys.REQUIRE) or (),
        views=tuple((view.key, view.value) for view in (get(keys.VIEWS) or {}).values()),
        over=get(keys.OVER),
        dims=get(keys.DIMS),
        keepdim=get(keys.KEEPDIM),
        per_row=per_row,
        sources=sources or {},
        workspace=get(keys.WORKSPACE),
        helpers=get(keys.HELPERS) or (),
        doc=doc.value.strip() if doc else "",
        ulp=get(keys.ULP),
        error_scale=get(keys.ERROR_SCALE),
        reference=reference.value if reference else None,
        derivatives=derivatives or {},
        aliases=tuple(aliases or ()),
        samples=samples or {},
        peer=peer.value if peer else None,
    )


def _body(text: Text | None, arguments: list[str]) -> Text | None:
    """A body that is only one of YAML's flags means Python's."""
    if text and (word := text.value.strip()).lower() in ("true", "false") and word not in arguments:
        return replace(text, value=word.title())
    return text


def _alias(name: Text) -> Text:
    check_op_name(name.value, name)
    return name


def _sources(fields: Fields) -> dict[str, Source]:
    files = fields.get(keys.DISPATCH)
    if files is None:
        return {}
    if not files:
        raise fields.place(keys.DISPATCH).error("expected a file for cpu, for cuda or for both")
    sources = gathered(
        lambda name: Source.named_at(name.source.path.parent / name.value, name.locate()),
        (field.value for field in files.values()),
    )
    return dict(zip(files, sources, strict=True))


def _permutations(fields: Fields, parameters: Sequence[Parameter]) -> tuple[Permutation, ...]:
    lists = {p.name: p for p in parameters if p.type is ParameterType.INTS and not p.optional}
    declared = values_of(fields.get(keys.PERMUTATION), "int[] argument", lists)
    return tuple(Permutation(lists[name], *options) for name, options in declared.items())


def _per_row(fields: Fields, tensors: list[str]) -> frozenset[str]:
    names = fields.get(keys.PER_ROW) or ()
    check_names(names, "tensor argument", tensors)
    return frozenset(name.value for name in names)


def _derivatives(fields: Fields, tensors: list[str]) -> dict[str, Text]:
    given = fields.get(keys.DERIVATIVE)
    if not isinstance(given, Text):
        return values_of(given, "tensor argument", tensors)
    if len(tensors) != 1:
        raise given.error(
            "expected a derivative for each tensor argument that needs one, by its name"
        )
    return {tensors[0]: given}
