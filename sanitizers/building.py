"""A sanitized core, in a copy of the package that Python finds before the installed one."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from unittest.mock import patch

from opsmith.cache import GENERATOR
from opsmith.codegen.build.folder import RUNTIME, locked
from opsmith.codegen.build.package import MODULE_FILE, runtime_project
from opsmith.codegen.build.toolchain import Toolchain
from opsmith.snapshot import BUILT_IN_SCHEMA

from .kinds import Sanitizer


def build_site(sanitizer: Sanitizer, folder: Path) -> Path:
    """Builds in `folder`, and gives a Python whose core, and all that it builds, is sanitized."""
    with patch.dict(os.environ, sanitizer.build_settings()), locked(folder):
        runtime_project(Toolchain.find(), folder).build(folder, show_progress=True)
    package = folder / "site" / "opsmith"
    shutil.rmtree(package, ignore_errors=True)
    package.mkdir(parents=True)
    parts = (*RUNTIME.iterdir(), *GENERATOR, BUILT_IN_SCHEMA, folder / MODULE_FILE)
    for name, target in {path.name: path for path in parts}.items():
        (package / name).symlink_to(target)
    return write_python(sanitizer, package.parent)


def write_python(sanitizer: Sanitizer, site: Path) -> Path:
    """The Pythons that it starts are under the sanitizer too, but the compilers are not."""
    python = site / "python"
    settings = (f"{name}={value}" for name, value in sanitizer.settings().items())
    words = ["env", *settings, f"PYTHONPATH={site}", sys.executable]
    python.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    python.chmod(0o755)
    (site / "sitecustomize.py").write_text(
        f"import os, sys\nos.environ.pop('LD_PRELOAD', None)\nsys.executable = {str(python)!r}\n"
    )
    return python
