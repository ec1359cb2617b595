"""The suite that measures what reaching an op through JAX costs."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import numpy as np

from opsmith import ops

from .cases import Array
from .contest import Contest
from .report import Report, Verdict, duration, factor
from .settings import Settings

_MOST_OVER_NUMPY = 1.1

Function = Callable[..., Any]


def through_jax(settings: Settings) -> Report:
    def waited(function: Function, *arrays: Any) -> Any:
        return function(*arrays).block_until_ready()

    rows, ratios = [], []
    for label, function, values in _cases(settings):
        if not settings.wants(label):
            continue
        own = [jax.numpy.asarray(array) for array in values]
        arrays = [np.asarray(array) for array in own]
        calls: dict[str, Function] = {"eager": function, "jit": jax.jit(function)}
        ours = {name: partial(waited, call, *own) for name, call in calls.items()}
        for call in ours.values():
            np.testing.assert_array_equal(call(), function(*arrays))
        best = Contest(settings, [], turn_seconds=0.03).best_times(
            dict(ours), {"NumPy": partial(function, *arrays)}
        )
        ratio = max(best[name] for name in ours) / best["NumPy"]
        ratios += [] if "8 elements" in label else [ratio]
        rows.append([label, *(duration(best[name]) for name in ("NumPy", *ours)), factor(ratio)])
    worst, work = max(ratios, default=0), "large inputs through JAX, over the NumPy path"
    verdict = Verdict(work, "1.1x", factor(worst), worst <= _MOST_OVER_NUMPY)
    return Report(
        "Ops on JAX arrays",
        "One op on the same float32 memory, through NumPy and JAX. A JAX call is waited for.",
        ["Case", "NumPy", "JAX, eager", "JAX, jit", "Slower JAX over NumPy"],
        rows,
        verdicts=[verdict] if ratios else [],
    )


def _cases(settings: Settings) -> Iterator[tuple[str, Function, list[Array]]]:
    rng = np.random.default_rng(settings.seed)
    yield "exp of 8 elements", ops.exp, [np.ones(8, np.float32)]
    for count in (5_000_000, 20_000_000):
        columns = int(rng.integers(900, 1100))
        x = rng.random((max(settings.scaled(count) // columns, 1), columns), np.float32) + 0.5
        shape = f"{len(x)} x {columns}"
        labels = rng.integers(0, columns, len(x), np.int32)
        yield f"digamma, {shape}", ops.digamma, [x]
        yield f"mul by a row, {shape}", ops.mul, [x, x[0]]
        yield f"softmax, {shape}", partial(ops.softmax, dim=1), [x]
        yield f"var, {shape}", partial(ops.var, dim=1), [x]
        yield f"permute_copy, {shape}", partial(ops.permute_copy, dims=(1, 0)), [x]
        one_hot = partial(ops.one_hot, num_classes=columns, dtype="float32")
        yield f"one_hot, {shape}", one_hot, [labels]
