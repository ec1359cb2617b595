"""The list of CPU suites, and what a worker process does with some of them."""

import importlib.metadata
import pkgutil
import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import opsmith
from opsmith.codegen.inspection.tables import paragraph

from .report import Verdict
from .settings import Settings


@dataclass(frozen=True)
class Suite:
    # Named, not imported, since the array libraries must load after the process is confined.
    function: str
    depends_on_threads: bool = True
    by_default: bool = True
    # It compiles a peer for most of its cases, anew for each number of threads.
    compiles: bool = False


SUITES = {
    "errors": Suite("errors:errors", depends_on_threads=False),
    # Before any large call, so that it sees the pool's threads and buffers being made.
    "memory": Suite("footprint:memory"),
    "gamma": Suite("speed:gamma"),
    "polygamma": Suite("speed:polygamma"),
    "elementary": Suite("functions:elementary"),
    "special": Suite("functions:special", by_default=False),
    "permute": Suite("speed:permute"),
    "one_hot": Suite("speed:one_hot"),
    "one_hot_out": Suite("speed:one_hot_out"),
    "calls": Suite("speed:calls"),
    "user_op": Suite("speed:user_op"),
    "examples": Suite("kinds:examples", by_default=False, compiles=True),
    "user_rows": Suite("kinds:user_rows", by_default=False),
    "training": Suite("training:training", by_default=False, compiles=True),
    "scaling": Suite("footprint:scaling", by_default=False),
    "startup": Suite("footprint:startup"),
    "reload": Suite("loading:reload", by_default=False),
    "generate": Suite("building:generate", by_default=False),
    "install": Suite("building:install", by_default=False),
    "import": Suite("building:importing", depends_on_threads=False, by_default=False),
}


def threads_text(count: int) -> str:
    return "1 thread" if count == 1 else f"{count} threads"


def run_suites(settings: Settings, names: Sequence[str], first: bool) -> list[Verdict]:
    """Prints the suites' reports."""
    if first:
        print(paragraph(_conditions(settings)), end="\n\n", flush=True)
    verdicts: list[Verdict] = []
    for name, suite in SUITES.items():
        if name in names and (first or suite.depends_on_threads):
            report = pkgutil.resolve_name(f"{__package__}.{suite.function}")(settings)
            report.show(threads_text(settings.threads) if suite.depends_on_threads else "")
            verdicts += report.verdicts
    return verdicts


def _conditions(settings: Settings) -> str:
    packages = ("torch", "jax", "numpy", "scipy")
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages)
    return (
        f"{_processor()}, {opsmith.cpu_isa()}; {versions}; seed {settings.seed}. A time is the "
        "best of repeated calls, with allocating and freeing the result. Each result is first "
        "checked against the peers'. Every library has the same cores, and starts when the last "
        "one's threads are idle. JAX runs under `jit`, on its own arrays, and is waited for."
    )


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else []
    return str(names[0]) if names else platform.processor() or platform.machine()
