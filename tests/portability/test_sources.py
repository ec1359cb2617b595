"""What differs between systems is written in one place."""

import re
import sys

import pytest

from opsmith.codegen import system
from opsmith.codegen.build.toolchain import Toolchain
from portability.checkout import CHECKOUT

PYTHON = ["runtime/**/*.py", "codegen/**/*.py", "setup.py"]
CPP = [f"{top}/**/*.{end}" for top in ("runtime", "examples") for end in ("h", "cpp", "cu", "cuh")]
CPP += ["templates/*.cpp.j2", "templates/*.cu.j2", "templates/*.h.j2"]
PYTHON_SYSTEM = ("runtime/system.py", "codegen/system.py")
CORE_SYSTEM = "runtime/core/system."
# The host executor and the driver's loading are for Linux, as the CUDA back end is.
CUDA = ("runtime/cuda/", "codegen/cuda/", "codegen/build/cuda_")

# Where to look, for what, and the files that may have it.
RULES = {
    "a library's suffix": ([*PYTHON, *CPP], r"\.(so|dll|dylib)\b", (*PYTHON_SYSTEM, *CUDA)),
    "a test of the system": (PYTHON, r"sys\.platform|os\.name\b", (*PYTHON_SYSTEM, *CUDA)),
    "POSIX in Python": (
        PYTHON,
        r"import (fcntl|resource|pwd|shlex)|os\.(gete?uid|fork|killpg|sched_\w+|register_at_fork)"
        r"|st_(blocks|uid)|setitimer|SIG(KILL|PROF|ALRM|HUP)|[\"']/(proc|dev|tmp)\b",
        (*PYTHON_SYSTEM, *CUDA),
    ),
    "POSIX in C++": (
        CPP,
        r"<(unistd|dlfcn|pthread|sched|windows|sys/\w+)\.h>|aligned_alloc|posix_\w+\(",
        (CORE_SYSTEM, *CUDA),
    ),
    "a lock": (PYTHON, r"import filelock|flock\(", PYTHON_SYSTEM),
    "a thread": (
        CPP,
        r"std::(thread|async)[({ ]",
        (CORE_SYSTEM, "runtime/core/threads.cpp", *CUDA),
    ),
    "an export": (CPP, r"dllexport|visibility\(", ("runtime/include/opsmith/abi.h",)),
    "long": (CPP, r"(?<!long )(?<!cast<)\blong\b(?! long)|\b\d+[uU]?[lL]\b|\bstr?to(u?l)\(", ()),
    "Python's long": ([*PYTHON, *CPP], r"c_u?long\b|PyLong_As(Unsigned)?Long(AndOverflow)?\(", ()),
}


@pytest.mark.parametrize("rule", RULES)
def test_it_has_one_home(rule):
    patterns, sought, homes = RULES[rule]
    found = []
    for path in (path for pattern in patterns for path in CHECKOUT.glob(pattern)):
        name = path.relative_to(CHECKOUT).as_posix()
        comment = r"# .*|help=.*" if path.suffix == ".py" else r"//.*"
        code = re.sub(comment, "", path.read_text("utf-8"))
        if not name.startswith(homes):
            found += [f"{name}: {match[0]}" for match in re.finditer(sought, code)]
    assert found == []


@pytest.mark.parametrize(
    ("triple", "file", "isas"),
    [
        ("x86_64-pc-linux-gnu", "f.so", ("baseline", "avx2", "avx512")),
        ("x86_64-w64-mingw32", "f.dll", ("baseline", "avx2", "avx512")),
        ("x86_64-unknown-windows-gnu", "f.dll", ("baseline", "avx2", "avx512")),
        ("arm64-apple-darwin23.1.0", "f.dylib", ("baseline", "neon")),
        ("aarch64-unknown-macos", "f.dylib", ("baseline", "neon")),
        ("riscv64-linux-gnu", "f.so", ("baseline",)),
    ],
)
def test_a_build_follows_its_compilers_target(triple, file, isas):
    toolchain = Toolchain.of([sys.executable, "-Sc", f"print('{triple}')"])
    assert (toolchain.library_file("f"), toolchain.isas) == (file, isas)


@pytest.mark.parametrize(
    ("platform", "line", "words"),
    [
        ("linux", r"'/my tools/c++' '-DA=\1'", ["/my tools/c++", r"-DA=\1"]),
        ("win32", r'"C:\my tools\zig.exe" -IC:\x', [r"C:\my tools\zig.exe", r"-IC:\x"]),
    ],
)
def test_commands_are_quoted_as_the_system_reads_them(platform, line, words, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        found = system.split_command(line), system.join_command(words)
    assert found == (words, line)
