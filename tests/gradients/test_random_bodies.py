"""Random bodies, against dual numbers in Python and against central differences."""

from dataclasses import dataclass
from functools import total_ordering

import numpy as np
import pytest

import opsmith
from support.random_bodies import FIRST_SEED, RandomBody, RandomRowBody, as_python
from support.schemas import entry, write_schema
from support.slopes import check_first_order

SEEDS = range(FIRST_SEED, FIRST_SEED + 4)


@total_ordering
@dataclass
class Dual:
    value: float
    slope: float = 0.0

    def __eq__(self, other):
        return self.value == dual(other).value

    def __lt__(self, other):
        return self.value < dual(other).value

    def __add__(self, other):
        return Dual(self.value + dual(other).value, self.slope + dual(other).slope)

    def __mul__(self, other):
        other = dual(other)
        return Dual(self.value * other.value, self.value * other.slope + self.slope * other.value)

    def __sub__(self, other):
        return self + other * -1

    def __rsub__(self, other):
        return self * -1 + other

    def __abs__(self):
        return self * float(np.sign(self.value))

    __radd__, __rmul__ = __add__, __mul__


def dual(number):
    return number if isinstance(number, Dual) else Dual(number)


@pytest.mark.parametrize("seed", SEEDS)
def test_control_flow_agrees_with_dual_numbers(tmp_path, seed):
    body = RandomBody(seed, integral=False).source()
    schema = entry("f(Tensor x, Tensor y, int n, float s) -> Tensor", body, "float64")
    op, reference = opsmith.load(write_schema(tmp_path, schema)).f, as_python(body)
    x, y = np.random.default_rng(seed).integers(-6, 7, (2, 67)) / 2
    for n, s in [(0, 1.0), (3, -1.5)]:
        pairs, ones = list(zip(x.tolist(), y.tolist(), strict=True)), np.ones_like(x)
        by_x = np.array([dual(reference(Dual(a, 1), b, n, s)).slope for a, b in pairs])
        by_y = np.array([dual(reference(a, Dual(b, 1), n, s)).slope for a, b in pairs])
        gradients = opsmith.vjp(op, x, y, n, s)[1](ones)[:2]
        np.testing.assert_allclose(gradients, [by_x, by_y], rtol=1e-9, err_msg=body)
        tangent = opsmith.jvp(op, (x, y), (ones, 2 * ones), n=n, s=s)[1]
        np.testing.assert_allclose(tangent, by_x + 2 * by_y, rtol=1e-9, err_msg=body)


@pytest.mark.parametrize("seed", SEEDS[:2])
def test_reductions_agree_with_differences(tmp_path, seed):
    body = RandomRowBody(seed, integral=False).source
    signature = "f(Tensor x, Tensor p, int n) -> (Tensor, Tensor)"
    schema = entry(signature, body, "float64", "rowwise", per_row="p")
    op, rng = opsmith.load(write_schema(tmp_path, schema)).f, np.random.default_rng(seed)
    for n in (0, 1):
        check_first_order(op, [rng.standard_normal((9, 3)) / 2, rng.standard_normal(9), n], rng)
