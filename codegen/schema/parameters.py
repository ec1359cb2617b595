"""The part of the signature grammar that an op can be built from, with defaults decoded."""

from __future__ import annotations

import enum
import keyword
import math
import re
from dataclasses import dataclass

from ..diagnostics import Mistakes, Text, listing, unknown
from ..dtypes import INT64, SCHEMA_DTYPES, DType
from .signature import Argument, Signature

# abi.h has room for twice the last three.
MAX_DIMS = 64
MAX_PARAMETERS = 32
MAX_OPERANDS = 16
MAX_RESULTS = 8

_RESERVED = {"out": "every op takes out=", "like": "factories take like="}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "a": "\a", "b": "\b", "f": "\f", "v": "\v"}


class ParameterType(enum.Enum):
    """Named as in opsmith_parameter_type. The value says what a default must look like."""

    TENSOR = "None, on a 'Tensor?'"
    BOOL = "True or False"
    INT = "an integer"
    FLOAT = "a float"
    SCALAR = "a number"
    INTS = f"a list of at most {MAX_DIMS} integers, such as [0, 1]"
    STRING = "a quoted string"
    DTYPE = "a dtype, such as float32 or long"
    DEVICE = "a device, such as cpu"


_TYPES = {
    "Tensor": ParameterType.TENSOR,
    "bool": ParameterType.BOOL,
    "SymBool": ParameterType.BOOL,
    "int": ParameterType.INT,
    "SymInt": ParameterType.INT,
    "float": ParameterType.FLOAT,
    "Scalar": ParameterType.SCALAR,
    "int[]": ParameterType.INTS,
    "SymInt[]": ParameterType.INTS,
    "str": ParameterType.STRING,
    "ScalarType": ParameterType.DTYPE,
    "Device": ParameterType.DEVICE,
}

Default = bool | int | float | str | tuple[int, ...] | DType | None


@dataclass(frozen=True)
class Parameter:
    index: int
    name: str
    type: ParameterType
    # The N of `int[N]`, else 0.
    length: int
    # The alias annotation, such as `a!`, of a tensor that the op writes to.
    mutated: str | None
    optional: bool
    keyword_only: bool
    has_default: bool
    default: Default
    text: Text


def read_parameters(signature: Signature, mistakes: Mistakes) -> tuple[Parameter, ...]:
    """Notes the mistakes that leave each argument's name and type known, and raises the rest."""
    with mistakes.noting():
        _check_name(signature)
    defaulted = False
    for argument in signature.arguments:
        if defaulted and not argument.default and not argument.keyword_only:
            message = (
                f"'{argument.name.value}' needs a default, since an argument before it has one"
            )
            mistakes.add(argument.name.error(message))
        defaulted |= argument.default is not None

    grave, parameters = Mistakes(), []
    if len(signature.arguments) > MAX_PARAMETERS:
        grave.add(signature.text.error(f"an op can have at most {MAX_PARAMETERS} arguments"))
    for index, argument in enumerate(signature.arguments):
        with grave.noting():
            parameters.append(_parameter(index, argument, mistakes))
    with grave.noting():
        _check_returns(signature)
    names = [a.name for a in signature.arguments] + [r.name for r in signature.returns if r.name]
    for position, name in enumerate(names):
        if name in names[:position]:
            grave.add(name.error(f"the name '{name.value}' is used twice in this signature"))
    grave.raise_all()
    return tuple(parameters)


def check_op_name(name: str, written: Text) -> None:
    if name.startswith("_") or keyword.iskeyword(name):
        raise written.error(
            f"'{name}' cannot name an op: it is a Python keyword, or starts with '_'"
        )


def _check_name(signature: Signature) -> None:
    if signature.namespace:
        raise signature.text.error(
            f"remove '{signature.namespace}::'; an op's namespace is its library's name"
        )
    for name in (signature.name, signature.overload or ""):
        check_op_name(name, signature.text)
    if signature.overload == "default":
        raise signature.text.error("'default' is the name of the overload that has none")


def _check_returns(signature: Signature) -> None:
    mutated = [str(a.type) for a in signature.arguments if "!" in (a.type.alias or "")]
    returned = [str(result.type) for result in signature.returns]
    for position, result in enumerate(signature.returns):
        spelled = returned[position]
        if spelled != "Tensor" and (mutated.count(spelled) != 1 or spelled in returned[:position]):
            raise result.type.text.error(
                f"an op cannot return '{spelled}'; expected 'Tensor', which is a new array, "
                "or the type of one argument that it mutates"
            )
    if not 1 <= len(mutated) + returned.count("Tensor") <= MAX_RESULTS:
        raise signature.text.error(f"an op must return or mutate from 1 to {MAX_RESULTS} tensors")


def _parameter(index: int, argument: Argument, mistakes: Mistakes) -> Parameter:
    name, declared = argument.name.value, argument.type
    if name in _RESERVED:
        raise argument.name.error(f"remove or rename '{name}': {_RESERVED[name]} already")
    if keyword.iskeyword(name) or name == "__debug__":
        raise argument.name.error(f"'{name}' is a Python keyword, so no caller could name it")
    mutated = declared.alias if "!" in (declared.alias or "") else None
    if mutated and (declared.base != "Tensor" or declared.suffixes):
        raise declared.text.error(
            f"an op cannot mutate a '{declared}'; expected 'Tensor({mutated})'"
        )
    suffixes = "".join(declared.suffixes).removesuffix("?")
    kind = _TYPES.get(declared.base + re.sub(r"\d", "", suffixes))
    if kind is None:
        raise declared.text.error(
            f"an argument cannot have type '{declared}'; expected {listing(_TYPES)}"
        )
    length = int(suffixes.strip("[]") or 0)
    if length > MAX_DIMS:
        raise declared.text.error(f"a list can have at most {MAX_DIMS} items")
    default: Default = None
    with mistakes.noting():
        if argument.default and argument.default.value != "None":
            default = _default(argument.default, name, kind, length)
        elif argument.default and not declared.optional:
            message = f"only an optional can be None; write '{declared}? {name}'"
            raise argument.default.error(message)
    return Parameter(
        index=index,
        name=name,
        type=kind,
        length=length,
        mutated=mutated,
        optional=declared.optional,
        keyword_only=argument.keyword_only,
        has_default=argument.default is not None,
        default=default,
        text=argument.name,
    )


def _default(text: Text, name: str, kind: ParameterType, length: int) -> Default:
    if kind is ParameterType.DTYPE:
        return read_dtype(text)
    try:
        return _decode(text.value, kind, length)
    except ValueError:
        raise text.error(
            f"the default of '{name}' must be {kind.value}, but is {text.value}"
        ) from None


def _decode(word: str, kind: ParameterType, length: int) -> Default:
    quoted = word[0] in "'\""
    if not word.isascii() and kind is not ParameterType.STRING:
        raise ValueError(word)  # Python reads the digits of every script.
    match kind:
        case ParameterType.BOOL | ParameterType.SCALAR if word in ("True", "False"):
            return word == "True"
        case ParameterType.INT | ParameterType.SCALAR if re.fullmatch(r"[-+]?\d+", word):
            return _int64(word)
        case ParameterType.FLOAT | ParameterType.SCALAR:
            if math.isinf(float(word)) and "inf" not in word.lower():
                raise ValueError(word)
            return float(word)
        case ParameterType.INTS if word.startswith("["):
            items = word[1:-1].split(",") if word[1:-1].strip() else []
            if len(items) <= MAX_DIMS:
                return tuple(map(_int64, items))
        case ParameterType.INTS if length:
            return (_int64(word),) * length
        case ParameterType.STRING if quoted:
            return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), word[1:-1])
        case ParameterType.DEVICE if re.fullmatch(r"cpu|cuda(:\d+)?", word.strip("'\"")):
            return word.strip("'\"")
    raise ValueError(word)


def _int64(word: str) -> int:
    if int(word) not in INT64.values:
        raise ValueError(word)
    return int(word)


def read_dtype(text: Text, *also_allowed: str) -> DType:
    """Looks a dtype up by name. `also_allowed` are the other words that an error may suggest."""
    if dtype := SCHEMA_DTYPES.get(text.value):
        return dtype
    if text.value.startswith(("complex", "cfloat", "cdouble", "chalf")):
        raise text.error("complex dtypes are not supported")
    if short := re.fullmatch(r"(?i)(b(?=fp?16)|)fp?(16|32|64)", text.value):
        meant = f"{short[1].lower()}float{short[2]}"
        raise text.error(f"unknown dtype '{text.value}'; did you mean '{meant}'?")
    names = dict.fromkeys(dtype.name for dtype in SCHEMA_DTYPES.values())
    raise text.error(unknown("dtype", text.value, [*also_allowed, *names]))
