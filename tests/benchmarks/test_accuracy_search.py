"""`make accuracy` finds a fault in a narrow range of inputs, and keeps what it found."""

import math
from dataclasses import replace

from benchmarks.accuracy import __main__ as command
from benchmarks.accuracy import page
from benchmarks.accuracy.records import Record, read_records, write_records
from benchmarks.accuracy.search import Effort, Worst
from support.maths import BUILT_IN, VARIANTS


def test_the_sweep_finds_what_a_sample_would_miss(tmp_path, capsys):
    schema = tmp_path / "ops.yaml"
    schema.write_text(
        "- func: root(Tensor x) -> Tensor\n  dtypes: [float32, float64]\n"
        "  ulp: 1\n  reference: mpmath.sqrt\n"
        "  pointwise: sqrt(x) * (1.000001 if T == float32 and 1e30 < x < 1.001e30 else 1.0)\n"
    )
    assert command.main(["--schema", str(schema), "--stride=4099", "--samples=20"]) == 1
    (line,) = (line for line in capsys.readouterr().out.splitlines() if "OVER" in line)
    dtype, ulp, _, x, _ = line.split()
    assert dtype == "float32" and 7 < float(ulp) < 18 and 1e30 < float(x) < 1.001e30


def test_only_a_changed_op_or_more_effort_is_measured_again():
    effort = Effort(stride=1 << 20, samples=8)

    def measure(known, effort=effort):
        return command._measure(BUILT_IN.path, "exp", "exp", effort, known, reuse=True)

    first = measure(None)
    assert measure(first) is first
    assert measure(changed := replace(first, fingerprint="other")) is not changed
    assert measure(first, replace(effort, samples=9)).effort.samples == 9


def test_records_keep_every_bit(tmp_path):
    worst = {"float64": Worst(math.inf, (-0.0, 5e-324, -math.inf, 2**62 + 1))}
    records = {"f(mode='a')": Record("0f", Effort(7, 100), worst, 0.5)}
    write_records(records, tmp_path / "worst.json")
    assert repr(read_records(tmp_path / "worst.json")) == repr(records)


def test_the_page_shows_the_record_of_every_op():
    records, text = read_records(), (page.DOCS / "accuracy.md").read_text(encoding="utf-8")
    assert {str(variant) for variant in VARIANTS} <= set(records), "run `make accuracy`"
    assert page.with_table(text, "ours", page.our_table(records)) == text
