"""Reads the keys of an entry that are rules: checks, shapes, views and the like."""

from __future__ import annotations

import ast

from ..diagnostics import Mistakes, Text, gathered, listing
from ..ir.rules import (
    REARRANGEMENTS,
    Argument,
    IsGiven,
    PermutationRule,
    Requirement,
    ResultRules,
    ResultTensor,
    Rule,
    Rules,
    RuleType,
    View,
    view_steps,
)
from ..schema.keys import RULED_KINDS
from ..schema.model import Entry, OpKind, Result
from .rules import RuleReader, converted_to, literal, operate

# By function: the operation that takes one part, and the number of parts if it is fixed.
SPLITS = {
    "halves": ("chunk", 2),
    "chunks": ("chunk", None),
    "pairs": ("strand", 2),
    "strands": ("strand", None),
}
_MAX_PARTS = 8


def read_rules(entry: Entry) -> Rules:
    return Mistakes.around(lambda mistakes: salvage_rules(entry, mistakes))


def salvage_rules(entry: Entry, mistakes: Mistakes) -> Rules:
    """Notes each rule that is wrong and leaves it out; but raises for a view, which bodies need."""
    reader, attempt = RuleReader(entry), mistakes.attempt

    def read(text: Text | None, wanted: RuleType) -> Rule | None:
        return attempt(lambda: reader.read(text, wanted)) if text else None

    def result_rules(result: Result) -> ResultRules:
        shape, strides = read(result.shape, RuleType.INTS), read(result.strides, RuleType.INTS)
        return ResultRules(shape, strides, attempt(lambda: _fill(reader, result)))

    permutations = []
    for declared in entry.permutations:
        parameter = declared.parameter
        if length := read(declared.length, RuleType.INT):
            permutations.append(PermutationRule(parameter, length, declared.wrap))
        reader.names[parameter.name] = Argument(RuleType.PERMUTATION, parameter)
    requirements = tuple(
        Requirement(condition, " ".join(text.value.split()))
        for text in entry.requirements
        if (condition := read(text, RuleType.BOOL))
    )
    results = tuple(map(result_rules, entry.results))

    # From here on the results have their shapes.
    shaped = {r.name: ResultTensor(k) for k, r in enumerate(entry.results) if r.shape}
    reader.names |= {name: rule for name, rule in shaped.items() if name not in reader.parameters}
    viewed = [name.value for name, _ in entry.views]
    for result in entry.results:
        if result.shape and entry.kind not in RULED_KINDS and result.name not in viewed:
            message = "result has the shape of the inputs; only one with a view takes a 'shape'"
            mistakes.add(result.shape.error(f"a {entry.kind.value} {message}"))
    return Rules(
        permutations=tuple(permutations),
        requirements=requirements,
        results=results,
        domain=read(entry.over, RuleType.INTS) or _default_domain(entry),
        row_dims=_row_dims(entry, attempt(lambda: _given_dims(reader, entry.dims))),
        keepdim=attempt(lambda: _keepdim(reader, entry)),
        workspace=read(entry.workspace, RuleType.INT),
        views=dict(zip(viewed, gathered(lambda v: _view(reader, *v), entry.views), strict=True)),
    )


def _fill(reader: RuleReader, result: Result) -> Rule | None:
    if result.fill:
        fill = reader.read(result.fill, RuleType.SCALAR, RuleType.TENSOR)
        if fill.type is RuleType.TENSOR and not isinstance(fill, Argument):
            raise result.fill.error("expected a number, or the name of a tensor argument")
        return fill
    if reader.entry.kind is OpKind.INDEXED and not result.mutates:
        # Never hand out memory that the body did not write.
        return converted_to(literal(0), RuleType.SCALAR)
    return None


def _default_domain(entry: Entry) -> Rule | None:
    if entry.kind is not OpKind.INDEXED:
        return None
    first = entry.results[0].mutates
    return operate("shape", Argument(RuleType.TENSOR, first) if first else ResultTensor(0))


def _given_dims(reader: RuleReader, text: Text | None) -> Rule | None:
    if text and text.value.strip() == "None":
        return operate("empty")
    return reader.read(text, RuleType.INTS, RuleType.INT) if text else None


def _row_dims(entry: Entry, given: Rule | None) -> Rule | None:
    if entry.kind is not OpKind.ROWWISE:
        return None
    dims = given or literal(-1)
    listed = operate("single", dims) if dims.type is RuleType.INT else dims
    if isinstance(dims, Argument) and dims.parameter.optional:
        return operate("choose", IsGiven(dims.parameter), listed, operate("empty"))
    return listed


def _keepdim(reader: RuleReader, entry: Entry) -> Rule | None:
    if entry.kind is not OpKind.ROWWISE:
        return None
    # This key holds a flag as often as a rule, so YAML's spelling is good too.
    word = entry.keepdim.value.strip().lower() if entry.keepdim else "false"
    if entry.keepdim and word not in ("true", "false"):
        return reader.read(entry.keepdim, RuleType.BOOL)
    return literal(word == "true")


def _view(reader: RuleReader, name: Text, text: Text) -> View:
    entry = reader.entry
    written = {result.name: result for result in entry.results}.get(name.value)
    if written and not written.mutates and not written.shape:
        raise name.error("a result with a view needs a 'shape', such as that of an input")
    match node := reader.parse(text):
        case ast.Call(func=ast.Name(id=function), args=[whole_node, *rest]) if function in SPLITS:
            operation, count = SPLITS[function]
            match rest:
                case [] if count:
                    pass
                case [ast.Constant(value=int(given))] if not count and 2 <= given <= _MAX_PARTS:
                    count = given
                case _:
                    wanted = "" if count else f", and a number of parts from 2 to {_MAX_PARTS}"
                    raise reader.snippet.error(node, f"{function} takes a tensor{wanted}")
            whole = reader.read_part(whole_node, RuleType.TENSOR)
            parts = tuple(
                operate(operation, whole, literal(count), literal(k)) for k in range(count)
            )
        case _:
            parts = (whole := reader.read(text, RuleType.TENSOR),)

    steps, source = view_steps(whole)
    if not isinstance(source, Argument | ResultTensor) or source.type is not RuleType.TENSOR:
        raise text.error("a view must be made from one tensor")
    if isinstance(source, Argument):
        parameter = source.parameter
        source_name, keeps_name = parameter.name, bool(parameter.mutated)
    else:
        source_name, keeps_name = entry.results[source.index].name, True
    if name.value != source_name:
        if keeps_name:
            raise name.error(f"a view of '{source_name}' is written to, and must keep that name")
        if name.value in reader.parameters or written:
            raise name.error(f"'{name.value}' is the name of another argument or result")
    if written and entry.kind is not OpKind.INDEXED:
        # Such a body writes each element of its views once, so they must cover the result.
        allowed = (*REARRANGEMENTS, *(("narrow", "crop") if written.mutates else ()))
        if any(step.name not in allowed for step in steps):
            raise text.error(
                f"a view that is written to can only be split, or use {listing(allowed)}"
            )
    return View(source, parts)
