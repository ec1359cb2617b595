"""High-precision references that a schema can name with `reference:`, where mpmath has none.

Each takes finite mpmath numbers and works at mpmath's current precision. At a pole it raises
`ValueError` or `ZeroDivisionError`, as mpmath's own functions do. This module has the elementary
functions and activations; `special` and `rows` have the rest.
"""

from mpmath import mp, mpf

# An exponential has left every dtype's range long before this, and mpmath slows down beyond it.
_FAR = 10_000


def _near(x: mpf) -> mpf:
    return x if not mp.isfinite(x) or abs(x) < _FAR else mp.sign(x) * _FAR


def _exp(x: mpf) -> mpf:
    return mp.exp(_near(x))


def rsqrt(x: mpf) -> mpf:
    return 1 / mp.sqrt(x)


def lgamma(x: mpf) -> mpf:
    return mp.loggamma(x).real


def trigamma(x: mpf) -> mpf:
    return polygamma(1, x)


def polygamma(n: int, x: mpf) -> mpf:
    """Reflects a negative x, from which mpmath would step up one whole number at a time."""
    if x > 0 or n == 0:
        return mp.polygamma(n, x)
    if mp.isint(x):
        raise ValueError("polygamma has a pole at zero and at each negative whole number")
    above, below = mp.fsub(x, mp.floor(x), exact=True), mp.fsub(mp.ceil(x), x, exact=True)
    sign = (-1) ** n
    periodic = mp.polygamma(n, above) - sign * mp.polygamma(n, below)
    return periodic + sign * mp.polygamma(n, 1 - x)


def lerp(start: mpf, end: mpf, weight: mpf) -> mpf:
    if mp.isinf(start) or mp.isinf(end):
        return (1 - weight) * start + weight * end
    return start + mp.fmul(weight, mp.fsub(end, start, exact=True), exact=True)


def fmod(a: mpf, b: mpf) -> mpf:
    if b == 0 or mp.isinf(a):
        raise ZeroDivisionError("there is no remainder")
    # mpmath divides the exact integers, and rounds only what is left.
    return a if abs(a) < abs(b) else mp.sign(a) * mp.fmod(abs(a), abs(b))


def remainder(a: mpf, b: mpf) -> mpf:
    rest = fmod(a, b)
    return rest + b if rest != 0 and (rest < 0) != (b < 0) else rest


def atan2(y: mpf, x: mpf) -> mpf | None:
    """mpmath has no signed zeros, which decide the angle on the axes."""
    return None if y == 0 or (mp.isinf(y) and mp.isinf(x)) else mp.atan2(y, x)


def power(x: mpf, y: mpf) -> mpf:
    if not (mp.isfinite(x) and mp.isfinite(y)):
        raise ValueError("a power at an infinity is a convention")
    if x < 0 and not mp.isint(y):
        return mp.nan
    if x == 0 or abs(y) < _FAR:
        return mp.power(x, y)
    sign = -1 if x < 0 and not mp.isint(y / 2) else 1
    return sign * _exp(y * mp.log(abs(x)))


def exp2(x: mpf) -> mpf:
    return _exp(x * mp.ln2)


def log2(x: mpf) -> mpf:
    return mp.log(x) / mp.ln2


def logaddexp(a: mpf, b: mpf) -> mpf:
    return max(a, b) + mp.log1p(_exp(-abs(a - b)))


def elu(x: mpf, alpha: mpf = 1, scale: mpf = 1, input_scale: mpf = 1) -> mpf:
    return scale * (x if x > 0 else alpha * mp.expm1(_near(input_scale * x)))


def gelu(x: mpf, approximate: str = "none") -> mpf:
    if approximate == "none":
        return x * ndtr(x)
    return x / (1 + _exp(-mp.sqrt(8 / mp.pi) * (x + mpf("0.044715") * x**3)))


def silu(x: mpf) -> mpf:
    return x / (1 + _exp(-x))


def softplus(x: mpf, beta: mpf = 1, threshold: mpf = 20) -> mpf:
    return x if beta * x > threshold else logaddexp(beta * x, mpf(0)) / beta


def mish(x: mpf) -> mpf:
    return x * mp.tanh(logaddexp(_near(x), mpf(0)))


def erfc(x: mpf) -> mpf:
    return mp.erfc(_near(x))


def erfcx(x: mpf) -> mpf:
    if x > _FAR:
        return mp.hyp2f0(1, 0.5, -1 / x**2) / (x * mp.sqrt(mp.pi))
    return mp.exp(_near(x) ** 2) * erfc(x)


def erfinv(x: mpf) -> mpf:
    return mp.erfinv(x) if abs(x) <= 1 else mp.nan


def ndtr(x: mpf) -> mpf:
    return erfc(-x / mp.sqrt(2)) / 2


def log_ndtr(x: mpf) -> mpf:
    return mp.log1p(-ndtr(-x)) if x > 0 else mp.log(erfcx(-x / mp.sqrt(2)) / 2) - x * x / 2


def ndtri(p: mpf) -> mpf:
    """Newton's method on `log_ndtr`, which is concave, and so converges from below."""
    if p > 0.5:
        return -ndtri(1 - p)
    if p <= 0 or p == 0.5:
        return mp.nan if p < 0 else mp.ninf if p == 0 else mpf(0)
    x, step = -mp.sqrt(-2 * mp.log(2 * p)), mp.inf
    while abs(step) > abs(x) * mp.sqrt(mp.eps):
        below = ndtr(x)
        step = mp.log(p / below) * below / mp.npdf(x)
        x += step
    return x


def logit(p: mpf, eps: mpf | None = None) -> mpf:
    if eps is not None and min(p, 1 - p) < eps:
        return logit(mpf(eps)) * (1 if p < eps else -1)
    return mp.log(p / (1 - p))


def entr(x: mpf) -> mpf:
    return mp.ninf if x < 0 else xlogy(-x, x)


def xlogy(x: mpf, y: mpf) -> mpf:
    return mpf(0) if x == 0 else x * mp.log(y)


def xlog1py(x: mpf, y: mpf) -> mpf:
    return mpf(0) if x == 0 else x * mp.log1p(y)
