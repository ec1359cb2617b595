"""`load` never gives stale code, and never does more work than an edit calls for."""

import os
import pickle
import shlex
import shutil
import sys

import numpy as np
import pytest

import opsmith
from opsmith.codegen.build import parallel
from opsmith.loading import build_derived
from support.installed import run
from support.schemas import entry, write_schema

X = np.float32([1, 2])
HELPERS = {
    "mine": """
        from .deeper import SHIFT, slope

        @derivative(x=lambda x: slope(x))
        def double(x):
            return 2 * x

        def shifted(x):
            return x + SHIFT
    """,
    "deeper": "from .deepest import slope\nSHIFT = 10",
    "deepest": "def slope(x):\n    return 2 + 0 * x",
}
SCHEMA = (
    entry("plain(Tensor x) -> Tensor", "x * 3")
    + entry("twice(Tensor x) -> Tensor", "double(x)", helpers="mine.py")
    + entry("moved(Tensor x) -> Tensor", "shifted(x)", helpers="mine.py")
)
BY_HAND = "- func: f() -> Tensor\n  dtypes: int32\n  shape: (1,)\n  dispatch: {cpu: f.cpp}\n"
KERNEL = "static void f(opsmith::Context&, opsmith::Tensor<int32_t> out) { out[0] = ANSWER; }"


def edit(path, old, new):
    """The file keeps its times, as it may under `cp -p`, tar or a coarse clock."""
    text, before = path.read_text(), path.stat()
    assert old in text
    path.write_text(text.replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def in_a_new_process(program, *arguments):
    return run(sys.executable, "-c", f"import opsmith, pickle, sys\n{program}", *arguments)


@pytest.fixture
def typed(monkeypatch):
    """The names of the ops that have been typed since it was last cleared."""
    names, render = [], parallel.render_library

    def noting(ops, isas):
        names.extend(op.entry.signature.name for op in ops)
        return render(ops, isas)

    monkeypatch.setattr(parallel, "render_library", noting)
    return names


def test_an_edit_retypes_only_the_ops_that_it_reaches(tmp_path, typed):
    schema = write_schema(tmp_path, SCHEMA, **HELPERS)
    opsmith.load(schema)
    for name, old, new, retyped, results in [
        ("native_functions.yaml", "x * 3", "x * 4", ["plain"], [4, 2, 11]),
        ("mine.py", "2 * x", "5 * x", ["twice"], [4, 5, 11]),
        ("deeper.py", "10", "20", ["moved"], [4, 5, 21]),
        ("mine.py", "def shifted", "# A comment.\ndef shifted", [], [4, 5, 21]),
    ]:
        typed.clear()
        edit(tmp_path / name, old, new)
        lib = opsmith.load(schema)
        assert (typed, [op(1.0) for op in (lib.plain, lib.twice, lib.moved)]) == (retyped, results)

    (tmp_path / "deeper").mkdir()  # A package now hides the module.
    (tmp_path / "deeper/__init__.py").write_text("SHIFT = 30")
    assert opsmith.load(schema).moved(1.0) == 31
    (tmp_path / "mine.py").unlink()
    with pytest.raises(ValueError, match=r"cannot read .*mine\.py"):
        opsmith.load(schema)


def test_an_unchanged_library_and_its_derivative_need_no_generator(tmp_path):
    schema = write_schema(tmp_path, SCHEMA, **HELPERS)
    library = opsmith.load(schema)
    program = """
library = opsmith.load(sys.argv[1])
print(library._binary, opsmith.loading.build_derived(library, "_vjp_twice", ""))
assert not {"opsmith.codegen", "jinja2", "yaml", "filelock"} & set(sys.modules)
"""
    derived = build_derived(library, "_vjp_twice", "")
    assert in_a_new_process(program, schema).split() == [str(library._binary), str(derived)]


def test_derivatives_and_pickles_keep_to_the_text_that_was_loaded(tmp_path, monkeypatch):
    helpers = {**HELPERS, "deepest": "def slope(x):\n    return 7 + 0 * x"}
    write_schema(tmp_path / "ops", SCHEMA, **helpers)
    monkeypatch.chdir(tmp_path)
    library = opsmith.load("ops/native_functions.yaml")
    monkeypatch.chdir(tmp_path.parent)
    shutil.rmtree(tmp_path / "ops")
    assert opsmith.vjp(library.twice, X)[1](np.ones_like(X))[0].tolist() == [7, 7]

    monkeypatch.setenv("OPSMITH_CACHE_DIR", str(tmp_path / "another machine's cache"))
    program = "print(pickle.loads(bytes.fromhex(sys.argv[1]))(1.0))"
    assert in_a_new_process(program, pickle.dumps(library.moved).hex()) == "11.0\n"


def test_a_schema_as_a_string(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text("K = 2")
    monkeypatch.chdir(tmp_path)
    text = """
    # func: not_this
    - func: scale(Tensor x) -> Tensor
      dtypes: float32
      helpers: mine.py
      pointwise: x * K
    """
    old, new = opsmith.load(text), opsmith.load(text.replace("* K", "* K + 1"))
    assert (old.scale(1.0), new.scale(1.0)) == (2, 3)
    assert old._name == new._name == "inline_scale"
    assert opsmith.vjp(old.scale, X)[1](X)[0].tolist() == [2, 4]
    assert pickle.loads(pickle.dumps(old.scale)) is old.scale
    with pytest.raises(ValueError, match=r"^<mine>:6:22: error: unknown name 'Q'"):
        opsmith.load(text.replace("* K", "* Q"), name="mine")
    assert [path.name for path in tmp_path.iterdir()] == ["mine.py"]


def test_a_missing_file_leaves_nothing_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("OPSMITH_CACHE_DIR", str(tmp_path))
    with pytest.raises(FileNotFoundError, match=r"absent\.yaml"):
        opsmith.load("absent.yaml")
    assert list(tmp_path.iterdir()) == []


def test_sources_nested_headers_flags_and_the_compiler_all_count(tmp_path, monkeypatch):
    folder, outside = tmp_path / "my $kernels #1", tmp_path / "an include folder"
    schema = write_schema(folder, BY_HAND)
    outside.mkdir()
    (folder / "f.cpp").write_text(f'#include "a.h"\n{KERNEL}')
    (folder / "a.h").write_text("#include <b.h>\n#define ANSWER (B + FLAG + VERSION)")
    (outside / "b.h").write_text("#define B 1")
    compiler = tmp_path / "the compiler"
    real = os.environ.get("CXX", "c++")
    compiler.write_text(
        f'#!/bin/sh\nV=1000\n[ "$1" = --version ] && exec echo $V\nexec {real} -DVERSION=$V "$@"\n'
    )
    compiler.chmod(0o755)
    monkeypatch.setenv("CXX", shlex.quote(str(compiler)))

    def answer(flag=100):
        monkeypatch.setenv("CXXFLAGS", shlex.join([f"-I{outside}", f"-DFLAG={flag}"]))
        return opsmith.load(schema).f()[0]

    assert answer() == 1101
    edit(outside / "b.h", "1", "2")
    assert answer() == 1102
    edit(folder / "f.cpp", "= ANSWER", "=-ANSWER")
    assert answer() == -1102
    edit(compiler, "1000", "2000")
    assert answer() == -2102
    assert answer(flag=200) == -2202


def test_linked_helpers_in_a_read_only_folder(tmp_path):
    for factor in (2, 3):
        write_schema(tmp_path / f"v{factor}", "", mine="from .k import K", k=f"K = {factor}")
    folder = tmp_path / "schéma 'one'"
    schema = write_schema(folder, entry("f(Tensor x) -> Tensor", "x * K", helpers="mine.py"))
    for factor in (2, 3):
        (folder / "mine.py").unlink(missing_ok=True)
        (folder / "mine.py").symlink_to(tmp_path / f"v{factor}/mine.py")
        folder.chmod(0o555)
        assert opsmith.load(schema).f(1.0) == factor
        assert sorted(path.name for path in folder.iterdir()) == ["mine.py", schema.name]
        folder.chmod(0o755)


def test_moving_an_environment_compiles_nothing(tmp_path):
    place = "lib/site-packages/moving"
    first = opsmith.load(
        write_schema(tmp_path / "old" / place, entry("f(Tensor x) -> Tensor", "-x"))
    )
    linked = first._binary.parents[1] / "library.so"
    before = linked.stat().st_mtime_ns
    (tmp_path / "old").rename(tmp_path / "new")
    second = opsmith.load(tmp_path / "new" / place / "native_functions.yaml")
    assert (second._binary, linked.stat().st_mtime_ns) == (first._binary, before)
