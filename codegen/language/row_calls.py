"""The `dim` and `keepdim` that PyTorch's reductions take, where the op's keys already say both."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from .calls import Surroundings
from .modules import KERNELS, Helper, Provided
from .provided import EXTREMES
from .reductions import REDUCTIONS
from .spellings import dims_named
from .syntax import Misuse, Snippet

_COMPOSITES = KERNELS / "composites.py"
_USUAL = ("dim", "keepdim")
# By function, the names of the positional arguments after the first.
_PARAMETERS = {
    **dict.fromkeys((*REDUCTIONS, "amax", "amin", "logsumexp"), _USUAL),
    **dict.fromkeys(("softmax", "log_softmax"), ("dim",)),
    **dict.fromkeys(("var", "std"), ("dim", "unbiased", "keepdim")),
    "norm": ("p", *_USUAL),
}


def across_row(callee: object) -> str | None:
    """The name of a built-in function that runs across a row."""
    match callee:
        case Provided(name=name) if name in _PARAMETERS:
            return name
        case Helper(node=node, module=module) if module.path == _COMPOSITES:
            return node.name if node.name in _PARAMETERS else None
    return None


def without_dims(
    name: str,
    nodes: Sequence[ast.expr],
    keywords: dict[str, ast.expr],
    surroundings: Surroundings,
    as_pytorch: bool,
) -> tuple[Sequence[ast.expr], dict[str, ast.expr]]:
    """A call's other arguments. As PyTorch spells it, a call with no `dim` runs across them all."""
    if name in EXTREMES:
        if "dim" in keywords or (as_pytorch and _second_is_a_dim(nodes, surroundings)):
            raise Misuse(
                f"with a dim, PyTorch's {name} gives two results; write a{name} or arg{name}"
            )
        if len(nodes) != 1:
            return nodes, keywords
    named = dict(zip(_PARAMETERS[name], nodes[1:], strict=False))
    if len(named) < len(nodes[1:]) or not named.keys().isdisjoint(keywords):
        raise Misuse(f"{name}: too many positional arguments")
    named |= keywords
    named.pop("keepdim", None)
    dim = named.pop("dim", None)
    if (dim or as_pytorch) and surroundings.row_items is not None:
        _check_dims(name, dims_named(dim), surroundings.row_dims)
    if nodes and (dtype := named.pop("dtype", None)):
        cast = ast.Call(ast.Attribute(nodes[0], "to", ast.Load()), [dtype], [])
        return [ast.fix_missing_locations(ast.copy_location(cast, dtype))], named
    return nodes[:1], named


def _second_is_a_dim(nodes: Sequence[ast.expr], surroundings: Surroundings) -> bool:
    dims = dims_named(nodes[1]) if nodes[1:] else ()
    return bool(dims) and (dims == surroundings.row_dims or dims[0].lstrip("-").isdigit())


def _check_dims(name: str, given: tuple[str, ...], own: tuple[str, ...] | None) -> None:
    if own is None:
        raise Misuse(f"a helper cannot name dims; write {name}(x), which runs across the row")
    if given != own:
        raise Misuse(
            f"this runs across {_in_words(given)}, but the op's rows run across {_in_words(own)}; "
            f"write {name}(x) for those, or give the op 'dims: {_as_key(given)}'"
        )


def _as_key(dims: tuple[str, ...]) -> str:
    return dims[0] if len(dims) == 1 else f"({', '.join(dims)})" if dims else "None"


def _in_words(dims: tuple[str, ...]) -> str:
    return f"dim={_as_key(dims)}" if dims else "every dim"


def check_drops_dims(body: Snippet) -> None:
    """For an op with no `keepdim` key, whose result would keep its dims in PyTorch."""
    kept: list[ast.keyword] = []
    for node in (inner for statement in body.statements for inner in ast.walk(statement)):
        match node:
            case ast.Call(ast.Name(id=name) | ast.Attribute(attr=name), _, keywords):
                if "keepdim" in _PARAMETERS.get(name, ()):
                    keepdim = next((word for word in keywords if word.arg == "keepdim"), None)
                    if not keepdim or ast.unparse(keepdim.value) == "False":
                        return
                    kept.append(keepdim)
    if kept:
        message = "this does not set the result's shape; give the op 'keepdim: true', or false"
        raise body.error(kept[0], message)
