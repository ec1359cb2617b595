"""What a worker process does: it checks and times its cases, and gives their cells."""

import gc
import sys
import traceback
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace

import jax
import numpy as np
import torch

import opsmith

from ..agreement import Results, WrongResult, agree, as_tensors
from ..cases import Case
from ..contest import Contest, checked_peers
from ..settings import Settings
from ..stopwatch import Call
from .bandwidth import BEYOND_CACHES, Bandwidth, measure_bandwidth
from .cells import COMPILED, EAGER, GRADIENTS, Cell
from .contestants import ARRAYS, Contestants
from .share import Findings, Share
from .works import Trial, trials

# A gradient may cancel to 0 everywhere, as over rows of one element, from terms this large or more.
_LEAST_TERM = 1e-2


def measure(settings: Settings, share: Share) -> Findings:
    warnings.simplefilter("ignore")  # The peers warn of one-element variances and the like.
    worker, (fewest, most) = _Worker(settings, share), share.elements
    for number, trial in trials(np.random.default_rng(settings.seed), share.rounds.stop):
        is_wanted = fewest <= trial.elements <= most and settings.wants(trial.case.label)
        if number in share.rounds and is_wanted:
            worker.run(trial)
    return worker.findings


class _Worker:
    def __init__(self, settings: Settings, share: Share) -> None:
        self._settings, self._share, self.findings = settings, share, Findings()
        self._bandwidth: Bandwidth | None = None

    def run(self, trial: Trial) -> None:
        """A failure spoils only its own case."""
        try:
            cells = list(self._cells(trial))
        except Exception:
            traceback.print_exc()
            self.findings.failed.append(trial.case.label)
        else:
            self.findings.cells += cells
            gains = "; ".join(f"{cell.interface} {cell.gain():.2f}" for cell in cells)
            print(f"{trial.case.label}: {gains}", file=sys.stderr, flush=True)
        # The arrays hang in cycles, and in the compilers' caches.
        torch.compiler.reset()
        jax.clear_caches()
        gc.collect()
        gc.freeze()

    def _cells(self, trial: Trial) -> Iterator[Cell]:
        case, without = trial.case, self._share.without
        contestants = Contestants(trial, self._settings, without)
        ours = {interface: make() for interface, make in contestants.ours().items()}
        expected = _common_results(case, ours)
        peers, notes = checked_peers(case, expected, contestants.peers())
        self.findings.notes += notes
        written = sum(result.nbytes for result in expected)
        yield from self._race(trial, ours, peers, self._memory_seconds(case.traffic, written))

        if GRADIENTS not in without and contestants.has_gradients:
            step = contestants.our_gradients()
            gradients = as_tensors(step())
            summed = replace(case, rounds=True)
            peers, notes = checked_peers(
                summed, gradients, contestants.peer_gradients(), _LEAST_TERM
            )
            self.findings.notes += [f"With gradients, {note}" for note in notes]
            # The least that both passes move, if they are fused.
            read, written = case.traffic + written, written + sum(x.nbytes for x in gradients)
            yield from self._race(
                trial, {GRADIENTS: step}, peers, self._memory_seconds(read, written)
            )

    def _race(
        self, trial: Trial, ours: Mapping[str, Call], peers: Mapping[str, Call], floor: float
    ) -> Iterator[Cell]:
        named = {f"ours, {interface}": call for interface, call in ours.items()}
        best = Contest(self._settings, ()).best_times(named, peers)
        fastest = min(peers, key=best.__getitem__)
        for interface, name in zip(ours, named, strict=True):
            home = min(_at_home(interface, peers), key=best.__getitem__, default="")
            yield Cell(
                case=trial.case.label,
                kind=trial.kind,
                dtype=trial.dtype,
                layout=trial.layout.name,
                elements=trial.elements,
                isa=opsmith.cpu_isa(),
                threads=self._settings.threads,
                interface=interface,
                seconds=best[name],
                peer=fastest,
                peer_seconds=best[fastest],
                home_peer=home,
                home_seconds=best.get(home, 0.0),
                memory_seconds=floor,
            )

    def _memory_seconds(self, read: int, written: int) -> float:
        if read + written < BEYOND_CACHES:
            return 0.0
        if not self._bandwidth:
            self._bandwidth = measure_bandwidth()
            machine = f"{opsmith.cpu_isa()} with {self._settings.threads} of the cores"
            self.findings.notes.append(f"On {machine}, {self._bandwidth}.")
        return self._bandwidth.seconds(read, written)


def _common_results(case: Case, ours: Mapping[str, Call]) -> Results:
    first, *others = ours.values()
    expected = as_tensors(first())
    if not all(agree(expected, as_tensors(call()), case.rounds) for call in others):
        raise WrongResult(f"{case.label}: Opsmith's interfaces give different results")
    return expected


def _at_home(interface: str, peers: Mapping[str, Call]) -> list[str]:
    if interface == COMPILED:
        return [name for name in peers if name == COMPILED]
    arrays = ARRAYS[EAGER if interface == GRADIENTS else interface]
    return [name for name in peers if ARRAYS[name] == arrays]
