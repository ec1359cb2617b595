"""Shape rules and argument checks: expressions over a call's arguments, typed and as a tree."""

from __future__ import annotations

import enum
from dataclasses import dataclass

from ..schema.parameters import Parameter
from ..schema.signature import Signature


class RuleType(enum.Enum):
    BOOL = "a bool"
    INT = "an int"
    FLOAT = "a float"
    SCALAR = "a Scalar"
    STRING = "a string"
    DTYPE = "a dtype"
    INTS = "a list of ints"
    PERMUTATION = "a declared permutation"
    TENSOR = "a tensor"
    RESULTS = "a tuple of tensors"


@dataclass(frozen=True)
class Literal:
    type: RuleType
    value: bool | int | float | str


@dataclass(frozen=True)
class Argument:
    type: RuleType
    parameter: Parameter


@dataclass(frozen=True)
class IsGiven:
    parameter: Parameter
    type: RuleType = RuleType.BOOL


@dataclass(frozen=True)
class Operation:
    type: RuleType
    name: str
    operands: tuple[Rule, ...]


@dataclass(frozen=True)
class ResultTensor:
    index: int
    type: RuleType = RuleType.TENSOR


@dataclass(frozen=True, eq=False)
class Local:
    """A variable of a composed op."""

    type: RuleType
    name: str
    # For RESULTS, how many.
    count: int = 0


@dataclass(frozen=True, eq=False)
class OpCall:
    built_in: bool
    signature: Signature
    # A Parameter is one of the composed op's own, passed on just as it was given.
    keywords: tuple[tuple[str, Rule | Parameter | None], ...]
    type: RuleType = RuleType.RESULTS


Rule = Literal | Argument | IsGiven | Operation | ResultTensor | Local | OpCall

_BOOL, _INT, _FLOAT = RuleType.BOOL, RuleType.INT, RuleType.FLOAT
_INTS, _TENSOR = RuleType.INTS, RuleType.TENSOR
_Overloads = tuple[tuple[tuple[RuleType, ...], RuleType], ...]
_ARITHMETIC: _Overloads = (((_INT, _INT), _INT), ((_FLOAT, _FLOAT), _FLOAT))
_SIGN: _Overloads = (((_INT,), _INT), ((_FLOAT,), _FLOAT))
_ORDER: _Overloads = (((_INT, _INT), _BOOL), ((_FLOAT, _FLOAT), _BOOL))
_EXTREME: _Overloads = (*_ARITHMETIC, ((_INTS,), _INT), ((_TENSOR,), _INT))

# Each operation's overloads, in order of preference. All but `choose` are functions in rules.h.
OPERATIONS: dict[str, _Overloads] = {
    "add": (*_ARITHMETIC, ((_INTS, _INTS), _INTS)),
    "subtract": _ARITHMETIC,
    "multiply": (*_ARITHMETIC, ((_INTS, _INT), _INTS)),
    "divide": (((_FLOAT, _FLOAT), _FLOAT),),
    "floor_divide": (((_INT, _INT), _INT),),
    "remainder": (((_INT, _INT), _INT),),
    "negate": _SIGN,
    "abs": _SIGN,
    "less": _ORDER,
    "less_equal": _ORDER,
    "equal": (
        *_ORDER,
        *(((same, same), _BOOL) for same in (_INTS, RuleType.STRING, RuleType.DTYPE)),
    ),
    "min": _EXTREME,
    "max": _EXTREME,
    "sum": (((_INTS,), _INT),),
    "prod": (((_INTS,), _INT),),
    "len": (((_INTS,), _INT),),
    "single": (((_INT,), _INTS),),
    "empty": (((), _INTS),),
    "item": (((_INTS, _INT), _INT),),
    "slice": (((_INTS, _INT, _INT), _INTS),),
    "contains": (((_INTS, _INT), _BOOL),),
    "shape": (((_TENSOR,), _INTS),),
    "ndim": (((_TENSOR,), _INT),),
    "dtype": (((_TENSOR,), RuleType.DTYPE),),
    "dense_strides": (((_INTS, RuleType.PERMUTATION), _INTS),),
    "range": (((_INT, _INT), _INTS),),
    "wrap": (((_INT, _INT), _INT),),
    "replace": (((_INTS, _INT, _INT), _INTS),),
    "permute": (((_TENSOR, RuleType.PERMUTATION), _TENSOR),),
    "movedim": (((_TENSOR, _INT, _INT), _TENSOR),),
    "unsqueeze": (((_TENSOR, _INT), _TENSOR),),
    "unflatten": (((_TENSOR, _INT, _INTS), _TENSOR),),
    "narrow": (((_TENSOR, _INT, _INT, _INT), _TENSOR),),
    "crop": (((_TENSOR, _INTS), _TENSOR),),
    "along": (((_TENSOR, _INT, _INTS), _TENSOR),),
    "laid_along": (((_TENSOR, _INT, _INT), _TENSOR),),
    # One of several parts of the last dim: how many there are, and which.
    "chunk": (((_TENSOR, _INT, _INT), _TENSOR),),
    "strand": (((_TENSOR, _INT, _INT), _TENSOR),),
    # For `x[j, k, *i[n:]]`: how many subscripts come first, and n.
    "anchor": (((_TENSOR, _INT, _INT), _TENSOR),),
    "result": (((RuleType.RESULTS, _INT), _TENSOR),),
    "negation": (((_BOOL,), _BOOL),),
    # Evaluates only the side that it chooses.
    "choose": tuple(
        ((_BOOL, same, same), same)
        for same in (_BOOL, _INT, _FLOAT, _INTS, RuleType.STRING, RuleType.DTYPE, _TENSOR)
    ),
}

# What a value of each type may stand in for. Each conversion is a function in rules.h.
CONVERSIONS = {
    (_BOOL, _INT): "to_integer",
    (_BOOL, _FLOAT): "to_real",
    (_INT, _FLOAT): "to_real",
    (RuleType.SCALAR, _FLOAT): "to_real",
    (RuleType.PERMUTATION, _INTS): "to_dims",
    (_BOOL, RuleType.SCALAR): "to_scalar",
    (_INT, RuleType.SCALAR): "to_scalar",
    (_FLOAT, RuleType.SCALAR): "to_scalar",
}


def parameters_of(rule: Rule) -> list[Parameter]:
    """The arguments that a rule reads, in the order of their first use."""
    if isinstance(rule, Operation):
        return list(dict.fromkeys(p for operand in rule.operands for p in parameters_of(operand)))
    return [rule.parameter] if isinstance(rule, Argument | IsGiven) else []


def view_steps(rule: Rule) -> tuple[list[Operation], Rule]:
    """The operations that make a view, and the tensor that they start from.

    A choice between views of different tensors has no such tensor, and stands in its place.
    """
    if not isinstance(rule, Operation):
        return [], rule
    if rule.name != "choose":
        steps, source = view_steps(rule.operands[0])
        return [*steps, rule], source
    (steps, source), (other_steps, other_source) = map(view_steps, rule.operands[1:])
    return steps + other_steps, source if source == other_source else rule


# They show each element of a tensor once. So do all the parts of a split together.
REARRANGEMENTS = ("permute", "movedim", "unsqueeze", "unflatten")


def covers_its_source(view: Rule | None) -> bool:
    steps = view_steps(view)[0] if view else []
    return all(step.name in (*REARRANGEMENTS, "chunk", "strand") for step in steps)


@dataclass(frozen=True)
class View:
    # An argument, or a new result.
    source: Argument | ResultTensor
    # A body sees several parts as a tuple.
    parts: tuple[Rule, ...]


@dataclass(frozen=True)
class Requirement:
    condition: Rule
    text: str


@dataclass(frozen=True)
class PermutationRule:
    parameter: Parameter
    length: Rule
    wrap: bool


@dataclass(frozen=True)
class ResultRules:
    shape: Rule | None
    strides: Rule | None
    fill: Rule | None


@dataclass(frozen=True)
class Rules:
    """All of an op's rules, in the order in which they run."""

    permutations: tuple[PermutationRule, ...]
    requirements: tuple[Requirement, ...]
    results: tuple[ResultRules, ...]
    domain: Rule | None
    views: dict[str, View]
    row_dims: Rule | None
    keepdim: Rule | None
    workspace: Rule | None


@dataclass(frozen=True)
class Fork:
    condition: Rule
    then: Composition
    otherwise: Composition


@dataclass(frozen=True)
class Composition:
    """The body of a composed op: assignments, and then a branch or the tensors to return."""

    steps: tuple[tuple[Local, Rule], ...]
    ending: Fork | tuple[Rule, ...]
