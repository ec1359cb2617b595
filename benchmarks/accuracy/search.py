"""Looks for an op's worst error in each dtype."""

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

import opsmith
from opsmith import ops
from opsmith.codegen.ir.nodes import Apply, Const, Table, walk
from opsmith.codegen.verification import floats, sampling
from opsmith.codegen.verification.floats import Array
from opsmith.codegen.verification.pointwise import Variant, float_dtypes

# With its float64 copy and both results, a block stays in the second-level cache.
_BLOCK = 1 << 14
_EVERY_FLOAT32 = 1 << 32
# What stands in for a sweep, at stride 1, where there are too many inputs to take them all.
_MOST_NARROW_BLOCKS = 128
_NARROW_BLOCK = 1 << 17
_LEADS = 8


@dataclass(frozen=True)
class Effort:
    # Every this many float32 values are taken.
    stride: int
    # How many float64 values are held to the reference.
    samples: int
    seed: int = 0

    @property
    def narrow_samples(self) -> int:
        return max(_MOST_NARROW_BLOCKS // self.stride, 1) * _NARROW_BLOCK

    def covers(self, other: "Effort") -> bool:
        return self.stride <= other.stride and self.samples >= other.samples


@dataclass(frozen=True, order=True)
class Worst:
    ulp: float
    # One value for each tensor.
    at: tuple[float, ...]


def worst_of(columns: Sequence[Array], errors: Array) -> Worst:
    """NaN among the errors marks an input that has no reference value."""
    place = int(np.argmax(np.nan_to_num(errors, nan=-1.0, posinf=np.inf)))
    at = tuple(floats.as_list(column[place : place + 1])[0] for column in columns)
    return Worst(float(errors[place]), at)


def is_swept(variant: Variant) -> bool:
    """Whether it has one argument, which may be any value."""
    return [domain.anything for domain in variant.domains] == [True]


def columns_at(variant: Variant, dtype: str, at: Sequence[float]) -> list[Array]:
    return [sampling.converted([x], t) for x, t in zip(at, variant.dtypes(dtype), strict=True)]


def search(
    variant: Variant, effort: Effort, known: Mapping[str, Worst]
) -> tuple[dict[str, Worst], float]:
    """By dtype, and the share of the float64 samples for which the reference had a value."""
    dtypes, found, share = float_dtypes(variant.subject), {}, 1.0
    for dtype in dtypes:
        again = [columns_at(variant, dtype, known[dtype].at)] if dtype in known else []
        if dtype == "float64" or "float64" not in dtypes:
            found[dtype], share = _against_reference(variant, dtype, effort, again)
            continue
        blocks = [*again, *_narrow_inputs(variant, dtype, effort)]
        found[dtype] = max(worst_of(c, variant.ulps_from_float64(*c)) for c in blocks)
        if dtype == "float32" and is_swept(variant):
            found[dtype] = _sweep_float32(variant, effort.stride, found[dtype])
    return found, share


def _narrow_inputs(variant: Variant, dtype: str, effort: Effort) -> Iterator[list[Array]]:
    if not is_swept(variant):
        for number in range(effort.narrow_samples // _NARROW_BLOCK):
            yield variant.sample(dtype, _NARROW_BLOCK, effort.seed + number)
    elif dtype == "float32":
        yield variant.sample(dtype, _NARROW_BLOCK, effort.seed)
    else:
        yield [sampling.every_value(dtype)]


@cache
def _comparison() -> opsmith.Library:
    return opsmith.load(Path(__file__).with_name("comparison.yaml"))


def _sweep_float32(variant: Variant, stride: int, worst: Worst) -> Worst:
    """A compiled comparison finds the few blocks that hold a new worst error."""
    worst_error, has_scale = _comparison().worst_error, variant.subject.entry.error_scale
    bits = sampling.from_bits(np.arange(_BLOCK) * stride, np.uint32)
    x, step = bits.view(np.float32), np.uint32(_BLOCK * stride % _EVERY_FLOAT32)
    wide_x, actual, wide = np.empty(_BLOCK), np.empty_like(x), np.empty(_BLOCK)
    narrow_arguments, wide_arguments = variant.arguments(x), variant.arguments(wide_x)
    for _ in range(math.ceil(_EVERY_FLOAT32 / (_BLOCK * stride))):
        ops.to(x, np.float64, out=wide_x)
        variant.subject(narrow_arguments, out=actual)
        variant.subject(wide_arguments, out=wide)
        if worst_error(actual, wide) > worst.ulp and (
            not has_scale or worst_error(actual, wide, variant.error_scale(wide_x)) > worst.ulp
        ):
            worst = max(worst, worst_of([x], variant.ulps_from_float64(x)))
        bits += step
    return worst


def _against_reference(
    variant: Variant, dtype: str, effort: Effort, again: list[list[Array]]
) -> tuple[Worst, float]:
    """Three quarters of the samples are spread out, and the rest lie around the worst of those."""
    close = effort.samples // 4
    spread = variant.sample(dtype, effort.samples - close, effort.seed)
    columns = [np.concatenate(parts) for parts in zip(spread, *again, strict=True)]
    (errors,) = variant.ulps_from_exact(columns)
    random = np.random.default_rng(effort.seed)
    leads = random.choice(np.argsort(np.nan_to_num(errors, nan=-1.0))[-_LEADS:], close + 1)

    def nudged(column: Array) -> Array:
        factors = 1 + random.uniform(-1, 1, len(leads)) * 2 ** random.uniform(-12, -3, len(leads))
        with np.errstate(all="ignore"):
            return sampling.converted(floats.widen(column) * factors, column.dtype)

    around = [
        nudged(column[leads]) if domain.anything else column[leads]
        for column, domain in zip(columns, variant.domains, strict=True)
    ]
    both = [np.concatenate(pair) for pair in zip(columns, around, strict=True)]
    worst = worst_of(both, np.append(errors, variant.ulps_from_exact(around)))
    return worst, float(np.mean(~np.isnan(errors)))


def fingerprint(variant: Variant) -> str:
    """Changes with the op's typed body, its measure, and the results of its built code."""
    entry, digest = variant.subject.entry, hashlib.sha256()
    scale = entry.error_scale.value if entry.error_scale else ""
    digest.update(repr((entry.reference, scale, [*map(str, variant.domains)])).encode())
    for kernel in variant.subject.op.kernels:
        for step in (s for s in walk(kernel.function.body) if isinstance(s, Apply)):
            constants = [operand for operand in step.operands if isinstance(operand, Const)]
            table = step.detail if isinstance(step.detail, Table) else None
            digest.update(repr((step.primitive, constants, table)).encode())
    for dtype in float_dtypes(variant.subject):
        columns = variant.sample(dtype, _BLOCK)
        digest.update(floats.bits_of(variant(*columns)).tobytes())
        digest.update(floats.bits_of(variant.error_scale(*columns)).tobytes())
    return digest.hexdigest()[:16]
