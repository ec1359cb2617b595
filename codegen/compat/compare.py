"""Pairs the ops of two versions, and gathers what has changed in each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..diagnostics import Text
from .arguments import compare_signatures, counterparts
from .behaviour import compare_behaviour
from .dtypes import compare_dtypes
from .findings import Change, Effect, Finding
from .overloads import captured_calls
from .requirements import compare_requirements
from .versions import Declared

# By each name that a caller can use: where it is declared, and the op's overloads.
_Ops = dict[str, tuple[Text, list[Declared]]]


def compare(old: Sequence[Declared], new: Sequence[Declared]) -> list[Finding]:
    if not all(declared.entry for declared in (*old, *new)):
        # Nothing but signatures can be compared, though aliases still name ops.
        ops = [_ops(side, keep_entries=False) for side in (old, new)]
    else:
        ops = [_ops(side, keep_entries=True) for side in (old, new)]
    return sorted(_findings(*ops), key=lambda finding: [*Effect].index(finding.change.effect))


def _ops(version: Sequence[Declared], keep_entries: bool) -> _Ops:
    ops: _Ops = {}
    for declared in version:
        _, overloads = ops.setdefault(declared.signature.name, (declared.signature.text, []))
        overloads.append(declared if keep_entries else replace(declared, entry=None))
        for alias in declared.entry.aliases if declared.entry else ():
            ops.setdefault(alias.value, (alias, overloads))
    return ops


def _findings(old: _Ops, new: _Ops) -> Iterator[Finding]:
    compared: set[tuple[str, str]] = set()
    for name, (where, before) in old.items():
        own_name = before[0].signature.name
        if name not in new:
            noun = "op" if name == own_name else "alias"
            advice = "keep it; if it has a new name, list the old one under 'aliases'"
            change = Change(
                Effect.FAILS, f"{noun}-removed", where, f"the {noun} is removed", advice
            )
            yield Finding(name, change)
            continue
        now_where, after = new[name]
        now_name = after[0].signature.name
        if name == own_name != now_name:
            message = f"it is now an alias of '{now_name}', the name that exported graphs must use"
            change = Change(Effect.REVIEW, "made-an-alias", now_where, message)
            yield Finding(_full_name(name, before[0].signature.overload), change)
        if (own_name, now_name) not in compared:
            compared.add((own_name, now_name))
            yield from _op(name, before, after)
    for name, (where, after) in new.items():
        if name not in old:
            noun = "op" if name == after[0].signature.name else "alias"
            yield Finding(
                name, Change(Effect.FORWARD, f"{noun}-added", where, f"the {noun} is new")
            )


def _op(name: str, old: Sequence[Declared], new: Sequence[Declared]) -> Iterator[Finding]:
    was, now = ({d.signature.overload: d for d in side} for side in (old, new))
    changed = [*was] != [*now]
    for overload in was | now:
        before, after = was.get(overload), now.get(overload)
        for change in _overload(before, after):
            changed = True
            yield Finding(_full_name(name, overload), change)
    if changed:
        yield from (Finding(name, change) for change in captured_calls(old, new))


def _full_name(name: str, overload: str | None) -> str:
    return f"{name}.{overload}" if overload else name


def _overload(old: Declared | None, new: Declared | None) -> Iterator[Change]:
    if old and new:
        yield from compare_signatures(old, new)
        if old.entry and new.entry:
            became = counterparts(old.signature, new.signature)
            names = {name: argument.name.value for name, argument in became.items()}
            yield from compare_dtypes(old.entry, new.entry, names)
            yield from compare_requirements(old.entry, new.entry)
            yield from compare_behaviour(old, new)
    elif old:
        signature = old.signature
        picked = f"{signature.name}.{signature.overload or 'default'}"
        message = f"the overload is removed, and callers can name it, as {picked}"
        advice = "keep it, under the same overload name"
        yield Change(Effect.FAILS, "overload-removed", signature.text, message, advice)
    elif new:
        yield Change(Effect.FORWARD, "overload-added", new.signature.text, "the overload is new")
