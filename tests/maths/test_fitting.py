"""The fitting script finds minimax fits, and wrote the coefficients that the kernels use."""

import sys

import pytest
from mpmath import mp, mpf

from fitting.families import families
from fitting.minimax import Problem, fit, round_to
from fitting.tables import WORKING_PRECISION
from support.installed import run


@pytest.fixture(autouse=True)
def working_precision():
    with mp.workprec(WORKING_PRECISION):
        yield


@pytest.mark.parametrize("family", families().values(), ids=lambda family: family.name)
def test_the_coefficients_are_reproduced(family):
    # In a process of its own, as the last bits of mpmath's samples depend on what it has cached.
    program = f"from fitting.families import families; print(families()[{family.name!r}].render())"
    rendered = run(sys.executable, "-c", program, cwd=family.output.parents[1])
    assert rendered == family.output.read_text(encoding="utf-8") + "\n"


def test_a_power_is_fitted_as_chebyshev_found():
    result = fit(Problem(lambda x: x**4, lambda _: mpf(1), mpf(-1), mpf(1)), 53, 4)
    assert result.numerator == pytest.approx((-1 / 8, 0, 1, 0), abs=1e-3)
    assert result.error == pytest.approx(1 / 8, rel=2e-3)


def test_the_rational_fit_of_a_decay_has_its_known_error():
    result = fit(Problem(lambda x: mp.exp(-x), lambda _: mpf(1), mpf(0), mp.inf), 53, 3, 2)
    assert result.error == pytest.approx(7.3587e-3, rel=5e-3)


def test_later_coefficients_make_up_for_rounding():
    problem = Problem(mp.log, lambda _: mpf(1), mpf(1), mpf(2))
    aware = fit(problem, 16, 7)
    naive = [round_to(mpf(c), 16) for c in fit(problem, 53, 7).numerator]
    points = mp.linspace(1, 2, 200)
    assert aware.error < max(abs(mp.polyval(naive[::-1], x) - mp.log(x)) for x in points) / 4
