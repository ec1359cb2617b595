"""What is in the binaries that `make build` made."""

import subprocess
from pathlib import Path

import pytest

from opsmith import _core, ops
from opsmith.codegen.build.core import CPP_LIBRARY
from opsmith.codegen.build.folder import RUNTIME
from opsmith.codegen.build.toolchain import Toolchain
from opsmith.system import library_file
from portability import assembly
from portability.checkout import CHECKOUT
from portability.targets import is_installed

on_x86 = pytest.mark.skipif(Toolchain.find().machine != "x86_64", reason="not an x86 machine")


@on_x86
@pytest.mark.parametrize("folder", ["generated", "generated/runtime"])
def test_the_baseline_holds_no_avx(folder):
    assert assembly.avx_in_baseline(CHECKOUT / folder) == []


@on_x86
@pytest.mark.parametrize(
    ("flag", "found"), [("-msse2", set()), ("-mavx", {"vaddsd"}), ("-mbmi2", {"shlx"})]
)
def test_a_later_instruction_is_found(flag, found, tmp_path):
    source = tmp_path / "probe.cpp"
    source.write_text("void f(double* x, int* n) { x[0] += x[1]; n[2] = n[0] << n[1]; }")
    subprocess.run(Toolchain.find().compile_command(flag, "-c", source.name), cwd=tmp_path)
    assert assembly.avx_instructions(tmp_path / "probe.o") - {"vmovsd"} == found


@pytest.mark.skipif(not is_installed(("llvm-nm",)), reason="llvm-nm is not installed")
def test_only_entry_points_are_exported():
    for binary in (Path(_core.__file__), RUNTIME / library_file(CPP_LIBRARY), ops._library._binary):
        assert assembly.stray_exports(binary) == []
