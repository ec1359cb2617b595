"""The cache survives crashes and damage, and stays within its size."""

import json
import os
import shlex
import subprocess
import sys
import time

import numpy as np
import pytest

import opsmith
from opsmith.codegen.build.eviction import build_folder
from opsmith.codegen.build.ninja import BuildError
from opsmith.codegen.cli import main
from support.installed import run
from support.schemas import entry, write_schema

LOAD = "import opsmith, sys; print(opsmith.load(sys.argv[1]).f(1.0))"


def scaling(folder, factor):
    return write_schema(folder, entry("f(Tensor x) -> Tensor", f"x * {factor}"))


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("OPSMITH_CACHE_DIR", str(tmp_path / "the [cache] é"))
    return tmp_path / "the [cache] é"


@pytest.fixture
def command(capsys):
    def run_command(*words):
        assert main(["cache", *words, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run_command


def test_truncated_files_are_built_again(tmp_path, cache):
    schema = scaling(tmp_path, 2)
    assert run(sys.executable, "-c", LOAD, schema) == "2.0\n"
    for patterns in (["built/*.so", "library.so", "objects/*/cpu/*.o"], ["**/*"]):
        for path in {path for pattern in patterns for path in cache.glob(f"*/{pattern}")}:
            if path.is_file():
                before = path.stat()
                os.truncate(path, before.st_size // 2)
                os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert run(sys.executable, "-c", LOAD, schema) == "2.0\n"


def test_the_least_recently_used_are_evicted(tmp_path, monkeypatch, command):
    first, second, third = (scaling(tmp_path / str(factor), factor) for factor in (1, 2, 3))
    for schema in (first, second, first):
        opsmith.load(schema)
    listed = command()
    assert [build["schema"] for build in listed["builds"]] == [str(first), str(second)]

    monkeypatch.setenv("OPSMITH_CACHE_SIZE", f"{listed['bytes'] * 1.2 / 1024:.0f}K")
    opsmith.load(third)
    listed = command("list")
    assert [build["schema"] for build in listed["builds"]] == [str(third), str(first)]
    assert listed["bytes"] <= listed["limit"]

    monkeypatch.setenv("OPSMITH_CACHE_SIZE", "plenty")
    with pytest.raises(BuildError, match="OPSMITH_CACHE_SIZE must be a size such as 500M"):
        opsmith.load(second)


def test_clearing_spares_running_programs_builds_and_other_files(tmp_path, cache, command, capsys):
    library = opsmith.load(scaling(tmp_path, 2))
    (cache / "notes").mkdir()
    assert main(["cache"]) == 0
    assert str(tmp_path / "native_functions.yaml") in capsys.readouterr().out

    with build_folder(library._binary.parents[1]):
        assert command("clear") == {"removed": 0, "bytes": 0, "kept": 1}
    assert command("clear")["removed"] == 1
    assert sorted(path.name for path in cache.iterdir()) == [".locks", "notes"]

    x = np.float32([1, 2])
    result, pull_back = opsmith.vjp(library.f, x)
    assert result.tolist() == pull_back(x)[0].tolist() == [2, 4]
    assert [build["op"] for build in command()["builds"]] == ["_vjp_f"]


def test_processes_load_while_another_clears(tmp_path):
    schema = scaling(tmp_path, 2)
    command = [sys.executable, "-c", LOAD, schema]
    running = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    while any(process.poll() is None for process in running):
        assert main(["cache", "clear"]) == 0
        time.sleep(0.05)
    assert [process.communicate()[0] for process in running] == ["2.0\n"] * 3


def test_the_number_of_compilers_is_bounded(tmp_path, monkeypatch):
    """This compiler fails beside another, as on a host with a limit on processes."""
    compiler, mark = tmp_path / "compiler", shlex.quote(str(tmp_path / "running"))
    real = os.environ.get("CXX", "c++")
    compiler.write_text(f'#!/bin/sh\nmkdir {mark} && {real} "$@" && rmdir {mark}\n')
    compiler.chmod(0o755)
    monkeypatch.setenv("CXX", shlex.quote(str(compiler)))
    monkeypatch.setenv("MAX_JOBS", "none")
    with pytest.raises(BuildError, match="MAX_JOBS must be a positive integer"):
        opsmith.load(scaling(tmp_path, 2))
    monkeypatch.setenv("MAX_JOBS", "1")
    assert opsmith.load(scaling(tmp_path, 2)).f(1.0) == 2
