"""`opsmith docs`, and the list of built-in ops that it writes."""

import re
import shutil
from pathlib import Path

from opsmith import ops
from opsmith.codegen.cli import main
from support.pages import ROOT
from support.schemas import entry, write_schema

PAGE = ROOT / "docs/ops.md"


def test_the_list_is_that_of_the_schema(tmp_path):
    copy = shutil.copy(PAGE, tmp_path)
    assert main(["docs", str(ROOT / "native_functions.yaml"), "--into", copy]) == 0
    assert Path(copy).read_bytes() == PAGE.read_bytes(), "run `opsmith docs --into docs/ops.md`"


def test_every_built_in_op_is_listed():
    tables = re.search("<!-- ops -->.*<!-- end", PAGE.read_text("utf-8"), re.S)[0]
    first_cells = " ".join(re.findall(r"^\| (.*?) \|", tables, re.M))
    assert set(re.findall(r"`(\w+)", first_cells)) == set(ops.__all__)


def test_a_schema_of_one_s_own(tmp_path, capsys):
    text = entry("hidden(Tensor x) -> Tensor", "x")
    text += entry("f(Tensor x, *, int k=1) -> Tensor", "x | k", "[integral, bool]", doc="x | k")
    schema = str(write_schema(tmp_path, text))
    assert main(["docs", schema]) == 0
    rows = capsys.readouterr().out.splitlines()[2:]
    assert rows == [r"| `f(x, *, k=1)` | integral, bool |  | x \| k |"]

    (page := tmp_path / "page.md").write_text("No markers.")
    assert main(["docs", schema, "--into", str(page)]) == 2
    assert page.read_text() == "No markers."
