"""The suites that time the special and elementary functions beside the fastest peer that has it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import geometric_mean

import numpy as np

import opsmith
from opsmith import ops

from .cases import Case
from .contest import Contest, Outcome, speedups
from .function_cases import ELEMENTARY, SPECIAL, Arguments, function_cases
from .libraries import cpu_libraries
from .report import Report, Verdict, at_least
from .settings import Settings
from .speed import ELEMENTS, FLOATS, race_report

# The peers take up to a microsecond for each of these.
SPECIAL_ELEMENTS = 100_000
_INPUTS = "elements, which mix each function's branches at random (see `function_cases.py`)."


def _race(settings: Settings, work: Sequence[Case]) -> list[Outcome]:
    """With a schema among the settings, its ops stand in for the built-in ones of their names."""
    ours = opsmith.load(settings.schema) if settings.schema else ops
    libraries = [
        replace(library, find=lambda op: getattr(ours, op)) if library.ours else library
        for library in cpu_libraries()
    ]
    return Contest(settings, libraries).run_all(case for case in work if hasattr(ours, case.op))


def _by_dtype(
    settings: Settings, table: Mapping[str, list[Arguments]], count: int
) -> dict[str, list[Outcome]]:
    return {
        np.dtype(dtype).name: _race(settings, [*function_cases(table, dtype, count)])
        for dtype in FLOATS
    }


def _geomeans(outcomes: Sequence[Outcome]) -> list[float]:
    """For each of our interfaces. An op with several cases counts once."""
    by_op: dict[str, list[list[float]]] = {}
    for outcome in outcomes:
        by_op.setdefault(outcome.case.op, []).append(outcome.speedups)
    each = [[*map(geometric_mean, zip(*rows, strict=True))] for rows in by_op.values()]
    return [*map(geometric_mean, zip(*each, strict=True))]


def _report(
    title: str, count: int, races: Mapping[str, list[Outcome]], verdicts: list[Verdict]
) -> Report:
    outcomes = [outcome for race in races.values() for outcome in race]
    return race_report(title, f"{count:,} {_INPUTS}", outcomes, verdicts)


def special(settings: Settings) -> Report:
    count, verdicts = settings.scaled(SPECIAL_ELEMENTS), []
    races = _by_dtype(settings, SPECIAL, count)
    for dtype, outcomes in races.items():
        shared = [outcome for outcome in outcomes if {"JAX", "SciPy"} <= set(outcome.peers)]
        work = f"special functions, {dtype}"
        verdicts += at_least(f"{work}, geomean", 5, _geomeans(outcomes))
        verdicts += at_least(f"{work}, geomean of those in JAX and SciPy", 5, _geomeans(shared))
        verdicts += at_least(f"{work}, worst", 1, speedups(outcomes))
    return _report("Special functions", count, races, verdicts)


def elementary(settings: Settings) -> Report:
    count, verdicts = settings.scaled(ELEMENTS), []
    races = _by_dtype(settings, ELEMENTARY, count)
    for dtype, outcomes in races.items():
        verdicts += at_least(f"elementary functions, {dtype}, geomean", 1.3, _geomeans(outcomes))
        verdicts += at_least(f"elementary functions, {dtype}, worst", 0.9, speedups(outcomes))
    return _report("Elementary functions", count, races, verdicts)
