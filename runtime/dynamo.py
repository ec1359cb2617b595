"""The `__call__` of an op, as torch.compile sees it. Python's own calls go straight to C++."""

from sys import modules
from typing import Any


def call(op: Any, /, *args: Any, **kwargs: Any) -> Any:
    # Each name that Dynamo meets is a guard on every call. A module that it meets by two routes,
    # as it would `torch`, is a slow one.
    if "torch" in modules:
        from torch.compiler import is_dynamo_compiling

        if is_dynamo_compiling():
            # Dynamo runs an import as it traces, so ops are registered in time even if this is the
            # program's first use of them.
            from opsmith.torch.compiling import Tensor, call_op, is_for_torch

            if (args and isinstance(args[0], Tensor)) or is_for_torch(args, kwargs):
                # The guards on these tell ops and builds apart.
                library = op._library
                return call_op(library._name, library._digest, op.__qualname__, args, kwargs)
            from torch._dynamo import graph_break

            graph_break()
    return op(*args, **kwargs)
