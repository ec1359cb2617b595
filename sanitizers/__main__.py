"""Runs tests with the core, and every kernel that they build, under GCC's sanitizers."""

import argparse
import subprocess
import sys
from pathlib import Path

from .building import build_site
from .kinds import SANITIZERS

_CHECKOUT = Path(__file__).resolve().parents[1]
# Left out: what builds programs, repeats others on another ISA, or measures or strains memory.
_TESTS = (
    *("tests/runtime", "tests/gradients/test_sums.py", "tests/abuse/test_calls.py"),
    *("--ignore=tests/runtime/test_cpu_quota.py", "--ignore=tests/runtime/test_process.py"),
    *("-k", "not (instruction_set or 2_to_the_31 or runs_out or million or small_stack)"),
)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m sanitizers", description=__doc__)
    parser.add_argument("--only", choices=SANITIZERS, help="'address' includes undefined behaviour")
    options, for_pytest = parser.parse_known_args()
    failed = []
    for name in [options.only] if options.only else SANITIZERS:
        python = build_site(SANITIZERS[name], _CHECKOUT / "build" / f"sanitize-{name}")
        # A sanitizer writes its report as it ends the process, so pytest must not hold that back.
        command = [str(python), "-m", "pytest", "--capture=sys", *(for_pytest or _TESTS)]
        if subprocess.run(command, cwd=_CHECKOUT, check=False).returncode:
            failed.append(name)
    print(f"failed: {', '.join(failed)}" if failed else "clean")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
