"""Finds old calls that now go to another overload, since overloads are tried in order."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..dtypes import ARRAY_DTYPES, FLOAT32, DType
from ..schema.signature import Argument
from .arguments import ARRAY, positional, sorts
from .findings import Change, Effect
from .resolution import resolve, typical_call
from .versions import Declared

# An array of some dtype, or a sort of Python value.
_Value = DType | str
_MAX_MIXES = 256


@dataclass(frozen=True)
class _Call:
    arguments: tuple[_Value, ...]
    keywords: Mapping[str, _Value]

    def spelled(self, name: str, with_dtypes: bool) -> str:
        def word(value: _Value) -> str:
            if isinstance(value, DType):
                return f"an array of {value}" if with_dtypes else ARRAY
            return value

        named = (f"{key}={word(value)}" for key, value in self.keywords.items())
        return f"{name}({', '.join([*map(word, self.arguments), *named])})"


def captured_calls(old: Sequence[Declared], new: Sequence[Declared]) -> Iterator[Change]:
    """Both hold the overloads of one op, in order."""
    for before in old:
        name = before.signature.overload
        if all(after.signature.overload != name for after in new):
            continue
        for rival in itertools.takewhile(lambda d: d.signature.overload != name, new):  # noqa: B023
            calls = _shared_calls(before, rival)
            taken = (c for c in calls if _choice(old, c) is before and _choice(new, c) is rival)
            if call := next(taken, None):
                loser, winner = before.signature.full_name, rival.signature.full_name
                spelled = call.spelled(before.signature.name, before.entry is not None)
                yield Change(
                    Effect.DIFFERS,
                    "call-captured",
                    rival.signature.text,
                    f"{spelled} went to '{loser}', and now goes to '{winner}'",
                    f"declare '{winner}' after '{loser}'",
                )


def _shared_calls(first: Declared, second: Declared) -> Iterator[_Call]:
    """Calls that both may take: with each number of positional arguments, and few keywords."""
    ours, theirs = positional(first.signature), positional(second.signature)
    for count in range(min(len(ours), len(theirs)), -1, -1):
        rest = [
            {argument.name.value: argument for argument in declared.signature.arguments[count:]}
            for declared in (first, second)
        ]
        needed = {n: None for side in rest for n, argument in side.items() if not argument.default}
        shared = [name for name in rest[0] if name in rest[1]]
        if any(name not in shared for name in needed):
            continue
        for names in [[*needed], *([*needed, name] for name in shared if name not in needed)]:
            pairs = [*zip(ours[:count], theirs, strict=False)]
            pairs += [(rest[0][name], rest[1][name]) for name in names]
            for values in _values(first, second, pairs):
                yield _Call(values[:count], dict(zip(names, values[count:], strict=True)))


def _values(
    first: Declared, second: Declared, pairs: Sequence[tuple[Argument, Argument]]
) -> Iterator[tuple[_Value, ...]]:
    choices = [
        [sort for sort in sorts(first, ours.type) if sort in sorts(second, theirs.type)]
        for ours, theirs in pairs
    ]
    # Where both take arrays, a number would tell no more than an array of its dtype does.
    choices = [[ARRAY] if ARRAY in choice else choice for choice in choices]
    for mix in itertools.islice(itertools.product(*choices), _MAX_MIXES):
        for dtype in (FLOAT32, *ARRAY_DTYPES) if first.entry else (FLOAT32,):
            dtypes = typical_call(first.entry, dtype) if first.entry else {}
            yield tuple(
                dtypes.get(argument.name.value, dtype) if sort == ARRAY else sort
                for sort, (argument, _) in zip(mix, pairs, strict=True)
            )


def _choice(overloads: Sequence[Declared], call: _Call) -> Declared | None:
    return next((declared for declared in overloads if _takes(declared, call)), None)


def _takes(declared: Declared, call: _Call) -> bool:
    names = [argument.name.value for argument in positional(declared.signature)]
    given = dict(zip(names, call.arguments, strict=False))
    if len(call.arguments) > len(names) or given.keys() & call.keywords.keys():
        return False
    given |= call.keywords
    arrays = {name: value for name, value in given.items() if isinstance(value, DType)}
    for argument in declared.signature.arguments:
        value = given.pop(argument.name.value, None)
        sort = ARRAY if isinstance(value, DType) else value
        if not (sort in sorts(declared, argument.type) if sort else argument.default):
            return False
    entry = declared.entry
    return not given and not (entry and entry.variables and not resolve(entry, arrays, None))
