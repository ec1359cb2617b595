"""How an operand lies in memory: the dense array that holds it, and the view that it is of that."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Layout:
    name: str
    # The numbers of dims that it suits.
    ranks: tuple[int, ...]
    stored: Callable[[Shape], Shape]
    # It takes an array of any library.
    view: Callable[[Any], Any]


def _reverse(x: Any) -> Any:
    """PyTorch has no negative strides."""
    return x.flip(-1) if hasattr(x, "flip") else x[..., ::-1]


_ANY = (1, 2, 3, 4)
CONTIGUOUS = Layout("contiguous", _ANY, tuple, lambda x: x)
# The first operand is contiguous, and the others have some dims of size 1.
BROADCAST = Layout("broadcast", _ANY, tuple, lambda x: x)
REVERSED = Layout("reversed", _ANY, tuple, _reverse)
STRIDED = (
    REVERSED,
    Layout(
        "transposed", (2, 3, 4), lambda s: (*s[:-2], s[-1], s[-2]), lambda x: x.swapaxes(-1, -2)
    ),
    Layout(
        "channels-last",
        (4,),
        lambda s: (s[0], s[2], s[3], s[1]),
        lambda x: x.swapaxes(1, 3).swapaxes(2, 3),
    ),
    Layout("sliced with a step", _ANY, lambda s: (*s[:-1], 2 * s[-1]), lambda x: x[..., ::2]),
    Layout("sliced to a window", (2, 3, 4), lambda s: (*s[:-1], s[-1] + 3), lambda x: x[..., 1:-2]),
)
