"""The inputs on which each built-in function is timed, and on which the peers' errors are taken.

Each argument mixes its intervals at random, element by element, so that no library can count on
one branch of the function.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from opsmith.codegen.language.samples import Domain, Interval, Spread
from opsmith.codegen.verification import sampling

from .cases import Array, Case, Input, Random

Arguments = tuple[Domain | float, ...]


def _mix(*intervals: Interval) -> Domain:
    return Domain(intervals=intervals, anything=False)


_uniform, _log = partial(Interval, Spread.UNIFORM), partial(Interval, Spread.LOG_UNIFORM)

_MIXED = _mix(_uniform(-10, 10), _uniform(-1, 1))
_WIDE = _mix(_uniform(-30, 30), _uniform(-4, 4))
_POSITIVE = _mix(_log(0.01, 100))
_RADII = _mix(_uniform(0.01, 30), _log(0.01, 10))
_UNIT = _mix(_uniform(-1, 1))
_CHANCES = _mix(_uniform(0, 1), _log(1e-6, 0.1))
_GAMMA = _mix(_uniform(-10, 10), _log(0.01, 100))
_DEGREES = _mix(Interval(Spread.WHOLE, 0, 20))


def _each(names: str, *arguments: Domain | float) -> dict[str, list[Arguments]]:
    return {name: [arguments] for name in names.split()}


def _chebyshev(prefix: str) -> str:
    return " ".join(f"{prefix}chebyshev_polynomial_{kind}" for kind in "tuvw")


# The pointwise ops of torch.special, each under one of its names.
SPECIAL: Mapping[str, list[Arguments]] = {
    **_each("lgamma digamma", _GAMMA),
    "polygamma": [(1, _GAMMA), (2, _GAMMA), (5, _GAMMA)],
    **_each("multigammaln", _mix(_log(1.1, 100)), 3),
    **_each("gammainc gammaincc", _mix(_log(0.1, 100)), _mix(_log(0.1, 100))),
    **_each("zeta", _mix(_uniform(1.1, 12)), _mix(_log(0.1, 100))),
    **_each("erf erfc ndtr", _mix(_uniform(-6, 6), _uniform(-1, 1))),
    **_each("erfcx", _mix(_uniform(-5, 5), _log(1, 100))),
    **_each("log_ndtr", _mix(_uniform(-30, 5), _uniform(-3, 3))),
    **_each("erfinv", _mix(_uniform(-1, 1), _uniform(0.99, 1))),
    **_each("ndtri logit", _CHANCES),
    **_each("entr", _POSITIVE),
    **_each("xlogy xlog1py", _MIXED, _POSITIVE),
    **_each("i0 i0e i1 i1e modified_bessel_i0 modified_bessel_i1", _WIDE),
    **_each("bessel_j0 bessel_j1 spherical_bessel_j0", _WIDE),
    **_each("bessel_y0 bessel_y1 modified_bessel_k0 modified_bessel_k1", _RADII),
    **_each("scaled_modified_bessel_k0 scaled_modified_bessel_k1", _RADII),
    **_each("airy_ai", _mix(_uniform(-15, 15), _uniform(-3, 3))),
    **_each(_chebyshev(""), _mix(_uniform(-1.2, 1.2)), _DEGREES),
    **_each(_chebyshev("shifted_"), _mix(_uniform(-0.1, 1.1)), _DEGREES),
    **_each("legendre_polynomial_p", _mix(_uniform(-1.2, 1.2)), _DEGREES),
    **_each("hermite_polynomial_h hermite_polynomial_he", _mix(_uniform(-4, 4)), _DEGREES),
    **_each("laguerre_polynomial_l", _mix(_uniform(-2, 20)), _DEGREES),
    **_each("sinc sigmoid exp2 expm1 round", _MIXED),
    **_each("log1p", _mix(_log(0.01, 100), _uniform(-0.99, 1))),
}

ELEMENTARY: Mapping[str, list[Arguments]] = {
    **{name: SPECIAL[name] for name in ("sigmoid", "exp2", "expm1", "log1p")},
    **_each("exp sin cos tan atan sinh cosh tanh asinh", _MIXED),
    **_each("log log2 log10 sqrt rsqrt", _POSITIVE),
    **_each("asin acos atanh", _UNIT),
    **_each("acosh", _mix(_uniform(1, 2), _log(1, 100))),
    **_each("atan2 hypot logaddexp", _MIXED, _MIXED),
    **_each("pow", _POSITIVE, _mix(_uniform(-4, 4))),
    **_each("gelu silu softplus mish elu", _MIXED),
}

ARITHMETIC: Mapping[str, list[Arguments]] = {
    **_each("abs neg sign reciprocal floor ceil trunc round relu nan_to_num", _MIXED),
    **_each("add sub mul div maximum minimum copysign nextafter lt eq", _MIXED, _MIXED),
    **_each("fmod remainder floor_divide", _MIXED, _MIXED),
    **_each("lerp", _MIXED, _MIXED, _mix(_uniform(0, 1))),
    **_each("clamp", _MIXED, -1.0, 2.0),
}


@dataclass(frozen=True)
class Sampler:
    domain: Domain

    def __call__(self, random: Random, count: int) -> Array:
        return sampling.sample(random, np.float64, count, self.domain)


def function_cases(
    table: Mapping[str, list[Arguments]], dtype: DTypeLike, count: int
) -> Iterator[Case]:
    for op, calls in table.items():
        for call in calls:
            arguments = [
                Input((count,), dtype, Sampler(a)) if isinstance(a, Domain) else a for a in call
            ]
            inputs = [item for item in arguments if isinstance(item, Input)]
            name = f"{op}({call[0]})" if len(calls) > 1 else op
            traffic = (len(inputs) + 1) * inputs[0].bytes
            yield Case(f"{name}, {np.dtype(dtype).name}", op, tuple(arguments), traffic)
