"""What the compilers make of Vec: misuse is refused, and nothing becomes a scalar loop."""

import re
from pathlib import Path

import pytest

from portability.assembly import scalarised, vector_cases
from support.targets import TARGETS, Target

# A misuse, the nearest thing that is allowed, and a word of the compiler's complaint.
MISUSES = [
    ("f.parts_", "f.lane(0)", "private"),
    ("m.parts_", "m.lane(0)", "private"),
    ("f[0]", "f.with_lane(0, 1)", "operator"),
    ("bit_and(f, f)", "bit_and(i, i)", "no matching"),
    ("shift_left(f, 1)", "shift_left(i, 1)", "no matching"),
    ("sqrt(i)", "sqrt(f)", "no matching"),
    ("sqrt(1)", "sqrt(1.0)", "no matching"),
    ("fma(f, f, d)", "fma(d, d, d)", "no matching"),
    ("fma(1.0f, 1.0f, 1.0)", "fma(1.0f, 1.0f, 1.0f)", "no matching"),
    ("i / i", "quotient(i, i)", "operator/|invalid operands"),
    ("f + d", "cast<double>(f) + d", r"operator\+|invalid operands"),
    ("f * 2.0f", "f * Vec<float, 4>(2)", r"operator\*|invalid operands"),
    ("f + Vec<float, 8>()", "f + Vec<float, 4>()", r"operator\+|invalid operands"),
    ("select(m, f, i)", "select(m, d, d)", "no matching"),
    ("m ? 1 : 0", "any(m) ? 1 : 0", "convert"),
    ("bitcast<double>(f)", "bitcast<int32_t>(f)", "keeps the width"),
    ("store<float>(p, d)", "store<double>(p, d)", "no matching"),
    ("Vec<float16, 4>()", "load<float16, 4>(p)", "a lane is"),
    ("Vec<float, 3>()", "Vec<double, 64>()", "so many lanes"),
]


def check_syntax(expressions: list[str], folder: Path) -> str:
    """The errors from compiling each expression."""
    source = folder / "misuse.cpp"
    source.write_text(
        "#include <opsmith/vec.h>\nnamespace opsmith {\n"
        "extern Vec<float, 4> f; extern Vec<double, 4> d; extern Vec<int32_t, 4> i;\n"
        "extern Mask<4, 4> m; extern char* p;\n"
        f"void use() {{ {' '.join(f'(void)({text});' for text in expressions)} }} }}\n"
    )
    printed = Target("g++", "baseline").compile("-fsyntax-only", source).stderr
    return "\n".join(line for line in printed.splitlines() if "error" in line)


def test_proper_uses_compile(tmp_path: Path) -> None:
    assert check_syntax([proper for _, proper, _ in MISUSES], tmp_path) == ""


@pytest.mark.parametrize(("misuse", "complaint"), [(m, c) for m, _, c in MISUSES])
def test_misuse_does_not_compile(misuse: str, complaint: str, tmp_path: Path) -> None:
    assert re.search(complaint, check_syntax([misuse], tmp_path))


@pytest.mark.parametrize("target", [t for t in TARGETS if t.isa != "baseline"], ids=str)
def test_nothing_is_scalarised(target: Target, tmp_path: Path) -> None:
    assert scalarised(target.toolchain(), target.isa, vector_cases(target.isa), tmp_path) == []


@pytest.mark.parametrize("target", [Target("g++", "avx2"), Target("g++", "neon")], ids=str)
def test_a_scalar_loop_is_found(target: Target, tmp_path: Path) -> None:
    cases = [("int64_t", "int64_t", "a.with_lane(1, a.lane(1) / b.lane(1))")]
    assert len(scalarised(target.toolchain(), target.isa, cases, tmp_path)) == 1
