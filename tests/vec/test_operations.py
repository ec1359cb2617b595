"""Every scalar and vector operation, on every target, against NumPy and exact arithmetic."""

import io
import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from support import exact
from support.targets import TARGETS, Target

PROBE = Path(__file__).with_name("probe.cpp")
COUNT = 3072
GROWING = 1024
NUMBERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
NUMBERS += [np.dtype(np.float32), np.dtype(np.float64)]
HALVES = [np.dtype(np.float16), exact.BFLOAT16]
BOOL = np.dtype(bool)

Results = dict[tuple[str, str], np.ndarray]


def growing_values(dtype: np.dtype, rng: np.random.Generator) -> list[np.ndarray]:
    """Sorted by size, so that whole vectors take the paths for short numbers.

    The first array is within 1 of the product of the others, where a quotient is hardest.
    """
    bits = np.linspace(0, 62 if dtype.kind == "f" else 8 * dtype.itemsize - 1.01, GROWING)
    share = rng.random(GROWING)
    signs = rng.choice([1, 1 if dtype.kind == "u" else -1], (2, GROWING))
    b, c = signs * (2.0 ** (bits * [share, 1 - share])).astype(np.int64)
    a = b * c + rng.integers(-1, 2, GROWING)
    return [v.astype(dtype) for v in (a * 1.1 if dtype.kind == "f" else a, b, c)]


@pytest.fixture(scope="module")
def inputs() -> dict[np.dtype, np.ndarray]:
    rng = np.random.default_rng(0)
    found = {half: rng.permutation(2**16).astype(np.uint16).view(half) for half in HALVES}
    found |= {d: rng.permutation(2**16).astype(np.uint8).view(d) for d in exact.FLOAT8}
    found[BOOL] = rng.choice(np.array([0, 0, 0, 1, 2, 128, 255], np.uint8), 3 * COUNT).view(bool)
    for dtype in NUMBERS:
        a, b, c = (
            np.concatenate([start, exact.awkward_values(dtype, COUNT - GROWING, rng)])
            for start in growing_values(dtype, rng)
        )
        b[::16] = a[::16]
        if dtype.kind == "f":
            a[-4:], b[-4:] = [0.0, -0.0, np.nan, 1], [-0.0, 0.0, 1, np.nan]
            with np.errstate(all="ignore"):
                c[::4] = -a[::4] * b[::4]  # Only a fused multiply-add leaves anything of these.
        else:
            a[-2:], b[-2:] = np.iinfo(dtype).min, np.array([-1, 0]).astype(dtype)
            c[::3] = 0
            b[-512::64] = np.array([0, 1, 2, 3, 7, -1, -7, -(2**63)]).astype(dtype)
            a[-511::64] = np.array(-1).astype(dtype) if dtype.kind == "u" else np.iinfo(dtype).min
        found[dtype] = np.concatenate([a, b, c])
    return found


def fused(a: float, b: float, c: float, dtype: np.dtype) -> float:
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    total = Fraction(a) * Fraction(b) + Fraction(c)
    return exact.nearest(total, dtype) if total else a * b + c


def float_results(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> dict[str, np.ndarray]:
    triples = zip(a.tolist(), b.tolist(), c.tolist(), strict=True)
    return {
        "divide": a / b,
        "fma": np.array([fused(*triple, a.dtype) for triple in triples], a.dtype),
        "sqrt": np.sqrt(a),
        "floor": np.floor(a),
        "ceil": np.ceil(a),
        "trunc": np.trunc(a),
        "round_even": np.rint(a),
        "bitcast": a.view(f"i{a.itemsize}"),
        **{f"store_{half}": exact.cast(a.astype(np.float32), half) for half in HALVES},
    }


def quotients(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    pairs = zip(a.tolist(), b.tolist(), strict=True)
    wrapped = [math.trunc(Fraction(x, y)) % 2**64 if y else 0 for x, y in pairs]
    return np.array(wrapped, np.uint64).astype(a.dtype)


def integer_results(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> dict[str, np.ndarray]:
    results = {
        "quotient": quotients(a, b),
        "quotient_uniform": quotients(a, b[::64].repeat(64)),
        "bit_and": a & b,
        "bit_or": a | b,
        "bit_xor": a ^ b,
        "bit_not": ~a,
        "shift_left": a << b % (8 * a.itemsize),
        "shift_right": a >> b % (8 * a.itemsize),
        "shift_left_3": a << 3,
        "shift_right_3": a >> 3,
    }
    if a.dtype.kind == "i":
        results["and"] = (a < b) & (c.astype(np.int8) != 0)
        results["or"] = (a < b) | (c.astype(np.int16) != 0)
        results["same"] = (a < b) == (c.astype(np.int32) != 0)
        results["differ"] = (a < b) != (c != 0)
        results["select_uniform_flags"] = c.astype(np.int32) != 0
        results["select_flags"] = np.where(a < b, c.astype(np.int16) != 0, a < c)
    return results


def number_results(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> dict[str, np.ndarray]:
    results = {
        "less": a < b,
        "less_equal": a <= b,
        "greater_than": a > b,
        "greater_equal": a >= b,
        "equal": a == b,
        "not_equal": a != b,
        "select": np.where(b < c, a, c),
        "select_uniform": b,
        "lesser": np.where(a < b, a, b),
        "greater": np.where(a > b, a, b),
        "abs": np.abs(a),
        "negate": -a,
        "add": a + b,
        "subtract": a - b,
        "multiply": a * b,
    }
    if a.itemsize >= 4 and a.dtype.kind != "u":
        index = a.view(np.uint8)[:: a.itemsize].astype(a.dtype)
        results |= {
            f"lookup_{size}": 3 * np.minimum(index, size - 1) + 1 for size in (3, 7, 13, 200)
        }
    kind_results = float_results if a.dtype.kind == "f" else integer_results
    return results | kind_results(a, b, c) | cast_results(a)


def cast_results(a: np.ndarray) -> dict[str, np.ndarray]:
    results = {f"to_{dtype}": exact.cast(a, dtype) for dtype in (BOOL, *NUMBERS)}
    return results | {f"to_{half}": exact.cast(a, half).astype(np.float32) for half in HALVES}


@pytest.fixture(scope="module")
def elementwise(inputs: dict[np.dtype, np.ndarray]) -> Results:
    with np.errstate(all="ignore"):
        by_dtype = {dtype: number_results(*np.split(inputs[dtype], 3)) for dtype in NUMBERS}
        by_dtype |= {d: {"load": inputs[d].astype(np.float32)} for d in (*HALVES, *exact.FLOAT8)}
    by_dtype[BOOL] = cast_results(inputs[BOOL][:COUNT].view(np.uint8) != 0)
    return {(name, d.name): r for d, results in by_dtype.items() for name, r in results.items()}


def lane_results(inputs: dict[np.dtype, np.ndarray], lanes: int) -> Results:
    results = {}
    for dtype in NUMBERS:
        a, b, _ = inputs[dtype].reshape(3, -1, lanes)
        results["reverse", dtype.name] = a[:, ::-1].ravel()
        results["reverse_less", dtype.name] = (a < b)[:, ::-1].ravel()
        results["splat", dtype.name] = a[:, -1].repeat(lanes)
        results["any", dtype.name] = np.array([True])
    for dtype, values in inputs.items():
        first = values[:lanes].view(np.uint8) != 0 if dtype == BOOL else values[:lanes]
        untouched = np.full(first.nbytes, 0x55, np.uint8).view(dtype)
        for count in range(1, lanes + 1):
            pieces = [
                first[:count],
                first[:1].repeat(lanes - count),
                untouched[count:],
                first[:count],
            ]
            results[f"partial_{count}", dtype.name] = np.concatenate(pieces)
    return results


def parse(printed: bytes) -> dict[tuple[str, str], bytes]:
    stream = io.BytesIO(printed)
    records = {}
    for line in stream:
        operation, dtype, size = line.decode().split()
        records[operation, dtype] = stream.read(int(size))
    return records


def lane_counts(target: Target) -> list[int]:
    """Scalars, the fewest lanes, and enough that the narrowest type fills a register."""
    return [1, target.register_bytes // 8, target.register_bytes]


@pytest.mark.parametrize(
    ("target", "lanes"), [(t, lanes) for t in TARGETS for lanes in lane_counts(t)], ids=str
)
def test_operations(
    target: Target,
    lanes: int,
    inputs: dict[np.dtype, np.ndarray],
    elementwise: Results,
    tmp_path: Path,
) -> None:
    for dtype, values in inputs.items():
        (tmp_path / dtype.name).write_bytes(values.tobytes())
    records = parse(target.build_and_run(tmp_path, "-O2", f"-DLANES={lanes}", PROBE))
    expected = elementwise | (lane_results(inputs, lanes) if lanes > 1 else {})
    assert records.keys() == expected.keys()
    for key, values in expected.items():
        exact.assert_same_values(np.frombuffer(records[key], values.dtype), values, key)
