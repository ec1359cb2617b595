"""A library's derivatives are built when they are first used, by whichever thread that is."""

import os
import sys

import pytest

import opsmith
from support.installed import run
from support.schemas import entry, write_schema

START = """
import gc, os, signal, sys, threading, time, warnings
import numpy as np
import opsmith

signal.alarm(120)
sys.setswitchinterval(1e-5)
library = opsmith.load(sys.argv[1])

def slope(op):
    return opsmith.vjp(op, np.float32([3]))[1](np.float32([1]))[0][0]
"""


@pytest.fixture
def schema(tmp_path):
    """Built already, so that a program that loads it has not imported the generator."""
    text = "".join(entry(f"times{k}(Tensor x) -> Tensor", f"x * x * {k}") for k in (1, 2))
    opsmith.load(path := write_schema(tmp_path, text))
    return path


def test_many_threads_at_once_leave_the_process_as_it_was(schema):
    program = """
from concurrent.futures import ThreadPoolExecutor

filters = list(warnings.filters)
with ThreadPoolExecutor(8) as pool:
    print(*pool.map(slope, [library.times1, library.times2] * 4))
    # Loads that end in a mistake are all the generator's work.
    wrong = "- func: f{}(Tensor x) -> Tensor\\n  dtypes: float32\\n  pointwise: unknown"
    wrong += " + x" * 30
    failures = [pool.submit(opsmith.load, wrong.format(k)) for k in range(24)]
assert all("unknown name" in str(failure.exception()) for failure in failures)
assert warnings.filters == filters and gc.isenabled()
"""
    assert run(sys.executable, "-c", START + program, schema) == "6.0 12.0 " * 3 + "6.0 12.0\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(
    ("event", "subject"),
    [
        ("import", "opsmith.tracing"),
        ("import", "opsmith.rules.plan"),
        ("import", "jinja2.environment"),
        ("os.rename", "library.cpp"),
        ("subprocess.Popen", "ninja"),
    ],
)
def test_a_fork_in_the_midst_of_it(schema, event, subject):
    program = """
reached = threading.Event()

def linger(event, arguments):
    if event == sys.argv[2] and sys.argv[3] in str(arguments[0]) and not reached.is_set():
        reached.set()
        time.sleep(0.2)

sys.addaudithook(linger)
thread = threading.Thread(target=lambda: print(slope(library.times1), flush=True))
thread.start()
assert reached.wait(60)
warnings.simplefilter("ignore", DeprecationWarning)
if (child := os.fork()) == 0:
    signal.alarm(60)
    os._exit(slope(library.times1) != 6 or not gc.isenabled())
assert os.waitpid(child, 0)[1] == 0
thread.join()
# Its hook may have taken its lock by the time that a fork waits for the build.
assert "logging" not in sys.modules
"""
    assert run(sys.executable, "-c", START + program, schema, event, subject) == "6.0\n"
