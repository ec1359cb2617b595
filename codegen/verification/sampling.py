"""Draws the elements of arrays: ordinary values, extreme ones, and those where ops go wrong."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..language.samples import Domain, Interval, Spread
from .floats import Array, format_of, is_floating, widen

Random = np.random.Generator
_Part = Callable[[int], Array]
ANYTHING = Domain()


def from_bits(bits: Array, dtype: DTypeLike) -> Array:
    return bits.astype(f"u{np.dtype(dtype).itemsize}").view(dtype)


def every_value(dtype: DTypeLike) -> Array:
    return from_bits(np.arange(1 << 8 * np.dtype(dtype).itemsize), dtype)


def converted(values: Array | Sequence[object], dtype: DTypeLike) -> Array:
    """Rounds, overflows or wraps, with no warning."""
    with np.errstate(all="ignore"):
        return np.asarray(values).astype(dtype)


def special_values(dtype: Any, domain: Domain = ANYTHING) -> Array:
    """Zeros, infinities, NaN, the ends of the dtype's ranges and of the domain, and the like."""
    named = [value for value in domain.literals if value is not None]
    named += [end for interval in domain.intervals for end in (interval.low, interval.high)]
    if not domain.anything:
        return converted(named, dtype)
    if is_floating(dtype):
        form = format_of(dtype)
        subnormal = form.smallest_normal * form.epsilon
        sizes = [0, 1, 0.5, 2, subnormal, form.smallest_normal, form.largest, math.inf]
        return converted(
            [*(float(s) * sign for s in sizes for sign in (1, -1)), math.nan, *named], dtype
        )
    if np.dtype(dtype).kind == "b":
        return np.array([False, True])
    limits = np.iinfo(np.dtype(dtype).name)
    usual = converted([0, 1, -1, 2, limits.min, limits.min + 1, limits.max], dtype)
    return np.concatenate([usual, converted(named, dtype)])


def special_together(
    random: Random, dtypes: Sequence[DTypeLike], domains: Sequence[Domain], most: int = 300
) -> list[Array]:
    """Every combination of the arguments' special values, or a random few if they are too many."""
    values = [special_values(t, domain) for t, domain in zip(dtypes, domains, strict=True)]
    if math.prod(map(len, values)) > most:
        return [random.choice(column, most) for column in values]
    return [grid.ravel() for grid in np.meshgrid(*values)]


def sample(random: Random, dtype: DTypeLike, count: int, domain: Domain = ANYTHING) -> Array:
    """Values from all over the domain: for floats, of every size that the dtype holds."""
    whole_range = _floats if is_floating(dtype) else _integers
    return _from_domain(random, dtype, count, domain, whole_range(random, dtype))


def ordinary(random: Random, dtype: DTypeLike, count: int, domain: Domain = ANYTHING) -> Array:
    """Values such as programs mostly hold. The domain's own parts stand in, if it has any."""
    if domain.intervals or any(value is not None for value in domain.literals):
        return _from_domain(random, dtype, count, domain, None)
    if is_floating(dtype):
        return converted(2 * random.standard_normal(count), dtype)
    return converted(random.integers(2 if np.dtype(dtype).kind == "b" else 10, size=count), dtype)


def sample_together(
    random: Random, dtypes: Sequence[DTypeLike], count: int, domains: Sequence[Domain]
) -> list[Array]:
    """Several arguments. Some elements are close to the first's, where terms cancel or tie."""
    first, *others = (sample(random, t, count, d) for t, d in zip(dtypes, domains, strict=True))
    for other, domain in zip(others, domains[1:], strict=True):
        if domain.anything and is_floating(other.dtype):
            places = np.flatnonzero(random.random(count) < 0.25)
            nudges = _signed_powers(random, len(places), -12, 0) * (
                random.random(len(places)) < 0.9
            )
            factors = random.choice([1, 1, 1, -1], len(places)) * (1 + nudges)
            with np.errstate(all="ignore"):
                other[places] = converted(widen(first[places]) * factors, other.dtype)
    return [first, *others]


def _from_domain(
    random: Random, dtype: DTypeLike, count: int, domain: Domain, whole_range: _Part | None
) -> Array:
    parts: list[_Part] = [functools.partial(in_interval, random, i) for i in domain.intervals]
    if literals := [value for value in domain.literals if value is not None]:
        parts.append(lambda count: random.choice(np.array(literals), count))
    if domain.anything and whole_range:
        parts.append(whole_range)
    return _mixed(random, dtype, parts, count)


def _mixed(random: Random, dtype: DTypeLike, parts: Sequence[_Part], count: int) -> Array:
    values, chosen = np.empty(count, dtype), random.integers(len(parts), size=count)
    for number, part in enumerate(parts):
        places = np.flatnonzero(chosen == number)
        values[places] = converted(part(len(places)), dtype)
    return values


def in_interval(random: Random, interval: Interval, count: int) -> Array:
    low, high = interval.low, interval.high
    if interval.spread is Spread.WHOLE:
        return random.integers(int(low), int(high), size=count, endpoint=True)
    shares = random.random(count)
    if interval.spread is Spread.UNIFORM:
        return np.clip(low * (1 - shares) + high * shares, low, high)
    sizes = abs(low) ** (1 - shares) * abs(high) ** shares
    return np.clip(np.copysign(sizes, low), low, high)


def _signed_powers(random: Random, count: int, least: float, most: float) -> Array:
    powers: Array = random.choice([-1.0, 1.0], count) * 2 ** random.uniform(least, most, count)
    return powers


def _bit_patterns(random: Random, dtype: DTypeLike, count: int) -> Array:
    return from_bits(random.integers(1 << 64, size=count, dtype=np.uint64), dtype)


def _floats(random: Random, dtype: Any) -> _Part:
    form = format_of(dtype)

    def beside_whole_numbers(count: int) -> Array:
        centres: Array = random.choice([-1, 1, 1, -3, -2, 2, 3, 0.5, -0.5, -9, 17], count)
        return centres + _signed_powers(random, count, math.log2(form.epsilon) - 3, -1)

    parts: list[_Part] = [
        functools.partial(_bit_patterns, random, dtype),
        lambda count: _signed_powers(random, count, -12, 12),
        lambda count: _signed_powers(random, count, -64, 64),
        lambda count: random.uniform(-1, 1, count),
        lambda count: random.uniform(-3, 3, count),
        lambda count: random.uniform(-12, 12, count),
        # Where exponentials overflow, and where they are subnormal.
        lambda count: random.uniform(-1.2, 1.2, count) * math.log(form.largest),
        beside_whole_numbers,
    ]
    return functools.partial(_mixed, random, dtype, parts)


def _integers(random: Random, dtype: DTypeLike) -> _Part:
    if np.dtype(dtype).kind == "b":
        return lambda count: random.integers(2, size=count)
    parts: list[_Part] = [
        functools.partial(_bit_patterns, random, dtype),
        lambda count: random.integers(-10, 70, size=count),
        lambda count: _bit_patterns(random, dtype, count) >> random.integers(63, size=count),
    ]
    return functools.partial(_mixed, random, dtype, parts)
