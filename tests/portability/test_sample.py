"""The part of `make portability` that needs no second build of the core."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import opsmith
from opsmith.codegen.build.core import CPP_LIBRARY
from opsmith.codegen.build.folder import RUNTIME
from opsmith.codegen.build.toolchain import Toolchain
from opsmith.codegen.dtypes import ARRAY_DTYPES
from opsmith.codegen.ir import primitives
from opsmith.codegen.ir.nodes import applications
from opsmith.codegen.language.library import compile_schema
from opsmith.codegen.schema.model import OpKind
from opsmith.system import library_file
from portability import assembly
from portability.programs import SAMPLE, Program, build_library, build_replay, differences
from portability.recording import record
from portability.targets import CLANG, NATIVE, OLD_PROCESSOR

CORE = RUNTIME / library_file(CPP_LIBRARY)


def require(program: str) -> None:
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


@pytest.fixture(scope="module")
def folder(tmp_path_factory) -> Path:
    return tmp_path_factory.mktemp("sample")


@pytest.fixture(scope="module")
def calls(folder):
    return record(SAMPLE, build_library(Toolchain.find(), SAMPLE, 1, [opsmith.cpu_isa()], folder))


@pytest.fixture(scope="module")
def by_clang(folder) -> Program:
    require("clang++")
    isas = [*dict.fromkeys(["baseline", opsmith.cpu_isa()])]
    library = build_library(CLANG.toolchain(), SAMPLE, 1, isas, folder / "clang")
    return Program(build_replay(Toolchain.find(), CORE, folder / "replay"), CORE, library)


def test_the_sample_has_every_kind_and_primitive():
    ops = compile_schema(SAMPLE)
    assert {op.entry.kind for op in ops} == set(OpKind)
    bodies = [kernel.function.body for op in ops for kernel in op.kernels]
    unused = {
        name
        for name, primitive in vars(primitives).items()
        if isinstance(primitive, primitives.Primitive)
        and not any(any(applications(body, primitive)) for body in bodies)
    }
    of_passes = {"SPLAT", "LOAD_LANES", "FIRST", "ANY", "ANY_RARE", "IS_KEEPING", "HORNER"}
    of_passes |= {"COORDINATE_STEP", "KEEP_SIGN", "OUTLIER", "MAY_GO_ON", "EXIT"}
    assert unused <= {*of_passes, "MARKED", "WHILE_TEST"}


def test_the_calls_reach_every_op_dtype_and_kind_of_gradient(calls):
    called = {call.op for call in calls if not call.answer.error}
    assert called >= {op.entry.signature.name for op in compile_schema(SAMPLE)}
    steps = {name.split("_")[1].rstrip("0123456789") for name in called if name[0] == "_"}
    assert steps == {"vjp", "jvp", "kept", "winners"}
    dtypes = {array.dtype.name for call in calls for array in call.answer.arrays}
    assert dtypes == {dtype.name for dtype in ARRAY_DTYPES}
    assert any(call.answer.error for call in calls)


def test_clang_gives_the_same_bits_with_no_python(calls, by_clang):
    answers = by_clang.answers(calls, NATIVE, opsmith.cpu_isa())
    assert differences(calls, answers, [call.answer for call in calls]) == []


def test_a_processor_with_no_avx_gives_the_same_bits(calls, by_clang):
    if Toolchain.find().machine != "x86_64":
        pytest.skip("this is not an x86 machine")
    require(OLD_PROCESSOR.command[0])
    native = by_clang.answers(calls, NATIVE, "baseline")
    assert differences(calls, by_clang.answers(calls, OLD_PROCESSOR, ""), native) == []
    assert assembly.avx_in_baseline(by_clang.library.parent) == []


@pytest.mark.parametrize("op", ["arithmetic", "normalised"])
def test_one_wrong_bit_is_found(calls, op):
    call = next(call for call in calls if call.op == op and call.label.startswith("float32"))
    first, *others = call.answer.arrays
    wrong = replace(call.answer, arrays=[np.nextafter(first, np.float32(np.inf)), *others])
    (difference,) = differences([call], [wrong], [call.answer])
    assert "element 0 of result 0" in difference
