"""The derived ops of an indexed op or a factory. Loads become updates, and stores become loads."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

from ..dtypes import BOOL, Kind
from ..ir import primitives
from ..ir.builder import Builder, constant
from ..ir.nodes import Apply, Block, Function, Update, Value, applications
from ..ir.op import Op, Operand
from ..ir.primitives import LOAD, STORE, UPDATE
from ..ir.routes import differentiable_results, differentiable_tensors, read_parameter, start_of
from ..language.arithmetic import Arithmetic
from ..limits import MAX_DERIVED_WRITES, Overrun
from ..passes.rewriter import Rewriter
from ..passes.simplify import simplify
from ..schema.parameters import Parameter
from .activity import Activity
from .forward import Forward
from .overwrites import AccessOrder
from .reverse import Reverse
from .scaffold import Scaffold, no_derivative
from .sources import accessed, retargeted
from .terms import Term, Terms


def _is_floating(write: Apply) -> bool:
    return write.operands[0].type.kind is Kind.FLOAT


def _aimed(access: Apply, operand: Operand) -> Hashable:
    assert isinstance(access.detail, tuple)
    return operand, *access.detail[1:]


def _load(build: Builder, like: Apply, operand: Operand, subscripts: Sequence[Value]) -> Value:
    assert isinstance(like.detail, tuple)
    dtype = like.detail[1]
    return build.apply(LOAD, *subscripts, type=dtype.compute, detail=(operand, dtype))


class IndexedOps:
    def __init__(self, source: Op) -> None:
        self.source, self.entry = source, source.entry
        self.functions = [kernel.function for kernel in source.variants]
        self.orders = list(map(AccessOrder, self.functions))
        if any(len(order.writes) > MAX_DERIVED_WRITES for order in self.orders):
            # Those that may meet are each compared with the others.
            raise Overrun(f"its body has over {MAX_DERIVED_WRITES} stores and updates")
        self.activities = [
            Activity(o.function, (s.operands[0] for s in o.writes if _is_floating(s)), accessed)
            for o in self.orders
        ]
        self.written = list(dict.fromkeys(accessed(s) for o in self.orders for s in o.writes))
        loads = (load for f in self.functions for load in applications(f.body, LOAD))
        self.loaded = list(dict.fromkeys(map(accessed, loads)))
        self.results = differentiable_results(self.entry)

    def _refusal(self, parameter: Parameter, operands: Sequence[Operand]) -> str | None:
        reasons = (
            *map(AccessOrder.obstacle, self.orders),
            *(a.obstacle(operands) for a in self.activities),
        )
        reason = next(filter(None, reasons), None)
        return reason and no_derivative(self.entry, parameter, reason)

    def _parameter(self, loaded: Operand) -> Parameter:
        index = read_parameter(self.source, loaded)
        assert index is not None
        return self.entry.parameters[index]

    def _op(
        self,
        scaffold: Scaffold,
        functions: Iterable[Function],
        same_size: Mapping[Operand, Operand],
        **notes: object,
    ) -> Op:
        """`same_size` gives new operands by the op's own, which they can stand in for."""

        def target(access: Apply, operand: Hashable) -> Operand | None:
            assert isinstance(operand, Operand)
            if access.primitive is primitives.SIZE and operand in same_size:
                return same_size[operand]
            if access.primitive in (STORE, UPDATE):
                return operand
            is_there = not operand.role.writes or self.entry.results[operand.source].mutates
            return scaffold.reading(operand) if is_there else None

        kernels = [
            replace(kernel, function=simplify(retargeted(function, target)))
            for kernel, function in zip(self.source.variants, functions, strict=True)
        ]
        return scaffold.op((), kernels, **notes)

    def vjp(self, step: str, loaded: Operand) -> Op:
        """What one way of loading from a tensor adds to its gradient."""
        if refusal := self._refusal(self._parameter(loaded), [loaded]):
            raise NotImplementedError(refusal)
        scaffold = Scaffold(self.source, step)
        given = {result: scaffold.cotangent(result, optional=False) for result in self.results}
        cotangents = {
            o: scaffold.reading(o, given[o.source]) for o in self.written if o.source in given
        }
        gradient = scaffold.writing(loaded, scaffold.gradient(self._parameter(loaded), []))

        def pulled(order: AccessOrder, activity: Activity) -> Function:
            class Puller(Reverse):
                def read(self, old: Apply, term: Term, is_share: bool) -> None:
                    assert isinstance(old.detail, tuple)
                    value = terms.total(term, term.value.type)
                    detail = (gradient, old.detail[1], Update.ADD)
                    terms.effect(UPDATE, value, *self.primal.values(old.operands), detail=detail)

                def write(self, old: Apply) -> None:
                    value, subscripts = old.operands[0], self.primal.values(old.operands[1:])
                    if value in self.active:
                        term = Term(_load(terms, old, cotangents[accessed(old)], subscripts))
                        is_lost = order.is_overwritten(old, self.primal)
                        self.add(value, terms.restricted(term, is_lost, False))

            terms = Terms()
            Puller(terms, activity.between([loaded])).run(order.function.body)
            return Function((), terms.block)

        functions = map(pulled, self.orders, self.activities)
        same_size = cotangents | {loaded: gradient}
        return self._op(scaffold, functions, same_size, cotangents=tuple(self.results), refusals={})

    def kept(self, result: int) -> Op:
        if reason := next(filter(None, map(AccessOrder.obstacle, self.orders)), None):
            raise NotImplementedError(no_derivative(self.entry, None, reason))
        scaffold = Scaffold(self.source, f"kept{result}")
        cleared = scaffold.like_result(result, "kept", scaffold.cotangent(result, optional=False))
        outputs = {o: scaffold.writing(o, cleared) for o in self.written if o.source == result}

        class Clearer(Rewriter):
            def apply(self, old: Apply, operands: tuple[Value, ...]) -> Sequence[Value]:
                if old.primitive is STORE and accessed(old) in outputs:
                    old = replace(old, detail=_aimed(old, outputs[accessed(old)]))
                    return super().apply(old, (constant(operands[0].type, 0), *operands[1:]))
                return super().apply(old, operands) if old.results else ()

        functions = (Function((), Clearer().nested(f.body)) for f in self.functions)
        return self._op(scaffold, functions, outputs)

    def winners(self, contested: Sequence[int]) -> Op:
        """Takes the contested results too, and gives the floating ones and then the counts."""
        scaffold, entry = Scaffold(self.source, "winners"), self.entry
        best, sums, counts = {}, {}, {}
        for k in self.results:
            result, start = entry.results[k], start_of(self.source, k)
            if k in contested:
                best[k], start = scaffold.tensor(f"best_{result.name}", result.dtype, False), None
            kept = None if start is None else entry.parameters[start]
            sums[k] = scaffold.like_result(k, f"new_{result.name}", kept)
        for k in contested:
            counts[k] = scaffold.like_result(k, f"ties_{entry.results[k].name}", None)
        outputs = {o: scaffold.writing(o, sums[o.source]) for o in self.written if o.source in sums}

        class Counter(Rewriter):
            def apply(self, old: Apply, operands: tuple[Value, ...]) -> Sequence[Value]:
                if old.primitive not in (STORE, UPDATE):
                    return super().apply(old, operands)
                if (place := accessed(old)).source in best:
                    self.count(old, place, *operands)
                elif place in outputs:
                    super().apply(replace(old, detail=_aimed(old, outputs[place])), operands)
                return ()

            def count(self, old: Apply, place: Operand, value: Value, *subscripts: Value) -> None:
                assert isinstance(old.detail, tuple)
                build, dtype = self.builder, old.detail[1]
                extreme = _load(build, old, scaffold.reading(place, best[place.source]), subscripts)
                stored = Arithmetic(build, None).cast(value, dtype)
                is_nan = build.apply(primitives.NOT_EQUAL, value, value)
                wins = build.apply(
                    primitives.OR, build.apply(primitives.EQUAL, stored, extreme), is_nan
                )
                counter = scaffold.writing(place, counts[place.source])
                for operand, term in ((outputs[place], value), (counter, constant(value.type, 1))):
                    share = build.apply(primitives.SELECT, wins, term, constant(value.type, 0))
                    build.effect(UPDATE, share, *subscripts, detail=(operand, dtype, Update.ADD))

        if reason := next(filter(None, map(AccessOrder.read_obstacle, self.orders)), None):
            raise NotImplementedError(no_derivative(entry, None, reason))
        functions = (Function((), Counter().nested(f.body)) for f in self.functions)
        return self._op(scaffold, functions, outputs, results=tuple(sums))

    def jvp(self) -> Op:
        scaffold, entry = Scaffold(self.source, "jvp"), self.entry
        tensors = [p for p in differentiable_tensors(entry) if p.name not in entry.derivatives]
        loads = {p: [o for o in self.loaded if self._parameter(o) == p] for p in tensors}
        refusals = {p.index: why for p in tensors if (why := self._refusal(p, loads[p]))}
        if len(refusals) == len(tensors):
            raise NotImplementedError(next(iter(refusals.values())))
        given = {p.index: scaffold.tangent(p, loads[p]) for p in tensors if p.index not in refusals}
        starts = {
            k: t for k in self.results for p, t in given.items() if p == start_of(self.source, k)
        }
        tangents = {
            operand: scaffold.reading(operand, given[p.index])
            for p in tensors
            for operand in loads[p]
            if p.index in given
        }
        results = {
            k: scaffold.like_result(k, f"tangent_{entry.results[k].name}", starts.get(k))
            for k in self.results
        }
        outputs = {
            o: scaffold.writing(o, results[o.source]) for o in self.written if o.source in results
        }

        class Pusher(Forward):
            def read(self, old: Apply, subscripts: tuple[Value, ...]) -> Term:
                operand, terms = tangents[accessed(old)], self.terms
                if not scaffold.parameters[operand.source].optional:
                    return Term(_load(terms, old, operand, subscripts))
                is_given = terms.apply(primitives.IS_GIVEN, type=BOOL, detail=operand.source)
                with terms.inside() as present:
                    present.yields = (_load(terms, old, operand, subscripts),)
                absent = Block([], (constant(old.results[0].type, 0),))
                (value,) = terms.branch(is_given, present, absent)
                return Term(value, ((is_given, True),), is_masked=True)

            def apply(self, old: Apply, operands: tuple[Value, ...]) -> Sequence[Value]:
                if old.primitive not in (STORE, UPDATE):
                    return super().apply(old, operands)
                term = self.tangents.get(old.operands[0])
                if accessed(old) in outputs and (term or old.primitive is STORE):
                    value = self.terms.total(term, operands[0].type)
                    detail = _aimed(old, outputs[accessed(old)])
                    self.terms.effect(old.primitive, value, *operands[1:], detail=detail)
                return ()

        functions = (
            Function((), Pusher(Terms(), activity.between(tangents)).nested(function.body))
            for function, activity in zip(self.functions, self.activities, strict=True)
        )
        notes = {"tangents": tuple(given), "results": tuple(results), "refusals": refusals}
        return self._op(scaffold, functions, outputs, **notes)
