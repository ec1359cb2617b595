"""Turns accepted calls into cases: special and extreme values, other lengths, and bad indices."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..ir import primitives
from ..ir.nodes import Const, applications
from ..schema.model import Open
from . import sampling
from .calls import Call, as_columns, blanks_of, elements, filled, resized
from .floats import Array, format_of, is_floating, widen
from .references import Arguments
from .subjects import Subject

# Every tail of a vector or two, both sides of unrolled blocks, and enough for several tiles.
ELEMENTWISE_LENGTHS = (*range(19), 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 257, 1031, 70_001)
_TESTS = (
    *(primitives.LESS, primitives.LESS_EQUAL, primitives.MORE, primitives.MORE_EQUAL),
    *(primitives.EQUAL, primitives.NOT_EQUAL, primitives.LESSER, primitives.GREATER),
)
_NUDGES = (0, *(sign * 2.0**-power for sign in (1, -1) for power in (52, 23, 14, 10, 6)))
_LENGTHS = (0, 1, 7, 18, 66, 260)


@dataclass(frozen=True)
class Case:
    # What it probes, for the report.
    kind: str
    arguments: Arguments
    # Whether the op may refuse it for its shapes alone.
    is_guess: bool = False


def taken(arguments: Arguments, index: Any) -> Arguments:
    return {name: v[index] if isinstance(v, np.ndarray) else v for name, v in arguments.items()}


def column_cases(
    subject: Subject, call: Call, random: sampling.Random, count: int
) -> Iterator[Case]:
    """For an elementwise op, whose tensors can all be one column of values."""
    blanks = blanks_of(call)
    dtypes, domains = [b.dtype for b in blanks.values()], [subject.domains[k] for k in blanks]
    yield Case("ordinary values", filled(as_columns(call, max(count // 4, 8)), random))
    if any(map(is_floating, dtypes)):
        yield _threshold_case(subject, call, random, count)
    for kind, columns in (
        ("special values", sampling.special_together(random, dtypes, domains, 2 * count)),
        ("values of every size", sampling.sample_together(random, dtypes, count, domains)),
    ):
        yield Case(kind, {**call, **dict(zip(blanks, columns, strict=True))})


def _threshold_case(subject: Subject, call: Call, random: sampling.Random, count: int) -> Case:
    """At and beside the numbers that the body compares with, where it changes its formula."""
    tests = (test for k in subject.op.kernels for test in applications(k.function.body, *_TESTS))
    constants = [
        operand for test in tests for operand in test.operands if isinstance(operand, Const)
    ]
    numbers = [*(constant.value for constant in constants), *call.values()]
    sizes = {abs(x) for x in numbers if isinstance(x, float) and 0 < abs(x) < math.inf} or {1.0}
    nearby = np.outer(sorted(sizes), [s * (1 + n) for s in (1, -1) for n in _NUDGES]).ravel()
    nearby = random.permutation(nearby)[: 2 * count]
    arguments = filled(as_columns(call, len(nearby) * len(blanks_of(call))), random)
    for turn, name in enumerate(blanks_of(call)):
        if subject.domains[name].anything and is_floating(dtype := arguments[name].dtype):
            arguments[name][turn * len(nearby) :][: len(nearby)] = sampling.converted(nearby, dtype)
    return Case("values beside the body's thresholds", arguments)


def shaped_cases(
    subject: Subject, calls: Sequence[Call], random: sampling.Random, count: int
) -> Iterator[Case]:
    for call in calls:
        yield Case("ordinary values", filled(call, random))
    for call in calls[: max(count // 50, 1)]:
        if blanks_of(call):
            yield from _extremes(subject, call, random)
    sizes = Counter(size for blank in blanks_of(calls[0]).values() for size in blank.shape)
    sizes.update(
        n for value in calls[0].values() if isinstance(value, tuple) for n in value if n > 2
    )
    for size, _ in sizes.most_common(3):
        for length in _LENGTHS:
            call = _trimmed(resized(calls[0], size, length), length, 3 * count)
            if elements(call) <= max(3 * count, 2 * elements(calls[0])):
                yield Case(f"a length of {length}", filled(call, random), is_guess=True)


def _trimmed(call: Call, kept: int, most: int) -> Call:
    """Shrinks the other sizes to make room for a long one."""
    others = sorted({size for blank in blanks_of(call).values() for size in blank.shape} - {kept})
    for size in others:
        if elements(call) > most:
            call = resized(call, size, 1)
    return call


def _extremes(subject: Subject, call: Call, random: sampling.Random) -> Iterator[Case]:
    """Indices, and values that had to be narrowed to be accepted, stay as they are."""
    blanks = blanks_of(call)
    indices = [k for k in blanks if subject.entry.tensor_dtypes.get(k) is Open.ANY_INTEGER]
    free = [
        k
        for k, b in blanks.items()
        if k not in indices and (is_floating(b.dtype) or b.values.anything)
    ]

    def sprinkled(name: str, values: Array, with_nan: bool = True) -> Array:
        special = sampling.special_values(values.dtype, subject.domains[name])
        special = special[with_nan | ~np.isnan(widen(special))]
        chosen = random.random(values.shape) < 0.15
        return np.where(chosen, random.choice(special, values.shape), values)

    def spread(name: str, values: Array) -> Array:
        drawn = sampling.sample(random, values.dtype, values.size, subject.domains[name])
        return drawn.reshape(values.shape)

    def moved(name: str, values: Array, power: float, offset: float) -> Array:
        if not (is_floating(values.dtype) and subject.domains[name].anything):
            return values
        factor = math.exp2(round(power * math.log2(format_of(values.dtype).largest)))
        return sampling.converted(widen(values) * factor + offset, values.dtype)

    changes: dict[str, Callable[[str, Array], Array]] = {
        "special values": sprinkled,
        "special values but NaN": lambda name, values: sprinkled(name, values, with_nan=False),
        "values of every size": spread,
        "huge values": lambda name, values: moved(name, values, 0.7, 0),
        "tiny values": lambda name, values: moved(name, values, -0.7, 0),
        "values far from zero": lambda name, values: moved(name, values, 0, 200),
    }
    for kind, change in changes.items():
        arguments = filled(call, random)
        yield Case(kind, arguments | {name: change(name, arguments[name]) for name in free})
    for name in indices:
        arguments = filled(call, random)
        yield Case("32-bit indices", arguments | {name: arguments[name].astype(np.int32)})
        if subject.domains[name].anything and arguments[name].size:
            bad = arguments[name].copy()
            bad.flat[random.integers(bad.size)] = -1
            yield Case("a negative index", arguments | {name: bad})
