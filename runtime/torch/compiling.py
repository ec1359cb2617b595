"""What stands for a call of an op object in compiled code, and the keys of the compile caches."""

from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import torch
import torch._inductor.config
from torch import Tensor, device, dtype

from opsmith._core import Op
from opsmith.library import Library, libraries_in_use, library_in_use
from opsmith.torch import calls
from opsmith.torch.forms import Form

__all__ = ["Tensor", "call_op", "find_op", "is_for_torch", "key_caches_on", "skip_dispatcher"]

# Dynamo can read a digest but not compute one, and a library may have been replaced unregistered.
for _library in libraries_in_use():
    _ = _library._digest


def is_for_torch(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether the call's results are tensors. Dynamo traces this."""
    for value in (*args, *kwargs.values()):
        for item in value if isinstance(value, tuple) else (value,):
            if isinstance(item, (Tensor, dtype, device)):
                return True
    asked = kwargs.get("device")
    return isinstance(asked, str) and asked != "cpu"


def call_op(
    library: str, digest: str, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Dynamo leaves it whole, and the next stage traces through it to `torch.ops`."""
    op: Any = library_in_use(library, digest)
    for part in name.split("."):
        op = getattr(op, part)
    # A graph can enter forward mode in a way that only the dispatcher notices.
    return calls.call(op, args, kwargs, always_dispatch=True)


torch.compiler.allow_in_graph(call_op)  # type: ignore[no-untyped-call]


def find_op(library: str, digest: str, name: str, overload: str) -> Op:
    """Inductor's code asks for each of its ops once, as it is loaded."""
    if not (found := library_in_use(library, digest)):
        raise RuntimeError(f"this code was compiled for a build of {library!r} that is not loaded")
    return found._overload(name, overload).op


def skip_dispatcher(namespace: str, form: Form) -> None:
    """Has Inductor's Python call the op itself, which takes a tenth as long as its operator."""
    overload = form.overload
    key = overload.library._name, overload.library._digest, overload.name, overload.overload
    variable = f"{overload.name}_{sha256(repr(key).encode()).hexdigest()[:8]}"

    def write_call(node: Any, _: object) -> None:
        from torch._inductor.virtualized import V

        code, unflatten = V.graph.wrapper_code, node.unflatten_args
        code.add_import_once(f"import {__name__}")
        code.add_import_once(f"{variable} = {__name__}.{find_op.__name__}{key!r}")
        node.python_kernel_name = variable
        node.unflatten_args = lambda *flat: form.with_true_defaults(*unflatten(*flat))
        code.generate_fallback_kernel(node)
        # C order in gives C order out. Any other layout is worth Inductor's check.
        results = [result for result in node.outputs if result is not None]
        if all(tensor.get_layout().is_contiguous() for tensor in (*node.inputs, *results)):
            for result in results:
                result.skip_size_stride_alignment_checks = True

    with suppress(ImportError):  # PyTorch 2.10 has no such table.
        from torch._inductor.codegen import custom_extern_kernel_codegen as table

        operator = f"torch.ops.{namespace}.{form.name}.{form.overload_name or 'default'}"
        table.CUSTOM_EXTERN_KERNEL_CODEGEN[operator] = table.CustomCodegen(python=write_call)


def key_caches_on(library: Library, namespace: str) -> None:
    """Makes the caches on disk miss what was compiled from another build of the library.

    This setting is a part of their keys, and also lets them keep a graph that holds `call_op`.
    """
    config = torch._inductor.config
    # It has to be assigned, since PyTorch would not notice a change in place.
    config.unsafe_marked_cacheable_functions = config.unsafe_marked_cacheable_functions | {
        f"{call_op.__module__}.{call_op.__name__}": _runtime_digest(),
        f"opsmith namespace {namespace}": library._digest,
        # Compiled code names the namespace, and a library moves to another once it is replaced.
        f"opsmith library {library._name} {library._digest}": namespace,
    }


@cache
def _runtime_digest() -> str:
    """Of the Python that decides what a call is traced into."""
    package = Path(__file__).parents[1]
    folders = (package / name for name in ("", "torch", "batching", "rules"))
    sources = sorted(source for folder in folders for source in folder.glob("*.py"))
    return sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
