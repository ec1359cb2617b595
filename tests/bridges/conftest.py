from pathlib import Path

import jax
import numpy as np
import pytest

import opsmith


@pytest.fixture(scope="session")
def kinds():
    return opsmith.load(Path(__file__).with_name("kinds.yaml"))


@pytest.fixture(autouse=True)
def default_precision():
    """The benchmarks turn on 64 bits for the whole process."""
    with jax.enable_x64(False):
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(1729)
