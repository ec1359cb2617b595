"""What the pages link to and name exists, and so does each page that the sources name."""

import importlib.util
import re
from urllib.parse import urlsplit

import pytest

from opsmith.codegen.cli import main
from portability.checkout import checkout_files
from support.pages import PAGES, ROOT, Page

FILES = checkout_files()
FOLDERS = {path.relative_to(ROOT).parts[0] for path in FILES if path.parent != ROOT}
# Tests use no network, so each outside link is opened by whoever adds it here.
OUTSIDE_LINKS = {
    "https://github.com/pytorch/pytorch/pull/58090",
    "https://github.com/pytorch/pytorch/pull/59080",
}
EVERY_PAGE = pytest.mark.parametrize("page", PAGES, ids=str)


def leads_somewhere(source, link):
    url = urlsplit(link)
    if url.scheme:
        return link in OUTSIDE_LINKS
    target = source.parent / url.path if url.path else source
    return target.exists() and (not url.fragment or Page(target).anchors.count(url.fragment) == 1)


@EVERY_PAGE
def test_links(page):
    assert [link for link in page.links if not leads_somewhere(page.path, link)] == []


def test_the_readme_links_to_every_page_of_the_manual():
    linked = {ROOT / urlsplit(link).path for link in Page(ROOT / "README.md").links}
    assert set((ROOT / "docs").glob("*.md")) - linked == set()


@EVERY_PAGE
def test_paths(page):
    paths = [span for span in page.code_spans if re.fullmatch(r"[\w.]+/[\w./*-]*", span)]
    # The tutorial's paths are those of the reader's own package.
    ours = [
        path for path in paths if path.split("/")[0] in FOLDERS and page.path.stem != "tutorial"
    ]
    assert [path for path in ours if not any(ROOT.glob(path.rstrip("/")))] == []


@EVERY_PAGE
def test_commands(page, capsys):
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.M)
    for span in page.code_spans:
        match span.split():
            case "make", target, *_:
                assert target in targets, span
            case "python", "-m", module, *_ if module.split(".")[0] in FOLDERS:
                assert importlib.util.find_spec(module), span
            case "opsmith", command, *words if command.islower():
                with pytest.raises(SystemExit, match="0"):
                    main([command, "--help"])
                options = set(re.findall(r"--?[\w-]+", capsys.readouterr().out))
                assert {word for word in words if word.startswith("-")} <= options, span


def test_pages_that_the_sources_name():
    sources = (path for path in FILES if path.suffix not in (".md", ".png"))
    named = {
        (path.relative_to(ROOT).as_posix(), link)
        for path in sources
        for link in re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", path.read_text("utf-8", "replace"))
    }
    assert {pair for pair in named if not leads_somewhere(ROOT / "README.md", pair[1])} == set()
