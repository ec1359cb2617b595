"""C++ programs, built by CMake from an installed Opsmith."""

import re
import shutil
from pathlib import Path

import numpy as np

from support.installed import ROOT, run
from support.schemas import entry, write_schema

HERE = Path(__file__).parent
STRICT = "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror"
PROJECT = """
cmake_minimum_required(VERSION 3.21)
project(caller LANGUAGES CXX)
find_package(Opsmith REQUIRED)
opsmith_add_library(first SCHEMA caller.yaml)
opsmith_add_library(second)
add_executable(caller caller.cpp)
target_link_libraries(caller PRIVATE first second)
"""
SECOND = (
    entry("scale(Tensor x) -> Tensor", "x * K", helpers="mine.py")
    + "- func: answer() -> Tensor\n  dtypes: int32\n  shape: (1,)\n  dispatch: {cpu: answer.cpp}\n"
)
KERNEL = """#include "answer.h"
static void answer(opsmith::Context&, opsmith::Tensor<int32_t> out) { out[0] = kAnswer + 100; }
"""


def test_the_example_runs_with_no_python(installed, tmp_path):
    installed.run("cmake", "-S", ROOT / "examples/cpp", "-B", tmp_path, "-G", "Ninja", STRICT)
    installed.run("cmake", "--build", tmp_path)
    program = tmp_path / "feed_forward"
    assert "libpython" not in run("ldd", program)
    *printed, error = run(program, env={}).splitlines()

    gate = np.array([[1, 2, 3], [-1, -2, -3]])
    y = 2 * gate / (1 + np.exp(-1.7 * gate))
    for line, expected in zip(printed, (y.ravel(), y.min(1), y.max(1)), strict=True):
        np.testing.assert_allclose(np.float64(line.split()[1:]), expected, atol=6e-4)
    assert re.match(r"swiglu\(\): .*\(2, 3\)", error)


def test_calls_from_cpp_and_what_makes_cmake_build_again(installed, tmp_path):
    source, binary = tmp_path / "my project", tmp_path / "its build"
    write_schema(source, SECOND, mine="from .deeper import K", deeper="K = 2")
    files = {"CMakeLists.txt": PROJECT, "answer.cpp": KERNEL, "answer.h": "enum { kAnswer = 6 };"}
    for name, text in files.items():
        (source / name).write_text(text)
    for name in ("caller.cpp", "caller.yaml"):
        shutil.copy(HERE / name, source)
    # The environment is not active here.
    folder = installed.run("opsmith", "cmake").strip()
    run("cmake", "-S", source, "-B", binary, f"-DOpsmith_DIR={folder}", STRICT)

    def build():
        return re.findall(r"building the ops of (\w+)", run("cmake", "--build", binary))

    assert sorted(build()) == ["first", "second"]
    assert run(binary / "caller") == "106 2\n"
    assert build() == []
    for name, old, new, printed in [
        ("deeper.py", "2", "3", "106 3\n"),
        ("answer.h", "6", "7", "107 3\n"),
        ("answer.cpp", "100", "200", "207 3\n"),
        ("native_functions.yaml", "* K", "* -K", "207 -3\n"),
    ]:
        (source / name).write_text((source / name).read_text().replace(old, new))
        assert (build(), run(binary / "caller")) == (["second"], printed)
