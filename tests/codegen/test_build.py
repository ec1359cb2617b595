"""What gets rendered, and what gets rebuilt."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import opsmith
from opsmith.codegen.build.ninja import BuildError
from opsmith.codegen.cli import main
from opsmith.codegen.emit.library import render_library
from opsmith.codegen.language.library import compile_schema
from support.schemas import entry, write_schema

X = np.float32([1, 2, 3])


def scaled(name, factor, **keys):
    return entry(f"{name}(Tensor x) -> Tensor", f"x * {factor}", **keys)


def modified(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name[0] != ".")
    return {path.relative_to(folder).as_posix(): path.stat().st_mtime_ns for path in files}


def test_only_what_an_edit_touches_is_rebuilt(tmp_path):
    folder, output = tmp_path / "a $b 'c' é", tmp_path / "out: #1 $x"

    def build(text, factor):
        before = modified(output)
        schema = write_schema(folder, text, mine=f"K = {factor}")
        assert main(["build", str(schema), "-o", str(output), "--gradients=0"]) == 0
        return {name for name, time in modified(output).items() if before.get(name) != time}

    f, g = scaled("f", 2), scaled("g", "K", helpers="mine.py")
    assert {"library.so", "cpu/f.cpp", "cuda/g.cu", "build.ninja"} <= build(f + g, 3)
    assert build(f + g, 3) == set()
    assert build("# A comment moves every line.\n" + f + g, "3  # and so does this") == set()

    rebuilt = build(f + g, 4)
    assert {"cpu/g.cpp", "objects/baseline/cpu/g.cpp.o", "library.so"} < rebuilt
    assert all("/g." in name for name in rebuilt - {"library.so"})

    (output / "notes.txt").write_text("not Opsmith's")
    build(f, 4)
    assert not (output / "cpu/g.cpp").exists()
    assert (output / "notes.txt").exists()


def test_a_build_for_other_machines_has_its_gradients(tmp_path, monkeypatch, capsys):
    schema = write_schema(tmp_path, entry("f(Tensor x) -> Tensor", "x * x"))
    assert main(["build", str(schema), "-o", str(tmp_path / "out"), "--json"]) == 0
    lib = opsmith.Library("built", Path(json.loads(capsys.readouterr().out)["library"]), schema)
    monkeypatch.setenv("CXX", "no-such-compiler")
    np.testing.assert_array_equal(opsmith.vjp(lib.f, X)[1](X)[0], 2 * X * X)
    assert "def __call__" in (tmp_path / "out/library.pyi").read_text()


def test_loading_again_runs_the_new_code_and_leaves_the_old(tmp_path):
    old = opsmith.load(write_schema(tmp_path, scaled("f", 2)))
    new = opsmith.load(write_schema(tmp_path, scaled("f", 3)))
    np.testing.assert_array_equal([old.f(X), new.f(X)], [2 * X, 3 * X])


def test_schemas_share_a_folder_and_a_process(tmp_path):
    for factor in (2, 3):
        (tmp_path / f"by {factor}.yml").write_text(scaled("f", factor))
    two, three = (opsmith.load(tmp_path / f"by {factor}.yml") for factor in (2, 3))
    np.testing.assert_array_equal([two.f(X), three.f(X)], [2 * X, 3 * X])
    assert f"'{tmp_path.name}_by_2'" in repr(two)
    assert "'mine'" in repr(opsmith.load(tmp_path / "by 2.yml", name="mine"))


def test_a_missing_compiler_gets_one_sentence_and_check_needs_none(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    schema = write_schema(tmp_path, scaled("f", 2))
    assert main(["check", str(schema)]) == 0
    with pytest.raises(BuildError, match=r"'no-such-compiler' does not run; install g\+\+"):
        opsmith.load(schema)


def test_text_stays_text_in_cpp(tmp_path):
    text = r"""
    - func: delete.new(Tensor template, str mode='"); \\ ??/') -> Tensor
      doc: "*/ \"quoted\" \\\n#error é %s"
      dtypes: float32
      pointwise: template if mode == '"); \\ ??/' else -template
    """
    lib = opsmith.load(write_schema(tmp_path, text))
    np.testing.assert_array_equal([lib.delete(X), lib.delete.new(X, "other")], [X, -X])
    assert '*/ "quoted" \\\n#error é %s' in lib.delete.__doc__


CLEAN = scaled("f", 2) + scaled("g", 2)
AS_SAVED = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "document markers": f"---\n{CLEAN}...\n",
    "trailing spaces": CLEAN.replace("\n", "  \n").rstrip(),
    "anchors": "- &f {func: f(Tensor x) -> Tensor, dtypes: [float], pointwise: x * 2}\n"
    "- <<: *f\n  func: g(Tensor x) -> Tensor  # the same body\n",
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_schema_as_people_save_it_renders_the_same(tmp_path, form):
    def rendered(text):
        (tmp_path / "ops.yaml").write_bytes(text.encode())
        return render_library(compile_schema(tmp_path / "ops.yaml"), ["baseline"]).files()

    assert rendered(AS_SAVED[form]) == rendered(CLEAN)


def test_rendering_is_the_same_in_every_process(tmp_path, pytestconfig):
    def generate(seed):
        schema, output = pytestconfig.rootpath / "native_functions.yaml", tmp_path / seed
        command = [sys.executable, "-m", "opsmith.codegen", "generate", schema, "-o", output]
        subprocess.run(command, check=True, env={**os.environ, "PYTHONHASHSEED": seed})
        return {name: (output / name).read_bytes() for name in modified(output)}

    assert generate("1") == generate("2")


def test_an_op_that_only_moves_data_has_a_kernel_for_each_size(tmp_path):
    signature = "(Tensor x, Tensor y, bool first) -> Tensor"
    text = entry("moves" + signature, "x if first else y", "all")
    text += entry("looks" + signature, "x if x else y", "all")
    moves, looks = compile_schema(write_schema(tmp_path, text))
    assert (len(moves.kernels), len(looks.kernels)) == (4, 10)


def test_no_flag_makes_loading_flush_subnormals(tmp_path):
    program = "import opsmith, sys; opsmith.load(sys.argv[1]); print(float('1e-310') * 2 > 0)"
    command = [sys.executable, "-c", program, write_schema(tmp_path, scaled("f", 2))]
    flags = dict.fromkeys(["CXXFLAGS", "LDFLAGS"], "-Ofast -ffast-math")
    assert subprocess.check_output(command, env={**os.environ, **flags}, text=True) == "True\n"
