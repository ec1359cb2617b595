"""Every key of an entry, defined once for the parser, the JSON Schema and docs/schema.md."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..diagnostics import Text, listing
from . import forms
from .forms import Form, by_name, expression, one_or_by_name, one_or_more, text
from .model import OpKind
from .signature import parse_signature

_Value = TypeVar("_Value", covariant=True)

_EVERY_KIND = frozenset(OpKind)
_TYPED = _EVERY_KIND - {OpKind.COMPOSE}
_ROWWISE = {OpKind.ROWWISE}
WITH_BODY = {OpKind.POINTWISE, OpKind.ROWWISE, OpKind.INDEXED}
# Only a rule can give the shape of their results.
RULED_KINDS = {OpKind.FACTORY, OpKind.INDEXED, OpKind.DISPATCH}
_KIND_NAMES = {OpKind.COMPOSE: "composed", OpKind.DISPATCH: "hand-written"}


@dataclass(frozen=True, eq=False)
class Key(Generic[_Value]):
    name: str
    kinds: Set[OpKind]
    form: Form[_Value]
    # In Markdown, with links as from docs/schema.md.
    doc: str
    required: bool = False
    # Other keys are read in its light, so while it is wrong they cannot be typed.
    basic: bool = False
    # What authors who guess may call it.
    guesses: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        KEYS[self.name] = self

    @property
    def scope(self) -> str:
        """The kinds that may have it, in words."""
        others = _EVERY_KIND - self.kinds
        named = others if len(others) < 3 else self.kinds
        names = [_KIND_NAMES.get(kind, kind.value) for kind in OpKind if kind in named]
        if named is others:
            return f"all but {listing(names, 'and')}" if names else "all"
        return ", ".join(names)


KEYS: dict[str, Key[object]] = {}


def _body(kind: OpKind, doc: str, *guesses: str) -> Key[Text]:
    return Key(kind.value, {kind}, text("a body"), doc, guesses=guesses)


FUNC = Key(
    "func",
    _EVERY_KIND,
    text("a signature").then(parse_signature, type="string", pattern=r"\([\s\S]*\)\s*->\s*\S"),
    "the [signature](#signatures)",
    required=True,
    basic=True,
    guesses=("name", "signature", "function"),
)
ALIASES = Key(
    "aliases",
    _EVERY_KIND,
    one_or_more(forms.matching(forms.NAME, "another name for the op")),
    "other names for the op, with all its overloads. Each is the very same object",
)
DOC = Key(
    "doc", _EVERY_KIND, text("a description"), "the op's `__doc__`", guesses=("description", "help")
)
DTYPES = Key(
    "dtypes",
    _TYPED,
    forms.dtype_set(),
    "the [dtypes](#dtypes) that the op's type variable `T` can take",
    required=True,
    basic=True,
)
BODIES = {
    OpKind.POINTWISE: _body(
        OpKind.POINTWISE,
        "a [body](language.md) that sees one element of each input",
        *("body", "kernel", "elementwise", "forward"),
    ),
    OpKind.ROWWISE: _body(
        OpKind.ROWWISE, "a [body](language.md#rowwise-bodies) that also reduces across its row"
    ),
    OpKind.INDEXED: _body(
        OpKind.INDEXED, "a [body](language.md#indexed-bodies) that loads and stores for a position"
    ),
    OpKind.COMPOSE: _body(OpKind.COMPOSE, "a [body](#composed-ops) that calls other ops"),
}
DISPATCH = Key(
    "dispatch",
    {OpKind.DISPATCH},
    by_name(
        text("a file's name"), "a file for each device, such as {cpu: op.cpp}", ("cpu", "cuda")
    ),
    "for `cpu`, `cuda` or both, the file of a [hand-written kernel](dispatch.md)",
)
# An op with none of these is a factory.
KIND_KEYS = [key.name for key in (*BODIES.values(), DISPATCH)]
INTEGERS = Key(
    "integers",
    _TYPED,
    forms.DTYPE,
    "the dtype that `T` takes in place of a promoted integer or bool, as `sum` takes int64",
)
TYPES = Key(
    "types",
    _TYPED,
    by_name(
        forms.word_or(("T", "index"), forms.dtype_set("T", "index")),
        "a mapping, such as {self: index}",
    ),
    "by tensor argument, a type other than `T`",
    basic=True,
)
OUT_DTYPE = Key(
    "out_dtype",
    _TYPED,
    one_or_by_name(forms.matching(forms.NAME, "a dtype or an argument's name")),
    "the result's dtype, if it is not `T`",
    basic=True,
)
REQUIRE = Key(
    "require",
    _EVERY_KIND,
    one_or_more(text("a condition, or a list of them")),
    "a [rule](#rules), or a list of them, that must hold; else the call raises `ValueError`",
    guesses=("assert", "check"),
)
PERMUTATION = Key(
    "permutation",
    _TYPED,
    by_name(forms.PERMUTATION, "a mapping, such as {dims: self.ndim}"),
    "by `int[]` argument, the number of dims that it [permutes](#permutations-and-views)",
    basic=True,
)
SHAPE = Key(
    "shape",
    _TYPED,
    one_or_by_name(expression("a shape")),
    "a rule for the result's sizes. A pointwise or rowwise result has one only if it has a view",
    basic=True,
)
STRIDES = Key(
    "strides",
    _TYPED - {OpKind.DISPATCH},
    one_or_by_name(expression("strides, or 'contiguous'")),
    "`contiguous`, or for factory and indexed ops a rule for the strides, in elements. By default "
    "a result with a `shape` has C order, and any other keeps its inputs' dim order",
)
FILL = Key(
    "fill",
    RULED_KINDS,
    one_or_by_name(text("a number or a tensor")),
    "a number, or a tensor argument, that the result starts as. The default is 0 for an indexed "
    "op, and otherwise none",
)
OVER = Key(
    "over",
    {OpKind.INDEXED},
    expression("a shape"),
    "a rule for the shape of the positions; by default the first result's",
)
DIMS = Key(
    "dims",
    _ROWWISE,
    expression("a dim, or a list of them"),
    "a rule for the dim, or the list of dims, that a row runs along; by default the last. None or "
    "an empty list means all",
    guesses=("axis",),
)
KEEPDIM = Key(
    "keepdim",
    _ROWWISE,
    text("a condition"),
    "a rule for whether a result with one element for each row keeps those dims, with size 1",
)
PER_ROW = Key(
    "per_row",
    _ROWWISE,
    one_or_more(forms.matching(forms.NAME, "a tensor argument, or a list of them")),
    "the tensor arguments that have one element for each row, and lack the row's dims",
    basic=True,
)
WORKSPACE = Key(
    "workspace",
    {OpKind.DISPATCH},
    text("a number of bytes"),
    "a rule for the bytes of scratch memory that the kernel gets",
)
SHRINKS = Key(
    "shrinks",
    {OpKind.DISPATCH},
    one_or_by_name(forms.FLAG),
    "whether the kernel may cut the result's first dim short",
)
VIEWS = Key(
    "views",
    WITH_BODY,
    by_name(text("a view, such as permute(self, dims)"), "a mapping from names to views"),
    "by name, a [view](#permutations-and-views) that the body sees in place of an argument or a "
    "result",
    basic=True,
)
HELPERS = Key(
    "helpers",
    WITH_BODY,
    one_or_more(text("a .py file, or a list of them")),
    "`.py` files, relative to the schema, whose names the body can use",
    basic=True,
    guesses=("include", "import"),
)
DERIVATIVE = Key(
    "derivative",
    _EVERY_KIND - {OpKind.FACTORY},
    one_or_by_name(text("an expression")),
    "by tensor argument, what replaces the [derived gradient](gradients.md#stating-a-derivative), "
    "or `none`",
    guesses=("grad", "gradient", "backward"),
)
ULP = Key("ulp", _EVERY_KIND, forms.BOUND, "the bound on the error, in units in the last place")
ERROR_SCALE = Key(
    "error_scale",
    {OpKind.POINTWISE, OpKind.ROWWISE},
    text("an expression"),
    "an expression in the arguments. Where it is larger than the result, `ulp` counts against it. "
    "It is for results with roots at which terms must cancel",
)
REFERENCE = Key(
    "reference",
    _EVERY_KIND,
    forms.DOTTED_NAME,
    "the dotted name of a high-precision function with the op's arguments",
)
SAMPLES = Key(
    "samples",
    _EVERY_KIND,
    by_name(
        one_or_more(Form(text("a value").read, {"type": ["string", "number", "boolean", "null"]})),
        "a mapping, such as {n: [1, 2]}",
    ),
    "by argument, the values that tests and benchmarks draw: literals, `uniform(a, b)`, "
    "`log_uniform(a, b)`, `whole(a, b)`, `anything`, and `shape(n, 4)`",
)
PEER = Key(
    "peer",
    _EVERY_KIND,
    forms.DOTTED_NAME,
    "the dotted name of a function with the op's arguments, on NumPy arrays, that `opsmith bench` "
    "times beside the op",
)


def markdown_table() -> str:
    rows = (
        f"| `{key.name}` | {key.scope}{'; required' * key.required} | {key.doc} |"
        for key in KEYS.values()
    )
    return "\n".join(["| Key | Kinds | Value |", "|---|---|---|", *rows])
