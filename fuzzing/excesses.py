"""Schemas that pass each of the generator's limits, and large ones that stay inside them."""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from dataclasses import dataclass

from opsmith.codegen import limits

from .cases import SCHEMA, Files

UNARY = "f(Tensor x) -> Tensor"


@dataclass(frozen=True)
class Excess:
    files: Callable[[], Files]
    # Part of the message that refuses it.
    refusal: str = ""


def op(body: str, kind: str = "pointwise", func: str = UNARY, **keys: str) -> Files:
    keys = ({} if kind == "compose" else {"dtypes": "floating"}) | keys
    lines = [f"- func: {func}", *(f"  {key}: {value}" for key, value in keys.items())]
    return {SCHEMA: "\n".join([*lines, f"  {kind}: |", textwrap.indent(body, "    "), ""])}


def helped(helpers: str, body: str = "g0(x)") -> Files:
    return op(body, helpers="h.py") | {"h.py": helpers}


def rule(condition: str) -> Files:
    return op("x", func="f(Tensor x, int n, int[] s) -> Tensor", require=f'"{condition}"')


def composed(body: str) -> Files:
    return op(body, "compose", "f(Tensor x, int n) -> Tensor")


def repeated(template: str, count: int) -> str:
    """`{k}` counts from 0, and `{next}` from 1."""
    return "".join(template.format(k=k, next=k + 1) for k in range(count))


def nested(header: str, depth: int, innermost: str, start: str = "y = x\n") -> str:
    lines = [" " * k + header.format(k=k).replace("\n", "\n" + " " * k) for k in range(depth)]
    return start + "\n".join([*lines, " " * depth + innermost, "return y"])


def wrapped(template: str, depth: int, innermost: str) -> str:
    for _ in range(depth):
        innermost = template.format(innermost)
    return innermost


def doubling(depth: int) -> str:
    """Helpers of which `g0` inlines to 2**depth operations."""
    steps = repeated("def g{k}(x):\n    return g{next}(g{next}(x))\n", depth)
    return f"{steps}def g{depth}(x):\n    return x * x\n"


def unrolled(passes: int, statement: str) -> str:
    return f"y = x\nfor k in {tuple(range(passes))}:\n    {statement}\nreturn y"


_STEPS, _DEEP, _VALUES = "steps", "nested too deeply", "with its aliases written out"
_SLOPE = "@derivative(x=lambda x: {})\ndef marked(x: float):\n    return x + 1\n"

PAST = {
    "file size": Excess(lambda: {SCHEMA: "#" * 20 * limits.MAX_FILE_BYTES}, "bytes"),
    "YAML nesting": Excess(lambda: {SCHEMA: "[\n" * 500_000}, _DEEP),
    "YAML block nesting": Excess(lambda: {SCHEMA: "- " * 500_000}, _DEEP),
    "YAML values": Excess(lambda: {SCHEMA: "[" + "a," * 500_000 + "]"}, _VALUES),
    "aliases of lists": Excess(
        lambda: {SCHEMA: "- &a0 [x]\n" + repeated("- &a{next} [*a{k}, *a{k}]\n", 60)}, _VALUES
    ),
    "aliases in merges": Excess(
        lambda: {SCHEMA: "- &a0 {a: b}\n" + repeated("- &a{next} {{<<: [*a{k}, *a{k}]}}\n", 60)},
        _VALUES,
    ),
    "aliases of a long text": Excess(
        lambda: {SCHEMA: f"- &a {'x' * 100_000}\n" + "- *a\n" * 10_000}, _VALUES
    ),
    "mistakes in keys": Excess(
        lambda: {SCHEMA: f"- func: {UNARY}\n" + repeated("  key{k}: 1\n", 40_000)}, "mistakes"
    ),
    "mistakes in a body": Excess(lambda: op(repeated("y = name{k}\n", 5000)), "mistakes"),
    "signature": Excess(
        lambda: op("x", func=f"'f({repeated('int a{k}, ', 50_000)}Tensor x) -> Tensor'"),
        "a signature can have",
    ),
    "length of a body": Excess(lambda: op("x," * 400_000), "characters"),
    "length of a helper file": Excess(lambda: helped("A = 1\n" * 150_000), "characters"),
    "a mistake at the end of the longest body": Excess(
        lambda: op("x," * (limits.MAX_CODE_LENGTH // 2 - 300) + "-" * 300 + "x"), _DEEP
    ),
    "chain of operators": Excess(lambda: op("x+" * 90_000 + "x"), _DEEP),
    "chain of signs": Excess(lambda: op("-" * 1000 + "x"), _DEEP),
    "chain of early returns": Excess(
        lambda: op(repeated("if x < {k}:\n    return x * {k}\n", 3000) + "return x"), _DEEP
    ),
    "chain of 'and'": Excess(lambda: op(repeated("x > {k} and ", 5000) + "x"), _DEEP),
    "nesting across helpers": Excess(
        lambda: helped(
            repeated(
                "def g{k}(x):\n    return g{next}(x) if x > 0 and x > 1 and x > 2 else x\n", 99
            )
        ),
        "deep",
    ),
    "nested loops": Excess(
        lambda: op(nested("y{k} = 0\nfor k in range(2):\n y{k} = x", 40, "y = y * x")), _STEPS
    ),
    "unrolling": Excess(lambda: op(unrolled(limits.MAX_UNROLLED + 1, "pass")), "unroll"),
    "unrolling a long body": Excess(lambda: op(unrolled(4000, "y = y * x + k;" * 50)), _STEPS),
    "unrolling branches": Excess(
        lambda: op(repeated("v{k} = x\n", 3000) + unrolled(4000, "y = y if x > k else x")), _STEPS
    ),
    "inlining": Excess(lambda: helped(doubling(30)), "with its helpers inlined"),
    "inlining for new constants": Excess(
        lambda: helped(
            repeated("def g{k}(n):\n    return g{next}(2 * n) + g{next}(2 * n + 1)\n", 25)
            + "def g25(n):\n    return n\n",
            "x * g0(1)",
        ),
        _STEPS,
    ),
    "built-in functions for new constants": Excess(
        lambda: op(unrolled(4000, "y = polygamma(k, y) + where(x > 0, k, 1) ** y")), "over"
    ),
    "doubling constants": Excess(
        lambda: helped(repeated("A{k} = A{next} + A{next}\n", 30) + "A30 = sqrt(2.0)\n", "x * A0"),
        _STEPS,
    ),
    "chain of constants": Excess(
        lambda: helped(repeated("A{k} = A{next}\n", 5000) + "A5000 = 1\n", "x * A0"), "deep"
    ),
    "chain of imports": Excess(
        lambda: helped(repeated("from .h import g{next} as g{k}\n", 5000)), "imports"
    ),
    "helper files": Excess(
        lambda: (
            op("x", helpers=f"[{repeated('h{k}.py, ', 300)}]")
            | {f"h{k}.py": "" for k in range(300)}
        ),
        "helper files",
    ),
    "doubling tuples": Excess(lambda: op("t = x, x\n" + "t = t, t\n" * 60 + "return x"), _STEPS),
    "doubling constant tuples": Excess(
        lambda: helped(repeated("A{k} = A{next}, A{next}\n", 30) + "A30 = 1\n", "x * len(A0)"),
        _STEPS,
    ),
    "length of a tuple": Excess(
        lambda: op("t = 1, 1\n" + "t = *t, *t, *t, *t, *t, *t, *t, *t\n" * 60), "a tuple can have"
    ),
    "searching a tuple": Excess(
        lambda: op("t = 1, 1\n" + "t = *t, *t\n" * 14 + unrolled(4000, "y += x in t")), _STEPS
    ),
    "lookups": Excess(
        lambda: op("t = 1, 1\n" + "t = *t, *t\n" * 14 + unrolled(4000, "y += t[int(y)]")), _STEPS
    ),
    "reductions": Excess(lambda: op(unrolled(2000, "y = y - sum(y)"), "rowwise"), "reductions"),
    "reductions in the largest body": Excess(
        lambda: (
            op(unrolled(180, "y = g0(y) - sum(y)"), "rowwise", helpers="h.py")
            | {"h.py": doubling(8)}
        ),
        "reductions",
    ),
    "items in a rule": Excess(lambda: rule(f"n in ({repeated('{k},', 1000)})"), _DEEP),
    "doubling slices in a rule": Excess(
        lambda: rule("len(s" + "[1:]" * 40 + ") > 0"), "a rule can"
    ),
    "doubling comparisons in a rule": Excess(
        lambda: rule(wrapped("0 < ({}) < 2", 40, "n")), _STEPS
    ),
    "paths": Excess(
        lambda: composed(repeated("if n > {k}:\n    x = exp(x)\n", 40) + "return exp(x)"), "paths"
    ),
    "long paths": Excess(
        lambda: composed("if n > 1:\n    pass\n" * 10 + "x = exp(x)\n" * 5000 + "return x"), _STEPS
    ),
    "tests on a path": Excess(
        lambda: composed(repeated("if n == {k}:\n    return exp(x)\n", 500)), "tests"
    ),
    "chain of composed ops": Excess(
        lambda: {
            SCHEMA: op("x", func="f0(Tensor x) -> Tensor")[SCHEMA]
            + repeated("- func: f{next}(Tensor x) -> Tensor\n  compose: f{k}(x)\n", 999)
        },
        "call each other",
    ),
    "doubling choices of a tensor": Excess(
        lambda: composed("y = exp(x)\n" + "y = y if n > 0 else y\n" * 60 + "return y"), _STEPS
    ),
    "doubling calls in a composed op": Excess(
        lambda: composed(f"x * {wrapped('abs({})', 60, 'n')}"), _STEPS
    ),
    "a stated derivative": Excess(
        lambda: op("x", derivative="g0(x)", helpers="h.py") | {"h.py": doubling(30)}, "inlined"
    ),
    "a helper's derivative": Excess(
        lambda: helped(doubling(30) + _SLOPE.format("g0(x)"), "marked(x)"), "inlined"
    ),
    "the size of a derivative": Excess(
        lambda: helped(doubling(14) + _SLOPE.format("g0(x)"), unrolled(100, "y = marked(y)")),
        "it would have over",
    ),
    "stores in a derivative": Excess(
        lambda: op(
            unrolled(500, "out[*i, k] = y[*i, k]").removesuffix("return y"),
            "indexed",
            shape="x.shape",
            dtypes="float32",
        ),
        "stores and updates",
    ),
    "a derivative for each value that enters a loop": Excess(
        lambda: op(
            repeated("v{k} = x + {k}\n", 300)
            + "y = x\nfor j in range(3):\n"
            + repeated("    y = y * v{k}\n", 300)
            + "return y",
            dtypes="float32",
        ),
        "it would have over",
    ),
}


def _one_dtype(body: str, kind: str = "pointwise", **keys: str) -> Files:
    return op(body, kind, UNARY, **{"dtypes": "float32", **keys})


# Each takes a size. Twice the size should take about twice the time.
INSIDE: dict[str, tuple[Callable[[int], Files], int]] = {
    "ops": (
        lambda n: {
            SCHEMA: repeated(
                "- func: f{k}(Tensor x) -> Tensor\n  derivative: grad * 2\n  compose: x * 2\n", n
            )
        },
        500,
    ),
    "a doc": (lambda n: op("x", doc="'" + "? " * n + "'"), 200_000),
    "a table": (lambda n: helped(f"T0 = {tuple(range(n))}", "x * T0[int(x)]"), 20_000),
    "inlining": (
        lambda n: _one_dtype(unrolled(n, "y = g0(y)"), helpers="h.py") | {"h.py": doubling(8)},
        8,
    ),
    "unrolling": (lambda n: _one_dtype(unrolled(n, "y = y * x + k")), 2000),
    "branches": (lambda n: _one_dtype(unrolled(n, "y = y / x if x > k else y")), 600),
    "nested branches": (lambda n: _one_dtype(nested("if y > {k}:\n y = y / x", n, "pass")), 80),
    "nested loops": (lambda n: _one_dtype(nested("while y < {k}:", n, "y = y * x")), 40),
    "variables passed along a loop": (
        lambda n: _one_dtype(
            repeated("v{k} = x\n", n + 1)
            + "for j in range(9):\n"
            + repeated("    v{k} = v{next}\n", n)
            + "return v0"
        ),
        2000,
    ),
    "reductions": (
        lambda n: _one_dtype(unrolled(n, "y = y / sum(y)"), "rowwise"),
        32,
    ),
    "work between sweeps": (
        lambda n: _one_dtype(unrolled(n, "y = y / x + k") + " / sum(y)", "rowwise"),
        600,
    ),
    "values of a row": (
        lambda n: _one_dtype(unrolled(n, "y = y + x * (x[0] + k)"), "rowwise"),
        200,
    ),
    "items of a row": (lambda n: _one_dtype(unrolled(n, "y += x[i ^ k]"), "rowwise"), 32),
    "stores": (
        lambda n: _one_dtype(
            repeated("out[*i, {k}] = x[*i, {k}]\n", n), "indexed", shape="x.shape"
        ),
        limits.MAX_DERIVED_WRITES,
    ),
    "stores at offsets": (
        lambda n: _one_dtype(
            repeated("out[*i, i[0] + {k}] = x[i]\n", n), "indexed", shape="x.shape"
        ),
        60,
    ),
    "paths": (
        lambda n: composed("if n > 1:\n    pass\n" * 7 + "x = exp(x)\n" * n + "return x"),
        24,
    ),
}
