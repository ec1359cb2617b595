"""The samples in docs/pytorch.md."""

import re
from pathlib import Path

import torch
from torch.testing import assert_close

from support.tensors import rms_norm, swiglu

ROOT = Path(__file__).parents[2]


def test_the_samples_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    page, names = (ROOT / "docs" / "pytorch.md").read_text("utf-8"), {}
    exec("".join(re.findall(r"^```python\n(.*?)^```", page, re.S | re.M)), names)
    x = names["x"]
    expected = rms_norm(swiglu(x, x), eps=torch.finfo(x.dtype).eps).sum(0)
    assert_close(names["weight"].grad, expected)
    assert names["each_gradient"].shape == x.shape
