"""The one host executor of a test process."""

import functools
import os
import subprocess
import sys
from pathlib import Path

from opsmith.codegen.cuda.executor import HostExecutor
from opsmith.codegen.verification.executor import Executor
from sanitizers.kinds import SANITIZERS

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
    pytest = [sys.executable, "-m", "pytest", "-q", "--capture=sys", "-p", "no:cacheprovider"]
    preloaded = SANITIZERS["address"].preloaded()
    variables = {SANITIZED: setting, "LD_PRELOAD": preloaded, "ASAN_OPTIONS": "detect_leaks=0"}
    return subprocess.run(
        [*pytest, *tests, *options], env=os.environ | variables, capture_output=True, text=True
    )
