"""Runs the portability matrix. It exits with 1 if anything that it tried has failed."""

from __future__ import annotations

import argparse
import functools
import platform
import sys
from collections.abc import Callable, Iterator

from opsmith.codegen.emit.library import ISA_NAMES
from opsmith.snapshot import BUILT_IN_SCHEMA

from . import matrix, toolchains
from .matrix import Row, Status
from .programs import SAMPLE
from .targets import TARGETS

_INSTALLS = {"install": "", "install-clang": "clang++"}
_PARTS = [*(target.name for target in TARGETS), *_INSTALLS, "pythons"]
_SHOWN_FAULTS = 20
_NEVER_TRIED = [
    Row(subject, Status.NEITHER, "it needs such a machine")
    for subject in ("Python on AArch64, Windows and macOS", "MSVC, and Apple's own Clang")
]


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m portability", description=__doc__)
    add = parser.add_argument
    add("--install", action="store_true", help="first install the toolchains that are missing")
    add("--only", nargs="+", choices=_PARTS, default=_PARTS, metavar="PART", help=", ".join(_PARTS))
    add("--whole-library", action="store_true", help="build the built-in ops, and not the sample")
    add("--gradients", type=int, default=1, metavar="ORDER", help="the highest to build (1)")
    add("--isas", nargs="+", choices=ISA_NAMES, default=ISA_NAMES, help="build it for only these")
    add("--all-tests", action="store_true", help="run the whole suite in each install")
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        parser.error("the matrix runs on x86-64 Linux")
    return parser.parse_args()


def _rows(options: argparse.Namespace) -> Iterator[Row]:
    schema = BUILT_IN_SCHEMA if options.whole_library else SAMPLE
    kernels = matrix.Kernels(schema, options.gradients, options.isas)
    parts: dict[str, Callable[[], Iterator[Row]]] = {
        target.name: functools.partial(kernels.rows, target) for target in TARGETS
    }
    for name, compiler in _INSTALLS.items():
        parts[name] = functools.partial(matrix.compiler_rows, compiler, options.all_tests)
    parts["pythons"] = functools.partial(matrix.python_rows, options.all_tests)
    print(f"Calls are to {schema.name}, with gradients to order {options.gradients}.")
    for name in filter(options.only.__contains__, parts):
        print(f"... {name}", file=sys.stderr, flush=True)
        yield from parts[name]()
    if left_out := [name for name in parts if name not in options.only]:
        yield Row(", ".join(left_out), Status.NEITHER, "left out by --only")
    yield from _NEVER_TRIED


def main() -> int:
    options = _parse()
    if options.install:
        toolchains.install_compilers()
        toolchains.install_pythons()
    failed = False
    for row in _rows(options):
        print(f"{row.status.value:<14} {row.subject:<48} {row.detail}", flush=True)
        for fault in row.faults[:_SHOWN_FAULTS]:
            print(f"    {fault}", flush=True)
        failed |= row.status is Status.FAILED
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
