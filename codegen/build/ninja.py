"""A build graph, its `build.ninja`, and running it."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..emit.templates import render
from ..system import join_command
from .cpus import available_cpus

_MAX_DEFAULT_JOBS = 16


class BuildError(RuntimeError):
    """A tool is missing, or it failed."""


class NinjaKilled(BuildError):
    """The compilers that it started may still be running."""


@dataclass(frozen=True)
class _Rule:
    name: str
    command: str
    description: str
    reads_headers: bool
    response_file: bool


@dataclass(frozen=True)
class _Step:
    output: str
    rule: str
    inputs: str


@dataclass
class Graph:
    """Paths are relative to the build folder. Words and paths stay text for ninja and the shell."""

    rules: dict[str, _Rule] = field(default_factory=dict)
    steps: list[_Step] = field(default_factory=list)

    def compile(self, rule: str, command: Sequence[str], source: str, output: str) -> str:
        """Adds a step that compiles one file, and gives its output. A rule has one command."""
        line = f"{_words(command)} -MD -MF $out.d -c $in -o $out"
        return self._step(_Rule(rule, line, "compiling $out", True, False), [source], output)

    def link(
        self, rule: str, command: Sequence[str], objects: Sequence[str], output: str, *last: str
    ) -> str:
        """Like `compile`. The words in `last` follow the objects, as libraries must."""
        line = f"{_words(command)} @$out.inputs -o $out {_words(last)}".rstrip()
        return self._step(_Rule(rule, line, "linking $out", False, True), objects, output)

    def _step(self, rule: _Rule, inputs: Sequence[str], output: str) -> str:
        assert self.rules.setdefault(rule.name, rule) == rule, f"two commands for {rule.name}"
        self.steps.append(_Step(_path(output), rule.name, " ".join(map(_path, inputs))))
        return output

    def text(self) -> str:
        return render("build.ninja", rules=self.rules.values(), steps=self.steps)


def _escaped(text: str, special: str) -> str:
    if re.search(r"[\r\n]", text):
        raise BuildError(f"ninja cannot use a path or flag with a line break in it: {text!r}")
    return re.sub(f"([{special}])", r"$\1", text)


def _words(words: Sequence[str]) -> str:
    return _escaped(join_command(words), "$")


def _path(path: str) -> str:
    return _escaped(path, "$ :")


def run_ninja(folder: Path, *targets: str, show_progress: bool = False) -> None:
    output = None if show_progress else subprocess.PIPE
    finished = subprocess.run(
        [find_ninja(), f"-j{job_count()}", *targets],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=False,
    )
    if finished.returncode < 0:
        raise NinjaKilled(f"the build in {folder} was killed by signal {-finished.returncode}")
    if finished.returncode:
        raise BuildError(f"the build in {folder} failed\n{finished.stdout or ''}".rstrip())


def find_ninja() -> str:
    # pip puts it beside Python, which is not on PATH unless the environment was activated.
    schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
    folders = [*(sysconfig.get_path("scripts", scheme) for scheme in schemes), *os.get_exec_path()]
    if program := shutil.which("ninja", path=os.pathsep.join(folders)):
        return program
    raise BuildError("ninja was not found; install it with 'pip install ninja'")


def job_count() -> int:
    given = os.environ.get("MAX_JOBS")
    if not given:
        return min(available_cpus(), _MAX_DEFAULT_JOBS)
    if not given.isdecimal() or int(given) == 0:
        raise BuildError(f"MAX_JOBS must be a positive integer, but is '{given}'")
    return int(given)
