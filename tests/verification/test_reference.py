"""The high-precision reader of the IR, its error bounds, and the `samples:` key."""

import math
import operator
import random
from fractions import Fraction

import numpy as np
import pytest
from mpmath import mp

from opsmith.codegen.diagnostics import SchemaError
from opsmith.codegen.dtypes import FLOAT32
from opsmith.codegen.ir import primitives
from opsmith.codegen.language.library import compile_schema
from opsmith.codegen.verification import sampling
from opsmith.codegen.verification.exact import arithmetic
from opsmith.codegen.verification.exact.model import expect
from opsmith.codegen.verification.exact.numbers import WORKING_BITS, given
from opsmith.codegen.verification.subjects import Schema

OPERATORS = {
    primitives.ADD: operator.add,
    primitives.SUBTRACT: operator.sub,
    primitives.MULTIPLY: operator.mul,
    primitives.DIVIDE: operator.truediv,
}


def subject_of(folder, signature, **keys):
    path = folder / "ops.yaml"
    lines = [f"  {key}: {value}" for key, value in {"dtypes": "float32", **keys}.items()]
    path.write_text("\n".join([f"- func: f({signature}) -> Tensor", *lines]) + "\n")
    compile_schema(path)
    return Schema(path).subjects["f"]


def test_the_running_bound_holds_for_random_chains_of_float32_arithmetic():
    draw, bounded = random.Random(0), 0
    with mp.workprec(WORKING_BITS), np.errstate(all="ignore"):
        for _ in range(300):
            starts = [np.float32(draw.uniform(-3, 3)) for _ in range(3)]
            values = [(x, given(float(x))) for x in starts]
            for _ in range(8):
                (primitive, plain), (a, b) = (
                    draw.choice([*OPERATORS.items()]),
                    draw.sample(values, 2),
                )
                number = arithmetic.apply(primitive, FLOAT32, FLOAT32, a[1], b[1])
                values.append((plain(a[0], b[0]), number))
                if not number.doubt and number.is_finite:
                    assert abs(float(values[-1][0]) - number.value) <= number.error * (1 + 1e-9)
                    bounded += number.error < 1e-4 * number.size
    assert bounded > 2000


@pytest.mark.parametrize("primitive", OPERATORS)
def test_special_values_follow_ieee(primitive):
    values = np.array([0.0, -0.0, 2, -2, math.inf, -math.inf, math.nan], np.float32)
    with np.errstate(all="ignore"):
        for a, b in ((a, b) for a in values for b in values):
            found = arithmetic.apply(primitive, FLOAT32, FLOAT32, given(float(a)), given(float(b)))
            assert repr(float(found.value)) == repr(float(OPERATORS[primitive](a, b)))


def test_a_body_keeps_its_digits_through_sums_signs_and_built_in_functions(tmp_path):
    subject = subject_of(tmp_path, "Tensor x", pointwise="copysign((1 + x / 3) - 1, -x) + expm1(x)")
    x = np.array([1e-30], np.float32)
    ((number,),) = expect(subject, {"x": x}).results
    assert abs(Fraction(float(number.value)) / Fraction(float(x[0])) - Fraction(2, 3)) < 1e-15


def test_samples_narrow_an_argument(tmp_path):
    samples = "{x: 'whole(3, 5), uniform(-2, -1), 0.25, shape(n, 4)'}"
    domain = subject_of(tmp_path, "Tensor x", samples=samples, pointwise="x").domains["x"]
    drawn = sampling.sample(np.random.default_rng(0), np.float32, 300, domain)
    assert set(drawn[drawn > -1]) == {3, 4, 5, 0.25} and -2 <= drawn.min() < -1.9
    assert domain.shapes == (("n", 4),)


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ("x: unifrom(0, 1)", "did you mean 'uniform'"),
        ("x: uniform(2, 1)", "the lower one comes first"),
        ("x: uniform(1)", "expected two numbers"),
        ("x: log_uniform(0, 1)", "one side of zero"),
        ("x: whole(0, 1.5)", "must be integers"),
        ("x: shape(n + 1)", "a whole number or a name"),
        ("x: None", "'x' cannot be None"),
        ("n: 0.5", "'n' cannot be 0.5"),
        ("n: uniform(0, 1)", "'n' cannot be drawn from uniform"),
        ("n: shape(2)", "only a tensor has a shape"),
    ],
)
def test_a_mistake_under_samples_is_located(tmp_path, samples, message):
    with pytest.raises(SchemaError, match=rf"ops.yaml:4:\d+: error: .*{message}"):
        subject_of(tmp_path, "Tensor x, int n", samples=f"\n    {samples}", pointwise="x * n")
