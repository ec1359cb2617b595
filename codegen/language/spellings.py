"""PyTorch's and `math`'s ways to name a function, which bodies, rules and composed ops all take."""

from __future__ import annotations

import ast
from collections.abc import Container

from ..dtypes import SCHEMA_DTYPES, DType
from .syntax import IMPORTS, Misuse

MATH = "math"
# NumPy's functions share these names, but not all of their meanings.
_FOREIGN = ("np", "numpy", "jnp", "tl")
_MODULES = (*IMPORTS, IMPORTS["F"], "torch.special")
# The names that need no import, unless an argument or a variable takes one.
_MODULE_NAMES = frozenset((*IMPORTS, *_FOREIGN))

# Each has the name of a built-in function, and another meaning.
_FALSE_FRIENDS = {
    (MATH, "remainder"): "write 'a - b * round(a / b)', or '%'",
    ("torch", "greater"): "write '>'",
}
# Methods whose object is the function's second argument.
_OBJECT_SECOND = ("where", "polygamma")
# What to write for PyTorch's functions that no body has.
_ADVICE = {
    name: advice
    for names, advice in {
        "view reshape flatten unflatten squeeze unsqueeze expand expand_as permute transpose "
        "narrow": "a body sees single elements, and the 'views' key rearranges a tensor",
        "chunk split unbind cat stack": "a view such as 'halves(x)' gives a body a tuple of parts",
        "cumsum cumprod matmul linear einsum conv1d conv2d pad roll flip": (
            "write it as a loop in an 'indexed' body"
        ),
        "gather index_select scatter scatter_add": "index the argument, as in x[k]",
        "arange one_hot": "in a rowwise body 'i' is the element's place, and 'i == k' is one-hot",
        "dropout rand rand_like randn randn_like": "take random numbers as an argument",
    }.items()
    for name in names.split()
}


def starts_with_module(node: ast.expr, taken: Container[str]) -> bool:
    while isinstance(node, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Name) and node.id in _MODULE_NAMES and node.id not in taken


def module_of(node: ast.Attribute, taken: Container[str]) -> str | None:
    """The module that an attribute is read from. None if it is read from a value."""
    if not starts_with_module(node, taken):
        return None
    if (module := ast.unparse(node.value)) not in _MODULES:
        raise Misuse(f"'{module}' cannot be used here; write '{node.attr}' alone")
    return module


def plain_call(call: ast.Call, taken: Container[str]) -> tuple[str, list[ast.expr]]:
    """The name and the positional arguments of `torch.f(x, y)` or of `x.f(y)`: f, and x and y."""
    assert isinstance(call.func, ast.Attribute)
    name, module = call.func.attr, module_of(call.func, taken)
    if instead := _FALSE_FRIENDS.get((MATH if module == MATH else "torch", name)):
        raise Misuse(f"'{name}' would have another meaning here; {instead}")
    if module:
        return name, call.args
    place = int(name in _OBJECT_SECOND)
    return name, [*call.args[:place], call.func.value, *call.args[place:]]


def cast_by(call: ast.Call) -> DType | None:
    """The dtype of `x.float()`, `x.long()` and the like."""
    match call:
        case ast.Call(func=ast.Attribute(attr=name), args=[], keywords=[]):
            return SCHEMA_DTYPES.get(name)
    return None


def advice_for(name: str) -> str:
    """A clause on what to write for a function of PyTorch's that no body has, or nothing."""
    if name in _ADVICE:
        return f"; {_ADVICE[name]}"
    if name.endswith("_") and not name.startswith("_"):
        return f"; nothing changes in place, so write 'x = x.{name[:-1]}(...)'"
    return ""


def dims_named(node: ast.expr | None) -> tuple[str, ...]:
    """A dim, or a list of them, as it is written. None and an empty list both mean all."""
    if node is None or (isinstance(node, ast.Constant) and node.value is None):
        return ()
    return tuple(map(ast.unparse, node.elts if isinstance(node, ast.Tuple | ast.List) else [node]))
