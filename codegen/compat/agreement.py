"""Tells another result from the same one, rounded another way."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..verification import sampling
from ..verification.floats import Array, bound_in, format_of, is_floating, widen
from ..verification.references import Arguments

# What two careful bodies may differ by. A narrow dtype's is less, as it is computed in float32.
_ROUNDING_ULPS = 64
_NUDGE_ULPS = 4
_LARGEST_ROUND_NUMBER = 1024


def nudged(arguments: Arguments, random: sampling.Random) -> Arguments:
    """Each float moves by a few roundings, but for round numbers, where ties and limits lie."""

    def moved(values: Array) -> Array:
        wide, step = widen(values), _NUDGE_ULPS * format_of(values.dtype).epsilon
        with np.errstate(all="ignore"):
            is_round = (2 * wide % 1 == 0) & (np.abs(wide) <= _LARGEST_ROUND_NUMBER)
            factors = np.where(is_round, 1, 1 + random.uniform(-step, step, values.shape))
            return sampling.converted(wide * factors, values.dtype)

    return {
        name: moved(v) if isinstance(v, np.ndarray) and is_floating(v.dtype) else v
        for name, v in arguments.items()
    }


def disagreeing(old: Array, new: Array, ulps: float, nearby: Sequence[Array] = ()) -> Array:
    """Which elements differ by more than rounding explains.

    `ulps` is the error that the two versions declare. `nearby` has what the old one gives for
    nudged inputs: where that jumps or cancels, the new one may land as far away.
    """
    if not is_floating(old.dtype):
        return np.asarray((old != new) & np.all([old == other for other in nearby], axis=0))
    was, now = widen(old), widen(new)
    sizes = np.abs(was[np.isfinite(was) & (was != 0)])
    # Beside a root, an error counts against the usual size of a result.
    floor = min(np.median(sizes), 1) if sizes.size else 0
    form = format_of(old.dtype)
    share = 2 * bound_in(old.dtype, _ROUNDING_ULPS / 2 + ulps) * form.epsilon
    with np.errstate(all="ignore"):
        spread = np.max([np.abs(widen(other) - was) for other in (old, *nearby)], axis=0)
        scale = np.abs(was) + max(floor, form.smallest_normal)
        allowed = np.where(np.isfinite(was), share * scale + _NUDGE_ULPS * spread, 0)
        is_close = np.abs(now - was) <= np.where(np.isnan(allowed), np.inf, allowed)
    return np.asarray(~(is_close | (was == now) | (np.isnan(was) & np.isnan(now))))
