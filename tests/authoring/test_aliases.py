"""An alias is its op under another name."""

import numpy as np

import opsmith
from support.schemas import write_schema

SCHEMA = """
- func: scale.number(Tensor x, float by) -> Tensor
  aliases: [times, stretch]
  dtypes: float32
  pointwise: x * by
- func: scale(Tensor x) -> Tensor
  compose: times(x, 2.0)
"""


def test_an_alias_is_the_same_op_with_every_overload(tmp_path):
    lib = opsmith.load(write_schema(tmp_path, SCHEMA))
    assert lib.times is lib.stretch is lib.scale
    x = np.float32([1, 2])
    assert lib.times(x, 3.0).tolist() == [3, 6]
    assert lib.stretch(x).tolist() == [2, 4]
