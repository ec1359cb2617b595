"""The suite that measures each library's worst error on the same inputs."""

from collections.abc import Iterator

import numpy as np

from opsmith.codegen.verification import floats
from opsmith.codegen.verification.pointwise import Variant, is_measurable
from opsmith.codegen.verification.subjects import Schema

from .cases import Case
from .function_cases import ELEMENTARY, SPECIAL, function_cases
from .libraries import cpu_libraries
from .report import Report, figure
from .settings import Settings

SAMPLES = {"float32": 50_000, "float64": 300}
PEERS = ("PyTorch", "JAX", "SciPy", "NumPy")
OURS = "Ours"


def worst_errors(settings: Settings) -> Iterator[tuple[Case, Variant, dict[str, float]]]:
    """By library, for each function that the speed suites time."""
    schema = Schema(settings.schema) if settings.schema else Schema()
    # The first overload speaks for the others.
    subjects = {s.entry.signature.name: s for s in reversed(schema.subjects.values())}
    measurable = {name: s for name, s in subjects.items() if is_measurable(s)}
    by_dtype = [
        function_cases({**ELEMENTARY, **SPECIAL}, dtype, settings.scaled(count))
        for dtype, count in SAMPLES.items()
    ]
    for case in (case for pair in zip(*by_dtype, strict=True) for case in pair):
        if case.op in measurable and settings.wants(case.label):
            subject, arguments = measurable[case.op], case.make_arguments(settings.seed)
            given = dict(zip(subject.entry.parameters, arguments, strict=False))
            fixed = {
                p.name: given.get(p, p.default)
                for p in subject.entry.parameters
                if p not in subject.entry.tensors
            }
            variant = Variant(subject, fixed)
            yield case, variant, _by_library(case, variant, arguments)


def _by_library(case: Case, variant: Variant, arguments: list[object]) -> dict[str, float]:
    columns = [item for item in arguments if isinstance(item, np.ndarray)]
    dtype, results = columns[0].dtype, {OURS: variant(*columns)}
    for library in cpu_libraries():
        if not library.ours and library.find(case.op):
            results[library.name] = np.asarray(library.prepare(case.op, arguments, {})(), dtype)
    if dtype == np.float64:
        found = variant.ulps_from_exact(columns, *results.values())
    else:
        wide, scale = variant.in_float64(*columns), variant.error_scale(*columns)
        found = [floats.ulps_from_wide(result, wide, scale) for result in results.values()]
    return {name: float(np.nanmax(ulps)) for name, ulps in zip(results, found, strict=True)}


def errors(settings: Settings) -> Report:
    names = (OURS, *PEERS)
    rows = [
        [
            case.label,
            f"{variant.bound(np.float64):g}",
            *(figure(worst[name]) if name in worst else "-" for name in names),
        ]
        for case, variant, worst in worst_errors(settings)
    ]
    single, double = map(settings.scaled, SAMPLES.values())
    return Report(
        "Worst error in ULP",
        f"On the speed suites' inputs: {single:,} float32 values against our float64 kernel, and "
        f"{double:,} float64 values against mpmath. Every library's error counts against the "
        "op's `error_scale`, where it has one.",
        ["Case", "Our bound", *names],
        rows,
    )
