"""Draws one small panel for each op."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

# By the name in the legend, (x, y) pairs.
Series = Mapping[str, Sequence[tuple[float, float]]]

FORMATS = (".png", ".svg", ".pdf")
_LARGEST_SHOWN = 1e30
_LARGEST_LINEAR = 200


@contextmanager
def _panels(path: Path, titles: Sequence[str], x: str, y: str) -> Iterator[list[Any]]:
    # Imported here, since it is an extra.
    from matplotlib.figure import Figure

    columns = max(math.ceil(math.sqrt(len(titles))), 1)
    rows = max(math.ceil(len(titles) / columns), 1)
    figure = Figure(figsize=(1.5 + 4 * columns, 0.7 + 3 * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, k, title=t) for k, t in enumerate(titles, 1)]
    yield axes
    for panel in axes:
        if panel.get_legend_handles_labels()[0]:
            panel.legend(fontsize="x-small")
    figure.supxlabel(x)
    figure.supylabel(y)
    figure.savefig(path, dpi=80)


def plot_errors(
    path: Path, errors: Mapping[str, Series], bounds: Mapping[str, float | None]
) -> None:
    """Inputs beyond 1e30, and errors that are infinite, are drawn at the edge."""
    with _panels(path, [*errors], "input", "error in ULP") as axes:
        labels = [*dict.fromkeys(label for series in errors.values() for label in series)]
        for panel, (name, series) in zip(axes, errors.items(), strict=True):
            for label, points in series.items():
                if len(points):
                    x, y = np.clip(np.array(points).T, -_LARGEST_SHOWN, _LARGEST_SHOWN)
                    style = f".C{labels.index(label) % 10}"
                    panel.plot(x, y, style, markersize=4, label=label, rasterized=True)
            if max(map(abs, panel.get_xlim())) > _LARGEST_LINEAR:
                panel.set_xscale("symlog", linthresh=1, linscale=4)
                panel.xaxis.get_major_locator().set_params(numticks=7)
            if panel.get_ylim()[1] > _LARGEST_LINEAR / 10:
                panel.set_yscale("symlog", linthresh=1, linscale=2)
            if bounds[name] is not None:
                panel.axhline(bounds[name], color="black", linewidth=1, label="bound")
            panel.autoscale()
            panel.set_ylim(bottom=0)


def plot_speeds(path: Path, speeds: Mapping[str, Series]) -> None:
    with _panels(path, [*speeds], "elements", "GB/s") as axes:
        for panel, series in zip(axes, speeds.values(), strict=True):
            for label, points in series.items():
                if points:
                    panel.loglog(*zip(*points, strict=True), marker=".", label=label)
