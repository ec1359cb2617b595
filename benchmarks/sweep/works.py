"""The ops that the sweep times, and how the arguments of each are drawn."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from ..cases import MB, Case, Random, unmergeable_dims
from ..function_cases import ARITHMETIC, ELEMENTARY, SPECIAL, Arguments, Sampler
from ..kind_cases import corners
from .draws import Dealer, Draw, Operand, Values, shape_text
from .layouts import BROADCAST, Layout

FLOATS = ("float16", "bfloat16", "float32", "float64")
INTEGERS = ("uint8", "int8", "int16", "int32", "int64")
NUMBERS, ALL = (*INTEGERS, *FLOATS), ("bool", *INTEGERS, *FLOATS)
_LARGEST = 1e8
# Of a case's operands. Each library has a copy, and the peers make temporaries.
_MOST_BYTES = 800 * MB

# By the first operand's dtype, narrower ones that every library promotes to it.
_NARROWER = {
    "float32": ("float16", "bfloat16", "int16", "uint8"),
    "float64": ("float32", "int32", "int64"),
    "int32": ("int8", "uint8"),
    "int64": ("int32", "int16"),
}
_EXACT = ("where", "to", "permute_copy", "ones_like", "gather", "index_select", "one_hot")
_NORMAL: Values = Random.standard_normal
# An op's name and arguments, and the choices that led to them.
Drawn = tuple[Draw, str, tuple[object, ...]]
Work = Callable[[Dealer, float], Drawn]


@dataclass(frozen=True)
class Trial:
    """A case, and the choices by which its cells are grouped."""

    case: Case
    kind: str
    dtype: str
    layout: Layout
    elements: int


def _uniform(low: float, high: float) -> Values:
    return lambda random, count: random.uniform(low, high, count)


def _below(end: int, start: int = 0) -> Values:
    return lambda random, count: random.integers(start, end, count)


def _any_values(dtype: str) -> Values:
    return _NORMAL if dtype in FLOATS else _below(2 if dtype == "bool" else 100)


def _function(table: Mapping[str, list[Arguments]], dealer: Dealer, elements: float) -> Drawn:
    op = dealer.deal(list(table))
    given = table[op][0]
    several = sum(not isinstance(item, int | float) for item in given) > 1
    # The peers have few special functions for the half types.
    draw = Draw(dealer, elements, FLOATS[2:] if table is SPECIAL else FLOATS, broadcasts=several)
    arguments: list[object] = []
    for item in given:
        if isinstance(item, int | float):
            arguments.append(item)
        elif any(isinstance(earlier, Operand) for earlier in arguments):
            arguments.append(draw.other(Sampler(item)))
        else:
            arguments.append(draw.first(Sampler(item)))
    return draw, op, tuple(arguments)


def _binary(names: str, dtypes: tuple[str, ...], dealer: Dealer, elements: float) -> Drawn:
    op, draw = dealer.deal(names.split()), Draw(dealer, elements, dtypes, broadcasts=True)
    values = _below(2) if draw.dtype == "bool" else _uniform(1, 100)
    return draw, op, (draw.first(values), draw.other(values))


def _mixed(dealer: Dealer, elements: float) -> Drawn:
    op = dealer.deal(("add", "mul", "maximum", "lt"))
    draw = Draw(dealer, elements, tuple(_NARROWER), broadcasts=True)
    narrower, values = dealer.deal(_NARROWER[draw.dtype]), _uniform(1, 100)
    draw.details.append(f"with {narrower}")
    return draw, op, (draw.first(values), draw.other(values, narrower))


def _outer(dealer: Dealer, elements: float) -> Drawn:
    op = dealer.deal(("add", "mul", "lt"))
    draw = Draw(dealer, elements, NUMBERS, ranks=(2,), strided=False)
    draw.layout, (rows, columns), values = BROADCAST, draw.shape, _uniform(1, 10)
    draw.details.append("a column by a row")
    return draw, op, (draw.dense(values, (rows, 1)), draw.dense(values, (1, columns)))


def _by_number(dealer: Dealer, elements: float) -> Drawn:
    op, draw = dealer.deal(("add", "mul", "pow", "floor_divide")), Draw(dealer, elements, NUMBERS)
    draw.details.append("by 3")
    return draw, op, (draw.first(_uniform(1, 100)), 3)


def _where(dealer: Dealer, elements: float) -> Drawn:
    draw = Draw(dealer, elements, ALL, broadcasts=True)
    values = _any_values(draw.dtype)
    return draw, "where", (draw.other(_below(2), "bool"), draw.first(values), draw.other(values))


def _cast(dealer: Dealer, elements: float) -> Drawn:
    dtypes = (*ALL, "float8_e4m3fn", "float8_e5m2")
    draw = Draw(dealer, elements, dtypes)
    target = dealer.deal([dtype for dtype in dtypes if dtype != draw.dtype])
    draw.details.append(f"to {target}")
    return draw, "to", (draw.first(_below(2 if draw.dtype == "bool" else 100)), target)


def _permute(dealer: Dealer, elements: float) -> Drawn:
    draw = Draw(dealer, elements, ALL, ranks=(2, 3, 4))
    dims = unmergeable_dims(dealer.random, len(draw.shape))
    draw.details.append(f"by {''.join(map(str, dims))}")
    return draw, "permute_copy", (draw.first(_any_values(draw.dtype)), dims)


def _ones_like(dealer: Dealer, elements: float) -> Drawn:
    draw = Draw(dealer, elements, ALL, strided=False)
    return draw, "ones_like", (draw.first(_below(2)),)


_ROW_DTYPES = {
    **dict.fromkeys(("sum", "amax", "amin"), ALL),
    **dict.fromkeys(("argmax", "argmin"), NUMBERS),
    **dict.fromkeys(("any", "all"), ("bool",)),
}
_OVER_ONE_DIM = ("argmax", "argmin", "prod", "vector_norm", "softmax", "log_softmax")


def _along(names: str, dealer: Dealer, elements: float) -> Drawn:
    op = dealer.deal(names.split())
    draw = Draw(dealer, elements, _ROW_DTYPES.get(op, FLOATS))
    values: Values = {
        # No row is settled before its end.
        "any": _below(1),
        "all": _below(2, start=1),
        "prod": _uniform(0.9999, 1.0001),
    }.get(op, _any_values(draw.dtype))
    dims = draw.dim() if op in _OVER_ONE_DIM else draw.dims()
    return draw, op, (draw.first(values), *([2] if op == "vector_norm" else []), dims)


def _norm(op: str, dealer: Dealer, elements: float) -> Drawn:
    draw = Draw(dealer, elements, FLOATS, ranks=(2, 3, 4))
    weight = draw.dense(_NORMAL, draw.shape[-1:])
    last = weight if op == "layer_norm" else 1e-6
    return draw, op, (draw.first(_NORMAL), draw.shape[-1:], weight, last)


def _by_index(op: str, dealer: Dealer, elements: float) -> Drawn:
    draw = Draw(dealer, elements, NUMBERS if op == "scatter_add" else ALL)
    dim = draw.dim()
    # Sums of small whole numbers are exact in every dtype and in any order.
    values, size = _below(3) if op == "scatter_add" else _any_values(draw.dtype), draw.shape[dim]
    index = draw.dense(_below(size), (size,) if op == "index_select" else draw.shape, "int64")
    source = [draw.other(values)] if op == "scatter_add" else []
    return draw, op, (draw.first(values), dim, index, *source)


def _one_hot(dealer: Dealer, elements: float) -> Drawn:
    draw = Draw(dealer, elements, ALL, ranks=(2,), strided=False)
    labels = draw.dense(_below(draw.shape[1]), draw.shape[:1], "int64")
    return draw, "one_hot", (labels, draw.shape[1])


def _cross_entropy(dealer: Dealer, elements: float) -> Drawn:
    draw = Draw(dealer, elements, FLOATS, ranks=(2,))
    targets = draw.dense(_below(draw.shape[1]), draw.shape[:1], "int64")
    return draw, "cross_entropy", (draw.first(_NORMAL), targets)


def _rotary_embedding(dealer: Dealer, elements: float) -> Drawn:
    draw = Draw(dealer, elements, FLOATS, ranks=(3,))
    tokens, heads, half = *draw.shape[:2], math.ceil(draw.shape[2] / 2)
    draw.shape, style = (tokens, heads, 2 * half), dealer.deal(("halves", "pairs"))
    draw.details.append(style)
    turn = draw.dense(_NORMAL, (tokens, 1, half))
    return draw, "rotary_embedding", (draw.first(_NORMAL), turn, turn, style)


def _nms(dealer: Dealer, elements: float) -> Drawn:
    """Its elements are pairs of boxes."""
    draw = Draw(dealer, elements, FLOATS[2:], ranks=(2,), strided=False)
    count = round(math.sqrt(elements))
    draw.shape = (count, count)
    boxes = draw.dense(lambda random, _: corners(random, count, 800).ravel(), (count, 4))
    return draw, "nms", (boxes, draw.dense(_NORMAL, (count,)), 0.5)


def _user(op: str, *given: Values | float, dtypes: tuple[str, ...] = FLOATS) -> Work:
    def work(dealer: Dealer, elements: float) -> Drawn:
        first, *rest = given
        assert callable(first)
        # Numba's loops are written for two dims.
        ranks = (
            (2,) if op in ("adam_step", "cosine_similarity", "softmax_entropy") else (1, 2, 3, 4)
        )
        draw = Draw(dealer, elements, dtypes, ranks, broadcasts=op in ("snake", "call_price"))
        others = (draw.other(item) if callable(item) else item for item in rest)
        return draw, op, (draw.first(first), *others)

    return work


def _laplacian(dealer: Dealer, elements: float) -> Drawn:
    draw = Draw(dealer, elements, FLOATS, ranks=(2,))
    return draw, "laplacian", (draw.first(_NORMAL, tuple(size + 2 for size in draw.shape)),)


def _interpolate(dealer: Dealer, elements: float) -> Drawn:
    draw = Draw(dealer, elements, FLOATS, ranks=(2,))
    return draw, "interpolate", (draw.first(_uniform(0, 254)), draw.dense(_NORMAL, (256,)))


def _times(count: int, *works: Work) -> tuple[Work, ...]:
    return works * count


_ANGLES, _PRICES = _uniform(-1, 1), _uniform(80, 120)
# By kind, those that a round draws.
WORKS: Mapping[str, tuple[Work, ...]] = {
    "factory": (_ones_like,),
    "pointwise": (
        *_times(3, partial(_function, ARITHMETIC), partial(_function, ELEMENTARY)),
        *_times(2, partial(_function, SPECIAL), _permute, _mixed),
        *_times(2, partial(_binary, "add sub mul maximum lt eq", NUMBERS)),
        partial(_binary, "floor_divide remainder", INTEGERS),
        partial(_binary, "bitwise_and bitwise_xor", ("bool", *INTEGERS)),
        _outer,
        _by_number,
        _where,
        _cast,
    ),
    "rowwise": (
        *_times(5, partial(_along, "sum mean amax amin argmax argmin any all prod")),
        *_times(2, partial(_along, "var std vector_norm logsumexp")),
        *_times(2, partial(_along, "softmax log_softmax")),
        partial(_norm, "layer_norm"),
        partial(_norm, "rms_norm"),
    ),
    "indexed": (
        *(partial(_by_index, op) for op in ("gather", "index_select", "scatter_add")),
        _one_hot,
    ),
    "composed": (_cross_entropy, _rotary_embedding),
    "hand-written": (_nms,),
    "a user's": (
        _user("snake", _NORMAL, _uniform(0.5, 2)),
        _user("soft_cap", _uniform(-100, 100), 30.0),
        _user("haversine", _ANGLES, _ANGLES, _ANGLES, _ANGLES),
        _user("call_price", _PRICES, _PRICES, _uniform(0.5, 5), 0.03, 0.3),
        _user("adam_step", _NORMAL, _NORMAL, _NORMAL, _uniform(0.1, 1), 1e-3),
        _user("hash_bucket", _below(2**31), 1009, dtypes=("int32", "int64")),
        _user("cosine_similarity", _NORMAL, _NORMAL),
        _user("softmax_entropy", _NORMAL),
        _laplacian,
        _interpolate,
    ),
}


def trials(random: Random, rounds: int) -> Iterator[tuple[int, Trial]]:
    """With their rounds' numbers. A round has each work once, and sizes spread evenly in log."""
    dealer = Dealer(random)
    works = [(kind, work) for kind, listed in WORKS.items() for work in listed]
    # Latin squares: every round covers all sizes, and every work goes through them in turn.
    places = random.permutation(len(works))
    for number in range(rounds):
        for (kind, work), place in zip(works, places, strict=True):
            share = ((place + random.random()) / len(works) + number / rounds) % 1
            yield number, _trial(kind, work, dealer, _LARGEST**share)


def _trial(kind: str, work: Work, dealer: Dealer, elements: float) -> Trial:
    draw, op, arguments = work(dealer, elements)
    given = sum(item.bytes for item in arguments if isinstance(item, Operand))
    if given > _MOST_BYTES:
        return _trial(kind, work, dealer, elements * _MOST_BYTES / given)
    label = ", ".join((op, shape_text(draw.shape), draw.dtype, draw.layout.name, *draw.details))
    keywords = {"dtype": draw.dtype} if op == "one_hot" else {}
    case = Case(label, op, arguments, 0 if kind == "factory" else given, keywords, op not in _EXACT)
    return Trial(case, kind, draw.dtype, draw.layout, math.prod(draw.shape))
