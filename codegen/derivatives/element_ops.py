"""The derived ops of a pointwise or rowwise op. One kernel gives every gradient."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..dtypes import Kind
from ..ir import primitives
from ..ir.builder import constant
from ..ir.nodes import Block, Function, Loop, Value, Var, applications, walk
from ..ir.op import Kernel, Op, Operand, resolved_dtypes
from ..ir.routes import differentiable_results, differentiable_tensors, routes_of
from ..language.functions import Compiler
from ..passes.dead_code import dependencies
from ..passes.rewriter import fresh
from ..passes.simplify import simplify
from ..passes.steering import operand_of
from ..schema.model import OpKind
from ..schema.parameters import Parameter
from .element_functions import ElementFunction, Frame, Scatter
from .row_scatter import with_shares_collected
from .scaffold import Scaffold, no_derivative
from .sources import accessed, retargeted
from .stated import Stated, says_none
from .terms import Term


class ElementOps:
    def __init__(self, source: Op, compiler: Compiler) -> None:
        self.source, entry = source, source.entry
        self.inputs, self.outputs = source.inputs, source.outputs
        self.functions = {
            kernel: ElementFunction(kernel.function, self.inputs, self.outputs)
            for kernel in source.variants
        }
        self.stated = Stated(source, compiler) if entry.derivatives else None
        self.stated_tensors = list(self.stated.snippets) if self.stated else []
        reasons = {p: self._obstacle(p) for p in differentiable_tensors(entry)}
        self.refusals = {p.index: no_derivative(entry, p, why) for p, why in reasons.items() if why}
        self.tensors = [parameter for parameter, why in reasons.items() if not why]
        self.derived_slots = self._slots(p for p in self.tensors if p not in self.stated_tensors)
        self.stated_slots = self._slots(self.stated_tensors)

    def _slots(self, tensors: Iterable[Parameter]) -> list[int]:
        return [k for p in tensors for k, o in enumerate(self.inputs) if o.source == p.index]

    def _obstacle(self, parameter: Parameter) -> str | None:
        if text := self.source.entry.derivatives.get(parameter.name):
            return "its schema says so" if says_none(text) else None
        slots = self._slots([parameter])
        return next(filter(None, (f.obstacle(slots) for f in self.functions.values())), None)

    def _scaffold(self, step: str) -> Scaffold:
        if not self.tensors:
            raise NotImplementedError(next(iter(self.refusals.values())))
        return Scaffold(self.source, step)

    def _frame(self, kernel: Kernel, added: Sequence[Operand]) -> Frame:
        entry, dtypes = self.source.entry, resolved_dtypes(kernel.variables)
        inputs = [*self.inputs, *added]
        parameters = [Var(dtypes[operand.dtype].compute, operand.name) for operand in inputs]
        place = entry.signature.text.locate() if entry.kind is OpKind.ROWWISE else None
        return Frame(inputs, parameters, place)

    def _op(
        self,
        scaffold: Scaffold,
        added: Sequence[Operand],
        functions: Iterable[Function],
        **notes: object,
    ) -> Op:
        kernels = [
            replace(
                kernel,
                function=retargeted(function, lambda access, _: scaffold.reading(accessed(access))),
            )
            for kernel, function in zip(self.source.variants, functions, strict=True)
        ]
        operands = [*map(scaffold.reading, self.inputs), *added]
        return scaffold.op(operands, kernels, refusals=self.refusals, **notes)

    def vjp(self) -> Op:
        scaffold, results = self._scaffold("vjp"), differentiable_results(self.source.entry)
        viewed = {operand.source for operand in self.outputs if operand.view}
        given = {k: scaffold.cotangent(k, len(results) > 1 and k not in viewed) for k in results}
        seeded = [k for k, operand in enumerate(self.outputs) if operand.source in given]
        cotangents = [
            scaffold.reading(self.outputs[k], given[self.outputs[k].source]) for k in seeded
        ]
        gradients = []
        for parameter in self.tensors:
            views = [self.inputs[slot] for slot in self._slots([parameter])]
            result = scaffold.gradient(parameter, views)
            gradients += [scaffold.writing(operand, result) for operand in views]

        def pulled(kernel: Kernel) -> Function:
            frame, count = self._frame(kernel, cotangents), len(self.inputs)
            seeds = {
                slot: frame.term(k, given[self.outputs[slot].source].optional)
                for k, slot in enumerate(seeded, count)
            }
            return self._pulled(kernel, frame, seeds)

        functions = map(pulled, self.source.variants)
        return self._op(scaffold, [*cotangents, *gradients], functions, cotangents=tuple(results))

    def _pulled(self, kernel: Kernel, frame: Frame, seeds: dict[int, Term]) -> Function:
        terms, scatter, arguments = frame.terms, Scatter(), frame.parameters[: len(self.inputs)]
        found = self.functions[kernel].pull(frame, arguments, seeds, self.derived_slots, scatter)
        values = {slot: terms.total(term, arguments[slot].type) for slot, term in found.items()}
        if self.stated_tensors:
            cotangents = [
                terms.total(seeds.get(slot), value.type)
                for slot, value in enumerate(kernel.function.body.yields)
            ]
            stated = terms.call(self._stated(kernel), *arguments, *cotangents, *frame.position)
            values |= zip(self.stated_slots, stated, strict=True)
        slots = self._slots(self.tensors)
        yields = [values[slot] for slot in slots]
        if not scatter.shares:
            return simplify(frame.function(yields))
        shares = [terms.total(term, term.value.type) for term in scatter.shares.values()]
        function = frame.function([*yields, *shares], scatter.target)
        owners = [slots.index(slot) for slot in scatter.shares]
        return with_shares_collected(
            function, frame.inputs, resolved_dtypes(kernel.variables), owners
        )

    def _stated(self, kernel: Kernel) -> Function:
        assert self.stated
        return self.stated.function(kernel)

    def jvp(self) -> Op:
        scaffold, entry = self._scaffold("jvp"), self.source.entry
        given = {p.index: scaffold.tangent(p, self.inputs) for p in self.tensors}
        slots = self._slots(self.tensors)
        tangents = [scaffold.reading(self.inputs[k], given[self.inputs[k].source]) for k in slots]
        starts = {result: given.get(start) for result, start, _ in routes_of(self.source).starts}
        results = {
            k: scaffold.like_result(k, f"tangent_{entry.results[k].name}", starts.get(k))
            for k in differentiable_results(entry)
        }
        outputs = [
            scaffold.writing(o, results[o.source]) for o in self.outputs if o.source in results
        ]

        def pushed(kernel: Kernel) -> Function:
            frame = self._frame(kernel, tangents)
            seeds = {
                slot: (frame.term(k, given[self.inputs[slot].source].optional), frame.inputs[k])
                for k, slot in enumerate(slots, len(self.inputs))
                if frame.parameters[k].type.kind is Kind.FLOAT
            }
            found = self._pushed(kernel, frame, seeds)
            values = zip(self.outputs, found, kernel.function.body.yields, strict=True)
            yields = [
                frame.terms.total(t, like.type) for o, t, like in values if o.source in results
            ]
            return simplify(frame.function(yields))

        functions = map(pushed, self.source.variants)
        added = [*tangents, *outputs]
        return self._op(scaffold, added, functions, tangents=tuple(given), results=tuple(results))

    def _pushed(
        self, kernel: Kernel, frame: Frame, seeds: dict[int, tuple[Term, Operand]]
    ) -> list[Term | None]:
        arguments = frame.parameters[: len(self.inputs)]
        derived = {slot: seed for slot, seed in seeds.items() if slot in self.derived_slots}
        found = self.functions[kernel].push(frame, arguments, derived)
        if not self.stated_tensors:
            return found
        # A stated gradient is linear in the cotangents, and its transpose gives the tangents.
        linear = range(len(self.inputs), len(self.inputs) + len(self.outputs))
        gradients = [self.inputs[slot] for slot in self.stated_slots]
        stated = ElementFunction(self._stated(kernel), [*self.inputs, *self.outputs], gradients)
        if reason := stated.obstacle(linear):
            raise NotImplementedError(no_derivative(self.source.entry, None, reason))
        zeros = [constant(value.type, 0) for value in kernel.function.body.yields]
        given = {k: seeds[slot][0] for k, slot in enumerate(self.stated_slots) if slot in seeds}
        transposed = stated.pull(frame, [*arguments, *zeros], given, linear, Scatter())
        return list(map(frame.terms.add, found, transposed.values()))

    def kept(self, result: int) -> Op:
        scaffold = Scaffold(self.source, f"kept{result}")
        cotangent = scaffold.cotangent(result, optional=False)
        cleared = scaffold.like_result(result, "kept", cotangent)
        slots = [k for k, operand in enumerate(self.outputs) if operand.source == result]

        def zeros(function: Function) -> Function:
            yields = tuple(constant(function.body.yields[slot].type, 0) for slot in slots)
            return Function(fresh(function.parameters), Block([], yields))

        outputs = [scaffold.writing(self.outputs[slot], cleared) for slot in slots]
        return self._op(scaffold, outputs, (zeros(k.function) for k in self.source.variants))


def elements_read(op: Op) -> list[set[int]]:
    """By result, the parameters whose elements a finished op reads if only that one is wanted."""
    inputs = [k for k, operand in enumerate(op.operands) if not operand.role.writes]
    read: list[set[int]] = [set() for _ in op.entry.results]
    for function in (kernel.function for kernel in op.kernels):
        body = function.body
        # Checks must not fail, nor loops run on, for want of the real elements.
        always = [s for s in walk(body) if isinstance(s, Loop) or not s.results]
        numbers: dict[Value, int] = dict(zip(function.parameters, inputs, strict=False))
        if op.entry.kind is OpKind.ROWWISE:
            numbers.pop(function.parameters[-1], None)
        numbers |= {s.results[0]: operand_of(s) for s in applications(body, primitives.ROW_ITEM)}
        for output, value in zip(op.outputs, body.yields, strict=True):
            needed = dependencies(body, [value, *always])
            read[output.source] |= {
                op.operands[k].source for v, k in numbers.items() if v in needed
            }
    return read
