"""Every code block of every Markdown file does what its page says."""

import sys
from pathlib import Path

import pytest

from support.installed import ROOT, Environment
from support.pages import PAGES, Page
from support.reader import Reader

TUTORIAL = ROOT / "docs/tutorial.md"
OUR_ENVIRONMENT = Environment(Path(sys.prefix))


@pytest.mark.parametrize("page", [p for p in PAGES if p.blocks and p.path != TUTORIAL], ids=str)
def test_a_page(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    Reader(OUR_ENVIRONMENT, tmp_path).follow(page)


def test_the_tutorial_and_the_readme_of_its_package(installed, tmp_path):
    """It installs a package, so it needs an environment of its own."""
    Reader(installed, tmp_path).follow(Page(TUTORIAL))
    (readme,) = tmp_path.glob("*/README.md")
    Reader(installed, tmp_path).follow(Page(readme))


def fenced(kind, text):
    return f"```{kind}\n{text}\n```\n"


@pytest.mark.parametrize(
    ("markdown", "complaint"),
    [
        (fenced("toml", "a = 1"), "no test runs this 'toml' block"),
        (fenced("", "a = 1"), "no test runs this '' block"),
        ("    indented()\n", "no test runs this '' block"),
        ("- item\n\n  ```cpp\n  int x;\n  ```\n", "no test runs this 'cpp' block"),
        (fenced("text", "output of nothing"), "no test runs this 'text' block"),
        (fenced("cpp", "// unused.cpp"), "no sample uses unused.cpp"),
        (fenced("python", "print(1)  # 2"), "the page says"),
        (fenced("python", "1 / 0"), "ZeroDivisionError"),
        (fenced("sh", "echo one") + fenced("text", "two"), "the page says"),
        (fenced("sh", "echo before && false && true\ntrue"), "before"),
        (fenced("diff", "-absent\n+present"), "one file must hold"),
        (fenced("yaml", "- func: f(Tensor x) -> Tensor"), "error"),
        (fenced("sh parse-only", "make absent"), "absent"),
        (fenced("sh parse-only", "make portability OPTIONS=--absent"), "portability refuses"),
        (fenced("sh parse-only", "opsmith check --absent"), "refuses"),
        (fenced("sh parse-only", "python -m absent"), "there is no module"),
        (fenced("sh parse-only", "pip install '.[absent]'"), "there is no extra"),
        (fenced("sh parse-only", "absent"), "no test can check"),
    ],
)
def test_a_sample_that_is_wrong_or_unchecked_fails(markdown, complaint, tmp_path):
    (path := tmp_path / "page.md").write_text(markdown)
    (folder := tmp_path / "empty").mkdir()
    with pytest.raises(AssertionError, match=complaint):
        Reader(OUR_ENVIRONMENT, folder).follow(Page(path))
