"""What a suite prints, and its verdicts on the targets."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from opsmith.codegen.inspection.tables import duration, factor, figure, paragraph, table

__all__ = ["Report", "Verdict", "at_least", "duration", "factor", "figure", "targets_report"]

DOCS = Path(__file__).parents[1] / "docs"


@dataclass(frozen=True)
class Verdict:
    work: str
    target: str
    measured: str
    met: bool


@dataclass(frozen=True)
class Report:
    """What a suite found."""

    title: str
    method: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = field(default_factory=list)
    verdicts: Sequence[Verdict] = field(default_factory=list)

    def show(self, condition: str = "") -> None:
        if not self.rows:
            return
        title = f"## {self.title}, {condition}" if condition else f"## {self.title}"
        parts = [title, paragraph(self.method), table(self.header, self.rows)]
        if self.notes:
            parts.append("\n".join(f"- {note}" for note in self.notes))
        print(*parts, sep="\n\n", end="\n\n", flush=True)


def targets_report(verdicts: dict[str, list[Verdict]], method: str) -> Report:
    """One row for each target, and one column for each condition that it was measured under."""
    rows: dict[tuple[str, str], dict[str, Verdict]] = {}
    for condition, found in verdicts.items():
        for verdict in found:
            rows.setdefault((verdict.work, verdict.target), {})[condition] = verdict
    return Report(
        "Targets",
        method,
        ["Work", "Target", *verdicts, "Verdict"],
        [
            [
                *names,
                *(row[condition].measured if condition in row else "-" for condition in verdicts),
                "met" if all(verdict.met for verdict in row.values()) else "**missed**",
            ]
            for names, row in rows.items()
        ],
    )


def at_least(work: str, bound: float, speedups: Iterable[float]) -> list[Verdict]:
    """Judges the worst of the speed-ups. With none, there is no verdict."""
    if (worst := min(speedups, default=None)) is None:
        return []
    target = "none slower" if bound == 1 else f"{bound:g}x"
    return [Verdict(work, target, factor(worst), worst >= bound)]


def with_table(page: str, name: str, text: str) -> str:
    """Replaces what lies between a page's `<!-- name: ... -->` and the next `<!-- end -->`."""
    between = rf"(?s)(<!-- {name}: .*? -->\n).*?(<!-- end -->)"
    return re.sub(between, lambda match: f"{match[1]}\n{text}\n\n{match[2]}", page)
