"""Checks commands that are too long, or too invasive, to run: each must exist, and must parse."""

import importlib.util
import re
import runpy
import shlex
import sys
import tomllib
from argparse import ArgumentParser
from contextlib import chdir, suppress
from itertools import dropwhile
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from support.installed import ROOT, run

_EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
_PARSING = {name: getattr(ArgumentParser, name) for name in ("parse_args", "parse_known_args")}


class _Parsed(BaseException):
    """Ends a program once it has read its arguments."""


def check_script(script):
    for line in script.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        _check_command(*dropwhile(re.compile(r"\w+=").match, words))


def _check_command(*words):
    match words:
        case ():
            pass
        case "make", *arguments:
            _check_make(arguments)
        case "opsmith", *arguments:
            _check_program("opsmith.codegen", arguments)
        case "python", "-m", module, *arguments:
            _check_program(module, arguments)
        case "pip" | "pytest", *arguments:
            # They refuse an unknown option before they come to --help.
            run(sys.executable, "-m", *words, "--help", cwd=ROOT)
            for extras in re.findall(r"\.\[(.*?)\]", " ".join(arguments)):
                assert set(extras.split(",")) <= set(_EXTRAS), f"there is no extra among {extras}"
        case _:
            raise AssertionError(f"no test can check the command {shlex.join(words)}")


def _check_make(arguments):
    recipes = run("make", "--dry-run", *arguments, cwd=ROOT).replace("\\\n", " ")
    for command, package in re.findall(r"python3? (-m (\w+).*)", recipes):
        if (ROOT / package).is_dir():
            check_script(f"python {command}")


def _check_program(module, arguments):
    assert importlib.util.find_spec(module), f"there is no module {module}"
    if not arguments:
        return
    with (
        TemporaryDirectory() as folder,
        chdir(folder),
        patch.object(sys, "argv", [module, *arguments]),
        patch.multiple(ArgumentParser, **{k: _then_stop(v) for k, v in _PARSING.items()}),
        suppress(_Parsed),
    ):
        for name in ("native_functions.yaml", *arguments):
            if re.fullmatch(r"\w+\.yaml", name):
                Path(name).touch()
        try:
            runpy.run_module(module, run_name="__main__")
        except SystemExit as end:
            assert not end.code, f"{module} refuses {arguments}"


def _then_stop(method):
    def parse(*arguments):
        # The methods call each other, and those calls must return.
        with patch.multiple(ArgumentParser, **_PARSING):
            method(*arguments)
        raise _Parsed

    return parse
