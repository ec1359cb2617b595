"""A value's form is all that is known of it before run time.

Where paths meet, at the end of a branch or a loop or across a call, a value travels as the IR
values that fill the slots of its form.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..dtypes import BOOL, FLOAT64, INT64, DType, Kind
from ..ir.builder import FALSE, TRUE
from ..ir.nodes import Const, Value, Var, is_from_scalars
from ..limits import spend
from .arithmetic import Arithmetic, is_typed, kind_of, natural_type, number
from .syntax import Misuse
from .values import UNDEFINED, Literal, Maybe, Weak, describe, leaves, spend_on


@dataclass(frozen=True)
class Slot:
    type: DType
    weak: bool = False
    from_scalars: bool = False


@dataclass(frozen=True)
class Known:
    value: object = field(compare=False)
    # Python holds 1, 1.0 and True equal, and 0.0 and -0.0. Their spellings differ.
    identity: object


@dataclass(frozen=True)
class MaybeForm:
    name: str
    inner: Form
    from_scalars: bool


Form = Slot | Known | MaybeForm | tuple["Form", ...]
NOTHING = Known(UNDEFINED, UNDEFINED)


def form_of(value: object) -> Form:
    match value:
        case Var() | Const():
            return Slot(value.type, from_scalars=is_from_scalars(value))
        case Weak():
            return Slot(value.value.type, True, is_from_scalars(value.value))
        case Maybe():
            return MaybeForm(value.name, form_of(value.value), is_from_scalars(value.given))
        case tuple():
            spend_on(value)
            return tuple(map(form_of, value))
    return Known(value, (repr(value),) if isinstance(value, Literal) else value)


def open_form(value: object) -> Form:
    """Like `form_of`, but a literal leaves a slot for other numbers of its kind."""
    if isinstance(value, tuple):
        spend_on(value)
        return tuple(map(open_form, value))
    if isinstance(value, Literal):
        return Slot(natural_type(value), weak=not isinstance(value, bool))
    return form_of(value)


def fresh_slots(form: Form) -> tuple[Var, ...]:
    match form:
        case Slot():
            return (Var(form.type, from_scalars=form.from_scalars),)
        case MaybeForm():
            return (Var(BOOL, from_scalars=form.from_scalars), *fresh_slots(form.inner))
        case tuple():
            return tuple(slot for item in form for slot in fresh_slots(item))
    return ()


def assemble(form: Form, slots: Iterator[Value]) -> object:
    match form:
        case Slot():
            return Weak(next(slots)) if form.weak else next(slots)
        case MaybeForm():
            return Maybe(form.name, next(slots), assemble(form.inner, slots))
        case tuple():
            return tuple(assemble(item, slots) for item in form)
    return form.value


def fill(form: Form, value: object, arithmetic: Arithmetic) -> list[Value]:
    """Converts a value to a form that was joined from its own."""
    if value is UNDEFINED:
        return [Const(slot.type, None) for slot in fresh_slots(form)]
    match form, value:
        case Slot(), Var() | Const() if value.type is form.type:
            return [value]
        case Slot(), _:
            return [arithmetic.convert(number(value), form.type)]
        case MaybeForm(), Maybe():
            return [value.given, *fill(form.inner, value.value, arithmetic)]
        case MaybeForm(), None:
            return [FALSE, *fill(form.inner, UNDEFINED, arithmetic)]
        case MaybeForm(), _:
            return [TRUE, *fill(form.inner, value, arithmetic)]
        case tuple(), tuple():
            pairs = zip(form, value, strict=True)
            return [slot for part, item in pairs for slot in fill(part, item, arithmetic)]
    return []


def join(first: Form, second: Form, arithmetic: Arithmetic, by_scalars: bool) -> Form:
    """The form that holds a value of either form. `by_scalars` is whether scalars choose which."""
    spend(2)
    if NOTHING in (first, second):
        first = second = second if first == NOTHING else first
    if isinstance(first, Known) and first == second:
        return first
    if isinstance(first, tuple) and isinstance(second, tuple) and len(first) == len(second):
        pairs = zip(first, second, strict=True)
        return tuple(join(a, b, arithmetic, by_scalars) for a, b in pairs)
    if optional := [form for form in (first, second) if isinstance(form, MaybeForm)]:
        a, b = (_when_given(form) for form in (first, second))
        known = by_scalars and all(form.from_scalars for form in optional)
        return MaybeForm(optional[0].name, join(a, b, arithmetic, by_scalars), known)

    samples = [assemble(form, iter(fresh_slots(form))) for form in (first, second)]
    from_scalars = by_scalars and all(map(is_from_scalars, leaves(tuple(samples))))
    match first, second:
        case Slot(type=bits), Slot() if bits.kind is Kind.OPAQUE and second.type is bits:
            return Slot(bits)
    try:
        numbers = [number(sample) for sample in samples]
    except Misuse:
        one, other = map(describe, samples)
        raise Misuse(f"{one} on one path, and {other} on another") from None
    kinds = set(map(kind_of, numbers))
    if kinds == {Kind.BOOL}:
        return Slot(BOOL, from_scalars=from_scalars)
    if from_scalars and not any(map(is_typed, numbers)):
        return Slot(FLOAT64 if Kind.FLOAT in kinds else INT64, weak=True, from_scalars=True)
    dtype = arithmetic.common_type(*numbers)
    return Slot(dtype, from_scalars=from_scalars) if dtype else Slot(INT64, weak=True)


def _when_given(form: Form) -> Form:
    if isinstance(form, MaybeForm):
        return form.inner
    return NOTHING if form == form_of(None) else form
