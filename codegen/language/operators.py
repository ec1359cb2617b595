"""Python's operators, on values that are already typed."""

from __future__ import annotations

import ast

from ..dtypes import BOOL, DType
from ..ir import primitives
from .arithmetic import Arithmetic, number
from .calls import Invocation, Surroundings
from .syntax import Misuse, Snippet
from .values import Literal, Maybe, Number, StringArgument, describe

_BINARY = {
    ast.Add: (primitives.ADD, "+"),
    ast.Sub: (primitives.SUBTRACT, "-"),
    ast.Mult: (primitives.MULTIPLY, "*"),
    ast.BitAnd: (primitives.AND, "&"),
    ast.BitOr: (primitives.OR, "|"),
    ast.BitXor: (primitives.XOR, "^"),
}
_COMPARISONS = {
    ast.Lt: primitives.LESS,
    ast.LtE: primitives.LESS_EQUAL,
    ast.Gt: primitives.MORE,
    ast.GtE: primitives.MORE_EQUAL,
    ast.Eq: primitives.EQUAL,
    ast.NotEq: primitives.NOT_EQUAL,
}


class Operators:
    def __init__(
        self, snippet: Snippet, arithmetic: Arithmetic, surroundings: Surroundings
    ) -> None:
        self.snippet, self.arithmetic, self.surroundings = snippet, arithmetic, surroundings

    def binary(self, node: ast.AST, op: ast.operator, left: object, right: object) -> object:
        match op:
            case ast.Div():
                return self.arithmetic.divide(left, right)
            case ast.Pow():
                power = self.arithmetic.constant_power(number(left), number(right))
                return self._operator("_power", node, left, right) if power is None else power
            case ast.LShift():
                return self.arithmetic.shift(primitives.SHIFT_LEFT, left, right)
            case ast.RShift():
                return self.arithmetic.shift(primitives.SHIFT_RIGHT, left, right)
            case ast.FloorDiv() | ast.Mod():
                return self._divmod(node, left, right, isinstance(op, ast.Mod))
            case ast.MatMult():
                raise Misuse("'@' is not part of the kernel language")
        return self.arithmetic.apply(*_BINARY[type(op)], left, right)

    def _divmod(self, node: ast.AST, left: object, right: object, remainder: bool) -> object:
        if isinstance(left, Literal) and isinstance(right, Literal):
            if right == 0:
                raise Misuse("division by zero")
            return divmod(left, right)[remainder]
        return self._operator("_modulo" if remainder else "_floor_division", node, left, right)

    def _operator(self, name: str, node: ast.AST, *operands: object) -> Number:
        """An operator that the kernels define."""
        helper = self.surroundings.operator(name)
        return self.arithmetic.promoting(
            lambda values: self.surroundings.call(
                helper, Invocation(self.snippet, node, self.arithmetic, values)
            ),
            *map(number, operands),
        )

    def unary(self, op: ast.unaryop, operand: object) -> object:
        match op:
            case ast.USub():
                return self.arithmetic.apply(primitives.NEGATE, "-", operand)
            case ast.Not():
                return self.arithmetic.invert(self.arithmetic.truth(operand))
            case ast.Invert():
                return self.arithmetic.invert(operand)
        return number(operand)

    def compare(self, op: ast.cmpop, left: object, right: object) -> Number:
        invert = self.arithmetic.invert
        match op:
            case ast.Is() | ast.IsNot():
                if right is not None:
                    raise Misuse("'is' only tests for None; write '=='")
                given = left.given if isinstance(left, Maybe) else left is not None
                return given if isinstance(op, ast.IsNot) else invert(given)
            case ast.In() | ast.NotIn():
                if not isinstance(right, tuple):
                    raise Misuse(f"'in' needs a tuple, but found {describe(right)}")
                found: Number = False
                for item in right:
                    equal = self.compare(ast.Eq(), left, item)
                    found = self.arithmetic.apply(primitives.OR, "in", found, equal)
                return found if isinstance(op, ast.In) else invert(found)
            case ast.Eq() | ast.NotEq() if (same := self._same_word(left, right)) is not None:
                return same if isinstance(op, ast.Eq) else invert(same)
        primitive = _COMPARISONS[type(op)]
        return self.arithmetic.apply(primitive, primitive.name, left, right)

    def _same_word(self, left: object, right: object) -> Number | None:
        """Equality of strings, dtypes or None; None for anything else."""
        match left, right:
            case (str() | None, str() | None) | (DType(), DType()):
                return left == right
            case (Maybe() as optional, None) | (None, Maybe() as optional):
                return self.arithmetic.invert(optional.given)
            case (StringArgument(), None) | (None, StringArgument()):
                return False
            case (Maybe() as optional, str(word)) | (str(word), Maybe() as optional):
                same = self._same_word(optional.value, word)
                return same and self.arithmetic.apply(primitives.AND, "==", optional.given, same)
            case (StringArgument(index), str(word)) | (str(word), StringArgument(index)):
                test = primitives.STRING_IS
                return self.arithmetic.builder.apply(test, type=BOOL, detail=(index, word))
        return None
