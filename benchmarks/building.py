"""The suites that measure rendering a large schema, and building and importing Opsmith itself."""

import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from .cases import MB
from .report import Report, Verdict, duration
from .settings import Settings

_ROOT = Path(__file__).resolve().parents[1]
_OPS, _GENERATE_SECONDS, _MOST_GROWTH = 1000, 5, 12
_INSTALL_SECONDS, _WHEEL_MB, _IMPORT_SECONDS = 240, 25, 0.03
# Each op has a number of its own in its body, so that no two are the same.
_BODIES = (
    "pointwise: a * sigmoid({} * a) * b",
    "pointwise: tanh(a * {}) + log1p(b * b)",
    "pointwise: 0.5 * a * a if abs(a - b) < {} else beta * (a - 0.5 * b)",
    "rowwise: a * rsqrt(mean(a * a) + {}) * b",
)
_ENTRY = "- func: f{}(Tensor a, Tensor b, float beta=1.0) -> Tensor\n  dtypes: floating\n  {}\n"
_IMPORT = """
import time, numpy
start = time.perf_counter()
from opsmith import ops
print(time.perf_counter() - start)
"""


def _timed(settings: Settings, variables: Mapping[str, str], *arguments: str | Path) -> float:
    environment = {**os.environ, "MAX_JOBS": str(settings.threads), **variables}
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


def generate(settings: Settings) -> Report:
    def seconds_for(count: int) -> float:
        bodies = (_BODIES[n % len(_BODIES)].format(n + 1) for n in range(count))
        with tempfile.TemporaryDirectory() as folder:
            schema = Path(folder, "native_functions.yaml")
            schema.write_text("".join(_ENTRY.format(*pair) for pair in enumerate(bodies)))
            return _timed(settings, {}, "-m", "opsmith.codegen", "generate", schema, "-o", folder)

    count = max(round(_OPS * settings.scale), 10)
    few, many = seconds_for(count // 10), seconds_for(count)
    work, growth = f"`generate` for {count:,} ops", many / few
    return Report(
        "Generating many ops",
        "One run of `opsmith generate` into an empty folder. Each op has four dtypes; a quarter "
        "are rowwise, and half call transcendental functions.",
        ["Ops", "Time"],
        [[f"{count // 10:,}", duration(few)], [f"{count:,}", duration(many)]],
        verdicts=[
            Verdict(work, f"{_GENERATE_SECONDS} s", duration(many), many <= _GENERATE_SECONDS),
            Verdict("ten times the ops", "about 10x", f"{growth:.1f}x", growth <= _MOST_GROWTH),
        ],
    )


def install(settings: Settings) -> Report:
    listing = subprocess.check_output(["git", "ls-files", "-z"], cwd=_ROOT, text=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file in filter(None, listing.split("\0")):
            (folder / "source" / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(_ROOT / file, folder / "source" / file)
        cold = {"OPSMITH_CACHE_DIR": name, "OPSMITH_CUDA_ARCHS": "", "CCACHE_DISABLE": "1"}
        command = ("-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "-w", folder)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = _timed(settings, cold, *command, folder / "source")
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        megabytes = next(folder.glob("*.whl")).stat().st_size / MB
    busy = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    verdicts = [
        Verdict("a build from source", "4 minutes", duration(seconds), seconds <= _INSTALL_SECONDS),
        Verdict("the wheel", f"{_WHEEL_MB} MB", f"{megabytes:.1f} MB", megabytes < _WHEEL_MB),
    ]
    return Report(
        "Building Opsmith",
        "One `pip wheel` of a copy of the checkout, for the CPU alone and with nothing cached.",
        ["Work", "Measured"],
        [*([v.work, v.measured] for v in verdicts), ["its processor time", duration(busy)]],
        verdicts=verdicts,
    )


def importing(settings: Settings) -> Report:
    command = [sys.executable, "-c", _IMPORT]
    seconds = statistics.median(float(subprocess.check_output(command)) for _ in range(9))
    work = "`from opsmith import ops`"
    return Report(
        "Importing",
        "The median of 9 new processes, each of which has NumPy already.",
        ["Work", "Time"],
        [[work, duration(seconds)]],
        verdicts=[Verdict(work, "30 ms", duration(seconds), seconds <= _IMPORT_SECONDS)],
    )
