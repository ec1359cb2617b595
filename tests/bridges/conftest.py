from pathlib import Path

import numpy as np
import pytest

import opsmith


@pytest.fixture(scope="session")
def kinds():
    return opsmith.load(Path(__file__).with_name("kinds.yaml"))


@pytest.fixture
def rng():
    return np.random.default_rng(1729)
