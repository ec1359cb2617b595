"""The samples on the pages about JAX and NumPy's neighbours."""

import re
from pathlib import Path

import pytest


@pytest.mark.parametrize("name", ["jax.md", "neighbours.md"])
def test_a_page_prints_what_it_says(name, capsys):
    page = (Path(__file__).parents[2] / "docs" / name).read_text("utf-8")
    program = "".join(re.findall(r"^```python\n(.*?)^```", page, re.S | re.M))
    exec(program, {"__name__": "sample"})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^print\(.*  # (.*)$", program, re.M)
