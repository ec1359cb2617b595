"""The generator's work grows in step with its input. It is counted in calls, and not timed."""

import cProfile
import pstats

import numpy as np
import pytest

import opsmith
from fuzzing.cases import with_gradients, written
from fuzzing.excesses import INSIDE
from opsmith.codegen.emit.library import render_library
from support.schemas import entry, write_schema
from support.slopes import check_first_order


@pytest.mark.parametrize("case", ["values of a row", "stores", "stores at offsets"])
def test_each_further_statement_takes_as_many_calls(case, tmp_path):
    def calls(size):
        schema = written(INSIDE[case][0](size), tmp_path)
        with cProfile.Profile() as profile:
            render_library(with_gradients(schema), ["baseline"])
        return pstats.Stats(profile).total_calls

    _, small, middle, large = map(calls, (8, 8, 16, 24))
    assert large - middle < 1.05 * (middle - small)


def test_stores_that_are_taken_to_be_apart_never_meet(tmp_path):
    body = """
        j = places[*i, 0]
        out[*i, j + 1] = x[*i, 0] ** 2
        out[*i, j + 2] = x[*i, 1] ** 2
        out[*i, j + 3 - 2] = x[*i, 2] ** 2
        out[*i, places[*i, 1] + 3] += x[*i, 3] ** 2
        out[*i, j + 3] = x[*i, 4] ** 2
        for k in range(6, 9):
            out[*i, k] = x[*i, k] ** 2
            out[*i, k + 1] = x[*i, k] ** 3
    """
    keys = {"types": "{places: index}", "shape": "x.shape", "over": "x.shape[:1]"}
    text = entry("f(Tensor x, Tensor places) -> Tensor", body, "float64", "indexed", **keys)
    rng, places = np.random.default_rng(0), np.array([[0, 0], [1, 0], [2, 1], [4, 4]])
    f = opsmith.load(write_schema(tmp_path, text)).f
    check_first_order(f, [rng.standard_normal((4, 10)), places], rng)
