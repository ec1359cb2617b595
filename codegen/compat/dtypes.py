"""Compares the dtypes that two versions of an overload take and give, by trying calls on both."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ..diagnostics import listing
from ..dtypes import ARRAY_DTYPES, FLOAT32, FLOAT64, DType
from ..schema.model import Entry, Open
from .findings import Change, Effect
from .resolution import Resolution, deciders, promoted, resolve, typical_call

# By code: the effect, and how to avoid it.
_CHANGES = {
    "dtype-dropped": (Effect.FAILS, "keep the dtype, in this overload or in one after it"),
    "result-dtype-changed": (
        Effect.DIFFERS,
        "keep the result's dtype, and let a last argument such as 'ScalarType dtype=...', which "
        "defaults to it, ask for another",
    ),
    "input-narrowed": (Effect.DIFFERS, "keep the argument's dtype under 'types'"),
    "promotion-changed": (Effect.DIFFERS, "name the old dtype under 'integers'"),
    "dtype-added": (Effect.FORWARD, ""),
}


@dataclass(frozen=True)
class _Probe:
    # The call in words, with a place for `dtype`.
    wording: str
    dtype: DType
    given: Mapping[str, DType]
    chosen: DType | None = None


def compare_dtypes(old: Entry, new: Entry, names: Mapping[str, str]) -> Iterator[Change]:
    """`names` gives each old argument's new name. Of each sort of change, the plainest is told."""
    if not old.variables or not new.variables or _typing(old) == _typing(new):
        return
    # By code, then by call and outcome.
    found: dict[str, dict[tuple[str, str], dict[DType, None]]] = {}
    for probe in _probes(old):
        if probe.chosen and not new.variables[0].parameter:
            continue  # That the argument is gone has been told.
        renamed = {names[name]: dtype for name, dtype in probe.given.items() if name in names}
        for default_float in (FLOAT64, FLOAT32):
            before = resolve(old, probe.given, probe.chosen, default_float)
            after = resolve(new, renamed, probe.chosen, default_float)
            if difference := _difference(old, before, after, names):
                code, outcome = difference
                alike = found.setdefault(code, {}).setdefault((probe.wording, outcome), {})
                alike[probe.dtype] = None
    if "result-dtype-changed" in found:
        found.pop("promotion-changed", None)
    for code, cases in found.items():
        (wording, outcome), dtypes = next(iter(cases.items()))
        effect, advice = _CHANGES[code]
        message = f"{wording.format(listing(dtypes))} {outcome}"
        yield Change(effect, code, new.signature.text, message, advice)


def _typing(entry: Entry) -> tuple[object, ...]:
    results = [(result.dtype, result.mutates) for result in entry.results]
    return entry.variables, entry.tensor_dtypes, entry.followers, results


def _probes(entry: Entry) -> Iterator[_Probe]:
    allowed, chooser = entry.variables[0].dtypes, entry.variables[0].parameter
    needed = allowed[-1] if chooser and not chooser.has_default else None
    typical = typical_call(entry, FLOAT32 if FLOAT32 in allowed else allowed[-1])
    names = [f"'{name}'" for name in deciders(entry, Open.FIRST_VARIABLE)]
    if not names:
        yield _Probe("a call", allowed[-1], typical, needed)
    for dtype in ARRAY_DTYPES if names else ():
        wording = f"a call with {listing(names, 'and')} of {{}}"
        yield _Probe(wording, dtype, typical_call(entry, dtype), needed)
    for dtype in ARRAY_DTYPES if chooser else ():
        yield _Probe(f"a call with {chooser and chooser.name}={{}}", dtype, typical, dtype)
    for others in reversed(allowed):
        for name in typical:
            beside = f", beside {others}," if set(names) - {f"'{name}'"} else ""
            for dtype in ARRAY_DTYPES:
                given = typical_call(entry, others) | {name: dtype}
                yield _Probe(f"a call with '{name}' of {{}}{beside}", dtype, given, needed)


def _difference(
    old: Entry, before: Resolution | None, after: Resolution | None, names: Mapping[str, str]
) -> tuple[str, str] | None:
    if not before:
        return ("dtype-added", "is new") if after else None
    if not after:
        return "dtype-dropped", "is now refused"
    # An op follows the library's default float as soon as it has that dtype.
    follows_library = before.defaulted and after.defaulted
    for result, was, now in zip(old.results, before.results, after.results, strict=False):
        if was is not now:
            which = f" for '{result.name}'" if len(old.results) > 1 else ""
            same_kind = follows_library and was.kind is now.kind and before.reads
            code = "promotion-changed" if same_kind else "result-dtype-changed"
            return code, f"now gives {now}{which}, not {was}"
    for name, was in before.reads.items():
        now = after.reads.get(names.get(name, ""), was)
        if promoted(was, now) is not now and not follows_library:
            return "input-narrowed", f"now converts '{name}' to {now}, not to {was}"
    return None
