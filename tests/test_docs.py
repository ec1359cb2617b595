"""The samples in the README and the docs."""

import re
from pathlib import Path

import numpy as np
import pytest

import opsmith
from opsmith.codegen.language.library import compile_schema
from support.schemas import entry, write_schema

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def samples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


# The tutorial has a test of its own, and a mistake on purpose.
WITH_SCHEMAS = [page for page in PAGES if samples(page, "yaml") and page.name != "tutorial.md"]


@pytest.mark.parametrize("page", WITH_SCHEMAS, ids=lambda page: page.name)
def test_schemas_have_no_mistakes(page, tmp_path):
    (tmp_path / "above.cpp").touch()
    for sample in samples(page, "yaml"):
        assert len(compile_schema(write_schema(tmp_path, sample))) == sample.count("- func:")


@pytest.mark.parametrize(
    ("name", "function"), [("language.md", "softplus"), ("gradients.md", "soft_ramp")]
)
def test_the_helper_files(name, function, tmp_path):
    (helper,) = (s for s in samples(ROOT / "docs" / name, "python") if f"def {function}" in s)
    schema = entry("f(Tensor x) -> Tensor", f"{function}(x)", "floating", helpers="mine.py")
    (op,) = compile_schema(write_schema(tmp_path, schema, mine=helper))
    assert len(op.kernels) == 4


def test_the_gradients_sample_finds_the_second_derivative():
    names = {}
    exec(samples(ROOT / "docs/gradients.md", "python")[0], names)
    x = names["x"]
    s = 1 / (1 + np.exp(-x))
    np.testing.assert_allclose(names["curvature"], s * (1 - s) * (2 + x * (1 - 2 * s)))


def test_the_hand_written_kernel(tmp_path):
    page = ROOT / "docs/dispatch.md"
    (tmp_path / "above.cpp").write_text(samples(page, "cpp")[0])
    lib = opsmith.load(write_schema(tmp_path, samples(page, "yaml")[0]))
    assert lib.above(np.float32([[3, 1], [0, 2]]), 1.5).tolist() == [3, 2]


@pytest.mark.parametrize("name", ["README.md", "docs/calling.md", "docs/packaging.md"])
def test_a_page_prints_what_it_says(name, tmp_path, monkeypatch, capsys):
    for schema in samples(ROOT / name, "yaml")[:1]:
        write_schema(tmp_path, schema)
    monkeypatch.chdir(tmp_path)
    program = "".join(samples(ROOT / name, "python"))
    exec(program, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^print\(.*  # (.*)$", program, re.M)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", page.read_text("utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
