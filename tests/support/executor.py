"""The one host executor of a test process."""

import functools
import os
import subprocess
import sys
from pathlib import Path

from opsmith.codegen.build.toolchain import Toolchain
from opsmith.codegen.cuda.executor import HostExecutor
from opsmith.codegen.verification.executor import Executor

# Set in the process that runs the tests again under AddressSanitizer.
SANITIZED = "OPSMITH_TEST_SANITIZED"


@functools.cache
def the_executor() -> Executor:
    if SANITIZED in os.environ:
        os.environ.pop("LD_PRELOAD")  # It would slow down the compilers that this process starts.
    return Executor(HostExecutor(sanitize=SANITIZED in os.environ))


def run_sanitized(setting, modules, *options):
    """Runs those test modules of tests/cuda in a process under AddressSanitizer."""
    tests = [Path(__file__).parents[1] / "cuda" / f"test_{name}.py" for name in modules]
    compiler = Toolchain.find().compiler
    # The sanitizer intercepts exceptions only if the C++ library is loaded along with it.
    runtimes = [
        subprocess.check_output([*compiler, f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    return subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "--capture=sys",
            "-p",
            "no:cacheprovider",
            *tests,
            *options,
        ],
        env=os.environ
        | {SANITIZED: setting, "LD_PRELOAD": " ".join(runtimes), "ASAN_OPTIONS": "detect_leaks=0"},
        capture_output=True,
        text=True,
    )
