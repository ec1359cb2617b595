"""Each peer's special, elementary and arithmetic functions, under Opsmith's names."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.scipy.special
import numpy as np
import scipy.special
import torch

from .function_cases import ARITHMETIC, ELEMENTARY, SPECIAL

Function = Callable[..., Any]

_NAMES = (*SPECIAL, *ELEMENTARY, *ARITHMETIC, "bitwise_and", "bitwise_xor")
_ARRAY_NAMES = {
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "neg": "negative",
    "lt": "less",
    "eq": "equal",
    "clamp": "clip",
    "round": "rint",
}
_SPECIAL_NAMES = {"lgamma": "gammaln", "sigmoid": "expit"}


def _named_in(module: Any, renamed: dict[str, str]) -> dict[str, Function]:
    found = {name: getattr(module, renamed.get(name, name), None) for name in _NAMES}
    return {name: function for name, function in found.items() if function}


def array_functions(xp: Any) -> dict[str, Function]:
    """What NumPy, CuPy and JAX spell alike, and what their users write for the rest."""
    return {
        **_named_in(xp, _ARRAY_NAMES),
        "rsqrt": lambda x: 1 / xp.sqrt(x),
        "sigmoid": lambda x: 1 / (1 + xp.exp(-x)),
        "silu": lambda x: x / (1 + xp.exp(-x)),
        "relu": lambda x: xp.maximum(x, 0),
        "lerp": lambda start, end, weight: start + weight * (end - start),
    }


def special_functions(special: Any) -> dict[str, Function]:
    """What SciPy and CuPy spell alike. Their `polygamma` is this `zeta`, and a wasted `digamma`."""
    return {
        **_named_in(special, _SPECIAL_NAMES),
        "trigamma": lambda x: special.zeta(2, x),
        "polygamma": lambda n, x: (-1.0) ** (n + 1) * math.factorial(n) * special.zeta(n + 1, x),
    }


def scipy_functions() -> dict[str, Function]:
    special = scipy.special

    def of_degree(function: Function) -> Function:
        # An integer degree takes the recurrence, which is many times faster.
        return lambda x, n: function(n.astype(np.int64), x)

    polynomials = {
        "chebyshev_polynomial_t": special.eval_chebyt,
        "chebyshev_polynomial_u": special.eval_chebyu,
        "shifted_chebyshev_polynomial_t": special.eval_sh_chebyt,
        "shifted_chebyshev_polynomial_u": special.eval_sh_chebyu,
        "hermite_polynomial_h": special.eval_hermite,
        "hermite_polynomial_he": special.eval_hermitenorm,
        "laguerre_polynomial_l": special.eval_laguerre,
        "legendre_polynomial_p": special.eval_legendre,
    }
    return {
        **special_functions(special),
        **{name: of_degree(function) for name, function in polynomials.items()},
        **{f"bessel_{name}": getattr(special, name) for name in ("j0", "j1", "y0", "y1")},
        **{f"modified_bessel_{name}": getattr(special, name) for name in ("i0", "i1", "k0", "k1")},
        "scaled_modified_bessel_k0": special.k0e,
        "scaled_modified_bessel_k1": special.k1e,
        "spherical_bessel_j0": partial(special.spherical_jn, 0),
        "airy_ai": lambda x: special.airy(x)[0],
    }


def torch_functions() -> dict[str, Function]:
    return {
        **_named_in(torch.nn.functional, {}),
        **_named_in(torch.special, {}),
        **_named_in(torch, {}),
        "trigamma": lambda x: torch.polygamma(1, x),
    }


def jax_functions() -> dict[str, Function]:
    special = jax.scipy.special
    return {
        **array_functions(jax.numpy),
        **_named_in(special, _SPECIAL_NAMES),
        **{name: getattr(jax.nn, name) for name in ("sigmoid", "silu", "softplus", "mish", "elu")},
        "gelu": partial(jax.nn.gelu, approximate=False),
        "rsqrt": jax.lax.rsqrt,
        "trigamma": partial(special.polygamma, 1),
        "modified_bessel_i0": special.i0,
        "modified_bessel_i1": special.i1,
    }
