"""Questions about sizes that may be symbolic: PyTorch's, JAX's, or not known at all.

Each is put so that PyTorch records a guard only where the answer changes the result.
"""

from __future__ import annotations

import sys
from typing import Any, NoReturn

# An int, a torch.SymInt, a JAX dimension or an Unknown; and what comparing two of them gives.
Size = Any
Condition = Any
Sizes = tuple[Size, ...]


class Undecided(Exception):
    """The rules need more of an Unknown than is known."""


class Unknown:
    """A number or a condition that rules can pass along, but not look into.

    One that comes from data meets every requirement, since the real call checks those. A `free`
    one stands for every size at once, and so meets only the requirements that all sizes do.
    """

    def __init__(self, *, free: bool = False, is_size: bool = False) -> None:
        self.free, self.is_size = free, is_size

    def _derived(self, other: object = None) -> Unknown:
        return Unknown(free=self.free or (isinstance(other, Unknown) and other.free))

    def _refuse(self) -> NoReturn:
        raise Undecided

    def __add__(self, other: object) -> Unknown:
        return self if _is(other, 0) else self._derived(other)

    def __sub__(self, other: object) -> Size:
        return 0 if other is self else self + other

    def __mul__(self, other: object) -> Size:
        return self if _is(other, 1) else 0 if _is(other, 0) else self._derived(other)

    def __eq__(self, other: object) -> Condition:
        return other is self or self._derived(other)

    def __le__(self, other: object) -> Condition:
        return other is self or self._derived(other)

    def __ge__(self, other: object) -> Condition:
        return other is self or (self.is_size and _is(other, 0)) or self._derived(other)

    def __repr__(self) -> str:
        return "?"

    __radd__, __rmul__ = __add__, __mul__
    __rsub__ = __neg__ = __abs__ = __truediv__ = __rtruediv__ = _derived
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __lt__ = __gt__ = _derived
    __and__ = __rand__ = __or__ = __ror__ = __invert__ = _derived
    __bool__ = __index__ = _refuse
    __hash__ = object.__hash__


def _is(value: object, number: int) -> bool:
    return type(value) is int and value == number


def _symbolic_shapes() -> Any:
    """Whatever has made one of PyTorch's symbols has imported this."""
    return sys.modules["torch.fx.experimental.symbolic_shapes"]


def holds(condition: Condition) -> bool:
    """Whether it is true. It counts as false if it depends on data."""
    if isinstance(condition, bool | Unknown):
        return condition is True
    return bool(_symbolic_shapes().guard_or_false(condition))


def is_certain(condition: Condition) -> bool:
    """Whether it is true for every size. Asking costs no guard."""
    if isinstance(condition, bool | Unknown):
        return condition is True
    return bool(_symbolic_shapes().statically_known_true(condition))


def meets(requirement: Condition) -> bool:
    """Whether it is true. If it depends on data, it is left for the real call to check."""
    if isinstance(requirement, bool):
        return requirement
    if isinstance(requirement, Unknown):
        if requirement.free:
            raise Undecided
        return True
    if holds(negation(requirement)):
        return False
    sys.modules["torch"]._check(requirement)
    return True


def negation(condition: Condition) -> Condition:
    if isinstance(condition, bool):
        return not condition
    if isinstance(condition, Unknown):
        return ~condition
    return sys.modules["torch"].sym_not(condition)


def same(first: Sizes, second: Sizes) -> Condition:
    if len(first) != len(second):
        return False
    result: Condition = True
    for a, b in zip(first, second, strict=True):
        equal = a == b
        if equal is False:
            return False
        if equal is not True:
            result = equal if result is True else result & equal
    return result


def greatest(a: Size, b: Size) -> Size:
    return _extreme(a, b, "max")


def least(a: Size, b: Size) -> Size:
    return _extreme(a, b, "min")


def _extreme(a: Size, b: Size, which: str) -> Size:
    if isinstance(a, int | float) and isinstance(b, int | float):
        return b if (b > a if which == "max" else b < a) else a
    if isinstance(a, Unknown) or isinstance(b, Unknown):
        return a if a is b else a < b
    torch = sys.modules.get("torch")
    if not (torch and any(isinstance(value, torch.SymInt | torch.SymFloat) for value in (a, b))):
        return getattr(sys.modules["jax"].core, f"{which}_dim")(a, b)
    if is_certain(a >= b):
        return a if which == "max" else b
    return getattr(torch, f"sym_{which}")(a, b)


def broadcasts_to(shape: Sizes, target: Sizes) -> bool:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(
        is_certain(a == b) or holds(a == 1) or meets(a == b) for a, b in pairs
    )


def broadcast(first: Sizes, second: Sizes) -> Sizes | None:
    ndim, sizes = max(len(first), len(second)), []
    padded = ((1,) * (ndim - len(shape)) + shape for shape in (first, second))
    for a, b in zip(*padded, strict=True):
        if is_certain(b == 1) or is_certain(a == b):
            sizes.append(a)
        elif holds(a == 1):
            sizes.append(b)
        elif holds(b == 1):
            sizes.append(a)
        elif meets(a == b):
            sizes.append(b if isinstance(a, Unknown) else a)
        else:
            return None
    return tuple(sizes)
