import numpy as np


def softsign(x):
    return x / (1 + abs(x))


def centred(x):
    return x - np.mean(np.atleast_1d(x), axis=-1, keepdims=x.ndim > 0)


def midpoint(a, b):
    return (a + b) // 2


def running_total(x):
    return np.cumsum(x)


def relu6(x):
    return min(max(x, 0), 6)
