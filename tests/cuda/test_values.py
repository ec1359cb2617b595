"""Every built-in op gives the CPU's bits, through both of its kernels."""

import itertools

import numpy as np
import pytest

from opsmith import ops
from opsmith.codegen.dtypes import DType
from opsmith.codegen.language.samples import read_samples
from opsmith.codegen.schema.model import OpKind
from opsmith.codegen.schema.parameters import ParameterType
from support.arrays import DTYPES, INTEGERS, numpy_dtype
from support.devices import assert_matches_cpu, laid_out, real_devices, run_on, skip_unless_held
from support.exact import awkward_values
from support.nvcc import built_in_entries, is_sampled

COUNT = 2048
FLOAT8 = ["float8_e4m3fn", "float8_e5m2"]
SCALARS = {
    ParameterType.BOOL: [False, True],
    ParameterType.INT: [0, 1, 2, 5, 40],
    ParameterType.FLOAT: [0.3, 2.0],
    ParameterType.SCALAR: [1, 3],
}
ELEMENTWISE = [
    entry
    for entry in built_in_entries()
    if entry.kind is OpKind.POINTWISE
    and all(
        p.type in (ParameterType.TENSOR, ParameterType.STRING, *SCALARS) for p in entry.parameters
    )
]


@pytest.mark.gpu
def test_a_real_gpu_runs_these_tests_too():
    if not real_devices():
        pytest.skip("no GPU: only the host executor ran the kernels")
    for make_device in real_devices().values():
        assert run_on(make_device(), ops.add, np.arange(3), 1).tolist() == [1, 2, 3]


def test_no_built_in_op_is_left_out():
    """test_kinds.py has the rowwise ops, the gathers and scatter_add."""
    others = {
        entry.signature.name
        for entry in built_in_entries()
        if entry not in ELEMENTWISE and entry.kind not in (OpKind.ROWWISE, OpKind.COMPOSE)
    }
    moves = {"to", "permute_copy", "one_hot", "gather", "index_select", "scatter_add"}
    assert others == moves | {"empty_permuted", "empty_strided"}


@pytest.mark.parametrize(
    "entry", [*filter(is_sampled, ELEMENTWISE)], ids=lambda entry: entry.signature.full_name
)
def test_elementwise(device, dtypes_of, rng, entry):
    def choices(parameter, dtype):
        if parameter.type is ParameterType.STRING:
            return read_samples(entry)[parameter.name].literals
        if parameter.type is not ParameterType.TENSOR:
            return SCALARS[parameter.type]
        fixed = entry.tensor_dtypes[parameter.name]
        own = numpy_dtype((fixed if isinstance(fixed, DType) else dtype).name)
        return [awkward_values(own, COUNT, rng)]

    op = getattr(ops, entry.signature.name)
    names = [parameter.name for parameter in entry.parameters]
    for dtype, offset in itertools.product(dtypes_of(entry), [0, 1]):
        every = itertools.product(*(choices(p, dtype) for p in entry.parameters))
        calls = [dict(zip(names, values, strict=True)) for values in every]
        taken = [call for call in (as_taken(op, call) for call in calls) if call]
        assert taken
        for call in taken:
            placed = {k: laid_out(v, offset=offset) if np.ndim(v) else v for k, v in call.items()}
            assert_matches_cpu(device, op, **placed)


def as_taken(op, arguments):
    """Without any zero that the op would divide by, or None if it refuses the scalars."""
    try:
        op(**arguments)
    except ZeroDivisionError:
        return {name: np.where(value == 0, value + 1, value) for name, value in arguments.items()}
    except ValueError:
        return None
    return arguments


@pytest.mark.parametrize("source", DTYPES + FLOAT8)
def test_casts(device, rng, source):
    skip_unless_held(device, source)
    every_byte = np.arange(256, dtype=np.uint8)
    dtype = numpy_dtype(source)
    values = every_byte.view(dtype) if source in FLOAT8 else awkward_values(dtype, COUNT, rng)
    for target, offset in itertools.product(DTYPES + FLOAT8 * device.has_float8, [0, 1]):
        assert_matches_cpu(device, ops.to, laid_out(values, offset=offset), target)


@pytest.mark.parametrize("first", DTYPES)
def test_mixed_dtypes_convert_as_they_load(device, rng, first):
    condition = rng.random(COUNT) < 0.5
    for second in DTYPES:
        a, b = (awkward_values(numpy_dtype(name), COUNT, rng) for name in (first, second))
        assert_matches_cpu(device, ops.mul, a, b)
        assert_matches_cpu(device, ops.where, condition, a, b)


@pytest.mark.parametrize("dtype", DTYPES)
def test_numbers_stand_for_tensors(device, rng, dtype):
    values = awkward_values(numpy_dtype(dtype), COUNT, rng)
    for number, offset in itertools.product([True, 3, 0.1], [0, 1]):
        array = laid_out(values, offset=offset)
        assert_matches_cpu(device, ops.mul, array, number)
        assert_matches_cpu(device, ops.where, rng.random(COUNT) < 0.5, number, array)
    assert_matches_cpu(device, ops.to, 1, dtype, out=np.zeros((), numpy_dtype(dtype)))


def test_any_byte_but_zero_is_true(device):
    flags = np.arange(256, dtype=np.uint8)
    for offset in (0, 1):
        odd = laid_out(flags.view(bool), offset=offset)
        assert_matches_cpu(device, ops.to, odd, "int32")
        assert_matches_cpu(device, ops.where, odd, flags, 7)


@pytest.mark.parametrize("dtype", DTYPES)
def test_one_hot(device, rng, dtype):
    for classes, label_dtype in zip([1, 5, 16, 100, 1003], INTEGERS, strict=True):
        labels = rng.integers(0, classes, (7, 9)).astype(label_dtype)
        result = assert_matches_cpu(device, ops.one_hot, labels, classes, dtype=dtype)
        assert np.array_equal(result, np.eye(classes)[labels])
        assert_matches_cpu(device, ops.one_hot, labels, dtype=dtype)


def test_empty_factories_keep_their_strides(device):
    like = device.place(np.zeros(1, np.float32))
    permuted = ops.empty_permuted((2, 3, 4), (2, 0, 1), dtype="int8", like=like)
    gapped = ops.empty_strided((2, 3), (8, 2), dtype="int8", like=like)
    for array, expected in [(permuted, (3, 1, 6)), (gapped, (8, 2))]:
        assert type(array) is type(like)
        assert (array.stride() if hasattr(array, "stride") else array.strides) == expected


@pytest.mark.parametrize("label", [-1, 5, 2**40])
def test_a_bad_label_raises_and_leaves_the_gpu_usable(device, label):
    labels = np.array([0, 4, label, 2])
    for out in (None, laid_out(np.zeros((4, 5), np.int64), padding=1)):
        with pytest.raises(IndexError, match=f"one_hot.*index {label} is out of range for size 5"):
            run_on(device, ops.one_hot, labels, 5, out=out)
    assert_matches_cpu(device, ops.one_hot, labels[:2], 5)


def test_only_elements_that_exist_can_fail(device, lib):
    for count in (1, 33, 1025):
        ones = np.ones(count, np.int32)
        assert_matches_cpu(device, lib.gcd, ones, ones)
        with pytest.raises(ZeroDivisionError, match="gcd"):
            run_on(device, lib.gcd, ones, np.arange(count, dtype=np.int32)[::-1].copy())
