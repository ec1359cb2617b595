"""The sweep's tables, as Markdown."""

from collections.abc import Callable, Mapping, Sequence
from statistics import geometric_mean

from opsmith.codegen.inspection.tables import duration, factor, table

from .cells import INTERFACES, Cell

_SIZES = {"1 to 10^3": 1e3, "10^3 to 10^6": 1e6, "10^6 to 10^8": float("inf")}
_HALVES = ("float16", "bfloat16")

Grouping = Callable[[Cell], str]


def conditions(cell: Cell) -> str:
    return f"{cell.isa}, {cell.threads} thread{'s' * (cell.threads > 1)}"


_GROUPINGS: Mapping[str, Grouping] = {
    "Elements": lambda cell: next(name for name, end in _SIZES.items() if cell.elements < end),
    "Kind": lambda cell: cell.kind,
    "Dtype": lambda cell: (
        "half types"
        if cell.dtype in _HALVES
        else cell.dtype
        if "float" in cell.dtype
        else "integers"
    ),
    "Layout": lambda cell: cell.layout.split()[0],
    "Machine": conditions,
}


def geomean(cells: Sequence[Cell], at_home: bool) -> str:
    gains = [cell.gain(at_home) for cell in cells if not cell.is_memory_bound(at_home)]
    return factor(geometric_mean(gains)) if gains else "-"


def verdict_table(cells: Sequence[Cell]) -> str:
    """Each interface, against its home peers and against the fastest of all."""

    def row(name: str, group: Sequence[Cell]) -> list[str]:
        figures = [
            figure
            for at_home in (True, False)
            for figure in (geomean(group, at_home), str(sum(not c.is_met(at_home) for c in group)))
        ]
        return [name, str(len(group)), *figures, str(sum(c.is_memory_bound() for c in group))]

    header = ["Interface", "Cells", "Gain at home", "Lost", "Gain over all", "Lost", "Memory-bound"]
    groups = {name: [cell for cell in cells if cell.interface == name] for name in INTERFACES}
    return table(header, [row(*item) for item in (groups | {"all": cells}).items() if item[1]])


def breakdown_table(cells: Sequence[Cell]) -> str:
    """The gain at home, by each choice that was drawn."""
    rows = []
    for title, grouping in _GROUPINGS.items():
        for number, name in enumerate(sorted(set(map(grouping, cells)))):
            group = [cell for cell in cells if grouping(cell) == name]
            gains = (geomean([c for c in group if c.interface == i], True) for i in INTERFACES)
            rows.append([title * (number == 0), name, *gains, geomean(group, True)])
    return table(["", "", *INTERFACES, "all"], rows)


def losses_table(cells: Sequence[Cell]) -> str:
    """The cells that miss their target at home, the worst first."""
    lost = sorted((cell for cell in cells if not cell.is_met(True)), key=lambda c: c.gain(True))
    rows = [
        [
            *(cell.case, conditions(cell), cell.interface, duration(cell.seconds)),
            *(cell.home_peer, factor(cell.gain(True))),
        ]
        for cell in lost
    ]
    return table(["Case", "Machine", "Interface", "Ours", "Peer", "Gain"], rows)


TABLES = {"verdicts": verdict_table, "breakdown": breakdown_table, "losses": losses_table}
