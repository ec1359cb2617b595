"""Time a schema's ops by size, beside the memory's bandwidth and a function that you name.

A time is the best of repeated calls on NumPy arrays, with allocating the result. Each op's peer is
its entry's `peer:`, or what --against names.
"""

from __future__ import annotations

import argparse
import dataclasses
from collections.abc import Iterator
from typing import Any

import opsmith

from ..diagnostics import SchemaError, counted
from ..inspection.tables import duration, factor, figure, table
from ..verification import counts, plots, references
from ..verification.timing import SIZES, OpTimings, Timing, copy_seconds, time_op
from . import FINDING, SUCCESS, WrongCall, add_json, print_json, progress
from ._subjects import add_choice_of_ops, add_plot, chosen_subjects

_BEYOND_CACHES = 1 << 29


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_choice_of_ops(parser, default="float32")
    add = parser.add_argument
    add(
        "--against",
        action="append",
        default=[],
        metavar="[OP=]FUNCTION",
        help="a dotted name, such as scipy.special.erf, to time beside the ops; repeatable",
    )
    add(
        "--size",
        action="append",
        type=counts.counting,
        metavar="N",
        help=f"elements; repeatable (default: {', '.join(map(str, SIZES))})",
    )
    add("--threads", type=counts.counting, metavar="N", help="Opsmith's (default: all cores)")
    add_plot(parser, "speed against size", "speed.png")
    add_json(parser)


def run(given: argparse.Namespace) -> int:
    subjects = chosen_subjects(given)
    peers = {op: name for op, _, name in (word.rpartition("=") for word in given.against)}
    if strays := set(peers) - {"", *(name for s in subjects for name in (s.name, *s.names))}:
        raise WrongCall(f"--against names '{min(strays)}', which is not among the ops to time")
    for name in peers.values():
        try:
            references.named_function(subjects[0].entry, name)
        except SchemaError as error:
            raise WrongCall(error.diagnostics[0].message) from None
    if given.threads:
        opsmith.set_num_threads(given.threads)
    found = []
    for subject in progress(subjects, lambda subject: subject.name):
        named = (peers[name] for name in (subject.name, *subject.names, "") if name in peers)
        peer = next(named, subject.entry.peer)
        found.append(time_op(subject, peer, given.dtype or (), given.size or SIZES))
    bandwidth = _BEYOND_CACHES / copy_seconds(_BEYOND_CACHES)
    if given.plot:
        plots.plot_speeds(given.plot, {op.name: _series(op) for op in found})
    if given.json:
        print_json(
            {
                "isa": opsmith.cpu_isa(),
                "threads": opsmith.get_num_threads(),
                "memory_bytes_per_second": bandwidth,
                "ops": [*map(dataclasses.asdict, found)],
            }
        )
    else:
        threads = counted(opsmith.get_num_threads(), "thread")
        print(f"{opsmith.cpu_isa()}, {threads}; memory bandwidth {figure(bandwidth / 1e9)} GB/s")
        print("A copy reads and writes as many bytes as the op, into memory that it already has.")
        print(*(line for op in found for line in _lines(op)), sep="\n")
    return SUCCESS if all(op.timings for op in found) else FINDING


def _speed(timing: Timing, seconds: float) -> float:
    return timing.bytes / seconds / 1e9


def _lines(op: OpTimings) -> Iterator[str]:
    def row(timing: Timing) -> list[str]:
        peer = timing.peer_seconds
        versus = [duration(peer), factor(peer / timing.seconds)] if peer else ["-", "-"]
        return [
            timing.dtype,
            f"{timing.elements:,}",
            duration(timing.seconds),
            figure(_speed(timing, timing.seconds)),
            figure(_speed(timing, timing.copy_seconds)),
            f"{timing.copy_seconds / timing.seconds:.0%}",
            *versus * bool(op.peer),
        ]

    yield f"\n{op.name}"
    header = ["Dtype", "Elements", "Time", "GB/s", "A copy's", "Of that"]
    if op.timings:
        yield table(header + ([op.peer, "Gain"] if op.peer else []), [*map(row, op.timings)])
    yield from (f"note: {note}" for note in op.notes)


def _series(op: OpTimings) -> plots.Series:
    series: dict[str, list[Any]] = {}
    for timing in op.timings:
        times = {
            "": timing.seconds,
            "a copy, ": timing.copy_seconds,
            f"{op.peer}, ": timing.peer_seconds,
        }
        for who, seconds in times.items():
            if seconds:
                point = timing.elements, _speed(timing, seconds)
                series.setdefault(who + timing.dtype, []).append(point)
    return series
