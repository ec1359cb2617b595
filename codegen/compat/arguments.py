"""Compares two signatures of one overload."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from ..diagnostics import counted, listing
from ..dtypes import SCHEMA_DTYPES, Kind
from ..schema.signature import Argument, Return, Signature, Type
from .findings import Change, Effect
from .versions import Declared

ARRAY = "an array"
_BOOL, _INT, _FLOAT = "a bool", "an int", "a float"
_DTYPE_NAME, _DEVICE_NAME = "a dtype's name", "a device's name"
# The sorts of Python value that each type takes. Any other type takes only its own.
_SORTS = {
    "Tensor": [ARRAY],
    "Scalar": [_BOOL, _INT, _FLOAT],
    "float": [_INT, _FLOAT],
    "str": ["a string", _DTYPE_NAME, _DEVICE_NAME],
    "ScalarType": ["a dtype", _DTYPE_NAME],
    "Device": ["a device", _DEVICE_NAME],
    **{name: [_INT] for name in ("int", "SymInt", "DeviceIndex")},
    **{name: [_BOOL] for name in ("bool", "SymBool")},
}
_NEW_OVERLOAD = "keep this overload, and add one after it with the new signature"


def sorts(declared: Declared, type: Type) -> list[str]:
    """What a caller can pass for an argument of this type."""
    taken = _SORTS.get(type.base, [f"a {type.base}"])
    if type.base == "Tensor" and declared.entry and not _mutates(type):
        taken = taken + _SORTS["Scalar"]
    for suffix in type.suffixes:
        if suffix == "?":
            taken = [*taken, "None"]
        else:
            taken = [f"a list with {sort}" for sort in taken] + (taken if suffix != "[]" else [])
    return taken


def positional(signature: Signature) -> list[Argument]:
    return [argument for argument in signature.arguments if not argument.keyword_only]


def counterparts(old: Signature, new: Signature) -> dict[str, Argument]:
    """By old name, the argument that each has become. One that was removed is left out."""
    before = {argument.name.value: argument for argument in old.arguments}
    kept = {a.name.value: a for a in new.arguments if a.name.value in before}
    added = [argument for argument in new.arguments if argument.name.value not in before]
    for position, argument in enumerate(old.arguments):
        for other in added if argument.name.value not in kept else ():
            in_its_place = new.arguments.index(other) == position
            alike = (
                other.keyword_only and argument.keyword_only and other.default == argument.default
            )
            if other.type == argument.type and (in_its_place or alike):
                kept[argument.name.value] = other
                added.remove(other)
                break
    return kept


def compare_signatures(old: Declared, new: Declared) -> Iterator[Change]:
    became = counterparts(old.signature, new.signature)
    for argument in old.signature.arguments:
        if after := became.get(argument.name.value):
            yield from _naming(argument, after)
            yield from _type(old, argument, new, after)
            yield from _default(argument, after)
        else:
            message = f"argument '{argument.name.value}' is removed"
            advice = "keep it, even if the op ignores it"
            yield Change(Effect.FAILS, "argument-removed", argument.name, message, advice)
    yield from _order(old.signature, new.signature, became)
    for argument in new.signature.arguments:
        if argument not in became.values():
            yield _added(argument)
    yield from _returns(old, new)


def _added(argument: Argument) -> Change:
    name = argument.name
    if argument.default:
        return Change(Effect.FORWARD, "argument-added", name, f"argument '{name.value}' is new")
    message = f"the new argument '{name.value}' has no default"
    advice = "give it a default that keeps the old behaviour"
    return Change(Effect.FAILS, "required-argument-added", name, message, advice)


def _naming(before: Argument, after: Argument) -> Iterator[Change]:
    name, where = before.name.value, after.name
    if where.value != name:
        message = f"argument '{name}' is renamed '{where.value}', which breaks callers that name it"
        yield Change(Effect.FAILS, "argument-renamed", where, message, f"keep the name '{name}'")
    if after.keyword_only and not before.keyword_only:
        message = f"argument '{name}' is now keyword-only"
        yield Change(Effect.FAILS, "made-keyword-only", where, message, "keep it before the '*'")
    if before.keyword_only and not after.keyword_only:
        message = f"argument '{name}' can now be given by position"
        yield Change(Effect.FORWARD, "made-positional", where, message)


def _order(old: Signature, new: Signature, became: dict[str, Argument]) -> Iterator[Change]:
    kept = (became.get(argument.name.value) for argument in positional(old))
    expected = [argument for argument in kept if argument and not argument.keyword_only]
    for wanted, found in zip(expected, positional(new), strict=False):
        if found is not wanted:
            inserted = found not in expected
            names = ", ".join(argument.name.value for argument in expected)
            yield Change(
                Effect.FAILS,
                "argument-inserted" if inserted else "arguments-reordered",
                found.name,
                f"what callers pass by position for '{wanted.name.value}' now goes to "
                f"'{found.name.value}'",
                f"put '{found.name.value}' last" if inserted else f"keep the order ({names})",
            )
            return


def _type(old: Declared, before: Argument, new: Declared, after: Argument) -> Iterator[Change]:
    name, where = before.name.value, after.type.text
    if _mutates(before.type) != _mutates(after.type):
        message = f"'{name}' is {'now' if _mutates(after.type) else 'no longer'} mutated"
        yield Change(Effect.DIFFERS, "mutation-changed", where, message, "add another op for that")
        return
    taken, now_taken = sorts(old, before.type), sorts(new, after.type)
    changed = f"'{name}' changes from {before.type} to {after.type}"
    if lost := [sort for sort in taken if sort not in now_taken]:
        message = f"{changed}, which does not take {listing(lost)}"
        yield Change(Effect.FAILS, "type-narrowed", where, message, _NEW_OVERLOAD)
    elif after.type.base == "Scalar" and before.type.base == "float" and _has_integers(new):
        message = f"{changed}, which takes no float where the op's dtype is an integer"
        yield Change(Effect.FAILS, "type-narrowed", where, message, _NEW_OVERLOAD)
    elif _length(before.type) not in (0, _length(after.type)):
        message = f"{changed}, so a lone int is repeated another number of times"
        yield Change(Effect.DIFFERS, "length-changed", where, message, f"keep {before.type}")
    if gained := [sort for sort in now_taken if sort not in taken]:
        yield Change(Effect.FORWARD, "type-widened", where, f"'{name}' now takes {listing(gained)}")


def _default(before: Argument, after: Argument) -> Iterator[Change]:
    name, was, now = before.name.value, before.default, after.default
    if now and not was:
        yield Change(Effect.FORWARD, "default-added", now, f"'{name}' can now be left out")
    elif was and not now:
        message, advice = f"'{name}' has lost its default", f"keep '{name}={was.value}'"
        yield Change(Effect.FAILS, "default-removed", after.name, message, advice)
    elif was and now and _meaning(was.value, after.type) != _meaning(now.value, after.type):
        message = f"the default of '{name}' changes from {was.value} to {now.value}"
        advice = f"keep '{name}={was.value}', and have new callers pass {now.value}"
        yield Change(Effect.DIFFERS, "default-changed", now, message, advice)


def default_value(word: str) -> object:
    try:
        return ast.literal_eval(word)
    except (ValueError, SyntaxError):
        return word


def _meaning(word: str, type: Type) -> str:
    """The same for two spellings of one default, such as 1e-5 and 0.00001, or long and int64."""
    value = default_value(word)
    if type.base == "ScalarType":
        return repr(SCHEMA_DTYPES.get(word, value))
    if isinstance(value, int) and type.base == "float":
        value = float(word) if word.lstrip("+-").isdigit() else value
    return repr([value] * _length(type) if _length(type) and isinstance(value, int) else value)


def _returns(old: Declared, new: Declared) -> Iterator[Change]:
    was, now, where = old.signature.returns, new.signature.returns, new.signature.text
    if len(was) != len(now):
        message = f"it returns {counted(len(now), 'result')}, not {len(was)}"
        advice = "add another op for the new results"
        yield Change(Effect.FAILS, "results-changed", where, message, advice)
        return
    for before, after in zip(was, now, strict=True):
        if _result(old, before) != _result(new, after):
            message = f"a result changes from {_spelled(old, before)} to {_spelled(new, after)}"
            yield Change(Effect.DIFFERS, "result-changed", after.type.text, message, _NEW_OVERLOAD)
        elif before.name and before.name != after.name and len(was) > 1 and not old.entry:
            # PyTorch returns named tuples, and Opsmith plain ones.
            message = f"the result '{before.name.value}' has lost its name"
            advice = f"keep the name '{before.name.value}'"
            yield Change(Effect.FAILS, "result-renamed", after.type.text, message, advice)


def _aliased(declared: Declared, result: Return) -> Sequence[Argument]:
    """The arguments whose memory a result shares."""
    letters = {c for c in result.type.alias or "" if c.isalpha()}
    return [a for a in declared.signature.arguments if letters & set(a.type.alias or "")]


def _result(declared: Declared, result: Return) -> tuple[object, ...]:
    arguments = declared.signature.arguments
    # Counted among those with an annotation, so that it is the same after a renaming or a move.
    annotated = [argument for argument in arguments if argument.type.alias]
    shared = [annotated.index(argument) for argument in _aliased(declared, result)]
    return result.type.base.removeprefix("Sym").lower(), result.type.suffixes, shared


def _spelled(declared: Declared, result: Return) -> str:
    names = [f"'{argument.name.value}'" for argument in _aliased(declared, result)]
    return f"the memory of {listing(names)}" if names else f"a new {result.type}"


def _mutates(type: Type) -> bool:
    return "!" in (type.alias or "")


def _length(type: Type) -> int:
    return max((int(suffix.strip("?[]") or 0) for suffix in type.suffixes), default=0)


def _has_integers(declared: Declared) -> bool:
    variables = declared.entry.variables[:1] if declared.entry else ()
    return any(dtype.kind is not Kind.FLOAT for variable in variables for dtype in variable.dtypes)
