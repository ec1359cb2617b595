"""The sweep's tables, as Markdown."""

from collections.abc import Callable, Mapping, Sequence
from statistics import geometric_mean

from opsmith.codegen.inspection.tables import factor, table

from .cells import INTERFACES, Cell, contested, lost
from .losses import causes_table, losses_table

_SIZES = {"1 to 10^3": 1e3, "10^3 to 10^6": 1e6, "10^6 to 10^8": float("inf")}
_WIDE_FLOATS = ("float32", "float64")

Grouping = Callable[[Cell], str]


def _dtype_group(cell: Cell) -> str:
    if cell.dtype in _WIDE_FLOATS:
        return cell.dtype
    return "narrower floats" if "float" in cell.dtype else "integers and bool"


_GROUPINGS: Mapping[str, Grouping] = {
    "Elements": lambda cell: next(name for name, end in _SIZES.items() if cell.elements < end),
    "Kind": lambda cell: cell.kind,
    "Dtype": _dtype_group,
    "Layout": lambda cell: cell.layout.split()[0],
    "Machine": lambda cell: cell.machine,
}


def geomean(cells: Sequence[Cell], at_home: bool) -> str:
    gains = [c.gain(at_home) for c in contested(cells, at_home) if not c.is_memory_bound(at_home)]
    return factor(geometric_mean(gains)) if gains else "-"


def _by_interface(cells: Sequence[Cell]) -> dict[str, Sequence[Cell]]:
    groups = {name: [cell for cell in cells if cell.interface == name] for name in INTERFACES}
    return {**groups, "all": cells}


def verdict_table(cells: Sequence[Cell]) -> str:
    def row(name: str, group: Sequence[Cell]) -> list[str]:
        figures = [name, str(len(group))]
        for at_home in (False, True):
            figures += [geomean(group, at_home), str(len(lost(group, at_home)))]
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


TABLES = {
    "verdicts": verdict_table,
    "breakdown": breakdown_table,
    "causes": causes_table,
    "losses": losses_table,
}
