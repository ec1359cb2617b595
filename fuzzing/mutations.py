"""Makes cases by changing the project's own ops a little, so that many get far."""

from __future__ import annotations

import copy
import functools
import keyword
import random
import re
from pathlib import Path
from typing import Any

import yaml

from opsmith.codegen.dtypes import GROUPS

from .cases import SCHEMA, Files

ROOT = Path(__file__).parents[1]
_SEEDS = ("fuzzing/*.yaml", "tests/*/*.yaml", "examples/*.yaml", "native_functions.yaml")
_TOKEN = re.compile(r"\d[\w.]*|\w+|\*\*|//|<<|>>|->|[-+*<>=!]=|\s+|.", re.DOTALL)
# A token is most often replaced by one of its own kind.
_KINDS = [
    kind.split()
    for kind in (
        "+ - * / // % ** & | ^ << >> < <= == != > >= and or in",
        "= += -= *= /= |=",
        "0 1 2 -1 3 64 0.0 -0.0 0.5 1e39 1e-320 300 2147483648 9223372036854775807 "
        "-9223372036854775808 18446744073709551615 inf nan True False None i ()",
        "sum mean prod max min argmax any all abs sqrt floor round exp log to_bits from_bits len "
        "float int bool T float16 float64 int8 uint8 uint64 dtype_of isnan",
        "maximum minimum lesser greater quotient copysign cast bitcast atomic_max atomic_add",
        "floating integral numeric all index float8 bool uint8 int16 int64 bfloat16 float32 T",
        "Tensor Tensor? Tensor(a!) Scalar Scalar? int int? int[] int[2] int[]? float float? bool "
        "str ScalarType? Device?",
        "return break continue pass raise if while",
        "permute movedim unsqueeze narrow crop halves pairs",
    )
]
_NAMES = [
    *("class", "namespace", "NULL", "errno", "assert", "at", "fault", "arguments", "call", "out"),
    *("grad", "result", "wanted", "__debug__", "_", "é", "\ufb01", "x" * 300),
]
_AWKWARD = [
    *(*_NAMES, "'", '"', "\\", "*/", "??/", "$in", "{{", "#"),
    *("\0", "\r", "\t", "\f", "\n", "\x85", "\u2028", "\ufeff", "\udc80", "\U0001f600", "'\\0'"),
    *("*", "&a ", "*a", "!", ": ", "- ", "|", ">", ",", "(", ")", "[", "]", "{", "}", "?", "..."),
]
_DULL = ("func", "doc", "dtypes", "reference", "peer")
# An operator or an operand, which another like it can replace.
_VALUE = re.compile(r"(?<![\w.])[\w.]+(?![\w.(\[]| *[-+*/]?=[^=])|(?<= )[-+*/<>](?= )")
_Entry = dict[str, Any]


@functools.cache
def _seeds() -> list[tuple[list[_Entry], Path]]:
    paths = (path for pattern in _SEEDS for path in sorted(ROOT.glob(pattern)))
    return [(yaml.load(path.read_bytes(), yaml.CSafeLoader), path.parent) for path in paths]


def _name(entry: _Entry) -> str:
    return re.split(r"\W", entry["func"])[0]


def _places(holder: Any) -> list[tuple[Any, Any]]:
    """Each scalar inside lists and mappings, as its holder and its key there."""
    items = holder.items() if isinstance(holder, dict) else enumerate(holder)
    return [
        place
        for key, value in items
        for place in (_places(value) if isinstance(value, dict | list) else [(holder, key)])
    ]


class Mutant:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        # The others keep the syntax sound, and so get as far as typing.
        self.is_rough = self.random.random() < 0.4
        entries, folder = self.random.choice(_seeds())
        *earlier, chosen = entries[: self.random.randrange(len(entries)) + 1]
        words = set(re.findall(r"\w+", f"{chosen.get('compose')} {chosen.get('derivative')}"))
        self.entries = [*map(copy.deepcopy, [*(e for e in earlier if _name(e) in words), chosen])]
        self.entry, self.others = self.entries[-1], Files()
        for entry in self.entries:
            self._narrow(entry)
            self._take_files(entry, folder)

    def _take_files(self, entry: _Entry, folder: Path) -> None:
        if isinstance(entry.get("helpers"), str):
            entry["helpers"] = [entry["helpers"]]
        for holder, key in _places([entry.get("helpers", []), entry.get("dispatch", {})]):
            path = folder / holder[key]
            holder[key] = path.name
            self.others[path.name] = path.read_text().replace("from .", "from opsmith.kernels.")

    def _narrow(self, entry: _Entry) -> None:
        """Each dtype takes time to compile."""
        if isinstance(group := entry.get("dtypes"), str) and group in GROUPS:
            kept = [self.random.choice(GROUPS[group]).name, entry.get("integers")]
            entry["dtypes"] = [*filter(None, kept)]

    def files(self) -> Files:
        changes = [*[self._change_value] * 6, self._state_derivative, *[self._change_dtypes] * 2]
        changes += [self._change_helper] * 6 * bool(self.others)
        changes += [self._borrow_key, self._drop_key, self._rename] * self.is_rough
        for _ in range(self.random.choice([1, 1, 2])):
            self.random.choice(changes)()
        style = self.random.choice([None, None, "|", '"'])
        text = yaml.safe_dump(self.entries, sort_keys=False, default_style=style, width=1 << 20)
        is_raw = self.is_rough and self.random.random() < 0.3
        return self.others | {SCHEMA: self._changed(text) if is_raw else text}

    def _other_entry(self) -> _Entry:
        return self.random.choice(self.random.choice(_seeds())[0])

    def _change_value(self) -> None:
        places = _places(self.entry)
        weights = [
            (len(str(holder[key])) + 1) * (0.02 if key in _DULL and not self.is_rough else 1)
            for holder, key in places
        ]
        ((holder, key),) = self.random.choices(places, weights)
        holder[key] = self._changed(str(holder[key]))

    def _change_helper(self) -> None:
        name = self.random.choice(sorted(self.others))
        self.others[name] = self._changed(self.others[name])

    def _borrow_key(self) -> None:
        key, value = self.random.choice([*self._other_entry().items()])
        self.entry[key] = copy.deepcopy(value)

    def _drop_key(self) -> None:
        del self.entry[self.random.choice([*self.entry])]

    def _tensors(self) -> list[str]:
        return re.findall(r"Tensor\S* (\w+)", str(self.entry.get("func")).split("->")[0]) or ["x"]

    def _change_dtypes(self) -> None:
        pair = [dtype.name for dtype in self.random.sample(GROUPS["all"], 2)]
        self.entry |= self.random.choice(
            [
                {"dtypes": pair},
                {"out_dtype": pair[0]},
                {"types": {self.random.choice(self._tensors()): self.random.choice([pair, "T"])}},
            ]
        )

    def _state_derivative(self) -> None:
        forms = ["grad * {}", "{}", "none", "grad * result", "sum(grad * {})", "grad / {}[0]", "1"]
        stated = self.random.choice(forms).format(self.random.choice(self._tensors()))
        self.entry["derivative"] = {self.random.choice(self._tensors()): stated}

    def _rename(self) -> None:
        """Changes a name everywhere."""
        old = self.random.choice(re.findall(r"\w+", str(self.entry.get("func"))))
        new = self.random.choice(_NAMES)
        for holder, key in _places(self.entry):
            holder[key] = re.sub(rf"\b{old}\b", new, str(holder[key]))

    def _changed(self, text: str) -> str:
        values = [found for found in _VALUE.finditer(text) if not keyword.iskeyword(found[0])]
        if self.is_rough or not values:
            return self._broken(text)
        choice, found = self.random.choice, self.random.choice(values)
        # Those just before it are the likeliest to be in scope.
        near = [v[0] for v in values if v.start() <= found.start() and v[0].isidentifier()][-5:]
        old, name = found[0], choice(near or ["1"])
        if "\n" in text.strip() and self.random.random() < 0.3:
            return "".join(self._changed_lines(text.splitlines(keepends=True), name))
        other = choice([name, name, choice(_KINDS[2])])
        news = [other, f"{choice(_KINDS[3])}({old})", f"({old} {choice(_KINDS[0])} {other})"]
        news += [f"({old} if {name} > 0 else {other})", f"{choice(_KINDS[4])}({old}, {other})"]
        new = choice(_KINDS[0] if old in _KINDS[0] else news)
        return text[: found.start()] + new + text[found.end() :]

    def _broken(self, text: str) -> str:
        choice, tokens = self.random.choice, _TOKEN.findall(text) or [""]
        at = choice([k for k, token in enumerate(tokens) if not token.isspace()] or [0])
        names = [token for token in tokens if token.isidentifier()] or ["x"]
        kin = [kind for kind in _KINDS if tokens[at] in kind] or [names, _KINDS[2]]
        news = ["", tokens[at] + choice(_AWKWARD), choice(choice([*_KINDS, _AWKWARD]))]
        tokens[at] = choice([*news, *[choice(choice(kin))] * 2])
        return "".join(tokens)

    def _changed_lines(self, lines: list[str], name: str) -> list[str]:
        at = self.random.randrange(len(lines))
        line = lines[at].rstrip("\n") + "\n"
        indent = line[: len(line) - len(line.lstrip(" "))]
        headers = [f"if {name} > 0:", f"while {name} < 1:", "for j in range(2):", "for j in 1, 2:"]
        lines[at : at + 1] = self.random.choice(
            [
                [],
                [line, line],
                [line, self.random.choice(lines)],
                [f"{indent}{self.random.choice(headers)}\n", "    " + line],
                [f"{indent}if {name} < 0:\n", f"{indent}    raise ValueError('*/')\n", line],
            ]
        )
        return lines
