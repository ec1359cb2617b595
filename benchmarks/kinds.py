"""The suites that time the examples, and a user's plain rowwise bodies."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import opsmith

from . import kind_cases
from .cases import Case, Input
from .contest import Contest, speedups
from .kind_cases import at_every_size
from .libraries import (
    Library,
    compiled,
    cpu_libraries,
    numpy_library,
    opsmith_through,
    torch_library,
)
from .report import Report, at_least
from .settings import Settings
from .speed import race_report


def entrants(case: Case, with_compile: bool) -> list[Library]:
    inputs = [item for item in case.arguments if isinstance(item, Input)]
    in_bfloat16 = case.rounds and any(item.dtype == "bfloat16" for item in inputs)
    return [
        *(library for library in cpu_libraries() if not (in_bfloat16 and library.name == "NumPy")),
        *([compiled(torch_library("cpu"))] if with_compile else []),
    ]


def examples(settings: Settings) -> Report:
    outcomes = [
        Contest(settings, entrants(case, with_compile=True)).run(case)
        for case in at_every_size(kind_cases.EXAMPLES, settings)
        if settings.wants(case.label) and case.op != "nms"
    ]
    gains = [geometric_mean(column) for column in zip(*(o.speedups for o in outcomes), strict=True)]
    return race_report(
        "The examples",
        "Beside PyTorch, torch.compile, JAX and NumPy. The dtypes take turns, and the next seed "
        "swaps them. NumPy sits out bfloat16. The peers' `roi_align` is array code, not "
        "torchvision's. The sweep has `nms`, beside Numba.",
        outcomes,
        [
            *at_least("examples, geomean", 2, gains),
            *at_least("examples, worst", 0.9, speedups(outcomes)),
        ],
    )


def user_rows(settings: Settings) -> Report:
    built_in = opsmith_through(numpy_library())
    schema = opsmith.load(Path(__file__).with_name("plain_rows.yaml"))
    pair = [
        replace(built_in, find=partial(getattr, schema)),
        replace(built_in, name="built-in", ours=False),
    ]
    outcomes = Contest(settings, pair).run_all(at_every_size(kind_cases.PLAIN_ROWS, settings))
    return race_report(
        "A user's rowwise body beside the built-in op",
        "The plain formulas of `plain_rows.yaml`, through `opsmith.load`.",
        outcomes,
        at_least("a user's rowwise body, against the built-in", 0.9, speedups(outcomes)),
    )
