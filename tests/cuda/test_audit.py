"""The audit of machine code: that the built-in kernels pass it, and that it can fail."""

import re
import subprocess
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import pytest

from opsmith.codegen.build.cuda_compiler import nvcc
from opsmith.codegen.cli import main
from opsmith.codegen.dtypes import FLOAT32, FLOAT64
from opsmith.codegen.inspection import explain
from opsmith.codegen.inspection.audit import BUDGET, Audited, Rule, audit_kernels
from opsmith.codegen.inspection.disassembly import read_kernels
from opsmith.codegen.inspection.intents import Intent, intent_of_body, is_contiguous
from opsmith.codegen.language.bodies import variable_choices
from opsmith.codegen.language.library import compile_schema
from support.nvcc import (
    ARCHITECTURE,
    SAMPLE,
    compile_strictly,
    sampled_built_ins,
    sampled_derivatives,
    sampled_dtypes,
)
from support.schemas import entry, write_schema

HERE = Path(__file__).parent
BREACHES = {
    "sound_wide": [],
    "local_array_wide": [Rule.LOCAL_MEMORY],
    "spilling_wide": [Rule.LOCAL_MEMORY],
    "narrow_load_wide": [Rule.NARROW_ACCESS],
    "narrow_store_wide": [Rule.NARROW_ACCESS],
    "divides_32_narrow": [Rule.INTEGER_DIVISION],
    "divides_signed_narrow": [Rule.INTEGER_DIVISION],
    "divides_64_narrow": [Rule.INTEGER_DIVISION],
    "double_literal_narrow": [Rule.FLOAT64],
    "double_in_a_callee_narrow": [Rule.FLOAT64],
}


@pytest.fixture(scope="module")
def built_in():
    return sampled_built_ins()


@pytest.fixture(scope="module")
def audits(built_in):
    """It fails if nvcc warns of anything."""
    owned = defaultdict(list)
    for binary in compile_strictly("builtins", built_in, ARCHITECTURE):
        for code in read_kernels(binary):
            owned[code.owner].append(code)
    found = {f"cuda/{own.slug}.cu": audit_kernels(owned[own.slug], own.op) for own in built_in}
    return found | {"services/": audit_kernels(owned[""], None)}


def test_derived_ops_compile_without_warnings():
    derived = sampled_derivatives()
    objects = compile_strictly("derived", derived, ARCHITECTURE, services=False)
    owners = {code.owner for binary in objects for code in read_kernels(binary)}
    assert owners == {sources.slug for sources in derived}


@pytest.mark.parametrize("rule", Rule, ids=lambda rule: rule.name.lower())
def test_every_built_in_kernel_keeps(rule, audits):
    kernels = [(name, kernel) for name, found in audits.items() for kernel in found]
    broken = [(name, k.code.name) for name, k in kernels if rule in k.broken_rules()]
    if rule is Rule.LOCAL_MEMORY:  # The docs give this one exception.
        broken = [pair for pair in broken if not re.search("airy_ai.*Float64Body", " ".join(pair))]
    assert broken == []


def test_no_kernel_escapes_the_audit(audits, built_in):
    for sources in built_in:
        kernels = audits[f"cuda/{sources.slug}.cu"]
        by_family = Counter(kernel.code.name.partition("<")[0] for kernel in kernels)
        choices = zip(variable_choices(sources.op.entry), sources.op.variants, strict=True)
        built = {
            kernel for (dtype, *_), kernel in choices if dtype in sampled_dtypes(sources.op.entry)
        }
        assert by_family[f"{sources.op.entry.kind.value}_narrow"] == len(built)
        assert len(kernels) <= 3 * len(built)
        assert any(is_contiguous(name) for name in by_family) == (sources.slug != "scatter_add")
        if sources.slug not in SAMPLE:
            continue
        for intent in (kernel.intent for kernel in kernels):
            assert intent.uses_float64 == (FLOAT64 in (*intent.inputs, *intent.outputs))
            assert not intent.divides_integers
    names = " ".join(
        k.code.name for name in audits if "services" in name for k in audits[name] if k.path
    )
    assert all(word in names for word in ("Cast<", "Move<", "Fill<", "_square<", "_channels<"))


def test_the_docs_mark_each_op_of_theirs_that_is_over_the_budget(audits, built_in):
    def over(table):
        rows = [
            line.split("|")[1:] for line in table.splitlines() if "**" in line and line[0] == "|"
        ]
        return {(row[0].strip(), k) for row in rows for k, cell in enumerate(row) if "**" in cell}

    docs = (HERE.parents[1] / "docs/cuda-kernels.md").read_text()
    measured = explain.budget_table([own for own in built_in if f"| {own.slug} " in docs], audits)
    assert over(measured) <= over(docs), measured


@pytest.mark.parametrize("op", ["exp", "log", "log1p", "tanh", "sigmoid"])
def test_half_precision_fits_the_budget(op, audits):
    halves = [k for k in audits[f"cuda/{op}.cu"] if k.path and k.intent.outputs[0].is_narrow]
    assert [10 < kernel.per_four_bytes <= BUDGET for kernel in halves] == [True, True]


@pytest.mark.parametrize("architecture", [75, ARCHITECTURE, 120])
def test_each_breach_is_found(architecture, tmp_path):
    binary = tmp_path / "breaches.o"
    subprocess.run(
        [*nvcc([architecture]).command, "-c", HERE / "breaches.cu", "-o", binary], check=True
    )
    floats = Intent((FLOAT32,), (FLOAT32,))
    found = {code.name: [*Audited(code, floats).broken_rules()] for code in read_kernels(binary)}
    assert found == BREACHES
    # A rowwise kernel is judged as a whole, and not by its hot path.
    for code in read_kernels(binary):
        renamed = replace(code, name=f"rowwise_{code.name}")
        assert [*Audited(renamed, floats).broken_rules()] == BREACHES[code.name]


@pytest.mark.parametrize(
    ("body", "float64", "divides"),
    [
        ("x * 0.1 + scale", False, False),
        ("x * float(float64(scale) / 3)", False, False),  # The host works this out.
        ("float(float64(x) * 0.1)", True, False),
        ("float(int(x) // int(scale))", False, True),
    ],
)
def test_only_the_body_can_allow_float64_or_division(body, float64, divides, tmp_path):
    (op,) = compile_schema(
        write_schema(tmp_path, entry("f(Tensor x, float scale) -> Tensor", body))
    )
    intent = intent_of_body(op, op.kernels[0])
    assert (intent.uses_float64, intent.divides_integers) == (float64, divides)


def polynomial(terms):
    return f"polynomial(x, {tuple(k + 0.5 for k in range(terms + 1))})"


def test_explain_counts_the_path_that_a_typical_value_takes(tmp_path, capsys):
    branching = f"""
        if x < 0:
            return x
        if x > 100:
            return {polynomial(70)}
        return {polynomial(20)}
    """
    bodies = {"short": polynomial(10), "long": polynomial(20), "branching": branching}
    text = "".join(entry(f"{name}(Tensor x) -> Tensor", body) for name, body in bodies.items())
    assert main(["explain", "*", str(write_schema(tmp_path, text))]) == 0
    printed = capsys.readouterr().out
    assert printed.count("struct Float32Body") == 3 and "Every kernel passes" in printed
    rows = re.findall(
        r"pointwise_wide<Float32Body>.* 128 +\| +128 +\| +(\d+) \| +(\d+) \|", printed
    )
    short, long, branches = (int(per_element) for per_element, _ in rows)
    assert long - short == pytest.approx(10, abs=1)
    assert long < branches < long + 16
    assert int(rows[0][1]) == pytest.approx(short / 2, abs=1)


def test_explain_knows_every_kind(capsys):
    assert main(["explain", "*", str(HERE.parents[1] / "examples" / "nms.yaml")]) == 0
    assert main(["explain", "*", str(HERE.parents[1] / "examples" / "write_kv_cache.yaml")]) == 0
    assert main(["explain", "*", str(HERE.parents[1] / "examples" / "cross_entropy.yaml")]) == 0
    printed = capsys.readouterr().out
    assert "cross_entropy has no kernel of its own: it calls other ops" in printed
    assert re.search(r"\| keep_boxes<float> ", printed)
    for family in ("rowwise_wide", "indexed_moving"):
        assert re.search(rf"\| {family}<Bfloat16Body> +\| +\d+ \| +0 \|.* 128 ", printed)


def test_a_finding_fails_explain(tmp_path, capsys, monkeypatch):
    schema = write_schema(tmp_path, entry("f(Tensor x) -> Tensor", "float(float64(x) * 0.1)"))
    assert main(["explain", "f", str(schema), "--summary"]) == 0
    monkeypatch.setattr("opsmith.codegen.inspection.intents._casts_to_float64", lambda _: False)
    assert main(["explain", "f", str(schema), "--summary"]) == 1
    assert "Float32Body>, 2> computes in float64" in capsys.readouterr().out
