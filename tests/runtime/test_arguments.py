"""How Python arguments bind to a signature."""

import copy
import gc
import sys
import weakref

import ml_dtypes
import numpy as np
import pytest
import torch

import opsmith
from opsmith import ops

X = np.array([1, 2], np.float32)
LABELS = np.array([0, 2])


def test_defaults_keywords_optionals_and_strings(lib):
    assert lib.affine(X).tolist() == [2, 4]
    assert lib.affine(X, None, 3).tolist() == [3, 6]
    assert lib.affine(scale=np.float16(3), bias=X, self=X).tolist() == [4, 8]
    assert lib.affine(X, 1, negate=np.True_, mode="square").tolist() == [-9, -25]
    assert lib.affine(X, **{"".join(["neg", "ate"]): True}).tolist() == [-2, -4]
    assert lib.affine(X.astype(np.float16)[::-1]).tolist() == [4, 2]


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((), {}, "argument 'self' is missing"),
        ((X, None, 1.0, True), {}, "takes at most 3 positional arguments, but got 4"),
        ((X,), {"self": X}, "argument 'self' is given twice"),
        ((X,), {"colour": 1}, "argument 'colour' is not one that it takes"),
        ((None,), {}, "argument 'self' must be a NumPy, .* not None"),
        (([1.0],), {}, "argument 'self' must be a NumPy, .* not list"),
        ((1j,), {}, "argument 'self' must be .* a real number, not complex"),
        ((X, "1"), {}, "argument 'bias' must be .* or None, not str"),
        ((X,), {"scale": True}, "argument 'scale' must be a float, not bool"),
        ((X,), {"scale": torch.ones(())}, "argument 'scale' must be a float, not Tensor"),
        ((X,), {"negate": 1}, "argument 'negate' must be a bool, not int"),
        ((X,), {"mode": b"square"}, "argument 'mode' must be a str, not bytes"),
        ((X,), {"like": X}, "argument 'like' is only for calls with no array input"),
    ],
)
def test_a_bad_call_names_the_op_and_the_argument(lib, args, kwargs, message):
    with pytest.raises(TypeError, match=rf"affine\(\): {message}"):
        lib.affine(*args, **kwargs)


@pytest.mark.parametrize("text", ["square\0", "\ud800"])
def test_a_string_must_be_plain_text(lib, text):
    with pytest.raises(ValueError, match="argument 'mode'"):
        lib.affine(X, mode=text)


@pytest.mark.parametrize("count", [3, np.int8(3), np.uint64(3), np.array(3), torch.tensor(3)])
def test_ints(count):
    assert ops.one_hot(LABELS, count).shape == (2, 3)


@pytest.mark.parametrize("count", [True, np.True_, 3.0, np.float32(3), np.array(3.0), "3", None])
def test_what_is_not_an_int(count):
    with pytest.raises(TypeError, match="'num_classes' must be an int"):
        ops.one_hot(LABELS, count)


def test_an_int_must_fit_64_bits():
    with pytest.raises(ValueError, match="'num_classes' does not fit in 64 bits"):
        ops.one_hot(LABELS, 2**63)


@pytest.mark.parametrize(
    "size", [(2, 3), [2, np.int8(3)], torch.Size([2, 3]), range(2, 4), np.array([2, 3])]
)
def test_int_lists(size):
    assert ops.empty_permuted(size, (0, 1)).shape == (2, 3)


@pytest.mark.parametrize(
    "size", [2, "23", b"23", (2, 3.0), [True, 3], {2, 3}, ((2, 3),), np.ones(2)]
)
def test_what_is_not_an_int_list(size):
    with pytest.raises(TypeError, match="'size' must be a sequence of ints"):
        ops.empty_permuted(size, (0, 1))


def test_a_lone_int_fills_a_list_of_declared_length(lib):
    assert lib.full(3, 7).tolist() == [[7] * 3] * 3
    assert lib.full(np.array(1), True, dtype=bool).tolist() == [[True]]


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [
        ("int16", "int16"),
        (np.float32, "float32"),
        (np.longlong, "int64"),
        (np.dtype("u1"), "uint8"),
        (ml_dtypes.bfloat16, "bfloat16"),
        (torch.bfloat16, "bfloat16"),
        (float, "float64"),
        (int, "int64"),
        (bool, "bool"),
    ],
)
def test_dtypes_in_any_spelling_leave_the_library_alone(dtype, expected):
    assert ops.to(X, dtype).dtype.name == expected
    assert ops.to(torch.ones(2), dtype).dtype == getattr(torch, expected)


@pytest.mark.parametrize("dtype", [complex, "complex64", np.complex64, torch.complex128])
def test_complex_dtypes_are_refused_by_name(dtype):
    with pytest.raises(TypeError, match=r"'dtype' .*complex numbers are not supported"):
        ops.to(X, dtype)


@pytest.mark.parametrize(
    "dtype", ["float", np.uint32, torch.uint16, np.dtype("f4").newbyteorder(), str, 4, None]
)
def test_other_dtypes_are_refused(dtype):
    with pytest.raises(TypeError, match=r"to\(\): argument 'dtype'"):
        ops.to(X, dtype)


def test_overloads_are_tried_in_order(lib):
    ints = np.array([10])
    assert lib.shift(ints, 3).item() == 13
    assert lib.shift(ints, np.array([3])).item() == 7
    assert lib.shift(ints, 3.0).item() == 30
    assert lib.shift(np.array([10.0]), 3).item() == 30
    assert lib.shift(ints).item() == 5


def test_overloads_by_name(lib):
    ints = np.array([10])
    assert [
        op(ints, 3).item() for op in (lib.shift.Scalar, lib.shift.Tensor, lib.shift.default)
    ] == [13, 7, 30]
    assert ops.add.default(1, 2).item() == 3


def test_no_matching_overload_gives_each_reason(lib):
    with pytest.raises(TypeError, match="no overload") as raised:
        lib.shift(LABELS, "3")
    for text in ("shift.Scalar(", "must be an int", "shift.Tensor(", "must be a float"):
        assert text in str(raised.value)


def test_ops_describe_themselves(lib):
    assert lib.sum_and_less.__name__ == "sum_and_less"
    assert "The sum, and whether" in lib.sum_and_less.__doc__
    assert repr(ops.mul) == "<opsmith op mul(Tensor self, Tensor other) -> Tensor>"
    assert repr(lib.shift) == "<opsmith op shift, with 3 overloads>"
    assert "affine" in dir(lib) and "affine" in repr(lib)
    assert "one_hot" in ops.__all__ and ops._library._schema.is_file()


def test_an_op_is_its_own_copy():
    assert copy.copy(ops.add) is ops.add
    assert copy.deepcopy({"op": ops.add})["op"] is ops.add


def test_an_op_keeps_its_library_alive_and_no_longer(lib, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delitem(sys.modules, "torch")  # torch.ops would hold on to it.
        library = opsmith.Library("again", lib._binary, lib._schema)
    op, watcher = library.affine, weakref.ref(library)
    del library
    gc.collect()
    assert watcher() is not None and op(X).tolist() == [2, 4]
    del op
    gc.collect()
    assert watcher() is None


def test_a_file_that_is_no_library(tmp_path):
    binary = tmp_path / "broken.so"
    binary.write_text("not a shared object")
    with pytest.raises(RuntimeError, match=r"broken\.so"):
        opsmith.Library("broken", binary, binary)


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
def test_calls_leak_nothing_even_when_they_fail(lib, convert):
    x, labels = convert(np.ones((3, 3), np.float32)), convert(np.array([0, 1000]))
    dims, swapped, scalar = [1, 0], np.ones(3, np.dtype("f4").newbyteorder()), np.float32(2)
    good = [
        lambda: ops.add(x, scalar, alpha=scalar),
        lambda: ops.add(x, x.T, out=x),
        lambda: ops.sqrt(swapped),
        lambda: ops.permute_copy(x, dims),
        lambda: ops.empty_strided(dims, (5, 5), like=x, dtype=x.dtype),
        lambda: ops.empty_strided((2, 2), (5, 9), like=x, dtype=np.float32),
        lambda: lib.sum_and_less(x, x),
        lambda: lib.shift(labels, 0.5),
    ]
    bad = [
        lambda: ops.one_hot(labels, 3),
        lambda: ops.add(x, labels),
        lambda: ops.add(swapped, x, out=dims),
        lambda: ops.permute_copy(x, [0, scalar]),
        lambda: lib.shift(x, dims),
    ]

    def measure(rounds):
        for _ in range(rounds):
            for call in good:
                call()
            for call in bad:
                with pytest.raises((TypeError, ValueError, IndexError)):
                    call()
        gc.collect()
        sys._clear_type_cache()  # It keeps the names of recent attribute look-ups.
        watched = (x, labels, dims, swapped, scalar, x.dtype, scalar.dtype, lib)
        return [sys.getrefcount(item) for item in watched], sys.getallocatedblocks()

    references, blocks = measure(50)
    later_references, later_blocks = measure(1000)
    assert later_references == references
    assert later_blocks - blocks < 300
