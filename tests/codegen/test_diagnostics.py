"""Each mistake gets its place and what was expected. In these schemas, § marks the place."""

import textwrap

import pytest

from opsmith.codegen.cli import main
from opsmith.codegen.diagnostics import SchemaError
from opsmith.codegen.language.library import compile_schema
from support.schemas import entry, write_schema

UNARY = "f(Tensor x) -> Tensor"
FACTORY = "- func: f(int[] size, int n, int[] order) -> Tensor\n  dtypes: all\n"
MUTATING = "f(Tensor(a!) x) -> ()"
GATHER = {"kind": "indexed", "shape": "x.shape", "over": "x.shape"}


def body(text, signature=UNARY, dtypes="float32", **keys):
    return entry(signature, text, dtypes, **keys)


def rows(text, signature=UNARY, **keys):
    return body(text, signature, kind="rowwise", **keys)


def composed(text, signature=UNARY):
    return f"- func: {signature}\n  compose: |\n{textwrap.indent(text, '    ')}"


def signature(text):
    return entry(text, "x")


MISTAKES = [
    # YAML
    ("§", "expected a list of ops"),
    (
        f"§func: {UNARY}",
        "expected a list of ops, each starting with '- func:', but found a mapping",
    ),
    ("- §just text", "expected an op, starting with 'func:', but found text"),
    ("- §dtypes: all\n  pointwise: x", "this op has no 'func' key"),
    (
        f"- func: {UNARY}\n  §dtype: all\n  pointwise: x",
        "unknown key 'dtype'; did you mean 'dtypes'?",
    ),
    (
        f"- func: {UNARY}\n  dtypes: all\n  §dtypes: all\n  pointwise: x",
        "duplicate key 'dtypes'; it is also on line 2",
    ),
    (f"- func: {UNARY}\n§\tdtypes: all", "a tab cannot indent"),
    (f"- func: {UNARY}\n  pointwise: if x§: return x", "put it under '|'"),
    (f"- §func: {UNARY}\n  pointwise: x", "this op has no 'dtypes' key"),
    (f"- §func: {UNARY}\n  dtypes: all", "this op needs a body"),
    (f"- func: {UNARY}\n  dtypes: all\n  pointwise:§", "expected a body, but found nothing"),
    (f"- func: {UNARY}\n  dtypes: all\n  pointwise: §! x", "negation is written 'not'"),
    (f"- func: {UNARY}\n  dtypes: all\n  pointwise:\n    y = x\n    §return y", "with '|'"),
    (f"- func: {UNARY}\n  dtypes: all\n  pointwise: >\n    x §# and\n    + 1", "hides code"),
    (body("x", **{"§over": "x.shape"}), "'over' does not apply to pointwise ops"),
    (body("x", dtypes="§flaot32"), "unknown dtype 'flaot32'; did you mean 'float32'?"),
    (body("x", dtypes="§complex64"), "complex dtypes are not supported"),
    (body("x", dtypes="§float32, float64"), "a list needs brackets"),
    (body("x", types="{§y: bool}"), "unknown tensor argument 'y'; expected x"),
    (body("x", ulp="§few"), "expected a bound in ULP"),
    (body("x", views="{x: permute(x, §dims)}"), "put the expression in quotes"),
    (body("x") + signature("§" + UNARY), "'f' is also declared on line 1"),
    ("§```yaml\n" + body("x"), "Markdown code fence"),
    (body("x", dtypes="§\uff41\uff4c\uff4c"), "did you mean 'all'?"),
    (body("x", dtypes="§bf16"), "did you mean 'bfloat16'?"),
    (body("x", out_dtype="§[int8, float32]"), "one value, or a mapping by name"),
    (FACTORY + "  shape: [size§[0], n]", "write it in round brackets"),
    # Signatures
    (signature("f(x§: Tensor) -> Tensor"), "each type before its name"),
    (signature("f(Tensor x, float caf§é) -> Tensor"), "a signature is in ASCII"),
    (signature("f(§Tensr x) -> Tensor"), "unknown type 'Tensr'; did you mean 'Tensor'?"),
    (signature("f(Tensor§) -> Tensor"), "expected a name after 'Tensor', but found ')'"),
    (signature("f(Tensor x §int n) -> Tensor"), "expected ',' or ')', but found 'int'"),
    (signature("f(Tensor x)§"), "expected '->' and the results"),
    (signature("f(Tensor x, int n=§1.5) -> Tensor"), "the default of 'n' must be an integer"),
    (signature("f(Tensor x, float s=§None) -> Tensor"), "write 'float? s'"),
    (signature("f(Tensor x, int n=1, int §m) -> Tensor"), "'m' needs a default"),
    (signature("f(Tensor x, int §x) -> Tensor"), "the name 'x' is used twice"),
    (signature("f(Tensor x, §Generator? g) -> Tensor"), "cannot have type 'Generator?'"),
    (signature("f(§Tensor(a!)? x) -> Tensor"), "an op cannot mutate a 'Tensor(a!)?'"),
    (signature("f(Tensor(a!) x) -> §Tensor(b!)"), "the type of one argument that it mutates"),
    (signature("§f(Tensor x) -> ()"), "must return or mutate"),
    (signature("f(Tensor x, *, Tensor §out) -> Tensor"), "every op takes out="),
    (signature("f(Tensor x) -> §int"), "an op cannot return 'int'"),
    # Bodies
    (body("2 * §sigmod(x)"), "unknown name 'sigmod'; did you mean 'sigmoid'?"),
    (
        body("y = 'é' and 1\nreturn x".replace("'é'", "§'é'")),
        "expected a number, but found a string",
    ),
    (body("é = x; return é + §z"), "unknown name 'z'"),
    (body("y = x\nreturn (y +§)"), "invalid syntax"),
    (body("§[x for x in x]"), "a comprehension (write a 'for' loop, or 'sum(... for ...)')"),
    (body("§np.exp(x)"), "write 'exp' alone"),
    (body("§x.exp"), "call it, as in x.exp()"),
    (body("§torch.sigmod(x)"), "has no 'sigmod'; did you mean 'sigmoid'?"),
    (body("§torch.greater(x, 0)"), "would have another meaning here; write '>'"),
    (body("§x.unsqueeze(0)"), "the 'views' key rearranges a tensor"),
    (body("§x.mul_(2)\nreturn x"), "write 'x = x.mul(...)'"),
    (body("§x.size(0)"), "an 'indexed' body sees its arguments'"),
    (body("x = x.float()\nreturn x.to(§x.dtype)"), "not yet assigned to"),
    (body("max§(k * x for k in (1, 2))"), "only in 'sum(...)'"),
    (body("sum(§y for k in range(2))"), "unknown name 'y'"),
    (body("§import math\nreturn x"), "needs no import"),
    (body("§finfo(int8).max"), "finfo needs a floating dtype"),
    (body("§exp(x, 2)"), "exp: too many positional arguments"),
    (body("§exp((x, x))"), "expected a number, but found a tuple of 2"),
    (body("§x & 1"), "'&' needs integers"),
    (body("x + §1 / 0"), "division by zero"),
    (body("§x * 0.5", dtypes="[int32, float32]"), "cannot become int32 by itself"),
    (body("§300", dtypes="int8"), "300 does not fit int8"),
    (body("§x, x"), "expected 1 result, but found a tuple of 2"),
    (body("§if x > 0:\n    return x"), "does not return a value on every path"),
    (body("if x > 0:\n    y = x\nreturn §y"), "'y' is not assigned on every path"),
    (body("for k in range(3):\n    y = x\nreturn §y"), "'y' is assigned only inside a loop"),
    (body("y = x\nif x > 0:\n    y = x, x\nreturn §y"), "a tuple of 2 on one path"),
    (body("exp = §exp(x)\nreturn exp"), "'exp' is used before it is assigned"),
    (body("y = x\n§y + 1"), "did you mean to return it?"),
    (body("§break"), "not inside a loop"),
    (body("§while True:\n    x += 1"), "this loop never ends"),
    (body("§raise KeyError('k')"), "with ValueError, IndexError or ZeroDivisionError"),
    (body("§x * w", "f(Tensor x, Tensor? w) -> Tensor"), "'w', which may be None"),
    (body("§x[0]"), "a pointwise body sees one element"),
    (body("§" + "+".join(["x"] * 2000)), "nested too deeply"),
    (body("x", helpers="§missing.py"), "cannot read"),
    (body("x", error_scale="§y"), "unknown name 'y'"),
    # Indexed bodies
    (body("§x[i] = 1", **GATHER), "cannot store into the tensor 'x'"),
    (body("§out[i] *= 2", **GATHER), "can be stored to, but not read"),
    (body("x[0] = §x[0] + 1", MUTATING, kind="indexed"), "write '+=', atomic_max or atomic_min"),
    (body("out[i] = 1\n§out[0] = 2", **GATHER), "must be indexed in the same way"),
    (body("§atomic_max(out, 1)", **GATHER), "as in atomic_max(out[k], x)"),
    (body("out[i] = §x[x[i]]", **GATHER), "an index must be an integer"),
    (body("§return 1", **GATHER), "an indexed body stores its results"),
    (body("out[i] = §x[0][1]", **GATHER), "all of its indices at once"),
    (body("out[i] = x[0, §:]", **GATHER), "loop over this dim"),
    (body("out[i] = §x[0, ...]", **GATHER), "only before one index"),
    (body("§*rest, k = i\nout[i] = k", **GATHER), "i[-1] and x[..., k] need no unpacking"),
    (body("x", views='{x: "§x.chunk(2, dim=-1)"}'), "cut by halves(x)"),
    (rows("x + §torch.arange(3)"), "'i' is the element's place"),
    (body("§pass", **GATHER), "never stores to 'out'"),
    # Rowwise bodies
    (body("x / §sum(x)"), "sum needs the row of a 'rowwise' body"),
    (rows("§sum(x, 1)"), "run across dim=-1; write sum(x) for those, or give the op 'dims: 1'"),
    (rows("x / §x.sum()"), "this runs across every dim"),
    (rows("§x.softmax(-1)", dims="0"), "the op's rows run across dim=0"),
    (rows("§x.max(-1)"), "gives two results; write amax or argmax"),
    (rows("x.sum(-1, keepdim=§True)"), "give the op 'keepdim: true', or false"),
    (rows("x.sum(-1, §True)"), "give the op 'keepdim: true'"),
    (rows("y = max(x - mean(x), 0).sum(-1, §True)\ny += 1\nreturn y"), "'keepdim: true'"),
    (rows("x.sum(-1), x.norm(2, -1, §True)", "f(Tensor x) -> (Tensor, Tensor)"), "'keepdim: true'"),
    (rows("§x.max(k, True)", "f(Tensor x, int k) -> Tensor"), "gives two results"),
    (rows("§x.sum(-1)", views="{x: halves(x)}"), "a tuple, which has no dims"),
    (body("§sum((x, x), 1)"), "a tuple, which has no dims"),
    (body("sum§(x async for k in (1,))"), "'async' is not part"),
    (body("for k in §torch.range(0, 3):\n    x += k\nreturn x"), "stops before its end"),
    (body("for k in reversed(§range(0, 4, step=2)):\n    x += k\nreturn x"), "range can only"),
    (body("§F.elu(x, 1.0, False)"), "leave out 'inplace'"),
    (body("§x.to(float)"), "write torch.float64"),
    (body("§x.where(*(x > 0, 1))"), "write out its arguments"),
    (body("§x.nan_to_num(0, posinf=1)", dtypes="floating"), "pass posinf and neginf"),
    (body("§x.nextafter(2 * x)", dtypes="bfloat16"), "write nextafter(x, y, T)"),
    (composed("x / §math.sqrt(x.size(-1))"), "a rule has no math.sqrt"),
    (rows("x / §x.shape[-1]"), "row_length()"),
    (rows("for k in range(3):\n    x = x / §sum(x)\nreturn x"), "cannot be in a loop"),
    (
        rows("if x > 0:\n    while x < 9:\n        x += x\n    return §sum(x)\nreturn x"),
        "before the 'if'",
    ),
    (rows("§(2 * x)[0]"), "only the row of an argument can be indexed"),
    (rows("x", per_row="§y"), "unknown tensor argument 'y'"),
    (rows("§y = x", "f(Tensor x, Tensor(a!) y) -> ()", per_row="y"), "varies along the row"),
    # Mutation and views
    (body("§y = x", MUTATING), "never assigns to 'x'"),
    (body("x", shape="§x.shape"), "only one with a view takes a 'shape'"),
    (body("x, x", views="{§out: pairs(out)}"), "a result with a view needs a 'shape'"),
    (body("§x", shape="x.shape", views="{out: pairs(out)}"), "expected 2 parts of 'out'"),
    (body("x", shape="x.shape", views='{out: "§narrow(out, 0, 0, 1)"}'), "can only be split"),
    (body("x", views='{x: "§chunks(x, 1)"}'), "a number of parts from 2 to 8"),
    (body("out[i] = 1", views="{out: §x if out.ndim == 1 else out}", **GATHER), "from one tensor"),
    (body("x", require="[§x.shape == (2, 3)]"), "a comma ends a value"),
    (signature("§f(Tensor x) -> (Tensor out1, Tensor)"), "two results have the same name"),
    (f"- func: {UNARY}\n  dtypes:§\u00a0all", "no-break space"),
    # Composed and hand-written ops
    (composed("§f(x)"), "no op 'f' is built in, or declared above this one"),
    (composed("§exp(x, x)"), "exp: too many positional arguments"),
    (composed("§to(x, 3)"), "'dtype' must be a dtype, but is an int"),
    (composed("y = exp(x)\n§return x"), "each result must be a new tensor"),
    (composed("if §exp(x):\n    return exp(x)"), "expected a bool, but this is a tensor"),
    (composed("y = exp(x)\n§return y if x.ndim > 1 else x"), "each result must be a new"),
    (composed("§x = exp(x)", MUTATING), "would not mutate it"),
    (composed("§return exp(x)", "f(Tensor(a!) x) -> Tensor(a!)"), "expected 'x' itself"),
    (
        body("x += 1", "g(Tensor(a!) x) -> ()") + composed("§g(x)\nreturn exp(x)"),
        "this mutates 'x'",
    ),
    (composed("§while True:\n    pass"), "only assignments, calls, 'if' and 'return'"),
    (f"- func: {UNARY}\n  dtypes: all\n  shape: ()\n  dispatch: {{cpu: §no.cpp}}", "cannot read"),
    (f"- func: {UNARY}\n  dtypes: all\n  shape: ()\n  dispatch: {{§gpu: a.cu}}", "unknown key"),
    # Rules
    (FACTORY + "  shape: §sizes", "unknown name 'sizes'; did you mean 'size'?"),
    (FACTORY + "  shape: §n", "expected a list of ints, but this is an int; write (n,)"),
    (FACTORY + "  shape: (n, §n / 2)", "expected an int, but this is a float"),
    (FACTORY + "  shape: size\n  require: §n", "expected a bool"),
    (FACTORY + "  shape: size\n  strides: dense_strides(size, §order)", "under 'permutation:'"),
    (FACTORY + "  shape: size\n  permutation: {§n: 2}", "unknown int[] argument 'n'"),
]


@pytest.mark.parametrize(("marked", "expected"), MISTAKES, ids=[case[1] for case in MISTAKES])
def test_mistake(tmp_path, capsys, marked, expected):
    before = marked[: marked.index("§")]
    line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
    path = write_schema(tmp_path, marked.replace("§", ""))
    assert main(["check", str(path)]) == 1
    report = capsys.readouterr().err
    assert report.count(": error: ") == 1
    headline, excerpt, caret = report.splitlines()[:3]
    assert headline.startswith(f"{path}:{line}:{column}: error: ")
    assert expected in headline
    assert excerpt[2:] in path.read_text().replace("\t", " ").split("\n")[line - 1]
    assert caret.index("^") == column + 1


@pytest.mark.parametrize(
    ("helper", "place", "expected"),
    [
        ("def g(x):\n    return x + y\n", "2:16", "unknown name 'y'"),
        ("def g(x):\n    return g(x)\n", "2:12", "defined in terms of itself"),
        ("import os\ng = abs\n", "1:1", "write 'from ... import ...'"),
        ("print('never run')\ng = abs\n", "1:1", "holds only imports, functions and constants"),
        ("g = abs\n\0", "2:1", "NUL character"),
        ("from math import gamma as g\n", "1:18", "'math' has no 'gamma'"),
        ("from .mine import g\n", "1:19", "imported in a circle"),
    ],
)
def test_mistake_in_a_helper_file(tmp_path, helper, place, expected):
    with pytest.raises(SchemaError) as caught:
        compile_schema(write_schema(tmp_path, body("g(x)", helpers="mine.py"), mine=helper))
    assert str(caught.value).startswith(f"{tmp_path / 'mine.py'}:{place}: error: ")
    assert expected in str(caught.value)


def test_a_file_that_is_not_utf8(tmp_path):
    path = tmp_path / "ops.yaml"
    path.write_bytes("# one\n# café\n".encode("cp1252"))
    with pytest.raises(SchemaError, match=r"ops.yaml:2:6: error: this file is not UTF-8"):
        compile_schema(path)


def test_a_wrong_call_exits_with_2(tmp_path, capsys):
    with pytest.raises(SystemExit) as caught:
        main(["check", str(tmp_path / "absent.yaml")])
    assert caught.value.code == 2
    assert "there is no file" in capsys.readouterr().err
