"""Writes the tables and plots of docs/accuracy.md: ours from the record, and the peers' afresh."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from opsmith.codegen.inspection.tables import figure, table
from opsmith.codegen.verification.floats import Array
from opsmith.codegen.verification.plots import Series, plot_errors
from opsmith.codegen.verification.pointwise import Variant, is_measurable, variants
from opsmith.codegen.verification.subjects import built_in_schema

from ..errors import OURS, PEERS, Errors, all_errors
from ..function_cases import ELEMENTARY
from ..report import DOCS, with_table
from ..settings import Settings
from .records import Record, read_records
from .search import is_swept

_DTYPES = ("float16", "bfloat16", "float32", "float64")
_BINS = 48


def _inputs(variant: Variant, record: Record) -> str:
    if not is_swept(variant):
        return f"{record.effort.narrow_samples:,} drawn"
    return "all" if record.effort.stride == 1 else f"1 in {record.effort.stride}"


def _row(variant: Variant, record: Record) -> list[str]:
    pairs = zip(variant.tensors, variant.domains, strict=True)
    limits = [f"{tensor.name} in {domain}" for tensor, domain in pairs if not domain.anything]
    scaled = "*" * bool(variant.subject.entry.error_scale)
    return [
        ", ".join([f"`{variant}`", *limits]),
        f"{variant.bound('float64'):g}{scaled}",
        *(f"{record.worst[t].ulp:.2f}" if t in record.worst else "-" for t in _DTYPES),
        _inputs(variant, record),
        f"{round(record.effort.samples * record.share):,}",
    ]


def our_table(records: Mapping[str, Record]) -> str:
    subjects = filter(is_measurable, built_in_schema().subjects.values())
    every = [variant for subject in subjects for variant in variants(subject)]
    rows = [_row(variant, records[str(variant)]) for variant in every if str(variant) in records]
    return table(["Op", "Bound", *_DTYPES, "float32 inputs", "float64 inputs"], rows)


def _peer_table(found: Sequence[Errors]) -> str:
    def cell(pair: Sequence[Errors], library: str) -> str:
        return " / ".join(figure(each.worst[library]) for each in pair if library in each.worst)

    rows = [
        [f"`{pair[0].name}`", *(cell(pair, library) or "-" for library in (OURS, *PEERS))]
        for pair in zip(found[::2], found[1::2], strict=True)
    ]
    return table(["Function", OURS, *PEERS], rows)


def _binned(x: Array, errors: Array) -> list[tuple[float, float]]:
    """The worst of each of some runs of equally many inputs."""
    runs = np.array_split(np.argsort(x), _BINS)
    places = [run[np.argmax(np.nan_to_num(errors[run]))] for run in runs]
    return [(x[k], errors[k]) for k in places if not math.isnan(errors[k])]


def _plot(path: Path, found: Sequence[Errors]) -> None:
    panels: dict[str, Series] = {
        each.name: {library: _binned(each.x, errors) for library, errors in each.ulps.items()}
        for each in found
    }
    plot_errors(path, panels, {each.name: each.bound for each in found})


def main() -> None:
    found = [*all_errors(Settings())]
    page = (DOCS / "accuracy.md").read_text(encoding="utf-8")
    page = with_table(page, "ours", our_table(read_records()))
    page = with_table(page, "peers", _peer_table(found))
    (DOCS / "accuracy.md").write_text(page, encoding="utf-8")
    _plot(DOCS / "accuracy-elementary.png", [e for e in found[::2] if e.case.op in ELEMENTARY])
    _plot(DOCS / "accuracy-special.png", [e for e in found[::2] if e.case.op not in ELEMENTARY])


if __name__ == "__main__":
    main()
