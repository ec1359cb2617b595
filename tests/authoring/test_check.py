"""`opsmith check` reports every mistake once, and nothing else. § marks each place."""

import json
import random
import re
import textwrap
from pathlib import Path

import pytest

from opsmith.codegen.checking import check_schema
from opsmith.codegen.cli import main
from opsmith.codegen.diagnostics import SchemaError
from opsmith.codegen.emit.library import render_library
from opsmith.codegen.language.library import Reading, compile_schema
from opsmith.snapshot import BUILT_IN_SCHEMA
from support.schemas import entry, write_schema

ROUNDS = 10
UNARY = "f(Tensor x) -> Tensor"
EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.yaml"))


def body(text, dtypes="floating", signature=UNARY, **keys):
    return entry(signature, text, dtypes, **keys)


def with_helper(text, helper, **keys):
    return {"native_functions.yaml": body(text, helpers="mine.py", **keys), "mine.py": helper}


CASES = {
    "keys of one entry": """
        - func: f(Tensor x, int n=§1.5, float s=§None) -> Tensor
          §dtype: floating
          ulp: §few
          §over: x.shape
          doc: One.
          §doc: Two.
          §colour: red
          pointwise: §x & n
        """,
    "a signature and its body": """
        - func: f(§Tensr x, §double scale) -> Tensor
          dtypes: [§flaot32, float64, §itn8]
          require: §scael > 0
          pointwise: §sigmod(x) * scale + §y
        """,
    "a signature with no arguments to go by": body("x * §epx(y)", signature="f§-g"),
    "names that keys give": """
        - func: f(Tensor x, Tensor w, int[] dims) -> Tensor
          dtypes: floating
          types: {§v: index, §u: bool}
          per_row: §z
          samples: {§k: 1}
          permutation: {§dim: x.ndim}
          rowwise: sum(x) * w
        """,
    "a key that is guessed": """
        - func: f(Tensor x) -> Tensor
          dtypes: floating
          §body: §sigmod(x)
        - func: g(Tensor x) -> Tensor
          dtypes: floating
          §what: x
        """,
    "a lost dash": """
        - func: f(Tensor x) -> Tensor
          dtypes: floating
          pointwise: x
          §func: g(Tensor x) -> Tensor
          dtypes: floating
          pointwise: x
        """,
    "entries that are not YAML": """
        - func: f(Tensor x) -> Tensor
          dtypes: &floats floating
          doc: Note§: this is not quoted
          pointwise: x
        - func: g(Tensor x) -> Tensor
          dtypes: *floats
          pointwise: x
        - func: h(Tensor x) -> Tensor
          §dtypes:floating
          pointwise: x
        - §just text
        - func: k(Tensor x) -> Tensor
          compose: §epx(f(g(h(x))))
        """,
    "one expression": body("§sigmod(x) * §tanhh(§y) + §np.exp(x) - §exp(x, x)"),
    "one body": body(
        """
        a = §x & 1
        b = a + 1
        c = §x << 1
        if x > §limit:
            d = §x ^ 2
        else:
            d = §(x, x)[2]
        for k in range(3):
            x = §x[k]
        return a + b + c + d + x
        """
    ),
    "after an early return": body(
        """
        if x > §limit:
            return §x & 1
        while True:
            if §x | 2:
                return x
        """
    ),
    "a static test that is wrong": body(
        """
        if T == §itn32:
            return x & 1
        return x
        """,
        "[int32, float32]",
    ),
    "each dtype's own": body("a = §x & 1\n§return 0.5", "all"),
    "a branch that no dtype takes": body("return §nope if T == bool else x"),
    "syntax": body("§del x\ny = §[v for v in x]\nreturn §z + y"),
    "rules and a body": """
        - func: f(Tensor x, int n) -> Tensor
          dtypes: floating
          require:
            - §m > 0 and §k > 0
            - §n
          shape: §n
          over: §lenght(x.shape)
          indexed: out[i] = §x[i] & 1
        """,
    "an anchor used twice": """
        - func: f(Tensor x) -> Tensor
          dtypes: floating
          pointwise: &body §b * x
        - func: g(Tensor x) -> Tensor
          dtypes: all
          pointwise: *body
        """,
    "a composed op": """
        - func: f(§Tensr x) -> Tensor
          dtypes: floating
          pointwise: x
        - func: g(Tensor x) -> Tensor
          require: §x
          compose: |
            a = f(x)
            b = §exp(x, x)
            c = §to(x, 3)
            return add(a, b) + §mull(c, §d)
        """,
    "aliases": body("x", aliases="[g, §f, §g]")
    + body("x", signature="h(Tensor x) -> Tensor", aliases="[§_h, §class]"),
    "a stated derivative": body("x * x", derivative="§x & 1")
    + body("x * x", signature="g(Tensor x) -> Tensor", derivative="§reslt * §sigmod(x) * grad"),
    "a composed derivative": body(
        "out[i] = x[i]", kind="indexed", shape="x.shape", derivative="§mull(grad, §y)"
    ),
    "samples": body("x", samples='{x: "§unifrom(0, 1)"}'),
    "a helper with two callers": {
        "native_functions.yaml": body("g(x) + g(2 * x) + §h(x)", helpers="mine.py")
        + body("g(x)", "all", "k(Tensor x) -> Tensor", helpers="mine.py"),
        "mine.py": "def g(x: float):\n    a = §x & 1\n    return §x << 1\n",
    },
    "helpers that no op calls": with_helper(
        "x",
        """
        from opsmith.kernels import §sigmod, derivative, exp
        from .other import half, §third

        LIMIT = §1 / 0

        def untyped(x, scale=§ONE):
            return §exp(x, x) + §y * half(x)

        def typed(x: float) -> float:
            return §x & 1

        @derivative(x=lambda x: §result * x)
        def stated(x):
            return x
        """,
    )
    | {"other.py": "def half(x):\n    return x / §two\n"},
    "a helper's stated derivative": with_helper(
        "g(x)", "@derivative(x=lambda x: §x & 1)\ndef g(x):\n    return x * x\n"
    ),
    "a helper file's form": with_helper(
        "g(x) + h(x) + §j(x)",
        """
        §import os

        def g(x):
            return (x +§)

        def h(x):
            §del x
            return math.exp(g(x)) + §y

        def k(x)§
            return x
        """,
    ),
    "a missing helper file": body("g(x)", helpers="[§absent.py, §other.py]"),
    "nested helpers, quickly": with_helper(
        "h20(x)",
        "def h0(x):\n    return §x & 1\n"
        + "".join(f"def h{k + 1}(x):\n" + f"    y = h{k}(x)\n" * 4 for k in range(20)),
    ),
    "what only Python's tools read": with_helper(
        "g(x)[0]",
        '''
        """No mistakes."""
        from __future__ import annotations
        from typing import Final, TypeVar
        from opsmith.kernels import by_dtype, to_bits

        __all__ = ["g"]
        Pair = tuple[float, float]
        Number = TypeVar("Number")
        Real = float | int
        LIMIT: Final = by_dtype(float32=1.0, float64=2.0)

        def g(x: Real) -> Pair:
            y: Number = x
            if x < 0:
                raise ValueError("negative")
            return y, LIMIT

        def high_word(x: float):
            return to_bits(x) & (1 << 40)
        ''',
    ),
}


def check(folder, files, capsys):
    """Writes the files, and gives the marked places and the report."""
    marked = []
    for name, text in files.items():
        text = textwrap.dedent(text).lstrip("\n")
        (folder / name).write_text(text.replace("§", ""), "utf-8")
        for number, line in enumerate(text.split("\n"), 1):
            marks = [column for column, character in enumerate(line) if character == "§"]
            marked += [(name, number, column + 1 - k) for k, column in enumerate(marks)]
    status = main(["check", "--json", str(folder / "native_functions.yaml")])
    assert status == (1 if marked else 0)
    return marked, json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("files", CASES.values(), ids=CASES)
def test_every_mistake_is_reported_once_and_in_order(tmp_path, capsys, files):
    files = {"native_functions.yaml": files} if isinstance(files, str) else files
    marked, report = check(tmp_path, files, capsys)
    found = [(Path(e["file"]).name, e["line"], e["column"]) for e in report["errors"]]
    assert found == marked, "\n".join(map(str, report["errors"]))


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        (body("§epx(x)"), "exp"),
        (body("§Sigmoid(x)"), "sigmoid"),
        (body("x", signature="f(§tensor x) -> Tensor"), "Tensor"),
        (body("x", signature="f(Tensor x, §double s) -> Tensor"), "float"),
        (body("x", types="{x: §indx}"), "index"),
        (body("x", **{"§description": "Text."}), "doc"),
        (body("x", require="§lne(x.shape) > 0"), "len"),
    ],
)
def test_the_likely_fix(tmp_path, capsys, text, fix):
    _, report = check(tmp_path, {"native_functions.yaml": text}, capsys)
    assert [e["message"].partition("; ")[2] for e in report["errors"]] == [f"did you mean '{fix}'?"]


def test_json_says_where_a_helper_is_called(tmp_path, capsys):
    _, report = check(tmp_path, with_helper("g(x)", "def g(x):\n    return §y\n"), capsys)
    called = {"file": str(tmp_path / "native_functions.yaml"), "line": 5, "column": 5}
    assert report["errors"][0]["notes"] == [called | {"message": "'g' is called here"}]


def test_json_lists_the_ops_of_a_sound_schema(tmp_path, capsys):
    _, report = check(tmp_path, {"native_functions.yaml": body("x")}, capsys)
    assert report == {"errors": [], "signatures": [UNARY]}


def test_loading_reports_all_that_stops_it_but_not_unused_code(tmp_path):
    unused = "def g(x):\n    return y\n"
    assert compile_schema(write_schema(tmp_path, body("x", helpers="mine.py"), mine=unused))
    with pytest.raises(SchemaError) as caught:
        compile_schema(write_schema(tmp_path, body("a + b")))
    assert [d.location.column for d in caught.value.diagnostics] == [5, 9]


@pytest.mark.parametrize("schema", [BUILT_IN_SCHEMA, *EXAMPLES], ids=lambda path: path.name)
def test_the_survey_blames_no_sound_code(schema):
    reading = Reading(schema)
    reading.survey()
    reading.mistakes.raise_all()
    assert reading.entries


def test_any_slip_gives_diagnostics_and_never_a_traceback(tmp_path):
    generator, path = random.Random(0), tmp_path / "ops.yaml"
    for helper in EXAMPLES[0].parent.glob("*.[cp]*"):
        (tmp_path / helper.name).write_bytes(helper.read_bytes())
    failures = 0
    for example in EXAMPLES * ROUNDS:
        text = re.sub(r"dtypes: .*", "dtypes: float32", example.read_text("utf-8"))
        tokens = re.findall(r"\w+|\W", re.sub(r"(?m)^#.*\n", "", text))
        for _ in range(generator.randint(1, 3)):
            tokens[generator.randrange(len(tokens))] = generator.choice(["", *tokens])
        path.write_text("".join(tokens), "utf-8")
        try:
            check_schema(path)
        except SchemaError as error:
            assert error.diagnostics and "earlier mistake" not in str(error)
            failures += 1
    assert failures > len(EXAMPLES)


CLEAN = """\
- func: f(Tensor x) -> Tensor
  dtypes: [float32, float64]
  helpers: mine.py
  pointwise: |
    y = g(x)
    return y + 1
- func: three(Tensor x) -> Tensor
  dtypes: [float32, float64]
  pointwise: "3"
- func: yes(Tensor x) -> Tensor
  dtypes: [float32, float64]
  pointwise: "True"
"""
HELPER = "def g(x):\n    return 2 * x\n"
SAVED = {
    "a byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "trailing blanks": lambda text: text.replace("\n", "  \n"),
    "comments": lambda text: "# Ops\n" + text.replace("\n", "  # é\n"),
    "a document marker": lambda text: text.replace("- func: f", "---\n- func: f"),
    "a bare number": lambda text: text.replace('"3"', "3"),
    "a bare True": lambda text: text.replace('"True"', "True"),
    "YAML's true": lambda text: text.replace('"True"', "true"),
    "YAML's TRUE": lambda text: text.replace('"True"', "TRUE"),
    "anchors": lambda text: text.replace("[float32, float64]", "*both").replace(
        "*both", "&both [float32, float64]", 1
    ),
    "a merge": lambda text: text.replace("- func: three", "- &base\n  func: three").replace(
        'dtypes: [float32, float64]\n  pointwise: "True"', '<<: *base\n  pointwise: "True"'
    ),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_schema_as_people_save_it_renders_the_same(tmp_path, save):
    def rendered(schema, helper):
        (tmp_path / "ops.yaml").write_bytes(schema.encode())
        (tmp_path / "mine.py").write_bytes(helper.encode())
        return render_library(compile_schema(tmp_path / "ops.yaml"), ["avx2"]).files()

    assert save(CLEAN) != CLEAN
    assert rendered(save(CLEAN), save(HELPER)) == rendered(CLEAN, HELPER)


def test_an_unknown_command_gets_a_suggestion(capsys):
    with pytest.raises(SystemExit) as caught:
        main(["chek"])
    assert caught.value.code == 2
    assert "did you mean 'check'?" in capsys.readouterr().err
