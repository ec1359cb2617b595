"""docs/ops.md agrees with the schema."""

import re

from docs import list_ops
from opsmith import ops


def test_the_tables_are_those_of_the_schema():
    current = list_ops.PAGE.read_text(encoding="utf-8")
    assert current == list_ops.page(), "run `python docs/list_ops.py`"


def test_every_name_is_listed():
    first_cells = " ".join(re.findall(r"^\| (.*?) \|", list_ops.tables(), re.MULTILINE))
    assert set(re.findall(r"`(\w+)", first_cells)) == set(ops.__all__)
