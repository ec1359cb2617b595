"""The JSON Schema agrees with the parser, and the docs' table of keys with both."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from opsmith.codegen.cli import main
from opsmith.codegen.diagnostics import SchemaError
from opsmith.codegen.schema.json_schema import json_schema_text
from opsmith.codegen.schema.keys import KEYS, markdown_table
from opsmith.codegen.schema.reader import read_entries

ROOT = Path(__file__).parents[2]
FOLDERS = ("benchmarks", "examples", "released", "tests")
FILES = [ROOT / "native_functions.yaml", *(f for d in FOLDERS for f in (ROOT / d).rglob("*.yaml"))]
VALIDATOR = jsonschema.Draft7Validator(json.loads(json_schema_text()))
GOOD = {"func": "f(Tensor x, int[] dims) -> Tensor", "dtypes": "floating", "pointwise": "x"}


def test_the_command_prints_a_valid_schema_that_describes_every_key(capsys):
    assert main(["schema"]) == 0
    schema = json.loads(capsys.readouterr().out)
    jsonschema.Draft7Validator.check_schema(schema)
    described = {name for name, key in schema["items"]["properties"].items() if key["description"]}
    assert described == set(KEYS)


def test_every_schema_in_the_repository_is_valid():
    texts = [path.read_text("utf-8") for path in FILES]
    assert len(texts) > 25
    errors = (e for text in texts for e in VALIDATOR.iter_errors(yaml.load(text, yaml.CSafeLoader)))
    assert [error.message for error in errors] == []


@pytest.mark.parametrize(
    ("change", "is_good"),
    [
        ({"pointwise": 3}, True),
        ({"pointwise": True}, True),
        ({"dtypes": ["float8", "half"], "aliases": "g", "ulp": 0.5}, True),
        ({"types": {"x": ["int8", "bool"]}, "out_dtype": {"out": "x"}}, True),
        ({"permutation": {"dims": {"length": 2, "wrap": True}}}, True),
        ({"pointwise": None, "shape": [2, 3], "fill": 0}, True),
        ({"func": None}, False),
        ({"func": "f"}, False),
        ({"dtypes": None}, False),
        ({"dtypes": []}, False),
        ({"dtypes": "flaot32"}, False),
        ({"dtype": "all"}, False),
        ({"pointwise": None}, False),
        ({"pointwise": " "}, False),
        ({"pointwise": {"x": 1}}, False),
        ({"rowwise": "x"}, False),
        ({"over": "x.shape"}, False),
        ({"pointwise": None, "compose": "exp(x)"}, False),
        ({"pointwise": None, "shape": "()", "dispatch": {"gpu": "a.cu"}}, False),
        ({"ulp": -1}, False),
        ({"ulp": "few"}, False),
        ({"aliases": ["two words"]}, False),
        ({"types": {"x": "indx"}}, False),
        ({"types": "index"}, False),
        ({"integers": "floating"}, False),
        ({"reference": "digamma"}, False),
        ({"permutation": {"dims": {"wrap": True}}}, False),
        ({"permutation": {"dims": {"length": 2, "wrap": "maybe"}}}, False),
    ],
    ids=str,
)
def test_it_judges_an_entry_as_the_parser_does(tmp_path, change, is_good):
    document = [{key: value for key, value in (GOOD | change).items() if value is not None}]
    assert VALIDATOR.is_valid(document) == is_good
    (path := tmp_path / "ops.yaml").write_text(yaml.dump(document, default_flow_style=None))
    if is_good:
        assert read_entries(path)
    else:
        with pytest.raises(SchemaError):
            read_entries(path)


@pytest.mark.parametrize("document", [[], {}, GOOD, ["text"], None])
def test_a_file_is_a_list_of_ops(document):
    assert not VALIDATOR.is_valid(document)


def test_the_docs_list_the_keys_as_they_are_defined():
    page = (ROOT / "docs/schema.md").read_text("utf-8")
    assert markdown_table() in page, f"docs/schema.md should have:\n{markdown_table()}"
