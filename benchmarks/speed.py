"""The suites that time ops on the CPU beside the fastest peer."""

import ctypes
from collections.abc import Sequence
from functools import partial
from statistics import geometric_mean

import numpy as np

from opsmith import ops

from . import cases
from .cases import MB, MIXED, POSITIVE, Case
from .contest import Contest, Outcome, speedups
from .libraries import cpu_libraries, opsmith_through
from .report import Report, Verdict, at_least, duration, factor
from .settings import Settings

FLOATS = (np.float32, np.float64)
ELEMENTS = 1_000_000
# The peers take up to a microsecond for each of these.
POLYGAMMA_ELEMENTS = 100_000
ONE_HOT_CLASSES = (5, 37, 1_000, 50_000)
_SMALL_CALL = 8


def _race(settings: Settings, work: Sequence[Case]) -> list[Outcome]:
    return Contest(settings, cpu_libraries()).run_all(work)


def race_report(
    title: str, method: str, outcomes: Sequence[Outcome], verdicts: Sequence[Verdict] = ()
) -> Report:
    ours = outcomes[0].ours if outcomes else ()
    rows = [
        [
            outcome.case.label,
            outcome.best_peer,
            duration(outcome.peers[outcome.best_peer]),
            *(
                cell
                for seconds, speedup in zip(outcome.ours.values(), outcome.speedups, strict=True)
                for cell in (duration(seconds), factor(speedup))
            ),
        ]
        for outcome in outcomes
    ]
    header = ["Case", "Best peer", "Its time", *(cell for name in ours for cell in (name, "Gain"))]
    notes = [note for outcome in outcomes for note in outcome.notes]
    return Report(title, method, header, rows, notes, verdicts)


def race_cells(outcome: Outcome) -> list[str]:
    times = (*outcome.peers.values(), *outcome.ours.values())
    return [*map(duration, times), *map(factor, outcome.speedups)]


def gamma(settings: Settings) -> Report:
    count = settings.scaled(ELEMENTS)

    def race(names: Sequence[str], domains: Sequence[str], *dtypes: type) -> list[Outcome]:
        work = [cases.unary(op, x, t, count) for op in names for x in domains for t in dtypes]
        return _race(settings, work)

    pair = ("digamma", "trigamma")
    single, double = (race(pair, [POSITIVE], dtype) for dtype in FLOATS)
    mixed = race(pair, [MIXED], *FLOATS)
    return race_report(
        "digamma, trigamma and lgamma",
        f"{count:,} elements. {cases.DOMAINS}",
        [*single, *double, *mixed, *race(["lgamma"], [POSITIVE, MIXED], *FLOATS)],
        [
            *at_least("digamma and trigamma, x > 0, float32", 20, speedups(single)),
            *at_least("digamma and trigamma, x > 0, float64", 6, speedups(double)),
            *at_least("digamma and trigamma, mixed signs", 5, speedups(mixed)),
        ],
    )


def polygamma(settings: Settings) -> Report:
    count = settings.scaled(POLYGAMMA_ELEMENTS)
    work = [
        cases.unary("polygamma", domain, dtype, count, order)
        for domain, orders in ((POSITIVE, (2, 3, 10)), (MIXED, (2, 5)))
        for order in orders
        for dtype in FLOATS
    ]
    outcomes = _race(settings, work)
    verdicts = at_least("polygamma", 5, speedups(outcomes))
    return race_report("polygamma", f"{count:,} elements. {cases.DOMAINS}", outcomes, verdicts)


def permute(settings: Settings) -> Report:
    random = np.random.default_rng(settings.seed)
    work = [
        case
        for count, least, most in ((16, 0.05 * MB, 4 * MB), (8, 40 * MB, 64 * MB))
        for case in cases.random_permutes(random, count, *map(settings.scaled, (least, most)))
    ]
    outcomes = _race(settings, work)
    gains = [geometric_mean(column) for column in zip(*(o.speedups for o in outcomes), strict=True)]
    return race_report(
        "permute_copy",
        "Random odd sizes and random permutations, from the seed: first arrays that fit in cache, "
        "then larger ones.",
        outcomes,
        [
            *at_least("permute_copy, geomean", 2, gains),
            *at_least("permute_copy, worst", 1, speedups(outcomes)),
        ],
    )


def one_hot(settings: Settings) -> Report:
    work = [
        cases.one_hot(classes, dtype, settings.scaled(size))
        for size, dtypes in ((2 * MB, ("int64", "uint8")), (64 * MB, ("int64", "float32")))
        for dtype in dtypes
        for classes in ONE_HOT_CLASSES
    ]
    outcomes = _race(settings, work)
    return race_report(
        "one_hot",
        "Labels by classes. NumPy makes `np.zeros` and does an indexed store, PyTorch `zeros` and "
        "`scatter_`.",
        outcomes,
        at_least("one_hot, 5 to 50,000 classes", 1, speedups(outcomes)),
    )


def one_hot_out(settings: Settings) -> Report:
    contest, rows, shares = Contest(settings, ()), [], []
    for classes in ONE_HOT_CLASSES:
        case = cases.one_hot(classes, "int64", settings.scaled(256 * MB))
        if not settings.wants(case.label):
            continue
        labels = np.asarray(case.make_arguments(settings.seed)[0])
        out = np.ones((len(labels), classes), np.int64)
        call = partial(ops.one_hot, labels, classes, out=out)
        call()
        assert np.count_nonzero(out) == out[np.arange(len(labels)), labels].sum() == len(labels)
        best = contest.best_times(
            {"ours": call}, {"memset": partial(ctypes.memset, out.ctypes.data, 0, out.nbytes)}
        )
        shares.append(best["memset"] / best["ours"])
        rows.append([case.label, *map(duration, best.values()), f"{shares[-1]:.0%}"])
    work, worst = "large one_hot into `out=`", min(shares, default=0)
    return Report(
        "one_hot into `out=`",
        "Beside one `memset` of the same output.",
        ["Case", "Ours", "memset", "Share of its speed"],
        rows,
        verdicts=[Verdict(work, "80% of memset", f"{worst:.0%}", worst >= 0.8)] if rows else [],
    )


def calls(settings: Settings) -> Report:
    work = [
        *(cases.unary(op, cases.ELEMENTARY[op], np.float32, _SMALL_CALL) for op in ("sqrt", "exp")),
        cases.unary("log", POSITIVE, np.float64, _SMALL_CALL),
        cases.binary("add", np.float32, _SMALL_CALL),
        cases.binary("mul", np.float64, _SMALL_CALL),
    ]
    by_name = {library.name: library for library in cpu_libraries()}
    on_numpy, on_torch = (
        Contest(settings, [opsmith_through(by_name[name]), by_name[name]]).run_all(work)
        for name in ("NumPy", "PyTorch")
    )

    return Report(
        "Small calls",
        f"{_SMALL_CALL} elements, beside the array library's own function.",
        ["Case", "NumPy", "Ours, NumPy", "Gain", "PyTorch", "Ours, PyTorch", "Gain"],
        [
            [a.case.label, *race_cells(a), *race_cells(b)]
            for a, b in zip(on_numpy, on_torch, strict=True)
        ],
        verdicts=at_least("a call on 8 elements, against a ufunc", 2, speedups(on_numpy)),
    )


def user_op(settings: Settings) -> Report:
    work = [
        Case(f"{case.label}, {count:,}", case.op, case.arguments, case.traffic)
        for count in map(settings.scaled, (1 << 18, 1 << 24))
        for case in [cases.binary("swiglu", np.float32, count)]
    ]
    method = "`gate * sigmoid(beta * gate) * up`, from `swiglu.yaml` through `opsmith.load`."
    return race_report("A user's op", method, _race(settings, work))
