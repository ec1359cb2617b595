"""One entry of a schema, checked for form. Its expressions are still text."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..diagnostics import Source, Text
from ..dtypes import DType
from .parameters import Parameter, ParameterType
from .signature import Signature


class OpKind(enum.Enum):
    """Named as in opsmith_kind. But for factories, the value is the key of the body."""

    FACTORY = "factory"
    POINTWISE = "pointwise"
    INDEXED = "indexed"
    ROWWISE = "rowwise"
    COMPOSE = "compose"
    DISPATCH = "dispatch"


class Open(enum.Enum):
    """A dtype that each call decides. Named as in abi.h."""

    FIRST_VARIABLE = 0
    SECOND_VARIABLE = 1
    ANY_INTEGER = 2


DTypeSource = DType | Open


@dataclass(frozen=True)
class Variable:
    dtypes: tuple[DType, ...]
    # The ScalarType argument that chooses it.
    parameter: Parameter | None
    # What it takes in place of a promoted integer or bool.
    integers: DType | None = None


@dataclass(frozen=True)
class Permutation:
    parameter: Parameter
    length: Text
    wrap: bool


@dataclass(frozen=True)
class Result:
    name: str
    dtype: DTypeSource
    # The argument that it is, if it is not a new tensor.
    mutates: Parameter | None = None
    returned: bool = True
    shape: Text | None = None
    strides: Text | None = None
    contiguous: bool = False
    fill: Text | None = None
    shrinks: bool = False
    # Of a derived op: see opsmith_result.
    gradient_of: Parameter | None = None
    covered: bool = False


@dataclass(frozen=True)
class Entry:
    signature: Signature
    parameters: tuple[Parameter, ...]
    results: tuple[Result, ...]
    kind: OpKind
    body: Text | None
    variables: tuple[Variable, ...]
    tensor_dtypes: Mapping[str, DTypeSource]
    # The tensors that convert to the first variable, but have no say in choosing it.
    followers: frozenset[str]
    permutations: tuple[Permutation, ...]
    requirements: tuple[Text, ...]
    views: tuple[tuple[Text, Text], ...]
    over: Text | None
    dims: Text | None
    keepdim: Text | None
    per_row: frozenset[str]
    # By device, the file of a hand-written kernel.
    sources: Mapping[str, Source]
    workspace: Text | None
    helpers: tuple[Text, ...]
    doc: str
    ulp: float | None
    error_scale: Text | None
    reference: str | None
    # By tensor argument, what overrides the derived rule.
    derivatives: Mapping[str, Text]
    # Other names for the op, with all its overloads.
    aliases: tuple[Text, ...] = ()
    # By argument, what tests and benchmarks draw its values from.
    samples: Mapping[str, tuple[Text, ...]] = field(default_factory=dict)
    peer: str | None = None

    @property
    def tensors(self) -> list[Parameter]:
        return [p for p in self.parameters if p.type is ParameterType.TENSOR]
