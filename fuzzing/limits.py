"""Measures how long the generator takes to refuse each excess, and how it scales inside its limits.

Each case runs in a process of its own. Times are of the processor, after Opsmith is imported.
"""

from __future__ import annotations

import argparse
import multiprocessing
import resource
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from opsmith.codegen.diagnostics import SchemaError
from opsmith.codegen.emit.library import render_library

from .cases import Files, with_gradients, written
from .excesses import INSIDE, PAST

MOST_SECONDS, MOST_MEGABYTES = 1.0, 200
_GIVE_UP_SECONDS = 4


def _generate(files: Callable[[], Files], answers: Connection) -> None:
    with tempfile.TemporaryDirectory() as folder:
        schema, outcome = written(files(), Path(folder)), "accepted"
        signal.setitimer(signal.ITIMER_PROF, _GIVE_UP_SECONDS)
        start = time.process_time()
        try:
            render_library(with_gradients(schema), ["baseline"])
        except (SchemaError, NotImplementedError) as error:
            outcome = str(error)
        seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    answers.send((seconds, peak >> (20 if sys.platform == "darwin" else 10), outcome))


def measured(files: Callable[[], Files]) -> tuple[float, int, str]:
    """The seconds, the process's peak megabytes, and the outcome."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_generate, args=(files, theirs))
    process.start()
    theirs.close()
    try:
        answer: tuple[float, int, str] = ours.recv()
    except EOFError:
        answer = (_GIVE_UP_SECONDS, 0, "no answer")
    process.join()
    return answer


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m fuzzing.limits", description=__doc__)
    parser.add_argument("names", nargs="*", help="the cases to run (default: those past a limit)")
    parser.add_argument("--inside", action="store_true", help="run the cases inside the limits")
    options, missed = parser.parse_args(), 0
    for name in options.names or (INSIDE if options.inside else PAST):
        if options.inside:
            make, size = INSIDE[name]
            half, whole = measured(partial(make, size // 2)), measured(partial(make, size))
            verdict = "" if whole[2] == "accepted" else whole[2].splitlines()[0]
            figures = f"{half[0]:5.2f} s, and {whole[0]:5.2f} s for twice the size"
        else:
            seconds, megabytes, outcome = measured(PAST[name].files)
            verdict = "too costly" * (seconds > MOST_SECONDS or megabytes > MOST_MEGABYTES)
            verdict += "" if PAST[name].refusal in outcome else " " + outcome.splitlines()[0]
            figures = f"{seconds:5.2f} s {megabytes:4} MB"
        missed += bool(verdict)
        print(f"{name:48} {figures} {verdict}", flush=True)
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
