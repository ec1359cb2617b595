"""`opsmith bench` times any op. Nothing here depends on speed."""

import pytest

from support.maths import BUILT_IN

SIZES = ("--size=300", "--size=20000")


@pytest.fixture(autouse=True)
def small_memory(monkeypatch):
    monkeypatch.setattr("opsmith.codegen.commands.bench._BEYOND_CACHES", 1 << 20)


def test_every_kind_of_op_grows_to_each_size(command):
    names = ("hypot", "layer_norm", "gather", "one_hot", "empty_permuted", "var.dim")
    status, report = command("bench", BUILT_IN.path, *names, *SIZES, "--json")
    assert status == 0 and report["memory_bytes_per_second"] > 0
    assert {op["name"] for op in report["ops"]} == set(names)
    for op in report["ops"]:
        small, large = (timing["elements"] for timing in op["timings"])
        assert 100 < small < 900 and 7000 < large < 60_000, op
        assert all(t["seconds"] > 0 < t["copy_seconds"] for t in op["timings"])


def test_a_peer_is_timed_and_plotted(command, tmp_path):
    plot = tmp_path / "speed.svg"
    status, text = command(
        "bench", BUILT_IN.path, "exp", "--against=numpy.exp", *SIZES, "--plot", plot
    )
    assert status == 0 and "memory bandwidth" in text and "note:" not in text
    assert "numpy.exp" in text and text.count("x |") == 2
    assert "numpy.exp, float32" in plot.read_text()


def test_an_entry_names_its_peer_beside_the_schema(command, tmp_path):
    (tmp_path / "doubling_peer.py").write_text("def twice(x):\n    return x + x\n")
    schema = tmp_path / "ops.yaml"
    schema.write_text(
        "- func: scaled(Tensor self, float by=2.0) -> Tensor\n"
        "  dtypes: float64\n  peer: doubling_peer.twice\n  pointwise: by * self\n"
    )
    (op,) = command("bench", schema, "--size=100", "--json")[1]["ops"]
    assert op["timings"][0]["peer_seconds"] > 0 and not op["notes"]


@pytest.mark.parametrize(
    ("peer", "note"), [("numpy.sin", "gives other results"), ("numpy.hypot", "raised TypeError")]
)
def test_a_peer_that_does_other_work_is_noted(command, peer, note):
    status, text = command("bench", BUILT_IN.path, "exp", f"--against=exp={peer}", "--size=100")
    assert status == 0 and f"{peer} {note}" in text


@pytest.mark.parametrize("wrong", ["--size=0", "--against=sin=numpy.sin", "--against=no.such"])
def test_a_wrong_call_is_explained(command, wrong, capsys):
    assert command("bench", BUILT_IN.path, "exp", wrong)[0] == 2
    assert "error:" in capsys.readouterr().err
