"""`opsmith test` finds planted faults, passes sound ops, and says what it left out."""

from pathlib import Path

import pytest

import opsmith
from opsmith.codegen.verification import backends
from support.maths import BUILT_IN
from support.schemas import entry, write_schema

PLANTED = Path(__file__).with_name("planted.yaml")
EXAMPLES = Path(__file__).parents[2] / "examples"
FAULTS = ("constant", "far_out", "threshold", "row", "integer", "by_hand")
ONE_ISA = ("--backend", opsmith.cpu_isa())
QUICK = (*ONE_ISA, "--no-gradients", "--json")


@pytest.fixture(scope="module")
def planted(command):
    status, report = command("test", PLANTED, *QUICK)
    assert status == 1 and not report["passed"]
    return {op["name"]: op for op in report["ops"]}


def failures(op):
    return [failure for found in op["dtypes"].values() for failure in found["failures"]]


def gaps(op):
    return " ".join(gap["what"] for gap in op["gaps"])


@pytest.mark.parametrize(
    "name",
    ["too_tight", *(f"wrong_{what}" for what in FAULTS)],
)
def test_a_planted_fault_fails(planted, name):
    assert not planted[name]["passed"]
    assert [failure["cause"] for failure in failures(planted[name])] == ["value"]


def test_the_worst_input_is_one_that_has_the_fault(planted):
    (far_out,), (row,) = (failures(planted[name]) for name in ("wrong_far_out", "wrong_row"))
    assert float(far_out["example"]["arguments"]["self"]["values"]) <= -1e6
    assert far_out["example"]["actual"] == 0 > far_out["example"]["expected"]
    assert row["example"]["arguments"]["self"]["shape"][-1] > 64


def test_an_op_that_cannot_be_tested_fails_and_says_why(planted):
    assert "mpmath's numbers" in planted["wrong_reference"]["obstacle"]
    assert "'samples:'" in planted["never_accepted"]["obstacle"]
    assert "key * key == 1234321" in planted["never_accepted"]["obstacle"]
    assert not planted["wrong_reference"]["passed"] and not planted["never_accepted"]["passed"]


def test_ranks_are_read_off_an_indexed_body(command, tmp_path):
    body = "out[i] = a[i[0], 0, 0, 0, 0, 1] * b[i[0], 1, 0, 0, 0] + c[1, 0, 0, 0, 0, 0, i[0]]"
    signature = "f(Tensor a, Tensor b, Tensor c) -> Tensor"
    schema = write_schema(tmp_path, entry(signature, body, kind="indexed", shape="a.shape[:1]"))
    status, report = command("test", schema, *QUICK, "--samples=8")
    assert status == 0 and report["ops"][0]["dtypes"]["float32"]["compared"]


def test_an_op_that_could_not_be_tested_is_not_said_to_be_wrong(command):
    status, text = command("test", PLANTED, "wrong_reference", *ONE_ISA)
    assert status == 1 and text.startswith("wrong_reference: NOT TESTED")


@pytest.mark.parametrize("name", ["helped", "cancels", "overflows", "checked"])
def test_a_sound_op_passes(planted, name):
    (found,) = planted[name]["dtypes"].values()
    assert planted[name]["passed"] and found["compared"] > 200


def test_the_running_bound_allows_for_cancellation(planted):
    worst = planted["cancels"]["dtypes"]["float32"]["worst"]
    assert 1000 < worst["error"] <= worst["allowed"]


def test_what_is_left_out_is_reported(planted):
    assert "overflows or underflows" in gaps(planted["overflows"])
    assert "name a 'reference:'" in gaps(planted["guesses"])
    assert planted["guesses"]["passed"] and not gaps(planted["helped"])


def test_an_op_without_the_chosen_dtype_is_skipped(command):
    status, text = command("test", PLANTED, "too_tight", *ONE_ISA, "--dtype=float16")
    assert status == 0 and text.startswith("too_tight: skipped")


def test_a_wrong_derivative_fails_and_is_printed(command):
    status, text = command("test", PLANTED, "wrong_derivative", *ONE_ISA, "--samples=8")
    assert status == 1
    assert "is not the slope of its reference" in text and "worst input: self=" in text
    assert text.endswith("1 failed: wrong_derivative\n")


def test_every_back_end_and_both_gradients_and_the_plot(command, tmp_path):
    schema = write_schema(
        tmp_path, entry("mix(Tensor a, Tensor b, float limit=6.0) -> Tensor", "a * tanh(b / limit)")
    )
    plot = tmp_path / "errors.svg"
    status, report = command("test", schema, "--samples=20", "--json", "--plot", plot)
    assert status == 0
    assert set(backends.cpu_isas()) <= set(report["backends"])
    assert ("cuda" in report["backends"]) != ("cuda" in report["absent_backends"])
    assert report["ops"][0]["dtypes"]["float32"]["gradients"] > 100
    assert "mix" in plot.read_text()


def test_the_host_executor_runs_on_request(command, tmp_path):
    """The CPU's kernel is changed, and with no reference only the GPU's can show that."""
    kernels = {name: (EXAMPLES / name).read_text() for name in ("nms.yaml", "nms.cpp", "nms.cu")}
    kernels["nms.cpp"] = kernels["nms.cpp"].replace("kept++] = order[place]", "kept++] = place")
    assert kernels["nms.cpp"] != (EXAMPLES / "nms.cpp").read_text()
    for name, text in kernels.items():
        (tmp_path / name).write_text(text)
    arguments = ("test", tmp_path / "nms.yaml", *QUICK, "--dtype=float32", "--samples=30")
    assert command(*arguments)[0] == 0
    status, report = command(*arguments, "--host-executor")
    assert status == 1
    assert {failure["backend"] for failure in failures(report["ops"][0])} == {"host-executor"}


def test_a_crash_is_a_finding_and_the_next_op_is_still_tested(command, tmp_path):
    (tmp_path / "crash.cpp").write_text(
        "static void crash(opsmith::Context&, opsmith::Tensor<const float>, "
        "opsmith::Tensor<float>) { __builtin_trap(); }\n"
    )
    schema = tmp_path / "ops.yaml"
    schema.write_text(
        "- {func: 'crash(Tensor x) -> Tensor', dtypes: float32, shape: x.shape,"
        " dispatch: {cpu: crash.cpp}}\n"
        "- {func: 'count(Tensor n) -> Tensor', dtypes: int32, pointwise: "
        '"k = 0\\nwhile k < n:\\n  k += 1\\nreturn k"}\n'
    )
    status, report = command("test", schema, *QUICK, "--samples=8")
    crash, count = report["ops"]
    assert status == 1 and "ended its process" in failures(crash)[0]["message"]
    assert count["passed"] and "too many steps" in gaps(count)


@pytest.mark.parametrize("schema", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
def test_the_examples_pass(command, schema):
    status, report = command("test", schema, *QUICK, "--dtype=float32", "--samples=10")
    assert status == 0, report
    assert all(op["dtypes"]["float32"]["calls"] for op in report["ops"])


def test_the_built_in_ops_pass(command):
    """tests/maths holds the pointwise ones that name a reference to it."""
    names = [
        name
        for name, subject in BUILT_IN.subjects.items()
        if not (subject.is_elementwise and subject.entry.reference)
    ]
    arguments = (*QUICK, "--dtype=float32", "--dtype=int8", "--samples=8")
    status, report = command("test", BUILT_IN.path, *names, "gelu", "zeta", *arguments)
    assert status == 0, [op for op in report["ops"] if not op["passed"]]


@pytest.mark.parametrize(
    "wrong", ["no_such_op", "--backend=sparc", "--samples=0", "--dtype=int4", "--plot=errors.txt"]
)
def test_a_wrong_call_is_explained(command, wrong, capsys):
    assert command("test", PLANTED, wrong)[0] == 2
    assert "error:" in capsys.readouterr().err
