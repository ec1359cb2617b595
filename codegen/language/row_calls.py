"""The `dim` and `keepdim` that PyTorch's reductions take, where the op's keys already say both."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from ..dtypes import Kind
from ..ir.nodes import is_from_scalars
from .arithmetic import kind_of
from .calls import Keepdims, Surroundings
from .modules import KERNELS, Helper, Provided
from .provided import EXTREMES
from .reductions import REDUCTIONS
from .spellings import dims_named
from .syntax import Misuse, Snippet, assigned_names
from .values import Weak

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
    call: ast.Call,
    nodes: Sequence[ast.expr],
    keywords: dict[str, ast.expr],
    surroundings: Surroundings,
    as_pytorch: bool,
) -> tuple[Sequence[ast.expr], dict[str, ast.expr]]:
    """A call's other arguments. As PyTorch spells it, a call with no `dim` runs across them all."""
    if name in EXTREMES:
        if "dim" in keywords:
            raise _two_results(name)
        if len(nodes) != 1:
            return nodes, keywords
    named = dict(zip(_PARAMETERS[name], nodes[1:], strict=False))
    if len(named) < len(nodes[1:]) or not named.keys().isdisjoint(keywords):
        raise Misuse(f"{name}: too many positional arguments")
    named |= keywords
    keepdim, dim = named.pop("keepdim", None), named.pop("dim", None)
    surroundings.keepdims[call] = keepdim if keepdim and ast.unparse(keepdim) != "False" else None
    if (dim or as_pytorch) and surroundings.row_items is not None:
        _check_dims(name, dims_named(dim), surroundings.row_dims)
    if nodes and (dtype := named.pop("dtype", None)):
        cast = ast.Call(ast.Attribute(nodes[0], "to", ast.Load()), [dtype], [])
        return [ast.fix_missing_locations(ast.copy_location(cast, dtype))], named
    return nodes[:1], named


def check_reduced(name: str, call: ast.Call, values: Sequence[object], as_pytorch: bool) -> None:
    """`values` are those of the arguments that `without_dims` left."""
    match values:
        case [tuple()] if as_pytorch or call.args[1:] or call.keywords:
            raise Misuse(f"this is a tuple, which has no dims; write {name}(items), and no more")
        case [_, second, *_] if as_pytorch and _is_python_int(second):
            raise _two_results(name)


def _is_python_int(value: object) -> bool:
    if isinstance(value, Weak):
        return kind_of(value) is Kind.INTEGER and is_from_scalars(value.value)
    return isinstance(value, int)


def _two_results(name: str) -> Misuse:
    return Misuse(f"with a dim, PyTorch's {name} gives two results; write a{name} or arg{name}")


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


def check_drops_dims(body: Snippet, result: int, keepdims: Keepdims) -> None:
    """For a reduced result of an op with no `keepdim` key: PyTorch must drop its dims too."""
    by_name: dict[str, ast.expr | None] = {}

    def keepdim_of(node: ast.AST) -> ast.expr | None:
        if node in keepdims:
            return keepdims[node]
        if isinstance(node, ast.Name):
            return by_name.get(node.id)
        return next(filter(None, map(keepdim_of, ast.iter_child_nodes(node))), None)

    nodes = (node for statement in body.returning_statements for node in ast.walk(statement))
    for statement in sorted((n for n in nodes if isinstance(n, ast.stmt)), key=_place):
        match statement:
            case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
                by_name |= dict.fromkeys(assigned_names([statement]), keepdim_of(value))
            case ast.AugAssign():
                by_name |= dict.fromkeys(assigned_names([statement]), keepdim_of(statement))
            case ast.Return(value=ast.expr() as value):
                own = value.elts[result : result + 1] if isinstance(value, ast.Tuple) else [value]
                for keepdim in filter(None, map(keepdim_of, own)):
                    advice = "give the op 'keepdim: true', or false"
                    raise body.error(keepdim, f"this does not set the result's shape; {advice}")


def _place(statement: ast.stmt) -> tuple[int, int]:
    return statement.lineno, statement.col_offset
