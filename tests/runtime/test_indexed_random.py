"""Random subscripts, branches and loops in lanes, against Python running the same text."""

import os
import random

import numpy as np
import pytest

import opsmith
from support.arrays import assert_identical, scrambled
from support.random_bodies import FIRST_SEED
from support.schemas import entry, write_schema

SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("OPSMITH_TEST_BODIES", "3")))
FORMS = (
    *("({} + {})", "({} - {})", "min({}, {})", "max({}, {})", "abs({} - {})"),
    *("({} * 2)", "({} * n)", "(-{})", "({} // 3)", "({} % 37)", "({} // n)", "({} >> 1)"),
)


class Body:
    def __init__(self, seed):
        self.random, self.names = random.Random(seed), ["c", "c", "c", "r", "n", "5", "rows[r]"]
        lines = ["r, c, total, k = i[0], i[1], 0.0, i[1]", *self.block(2), *self.block(2)]
        self.text = "\n".join([*lines, "out[i] = total"])

    def integer(self, depth=2):
        if depth == 0 or self.random.random() < 0.3:
            return self.random.choice([*self.names, "k"])
        return self.random.choice(FORMS).format(self.integer(depth - 1), self.integer(depth - 1))

    def condition(self):
        if self.random.random() < 0.2:
            return "x[r, c] > 4"
        comparison = self.random.choice(["<", "<=", ">", ">=", "==", "!="])
        return f"{self.integer(1)} {comparison} {self.integer(1)} + 20"

    def block(self, depth):
        kind = self.random.choice(["load", "load", "assign", *["if", "for"] * depth])
        if kind == "assign":
            return [f"k = {self.integer()}"]
        if kind == "load":
            place = self.integer()
            return [f"if 0 <= {place} < x.shape[1]:", f"    total += x[r, {place}] * (1 + n)"]
        if kind == "if":
            first, second = (["    " + line for line in self.block(depth - 1)] for _ in "ab")
            return [f"if {self.condition()}:", *first, "else:", *second]
        self.names.append(f"t{depth}")
        inner = [*self.block(depth - 1), *self.block(0)]
        counter, count = self.names.pop(), self.random.choice(["2", "n", "rows[r]", "min(c, 2)"])
        return [f"for {counter} in range({count}):", *("    " + line for line in inner)]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    signature = "(Tensor x, Tensor rows, int n) -> Tensor"
    keys = {"shape": "x.shape", "types": "{rows: index}"}
    entries = (entry(f"f{s}{signature}", Body(s).text, "float32", "indexed", **keys) for s in SEEDS)
    return opsmith.load(write_schema(tmp_path_factory.mktemp("subscripts"), "".join(entries)))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_body_agrees_with_python(library, seed):
    rng, code = np.random.default_rng(seed), compile(Body(seed).text, "body", "exec")
    for shape, n in [((1, 300), 2), ((20, 70), 3), ((40, 21), -2), ((33, 40), 1)]:
        x, rows = rng.integers(0, 9, shape).astype(np.float32), rng.integers(0, 4, shape[0])
        expected = np.zeros_like(x)
        for i in np.ndindex(shape):
            exec(code, {"i": i, "x": x, "rows": rows, "n": n, "out": expected})
        for laid_out in (x, np.asfortranarray(x), scrambled(rng, x)):
            assert_identical(getattr(library, f"f{seed}")(laid_out, rows, n), expected)
