"""The suite that measures the author's loop: loading a library, and editing one of its bodies."""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from .report import Report, Verdict, duration
from .settings import Settings

_OPS, _RUNS = 48, 5
_LOAD_SECONDS, _EDIT_SECONDS = 0.05, 1.0
_ENTRY = """\
- func: f{number}(Tensor gate, Tensor up) -> Tensor
  dtypes: floating
  pointwise: gate * sigmoid(gate) * up * {factor}
"""
_PROGRAM = """
import sys, time, numpy
x = numpy.ones(8, numpy.float32)
start = time.perf_counter()
import opsmith
result = opsmith.load(sys.argv[1]).f0(x, x)
print(time.perf_counter() - start)
assert abs(result[0] / int(sys.argv[2]) - 0.7310586) < 1e-6
"""


def reload(settings: Settings) -> Report:
    count, runs = (max(round(full * min(settings.scale, 1)), 1) for full in (_OPS, _RUNS))
    with tempfile.TemporaryDirectory() as folder:
        schema = Path(folder, "native_functions.yaml")
        variables = {"OPSMITH_CACHE_DIR": folder, "MAX_JOBS": str(settings.threads)}

        def result_after_writing(factor: int) -> float:
            entries = (_ENTRY.format(number=n, factor=n or factor) for n in range(count))
            schema.write_text("".join(entries))
            command = [sys.executable, "-c", _PROGRAM, str(schema), str(factor)]
            return float(subprocess.check_output(command, env=os.environ | variables))

        result_after_writing(2)
        unchanged = statistics.median(result_after_writing(2) for _ in range(runs))
        edited = statistics.median(result_after_writing(3 + run) for run in range(runs))
    verdicts = [
        Verdict(
            "`load` of an unchanged library",
            "50 ms",
            duration(unchanged),
            unchanged <= _LOAD_SECONDS,
        ),
        Verdict(
            "an edit to one body, to its result", "1 s", duration(edited), edited <= _EDIT_SECONDS
        ),
    ]
    return Report(
        "Loading again",
        f"A library of {count} ops, each for four dtypes. A new process, which has NumPy already, "
        f"imports Opsmith, loads the library and calls one op. The median of {runs} runs.",
        ["Work", "Time"],
        [[verdict.work, verdict.measured] for verdict in verdicts],
        verdicts=verdicts,
    )
