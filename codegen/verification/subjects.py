"""A schema's ops as things to examine: each one's entry, its typed form and its built code."""

from __future__ import annotations

import fnmatch
import importlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

import opsmith
from opsmith.library import Library
from opsmith.snapshot import BUILT_IN_SCHEMA

from ..build.cache import build_ops
from ..diagnostics import unknown
from ..dtypes import FLOAT64, Kind
from ..ir.nodes import Block, Function
from ..ir.op import Kernel, Op
from ..language.element_bodies import ElementBodies
from ..language.entries import compile_entry
from ..language.functions import Compiler
from ..language.library import compile_schema
from ..language.plans import read_rules
from ..language.samples import Domain, read_samples
from ..language.syntax import Snippet
from ..passes.reductions import lift_reductions, row_elements
from ..schema.model import Entry, OpKind
from ..schema.reader import read_entries
from . import references
from .floats import Array, is_floating, widen
from .references import Arguments


class UnknownOp(LookupError):
    """A name or pattern matches none of a schema's ops."""


class Schema:
    def __init__(self, path: Path = BUILT_IN_SCHEMA) -> None:
        self.path = path
        self.is_built_in = self.is_the_built_in(path)
        self.compiler = Compiler()
        self.subjects = {e.signature.full_name: Subject(self, e) for e in read_entries(path)}

    @staticmethod
    def is_the_built_in(path: Path) -> bool:
        return path.samefile(BUILT_IN_SCHEMA)

    @cached_property
    def library(self) -> Library:
        """The built-in schema's is the installed one, which would take minutes to build again."""
        if not self.is_built_in:
            return opsmith.load(self.path)
        library: Library = importlib.import_module("opsmith.ops")._library
        return library

    def chosen(self, patterns: Sequence[str]) -> list[Subject]:
        """Those whose name, with or without its overload, matches. With no pattern, all."""

        def matches(subject: Subject, pattern: str) -> bool:
            return bool(fnmatch.filter([subject.name, *subject.names], pattern))

        every = self.subjects.values()
        for pattern in patterns:
            if not any(matches(subject, pattern) for subject in every):
                raise UnknownOp(unknown("op", pattern, self.subjects))
        return [s for s in every if not patterns or any(matches(s, p) for p in patterns)]

    def named(self, name: str) -> list[Subject]:
        """The overloads of the op that has this name or alias."""
        return [s for s in self.subjects.values() if name in s.names]


built_in_schema = cache(Schema)


@dataclass(frozen=True, eq=False)
class Subject:
    schema: Schema
    entry: Entry

    @property
    def name(self) -> str:
        return self.entry.signature.full_name

    @property
    def names(self) -> list[str]:
        return [self.entry.signature.name, *(alias.value for alias in self.entry.aliases)]

    @property
    def is_elementwise(self) -> bool:
        """Whether each element of a result comes from the inputs' elements at its own place."""
        return self.entry.kind is OpKind.POINTWISE and not self.entry.views

    @cached_property
    def op(self) -> Op:
        if self.entry.kind is OpKind.COMPOSE:
            (op,) = compile_schema(self.schema.path, lambda e: e.signature.full_name == self.name)
            return op
        return compile_entry(self.entry, self.schema.compiler)

    @cached_property
    def domains(self) -> dict[str, Domain]:
        return read_samples(self.entry)

    @cached_property
    def function(self) -> references.Function:
        return overload_in(self.schema.library, self.entry)

    @cached_property
    def reference(self) -> references.Function | None:
        name = self.entry.reference
        return references.named_function(self.entry, name) if name else None

    def __call__(self, arguments: Arguments, **more: object) -> Any:
        return references.call(self.function, self.entry, arguments, **more)

    def error_scales(self, arguments: Arguments) -> list[Array]:
        """For each result, the size that errors count against where it exceeds the result's."""
        wide = {
            name: widen(v) if isinstance(v, np.ndarray) and is_floating(v.dtype) else v
            for name, v in arguments.items()
        }
        if chooser := self.entry.variables[0].parameter:
            wide[chooser.name] = FLOAT64.name
        scale = self._scale_function
        try:
            return [np.fmax(x, 0) for x in _results_of(scale, self.entry, wide)]
        except IndexError:  # Such as the maximum of an empty row.
            return [np.zeros(x.shape) for x in _results_of(self.function, self.entry, wide)]

    @cached_property
    def _scale_function(self) -> references.Function:
        built = build_ops(
            (self.schema.path.resolve(), self.name), [_scale_op(self.entry)], [opsmith.cpu_isa()]
        )
        return overload_in(Library("error_scale", built, self.schema.path), self.entry)


def overload_in(library: Library, entry: Entry) -> references.Function:
    function: references.Function = getattr(
        getattr(library, entry.signature.name), entry.signature.overload or "default"
    )
    return function


def _results_of(function: references.Function, entry: Entry, arguments: Arguments) -> list[Array]:
    """One array for each of the entry's results. It is copies that the op mutates."""
    given = dict(arguments)
    for parameter in entry.parameters:
        if parameter.mutated and given.get(parameter.name) is not None:
            given[parameter.name] = given[parameter.name].copy()
    returned = references.call(function, entry, given)
    return [*map(np.asarray, as_list_of_results(entry, returned, given))]


def as_list_of_results(entry: Entry, returned: Any, arguments: Arguments) -> list[Any]:
    """What a call returned, and then the arguments that it only mutates."""
    found = [] if returned is None else [*returned] if isinstance(returned, tuple) else [returned]
    return found + [arguments[r.name] for r in entry.results[len(found) :] if r.mutates]


def _scale_op(entry: Entry) -> Op:
    """The entry's op in float64, but that every result holds its `error_scale`."""
    assert entry.body and entry.error_scale
    first, *others = entry.variables
    if any(dtype.kind is Kind.FLOAT for dtype in first.dtypes):
        first = replace(first, dtypes=(FLOAT64,), integers=None)
    results = tuple(r if r.mutates else replace(r, dtype=FLOAT64) for r in entry.results)
    typed = replace(entry, variables=(first, *others), error_scale=None)
    bodies = ElementBodies(typed, entry.body, read_rules(typed), Compiler())
    # The body says which results have one element for each row.
    op, variants = bodies.op(), []
    for choice in bodies.choices:
        snippet = Snippet.parse(entry.error_scale)
        scale = bodies.typed(choice, snippet, partial(bodies.function, snippet))
        if bodies.rowwise:
            scale = lift_reductions(scale, row_elements(scale, bodies.read))
        repeated = Block(scale.body.statements, scale.body.yields * len(bodies.written))
        variants.append(Kernel(choice, Function(scale.parameters, repeated)))
    operands = tuple(
        replace(operand, dtype=results[operand.source].dtype) if operand.role.writes else operand
        for operand in bodies.operands
    )
    return Op(replace(typed, results=results), op.rules, operands, tuple(variants))
