"""Checks that the libraries agree on a case, and then times them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from .agreement import Results, WrongResult, agree, as_tensors, same_bits
from .cases import Case
from .libraries import Library
from .settings import Settings
from .stopwatch import TURN_SECONDS, Call, Clock, Stopwatch, host_clock


@dataclass(frozen=True)
class Outcome:
    """The best seconds for one call, by library."""

    case: Case
    ours: Mapping[str, float]
    peers: Mapping[str, float]
    notes: Sequence[str]

    @property
    def best_peer(self) -> str:
        return min(self.peers, key=self.peers.__getitem__)

    @property
    def speedups(self) -> list[float]:
        """Over the fastest peer, for each of our interfaces."""
        return [self.peers[self.best_peer] / seconds for seconds in self.ours.values()]


def speedups(outcomes: Iterable[Outcome]) -> list[float]:
    return [speedup for outcome in outcomes for speedup in outcome.speedups]


@dataclass(frozen=True)
class Contest:
    settings: Settings
    libraries: Sequence[Library]
    clock: Clock = host_clock
    turn_seconds: float = TURN_SECONDS

    def run_all(self, cases: Iterable[Case]) -> list[Outcome]:
        return [self.run(case) for case in cases if self.settings.wants(case.label)]

    def run(self, case: Case) -> Outcome:
        arguments = case.make_arguments(self.settings.seed)
        entered = [library for library in self.libraries if library.find(case.op)]
        ours = {
            library.name: library.prepare(case.op, arguments, case.keywords)
            for library in entered
            if library.ours
        }
        expected, *others = (_results(case, call) for call in ours.values())
        if not all(same_bits(expected, other) for other in others):
            raise WrongResult(f"{case.label}: Opsmith's interfaces give different bits")
        makers = {
            library.name: partial(library.prepare, case.op, arguments, case.keywords)
            for library in entered
            if not library.ours
        }
        peers, notes = checked_peers(case, expected, makers)
        best = self.best_times(ours, peers)
        return Outcome(
            case, {name: best[name] for name in ours}, {name: best[name] for name in peers}, notes
        )

    def best_times(self, ours: Mapping[str, Call], peers: Mapping[str, Call]) -> dict[str, float]:
        turn = self.turn_seconds * min(self.settings.scale, 1)
        return Stopwatch(turn, self.clock).best_times(ours, peers)


def checked_peers(
    case: Case, expected: Results, makers: Mapping[str, Callable[[], Call]], least_term: float = 0.0
) -> tuple[dict[str, Call], list[str]]:
    """The peers' calls, and notes. One that fails is left out; one that is wrong still counts."""
    peers, notes, confirmed = {}, [], False
    for name, make in makers.items():
        try:
            results = _results(case, call := make())
        except Exception as error:
            reason = f"{type(error).__name__}: {error}".splitlines()[0]
            notes.append(f"{name} failed on {case.label} ({reason}).")
            continue
        peers[name] = call
        if agree(expected, results, case.rounds, least_term):
            confirmed = True
        else:
            notes.append(f"{name} disagrees on {case.label}.")
    if not confirmed:
        raise WrongResult(" ".join([f"{case.label}: no peer confirms our result.", *notes]))
    return peers, notes


def _results(case: Case, call: Call) -> Results:
    if (results := call()) is None:
        assert isinstance(call, partial)
        results = tuple(call.args[number] for number in case.mutated)
    return as_tensors(results)
