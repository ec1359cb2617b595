"""Writes the tables and the plot of docs/performance.md, from the cells in docs/performance.csv."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from ..report import DOCS, with_table
from . import summary
from .cells import INTERFACES, LEAST, Cell, contested, read_cells

PAGE, CELLS = DOCS / "performance.md", DOCS / "performance.csv"
_TARGET = 2


def with_tables(page: str, cells: Sequence[Cell]) -> str:
    for name, make in summary.TABLES.items():
        page = with_table(page, name, make(cells))
    return page


def plot(path: Path, cells: Sequence[Cell]) -> None:
    figure = Figure(figsize=(13, 7), layout="constrained")
    rows = figure.subplots(2, len(INTERFACES), sharex=True, sharey=True)
    kinds = list(dict.fromkeys(cell.kind for cell in cells))
    for row, at_home in zip(rows, (False, True), strict=True):
        row[0].set_ylabel("gain at home" if at_home else "gain over the fastest peer")
        for panel, interface in zip(row, INTERFACES, strict=True):
            for kind in kinds:
                shown = [
                    c
                    for c in contested(cells, at_home)
                    if (c.interface, c.kind) == (interface, kind)
                ]
                gains = [cell.gain(at_home) for cell in shown]
                panel.scatter([cell.elements for cell in shown], gains, s=12, label=kind)
            panel.axhline(_TARGET, color="grey", linewidth=0.8, linestyle=":")
            panel.axhline(LEAST, color="red", linewidth=0.8)
            panel.set(title="" if at_home else interface, xscale="log", yscale="log")
            panel.yaxis.set_major_formatter("{x:g}x")
    figure.legend(*rows[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=8)
    figure.supxlabel("elements")
    figure.savefig(path, dpi=80)


def main() -> None:
    cells = read_cells(CELLS)
    PAGE.write_text(with_tables(PAGE.read_text(encoding="utf-8"), cells), encoding="utf-8")
    plot(PAGE.with_suffix(".png"), cells)


if __name__ == "__main__":
    main()
