"""What `inspect.signature` and `help` show of an op."""

from inspect import Parameter, Signature

from opsmith._core import Op
from opsmith.overloads import Overload, overloads_of

_ANYTHING = Signature(
    [Parameter("args", Parameter.VAR_POSITIONAL), Parameter("kwargs", Parameter.VAR_KEYWORD)]
)


def signature_of(op: Op) -> Signature:
    """That of its overloads if they share one. Otherwise its `__doc__` lists them."""
    first, *others = map(_signature, overloads_of(op))
    return first if all(other == first for other in others) else _ANYTHING


def _signature(overload: Overload) -> Signature:
    parameters = [
        Parameter(
            p.name,
            Parameter.KEYWORD_ONLY if p.keyword_only else Parameter.POSITIONAL_OR_KEYWORD,
            default=p.default if p.has_default else Parameter.empty,
        )
        for p in overload.parameters
    ]
    extras = {
        "out": any(result.mutates is None for result in overload.results),
        "like": all(p.type != "tensor" or p.optional for p in overload.parameters),
    }
    named = (name for name, taken in extras.items() if taken)
    return Signature(
        [*parameters, *(Parameter(n, Parameter.KEYWORD_ONLY, default=None) for n in named)]
    )
