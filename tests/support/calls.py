"""Random calls of any op, many of them valid, from its parameters alone."""

import numpy as np

from opsmith import ops
from opsmith.overloads import overloads_of

ERRORS = (TypeError, ValueError, IndexError, ZeroDivisionError)
# Between them they have every form of rule in the built-in library.
BUILT_IN = """add where polygamma to permute_copy one_hot empty_permuted empty_strided sum argmax
    any var layer_norm softmax gather index_select scatter_add""".split()  # noqa: SIM905


def overloads_to_test(library):
    built_in = [overload for name in BUILT_IN for overload in overloads_of(getattr(ops, name))]
    return [*library._overloads(), *built_in]


def _pick(rng, items):
    return items[rng.integers(len(items))]


def _shape(rng, base):
    related = [base[1:], base[:-1], base[-1:], base[:1], base[::-1], (), (*base[:-1], 1)]
    related.append(tuple(_pick(rng, (size, 1)) for size in base))
    return base if rng.random() < 0.55 else _pick(rng, related)


def random_values(rng, shape, dtype):
    """Integers are small, since most are indices."""
    if "float" in str(dtype):
        return np.asarray(rng.uniform(0.5, 2, shape)).astype(dtype)
    return np.asarray(rng.integers(0, 2, shape)).astype(dtype)


def _tensor(rng, parameter, base, usual, wild):
    allowed = [name for name in parameter.dtypes if name in np.sctypeDict and "8_" not in name]
    allowed = [name for name in allowed if name != "bfloat16"] or ["float32"]
    dtype = usual if usual in allowed and rng.random() < 0.8 else _pick(rng, allowed)
    if wild and rng.random() < 0.1:
        dtype = _pick(rng, ["bool", "uint8", "int32", "int64", "float16", "float64"])
    if not parameter.mutated and rng.random() < 0.05:
        return _pick(rng, [1, 1.5, True, 300] if wild else [1])
    return random_values(rng, _shape(rng, base), dtype)


def _ints(rng, base):
    order = [int(dim) for dim in rng.permutation(len(base))]
    negative = [dim - len(base) for dim in order]
    return tuple(_pick(rng, [order, order, negative, order[:1], negative[:2], [], base, base[-1:]]))


def random_arguments(rng, overload, wild=False):
    """With `wild`, there are also empty arrays, and dtypes and values that the op may refuse."""
    sizes = (0, 1, 2, 2, 3, 4, 4) if wild else (1, 2, 2, 3, 4, 4)
    base = tuple(_pick(rng, sizes) for _ in range(_pick(rng, (0, 1, 2, 2, 2, 3, 3))))
    usual = _pick(rng, ["float32", "float32", "float64"]) if wild else "float32"
    choices = {
        "bool": [False, True],
        "int": [-2, -1, -1, 0, 0, 1, 2, *([3, -4, 2**62] if wild else [])],
        "float": [0.5, 2.0],
        "scalar": [1, 2, *([0.25, 300] if wild else [])],
        "dtype": ["float32", "int32", *(["int8", "float64"] if wild else [])],
        "string": ["sum", "none", "other"],
        "device": [None],
    }

    def value_of(parameter):
        if parameter.has_default and rng.random() < 0.3:
            return parameter.default
        if parameter.optional and rng.random() < 0.2:
            return None
        if parameter.type == "tensor":
            return _tensor(rng, parameter, base, usual, wild)
        return _ints(rng, base) if parameter.type == "ints" else _pick(rng, choices[parameter.type])

    return tuple(map(value_of, overload.parameters))


def run_on_copies(overload, arguments):
    """The op's functional form."""
    pairs = zip(arguments, overload.parameters, strict=True)
    return overload.run([np.array(value) if p.mutated else value for value, p in pairs])


def valid_calls(rng, overload, count):
    """Up to `count` calls that run, each with its results."""
    for _ in range(60 * count):
        arguments = random_arguments(rng, overload)
        try:
            results = run_on_copies(overload, arguments)
        except ERRORS:
            continue
        yield arguments, results
        if (count := count - 1) == 0:
            return
