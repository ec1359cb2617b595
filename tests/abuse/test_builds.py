"""Whatever befalls a build, the next load is right."""

import os
import shlex
import signal
import stat
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

import opsmith
from opsmith.cache import cache_root
from opsmith.codegen.build.ninja import BuildError
from support.installed import run
from support.schemas import entry, write_schema

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals, modes and a shell")

# The quickest op to build, as it has no kernel.
CONSTANT = "- func: f() -> Tensor\n  dtypes: int32\n  shape: (1,)\n  fill: {}\n"


def constant(folder, value):
    return write_schema(folder, CONSTANT.format(value))


def loaded_value(schema):
    return opsmith.load(schema).f()[0]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("OPSMITH_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def wrap_compiler(tmp_path, monkeypatch):
    """Has a shell script run before each command. `once` holds just once after `arm()`."""

    def wrap(script):
        compiler, real = tmp_path / "compiler", os.environ.get("CXX", "c++")
        compiler.write_text(f"""#!/bin/sh
marks={shlex.quote(str(tmp_path))}
for output; do [ "$last" = -o ] && break; last=$output; done
once() {{ rmdir "$marks/armed" 2>/dev/null; }}
{textwrap.dedent(script)}
exec {real} "$@"
""")
        compiler.chmod(0o755)
        monkeypatch.setenv("CXX", shlex.quote(str(compiler)))
        return (tmp_path / "armed").mkdir

    return wrap


def test_sixteen_processes_cause_one_build(tmp_path, wrap_compiler):
    wrap_compiler('case "$*" in *" -o "*) echo "$output" >> "$marks/outputs";; esac')
    opsmith.load(write_schema(tmp_path, entry("f(Tensor x) -> Tensor", "x * 4")))
    (tmp_path / "outputs").unlink()
    schema = write_schema(tmp_path, entry("f(Tensor x) -> Tensor", "x * 5"))
    program = """
import os, sys, numpy, opsmith.codegen.build.cache
for _ in range(4):
    os.fork()
os.write(1, b"%d\\n" % opsmith.load(sys.argv[1]).f(2.0))
"""
    assert run(sys.executable, "-c", program, schema) == "10\n" * 16
    outputs = (tmp_path / "outputs").read_text().split()
    assert "library.so" in outputs
    assert len(outputs) == len(set(outputs))


@pytest.mark.parametrize("mishap", ["kill", "full_disk", "size_limit"])
def test_a_mishap_at_each_step_of_a_build(tmp_path, mishap):
    program = Path(__file__).with_name("mishaps.py")
    assert int(run(sys.executable, program, mishap, tmp_path / "ops.yaml", CONSTANT)) >= 3


def test_a_linker_that_dies_leaves_half_a_library(tmp_path, cache, wrap_compiler):
    arm = wrap_compiler('[ "$output" = library.so ] && once && { echo half > "$output"; exit 1; }')
    schema = constant(tmp_path, 2)
    assert loaded_value(schema) == 2
    for binary in cache.glob("**/*.so"):
        binary.unlink()
    arm()
    with pytest.raises(BuildError, match="failed"):
        opsmith.load(schema)
    assert loaded_value(schema) == 2


@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL", "SIGUSR1"])
def test_a_compiler_that_outlives_its_build(tmp_path, wrap_compiler, ending):
    """It writes rubbish just before the next build links. SIGUSR1 stands for killing ninja."""
    arm = wrap_compiler("""
        wait_for() { for _ in $(seq 3000); do [ -e "$marks/$1" ] && return; sleep 0.02; done; }
        case "$output" in
          */f.cpp.o) if once; then
            wait_for linking; (echo rubbish > "$output") 2>/dev/null; touch "$marks/written"; exit
          fi;;
          library.so) touch "$marks/linking"; wait_for written;;
        esac
    """)
    arm()
    schema = constant(tmp_path, 2)
    program = """
import opsmith, signal, subprocess, sys

class Noted(subprocess.Popen):
    def __init__(self, *args, **kwargs):
        signal.signal(signal.SIGUSR1, lambda *_: self.kill())
        super().__init__(*args, **kwargs)

subprocess.Popen = Noted
signal.signal(signal.SIGINT, signal.default_int_handler)
opsmith.load(sys.argv[1])
"""
    with subprocess.Popen([sys.executable, "-c", program, schema]) as victim:
        while (tmp_path / "armed").exists():
            assert victim.poll() is None
            time.sleep(0.01)
        time.sleep(0.05)
        victim.send_signal(getattr(signal, ending))
    assert victim.returncode
    assert loaded_value(schema) == 2


def test_a_failure_in_a_process_that_ignores_its_children(tmp_path, wrap_compiler):
    """Python then takes every exit status for 0."""
    arm = wrap_compiler('[ "$output" = objects/ops/f.cpp.o ] && once && exit 1')
    opsmith.load(constant(tmp_path, 2))
    arm()
    program = """
import opsmith, signal, sys
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
print(opsmith.load(sys.argv[1]).f())
"""
    assert "library.so" in run(sys.executable, "-c", program, constant(tmp_path, 3), code=1)
    assert loaded_value(constant(tmp_path, 3)) == 3


def test_files_of_zeros_as_a_power_cut_leaves_them(tmp_path, cache):
    schema = constant(tmp_path, 2)
    opsmith.load(schema)
    for path in [path for path in cache.rglob("*") if path.is_file()]:
        size = path.stat().st_size
        path.unlink()  # This process has the binary mapped.
        path.write_bytes(bytes(size))
    assert loaded_value(constant(tmp_path, 3)) == 3


def test_a_clock_that_has_gone_back(tmp_path, monkeypatch):
    assert loaded_value(constant(tmp_path, 2)) == 2
    replace = Path.replace
    monkeypatch.setattr(Path, "replace", lambda old, new: os.utime(replace(old, new), (1, 1)))
    assert loaded_value(constant(tmp_path, 3)) == 3


AWKWARD = """a b $c $(d) 'e' "f" é 日本 #&?[]{}%~!=:,"""
# Ninja cannot read these in a header's path, so whatever includes one is compiled at each load.
UNREADABLE = "`;|<>*^"


@pytest.mark.parametrize("awkward", [AWKWARD, UNREADABLE], ids=["awkward", "unreadable"])
def test_awkward_paths(tmp_path, monkeypatch, awkward):
    monkeypatch.setenv("OPSMITH_CACHE_DIR", str(tmp_path / f"cache {AWKWARD}{UNREADABLE}\\"))
    text = "- func: f() -> Tensor\n  dtypes: int32\n  shape: (1,)\n  dispatch: {cpu: f.cpp}"
    schema = write_schema(tmp_path / awkward, text)
    schema.with_name("f.cpp").write_text(
        '#include "answer.h"\n'
        "static void f(opsmith::Context&, opsmith::Tensor<int32_t> out) { out[0] = kAnswer; }"
    )
    for answer in (6, 7):
        schema.with_name("answer.h").write_text(f"constexpr int kAnswer = {answer};")
        assert loaded_value(schema) == answer
    if awkward == AWKWARD:
        monkeypatch.setenv("MAX_JOBS", "no build may run")
        assert loaded_value(schema) == 7


def is_private(path):
    return stat.S_IMODE(path.stat().st_mode) == 0o700


def test_what_the_cache_holds_is_private_whatever_the_umask(tmp_path, cache):
    cache.mkdir(0o755)
    former = os.umask(0)
    try:
        opsmith.load(constant(tmp_path, 2))
    finally:
        os.umask(former)
    assert [is_private(path) for path in cache.iterdir()] == [True, True]


def test_a_folder_that_others_can_write_in_is_not_trusted(tmp_path, cache):
    assert is_private(cache_root())
    cache.chmod(0o1777)
    own = cache_root()
    assert own.parent == cache and is_private(own)

    own.chmod(0o777)
    with pytest.raises(PermissionError, match=r"other users can .*OPSMITH_CACHE_DIR"):
        opsmith.load(constant(tmp_path, 2))
    own.rmdir()
    own.symlink_to(tmp_path)
    with pytest.raises(PermissionError, match="other users can"):
        cache_root()
