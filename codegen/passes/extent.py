"""Measures a function without inlining its calls."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from ..ir.nodes import Call, Function

_nestings: WeakKeyDictionary[Function, int] = WeakKeyDictionary()


def nesting(function: Function) -> int:
    """How deep its branches, loops and calls go, which is how deep the passes recurse."""
    if function not in _nestings:
        level, depth, deepest = function.body.statements, 0, 0
        while level:
            called = (nesting(s.function) + 1 for s in level if isinstance(s, Call))
            deepest = max(deepest, depth + max(called, default=0))
            level = [inner for s in level for block in s.blocks for inner in block.statements]
            depth += 1
        _nestings[function] = deepest
    return _nestings[function]
