"""PyTorch's and `math`'s ways to name a function, which bodies, rules and composed ops all take."""

from __future__ import annotations

import ast
from collections.abc import Container, Sequence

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
    ("torch", "range"): "write 'range', which stops before its end",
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
    module = ast.unparse(node.value) if starts_with_module(node, taken) else None
    if module and module not in _MODULES:
        raise Misuse(f"'{module}' cannot be used here; write '{node.attr}' alone")
    if instead := _FALSE_FRIENDS.get((MATH if module == MATH else "torch", node.attr)):
        raise _other_meaning(node.attr, instead)
    return module


def _other_meaning(name: str, instead: str) -> Misuse:
    return Misuse(f"'{name}' would have another meaning here; {instead}")


def plain_call(call: ast.Call, taken: Container[str]) -> tuple[str, list[ast.expr]]:
    """The name and the positional arguments of `torch.f(x, y)` or of `x.f(y)`: f, and x and y."""
    assert isinstance(call.func, ast.Attribute)
    name, module = call.func.attr, module_of(call.func, taken)
    if instead := _for_false_arguments(name, call):
        raise _other_meaning(name, instead)
    if module:
        return name, call.args
    place = int(name in _OBJECT_SECOND)
    return name, [*call.args[:place], call.func.value, *call.args[place:]]


def _for_false_arguments(name: str, call: ast.Call) -> str | None:
    """What to write where it is an argument that the built-in function would read otherwise."""
    match name, [*call.args, *(keyword.value for keyword in call.keywords)]:
        case "elu", _ if call.args[2:]:
            return "leave out 'inplace'"
        case "to", [ast.Name(id="float")]:
            return "write torch.float64"
        case _, [ast.Starred(), *_] if name in _OBJECT_SECOND:
            return "write out its arguments"
    return None


def check_suits_halves(
    name: str, nodes: Sequence[ast.expr], keywords: Sequence[ast.keyword]
) -> None:
    """PyTorch's goes by its tensor's dtype, but a half type's elements are float32 values here."""
    bounds = len(nodes[2:]) + sum(keyword.arg in ("posinf", "neginf") for keyword in keywords)
    if name == "nan_to_num" and bounds < 2:
        raise Misuse("this would give float32's limits; pass posinf and neginf, from finfo(T)")
    if name == "nextafter":
        raise Misuse("this would take float32's step; write nextafter(x, y, T)")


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
