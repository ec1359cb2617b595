"""Finds derived ops by name, and lists those that a library is built with."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..collector import collector_paused
from ..ir import primitives
from ..ir.nodes import applications
from ..ir.op import Op
from ..ir.routes import ELEMENT_KINDS, routes_of, steps_of
from ..language.functions import Compiler
from ..limits import MAX_NESTING, Overrun
from ..passes.extent import nesting
from ..passes.steering import operand_of
from ..schema.parameters import MAX_OPERANDS, MAX_PARAMETERS, MAX_RESULTS
from .composed import stated_op
from .element_ops import ElementOps, elements_read
from .indexed_ops import IndexedOps
from .scaffold import no_derivative
from .sources import finished, source_of

_TOO_DEEP = "it would be nested too deeply"


def derive(ops: Sequence[Op], name: str, overload: str) -> Op:
    """Raises NotImplementedError if there is no such derivative."""
    steps, name = steps_of(name)
    full_name = f"{name}.{overload}" if overload else name
    (op,) = (op for op in ops if op.entry.signature.full_name == full_name)
    node = _Node(op, Compiler(marking=True))
    return functools.reduce(_Node.derived, steps, node).op


@collector_paused()
def derived_ops(ops: Sequence[Op], order: int) -> list[Op]:
    """Every derivative that exists, up to this order."""
    compiler = Compiler(marking=True)
    return [derived for op in ops for derived in _Node(op, compiler).descendants(order)]


def check_derivatives(op: Op) -> None:
    """Raises the mistakes in what the op's author has stated of its derivatives."""
    if op.entry.derivatives or op.entry.helpers:
        derived_ops([op], order=1)


class _Node:
    def __init__(self, op: Op, compiler: Compiler, source: Op | None = None) -> None:
        self.op, self.compiler, self._source = op, compiler, source

    def descendants(self, order: int) -> Iterator[Op]:
        routes = routes_of(self.op)
        steps = [
            *(step for steps in routes.kernels.values() for step in steps),
            *routes.stated.values(),
            *(step for _, _, step in routes.starts),
            routes.forward,
        ]
        if routes.contests:
            # It is no derivative itself, but the op's derivatives are made of its own.
            steps, order = [*steps, "winners"], order and order + 1
        for step in dict.fromkeys(filter(None, steps)) if order else ():
            with contextlib.suppress(NotImplementedError):
                node = self.derived(step)
                yield node.op
                yield from node.descendants(order - 1)

    @functools.cached_property
    def _deriver(self) -> ElementOps | IndexedOps:
        source = self._source or source_of(self.op, self.compiler)
        # An op's own fills have been settled by now.
        source = replace(source, rules=self.op.rules)
        is_element = source.entry.kind in ELEMENT_KINDS
        return ElementOps(source, self.compiler) if is_element else IndexedOps(source)

    def derived(self, step: str) -> _Node:
        try:
            return self._derived(step)
        except Overrun as overrun:
            reason = str(overrun)
        except RecursionError:
            reason = _TOO_DEEP
        raise NotImplementedError(no_derivative(self.op.entry, None, reason))

    def _derived(self, step: str) -> _Node:
        kind, digits = re.split(r"(?<=\D)(?=\d*$)", step)
        if kind == "stated":
            return _Node(stated_op(self.op, step, int(digits)), self.compiler)
        deriver = self._deriver
        if kind == "kept":
            source = deriver.kept(int(digits))
        elif kind == "jvp":
            source = deriver.jvp()
        elif isinstance(deriver, ElementOps):
            source = deriver.vjp()
        elif kind == "winners":
            source = deriver.winners([result for result, _ in routes_of(self.op).contests])
        else:
            source = deriver.vjp(step, replace(self.op.operands[int(digits)], steers=False))
        op = finished(source)
        sizes = (op.entry.parameters, op.operands, op.entry.results)
        limits = (MAX_PARAMETERS, MAX_OPERANDS, MAX_RESULTS)
        if any(len(items) > 2 * limit for items, limit in zip(sizes, limits, strict=True)):
            raise Overrun("it would take too many tensors")
        if any(nesting(kernel.function) > MAX_NESTING for kernel in op.kernels):
            raise Overrun(_TOO_DEEP)
        return _Node(replace(op, notes={**op.notes, "reads": _reads(op)}), self.compiler, source)


def _reads(op: Op) -> tuple[tuple[int, ...], ...]:
    """By result, the parameters whose elements it depends on."""
    if op.entry.kind in ELEMENT_KINDS:
        return tuple(tuple(sorted(parameters)) for parameters in elements_read(op))
    loads = (s for k in op.kernels for s in applications(k.function.body, primitives.LOAD))
    loaded = {op.operands[operand_of(load)].source for load in loads}
    return (tuple(sorted(loaded)),) * len(op.entry.results)
