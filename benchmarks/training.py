"""The suite that times both passes of a model's ops beside torch.compile, and weighs them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from statistics import geometric_mean
from typing import Any

import torch
from torch.nn import functional

from . import kind_cases
from .agreement import WrongResult
from .cases import MB, Case
from .contest import Contest, Outcome, speedups
from .footprint import peak_bytes
from .kind_cases import DTYPES, Size, size_of
from .libraries import (
    Function,
    Library,
    compiled,
    opsmith_through,
    our_op,
    torch_library,
)
from .report import Report, Verdict, at_least
from .settings import Settings
from .speed import race_cells
from .stopwatch import Call

# Resident memory counts whole pages, huge ones too, and the allocator's own.
_MEMORY_NOISE = 4 * MB
# By op, the arguments whose gradients a model would want.
_TRAINED = {
    "swiglu": (0, 1),
    "huber": (0, 1),
    "softmax": (0,),
    "layer_norm": (0, 2, 3),
    "rms_norm": (0, 2),
    "silu_and_mul": (0,),
    "rotary_embedding": (0,),
    "fused_add_rms_norm": (0, 1, 2),
    "cross_entropy": (0,),
    "dequantize_int4": (1,),
    "roi_align": (0,),
}


def training(settings: Settings) -> Report:
    eager = torch_library("cpu")
    ours = replace(opsmith_through(eager), find=_our_function)
    huber = partial(functional.huber_loss, reduction="none")
    peer = compiled(replace(eager, find=lambda op: huber if op == "huber" else eager.find(op)))
    rows, outcomes, excesses = [], [], []
    for case in _training_cases(settings):
        steps = [_step(library, case, settings.seed) for library in (ours, peer)]
        _check(case, *(step() for step in steps))
        peaks = [_peak(step) for step in steps]
        outcomes.append(_race(settings, case, *steps))
        excesses.append(peaks[0] - peaks[1])
        rows.append(
            [case.label, *race_cells(outcomes[-1]), *(f"{p / MB:.0f} MB" for p in peaks[::-1])]
        )
    work, excess = "forward and backward, against torch.compile", max(excesses, default=0)
    verdicts = at_least(f"{work}, geomean", 1.5, [geometric_mean(speedups(outcomes) or [1])])
    measured = f"{excess / MB:+.0f} MB"
    verdicts.append(Verdict(f"{work}, peak memory", "no higher", measured, excess <= _MEMORY_NOISE))
    return Report(
        "Forward and backward",
        "An eager call and `torch.autograd.grad`, beside the plain formula under torch.compile. "
        "The dtypes take turns. Memory is the rise in the process's peak, results included. "
        "`fused_add_rms_norm` runs in its functional form on both sides.",
        ["Case", "torch.compile", "Ours", "Gain", "torch.compile's memory", "Ours"],
        rows,
        verdicts=verdicts if rows else [],
    )


def _training_cases(settings: Settings) -> Iterator[Case]:
    def binary(op: str, size: Size) -> Case:
        return size.case(op, "", size.normal(), size.normal())

    works: list[kind_cases.Work] = [partial(binary, "swiglu"), partial(binary, "huber")]
    sample = size_of("small", "float32", settings)
    others = (*kind_cases.PLAIN_ROWS, *kind_cases.EXAMPLES)
    for number, work in enumerate([*works, *(w for w in others if w(sample).op in _TRAINED)]):
        for step, name in enumerate(("cached", "large")):
            case = work(size_of(name, DTYPES[(settings.seed + number + step) % 2], settings))
            if settings.wants(case.label):
                yield case


def _our_function(op: str) -> Function:
    function: Any = our_op(op)
    if op == "fused_add_rms_norm":
        function = getattr(getattr(torch.ops, function._library._name), f"{op}_functional")
    return function  # type: ignore[no-any-return]


def _step(library: Library, case: Case, seed: int) -> Callable[[], tuple[torch.Tensor, ...]]:
    """Both passes, which give the gradients."""
    forward = library.prepare(case.op, case.make_arguments(seed), case.keywords)
    assert isinstance(forward, partial)
    inputs = [forward.args[number].requires_grad_() for number in _TRAINED[case.op]]
    random, results = torch.Generator().manual_seed(seed), forward()
    cotangents = [
        torch.randn(result.shape, generator=random).to(result.dtype)
        for result in (results if isinstance(results, tuple) else [results])
    ]
    return lambda: torch.autograd.grad(forward(), inputs, cotangents)


def _check(case: Case, ours: tuple[torch.Tensor, ...], theirs: tuple[torch.Tensor, ...]) -> None:
    for found, wanted in zip(ours, theirs, strict=True):
        error = (found.float() - wanted.float()).norm() / wanted.float().norm()
        if not error <= torch.finfo(found.dtype).eps ** 0.5:
            raise WrongResult(f"{case.label}: torch.compile does not confirm our gradients.")


def _peak(step: Call) -> int:
    return min(peak_bytes(step)[0] for _ in range(2))


def _race(settings: Settings, case: Case, ours: Call, theirs: Call) -> Outcome:
    times = Contest(settings, []).best_times({"ours": ours}, {"peer": theirs})
    return Outcome(case, {"ours": times["ours"]}, {"peer": times["peer"]}, [])
