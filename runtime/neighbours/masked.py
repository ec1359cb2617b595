"""Masked arrays. A result is masked wherever an element that it comes from is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from opsmith.neighbours.serving import Wrapper, replaced
from opsmith.overloads import Overload, Spec
from opsmith.rules.hosts import Host
from opsmith.rules.views import View


def _apply(overload: Overload, arguments: tuple[Any, ...]) -> Sequence[Any]:
    masked = dict(_MASKED.among(overload, arguments))
    if overload.kind != "pointwise":
        raise TypeError(
            f"{overload.name}(): argument '{overload.parameters[min(masked)].name}' is a masked "
            f"array, but only a pointwise op can leave elements out; pass its filled() values"
        )
    plain = replaced(arguments, {index: array.data for index, array in masked.items()})
    masks = _masks(overload, plain, {k: np.ma.getmaskarray(array) for k, array in masked.items()})
    try:
        results: Sequence[Any] = overload.run(plain)
    except (ValueError, IndexError, ZeroDivisionError):
        if not (_MASKED.is_elementwise(overload, plain) and masks[0].any()):
            raise
        results = _run_where_unmasked(overload, plain, masks[0])
    # The constant `masked` has no fill value to give.
    first = next((a for a in masked.values() if a is not np.ma.masked), np.ma.MaskedArray(0.0))
    return [
        np.ma.MaskedArray(
            result,
            mask,
            fill_value=first.fill_value if result.dtype == first.dtype else None,
            hard_mask=first.hardmask,
        )
        for result, mask in zip(results, masks, strict=True)
    ]


def _masks(overload: Overload, plain: Sequence[Any], given: dict[int, Any]) -> list[Any]:
    """The inputs' masks go through the views that their elements do."""
    in_c_order = {k: Spec(mask.shape, plain[k].dtype.name) for k, mask in given.items()}
    plan = overload.plan(replaced(plain, in_c_order), Host())
    operands = [(overload.description.operands[k], view) for k, view in plan.views.items()]
    hidden = np.zeros(plan.domain, bool)
    for operand, view in operands:
        if operand.reads and operand.source in given:
            hidden |= _viewed(np.ravel(given[operand.source]), view)
    masks = []
    for index, whole in sorted(plan.results.items()):
        memory = np.zeros(np.prod(whole.shape, dtype=int), bool)
        for operand, view in operands:
            if operand.writes and operand.source == index:
                _viewed(memory, view)[...] = hidden
        masks.append(_viewed(memory, whole))
    return masks


def _viewed(flags: Any, view: View) -> Any:
    return np.lib.stride_tricks.as_strided(flags[view.offset :], view.shape, view.strides)


def _run_where_unmasked(overload: Overload, plain: Sequence[Any], mask: Any) -> Sequence[Any]:
    """A check on data must not see what is masked, so an element that is not stands in for it."""
    if mask.all():
        return [np.zeros(spec.shape, spec.dtype) for spec in overload.infer(plain) if spec]
    place = np.unravel_index(mask.argmin(), mask.shape)
    arrays = {k: value for k, value in enumerate(plain) if isinstance(value, np.ndarray)}
    patched = {
        k: np.where(mask, np.broadcast_to(a, mask.shape)[place], a) for k, a in arrays.items()
    }
    return overload.run(replaced(plain, patched))


_MASKED = Wrapper("a masked array", (np.ma.MaskedArray,), _apply)
call = _MASKED.call
