"""What `opsmith compat` makes of each sort of change."""

import itertools
import json
import re
import subprocess
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

import opsmith
from opsmith.codegen.cli import main
from opsmith.codegen.compat.resolution import resolve
from opsmith.codegen.dtypes import ARRAY_DTYPES, FLOAT32
from opsmith.codegen.schema.reader import read_entries
from support.schemas import entry, write_schema

ROOT = Path(__file__).parents[2]
EFFECTS = ("fails", "differs", "review", "forward")


def op(arguments="", body="x", dtypes="floating", name="f", returns="Tensor", **keys):
    arguments = f"Tensor x, {arguments}" if arguments else "Tensor x"
    return entry(f"{name}({arguments}) -> {returns}", body, dtypes, **keys)


def bare(*signatures):
    return "".join(f"- func: {signature}\n  variants: function\n" for signature in signatures)


def factory(**keys):
    lines = (f"  {key}: {value}\n" for key, value in {"shape": "size", **keys}.items())
    return "- func: f(int[] size) -> Tensor\n  dtypes: float32\n" + "".join(lines)


@pytest.fixture
def compat(capsys):
    """Gives the findings as 'effect:change', once it has checked the exit status against them."""

    def run(*words):
        status = main(["compat", "--json", "--no-run", *map(str, words)])
        report = json.loads(capsys.readouterr().out)
        breaking = report["fails"] + report["differs"]
        assert status == bool(breaking) == (not report["compatible"])
        assert all(item["advice"] for item in breaking)
        return {f"{effect}:{item['change']}" for effect in EFFECTS for item in report[effect]}

    return run


INT, FLOAT = op("int k", name="f.int"), op("float k", name="f.float")
MUTATING = entry("f(Tensor(a!) x) -> Tensor(a!)", "x", "floating")
COMPOSED = "- func: g(Tensor x) -> Tensor\n  compose: exp(x)\n"
CHANGES = {
    "nothing": (op(), op(), ""),
    "layout and docs": (op(body="x + 1"), op(body="# One more.\nreturn (x+1)", doc="Adds."), ""),
    "a new op": (op(), op() + op(name="g"), "forward:op-added"),
    "an op removed": (op() + op(name="g"), op(), "fails:op-removed"),
    "a new alias": (op(), op(aliases="g"), "forward:alias-added"),
    "an alias removed": (op(aliases="g"), op(), "fails:alias-removed"),
    "an alias moved": (
        op(aliases="h") + op(name="g", body="-x"),
        op() + op(name="g", body="-x", aliases="h"),
        "review:body-changed",
    ),
    "an op renamed": (op(), op(name="g", aliases="f"), "review:made-an-alias forward:op-added"),
    "a built-in op hidden": (
        COMPOSED,
        op(name="exp") + COMPOSED,
        "review:body-changed forward:op-added",
    ),
    # Arguments
    "a last default": (op(), op("int k=1"), "forward:argument-added"),
    "a last default, used": (
        op(),
        op("float k=1", "x * k"),
        "forward:argument-added review:body-changed",
    ),
    "no default": (op(), op("int k"), "fails:required-argument-added"),
    "inserted": (
        op("int k=1"),
        op("int j=1, int k=1"),
        "fails:argument-inserted forward:argument-added",
    ),
    "removed": (op("int j, int k"), op("int k"), "fails:argument-removed"),
    "renamed": (op("int k"), op("int j"), "fails:argument-renamed"),
    "a keyword renamed": (
        op("*, int k=1, int a=2"),
        op("*, int a=2, int j=1"),
        "fails:argument-renamed",
    ),
    "reordered": (op("int j, int k"), op("int k, int j"), "fails:arguments-reordered"),
    "keywords reordered": (op("*, int j, int k"), op("*, int k, int j"), ""),
    "made keyword-only": (op("int k=1"), op("*, int k=1"), "fails:made-keyword-only"),
    "made positional": (op("*, int k=1"), op("int k=1"), "forward:made-positional"),
    "a default changed": (op("int k=1"), op("int k=2"), "differs:default-changed"),
    "a zero's sign": (op("float k=0.0"), op("float k=-0.0"), "differs:default-changed"),
    "a default removed": (op("int k=1"), op("int k"), "fails:default-removed"),
    "a default added": (op("int k"), op("int k=1"), "forward:default-added"),
    "defaults respelled": (
        op("float a=1, float b=1e-5, int[2] c=3, str d='s', ScalarType e=float"),
        op('float a=1.0, float b=0.00001, SymInt[2] c=[3, 3], str d="s", ScalarType e=float32'),
        "",
    ),
    "widened": (op("int k=0"), op("int[1]? k=0"), "forward:type-widened"),
    "widened, with another default": (
        op("int k=-1"),
        op("int? k=None"),
        "differs:default-changed forward:type-widened",
    ),
    "narrowed": (op("float k"), op("int k"), "fails:type-narrowed"),
    "no longer optional": (op("Tensor? w"), op("Tensor w"), "fails:type-narrowed"),
    "a number becomes a tensor": (op("Scalar k"), op("Tensor k"), "forward:type-widened"),
    "a Scalar beside integers": (
        op("float k", dtypes="all"),
        op("Scalar k", dtypes="all"),
        "fails:type-narrowed forward:type-widened",
    ),
    "another length": (op("int[2] k"), op("int[3] k"), "differs:length-changed"),
    # Results
    "mutation": (
        op(),
        MUTATING,
        "differs:mutation-changed differs:result-changed fails:dtype-dropped",
    ),
    "another annotation": (MUTATING, MUTATING.replace("a!", "b!"), ""),
    "another result": (
        op(),
        op(body="x, x", returns="(Tensor, Tensor)"),
        "fails:results-changed review:body-changed",
    ),
    # Dtypes
    "a dtype dropped": (op(), op(dtypes="[float32, float64]"), "fails:dtype-dropped"),
    "a dtype added": (op(), op(dtypes="[floating, float8]"), "forward:dtype-added"),
    "a wider float added": (
        op(dtypes="float32"),
        op(dtypes="[float32, float64]"),
        "forward:dtype-added differs:promotion-changed",
    ),
    "a wider float added, as advised": (
        op(dtypes="float32"),
        op(dtypes="[float32, float64]", integers="float32"),
        "forward:dtype-added",
    ),
    "a factory's wider float": (
        factory(),
        factory().replace("float32", "floating"),
        "differs:result-dtype-changed",
    ),
    "integers no longer promoted": (
        op(),
        op(dtypes="all"),
        "differs:result-dtype-changed",
    ),
    "out_dtype": (op(), op(out_dtype="float32"), "differs:result-dtype-changed"),
    "out_dtype respelled": (op(), op(out_dtype="x"), ""),
    "integers": (
        op(dtypes="all"),
        op(dtypes="all", integers="int64"),
        "differs:result-dtype-changed",
    ),
    "an index fixed": (
        op("Tensor k", types="{k: index}"),
        op("Tensor k", types="{k: int32}"),
        "fails:dtype-dropped differs:input-narrowed forward:dtype-added",
    ),
    "a tensor that no longer promotes": (
        op("Tensor w"),
        op("Tensor w", types="{w: T}"),
        "differs:result-dtype-changed forward:dtype-added",
    ),
    "an optional dtype": (op(), op("*, ScalarType? dtype=None"), "forward:argument-added"),
    # Overloads
    "an overload after": (FLOAT, FLOAT + INT, "forward:overload-added"),
    "an overload before": (FLOAT, INT + FLOAT, "differs:call-captured forward:overload-added"),
    "an overload apart": (FLOAT, op("str k", name="f.str") + FLOAT, "forward:overload-added"),
    "overloads swapped": (INT + FLOAT, FLOAT + INT, "differs:call-captured"),
    "an overload removed": (INT + FLOAT, FLOAT, "fails:overload-removed"),
    "an earlier overload widened": (
        INT + FLOAT,
        op("Scalar k", name="f.int") + FLOAT,
        "differs:call-captured forward:type-widened",
    ),
    "an overload for integers": (
        op(),
        op(name="f.int", dtypes="integral") + op(),
        "differs:call-captured forward:overload-added",
    ),
    "an overload for dtypes that were refused": (
        op(dtypes="[int32, float32]"),
        op(name="f.short", dtypes="int16") + op(dtypes="[int32, float32]"),
        "forward:overload-added",
    ),
    # Rules
    "a requirement": (op("int k"), op("int k", require="k > 0"), "fails:requirement-added"),
    "one on a shape": (op(), op(require="x.shape[-1] % 2 == 0"), "fails:requirement-added"),
    "one tightened": (
        op("float k", require="k >= 0"),
        op("float k", require="k > 0"),
        "fails:requirement-added",
    ),
    "one loosened": (
        op("int k", require="k > 0"),
        op("int k", require="k == -1 or k >= 0"),
        "forward:requirement-dropped",
    ),
    "one reworded": (op("int k", require="0 < k < 4"), op("int k", require="k in (1, 2, 3)"), ""),
    "one on a new argument": (
        op(),
        op("str mode='a'", require="mode == 'a' or x.ndim == 2"),
        "forward:argument-added",
    ),
    "one that a default fails": (
        op(),
        op("int k=0", require="k > 0"),
        "fails:requirement-added forward:argument-added",
    ),
    "one that is hard to judge": (
        op(),
        op("int k=1", require="x.ndim % k == 0"),
        "review:requirement-added forward:argument-added",
    ),
    "a shape": (factory(), factory(shape="(*size, 1)"), "review:rule-changed"),
    "a fill": (factory(fill=0), factory(), "review:rule-changed"),
    "a layout": (op(), op(strides="contiguous"), "review:rule-changed"),
    "a derivative": (op(), op(derivative="2"), "review:rule-changed"),
    "a bound": (op(ulp=1), op(ulp=2), "review:bound-loosened"),
    "a permutation": (
        factory(),
        factory(permutation="{size: 2}"),
        "fails:permutation-added review:rule-changed",
    ),
    "negative dims": (
        factory(permutation="{size: {length: 2, wrap: true}}"),
        factory(permutation="{size: 2}"),
        "fails:wrap-dropped",
    ),
    # PyTorch's files
    "ahead of an out that binds by name": (
        bare("f.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)"),
        bare("f.out(Tensor x, int k=1, *, bool b=False, Tensor(a!) out) -> Tensor(a!)"),
        "forward:argument-added",
    ),
    "ahead of a positional out": (
        bare("f(Tensor x) -> Tensor", "f.out(Tensor x, Tensor(a!) out) -> Tensor(a!)"),
        bare(
            "f(Tensor x, int k=1) -> Tensor",
            "f.out(Tensor x, int k=1, Tensor(a!) out) -> Tensor(a!)",
        ),
        "fails:argument-inserted forward:argument-added",
    ),
    "a view becomes a copy": (
        bare("f(Tensor(a) x) -> Tensor(a)"),
        bare("f(Tensor x) -> Tensor"),
        "differs:result-changed",
    ),
    "a named result": (
        bare("f(Tensor x) -> (Tensor values, Tensor indices)"),
        bare("f(Tensor x) -> (Tensor values, Tensor places)"),
        "fails:result-renamed",
    ),
    "signatures against a schema": (bare("f(Tensor x) -> Tensor"), op(), ""),
}


@pytest.mark.parametrize(("old", "new", "expected"), CHANGES.values(), ids=CHANGES)
def test_change(tmp_path, compat, old, new, expected):
    paths = [write_schema(tmp_path / side, text) for side, text in (("old", old), ("new", new))]
    assert compat(*paths) == set(expected.split())


HELPER = (
    'TWO = 2\n\ndef g(x):\n    """Doubles."""\n    return TWO * x\n\ndef unused(x):\n    return x\n'
)


@pytest.mark.parametrize(
    ("helper", "expected"),
    [
        (HELPER.replace("= 2", "= 3"), {"review:helper-changed"}),
        (HELPER.replace("Doubles", "Twice").replace("return x", "return -x"), set()),
    ],
)
def test_only_the_helpers_that_a_body_reaches_count(tmp_path, compat, helper, expected):
    schema = op(body="g(x)", helpers="mine.py")
    old = write_schema(tmp_path / "old", schema, mine=HELPER)
    assert compat(old, write_schema(tmp_path / "new", schema, mine=helper)) == expected


def test_an_old_version_without_its_helpers(tmp_path, compat, capsys):
    schema = op(body="g(x)", dtypes="float32", helpers="mine.py")
    old, new = write_schema(tmp_path / "old", schema), write_schema(tmp_path, schema, mine=HELPER)
    assert compat(old, new) == {"review:helpers-unread"}
    assert main(["compat", str(old), str(new)]) == 1
    assert re.search(r"cannot read .*mine.py.*--no-run", capsys.readouterr().err, re.S)


@pytest.mark.parametrize(
    ("new", "problem"),
    [
        (op(body="sigmod(x)"), "did you mean 'sigmoid'"),
        (op() + op(name="g", body="y"), "unknown name 'y'"),
        (op().replace("dtypes", "dtype"), "did you mean 'dtypes'"),
    ],
)
def test_a_version_that_cannot_be_loaded_is_not_compatible(tmp_path, capsys, new, problem):
    paths = write_schema(tmp_path / "old", op()), write_schema(tmp_path / "new", new)
    assert main(["compat", "--no-run", *map(str, paths)]) == 1
    assert problem in capsys.readouterr().err


def test_hand_written_kernels(tmp_path, compat):
    old = write_schema(tmp_path / "old", factory(dispatch="{cpu: a.py, cuda: a.py}"), a="one")
    new = write_schema(tmp_path / "new", factory(dispatch="{cpu: a.py}"), a="two")
    assert compat(old, new) == {"fails:device-dropped", "review:body-changed"}


def test_a_hand_written_kernel_s_headers(tmp_path, compat):
    schema, source = factory(dispatch="{cpu: a.py}"), '#include "b.py"'
    old, new = (
        write_schema(tmp_path / c, schema, a=source, b='#include "c.py"', c=c) for c in "12"
    )
    assert compat(old, new) == {"review:body-changed"}


def test_old_calls_are_replayed_where_reading_cannot_tell(tmp_path, capsys):
    versions = {
        "same": (op(body="x + x"), op("float k=2", "k * x")),
        "rounded": (op(body="floor(x / 3) - x * x"), op(body="fma(-x, x, floor(x * (1 / 3)))")),
        "far": (op(body="lesser(x, 500)"), op(body="lesser(x, 900)")),
        "spot": (op(body="x * x"), op(body="0 if x == 7 else x * x")),
        "slightly": (op(body="x * 0.7071"), op(body="x * 0.70715")),
        "slope": (op(body="-x"), op(body="-x", derivative="1")),
        "value": (op(body="x + x"), op("float k=3", "k * x")),
        "error": (op(), op(body="if x < 0:\n    raise ValueError('negative')\nreturn x")),
        "shape": (factory(), factory(shape="(*size, 1)")),
    }
    paths = []
    for side in (0, 1):
        texts = (pair[side].replace(" f(", f" {name}(") for name, pair in versions.items())
        text = "".join(texts).replace("floating", "float32")
        paths.append(str(write_schema(tmp_path / str(side), text)))
    assert main(["compat", "--json", *paths]) == 1
    report = json.loads(capsys.readouterr().out)
    (error,), (far, spot, slightly, slope, value, shape) = report["fails"], report["differs"]
    assert re.fullmatch(r"far\(x=\S+\) now gives \S+ in float32, not 500.0", far["message"])
    assert spot["message"] == "spot(x=7.0) now gives 0.0 in float32, not 49.0"
    assert slightly["op"] == "slightly"
    assert slope["message"].startswith("the gradient by 'x' of slope(")
    assert re.fullmatch(r"error\(x=float32.*\) now raises ValueError: .*negative", error["message"])
    now, was = re.search(r"now gives (\S+) .*, not (\S+)", value["message"]).groups()
    assert float(now) == pytest.approx(1.5 * float(was))
    assert re.search(r"now gives float32\[.*, 1\], not", shape["message"])
    assert re.search(r"; \d+ old calls gave the same", report["review"][0]["message"])


def test_strict_and_allow(tmp_path):
    old = str(write_schema(tmp_path / "old", op() + op(name="g.one")))
    new = str(write_schema(tmp_path / "new", op(body="-x") + op("int k", name="g.one")))
    words = ["compat", "--no-run", old, new]
    assert main(words) == 1
    assert main([*words, "--allow", "g"]) == 0
    assert main([*words, "--allow", "g", "--strict"]) == 1
    assert main([*words, "--allow", "g.*", "--allow", "f", "--strict"]) == 0


def test_git_revisions(tmp_path, compat, monkeypatch, capsys):
    def git(*words):
        author = ["-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=no"]
        subprocess.run(["git", *author, *words], cwd=tmp_path, check=True, capture_output=True)

    git("init")
    for tag, factor, arguments in (("release/1", "2", "int k=1"), ("release/2", "3", "")):
        (tmp_path / "shared.py").write_text(f"TWO = {factor}\n")
        mine = "from ..shared import TWO\n"
        path = write_schema(
            tmp_path / "my ops", op(arguments, "TWO * x", "float32", helpers="a.py"), a=mine
        )
        git("add", ".")
        git("commit", "-m", tag)
        git("branch", tag)
    changes = {"fails:argument-removed", "review:helper-changed"}
    assert compat("HEAD~1", path) == changes
    monkeypatch.chdir(path.parent)
    assert compat("release/1") == compat("release/1", "HEAD") == changes
    assert compat("release/1:my ops/native_functions.yaml", "release/2") == changes
    assert compat("HEAD:./native_functions.yaml") == set()
    (tmp_path / "shared.py").write_text("TWO = 4\n")
    assert compat("--run", "HEAD") == {"differs:call-differs", "review:helper-changed"}
    for words, problem in ((["absent.yaml"], "neither a file"), (["HEAD:absent"], "has no file")):
        assert main(["compat", *words]) == 2
        assert problem in capsys.readouterr().err


def test_pytorch_s_own_file(tmp_path, capsys):
    theirs = files("torchgen") / "packaged/ATen/native/native_functions.yaml"
    before = "one_hot(Tensor self, int num_classes=-1"
    changed = theirs.read_text("utf-8").replace(before, f"{before}, ScalarType dtype=long")
    (merged := tmp_path / "merged.yaml").write_text(changed, "utf-8")
    assert main(["compat", "--json", str(theirs), str(merged)]) == 0
    report = json.loads(capsys.readouterr().out)
    found = [(effect, item["op"]) for effect in EFFECTS for item in report[effect]]
    assert found == [("forward", "one_hot")]


def test_the_built_in_library_takes_every_call_that_its_last_release_did(capsys):
    released = ROOT / "released/native_functions.yaml"
    status = main(["compat", "--no-run", str(released), str(ROOT / "native_functions.yaml")])
    assert status == 0, capsys.readouterr().out


def test_dtypes_are_resolved_as_the_core_does(tmp_path):
    torch = pytest.importorskip("torch")
    typings = [
        {"dtypes": "[float16, float64, float8_e5m2]"},
        {"dtypes": "[int16, float32]", "integers": "int16"},
        {"dtypes": "[uint8, float32]", "types": "{w: T}"},
        {"dtypes": "[bool, int8, int16]", "types": "{w: int16}"},
        {"dtypes": "float32", "types": "{w: [int8, int64]}", "out_dtype": "w", "body": "w"},
        {"dtypes": "float32", "types": "{w: index}"},
    ]
    text = "".join(op("Tensor w", name=f"f{k}", **typing) for k, typing in enumerate(typings))
    text += entry("g(Tensor(a!) x, Tensor w) -> Tensor(a!)", "w", "[int8, float32]")
    lib = opsmith.load(path := write_schema(tmp_path, text))
    for declared, pair in itertools.product(
        read_entries(path), itertools.product(ARRAY_DTYPES, repeat=2)
    ):
        arrays = [torch.zeros(1, dtype=getattr(torch, dtype.name)) for dtype in pair]
        try:
            actual = str(getattr(lib, declared.signature.name)(*arrays).dtype)
        except TypeError:
            actual = None
        found = resolve(declared, dict(zip("xw", pair, strict=True)), None, FLOAT32)
        assert actual == (found and f"torch.{found.results[0]}"), (declared.signature.name, pair)


def test_a_new_last_argument_leaves_out_where_it_was(tmp_path):
    lib = opsmith.load(write_schema(tmp_path, op("float k=1", "k * x", "float32")))
    x, out = np.float32([2]), np.float32([0])
    assert lib.f(x, out=out) is out
    with pytest.raises(TypeError, match="at most 2 positional"):
        lib.f(x, 1.0, out)
