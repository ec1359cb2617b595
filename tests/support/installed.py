"""Opsmith installed from its wheel, as users have it. A run makes each of these once."""

import os
import shlex
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from dataclasses import dataclass
from pathlib import Path

import pytest

from opsmith.codegen.build.folder import RUNTIME
from opsmith.codegen.build.prebuilt import binaries_key, keep_binaries
from opsmith.codegen.system import file_lock
from portability.checkout import copy_checkout

ROOT = Path(__file__).parents[2]
# Bytecode for a build's throwaway environment costs more than the build.
PIP_SETTINGS = {"PIP_NO_COMPILE": "0", "PIP_COMPILE": "0"}


def run(*command, code=0, **options):
    """Gives what it printed, errors included if it is expected to fail."""
    finished = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert finished.returncode == code, finished.stdout + finished.stderr
    return finished.stdout + (finished.stderr if code else "")


@dataclass(frozen=True)
class Environment:
    """A virtual environment that also sees this one's packages, behind its own."""

    folder: Path

    @property
    def packages(self):
        return Path(sysconfig.get_path("purelib", "venv", {"base": self.folder}))

    def run(self, *command, variables=None, **options):
        """As in a shell that has activated it."""
        path = f"{self.folder / 'bin'}{os.pathsep}{os.environ['PATH']}"
        variables = {**os.environ, **PIP_SETTINGS, "PATH": path, **(variables or {})}
        return run(*command, env=variables, **options)

    def python(self, program, **options):
        return self.run(self.folder / "bin/python", "-I", "-c", program, **options)


def environment_with(wheel, folder):
    venv.create(folder, symlinks=True)
    environment = Environment(folder)
    outer = [path for path in sys.path if Path(path).name == Path(site.getsitepackages()[0]).name]
    (environment.packages / "outer.pth").write_text("\n".join(outer))
    for tool in ("pip", "pytest"):
        script = folder / "bin" / tool
        script.write_text(f'#!/bin/sh\nexec {shlex.quote(f"{folder}/bin/python")} -m {tool} "$@"\n')
        script.chmod(0o755)
    # Without -I, pip would take an Opsmith in the outer environment for this one.
    environment.run("pip", "install", "--no-deps", "--ignore-installed", wheel, cwd=folder)
    return environment


def _once(tmp_path_factory, name, make):
    """A folder that pytest-xdist's workers share."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with file_lock(folder.with_suffix(".lock")):
        if not folder.with_suffix(".done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            make(folder)
            folder.with_suffix(".done").touch()
    return folder


def _build_wheel(folder):
    repository = folder / "repository"
    copy_checkout(repository)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Test"]):
        run("git", *command, cwd=repository)
    # The cache is as installing this checkout leaves it, so the build needs no compiler's time.
    keep_binaries(binaries_key(), RUNTIME)
    command = (sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder)
    run(*command, f"git+{repository.as_uri()}", env={**os.environ, **PIP_SETTINGS})
    shutil.rmtree(repository)


@pytest.fixture(scope="session")
def opsmith_wheel(tmp_path_factory, private_cache):
    """Built as `pip install git+file://...` builds it: from a clone, in an isolated environment."""
    (wheel,) = _once(tmp_path_factory, "opsmith-wheel", _build_wheel).glob("opsmith-*.whl")
    return wheel


@pytest.fixture(scope="session")
def installed(tmp_path_factory, opsmith_wheel):
    """Tests may add packages to it, each under a name of its own."""
    return Environment(
        _once(tmp_path_factory, "installed", lambda folder: environment_with(opsmith_wheel, folder))
    )
