"""Prints the ops' speed on a GPU beside PyTorch, torch.compile, CuPy and JAX, as Markdown."""

import gc
import os
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, zip_longest

import jax
import ml_dtypes
import numpy as np
import torch

from opsmith.codegen.inspection.tables import paragraph

from . import cases, kind_cases, libraries
from .cases import MB, MIXED, POSITIVE, Case, Input
from .contest import Contest, Outcome, speedups
from .libraries import Library, opsmith_through
from .options import common_parser, positive
from .report import Report, Verdict, at_least, duration, factor, targets_report
from .settings import Settings
from .stopwatch import Call, Clock

# Of each array. A kernel then runs for far longer than it takes to launch the next.
_LEAST_BYTES = 256 * MB
_TURN_SECONDS = 0.04
_ROW_LENGTH = 4096
# What an op writes, as a multiple of its first argument's bytes. Reductions write next to nothing.
_WRITTEN = {
    **dict.fromkeys(("softmax", "log_softmax", "layer_norm", "rms_norm", "rotary_embedding"), 1.0),
    **dict.fromkeys(("gather", "index_select", "scatter_add"), 1.0),
    "silu_and_mul": 0.5,
    "fused_add_rms_norm": 2.0,
}
_MEMORY_BOUND = ("Memory-bound ops", "permute_copy", "one_hot", "Rows", "Indexed", "Examples")
_COMPUTE_BOUND = "The gamma family, float64 and roi_align"


@dataclass(frozen=True)
class Device:
    """What the benchmark needs of a GPU. Tests put the CPU in its place."""

    description: str
    array_bytes: int
    torch: Library
    others: Sequence[Library]
    clock: Clock
    release_memory: Callable[[], object]


def event_clock(call: Call, count: int) -> float:
    """PyTorch and CuPy queue on the events' stream. JAX has its own, so it is waited for."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))  # type: ignore[no-untyped-call]
    torch.cuda.synchronize()
    start.record()
    for _ in range(count - 1):
        call()
    if isinstance(result := call(), jax.Array):
        result.block_until_ready()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3


def find_gpu() -> Device:
    # Otherwise JAX takes three quarters of the memory for itself.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    eager, cupy = libraries.torch_library("cuda"), libraries.cupy_library()
    properties = torch.cuda.get_device_properties(0)
    versions = (f"{name} {sys.modules[name].__version__}" for name in ("torch", "cupy", "jax"))

    def release_memory() -> None:
        gc.collect()
        torch.cuda.empty_cache()
        sys.modules["cupy"].get_default_memory_pool().free_all_blocks()

    return Device(
        f"{properties.name}, {properties.L2_cache_size / MB:.0f} MB of L2; {', '.join(versions)}",
        max(_LEAST_BYTES, 4 * properties.L2_cache_size),
        eager,
        [opsmith_through(cupy), libraries.compiled(eager), cupy, libraries.jax_library("gpu")],
        event_clock,
        release_memory,
    )


def _kind_cases(works: Sequence[kind_cases.Work], size: int) -> list[Case]:
    """The CPU suites' cases, with dtypes that take turns and with what they write as traffic."""
    found = []
    for work, dtype in zip(works, cycle(kind_cases.DTYPES)):
        itemsize = np.dtype(dtype).itemsize
        columns = min(_ROW_LENGTH, max(int((size / itemsize) ** 0.5) // 2 * 2, 2))
        case = work(kind_cases.Size("large", dtype, max(size // itemsize // columns, 2), columns))
        first = case.arguments[0]
        assert isinstance(first, Input)
        by_dtype = {"quantize_per_token": 1 / itemsize, "dequantize_int4": 2 * itemsize}
        written = (_WRITTEN | by_dtype).get(case.op, 0) * first.bytes
        if case.op == "scatter_add":  # Whole numbers add up the same in any order.
            whole = cases.integers(first.shape, dtype, 8)
            case = replace(case, arguments=(whole, *case.arguments[1:3], whole))
        found.append(replace(case, traffic=case.traffic + int(written)))
    return found


def large_cases(size: int, seed: int) -> dict[str, list[Case]]:
    """By group, the most telling first. Each array has about `size` bytes."""
    single, half, double = size // 4, size // 2, size // 8
    side, pixels = 16 * max(int(half**0.5) // 16, 1), 16 * max(size // 3 // 64 // 16, 1)

    # No peer has nms on a GPU.
    examples = _kind_cases(kind_cases.EXAMPLES, size)

    def elementary(dtype: type, count: int, *names: str) -> list[Case]:
        return [cases.unary(name, cases.ELEMENTARY[name], dtype, count) for name in names]

    return {
        "Memory-bound ops": [
            cases.binary("add", np.float32, single),
            *elementary(np.float16, half, "tanh", "sigmoid"),
            cases.binary("swiglu", ml_dtypes.bfloat16, half),
            *elementary(np.float32, single, "exp", "log", "sin", "tanh", "sigmoid", "rsqrt"),
            cases.where(np.float32, single),
            cases.cast(np.float32, "float16", single),
            cases.binary("mul", ml_dtypes.bfloat16, half),
            *elementary(np.float16, half, "exp", "log1p", "cos"),
        ],
        "permute_copy": [
            cases.permute((side, side), (1, 0), np.int16),
            cases.permute((64, pixels, 3), (0, 2, 1), np.uint8),
            cases.permute((16, 3, pixels), (0, 2, 1), np.float32),
            *cases.random_permutes(np.random.default_rng(seed), 8, size, size),
        ],
        "one_hot": [
            cases.one_hot(classes, dtype, 4 * size)
            for classes, dtype in (
                (1_000, "float32"),
                (5, "int64"),
                (50_000, "int64"),
                (37, "uint8"),
            )
        ],
        "Rows": _kind_cases(kind_cases.ROWS, size),
        "Indexed": _kind_cases(kind_cases.INDEXED, size),
        "Examples": [case for case in examples if case.op not in ("roi_align", "nms")],
        _COMPUTE_BOUND: [
            cases.unary("digamma", POSITIVE, np.float32, single),
            cases.unary("trigamma", POSITIVE, np.float32, single),
            cases.unary("polygamma", POSITIVE, np.float32, single, 2),
            cases.unary("digamma", MIXED, np.float64, double),
            cases.unary("lgamma", MIXED, np.float32, single),
            cases.unary("digamma", POSITIVE, np.float16, half),
            *elementary(np.float64, double, "exp"),
            *(case for case in examples if case.op == "roi_align"),
        ],
    }


def run(device: Device, settings: Settings, seconds: float) -> bool:
    """Prints the report, and says whether every case that was started gave the right result."""
    deadline, size = time.monotonic() + seconds, settings.scaled(device.array_bytes)
    pair = [opsmith_through(device.torch), device.torch]
    contest = Contest(settings, [*pair, *device.others], device.clock, _TURN_SECONDS)
    bandwidth = _copy_bandwidth(contest, device.torch, size)
    print(paragraph(_conditions(device, settings, size, bandwidth)), end="\n\n", flush=True)

    small = [cases.unary("exp", MIXED, np.float32, 8), cases.binary("add", np.float32, 8)]
    groups = {"Small calls": small, **large_cases(size, settings.seed)}
    outcomes: dict[str, list[Outcome]] = {group: [] for group in groups}
    failed, skipped = [], []
    # The groups take turns, so that the time limit leaves none of them empty.
    for turn in zip_longest(*groups.values()):
        for group, case in zip(groups, turn, strict=True):
            if case is None or not settings.wants(case.label):
                continue
            if time.monotonic() > deadline:
                skipped.append(case.label)
                continue
            print(f"timing {case.label}", file=sys.stderr, flush=True)
            try:
                own = replace(contest, libraries=pair) if case in small else contest
                outcomes[group].append(own.run(case))
                device.release_memory()
            except Exception:
                traceback.print_exc()
                failed.append(case.label)

    for group, found in outcomes.items():
        _report(group, found, None if groups[group] is small else bandwidth).show()
    method = "Each figure is the worst of its cases, through each of our interfaces."
    notes = [
        f"{title}: {'; '.join(labels)}."
        for title, labels in (("**Failed**", failed), ("Left out, for lack of time", skipped))
        if labels
    ]
    targets_report({"Measured": _verdicts(outcomes, bandwidth)}, method).show()
    print(*map(paragraph, notes), sep="\n\n")
    return not failed


def _copy_bandwidth(contest: Contest, library: Library, size: int) -> float:
    """In bytes read and written for each second."""
    source, target = (library.adopt(np.ones(size, np.uint8)) for _ in range(2))
    return 2 * size / contest.best_times({}, {"copy": partial(target.copy_, source)})["copy"]


def _conditions(device: Device, settings: Settings, size: int, bandwidth: float) -> str:
    return (
        f"{device.description}; seed {settings.seed}. Arrays have about {size / MB:.0f} MB, and "
        f"one_hot's results four times that. A copy within the device moves {bandwidth / 1e9:,.0f} "
        "GB/s, reads and writes both counted, and each share below is of that. A time is the best "
        "of several batches of calls between two CUDA events, with allocating the results. Our "
        "ops that check data, such as one_hot and gather, wait for that in every call."
    )


def _share(outcome: Outcome, seconds: float, bandwidth: float) -> float:
    return outcome.case.traffic / seconds / bandwidth


def _report(title: str, outcomes: Sequence[Outcome], bandwidth: float | None) -> Report:
    names = list(dict.fromkeys(name for o in outcomes for name in (*o.ours, *o.peers)))
    rows = []
    for outcome in outcomes:
        times = {**outcome.ours, **outcome.peers}
        cells = [duration(times[name]) if name in times else "-" for name in names]
        if bandwidth:
            compared = (max(outcome.ours.values()), min(outcome.peers.values()))
            cells += [f"{_share(outcome, seconds, bandwidth):.0%}" for seconds in compared]
        rows.append([outcome.case.label, *cells, factor(min(outcome.speedups))])
    shares = ["Our share", "Best peer's"] if bandwidth else []
    method = "Gains and shares are those of our slower interface." if bandwidth else "8 elements."
    notes = [note for outcome in outcomes for note in outcome.notes]
    return Report(title, method, ["Case", *names, *shares, "Gain"], rows, notes)


def _verdicts(outcomes: dict[str, list[Outcome]], bandwidth: float) -> list[Verdict]:
    verdicts = []
    for group in _MEMORY_BOUND:
        shares = [_share(o, max(o.ours.values()), bandwidth) for o in outcomes[group]]
        if worst := min(shares, default=0):
            verdicts.append(Verdict(group, "85% of a copy", f"{worst:.0%}", worst >= 0.85))
        verdicts += at_least(group, 1, speedups(outcomes[group]))
    slow = [
        outcome
        for group in (*_MEMORY_BOUND, _COMPUTE_BOUND)
        for outcome in outcomes[group]
        if _share(outcome, min(outcome.peers.values()), bandwidth) < 0.4
    ]
    verdicts += at_least("Where the best peer is under 40% of a copy", 2, speedups(slow))
    if gain := min(speedups(outcomes["Small calls"]), default=0):
        target = "at most 1.3x PyTorch's time"
        verdicts.append(Verdict("A small call", target, f"{1 / gain:.2f}x", 1 / gain <= 1.3))
    return verdicts


def main() -> int:
    parser = common_parser("benchmarks.gpu", __doc__)
    parser.add_argument(
        "--seconds", type=positive, default=600, help="start no case after this (default: 600)"
    )
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.exit(1, "This benchmark needs a GPU, and PyTorch finds none.\n")
    settings = Settings(seed=options.seed, scale=options.scale, only=options.only)
    return 0 if run(find_gpu(), settings, options.seconds) else 1


if __name__ == "__main__":
    sys.exit(main())
