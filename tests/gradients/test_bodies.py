"""The derivatives of every construct in a body, against central differences."""

from pathlib import Path

import numpy as np
import pytest

import opsmith
from support.slopes import check_first_order, check_second_order

LABELS, PLACES = np.array([2, 0, 1]), np.array([[1, 1, 3, 1], [0, 2, 2, 0], [3, 2, 1, 0]])
# A tuple stands for a random array of that shape.
CALLS = [
    ("arithmetic", (3, 20), (20,), (3, 1)),
    ("arithmetic", (5,), 0.7),
    ("branches", (40,), (40,)),
    ("series", (30,), (), 6),
    ("newton", (30,), (30,)),
    ("differences", (3, 7), (5,)),
    ("butterfly", (3, 8), (3, 1)),
    ("decay_head", (3, 5), (2,)),
    ("row_mix", (3, 5), (5,), (3,), -1, False),
    ("row_mix", (4, 3, 2), (3, 1), (2,), 1, True),
    ("row_branches", (8, 5), (5,)),
    ("row_items", (3, 4), LABELS),
    ("row_neighbours", (3, 21)),
    ("row_scan", (2, 19)),
    ("stated_slope", (9,), (2, 9)),
    ("stated_in_part", (3, 5), (5,)),
    ("pool", (6, 20), (20,)),
    ("two_ways", (4, 4)),
    ("overwrite", (3, 4), (4,), PLACES),
    ("square_some", (3, 4), (3,)),
    ("segment_max", (4,), (3, 4), PLACES),
    ("spread", (3,), [2, 3]),
    ("composed", (4, 4), (4,)),
    ("stated_composed", (2, 3), (3,)),
]


@pytest.fixture(scope="module")
def lib():
    return opsmith.load(Path(__file__).with_name("bodies.yaml"))


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call[0])
@pytest.mark.parametrize("check", [check_first_order, check_second_order])
def test_derivatives_match_differences(lib, call, check):
    rng = np.random.default_rng(0)
    name, *args = call
    check(
        getattr(lib, name),
        [rng.standard_normal(a) if isinstance(a, tuple) else a for a in args],
        rng,
    )
