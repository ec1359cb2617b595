"""Each limit refuses with its own message. `python -m fuzzing.limits` measures how soon."""

import re
from pathlib import Path

import pytest

from fuzzing.cases import SCHEMA, with_gradients, written
from fuzzing.excesses import PAST, composed, nested, op, repeated, rule, unrolled
from fuzzing.outcomes import Sources
from opsmith.codegen import limits
from opsmith.codegen.checking import check_schema
from opsmith.codegen.diagnostics import SchemaError


@pytest.mark.parametrize("name", PAST)
def test_an_excess_is_refused(tmp_path, name):
    with pytest.raises((SchemaError, NotImplementedError)) as caught:
        with_gradients(written(PAST[name].files(), tmp_path))
    assert PAST[name].refusal in str(caught.value)
    if isinstance(caught.value, SchemaError):
        assert caught.value.is_final


def test_the_deepest_code_that_is_allowed_compiles_and_loads(tmp_path):
    depth, sources = limits.MAX_NESTING - 4, Sources()
    cases = [
        op(nested("if y > {k}:\n y = y / x", depth, "pass"), dtypes="float32"),
        op("x" + " + x" * (limits.MAX_SYNTAX_DEPTH - 4), dtypes="float32"),
        op(unrolled(limits.MAX_UNROLLED, "y = x * k + 1"), dtypes="float32"),
        rule(f"n in ({repeated('{k},', depth)})"),
        composed(
            "if n > 1:\n    pass\nelse:\n    return exp(x)\n" * limits.MAX_NESTING + "return x * 2"
        ),
    ]
    for number, files in enumerate(cases):
        sources.add(str(number), check_schema(written(files, tmp_path)))
    assert sources.complaints(tmp_path, "baseline") == {}


def test_an_alias_inside_its_own_anchor(tmp_path):
    with pytest.raises(SchemaError, match=r"1:11: error: this alias is inside what it stands for"):
        check_schema(written({SCHEMA: "- &a {<<: *a}"}, tmp_path))


def test_the_docs_state_every_limit():
    docs = (Path(__file__).parents[2] / "docs" / "schema.md").read_text()
    stated = set(re.findall(r"\d[\d,]*\d", docs[docs.index("## Limits") :]))
    numbers = {name: value for name, value in vars(limits).items() if name.startswith("MAX_")}
    numbers["MAX_MISTAKES"] += 1
    assert [name for name, number in numbers.items() if f"{number:,}" not in stated] == []
