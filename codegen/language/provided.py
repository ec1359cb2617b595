"""The functions that the generator itself provides to bodies."""

from __future__ import annotations

from collections.abc import Callable

from ..dtypes import BODY_DTYPES, BOOL, FLOAT32, FLOAT64, INT64, SIGNED, DType, Kind
from ..ir import primitives
from ..ir.nodes import Update, Value
from ..ir.primitives import Primitive, every_primitive
from .arithmetic import Arithmetic, kind_of, natural_type, number
from .modules import MATH_CONSTANTS, Provided
from .reductions import REDUCTIONS
from .sequences import length_of
from .syntax import Misuse
from .values import Number, Weak, describe


def _calling(primitive: Primitive) -> Callable[..., object]:
    """A function whose parameters are the primitive's, so that a wrong call can be told so."""

    def unary(arithmetic: Arithmetic, x: object) -> Number:
        if not primitive.accepts(Kind.INTEGER):
            return arithmetic.builder.apply(primitive, arithmetic.as_float(x))
        return arithmetic.apply(primitive, primitive.name, x)

    def binary(arithmetic: Arithmetic, a: object, b: object) -> Number:
        return arithmetic.apply(primitive, primitive.name, a, b)

    def ternary(arithmetic: Arithmetic, a: object, b: object, c: object) -> Number:
        return arithmetic.apply(primitive, primitive.name, a, b, c)

    return (unary, binary, ternary)[primitive.arity - 1]


def _polynomial(arithmetic: Arithmetic, x: object, coefficients: object) -> Number:
    if not isinstance(coefficients, tuple) or not coefficients:
        raise Misuse(f"expected a tuple of coefficients, but found {describe(coefficients)}")
    point = arithmetic.as_float(x)
    total = number(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = arithmetic.apply(primitives.FMA, "fma", total, point, coefficient)
    return total


def _dtype(arithmetic: Arithmetic, value: object) -> DType:
    if value == Provided("float"):
        return arithmetic.float_type
    if value == Provided("int"):
        return INT64
    if not isinstance(value, DType):
        raise Misuse(f"expected a dtype, but found {describe(value)}")
    return value


def cast(arithmetic: Arithmetic, x: object, dtype: object) -> Value:
    return arithmetic.cast(number(x), _dtype(arithmetic, dtype))


def _float(arithmetic: Arithmetic, x: object) -> Value:
    return cast(arithmetic, x, arithmetic.float_type)


def _int(arithmetic: Arithmetic, x: object) -> Value:
    return cast(arithmetic, x, INT64)


def whole_number(arithmetic: Arithmetic, rounding: str, x: object) -> Value:
    """`math.floor` and its kin, which give an int, and see a weak number at its full precision."""
    value = number(x)
    if kind_of(value) is Kind.FLOAT:
        value = number(FUNCTIONS[rounding](arithmetic, arithmetic.cast(value, natural_type(value))))
    return arithmetic.cast(value, INT64)


def _dtype_of(arithmetic: Arithmetic, x: object) -> DType:
    value = number(x)
    return BOOL if kind_of(value) is Kind.BOOL else arithmetic.common_type(value) or INT64


def _bitcast(arithmetic: Arithmetic, x: object, dtype: object) -> Value:
    target, value = _dtype(arithmetic, dtype), number(x)
    source = _dtype_of(arithmetic, value)
    if isinstance(value, int | Weak) and source is INT64:
        source = SIGNED[target.size]
    if source.size != target.size or BOOL in (source, target) or target.is_narrow:
        raise Misuse(f"cannot bitcast {source} to {target}; expected compute types of one width")
    return arithmetic.builder.apply(primitives.BITCAST, arithmetic.cast(value, source), type=target)


def _to_bits(arithmetic: Arithmetic, x: object) -> Value:
    value = arithmetic.as_float(x)
    return _bitcast(arithmetic, value, SIGNED[value.type.size])


def _from_bits(arithmetic: Arithmetic, bits: object) -> Value:
    value = arithmetic.integer(bits, "the argument of from_bits")
    size = (arithmetic.common_type(value) or arithmetic.float_type).size
    return _bitcast(arithmetic, value, FLOAT64 if size == FLOAT64.size else FLOAT32)


def _by_dtype(arithmetic: Arithmetic, *, float32: object, float64: object) -> object:
    return float32 if arithmetic.float_type is FLOAT32 else float64


FUNCTIONS: dict[str, Callable[..., object]] = {
    **{p.name: _calling(p) for p in every_primitive() if p.is_function},
    "polynomial": _polynomial,
    "cast": cast,
    "float": _float,
    "int": _int,
    "bitcast": _bitcast,
    "to_bits": _to_bits,
    "from_bits": _from_bits,
    "dtype_of": _dtype_of,
    "by_dtype": _by_dtype,
    "len": length_of,
}
# They fold a library function over their arguments.
EXTREMES = {"max": "maximum", "min": "minimum"}
UPDATES = {"atomic_add": Update.ADD, "atomic_max": Update.MAX, "atomic_min": Update.MIN}

NAMES: dict[str, object] = {
    **{name: Provided(name) for name in (*FUNCTIONS, *UPDATES, *REDUCTIONS, "row_length", "range")},
    **{name: MATH_CONSTANTS[name] for name in ("inf", "nan", "pi")},
    **BODY_DTYPES,
}
