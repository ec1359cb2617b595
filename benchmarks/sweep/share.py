"""What one worker process is asked for, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from .cells import Cell


@dataclass(frozen=True)
class Share:
    # Its own, of all those that the seed draws.
    rounds: range
    # It skips the cases with fewer or more elements.
    elements: tuple[float, float]
    # Peers and interfaces.
    without: Sequence[str]


@dataclass
class Findings:
    cells: list[Cell] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # The labels of the cases that raised, or whose results no peer confirmed.
    failed: list[str] = field(default_factory=list)
