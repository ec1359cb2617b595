"""A cell is one case through one interface. This is its record, and how it is judged."""

import csv
from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields
from pathlib import Path

NUMPY, EAGER, GRADIENTS, COMPILED, JAX = INTERFACES = (
    "NumPy",
    "PyTorch",
    "PyTorch, gradients",
    "torch.compile",
    "JAX",
)
# Of the fastest peer's speed, and of the memory's.
LEAST = 0.9


@dataclass(frozen=True)
class Cell:
    case: str
    kind: str
    dtype: str
    layout: str
    elements: int
    isa: str
    threads: int
    interface: str
    seconds: float
    # The fastest of all.
    peer: str
    peer_seconds: float
    # The fastest that is called in the same way, on the same library's arrays. It may be "".
    home_peer: str
    home_seconds: float
    # What the case's bytes take at the memory's bandwidth, or 0 if they may fit in a cache.
    memory_seconds: float

    @property
    def machine(self) -> str:
        return f"{self.isa}, {self.threads} thread{'s' * (self.threads > 1)}"

    def gain(self, at_home: bool = False) -> float:
        return self._to_beat(at_home) / self.seconds

    def is_memory_bound(self, at_home: bool = False) -> bool:
        """The peer has reached the memory's bandwidth, so no one can be twice as fast."""
        return self.memory_seconds >= LEAST * self._to_beat(at_home)

    def is_met(self, at_home: bool = False) -> bool:
        to_beat = self._to_beat(at_home)
        # A peer can beat the memory, as where it returns a view or leaves pages untouched.
        goal = min(self.memory_seconds, to_beat) if self.is_memory_bound(at_home) else to_beat
        return goal >= LEAST * self.seconds

    def _to_beat(self, at_home: bool) -> float:
        return self.home_seconds if at_home else self.peer_seconds


def contested(cells: Iterable[Cell], at_home: bool) -> list[Cell]:
    return [cell for cell in cells if cell.home_peer or not at_home]


def lost(cells: Iterable[Cell], at_home: bool = False) -> list[Cell]:
    return [cell for cell in contested(cells, at_home) if not cell.is_met(at_home)]


def write_cells(path: Path, cells: Iterable[Cell]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(field.name for field in fields(Cell))
        for cell in cells:
            writer.writerow(f"{x:.3e}" if isinstance(x, float) else x for x in astuple(cell))


def read_cells(path: Path) -> list[Cell]:
    with path.open(newline="", encoding="utf-8") as file:
        return [
            Cell(*(field.type(row[field.name]) for field in fields(Cell)))  # type: ignore[operator]
            for row in csv.DictReader(file)
        ]
