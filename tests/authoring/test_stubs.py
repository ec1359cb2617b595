"""Generated stubs, as mypy --strict reads them."""

import ast
import inspect
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import opsmith
from opsmith.codegen.cli import main
from opsmith.codegen.language.library import compile_schema
from opsmith.codegen.schema.reader import read_entries
from opsmith.codegen.stubs import render_stub
from opsmith.snapshot import BUILT_IN_SCHEMA
from support.schemas import write_schema

DOC = 'Ends a "docstring""" early? \\N{x} \\\n# mypy: ignore-errors\n\tcafé \u2028 "'
SCHEMA = r"""
- func: swiglu(Tensor gate, Tensor up, float beta=1.0) -> Tensor
  aliases: gated
  doc: "Ends a \"docstring\"\"\" early? \\N{x} \\\n# mypy: ignore-errors\n\tcafé \u2028 \""
  dtypes: float32
  pointwise: gate * sigmoid(beta * gate) * up
- func: tuple(Tensor self, Tensor? _op=None, str float="a\"'\n", float top=inf) -> (Tensor, Tensor)
  dtypes: float32
  pointwise: self, self
- func: str(Tensor(a!) self, int[2] by=1) -> ()
  dtypes: float32
  pointwise: self += 1
- func: scale.int(Tensor self, int by) -> Tensor
  dtypes: float32
  pointwise: self * by
- func: scale.2d(Tensor self, *, str by) -> Tensor
  dtypes: float32
  pointwise: self
- func: on_gpu(int[] size, Device device=cuda) -> Tensor
  dtypes: float32
  shape: size
"""

# Tensor and Parameter stand in for PyTorch's, which take mypy a minute to read.
PROGRAM = """
from typing import Any, assert_type

import numpy as np
from numpy.typing import NDArray

import mine
from opsmith import ops

class Tensor:
    shape: tuple[int, ...]
    def detach(self) -> "Tensor": return self
class Parameter(Tensor): ...
class TorchDType:
    is_floating_point: bool

x = np.ones(3, np.float32)
anything: NDArray[Any] = x
assert_type(mine.swiglu(x, x), NDArray[Any])
assert_type(mine.gated(anything, 2, beta=np.float32(1), out=x), NDArray[Any])
assert_type(mine.swiglu(Parameter(), Tensor()), Tensor)
assert_type(mine.swiglu.default(1.5, Parameter()), Tensor)
assert_type(mine.tuple(x, _op=None, out=(x, x)), tuple[NDArray[Any], NDArray[Any]])
assert_type(mine.scale(x, by="two"), NDArray[Any])
assert_type(mine.scale.int(self=x, by=2), NDArray[Any])
assert_type(mine.on_gpu([2]), Any)
mine.str(x, 3)
assert_type(ops.one_hot(x, 10, dtype=np.float32), NDArray[Any])
assert_type(ops.sum(ops.exp(x), (0, 1), keepdim=True), NDArray[Any])
assert_type(ops.empty_strided((2,), [1], dtype="float16"), NDArray[Any])
assert_type(ops.empty_strided((2,), [1], like=Tensor()), Tensor)
assert_type(ops.empty_strided((2,), [1], dtype=TorchDType()), Any)

mine.swiglu(x)  # wrong
mine.swiglu(x, x, beta="1")  # wrong
mine.swiglu(x, x, gamma=1)  # wrong
mine.swiglu([1.0], x)  # wrong
mine.swiglu(x, None)  # wrong
mine.swiglu(x, x, 1.0, x)  # wrong
mine.swiglu(x, Tensor()).shape  # wrong
mine.tuple(x, out=x)  # wrong
mine.str(1.0)  # wrong
mine.str(x, out=x)  # wrong
mine.scale(x, 1.5)  # wrong
mine.scale.int(x, by="two")  # wrong
mine.swish  # wrong
ops.one_hot(x, 10, np.float32)  # wrong
ops.permute_copy(x, 0)  # wrong
ops.to(x, 3)  # wrong
text: str = ops.exp(x)  # wrong
"""


@pytest.fixture(scope="module")
def stub(tmp_path_factory):
    return render_stub(compile_schema(write_schema(tmp_path_factory.mktemp("schema"), SCHEMA)))


def test_mypy_accepts_right_calls_and_rejects_each_wrong_one(stub, tmp_path):
    # mypy cannot see through an editable install, so it gets the package's stubs as a copy.
    package = tmp_path / "opsmith"
    package.mkdir()
    for name in ("_core.pyi", "_typing.pyi"):
        shutil.copy(Path(opsmith.__file__).with_name(name), package)
    (package / "__init__.pyi").touch()
    (package / "library.pyi").write_text("class Library: ...")
    built_in = [SimpleNamespace(entry=entry) for entry in read_entries(BUILT_IN_SCHEMA)]
    (package / "ops.pyi").write_text(render_stub(built_in), "utf-8")
    (tmp_path / "mine.pyi").write_text(stub, "utf-8")
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "--strict", "--no-incremental", "program.py"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    errors = set(re.findall(r"^(\S+:\d+): error", report, re.MULTILINE))
    lines = enumerate(PROGRAM.split("\n"), 1)
    wrong = {f"program.py:{number}" for number, line in lines if line.endswith("# wrong")}
    assert {error for error in errors if "_core.pyi" not in error} == wrong, report


def test_docs_and_defaults_stay_text(stub):
    classes = {node.name: node for node in ast.parse(stub).body if isinstance(node, ast.ClassDef)}
    assert ast.get_docstring(classes["_Op_swiglu"].body[0]).split() == inspect.cleandoc(DOC).split()
    assert classes["_Op_tuple"].body[0].args.defaults[1].value == "a\"'\n"


def test_the_command_prints_the_stub(stub, tmp_path, capsysbinary):
    assert main(["stubs", str(write_schema(tmp_path, SCHEMA))]) == 0
    assert capsysbinary.readouterr().out.decode() == stub
