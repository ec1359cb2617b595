"""Test a schema's ops against their high-precision references. It needs no test written.

Each op runs in each dtype and on each back end, over special values, lengths, strides and
gradients. It exits with 1 if an op exceeds its error bound, or could not be called at all.
"""

from __future__ import annotations

import argparse
from contextlib import ExitStack, closing

from ..verification import backends, counts, plots, report
from ..verification.examination import Options, examine
from . import (
    FINDING,
    SUCCESS,
    WrongCall,
    add_json,
    print_beside_progress,
    print_json,
    progress,
)
from ._subjects import add_choice_of_ops, add_plot, chosen_subjects


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_choice_of_ops(parser)
    add = parser.add_argument
    add(
        "--backend",
        action="append",
        metavar="NAME",
        help="a CPU instruction set, cuda or host-executor; repeatable (default: all but the last)",
    )
    add("--host-executor", action="store_true", help="also run the CUDA kernels on the CPU")
    add(
        "--samples",
        type=counts.counting,
        default=Options.samples,
        help="values of each sort, for each op and dtype (default: %(default)s)",
    )
    add("--seed", type=counts.natural, default=0, help="draws the inputs (default: 0)")
    add("--no-gradients", action="store_true", help="leave out vjp and jvp")
    add_plot(parser, "error against input", "errors.png")
    add_json(parser)


def _backends(given: argparse.Namespace) -> tuple[list[str], dict[str, str]]:
    """Those to test on, a CPU first, and why others are absent."""
    isas, no_cuda = backends.cpu_isas(), backends.why_no_cuda()
    available = [*isas, *[backends.CUDA] * (not no_cuda), backends.EXECUTOR]
    for name in given.backend or ():
        if name not in available:
            raise WrongCall(
                f"there is no back end '{name}' here; expected any of: {', '.join(available)}"
            )
    wanted = {*(given.backend or available[:-1]), *[backends.EXECUTOR] * given.host_executor}
    if wanted.isdisjoint(isas):
        wanted.add(isas[0])
    absent = {backends.CUDA: no_cuda} if no_cuda and not given.backend else {}
    return [name for name in available if name in wanted], absent


def run(given: argparse.Namespace) -> int:
    subjects, (names, absent) = chosen_subjects(given), _backends(given)
    settings = Options(given.samples, given.seed, given.dtype or (), not given.no_gradients)
    results = []
    with ExitStack() as stack:
        running = [stack.enter_context(closing(backends.Backend(n, given.schema))) for n in names]
        for subject in progress(subjects, lambda subject: subject.name):
            results.append(examine(subject, running, settings))
            if not given.json:
                print_beside_progress("\n".join(report.op_lines(results[-1])))
    if given.plot:
        points = {op.name: {t: found.points for t, found in op.dtypes.items()} for op in results}
        plots.plot_errors(given.plot, points, {op.name: op.ulp for op in results})
    if given.json:
        print_json(report.document(results, names, absent))
    else:
        print(*report.summary_lines(results, names, absent), sep="\n")
    return SUCCESS if all(op.passed for op in results) else FINDING
