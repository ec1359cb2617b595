"""Checks derivatives against central differences, which use none of the derived ops."""

import numpy as np

import opsmith

STEP = 1e-6


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def is_floating(value):
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def random_like(rng, values):
    return tuple(rng.standard_normal(v.shape) if is_floating(v) else None for v in values)


def values_of(function, args):
    """A mutating op is run on copies, which count as results."""
    return as_tuple(opsmith.vjp(function, *args)[0])


def dot(firsts, seconds):
    return sum(np.vdot(a, b) for a, b in zip(firsts, seconds, strict=True) if b is not None)


def check_first_order(function, args, rng):
    results, pull_back = opsmith.vjp(function, *args)
    cotangents = random_like(rng, as_tuple(results))
    gradients = pull_back(cotangents if isinstance(results, tuple) else cotangents[0])
    for place, direction in enumerate(random_like(rng, args)):
        if direction is None:
            assert gradients[place] is None
            continue
        before, after = (
            values_of(
                function,
                [*args[:place], np.asarray(args[place] + step * direction), *args[place + 1 :]],
            )
            for step in (-STEP, STEP)
        )
        slopes = [(b - a) / (2 * STEP) for a, b in zip(before, after, strict=True)]
        tangents = [direction if k == place else None for k in range(len(args))]
        found = as_tuple(opsmith.jvp(function, args, tangents)[1])
        for tangent, slope, cotangent in zip(found, slopes, cotangents, strict=True):
            if cotangent is not None:
                np.testing.assert_allclose(tangent, slope, rtol=1e-5, atol=1e-6)
        assert gradients[place].shape == args[place].shape
        expected = dot(slopes, cotangents)
        np.testing.assert_allclose(
            np.vdot(gradients[place], direction), expected, rtol=1e-5, atol=1e-6
        )


def check_second_order(function, args, rng):
    """Both modes, over the gradient and over the tangent."""
    count, results = len(args), opsmith.vjp(function, *args)[0]

    def gradient(*values):
        pull_back = opsmith.vjp(function, *values[:count])[1]
        found = pull_back(values[count:] if isinstance(results, tuple) else values[count])
        return tuple(value for value in found if value is not None)

    def tangent(*values):
        found = as_tuple(opsmith.jvp(function, values[:count], values[count:])[1])
        return tuple(value for value in found if value is not None)

    check_first_order(gradient, [*args, *random_like(rng, as_tuple(results))], rng)
    check_first_order(tangent, [*args, *random_like(rng, args)], rng)
