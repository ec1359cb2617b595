"""The sweep's lost cells: counted where the framework is the cause, and otherwise listed."""

from collections.abc import Sequence

from opsmith.codegen.inspection.tables import duration, factor, table

from .cells import COMPILED, EAGER, GRADIENTS, INTERFACES, JAX, NUMPY, Cell, lost
from .layouts import STRIDED

# A little over what each framework takes for its own smallest op.
_CALL_SECONDS = {NUMPY: 0.5e-6, EAGER: 2e-6, GRADIENTS: 25e-6, COMPILED: 25e-6, JAX: 5e-6}
_VIEWS = {layout.name for layout in STRIDED}


def _cause(cell: Cell) -> str | None:
    if cell.seconds - cell.peer_seconds < (call := _CALL_SECONDS[cell.interface]):
        return f"behind by less than a call, {duration(call)}"
    return "XLA copies the view first" if cell.interface == JAX and cell.layout in _VIEWS else None


def causes_table(cells: Sequence[Cell]) -> str:
    groups: dict[tuple[str, str], list[Cell]] = {}
    for cell in sorted(lost(cells), key=lambda cell: INTERFACES.index(cell.interface)):
        if cause := _cause(cell):
            groups.setdefault((cell.interface, cause), []).append(cell)
    rows = []
    for names, group in groups.items():
        gains = [cell.gain(at_home=True) for cell in lost(group, at_home=True)]
        rows.append(
            [*names, str(len(group)), str(len(gains)), factor(min(gains)) if gains else "-"]
        )
    return table(["Interface", "Cause", "Lost", "At home too", "Worst at home"], rows)


def losses_table(cells: Sequence[Cell]) -> str:
    """A row for each case, with its worst cell."""
    cases: dict[tuple[str, str], list[Cell]] = {}
    for cell in sorted(lost(cells), key=Cell.gain):
        if not _cause(cell):
            cases.setdefault((cell.case, cell.machine), []).append(cell)
    rows = [
        [
            *names,
            "; ".join(cell.interface for cell in group),
            group[0].peer,
            factor(group[0].gain()),
        ]
        for names, group in cases.items()
    ]
    return table(["Case", "Machine", "Lost through", "To", "Worst"], rows)
