"""What Airy's function and its derivative approximate. Far from zero, z is `2/3 |x|^(3/2)`."""

from mpmath import mp, mpf

from .bessel import hankel, wave_tables
from .pieces import between, by_octave, piecewise
from .tables import constant, exact

OUTPUT = "airy_coefficients.py"

CENTRAL_EDGES = [k / 1.5 for k in range(-2, 3)]


def phase_digits(precision: int) -> tuple[float, ...]:
    bits, count = (7, 33) if precision == 24 else (20, 82)
    with mp.workprec(bits * count + 64):
        return tuple(
            float(int(mp.ldexp(4 / (3 * mp.pi), bits * k)) % 2**bits) for k in range(count)
        )


TABLES = (
    constant("TWO_THIRDS", "2 / 3, in two words.", lambda: mpf(2) / 3, words=2),
    piecewise("AI_CENTRAL", "Ai(x), for |x| <= 4/3.", between(mp.airyai, CENTRAL_EDGES), (8, 14)),
    piecewise(
        "AI_SLOPE_CENTRAL",
        "Ai'(x), for |x| <= 4/3.",
        between(lambda x: mp.airyai(x, derivative=1), CENTRAL_EDGES),
        (8, 14),
    ),
    by_octave(
        "AI_DECAY",
        "D in Ai(x) = D exp(-z) / x^(1/4), for z >= 1.",
        lambda z: hankel(mpf(1) / 3, z) / mp.sqrt(4 * mp.pi),
        (6, 15),
    ),
    by_octave(
        "AI_SLOPE_DECAY",
        "D in Ai'(x) = D exp(-z) x^(1/4), for z >= 1.",
        lambda z: -hankel(mpf(2) / 3, z) / mp.sqrt(4 * mp.pi),
        (6, 15),
    ),
    *wave_tables(
        "AI",
        "Ai(-x) = A cos(z - pi/4 + P) / x^(1/4), for z >= 1.",
        lambda: mpf(1) / 3,
        lambda: 1 / mp.sqrt(mp.pi),
    ),
    *wave_tables(
        "AI_SLOPE",
        "Ai'(-x) = A sin(z - pi/4 + P) x^(1/4), for z >= 1.",
        lambda: mpf(2) / 3,
        lambda: 1 / mp.sqrt(mp.pi),
    ),
    exact(
        "PHASE_DIGITS",
        "4 / (3 pi) in base 2^7 and 2^20, from the digit before the point.",
        phase_digits,
    ),
)
