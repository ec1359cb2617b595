"""What an author writes stays text in all that is generated, and none of it is ever run."""

import ast
import inspect
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
import yaml

import opsmith
import opsmith.torch
from fuzzing.outcomes import Sources
from opsmith.codegen.build.folder import RUNTIME
from opsmith.codegen.build.toolchain import Toolchain
from opsmith.codegen.checking import check_schema
from opsmith.codegen.cli import main
from opsmith.codegen.diagnostics import SchemaError
from opsmith.codegen.stubs import render_stub
from support.schemas import entry, write_schema

PRINTABLE = r'''" ' """ \ \" */ /* // ??/ ??= %s %n {0} {{ x }} {% x %} $in ${x} $(x) `x` # ; \n'''
TEXT = PRINTABLE + "\n#error x\r\x0c\x1b\x7f\x85\u2028\u202e\ufeffé\U0001f600 ??/\n\\"
# Keywords and macros of C++ and CUDA, and names that generated code uses for itself.
NAMES = ["new", "NULL", "errno", "INT64_MAX", "threadIdx", "__device__", "arguments", "call", "at"]
OPS = ["delete", "EOF", "EINVAL", "opsmith", "kernels", "defined"]


def quoted(text):
    """As a signature spells a default."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def awkward_schema():
    scalars = ", ".join(f"int {name}=1" for name in NAMES)
    texts = f"str mode={quoted(TEXT)}, str plain={quoted(PRINTABLE)}"
    signature = f"(Tensor this, {scalars}, {texts}) -> Tensor"
    body = [
        f"if this < 0: raise ValueError({TEXT!r})",
        f"café = template = {' + '.join(NAMES)}",
        f"return this * café * template if mode == {TEXT!r} else 0.0",
    ]
    kernel = {
        "func": f"{OPS[0]}.int{signature} auto",
        "aliases": OPS[2:],
        "doc": f"A{TEXT}",
        "dtypes": "float32",
        "require": f"plain == {PRINTABLE!r} or plain == {TEXT!r}",
        "pointwise": "\n".join(body),
    }
    calling = f"void = {OPS[0]}(this, NULL=errno, mode={TEXT!r}, plain=plain)\nreturn void"
    return yaml.safe_dump([kernel, {"func": f"{OPS[1]}{signature}", "compose": calling}])


@pytest.fixture(scope="module")
def schema(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "a $in 'b' \"c\" #; é" / "native_functions.yaml"
    path.parent.mkdir()
    path.write_text(awkward_schema(), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def library(schema):
    return opsmith.load(schema, name="awkward_text")


def test_text_comes_back_from_a_built_library(library):
    x = np.ones(3, np.float32)
    assert f"A{TEXT}" in library.delete.int.__doc__
    assert inspect.signature(library.delete).parameters["mode"].default == TEXT
    assert library.delete(x).tolist() == library.EOF(x).tolist() == [len(NAMES) ** 2] * 3
    assert library.defined(x, mode=TEXT[:-1], plain=TEXT).tolist() == [0] * 3
    with pytest.raises(ValueError) as caught:
        library.delete(-x)
    assert TEXT in str(caught.value)
    with pytest.raises(ValueError, match="plain =="):
        library.delete(x, plain="other")


def test_text_reaches_torch_and_the_python_rules(library):
    opsmith.torch.register(library)
    operators, x = torch.ops.awkward_text, torch.ones(3)
    defaults = {a.name: a.default_value for a in operators.delete.int._schema.arguments}
    assert defaults["plain"] == PRINTABLE
    assert operators.delete(x).tolist() == operators.EOF(x).tolist() == [len(NAMES) ** 2] * 3
    assert operators.EOF(x.to("meta"), plain=TEXT).shape == (3,)
    with pytest.raises(ValueError, match="plain =="):
        operators.EOF(x.to("meta"), plain=TEXT[1:])


def test_cuda_compiles(schema, tmp_path):
    sources = Sources()
    sources.add("text", check_schema(schema))
    assert sources.complaints(tmp_path, "baseline") == {}


def test_a_stub_holds_the_same_text(schema):
    tree = ast.parse(render_stub(check_schema(schema)))
    strings = {n.value for n in ast.walk(tree) if isinstance(n, ast.Constant)} - {None, ...}
    assert {TEXT, PRINTABLE} <= strings
    assert f"A{TEXT}".split() in [str(text).split() for text in strings]


def test_the_header_for_cpp_callers_compiles(schema, tmp_path):
    assert main(["build", str(schema), "--output", str(tmp_path), "--cpp", "class"]) == 0
    (tmp_path / "caller.cpp").write_text(
        '#include <cerrno>\n#include <cstdio>\n#include "class.h"\n'
    )
    folders = (f"-I{RUNTIME / name}" for name in ("include", "cpp"))
    command = Toolchain.find().compile_command(*folders, "-fsyntax-only", "-Werror")
    run = subprocess.run([*command, tmp_path / "caller.cpp"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (entry("f(Tensor x) -> Tensor", "x", doc=r'"a\0b"'), "NUL"),
        (entry("\"f(Tensor x, str s='\\0') -> Tensor\"", "x"), "NUL"),
        (entry("f(Tensor x, str s) -> Tensor", r"x if s == 'a\0' else 0"), "NUL"),
        (entry("f(Tensor x, str s) -> Tensor", "x", require=r"s == 'a\0'"), "NUL"),
        (entry("f(Tensor x) -> Tensor", r"raise ValueError('\ud800')"), "half a character"),
        (entry("f(Tensor x) -> Tensor", "x", doc=r'"\ud800"'), "escape"),
        (entry("f(Tensor x) -> Tensor", "x # a\u2028+ 1"), "U[+]2028"),
        (entry("f(Tensor x, int __debug__) -> Tensor", "x"), "no caller could name it"),
        (entry("f(Tensor x, int n=\u0663) -> Tensor", "x"), "must be an integer"),
    ],
)
def test_what_cannot_stay_text_is_refused(tmp_path, text, message):
    with pytest.raises(SchemaError, match=message):
        check_schema(write_schema(tmp_path, text))


@pytest.mark.parametrize("name", ["endless", "pipe"])
def test_a_file_that_never_ends_is_refused(tmp_path, name):
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "endless").open("wb") as file:
        file.truncate(1 << 28)
    path = write_schema(tmp_path, entry("f(Tensor x) -> Tensor", "x", helpers=name))
    for read in (check_schema, opsmith.load):
        with pytest.raises(SchemaError, match=r"at most|cannot read"):
            read(path)


def test_nothing_in_a_schema_is_run(tmp_path, monkeypatch, capsys):
    mark = tmp_path / "ran"
    code = f"open({str(mark)!r}, 'w')"
    (tmp_path / "planted.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    unary, named = "f(Tensor x) -> Tensor", {"reference": "planted.f", "peer": "planted.f"}
    helpers = f"from planted import f\nUNUSED = 1\ndef g(x: {code}) -> {code}:\n    return x"
    cases = [
        (entry(unary, "g(x)", helpers="h.py", **named), helpers),
        (entry(unary, "g(x)", helpers="h.py"), f"@{code}\ndef g(x={code}):\n    return x"),
        (entry(unary, "f(x) + A", helpers="h.py"), f"from .planted import f\nA = {code}"),
        (entry(unary, code, require=code, derivative=code, error_scale=code), ""),
        (entry(unary, "x", samples=f'{{x: "{code}"}}'), ""),
        (f"- func: {unary}\n  compose: {code}", ""),
        (entry(unary, "x", doc=f"!!python/object/apply:builtins.open [{mark}, w]"), ""),
    ]
    statuses = []
    for text, helper in cases:
        path = str(write_schema(tmp_path, text, h=helper))
        generated = ["generate", path, "-o", str(tmp_path / "out"), "--gradients", "1"]
        statuses.append({main(call) for call in (["check", path], ["stubs", path], generated)})
    assert statuses == [{0}, *[{1}] * 6], capsys.readouterr().err
    assert not mark.exists() and "planted" not in sys.modules
