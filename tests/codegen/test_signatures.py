"""The `func:` grammar, against torchgen's own schema and parser."""

import json
import re
from importlib.resources import files
from pathlib import Path

import pytest
from torchgen.model import FunctionSchema

from opsmith.codegen.cli import main
from opsmith.codegen.diagnostics import Source
from opsmith.codegen.schema.signature import parse_signature


def parse(line):
    return parse_signature(Source(Path("signature"), line).whole())


def test_every_pytorch_signature_parses_as_torchgen_does_and_prints_back(capsys):
    schema = files("torchgen") / "packaged/ATen/native/native_functions.yaml"
    lines = re.findall(r"^- func: (.*?)\s*$", schema.read_text(), re.MULTILINE)
    assert len(lines) == 2584
    assert main(["check", "--signatures", "--json", str(schema)]) == 0
    assert json.loads(capsys.readouterr().out) == {"errors": [], "signatures": lines}
    for line in lines:
        ours, theirs = parse(line), FunctionSchema.parse(line)
        assert str(ours) == line
        assert ours.full_name == str(theirs.name)
        assert [str(a) for a in ours.arguments] == [str(a) for a in theirs.schema_order_arguments()]
        assert [str(r) for r in ours.returns] == [str(r) for r in theirs.returns]
        positional = [a.name.value for a in ours.arguments if not a.keyword_only]
        assert positional == [a.name for a in theirs.arguments.flat_positional]


def test_only_the_func_lines_are_read_and_each_mistake_is_reported(tmp_path, capsys):
    (path := tmp_path / "ops.yaml").write_text(
        "- func: _f(Tensor[] x, Generator? g) -> int\n  variants: method\n"
        "- func: g(Tensr x) -> Tensor\n"
        "- variants: method\n"
        "- func: _f() -> ()\n"
    )
    assert main(["check", "--signatures", str(path)]) == 1
    assert re.findall(r":(\d+):\d+: error", capsys.readouterr().err) == ["3", "4", "5"]


def test_parts():
    signature = parse('ns::f.g(Tensor(a! -> a|b)?[] x, *, int[2]? k=[1, 2], str s="a,b)") -> ()')
    assert (signature.namespace, signature.name, signature.overload) == ("ns", "f", "g")
    x, k, s = signature.arguments
    assert (x.type.alias, x.type.suffixes, x.keyword_only) == ("a! -> a|b", ("?", "[]"), False)
    assert (k.type.optional, k.default.value, k.keyword_only) == (True, "[1, 2]", True)
    assert s.default.value == '"a,b)"'
    assert signature.returns == ()


@pytest.mark.parametrize(
    "spelled", ["f(Tensor x,int n = 2)->Tensor", " f ( Tensor  x ,\n int n=2 ) -> (Tensor) "]
)
def test_spacing_is_free(spelled):
    assert str(parse(spelled)) == "f(Tensor x, int n=2) -> Tensor"
