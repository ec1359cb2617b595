"""The cases for the rowwise and indexed built-in ops, and for the examples."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .cases import MB, Array, Case, Input, Random, integers
from .settings import Settings

DTYPES = ("float32", "bfloat16")
# The bytes of a case's main array, and the length of its rows.
SIZES = {"small": (8_000, 100), "cached": (1 * MB, 768), "large": (64 * MB, 4096)}

_HEADS, _HEAD_SIZE, _BLOCK_SIZE, _GROUP_SIZE = 4, 128, 16, 128


@dataclass(frozen=True)
class Size:
    name: str
    dtype: str
    rows: int
    columns: int

    @property
    def elements(self) -> int:
        return self.rows * self.columns

    def normal(self, *shape: int) -> Input:
        return Input(shape or (self.rows, self.columns), self.dtype, Random.standard_normal)

    def case(self, op: str, detail: str, *arguments: object) -> Case:
        inputs = [item for item in arguments if isinstance(item, Input)]
        words = (op, detail, "x".join(map(str, inputs[0].shape)), self.dtype, self.name)
        label = ", ".join(word for word in words if word)
        return Case(label, op, arguments, sum(item.bytes for item in inputs), rounds=True)


Work = Callable[[Size], Case]


def _along(op: str, dim: int, size: Size) -> Case:
    x = size.normal()
    if op == "prod":
        x = replace(x, draw=lambda random, count: np.exp(random.normal(0, 0.01, count)))
    if op in ("any", "all"):  # No row is settled before its end.
        x = Input((size.rows * np.dtype(size.dtype).itemsize, size.columns), bool, _flags(op))
        size = replace(size, dtype="bool")
    return size.case(op, f"dim {dim}", x, *([2] if op == "vector_norm" else []), dim)


def _flags(op: str) -> Callable[[Random, int], Array]:
    return lambda random, count: np.full(count, op == "all")


def _whole(op: str, size: Size) -> Case:
    return size.case(op, "every dim", size.normal(), None)


def _short_rows(op: str, length: int, size: Size) -> Case:
    return size.case(op, "short rows", size.normal(size.elements // length + 1, length), 1)


def _layer_norm(size: Size) -> Case:
    weight = size.normal(size.columns)
    return size.case("layer_norm", "", size.normal(), (size.columns,), weight, weight)


def _rms_norm(size: Size) -> Case:
    weight = size.normal(size.columns)
    return size.case("rms_norm", "", size.normal(), (size.columns,), weight, 1e-6)


def _by_index(op: str, dim: int, size: Size) -> Case:
    x = size.normal()
    index = integers((x.shape[dim],) if op == "index_select" else x.shape, np.int64, x.shape[dim])
    case = size.case(op, f"dim {dim}", x, dim, index, *([x] if op == "scatter_add" else []))
    return replace(case, rounds=op == "scatter_add")


_ROW_OPS = ("sum", "mean", "prod", "amax", "amin", "argmax", "argmin", "any", "all", "var", "std")
_ROW_OPS_TOO = ("vector_norm", "logsumexp", "softmax", "log_softmax")
ROWS: tuple[Work, ...] = (
    *(partial(_along, op, 1) for op in (*_ROW_OPS, *_ROW_OPS_TOO)),
    *(partial(_along, op, 0) for op in ("sum", "amax", "argmax", "var", "logsumexp", "softmax")),
    *(partial(_whole, op) for op in ("sum", "argmax", "std")),
    partial(_short_rows, "sum", 3),
    partial(_short_rows, "softmax", 10),
    _layer_norm,
    _rms_norm,
)
INDEXED: tuple[Work, ...] = tuple(
    partial(_by_index, op, dim)
    for op in ("gather", "index_select", "scatter_add")
    for dim in (1, 0)
)
# Those in plain_rows.yaml.
PLAIN_ROWS: tuple[Work, ...] = (
    *(partial(_along, op, 1) for op in ("softmax", "logsumexp", "var")),
    _layer_norm,
    _rms_norm,
)


def _heads(size: Size) -> Input:
    return size.normal(size.elements // (_HEADS * _HEAD_SIZE) + 1, _HEADS, _HEAD_SIZE)


def _rotary_embedding(style: str, size: Size) -> Case:
    x = _heads(size)
    turn = size.normal(x.shape[0], 1, _HEAD_SIZE // 2)
    return size.case("rotary_embedding", style, x, turn, turn, style)


def _fused_add_rms_norm(size: Size) -> Case:
    x, weight = size.normal(), size.normal(size.columns)
    return replace(size.case("fused_add_rms_norm", "", x, x, weight, 1e-6), mutated=(0, 1))


def _cross_entropy(size: Size) -> Case:
    def targets(random: Random, count: int) -> Array:
        return np.where(
            np.arange(count) % 16 == 15, -100, random.integers(size.columns, size=count)
        )

    return size.case("cross_entropy", "", size.normal(), Input((size.rows,), np.int64, targets))


def _dequantize_int4(size: Size) -> Case:
    groups = math.ceil(size.columns / _GROUP_SIZE)
    packed = integers((size.rows, groups * _GROUP_SIZE // 2), np.uint8, 256)
    return size.case("dequantize_int4", "", packed, size.normal(size.rows, groups))


def _write_kv_cache(size: Size) -> Case:
    key = _heads(replace(size, rows=size.rows // 2))
    blocks = key.shape[0] // _BLOCK_SIZE + 1

    def slots(random: Random, count: int) -> Array:
        places = random.permutation(blocks * _BLOCK_SIZE)[:count]
        return np.where(np.arange(count) % 16 == 15, -1, places)

    cache = size.normal(blocks, _BLOCK_SIZE, _HEADS, _HEAD_SIZE)
    arguments = (key, key, cache, cache, Input(key.shape[:1], np.int64, slots))
    return replace(size.case("write_kv_cache", "", *arguments), rounds=False, mutated=(2, 3))


def corners(random: Random, count: int, side: int) -> Array:
    starts = random.uniform(0, 0.7 * side, (count, 2))
    return np.hstack([starts, starts + random.uniform(0.1 * side, 0.3 * side, (count, 2))])


def _roi_align(size: Size) -> Case:
    channels, side = size.columns // 16 + 2, min(size.rows, 50)

    def rois(random: Random, count: int) -> Array:
        images = random.integers(2, size=(count // 5, 1))
        return np.hstack([images, corners(random, count // 5, side)]).ravel()

    # The peers hold all 16 samples of each result at once.
    boxes = Input((size.elements // (16 * 49 * channels) + 1, 5), size.dtype, rois)
    images = size.normal(2, channels, side, side)
    return size.case("roi_align", f"{boxes.shape[0]} boxes", images, boxes, (7, 7), 1.0, 2, True)


def _nms(size: Size) -> Case:
    size, count = replace(size, dtype="float32"), math.isqrt(size.elements)
    boxes = Input((count, 4), size.dtype, lambda random, _: corners(random, count, 800).ravel())
    return replace(size.case("nms", "", boxes, size.normal(count), 0.5), rounds=False)


EXAMPLES: tuple[Work, ...] = (
    lambda size: size.case("silu_and_mul", "", size.normal()),
    partial(_rotary_embedding, "halves"),
    partial(_rotary_embedding, "pairs"),
    _fused_add_rms_norm,
    _cross_entropy,
    lambda size: size.case("quantize_per_token", "", size.normal()),
    _dequantize_int4,
    _write_kv_cache,
    _roi_align,
    _nms,
)


def size_of(name: str, dtype: str, settings: Settings) -> Size:
    total, columns = SIZES[name]
    elements = settings.scaled(total / np.dtype(dtype).itemsize)
    return Size(name, dtype, max(elements // columns, 2), columns)


def at_every_size(works: Sequence[Work], settings: Settings) -> Iterator[Case]:
    """The dtypes take turns, since each case costs a compilation. The next seed swaps them."""
    for number, work in enumerate(works):
        for step, name in enumerate(SIZES):
            yield work(size_of(name, DTYPES[(settings.seed + number + step) % 2], settings))
