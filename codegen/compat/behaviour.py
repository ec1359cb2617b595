"""Compares what two versions of an overload compute: their bodies, helpers and other rules."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ..diagnostics import Text, listing
from ..schema.model import Entry
from .findings import Change, Effect
from .versions import Declared, canonical


def compare_behaviour(old: Declared, new: Declared) -> Iterator[Change]:
    before, after = old.entry, new.entry
    if not before or not after:
        return
    was, now, where = _code(before), _code(after), after.signature.text
    for key in was | now:
        texts = was.get(key), now.get(key)
        if not all(texts) or len({canonical(text) for text in texts if text}) > 1:
            verb = "has changed" if all(texts) else "is gone" if texts[0] else "is new"
            code = "body-changed" if key == "the body" else "rule-changed"
            yield Change(Effect.REVIEW, code, texts[1] or where, f"{key} {verb}")
    was_set, now_set = _settings(before), _settings(after)
    for key in was_set:
        if was_set[key] != now_set[key]:
            yield Change(Effect.REVIEW, "rule-changed", where, f"{key} has changed")
    if before.ulp is not None and (after.ulp is None or after.ulp > before.ulp):
        bound = "none" if after.ulp is None else f"{after.ulp:g}"
        message = f"its bound on the error goes from {before.ulp:g} ULP to {bound}"
        yield Change(Effect.REVIEW, "bound-loosened", where, message)
    if headers := sorted({name for name, _ in old.headers ^ new.headers}):
        message = f"its headers have changed, in {listing(headers, 'and')}"
        yield Change(Effect.REVIEW, "body-changed", where, message)
    if before.body and after.body and canonical(before.body) == canonical(after.body):
        for name in sorted(old.callees ^ new.callees):
            message = f"'{name}' in its body now means another op"
            yield Change(Effect.REVIEW, "body-changed", after.body, message)
    yield from _helpers(old.helpers, new.helpers, where)
    yield from _permutations(before, after)
    yield from _devices(before, after)


def _code(entry: Entry) -> dict[str, Text]:
    code = {
        "the body": entry.body,
        "'over'": entry.over,
        "'dims'": entry.dims,
        "'keepdim'": entry.keepdim,
        **{f"the view '{name.value}'": view for name, view in entry.views},
        **{f"the derivative for '{name}'": text for name, text in entry.derivatives.items()},
        **{f"the length of '{p.parameter.name}'": p.length for p in entry.permutations},
    }
    for number, result in enumerate(entry.results):
        which = f" of result {number}" if number else ""
        rules = {"shape": result.shape, "strides": result.strides, "fill": result.fill}
        code |= {f"'{key}'{which}": rule for key, rule in rules.items()}
    return {key: text for key, text in code.items() if text}


def _settings(entry: Entry) -> dict[str, object]:
    return {
        "the kind of op": entry.kind,
        "'per_row'": entry.per_row,
        "the layout of a result": {k for k, r in enumerate(entry.results) if r.contiguous},
        "'shrinks'": {k for k, result in enumerate(entry.results) if result.shrinks},
    }


def _helpers(
    old: Mapping[str, set[str]] | None, new: Mapping[str, set[str]] | None, where: Text
) -> Iterator[Change]:
    if old is None or new is None:
        message = f"its {'old' if old is None else 'new'} helper files cannot be read and compared"
        yield Change(Effect.REVIEW, "helpers-unread", where, message)
    elif changed := [f"'{name}'" for name in {**old, **new} if old.get(name) != new.get(name)]:
        message = f"its helper files have changed, in {listing(changed, 'and')}"
        yield Change(Effect.REVIEW, "helper-changed", where, message)


def _permutations(old: Entry, new: Entry) -> Iterator[Change]:
    wrapped = {p.parameter.name: p.wrap for p in old.permutations}
    known = {parameter.name for parameter in old.parameters}
    for permutation in new.permutations:
        name, where = permutation.parameter.name, permutation.length
        if name in known and name not in wrapped:
            message = f"'{name}' must now be a permutation"
            yield Change(Effect.FAILS, "permutation-added", where, message, "take any list")
        elif wrapped.get(name) and not permutation.wrap:
            message = f"'{name}' no longer takes negative dims"
            yield Change(Effect.FAILS, "wrap-dropped", where, message, "keep 'wrap: true'")
        elif wrapped.get(name) is False and permutation.wrap:
            yield Change(Effect.FORWARD, "wrap-added", where, f"'{name}' now takes negative dims")


def _devices(old: Entry, new: Entry) -> Iterator[Change]:
    where = new.signature.text
    for device in ("cpu", "cuda"):
        ran, runs = (not entry.sources or device in entry.sources for entry in (old, new))
        was, now = old.sources.get(device), new.sources.get(device)
        if ran and not runs:
            message, advice = f"it no longer runs on {device}", f"give a file for {device}"
            yield Change(Effect.FAILS, "device-dropped", where, message, advice)
        elif runs and not ran:
            yield Change(Effect.FORWARD, "device-added", where, f"it now runs on {device}")
        elif was and now and was.content != now.content:
            yield Change(Effect.REVIEW, "body-changed", where, f"{now.path.name} has changed")
