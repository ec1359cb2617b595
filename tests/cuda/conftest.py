from pathlib import Path

import numpy as np
import pytest

import opsmith
from opsmith.cuda import use_builder
from support.devices import host_device, real_devices, run_on
from support.executor import the_executor
from support.nvcc import built_ins_on_host, sampled_dtypes


@pytest.fixture(scope="session")
def lib():
    return opsmith.load(Path(__file__).with_name("kernels.yaml"))


@pytest.fixture
def rng():
    return np.random.default_rng(1618)


@pytest.fixture
def executor():
    """The host executor, chosen for every GPU call. No launch may have a bank conflict."""
    if "cupy" in real_devices():
        pytest.skip("the real CuPy is in use; test_sanitized.py runs this in another process")
    executor = the_executor()
    executor.calls.reset()
    use_builder(executor.builder)
    yield executor
    use_builder(None)
    reports = executor.reports()
    executor.calls.reset()  # A planted failure or a limit would reach tests in other folders.
    assert not any(report.bank_conflicts for report in reports)


@pytest.fixture
def host(executor):
    """The device whose arrays are the host executor's."""
    return host_device()


@pytest.fixture(
    params=["host", *(pytest.param(name, marks=pytest.mark.gpu) for name in real_devices())]
)
def device(request):
    if request.param == "host":
        return request.getfixturevalue("host")
    return real_devices()[request.param]()


@pytest.fixture
def dtypes_of(device, request):
    """Gives the dtypes in which to test a built-in entry, whose kernels it has built in advance."""
    if request.node.get_closest_marker("gpu"):
        return lambda entry: entry.variables[0].dtypes
    builder = the_executor().builder
    use_builder(lambda wanted: built_ins_on_host() if wanted else builder(None))
    return sampled_dtypes


@pytest.fixture
def launches(host, executor):
    """Calls an op, and gives the executor's report of each launch."""

    def run(op, *arguments, **keywords):
        before = len(executor.reports())
        run_on(host, op, *arguments, **keywords)
        return executor.reports()[before:]

    return run
