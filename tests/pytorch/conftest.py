from pathlib import Path

import pytest
import torch

import opsmith

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def lib():
    return opsmith.load(HERE / "ops.yaml", name="sorts")


@pytest.fixture(scope="session")
def nms():
    return opsmith.load(HERE.parents[1] / "examples" / "nms.yaml", name="boxes").nms


@pytest.fixture(autouse=True)
def fresh_state():
    torch.manual_seed(0)
    yield
    torch.compiler.reset()
