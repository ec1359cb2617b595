"""What the back ends may assume of the places that an indexed op writes to."""

from __future__ import annotations

from dataclasses import replace

from ..ir import primitives
from ..ir.nodes import Function, Update, applications
from ..ir.op import Flag, Op, Operand, Role
from ..ir.rules import Literal, Rules, RuleType, view_steps
from .steering import always_stores, operand_of, steering_operands


def may_share_places(operand: Operand) -> bool:
    """Whether two positions can reach the same element of it."""
    steps = view_steps(operand.view)[0] if operand.view else []
    return not operand.anchored or any(
        step.name in ("along", "laid_along")
        or (step.name == "anchor" and step.operands[2] != Literal(RuleType.INT, 0))
        for step in steps
    )


def with_access_patterns(op: Op) -> Op:
    stores, flags = [operand for operand in op.operands if operand.role.writes], list(op.flags)
    functions = [kernel.function for kernel in op.kernels]
    updates = (s.detail for f in functions for s in applications(f.body, primitives.UPDATE))
    # A gradient broadcasts wherever its argument does.
    if not any(may_share_places(o) or op.entry.results[o.source].gradient_of for o in stores):
        flags.append(Flag.OWNS_STORES)
    elif any(isinstance(detail, tuple) and Update.ADD in detail for detail in updates):
        flags.append(Flag.ACCUMULATES)

    steering = set().union(*map(steering_operands, functions))
    operands = [replace(o, steers=k in steering) for k, o in enumerate(op.operands)]
    if all(o.anchored and not o.steers for o in operands if o.role.writes) and any(
        o.anchored and not o.steers for o in operands if not o.role.writes
    ):
        flags.append(Flag.HAS_LANES)
    rules = _without_needless_fills(op, functions)
    return replace(op, rules=rules, operands=tuple(operands), flags=tuple(flags))


def _without_needless_fills(op: Op, functions: list[Function]) -> Rules:
    """A result needs no zeros if each position overwrites its own element."""
    updates = (s for f in functions for s in applications(f.body, primitives.UPDATE))
    updated, results = set(map(operand_of, updates)), list(op.rules.results)
    for number, operand in enumerate(op.operands):
        is_covered = operand.role is Role.OUTPUT and operand.anchored and not operand.subscripts
        if not is_covered or number in updated or op.entry.results[operand.source].strides:
            continue
        if all(always_stores(function.body, number) for function in functions):
            results[operand.source] = replace(results[operand.source], fill=None)
    return replace(op.rules, results=tuple(results))
