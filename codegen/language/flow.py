"""Turns branches and loops over named variables into single assignments."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from ..dtypes import BOOL
from ..ir.builder import FALSE, TRUE
from ..ir.nodes import Block, If, Loop, Value, Var, is_from_scalars
from ..limits import spend
from .arithmetic import Arithmetic
from .forms import NOTHING, Form, Slot, assemble, fill, form_of, fresh_slots, join, open_form
from .syntax import Misuse
from .values import UNDEFINED, Unusable, leaves

# Early exits are variables too, under names that no program can spell.
STOPPED = "@stopped"  # Skip the remaining statements: set by continue, break and return.
BROKEN = "@broken"  # Leave the loop: set by break and return.
RETURNED = "@returned"
RESULT = "@result"
_GOING = "@going"
_CHOICE = "@choice"

Variables = dict[str, object]
# What a condition reveals about optional arguments, when it holds and when it does not.
Facts = tuple[Mapping[str, object], Mapping[str, object]]
NO_FACTS: Facts = ({}, {})
_MAX_TYPING_ROUNDS = 8


class Flow:
    def __init__(self, arithmetic: Arithmetic, variables: Mapping[str, object]) -> None:
        self.arithmetic = arithmetic
        self.builder = arithmetic.builder
        self.variables: Variables = {**variables, RESULT: UNDEFINED}
        self.set_exits(False, STOPPED, BROKEN, RETURNED)

    def set_exits(self, value: object, *flags: str) -> None:
        self.variables.update(dict.fromkeys(flags, value))

    def branch(
        self,
        condition: bool | Value,
        then: Callable[[], object],
        otherwise: Callable[[], object],
        facts: Facts = NO_FACTS,
    ) -> None:
        """Runs both functions, each on its own copy of the variables, and merges the copies."""
        if isinstance(condition, bool) or condition in (TRUE, FALSE):
            (then if condition in (True, TRUE) else otherwise)()
            return
        before = self.variables
        sides: list[tuple[Block, Variables]] = []
        for action, known in zip((then, otherwise), facts, strict=True):
            self.variables = {**before, **known}
            with self.builder.inside() as block:
                action()
            sides.append((block, self.variables))
        if not any(variables[RETURNED] is True for _, variables in sides):
            for name in {*facts[0], *facts[1]}:
                untouched = (
                    variables[name] is known.get(name, before[name])
                    for (_, variables), known in zip(sides, facts, strict=True)
                )
                if all(untouched):
                    sides[0][1][name] = sides[1][1][name] = before[name]
        self._merge(condition, sides)

    def choose(
        self,
        condition: bool | Value,
        then: Callable[[], object],
        otherwise: Callable[[], object],
        facts: Facts = NO_FACTS,
    ) -> object:
        """The value of `then() if condition else otherwise()`."""

        def keeping(compute: Callable[[], object]) -> Callable[[], None]:
            return lambda: self.assign(_CHOICE, compute())

        self.branch(condition, keeping(then), keeping(otherwise), facts)
        chosen = self.variables.pop(_CHOICE)
        if isinstance(chosen, Unusable):
            raise Misuse(chosen.reason)
        return chosen

    def assign(self, name: str, value: object) -> None:
        self.variables[name] = value

    def _merge(self, condition: Value, sides: list[tuple[Block, Variables]]) -> None:
        spend(len(sides[0][1]) / 2)
        merged: Variables = {}
        forms: dict[str, Form] = {}
        inside = {r for block, _ in sides for s in block.statements for r in s.results}
        for name in dict.fromkeys([*sides[0][1], *sides[1][1]]):
            values = [_value_after(variables, name) for _, variables in sides]
            live = [value for value in values if value is not UNDEFINED] or values
            unusable = [value for value in live if isinstance(value, Unusable)]
            if unusable or (live[0] is live[-1] and inside.isdisjoint(leaves(live[0]))):
                merged[name] = (unusable or live)[0]
                continue
            try:
                form = join(
                    form_of(values[0]),
                    form_of(values[1]),
                    self.arithmetic,
                    is_from_scalars(condition),
                )
            except Misuse as conflict:
                if name == RESULT:
                    raise Misuse(f"the result is {conflict}") from None
                subject = "this" if name == _CHOICE else f"'{name}'"
                merged[name] = Unusable(f"{subject} is {conflict}")
                continue
            forms[name] = form
            for (block, _), value in zip(sides, values, strict=True):
                with self.builder.inside(block):
                    block.yields += tuple(fill(form, value, self.arithmetic))
        results = fresh_slots(tuple(forms.values()))
        self.builder.append(If(results, condition, sides[0][0], sides[1][0]))
        self.variables = merged | _named(forms, results)

    def loop(
        self, names: Iterable[str], test: Callable[[], bool | Value], body: Callable[[], None]
    ) -> None:
        """`while test(): body()`, where the body assigns to `names` and to no other variable."""
        going = test()
        if going is False:
            return
        before = {**self.variables, _GOING: going}
        names = list(names)
        live = [n for n in names if n in before and not isinstance(before[n], Unusable)]
        forms = {_GOING: Slot(BOOL), **{n: open_form(before[n]) for n in live}}
        forms |= {flag: form_of(before[flag]) for flag in (RETURNED, RESULT)}
        # A variable's type is that which holds it on every pass, so retype until nothing widens.
        for _ in range(_MAX_TYPING_ROUNDS):
            spend(len(before))
            carried = fresh_slots(tuple(forms.values()))
            self.variables = before | _named(forms, carried)
            with self.builder.inside() as block:
                self._one_pass(test, body)
            joined = {name: self._carried_form(name, form) for name, form in forms.items()}
            if joined == forms:
                break
            forms = joined
        else:
            raise Misuse("the types of this loop's variables do not settle; add casts")
        with self.builder.inside(block):
            block.yields = self._filled(forms, self.variables)
        results = fresh_slots(tuple(forms.values()))
        self.builder.append(Loop(results, carried, self._filled(forms, before), block))
        self.variables = before | _named(forms, results)
        del self.variables[_GOING]
        for name in names:
            if name not in live:
                self.assign(
                    name,
                    Unusable(f"'{name}' is assigned only inside a loop; give it a value before"),
                )
        self.set_exits(self.variables[RETURNED], STOPPED, BROKEN)

    def _one_pass(self, test: Callable[[], bool | Value], body: Callable[[], None]) -> None:
        self.set_exits(False, STOPPED, BROKEN, RETURNED)
        body()
        # The pass is over, so variables are live again, even those of a path that has returned.
        returned = self.variables[RETURNED]
        self.set_exits(False, STOPPED, RETURNED)
        broken = self.arithmetic.truth(self.variables[BROKEN])
        self.assign(_GOING, self.choose(broken, lambda: False, test))
        self.assign(RETURNED, returned)

    def _carried_form(self, name: str, form: Form) -> Form:
        value = self.variables[name]
        if isinstance(value, Unusable):
            raise Misuse(value.reason)
        try:
            return join(form, form_of(value), self.arithmetic, by_scalars=False)
        except Misuse as conflict:
            raise Misuse(f"in this loop, '{name.lstrip('@')}' is {conflict}") from None

    def _filled(self, forms: Mapping[str, Form], variables: Variables) -> tuple[Value, ...]:
        values = tuple(variables[name] for name in forms)
        return tuple(fill(tuple(forms.values()), values, self.arithmetic))


def _value_after(variables: Variables, name: str) -> object:
    """A variable at the end of one side of a branch."""
    if variables[RETURNED] is True and not name.startswith("@"):
        return UNDEFINED
    if name in variables:
        return variables[name]
    if variables[STOPPED] is True:
        return UNDEFINED
    return Unusable(f"'{name}' is not assigned on every path that leads here")


def _named(forms: Mapping[str, Form], slots: Iterable[Var]) -> Variables:
    remaining = iter(slots)
    variables: Variables = {}
    for name, form in forms.items():
        own = [next(remaining) for _ in fresh_slots(form)]
        for slot in own:
            slot.hint = name.lstrip("@") if name != _CHOICE else ""
        variables[name] = UNDEFINED if form == NOTHING else assemble(form, iter(own))
    return variables
