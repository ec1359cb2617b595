"""The suite that measures each library's worst error on the same inputs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from opsmith.codegen.verification import floats
from opsmith.codegen.verification.pointwise import Variant, is_measurable
from opsmith.codegen.verification.subjects import Schema, Subject

from .cases import Array, Case
from .function_cases import ELEMENTARY, SPECIAL, function_cases
from .libraries import cpu_libraries
from .report import Report, figure
from .settings import Settings

SAMPLES = {"float32": 50_000, "float64": 300}
PEERS = ("PyTorch", "JAX", "SciPy", "NumPy")
OURS = "Ours"


@dataclass(frozen=True)
class Errors:
    case: Case
    bound: float
    # The first array among the arguments.
    x: Array
    # By library, for each element.
    ulps: dict[str, Array]

    @property
    def name(self) -> str:
        return self.case.label.rpartition(", ")[0]

    @property
    def worst(self) -> dict[str, float]:
        return {library: float(np.nanmax(errors)) for library, errors in self.ulps.items()}


def all_errors(settings: Settings) -> Iterator[Errors]:
    """For each function that the speed suites time, in float32 and then in float64."""
    schema = Schema(settings.schema) if settings.schema else Schema()
    by_dtype = [
        function_cases({**ELEMENTARY, **SPECIAL}, dtype, settings.scaled(count))
        for dtype, count in SAMPLES.items()
    ]
    for case in (case for pair in zip(*by_dtype, strict=True) for case in pair):
        subject = next(filter(is_measurable, schema.named(case.op)), None)
        if subject and settings.wants(case.label):
            yield _measure(case, subject, case.make_arguments(settings.seed))


def _measure(case: Case, subject: Subject, arguments: list[object]) -> Errors:
    entry, columns = subject.entry, [item for item in arguments if isinstance(item, np.ndarray)]
    given = dict(zip((parameter.name for parameter in entry.parameters), arguments, strict=False))
    others = (parameter for parameter in entry.parameters if parameter not in entry.tensors)
    variant = Variant(subject, {p.name: given.get(p.name, p.default) for p in others})
    dtype, results = columns[0].dtype, {OURS: variant(*columns)}
    for library in cpu_libraries():
        if not library.ours and library.find(case.op):
            results[library.name] = np.asarray(library.prepare(case.op, arguments, {})(), dtype)
    if dtype == np.float64:
        found = variant.ulps_from_exact(columns, *results.values())
    else:
        wide, scale = variant.in_float64(*columns), variant.error_scale(*columns)
        found = [floats.ulps_from_wide(result, wide, scale) for result in results.values()]
    return Errors(case, variant.bound(dtype), columns[0], dict(zip(results, found, strict=True)))


def errors(settings: Settings) -> Report:
    names = (OURS, *PEERS)
    rows = [
        [
            found.case.label,
            f"{found.bound:g}",
            *(figure(found.worst[name]) if name in found.ulps else "-" for name in names),
        ]
        for found in all_errors(settings)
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
