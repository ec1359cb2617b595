"""What the compilers made: no AVX in the baseline, no scalar loops, and no stray exports."""

from __future__ import annotations

import re
import subprocess
from pathlib import Path

from opsmith.codegen.build.folder import RUNTIME
from opsmith.codegen.build.toolchain import Toolchain

_WIDE_ISAS = ("avx2", "avx512")
# Every AVX mnemonic starts with v, and every mask one with k. The rest came with AVX2, as BMI.
_BEYOND_BASELINE = re.compile(
    r"^\s*[0-9a-f]+:\s+([vk]\w+|andn[lq]?|bextr|bls[imr]\w*|bzhi|mulx|pdep|pext|rorx|s[ah][lr]x)\s",
    re.MULTILINE,
)
# For macOS, zig's linker adds names of its own, and those of `operator new` and `delete`.
_ENTRY_POINT = re.compile("_?(opsmith|PyInit)_|___dso_handle|__mh_dylib_header|__Z(n[wa]|d[la])")


def _output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def _width_of(name: str) -> int:
    """Of an object's ISA, which the build names its folder for. The baseline's is 0."""
    folder = name.split("/")[1]
    return sum(width for width, isa in enumerate(_WIDE_ISAS, 1) if folder.endswith(isa))


def avx_instructions(file: Path) -> set[str]:
    return {*_BEYOND_BASELINE.findall(_output("objdump", "-d", "--no-show-raw-insn", file))}


def avx_in_baseline(folder: Path) -> list[str]:
    """How AVX could reach the baseline code of what was built for x86 in `folder`."""
    links = re.findall(r"^build (\S+): link\w* (.*)", (folder / "build.ninja").read_text(), re.M)
    faults, baseline = [], set()
    for binary, inputs in links:
        objects = [name for name in inputs.split() if name.startswith("objects/")]
        baseline |= {name for name in objects if _width_of(name) == 0}
        if objects != sorted(objects, key=_width_of):
            faults.append(f"{binary} may take an inline function from a wider ISA's object")
    assert baseline
    for name in sorted(baseline):
        if found := avx_instructions(folder / name):
            faults.append(f"{name} holds {', '.join(sorted(found))}")
    return faults


def stray_exports(binary: Path) -> list[str]:
    """Of an ELF, Mach-O or Windows library, all but its C entry points."""
    if binary.suffix == ".dll":
        names = re.findall(r"Name: (\S+)", _output("llvm-readobj", "--coff-exports", binary))
    else:
        table = "--dynamic" if binary.suffix == ".so" else "--extern-only"
        names = _output("llvm-nm", table, "--defined-only", "--format=just-symbols", binary).split()
    assert names
    return [f"{binary.name} exports {name}" for name in names if not _ENTRY_POINT.match(name)]


_INTEGERS = [f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_FLOATS = ["float", "double"]
_COMPARISONS = [f"select(a {sign} b, b, a)" for sign in ("<", "<=", ">", ">=", "==", "!=")]
_ON_NUMBERS = ["abs(a)", "lesser(a, b)", "greater(a, b)", *_COMPARISONS]
_ON_NUMBERS += ["select((a < b && !(b < a + a)) || (a == b) != (a < -b), b, a)"]
_ON_FLOATS = ["a + b", "a - b", "a * b", "a / b", "-a", "fma(a, b, a)"]
_ON_FLOATS += [f"{name}(a)" for name in ("sqrt", "floor", "ceil", "trunc", "round_even")]
_ON_INTEGERS = ["negate(a)", "bit_not(a)"]
_ON_INTEGERS += [f"{name}(a, b)" for name in ("add", "subtract", "bit_and", "bit_or", "bit_xor")]
_ON_INTEGERS += [f"shift_{way}(a, {by})" for way in ("left", "right") for by in ("b", "3")]
# Calls, branches, and moves of one lane to a general register.
_SCALAR_CODE = re.compile(
    r"^\s+(callq?|j[a-z]+|v?pextr[bwdq]\s.*, %[er]\w+$|v?pinsr[bwdq]|v?cvt\w*s[sd]\w*|movzbl"
    r"|[isu]?div[lq]?|v?(add|sub|mul|div|sqrt|round|rndscale|min|max|u?comi|fn?m(add|sub)\d+)s[sd]"
    r"|bl|b\.\w+|[us]mov(\.\w)?|fmov\s+[wx]\d+,|f(add|sub|mul|div|sqrt|madd|rint\w)\s+[sd]\d+,)(\s|$)",
    re.MULTILINE,
)
# But a branch on a whole mask is vector code.
_MASK_TEST = re.compile(
    r"(?P<test>\b(v\w*movmsk\w+|vp?test\w*)\s.*?)^\s+j\w+", re.MULTILINE | re.DOTALL
)

# The type loaded, the type stored, and an expression of a and b.
Case = tuple[str, str, str]


def vector_cases(isa: str) -> list[Case]:
    stored = [*_INTEGERS, *_FLOATS, "bool", "float16", "bfloat16"]
    cases = [(source, to, f"cast<{to}>(a)") for source in stored for to in stored]
    for narrow in ("float8_e4m3fn", "float8_e5m2"):
        cases += [(narrow, "float", "a"), ("float", narrow, f"cast<{narrow}>(a)")]
    cases += [
        ("float", "int32_t", "bitcast<int32_t>(a)"),
        ("int64_t", "double", "bitcast<double>(a)"),
    ]
    cases += [(t, t, text) for t in _FLOATS for text in (*_ON_NUMBERS, *_ON_FLOATS)]
    cases += [(t, t, text) for t in _INTEGERS for text in (*_ON_NUMBERS[:-1], *_ON_INTEGERS)]
    cases += [(t, t, "quotient(a, b)") for t in _INTEGERS if "64" not in t]
    # NEON has no 64-bit multiply.
    return cases + [(t, t, "multiply(a, b)") for t in _INTEGERS if isa != "neon" or "64" not in t]


def scalarised(toolchain: Toolchain, isa: str, cases: list[Case], folder: Path) -> list[str]:
    """The cases that did not stay vector code."""
    lines = ["#include <opsmith/vec.h>", "namespace opsmith {"]
    for number, (loaded, stored, expression) in enumerate(cases):
        lines.append(
            f'extern "C" void case{number}(char* p, const char* x, const char* y) {{'
            f" auto a = load<{loaded}, kRegisterBytes / 2>(x);"
            f" [[maybe_unused]] auto b = load<{loaded}, kRegisterBytes / 2>(y);"
            f" store<{stored}>(p, {expression});"
            f' asm volatile("" :: "i"({number})); }}'  # So that no two functions are merged.
        )
    source, listing = folder / f"{isa}.cpp", folder / f"{isa}.s"
    source.write_text("\n".join([*lines, "}"]), encoding="utf-8")
    flags = [f"-I{RUNTIME / 'include'}", "-S", str(source), "-o", str(listing)]
    flags += ["-g0", "-Wno-unused-command-line-argument"]  # zig adds -g and -c.
    subprocess.run(toolchain.compile_command(*flags, isa=isa), check=True)
    bodies = re.findall(r"^_?case(\d+):(.*?)^\s+retq?\b", listing.read_text("utf-8"), re.M | re.S)
    assert len(bodies) == len(cases)
    found = (
        (cases[int(number)], _SCALAR_CODE.search(_MASK_TEST.sub(r"\g<test>", body)))
        for number, body in bodies
    )
    return [f"{text} of {loaded} holds {hit[1]}" for (loaded, _, text), hit in found if hit]
