"""Calls at the limits of threads, memory, sizes and a process's life."""

import os
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import opsmith
from opsmith import ops
from opsmith.library import library_in_use, live_libraries
from support import workload
from support.installed import run
from support.schemas import write_schema

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and C library")


def python(program, *arguments, **settings):
    """It can import `support`."""
    start = f"import sys; sys.path.append({str(Path(__file__).parents[1])!r})\n"
    return run(sys.executable, "-c", start + program, *arguments, env=os.environ | settings)


def test_many_threads_share_every_kind_of_call_as_the_pool_changes():
    calls, former = workload.calls(300, 701) + workload.calls(3, 5), opsmith.get_num_threads()

    def work(seed):
        rng = np.random.default_rng(seed)
        for index in rng.permutation(len(calls)):
            opsmith.set_num_threads(int(rng.integers(1, 6)))
            calls[index]()
        return True

    try:
        with ThreadPoolExecutor(8) as callers:
            assert all(callers.map(work, range(16)))
    finally:
        opsmith.set_num_threads(former)


def test_libraries_are_found_while_another_thread_opens_more():
    lib, opened = workload.library(), []

    def open_more():
        opened.extend(opsmith.Library(f"n{k}", lib._binary, lib._schema) for k in range(20))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        (thread := threading.Thread(target=open_more)).start()
        while thread.is_alive():
            assert library_in_use(lib._name, lib._digest) is lib
            assert live_libraries()[lib._name] is lib
    finally:
        sys.setswitchinterval(interval)
    assert len(opened) == 20


def test_exit_while_a_call_is_in_numpy_or_python():
    """Python's debugging allocator ends a process that frees an object without the GIL."""
    program = """
import threading
import numpy as np
from opsmith import ops

swapped, masked = np.ones(200_000, np.dtype("f8").newbyteorder()), np.ma.ones(200_000)
started = threading.Semaphore(0)

def keep_calling(x):
    while True:
        ops.add(x, x)
        started.release()

for x in (swapped, masked, swapped, masked):
    threading.Thread(target=keep_calling, args=[x], daemon=True).start()
for _ in range(20):
    started.acquire()
print("done")
"""
    for _ in range(2):
        assert python(program, PYTHONMALLOC="debug") == "done\n"


@on_linux
def test_memory_runs_out_at_any_point_of_a_call():
    """That takes in results, temporaries, scratch space and the stacks of new threads."""
    program = """
import ctypes, resource
from pathlib import Path
import opsmith
from support import workload

for call in workload.calls(3, 5):
    call()
calls, failures = workload.calls(150, 701), 0
opsmith.set_num_threads(4)
unlimited = resource.getrlimit(resource.RLIMIT_AS)
for room in [*range(0, 2 << 20, 150_000), *range(8 << 20, 10 << 20, 300_000)]:
    for call in calls:
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + room, unlimited[1]))
        try:
            call()
        except MemoryError:
            failures += 1
        resource.setrlimit(resource.RLIMIT_AS, unlimited)
for call in calls:
    call()
print(failures)
"""
    # The C library then keeps nothing in reserve.
    settings = "glibc.malloc.mmap_threshold=4096:glibc.malloc.top_pad=0:glibc.malloc.arena_max=1"
    assert int(python(program, GLIBC_TUNABLES=settings)) > 20


def test_any_of_pythons_allocations_may_fail():
    pytest.importorskip("_testcapi")
    program = """
import _testcapi
import numpy as np
from support import workload

lib, x, rows = workload.library(), np.ones((300, 300), np.float32), np.arange(300)
failures = 0
for op, arguments in [(lib.nested, (x, rows)), (lib.dot, (x, x.astype(">f4"), [1]))]:
    expected = op(*arguments)
    for step in range(60):
        result = expected
        _testcapi.set_nomemory(step, step + 1)
        try:
            result = op(*arguments)
        except MemoryError:
            failures += 1
        finally:
            _testcapi.remove_mem_hooks()
        assert np.array_equal(result, expected)
print(failures)
"""
    assert int(python(program)) > 5


def test_sizes_whose_product_overflows():
    lib, long = workload.library(), np.broadcast_to(np.float32(1), (2**32, 1))
    with pytest.raises(ValueError, match=r"^dot.*too many positions"):
        lib.dot(long, long.T)
    for call in (
        lambda: lib.pick(long.T, np.broadcast_to(0, 2**32)),
        lambda: lib.twos((2**32, 2**32)),
        lambda: lib.twos((0, 2**62, 2**62)),
        lambda: ops.one_hot(np.arange(4), 2**62),
        lambda: workload.gradient(lib.product, long, long.T),
    ):
        with pytest.raises(ValueError, match=r"too (large to address|many positions)"):
            call()


def test_every_kind_and_nested_ops_on_a_small_stack(tmp_path):
    text = "- func: f0(Tensor x) -> Tensor\n  compose: x + x\n"
    text += "".join(f"- func: f{k + 1}(Tensor x) -> Tensor\n  compose: f{k}(x)\n" for k in range(8))
    program = """
import threading, numpy, opsmith
from support import workload

def work():
    for call in workload.calls(300, 301):
        call()
    print(opsmith.load(sys.argv[1]).f8(numpy.ones((3, 3)).T).sum())

threading.stack_size(512 << 10)
threading.Thread(target=work).start()
"""
    assert python(program, write_schema(tmp_path, text)) == "18.0\n"


def test_one_hot_needs_no_more_memory_than_its_result():
    labels = np.arange(1000)
    tracemalloc.start()
    try:
        mask = ops.one_hot(labels, 1000, dtype="bool")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert mask.nbytes <= peak < 1.1 * mask.nbytes


@on_linux
def test_a_million_calls_leak_nothing():
    assert python("from support import leaks; leaks.check_a_million_calls(); print(1)") == "1\n"


@on_linux
def test_loading_and_calling_leave_the_floating_point_mode_alone():
    program = """
import ctypes, numpy

def mode():
    libm, state = ctypes.CDLL("libm.so.6"), ctypes.create_string_buffer(64)
    libm.feclearexcept(-1)
    libm.fegetmode(state)
    return state.raw

before = mode()
from opsmith import ops
from support import workload

for call in workload.calls(300, 301):
    call()
ops.to(ops.round(numpy.ones(99)), "float16")
print(mode() == before)
"""
    assert python(program) == "True\n"
