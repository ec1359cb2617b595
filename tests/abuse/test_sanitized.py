"""The part of `make sanitize` that needs no new build of the whole core."""

import os
import shlex
import sys
from pathlib import Path

import pytest

from opsmith.codegen.build.folder import RUNTIME
from opsmith.codegen.build.toolchain import Toolchain
from sanitizers.building import write_python
from sanitizers.kinds import SANITIZERS
from support.installed import run
from support.schemas import write_schema

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs GCC's sanitizers")


@pytest.fixture
def sanitized_python(tmp_path):
    return write_python(SANITIZERS["address"], tmp_path)


def test_kernels_and_gradients_of_every_kind(sanitized_python):
    program = """
from support import workload
for shape in [(3, 0), (1, 1), (2, 17), (33, 3), (7, 130), (300, 701)]:
    for call in workload.calls(*shape):
        call()
print("done")
"""
    assert run(sanitized_python, "-c", program, cwd=Path(__file__).parents[1]) == "done\n"


def test_a_kernel_that_reads_too_far_is_caught(sanitized_python, tmp_path):
    text = "- func: f(Tensor x) -> Tensor\n  dtypes: int32\n  shape: (1,)\n  dispatch: {cpu: f.cpp}"
    (tmp_path / "f.cpp").write_text("""
static void f(opsmith::Context&, opsmith::Tensor<const int32_t> x, opsmith::Tensor<int32_t> out) {
  out[0] = (&x[0])[1000];
}""")
    program = "import numpy, opsmith, sys; opsmith.load(sys.argv[1]).f(numpy.ones(1000, 'i4'))"
    report = run(sanitized_python, "-c", program, write_schema(tmp_path, text), code=1)
    assert "AddressSanitizer: heap-buffer-overflow" in report


def test_the_thread_pool_has_no_race(tmp_path):
    sanitizer, program = SANITIZERS["thread"], tmp_path / "pool"
    sources = [Path(__file__).with_name("pool.cpp")]
    sources += [RUNTIME / "core/threads.cpp", RUNTIME / "core/system.cpp"]
    flags = [*shlex.split(sanitizer.build_settings()["CXXFLAGS"]), "-O0", "-std=c++17", "-pthread"]
    includes = [f"-I{RUNTIME}", f"-I{RUNTIME / 'include'}"]
    run(*Toolchain.find().compiler, *flags, *includes, *sources, "-o", program, "-ldl")
    assert run(program, env=os.environ | sanitizer.options) == "done\n"
