"""Measures a pointwise op that names a reference, on columns of elements."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from ..dtypes import DType
from ..language.samples import Domain
from ..schema.model import Open
from ..schema.parameters import Parameter, ParameterType
from . import floats, references, sampling
from .floats import Array, Exact, widen
from .references import Arguments
from .subjects import Subject

_USUAL: Mapping[ParameterType, tuple[object, ...]] = {
    ParameterType.BOOL: (False, True),
    ParameterType.INT: (2, 5),
    ParameterType.FLOAT: (0.75,),
    ParameterType.SCALAR: (0.75,),
}


@dataclass(frozen=True)
class Variant:
    """A pointwise op with its other arguments fixed, as a function of its tensors alone."""

    subject: Subject
    fixed: Arguments

    def __str__(self) -> str:
        settings = [
            f"{p.name}={self.fixed[p.name]!r}"
            for p in self.subject.entry.parameters
            if p.name in self.fixed and (not p.has_default or self.fixed[p.name] != p.default)
        ]
        return f"{self.subject.name}({', '.join(settings)})" if settings else self.subject.name

    @property
    def tensors(self) -> list[Parameter]:
        return self.subject.entry.tensors

    @property
    def domains(self) -> list[Domain]:
        return [self.subject.domains[tensor.name] for tensor in self.tensors]

    def bound(self, dtype: DTypeLike) -> float:
        declared = self.subject.entry.ulp
        return math.inf if declared is None else floats.bound_in(dtype, declared)

    def arguments(self, *columns: object) -> Arguments:
        return {**self.fixed, **{t.name: c for t, c in zip(self.tensors, columns, strict=True)}}

    def __call__(self, *columns: Array) -> Array:
        result: Array = self.subject(self.arguments(*columns))
        return result

    def dtypes(self, dtype: DTypeLike) -> list[DTypeLike]:
        """Of its tensors, where the op's dtype is this one."""
        sources = (self.subject.entry.tensor_dtypes[tensor.name] for tensor in self.tensors)
        return [
            s.name if isinstance(s, DType) else np.int64 if s is Open.ANY_INTEGER else dtype
            for s in sources
        ]

    def sample(self, dtype: DTypeLike, count: int, seed: int = 0) -> list[Array]:
        """The special values in every pairing, and `count` elements more."""
        dtypes, random = self.dtypes(dtype), np.random.default_rng(seed)
        drawn = sampling.sample_together(random, dtypes, count, self.domains)
        special = sampling.special_together(random, dtypes, self.domains)
        return [np.concatenate(pair) for pair in zip(special, drawn, strict=True)]

    def error_scale(self, *columns: Array) -> Array:
        if not self.subject.entry.error_scale:
            return np.zeros(columns[0].shape)
        return self.subject.error_scales(self.arguments(*columns))[0]

    def exact(self, *element: float) -> Exact | None:
        assert self.subject.reference
        arguments = self.arguments(*element)
        values = references.element_values(self.subject.reference, self.subject.entry, arguments)
        return values[0] if values else None

    def ulps_from_exact(self, columns: list[Array], *results: Array) -> list[Array]:
        """Of each of these results, or else of the op's. NaN marks where there is no reference."""
        elements = list(zip(*map(floats.as_list, columns), strict=True))
        exact = [self.exact(*element) for element in elements]
        either_sign = [*map(references.has_negative_zero, elements)]
        scales = self.error_scale(*columns).tolist()

        def errors(result: Array) -> Iterator[float]:
            form = floats.format_of(result.dtype)
            rows = zip(widen(result).tolist(), exact, scales, either_sign, strict=True)
            for actual, value, scale, unsigned in rows:
                if value is None:
                    yield math.nan
                elif unsigned:
                    yield floats.ulps(abs(actual), abs(value), form, scale)
                else:
                    yield floats.ulps(actual, value, form, scale)

        return [np.array([*errors(result)]) for result in results or [self(*columns)]]

    def in_float64(self, *columns: Array) -> Array:
        return self(*(widen(c) if floats.is_floating(c.dtype) else c for c in columns))

    def ulps_from_float64(self, *columns: Array) -> Array:
        wide, scale = self.in_float64(*columns), self.error_scale(*columns)
        return floats.ulps_from_wide(self(*columns), wide, scale)


def is_measurable(subject: Subject) -> bool:
    """Whether it is a pointwise function to one float, and names its reference."""
    entry = subject.entry
    return (
        subject.is_elementwise
        and entry.reference is not None
        and [(r.dtype, r.mutates) for r in entry.results] == [(Open.FIRST_VARIABLE, None)]
        and bool(float_dtypes(subject))
    )


def float_dtypes(subject: Subject) -> list[str]:
    return [d.name for d in subject.entry.variables[0].dtypes if floats.is_floating(d.name)]


def variants(subject: Subject) -> list[Variant]:
    """One for each accepted setting of its other arguments: their `samples:`, or their default."""

    def settings(parameter: Parameter) -> tuple[object, ...]:
        domain = subject.domains[parameter.name]
        ends = [end for interval in domain.intervals for end in (interval.low, interval.high)]
        usual = (parameter.default,) if parameter.has_default else _USUAL.get(parameter.type, ())
        return tuple(dict.fromkeys((*domain.literals, *ends, *(usual * domain.anything))))

    others = [p for p in subject.entry.parameters if p not in subject.entry.tensors]
    found = []
    for values in itertools.product(*map(settings, others)):
        variant = Variant(subject, {p.name: v for p, v in zip(others, values, strict=True)})
        with suppress(ValueError):
            variant(*(np.ones(0, dtype) for dtype in variant.dtypes(float_dtypes(subject)[-1])))
            found.append(variant)
    return found
