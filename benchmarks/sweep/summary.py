"""The sweep's tables, as Markdown."""

from collections.abc import Callable, Mapping, Sequence
from statistics import geometric_mean

from opsmith.codegen.inspection.tables import duration, factor, table

from .cells import COMPILED, EAGER, GRADIENTS, INTERFACES, JAX, NUMPY, Cell

_SIZES = {"1 to 10^3": 1e3, "10^3 to 10^6": 1e6, "10^6 to 10^8": float("inf")}
_WIDE_FLOATS = ("float32", "float64")
# About what each framework takes for its own smallest op.
_CALL_SECONDS = {NUMPY: 0.5e-6, EAGER: 2e-6, GRADIENTS: 25e-6, COMPILED: 25e-6, JAX: 5e-6}

Grouping = Callable[[Cell], str]


def conditions(cell: Cell) -> str:
    return f"{cell.isa}, {cell.threads} thread{'s' * (cell.threads > 1)}"


def _dtype_group(cell: Cell) -> str:
    if cell.dtype in _WIDE_FLOATS:
        return cell.dtype
    return "narrower floats" if "float" in cell.dtype else "integers and bool"


_GROUPINGS: Mapping[str, Grouping] = {
    "Elements": lambda cell: next(name for name, end in _SIZES.items() if cell.elements < end),
    "Kind": lambda cell: cell.kind,
    "Dtype": _dtype_group,
    "Layout": lambda cell: cell.layout.split()[0],
    "Machine": conditions,
}


def geomean(cells: Sequence[Cell], at_home: bool) -> str:
    gains = [cell.gain(at_home) for cell in cells if not cell.is_memory_bound(at_home)]
    return factor(geometric_mean(gains)) if gains else "-"


def _by_interface(cells: Sequence[Cell]) -> dict[str, Sequence[Cell]]:
    groups = {name: [cell for cell in cells if cell.interface == name] for name in INTERFACES}
    return {**groups, "all": cells}


def verdict_table(cells: Sequence[Cell]) -> str:
    def row(name: str, group: Sequence[Cell]) -> list[str]:
        figures = [name, str(len(group))]
        for at_home in (False, True):
            figures += [geomean(group, at_home), str(sum(not c.is_met(at_home) for c in group))]
        return figures

    header = ["Interface", "Cells", "Over the fastest peer", "Lost", "At home", "Lost"]
    return table(header, [row(*item) for item in _by_interface(cells).items()])


def breakdown_table(cells: Sequence[Cell]) -> str:
    """By each choice that was drawn: the gain over the fastest peer, and in all at home."""
    rows = []
    for title, grouping in _GROUPINGS.items():
        for number, name in enumerate(sorted(set(map(grouping, cells)))):
            group = [cell for cell in cells if grouping(cell) == name]
            gains = (geomean(part, False) for part in _by_interface(group).values())
            rows.append([title * (number == 0), name, *gains, geomean(group, True)])
    return table(["", "", *INTERFACES, "all", "all, at home"], rows)


def _is_call_cost(cell: Cell) -> bool:
    return cell.seconds - cell.peer_seconds < _CALL_SECONDS[cell.interface]


def calls_table(cells: Sequence[Cell]) -> str:
    """The cells that are lost by no more than what any call through their interface costs."""
    rows = []
    for name in INTERFACES:
        lost = [c for c in cells if c.interface == name and not c.is_met() and _is_call_cost(c)]
        at_home = [cell.gain(True) for cell in lost if not cell.is_met(True)]
        worst = factor(min(at_home)) if at_home else "-"
        rows.append([name, duration(_CALL_SECONDS[name]), str(len(lost)), str(len(at_home)), worst])
    return table(["Interface", "Behind by under", "Cells", "Lost at home too", "Worst there"], rows)


def losses_table(cells: Sequence[Cell]) -> str:
    """The other cases with a cell that is lost, each by its worst."""
    lost: dict[tuple[str, str], list[Cell]] = {}
    for cell in sorted(cells, key=Cell.gain):
        if not cell.is_met() and not _is_call_cost(cell):
            lost.setdefault((cell.case, conditions(cell)), []).append(cell)
    rows = [
        [*names, "; ".join(cell.interface for cell in found), worst.peer, factor(worst.gain())]
        for names, found in lost.items()
        for worst in found[:1]
    ]
    return table(["Case", "Machine", "Lost through", "To", "Worst"], rows)


TABLES = {
    "verdicts": verdict_table,
    "breakdown": breakdown_table,
    "calls": calls_table,
    "losses": losses_table,
}
