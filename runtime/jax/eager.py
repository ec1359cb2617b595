"""A short cut for an eager call like an earlier one: straight into a compiled program.

A large kernel leaves the caches cold, and each line of Python before the next is then slow.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from opsmith._core import Op
from opsmith.cuda import is_deterministic
from opsmith.jax import calling
from opsmith.jax.host import WeaklyTyped
from opsmith.jax.site import spread
from opsmith.overloads import choose

_SPELLED = frozenset({bool, int, float, str, tuple, list, type(None)})
# The types of the arrays with data that have been met, since `isinstance` is slow on them.
_CONCRETE: set[type] = set()
_PLACING = frozenset({"out", "like", "device"})


class _Shortcut:
    """For calls that differ only in their arrays."""

    def __init__(self) -> None:
        self.program: Any = None
        self.is_open = True
        self.waits = False

    def prepare(self, op: Op, count: int, names: Sequence[str], values: Sequence[Any]) -> None:
        places = [k for k, value in enumerate(values) if isinstance(value, jax.Array)]
        fixed = [tuple(v) if type(v) is list else v for v in spread(values, places, places)]

        def traced(*arrays: Any) -> Any:
            given = spread(fixed, places, arrays)
            args, kwargs = given[:count], dict(zip(names, given[count:], strict=True))
            overload, *_ = choose(op, args, kwargs, WeaklyTyped())
            # The long way waits only for those of a composed op's kernels that check their data.
            self.is_open &= overload.kind != "compose"
            self.waits |= overload.kind == "compose" or overload.description.checks_data
            return calling.call(op, args, kwargs)

        traced.__name__ = op.__name__
        self.program = jax.jit(traced)


@functools.lru_cache(4096)
def _shortcut(op: Op, *spellings: object) -> _Shortcut:
    return _Shortcut()


def call(op: Op, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    values, arrays = (*args, *kwargs.values()), []
    spellings: list[object] = []
    for value in values:
        if type(value) in _CONCRETE:
            spellings.append(None)
            arrays.append(value)
        elif type(value) in _SPELLED:
            spellings.append(repr(value))
        elif isinstance(value, jax.Array) and not isinstance(value, jax.core.Tracer):
            _CONCRETE.add(type(value))
            return call(op, args, kwargs)
        elif isinstance(value, type | np.dtype):
            spellings.append((type(value), value))
        else:
            return calling.call(op, args, kwargs)
    if not (arrays and _PLACING.isdisjoint(kwargs)):
        return calling.call(op, args, kwargs)
    shortcut = _shortcut(op, is_deterministic(), tuple(kwargs), *spellings)
    if shortcut.is_open:
        if not shortcut.program:
            shortcut.prepare(op, len(args), tuple(kwargs), values)
        try:
            results = shortcut.program(*arrays)
            if shortcut.waits:
                first = results[0] if type(results) is tuple else results
                if not isinstance(first, jax.core.Tracer):
                    first.block_until_ready()
            return results
        except Exception:
            pass  # The long way raises the right error, or reads a size from the data.
    results = calling.call(op, args, kwargs)
    shortcut.is_open = False
    return results
