"""The `__call__` of an op, as torch.compile sees it. Python's own calls go straight to C++."""

import sys
from typing import Any


def call(op: Any, /, *args: Any, **kwargs: Any) -> Any:
    torch = sys.modules.get("torch")
    if torch is not None and torch.compiler.is_dynamo_compiling():
        # Dynamo runs an import as it traces, so ops are registered in time even if this is the
        # program's first use of them.
        from opsmith.torch import compiling

        if compiling.is_for_torch(args, kwargs):
            # Dynamo guards on each of these names, and so tells ops and builds apart.
            library = op._library
            return compiling.call_op(library._name, library._digest, op.__qualname__, args, kwargs)
        torch._dynamo.graph_break()
    return op(*args, **kwargs)
