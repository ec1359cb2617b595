"""Types an op's body for each choice of its type variables."""

from __future__ import annotations

import abc
import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace

from ..diagnostics import Diagnostic, SchemaError, Text, gathered
from ..dtypes import OPAQUE, DType, Kind
from ..ir.builder import Builder
from ..ir.nodes import Function
from ..ir.op import Flag, Kernel, Op, Operand, resolved_dtypes
from ..ir.rules import Rules
from ..schema.model import DTypeSource, Entry, Open
from ..schema.parameters import MAX_OPERANDS
from .arithmetic import Arithmetic
from .functions import Compiler, Globals
from .operands import input_groups, output_groups
from .scalars import argument_value, optional_value
from .syntax import Misuse, Snippet, limited
from .values import Unusable

Maker = Callable[[Mapping[DTypeSource, DType], Arithmetic], Function]


def variable_choices(entry: Entry) -> list[tuple[DType, ...]]:
    return list(itertools.product(*(variable.dtypes for variable in entry.variables)))


def check_operand_count(entry: Entry, operands: list[Operand]) -> None:
    if len(operands) > MAX_OPERANDS:
        raise entry.signature.text.error(
            f"an op can have at most {MAX_OPERANDS} inputs and results"
        )


class Bodies(abc.ABC):
    """What every kind of body shares. A subclass says how the body meets its tensors."""

    def __init__(self, entry: Entry, body: Text, rules: Rules, compiler: Compiler) -> None:
        self.entry, self.rules = entry, rules
        self.body = Snippet.parse(body)
        files = dict.fromkeys(map(compiler.modules.helper_file, entry.helpers))
        self.globals = Globals(compiler, [*files])
        self.inputs, self.outputs = input_groups(entry, rules), output_groups(entry, rules)
        self.mutated = [result for result in entry.results if result.mutates]
        self.choices = variable_choices(entry)
        self.operands: list[Operand] = []

    def op(self) -> Op:
        if movers := self._movers():
            return self.assemble(
                [movers[dtype.size] for (dtype,) in self.choices], [Flag.MOVES_BITS]
            )
        return self.assemble(gathered(self.kernel, self.choices), [])

    @abc.abstractmethod
    def assemble(self, variants: list[Kernel], flags: list[Flag]) -> Op: ...

    @abc.abstractmethod
    def can_move_bits(self) -> bool: ...

    @abc.abstractmethod
    def function(
        self, snippet: Snippet, dtypes: Mapping[DTypeSource, DType], arithmetic: Arithmetic
    ) -> Function:
        """The body as it is written, which is what gets differentiated."""

    @abc.abstractmethod
    def completed(self, function: Function) -> Function: ...

    def _movers(self) -> dict[int, Kernel] | None:
        """Kernels by element size, if the body types without looking into the op's dtype."""
        if len(self.entry.variables) > 1 or not self.can_move_bits():
            return None
        sizes = sorted({dtype.size for (dtype,) in self.choices})
        try:
            return {size: self.kernel((OPAQUE[size],)) for size in sizes}
        except SchemaError as error:
            if error.is_final:
                raise
            return None

    def kernel(self, choice: tuple[DType, ...]) -> Kernel:
        def make(dtypes: Mapping[DTypeSource, DType], arithmetic: Arithmetic) -> Function:
            return self.completed(self.function(self.body, dtypes, arithmetic))

        return Kernel(choice, self.typed(choice, self.body, make))

    def typed(self, choice: tuple[DType, ...], snippet: Snippet, make: Maker) -> Function:
        """What `make` gives. Its mistakes are the snippet's."""
        opaque = choice[0].kind is Kind.OPAQUE
        arithmetic = Arithmetic(Builder(), None if opaque else choice[0].float_type)
        try:
            with limited(lambda: snippet.text.locate(length=1)):
                return make(resolved_dtypes(choice), arithmetic)
        except Misuse as misuse:
            error = snippet.text.locate(length=1).error(str(misuse))
        except SchemaError as located:
            error = located

        def naming_dtype(diagnostic: Diagnostic) -> Diagnostic:
            if choice != self.choices[0] or any(d.name in diagnostic.message for d in choice):
                return replace(diagnostic, message=f"{diagnostic.message} (where T is {choice[0]})")
            return diagnostic

        raise SchemaError(*map(naming_dtype, error.diagnostics))

    def surroundings(self, dtypes: Mapping[DTypeSource, DType]) -> Globals:
        tensors = {name: dtypes[group[0].dtype] for name, group in self.inputs.items()}
        visible = {name: dtype for name, dtype in tensors.items() if dtype.kind is not Kind.OPAQUE}
        return replace(self.globals, dtypes=visible)

    def names(
        self, dtypes: Mapping[DTypeSource, DType], builder: Builder, tensors: Mapping[str, object]
    ) -> dict[str, object]:
        first = dtypes[Open.FIRST_VARIABLE]
        dtype = Unusable("T is opaque") if first.kind is Kind.OPAQUE else first
        names: dict[str, object] = {"T": dtype}
        names |= {p.name: argument_value(p, dtype, builder) for p in self.entry.parameters}
        names |= tensors
        optional = (parameter for parameter in self.entry.parameters if parameter.optional)
        return names | {p.name: optional_value(p, names[p.name], builder) for p in optional}
