"""The derived op that a `derivative:` key gives as a composition of other ops."""

from __future__ import annotations

import functools
from dataclasses import replace

from ..diagnostics import Source, gathered
from ..ir.op import Op
from ..ir.routes import differentiable_results
from ..language.compose import Ops, compose
from ..language.library import built_in_ops, ops_by_name
from ..language.plans import read_rules
from ..schema.model import Open, OpKind, Result
from ..schema.reader import entry_nodes, read_entry
from .scaffold import Scaffold, no_derivative
from .stated import GRADIENT, says_none


@functools.lru_cache(1)
def _ops_of(schema: Source) -> Ops:
    return ops_by_name(gathered(read_entry, entry_nodes(schema)))


def stated_op(op: Op, step: str, index: int) -> Op:
    """Its body may call any op of the schema, wherever that is declared."""
    parameter, scaffold = op.entry.parameters[index], Scaffold(op, step)
    body, results = op.entry.derivatives[parameter.name], differentiable_results(op.entry)
    if says_none(body):
        raise NotImplementedError(no_derivative(op.entry, parameter, "its schema says so"))
    for result in results:
        name = GRADIENT if len(results) == 1 else f"{GRADIENT}_{op.entry.results[result].name}"
        scaffold.tensor(name, Open.FIRST_VARIABLE, optional=False)
    scaffold.results.append(Result("out", Open.FIRST_VARIABLE))
    entry = replace(
        scaffold.entry(),
        kind=OpKind.COMPOSE,
        body=body,
        variables=(),
        tensor_dtypes={},
        followers=frozenset(),
        permutations=(),
        requirements=(),
        views=(),
        over=None,
        sources={},
        workspace=None,
    )
    callees = _ops_of(body.source)
    composition = compose(entry, body, callees, built_in_ops)
    notes = {"cotangents": tuple(results)}
    return Op(entry, read_rules(entry), composition=composition, notes=notes)
