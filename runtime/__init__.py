"""Declare a tensor op once, and call it on NumPy, PyTorch, CuPy and JAX arrays.

`opsmith.ops` is the built-in library, and `opsmith.load` builds one from a schema.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from opsmith.forks import holding_off_forks as _holding_off_forks

if TYPE_CHECKING:
    from opsmith._core import cpu_isa, get_num_threads, set_num_threads
    from opsmith.cuda import check_errors, deferred_checks, is_deterministic, set_deterministic
    from opsmith.differentiation import jvp, vjp
    from opsmith.library import Library
    from opsmith.loading import load

__all__ = [
    "Library",
    "check_errors",
    "cpu_isa",
    "deferred_checks",
    "get_num_threads",
    "is_deterministic",
    "jvp",
    "load",
    "set_deterministic",
    "set_num_threads",
    "vjp",
]

# Imported on first use, since the generator runs from this package before the core is built.
_MODULES = {
    "Library": "library",
    "check_errors": "cuda",
    "cpu_isa": "_core",
    "deferred_checks": "cuda",
    "get_num_threads": "_core",
    "is_deterministic": "cuda",
    "jvp": "differentiation",
    "load": "loading",
    "set_deterministic": "cuda",
    "set_num_threads": "_core",
    "vjp": "differentiation",
}


def __getattr__(name: str) -> object:
    if name in ("ops", "torch"):
        return import_module(f"opsmith.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'opsmith' has no attribute {name!r}")
    with _holding_off_forks():
        value = globals()[name] = getattr(import_module(f"opsmith.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    # Without `torch`, or help() and tab completion would import PyTorch.
    return sorted({*globals(), *__all__, "ops"})
