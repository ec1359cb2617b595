"""Turns a call into a custom call of the one handler that serves every op.

Its operands are the arrays. Its outputs are the results that are present, and then the length of
each that shrinks. The attribute `op` names the op. `arguments` is a list of 64-bit words: whether
the default float is float64, whether scatters are deterministic, and then for each parameter the
tag, integer and real of an opsmith_argument, followed by the words of a list or a string.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from opsmith import _core
from opsmith.jax.site import Site
from opsmith.rules.description import Parameter
from opsmith.rules.values import overflows

TARGET = "opsmith_call"
# As in opsmith_tag.
_NONE, _BOOL, _INT, _FLOAT, _INTS, _STRING, _TENSOR = range(7)

for _platform, _handler in _core.xla_handlers().items():
    jax.ffi.register_ffi_target(TARGET, _handler, _platform)


def custom_call(context: Any, operands: Sequence[Any], site: Site, on_cuda: bool) -> Any:
    overload = site.overload
    # It is the same in every process, so that JAX's cache of compiled programs stays right.
    key = f"{overload.library._name}.{overload.op.__qualname__}.{overload.library._digest[:16]}"
    _core.add_xla_target(key, overload.op, on_cuda)
    words: list[int] = [site.default_float == "float64", on_cuda and site.deterministic]
    for index, (parameter, value) in enumerate(zip(overload.parameters, site.values, strict=True)):
        words += [_TENSOR, 0, 0] if index in site.arrays else _words(site, parameter, value)
    mutated = ((overload.results[result].mutates, k) for k, result in enumerate(site.present))
    aliases = {site.arrays.index(index): k for index, k in mutated if index is not None}
    lower = jax.ffi.ffi_lowering(TARGET, operand_output_aliases=aliases)
    return lower(context, *operands, op=key, arguments=np.array(words, np.int64))


def _words(site: Site, parameter: Parameter, value: Any) -> list[Any]:
    if any(map(jax.export.is_symbolic_dim, value if isinstance(value, tuple) else (value,))):
        subject = f"{site.overload.name}(): argument '{parameter.name}'"
        raise TypeError(f"{subject} is compiled into the program, so it cannot be symbolic")
    if value is None:
        return [_NONE, 0, 0]
    if parameter.type == "dtype":
        return [_INT, _core.DTYPES.index(value), 0]
    if isinstance(value, str):
        encoded = value.encode()
        value = np.frombuffer(encoded + bytes(8 - len(encoded) % 8), np.int64)
        return [_STRING, len(value), 0, *value]
    if isinstance(value, tuple):
        return [_INTS, len(value), 0, *value]
    (bits,) = struct.unpack("q", struct.pack("d", value))
    if isinstance(value, float) or overflows(value):
        return [_FLOAT, 0, bits]
    return [_BOOL if isinstance(value, bool) else _INT, value, bits]
