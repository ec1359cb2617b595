"""The suites that measure what a first result and a call cost, in waiting and in memory."""

import ctypes
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from opsmith import ops

from .cases import MB, Array
from .libraries import USER_SCHEMA, numpy_library, torch_library
from .report import Report, Verdict, duration, factor
from .settings import Settings
from .stopwatch import Call

_FIRST_RESULT = """
import sys, numpy, opsmith
x = numpy.ones(8, numpy.float32)
assert abs(opsmith.load(sys.argv[1]).swiglu(x, x)[0] - 0.7310586) < 1e-6
"""
_FIRST_RESULT_SECONDS = 3
_MOST_GROWTH = 13


def startup(settings: Settings) -> Report:
    def first_result(cache: str) -> float:
        command = [sys.executable, "-c", _FIRST_RESULT, str(USER_SCHEMA)]
        variables = {"OPSMITH_CACHE_DIR": cache, "MAX_JOBS": str(settings.threads)}
        start = time.perf_counter()
        subprocess.run(command, env=os.environ | variables, check=True)
        return time.perf_counter() - start

    with tempfile.TemporaryDirectory() as cache:
        cold, warm = first_result(cache), first_result(cache)
    work, target = "a new schema to its first result", f"{_FIRST_RESULT_SECONDS} s"
    return Report(
        "From a schema to its first result",
        "One run of a new Python process that imports NumPy, loads `swiglu.yaml` and calls its op.",
        ["Cache", "Time"],
        [["cold", duration(cold)], ["warm", duration(warm)]],
        verdicts=[Verdict(work, target, duration(cold), cold <= _FIRST_RESULT_SECONDS)],
    )


def memory(settings: Settings) -> Report:
    title, excesses = "Memory beyond the outputs", []
    rows: dict[str, list[str]] = {}
    if platform.libc_ver()[0] != "glibc":
        return Report(title, "It is measured only on Linux with glibc.", ["Case"], [["none"]])
    libraries = (numpy_library(), torch_library("cpu"))
    for library in libraries:
        # Tiny calls first, so that the libraries' code and imports are not counted.
        for _, call in _memory_cases(library.adopt, 8):
            call()
        for label, call in _memory_cases(library.adopt, settings.scaled(16_000_000)):
            if settings.wants(label):
                excesses.append(_excess_bytes(call) / MB)
                rows.setdefault(label, [label]).append(f"{excesses[-1]:.2f} MB")
    worst = max(excesses, default=0) / settings.threads
    verdict = Verdict("memory beyond the outputs", "1 MB a thread", f"{worst:.2f} MB", worst <= 1)
    return Report(
        title,
        "How far a call raises the process's peak resident memory, less the size of its output. "
        "Each input has about 16 million elements.",
        ["Case", *(f"Ours, {library.name}" for library in libraries)],
        list(rows.values()),
        verdicts=[verdict] if rows else [],
    )


def scaling(settings: Settings) -> Report:
    counts = [settings.scaled(count) for count in (1e8, 1e9)]
    times: dict[str, list[float]] = {}
    excesses: dict[str, list[float]] = {}
    for count in counts:
        for label, call in _memory_cases(lambda array: array, count):
            if settings.wants(label):
                excesses.setdefault(label, []).append(_excess_bytes(call) / MB)
                times.setdefault(label, []).append(min(timeit.repeat(call, number=1, repeat=2)))
    growths = {label: large / small for label, (small, large) in times.items()}
    worst, excess = max(growths.values(), default=0), max(map(max, excesses.values()), default=0)
    verdicts = [
        Verdict("time for ten times the input", "about 10x", factor(worst), worst <= _MOST_GROWTH),
        Verdict("its memory beyond the outputs", "no growth", f"{excess:.1f} MB", excess <= 10),
    ]
    return Report(
        "Ten times the input",
        f"{counts[0]:,} elements and {counts[1]:,}, with the memory beyond each call's output.",
        ["Case", "Time", "Ten times", "Growth", "Memory", "Ten times"],
        [
            [label, *map(duration, times[label]), factor(growth)]
            + [f"{excess:.2f} MB" for excess in excesses[label]]
            for label, growth in growths.items()
        ],
        verdicts=verdicts if times else [],
    )


def _memory_cases(adopt: Callable[[Array], Any], count: int) -> Iterator[tuple[str, Call]]:
    """The calls that would tempt an implementation to make a temporary."""
    side = int(count**0.5) | 1
    x, small = (adopt(np.ones((side, side), dtype)) for dtype in (np.float32, np.int8))
    labels = adopt(np.ones(side * side, np.int32))
    yield "digamma", partial(ops.digamma, x)
    yield "digamma of int8", partial(ops.digamma, small)
    yield "add of float32 and transposed int8", partial(ops.add, x, small.T)
    yield "mul by a broadcast column", partial(ops.mul, x, x[:, :1])
    yield "polygamma of every other column", partial(ops.polygamma, 3, x[:, ::2])
    yield "permute_copy", partial(ops.permute_copy, x, (1, 0))
    yield "one_hot of int32, to uint8", partial(ops.one_hot, labels, dtype="uint8")
    yield "sum of int8 over dim 0", partial(ops.sum, small, 0)
    yield "var of every other column", partial(ops.var, x[:, ::2])
    yield "softmax of one row", partial(ops.softmax, x.reshape(-1), 0)
    yield "softmax over dim 0", partial(ops.softmax, x, 0)
    yield "layer_norm of a transpose", partial(ops.layer_norm, x.T, (side,), small[0])
    yield "gather by int8", partial(ops.gather, x, 0, small)
    yield "scatter_add by int8", partial(ops.scatter_add, x, 0, small, x)


def _excess_bytes(call: Call) -> int:
    peak, result = peak_bytes(call)
    return max(peak - int(result.nbytes), 0)


def peak_bytes(call: Call) -> tuple[int, Any]:
    """How far the call raises the peak of resident memory, and its result."""
    # Freed memory that is still resident would hide a temporary.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = _status_bytes("VmRSS")
    result = call()
    return _status_bytes("VmHWM") - before, result


def _status_bytes(name: str) -> int:
    (kibibytes,) = re.findall(rf"{name}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024
