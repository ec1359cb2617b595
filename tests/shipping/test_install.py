"""Opsmith installed outside the checkout."""

import sysconfig
import zipfile

import opsmith
from opsmith.codegen.build import prebuilt
from opsmith.codegen.build.folder import replace_file
from support.installed import ROOT, run
from support.schemas import entry, write_schema

PROGRAM = """
import sys
import numpy as np
import opsmith
from opsmith import ops

assert opsmith.__file__.startswith(sys.prefix), opsmith.__file__
assert ops.one_hot(np.array([1, 0])).tolist() == [[0, 1], [1, 0]]
assert not {"jinja2", "yaml", "opsmith.codegen", "torch"} & set(sys.modules)
print(opsmith.load("native_functions.yaml").f(np.float32([0, 0])))
"""


def test_built_in_ops_load_and_the_command_work_from_a_wheel(installed, tmp_path):
    write_schema(tmp_path, entry("f(Tensor x) -> Tensor", "exp(x) + 2"))
    assert installed.python(PROGRAM, cwd=tmp_path) == "[3. 3.]\n"
    assert "no errors" in installed.run("opsmith", "check", cwd=tmp_path)


def test_the_wheel_has_all_but_the_sources_of_its_binaries(opsmith_wheel):
    tracked = run("git", "ls-files", "runtime", "codegen", "kernels", "templates", cwd=ROOT).split()
    compiled = ("core/", "python/", "cpp/", "cmake/prefix/")
    names = {name.removeprefix("runtime/") for name in tracked if (ROOT / name).exists()}
    wanted = {name for name in names if not name.startswith(compiled) or "cpp/opsmith/" in name}
    held = {name.removeprefix("opsmith/") for name in zipfile.ZipFile(opsmith_wheel).namelist()}
    assert (wanted | {"ops.pyi", "libopsmith.so"}) - held == set()


def test_opsmith_is_compiled_once_for_the_same_sources_and_flags(tmp_path, monkeypatch):
    builds = []

    def build(package):
        builds.append(package.name)
        replace_file(package / f"_core{sysconfig.get_config_var('EXT_SUFFIX')}", b"module")
        replace_file(package / "_builtins.so", package.name.encode())

    def provided(name):
        prebuilt.provide_binaries(tmp_path / name, reuse=True)
        return (tmp_path / name / "_builtins.so").read_text()

    monkeypatch.setattr(prebuilt, "build_package", build)
    monkeypatch.setenv("OPSMITH_CACHE_DIR", str(tmp_path / "cache"))
    assert [provided("first"), provided("second")] == ["first", "first"]
    next(tmp_path.glob("cache/*/built/_builtins.so")).write_bytes(b"fir")
    assert provided("damaged") == "damaged"
    monkeypatch.setenv("CXXFLAGS", "-DOTHER")
    assert provided("flags") == "flags"
    monkeypatch.setenv("OPSMITH_CACHE_DIR", str(tmp_path / "first/_builtins.so/unusable"))
    assert provided("uncached") == "uncached"
    assert builds == ["first", "damaged", "flags", "uncached"]


def test_a_load_by_another_copy_of_opsmith_compiles_nothing(installed, tmp_path):
    library = opsmith.load(write_schema(tmp_path, entry("f(Tensor x) -> Tensor", "x + 1")))
    program = (
        "import opsmith, sys; print(opsmith.load('native_functions.yaml')._binary)\n"
        "assert 'opsmith.codegen' not in sys.modules"
    )
    assert installed.python(program, cwd=tmp_path) == f"{library._binary}\n"


def test_a_change_to_opsmith_itself_is_never_missed(installed, tmp_path):
    run("cp", "-R", installed.packages / "opsmith", tmp_path)
    write_schema(tmp_path, entry("f(Tensor x) -> Tensor", "marked(x)"))
    kernels = tmp_path / "opsmith/kernels/__init__.py"
    original = kernels.read_text()
    program = "import opsmith; print(opsmith.load('native_functions.yaml').f(1.0))"
    for factor in (2, 3):
        kernels.write_text(f"{original}\ndef marked(x):\n    return x * {factor}\n")
        assert installed.run("python", "-c", program, cwd=tmp_path) == f"{factor}.0\n"
