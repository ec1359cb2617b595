"""docs/ops.md agrees with the schema."""

import re

import pytest

from support.maths import BUILT_IN

PAGE = BUILT_IN.path.parent / "docs" / "ops.md"


@pytest.mark.parametrize("name", sorted({s.entry.signature.name for s in BUILT_IN.chosen([])}))
def test_each_op_is_listed_with_its_bound(name):
    row = re.search(rf"^\| `{name}\(.*?\| (.*?) \|", PAGE.read_text(encoding="utf-8"), re.MULTILINE)
    assert row
    ulp = BUILT_IN.chosen([name])[0].entry.ulp
    assert ulp is None or row[1] == f"{ulp:g}"
