"""An entry's keys, each read for its form alone."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TypeVar, cast

from ..diagnostics import Mistakes, SchemaError, Text, closest, unknown
from . import keys
from .keys import KEYS, Key
from .model import OpKind
from .nodes import Field, Node

AN_OP = "an op, starting with 'func:'"
NO_FUNC = "this op has no 'func' key, such as 'func: f(Tensor self) -> Tensor'"

_Value = TypeVar("_Value")
_GUESSES = {guess: key.name for key in KEYS.values() for guess in key.guesses}


class Fields:
    """Notes each mistake, and keeps what is sound, so that the rest can still be checked."""

    def __init__(self, node: Node, mistakes: Mistakes) -> None:
        self.mistakes = mistakes
        self.written = node.mapping(AN_OP, mistakes)
        strangers = [name for name in self.written if name not in KEYS]
        guessed = [self._rename(name) for name in strangers]
        # A key that is missing may well be the one that could not be placed.
        self._lost_a_key = None in guessed
        self.kind = self._kind(node)
        self._values: dict[str, object] = {}
        for name, field in self.written.items():
            # A guess may be wrong, so nothing more is said about it.
            with (Mistakes() if name in guessed else mistakes).noting():
                if self.kind and self.kind not in KEYS[name].kinds:
                    raise field.key.error(f"'{name}' does not apply to {self.kind.value} ops")
                self._values[name] = KEYS[name].form.read(field.value)

    def get(self, key: Key[_Value]) -> _Value | None:
        """None if it is absent or wrong. A basic key that is wrong stops what asks for it."""
        if key.name in self._values:
            return cast(_Value, self._values[key.name])
        needed = key.basic and (self.kind is None or self.kind in key.kinds)
        if needed and (key.required or key.name in self.written):
            raise SchemaError()
        return None

    def required(self, key: Key[_Value]) -> _Value:
        value = self.get(key)
        assert value is not None
        return value

    def place(self, key: Key[object]) -> Text:
        return self.written[key.name].key

    def _rename(self, name: str) -> str | None:
        """Reports an unknown key, and goes on with the one that was probably meant."""
        field = self.written.pop(name)
        free = [known for known in KEYS if known not in self.written]
        meant = _GUESSES.get(name) or closest(name, free)
        if meant not in free:
            self.mistakes.add(field.key.error(unknown("key", name, KEYS)))
            return None
        self.mistakes.add(field.key.error(f"unknown key '{name}'; did you mean '{meant}'?"))
        self.written[meant] = field
        return meant

    def _kind(self, node: Node) -> OpKind | None:
        def missing(message: str) -> None:
            if not self._lost_a_key:
                where = self.written["func"].key if "func" in self.written else node
                self.mistakes.add(where.error(message))

        if "func" not in self.written:
            missing(NO_FUNC)
        bodies = [OpKind(name) for name in self.written if name in keys.KIND_KEYS]
        if len(bodies) > 1:
            second = self.written[bodies[1].value].key
            self.mistakes.add(second.error("an op can have only one body"))
            return None
        if not bodies and "shape" not in self.written:
            missing("this op needs a body, such as 'pointwise', or a 'shape' if it is a factory")
            return None
        if not bodies and self._lost_a_key:
            return None
        kind = bodies[0] if bodies else OpKind.FACTORY
        if kind in keys.DTYPES.kinds and "dtypes" not in self.written:
            missing("this op has no 'dtypes' key, such as 'dtypes: floating'")
        return kind


def check_names(names: Iterable[Text], noun: str, known: Collection[str]) -> None:
    mistakes = Mistakes()
    for name in names:
        if name.value not in known:
            mistakes.add(name.error(unknown(noun, name.value, known)))
    mistakes.raise_all()


def values_of(
    named: dict[str, Field[_Value]] | None, noun: str, known: Collection[str]
) -> dict[str, _Value]:
    """The values of a mapping whose keys must be among `known`."""
    check_names((field.key for field in (named or {}).values()), noun, known)
    return {name: field.value for name, field in (named or {}).items()}
