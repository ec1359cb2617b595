"""The built-in library holds its first derivatives."""

import subprocess
import sys

PROGRAM = """
import sys
import numpy as np
import opsmith
from opsmith import ops

x = np.ones((4, 8))
for op, *arguments in [(ops.trigamma, x), (ops.softmax, x, 1), (ops.mul, x, x[0])]:
    result, pull_back = opsmith.vjp(op, *arguments)
    pull_back(result)
assert "opsmith.codegen" not in sys.modules
"""


def test_they_need_no_generator(tmp_path, monkeypatch):
    monkeypatch.setenv("OPSMITH_CACHE_DIR", str(tmp_path))
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)
