"""Takes values from the functions that entries name under `reference:`."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from mpmath import mp

from ...dtypes import DType, Kind
from ...schema.parameters import ParameterType
from .. import floats, references, sampling
from ..floats import Array, Exact, format_of
from ..subjects import Subject, as_list_of_results
from .kinds import Expected
from .numbers import Doubt, Number, converted, doubt_among, real, rounded, unknown
from .tensors import Tensor

_WHOLE_SECONDS = 20.0
# How often a reference on whole tensors is asked again, with its inexact inputs moved at random.
_SHAKES = 4


class BadReference(Exception):
    """The reference cannot be called as the op is, or does not give what the op gives."""


def built_in_value(subject: Subject, dtype: DType, operands: Sequence[Number]) -> Number:
    """A built-in function inside a body. Its special values are the built op's conventions."""
    parameters, numbers = subject.entry.parameters, []
    for parameter, operand in zip(parameters, operands, strict=False):
        is_real = parameter.type in (ParameterType.TENSOR, ParameterType.FLOAT)
        numbers.append(operand._replace(value=real(operand.value)) if is_real else operand)
    if (doubt := doubt_among(numbers)) and doubt.spoils_value:
        return unknown(doubt)._replace(value=0.0)
    numbers += [Number(parameter.default) for parameter in parameters[len(numbers) :]]
    plain = _plain(subject, numbers)
    (number,) = _at_element(subject, numbers, 1)
    if number.doubt is Doubt.NO_VALUE or not number.value or any(_is_special(n) for n in numbers):
        try:
            value = real(float(subject(plain)))
        except ValueError:
            return Number(0.0)
        unsure = number.doubt is Doubt.NO_VALUE and any(n.error for n in numbers)
        number = Number(value, number.error, Doubt.ROUNDING if unsure else None)
    scale = float(subject.error_scales(plain)[0]) if subject.entry.error_scale else 0.0
    return _with_bound(subject, number, dtype, scale)


def _is_special(number: Number) -> bool:
    return isinstance(number.value, float) and not (number.value and number.is_finite)


def _plain(subject: Subject, values: Sequence[Any]) -> dict[str, Any]:
    """The nearest arguments that the built op takes."""

    def array(tensor: Tensor) -> Array:
        is_real = tensor.dtype.kind is Kind.FLOAT
        elements = [float(n.value) if is_real else n.value for n in tensor]
        return sampling.converted(elements, float if is_real else tensor.dtype.name).reshape(
            tensor.shape
        )

    def plain(value: Any) -> Any:
        if isinstance(value, Number):
            return float(value.value) if isinstance(value.value, mp.mpf) else value.value
        return array(value) if isinstance(value, Tensor) else value

    return {p.name: plain(v) for p, v in zip(subject.entry.parameters, values, strict=True)}


def _with_bound(subject: Subject, number: Number, dtype: DType, scale: float) -> Number:
    """Adds the error that the op declares."""
    assert subject.entry.ulp is not None
    if not number.is_finite:
        return number
    gap = format_of(dtype.name).spacing(max(number.size + number.error, scale))
    bound = floats.bound_in(dtype.name, subject.entry.ulp)
    # `rounded` adds the last half.
    error = number.error + max(bound - 0.5, 0.0) * gap
    return rounded(number.value, error, dtype).doubting(number.doubt)


def _at_element(subject: Subject, numbers: Sequence[Number], count: int) -> list[Number]:
    """A pointwise reference's results, each with what its operands' errors amount to."""
    assert subject.reference
    names = [parameter.name for parameter in subject.entry.parameters]
    arguments = {name: number.value for name, number in zip(names, numbers, strict=True)}

    def ask(**moved: Exact) -> list[Exact] | None:
        assert subject.reference
        return references.element_values(subject.reference, subject.entry, arguments | moved)

    if (values := ask()) is None:
        return [unknown(Doubt.NO_VALUE)] * count
    if len(values) != count:
        raise BadReference(f"it gives {len(values)} values, but the op has {count}")
    results = [Number(value if isinstance(value, int) else real(value)) for value in values]
    for name, number in zip(names, numbers, strict=True):
        if number.error:
            sides = [ask(**{name: real(number.value + s * number.error)}) for s in (1, -1)]
            for slot, result in enumerate(results):
                ends = [side[slot] if side else math.nan for side in sides]
                results[slot] = _spread(result, ends, is_wide=not number.error < 2**-4)
    return [result.doubting(doubt_among(numbers)) for result in results]


def _spread(result: Number, ends: Sequence[Exact], is_wide: bool = False) -> Number:
    """The ends bound what lies between only where the function is nearly straight."""
    if not result.is_finite:
        is_same = all(repr(float(end)) == repr(result.value) for end in ends)
        return result.doubting(None if is_same else Doubt.ROUNDING)
    gaps = [float(abs(end - result.value)) for end in ends]
    error = 1.25 * max(gaps) if all(gap < math.inf for gap in gaps) else math.inf
    is_straight = not is_wide and error < math.inf and error <= result.size / 4
    return Number(result.value, result.error + error, result.doubt).doubting(
        None if is_straight else Doubt.ROUNDING
    )


def consult(subject: Subject, values: Sequence[Any], expected: Expected) -> None:
    """Puts the reference's values in place of the body's, which still gives any unstated bound."""
    if not expected.results or (expected.faults and not subject.is_elementwise):
        return
    try:
        found = (_by_element if subject.is_elementwise else _whole)(subject, values, expected)
    except (TypeError, AttributeError, NameError, LookupError) as error:
        raise BadReference(f"{type(error).__name__}: {error}") from error
    entry = subject.entry
    scales = subject.error_scales(_plain(subject, values)) if entry.error_scale else None
    for slot, (tensor, numbers) in enumerate(zip(expected.results, found, strict=True)):
        sizes = scales[slot].ravel().tolist() if scales else [0.0] * len(numbers)
        tensor.numbers[:] = [
            _merged(subject, tensor.dtype, *each)
            for each in zip(numbers, [*tensor], sizes, strict=True)
        ]


def _merged(subject: Subject, dtype: DType, stated: Number, body: Number, scale: float) -> Number:
    if stated.doubt is Doubt.NO_VALUE:
        return stated if body.doubt is Doubt.UNSPECIFIED else body
    if dtype.kind is not Kind.FLOAT:
        # The reference need not wrap as integers do.
        in_range = stated.is_finite and converted(stated, dtype).value == stated.value
        if not in_range or stated.value != int(stated.value):
            return body
        return converted(stated, dtype).doubting(
            None if body.doubt is Doubt.UNSPECIFIED else body.doubt
        )
    stated = stated._replace(value=converted(stated, dtype).value)
    if subject.entry.ulp is not None:
        return _with_bound(subject, stated, dtype, scale)
    if body.doubt is Doubt.UNFINISHED:
        return body
    if body.doubt and body.doubt.spoils_value:
        return stated._replace(error=math.inf).doubting(Doubt.NO_BOUND)
    # The body's own value may be off by the whole of a reference's last rounding.
    return rounded(stated.value, body.error, dtype).doubting(body.doubt or stated.doubt)


def _by_element(subject: Subject, values: Sequence[Any], expected: Expected) -> list[list[Number]]:
    shape, count = expected.results[0].shape, len(expected.results)
    columns = [
        [*replace(value, places=np.broadcast_to(value.places, shape))]
        if isinstance(value, Tensor)
        else [Number(value)] * math.prod(shape)
        for value in values
    ]
    rows = []
    for numbers in zip(*columns, strict=True):
        results = _at_element(subject, numbers, count)
        plain = [n.value for n in numbers if isinstance(n.value, float)]
        if references.has_negative_zero(plain) and any(result.value for result in results):
            results = [result.doubting(Doubt.SIGN) for result in results]
        elif any(map(math.isinf, plain)):
            results = [result.doubting(Doubt.RANGE) for result in results]
        rows.append(results)
    return [[row[slot] for row in rows] for slot in range(count)]


def _whole(subject: Subject, values: Sequence[Any], expected: Expected) -> list[list[Number]]:
    inputs = [number for value in values if isinstance(value, Tensor) for number in value]
    found = _ask_whole(subject, values, None) if all(n.value == n.value for n in inputs) else None
    if found is None:
        return [[unknown(Doubt.NO_VALUE)] * len(tensor.numbers) for tensor in expected.results]
    if len(found) != len(expected.results):
        raise BadReference(f"it gives {len(found)} results, but the op has {len(expected.results)}")
    for slot, (array, result) in enumerate(zip(found, subject.entry.results, strict=True)):
        tensor = expected.results[slot]
        if result.shrinks:
            blank = [unknown(Doubt.UNSPECIFIED)] * array.size
            expected.results[slot] = Tensor.holding(tensor.dtype, array.shape, blank)
        elif array.shape != tensor.shape:
            raise BadReference(
                f"'{result.name}' has shape {tensor.shape}, but it gives {array.shape}"
            )
    doubt = doubt_among(inputs)
    results = [[Number(_exact(x)).doubting(doubt) for x in array.flat] for array in found]
    if not all(number.is_finite for number in inputs):
        # As for one element: NaN from an infinite input may only mean that it took no limit.
        results = [
            [n.doubting(Doubt.RANGE if n.value == n.value else Doubt.NO_VALUE) for n in numbers]
            for numbers in results
        ]
    if any(number.error for number in inputs):
        shaker = random.Random(0)
        for moved in (_ask_whole(subject, values, shaker) for _ in range(_SHAKES)):
            for slot, numbers in enumerate(results):
                same = moved and moved[slot].size == len(numbers)
                ends = (
                    [*map(_exact, moved[slot].flat)]
                    if moved and same
                    else [math.nan] * len(numbers)
                )
                numbers[:] = [_spread(n, [end]) for n, end in zip(numbers, ends, strict=True)]
    return results


def _exact(value: Any) -> Exact:
    value = references.as_real(value)
    return value if isinstance(value, int) else real(value)


def _ask_whole(
    subject: Subject, values: Sequence[Any], shaker: random.Random | None
) -> list[Array] | None:
    def element(number: Number) -> object:
        if shaker and number.error:
            return number.value + shaker.choice((-1, 1)) * mp.mpf(number.error)
        return references.exactly(number.value)

    def argument(value: Any) -> object:
        if not isinstance(value, Tensor):
            return references.exactly(value)
        return np.array([*map(element, value)], object).reshape(value.shape)

    assert subject.reference
    entry = subject.entry
    arguments = {p.name: argument(v) for p, v in zip(entry.parameters, values, strict=True)}
    try:
        with references.time_limit(_WHOLE_SECONDS):
            returned = references.call(subject.reference, entry, arguments)
    except references.NO_VALUE:
        return None
    found = as_list_of_results(entry, returned, arguments)
    return [np.asarray(array, object) for array in found] or None
