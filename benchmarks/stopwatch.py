"""Times calls in turns, so that a slow spell of the machine falls on nobody alone."""

import math
import time
import timeit
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

Call = Callable[[], Any]
# The seconds that a number of calls in a row take.
Clock = Callable[[Call, int], float]

TURN_SECONDS = 8e-3
_ROUNDS = 3
_BATCHES_PER_TURN = 8
# A peer that takes this many times as long as another, and these seconds, gets no further turn.
_HOPELESS, _LONG_CALL = 3, 0.2
_LONGEST_SPIN = 0.05


def host_clock(call: Call, count: int) -> float:
    if not isinstance(call, partial):
        return timeit.timeit(call, number=count)
    # Spelled as a program would, since a wrapper's own time shows in the smallest calls.
    names = [f"argument{number}" for number in range(len(call.args) + len(call.keywords))]
    labels = [""] * len(call.args) + [f"{keyword}=" for keyword in call.keywords]
    statement = f"function({', '.join(map(str.__add__, labels, names))})"
    setup = f"function, [{', '.join(names)}] = call.func, [*call.args, *call.keywords.values()]"
    return timeit.timeit(statement, setup, number=count, globals={"call": call})


@dataclass(frozen=True)
class Stopwatch:
    turn_seconds: float = TURN_SECONDS
    clock: Clock = host_clock

    def best_times(self, ours: Mapping[str, Call], peers: Mapping[str, Call]) -> dict[str, float]:
        """The seconds for one call, by name."""
        best = dict.fromkeys({**ours, **peers}, math.inf)
        for _ in range(_ROUNDS):
            limit = max(_HOPELESS * min(best[name] for name in peers), _LONG_CALL)
            for name, call in {**ours, **peers}.items():
                if name in ours or best[name] <= limit:
                    best[name] = min(best[name], self._turn(call))
        return best

    def _turn(self, call: Call) -> float:
        _wait_until_idle()
        best, spent, count = math.inf, 0.0, 1
        while spent < self.turn_seconds:
            seconds = self.clock(call, count)
            best, spent = min(best, seconds / count), spent + seconds
            count = math.ceil(self.turn_seconds / _BATCHES_PER_TURN / best)
        return best


def _wait_until_idle() -> None:
    """Lets the last contestant's threads stop spinning, so that they take no core from the next."""
    deadline = time.perf_counter() + _LONGEST_SPIN
    while time.perf_counter() < deadline and _running_threads() != 1:
        time.sleep(1e-4)


def _running_threads() -> int:
    """Of this process, or 0 where the system does not say."""
    count = 0
    for thread in Path("/proc/self/task").glob("*"):
        with suppress(OSError):  # It may have ended.
            count += (thread / "stat").read_text().rpartition(") ")[2].startswith("R")
    return count
