"""What NumPy and PyTorch hand over, and what must not be taken at face value."""

import warnings

import numpy as np
import pytest
import torch

from opsmith import ops
from support.arrays import assert_identical


def test_numpy_results_own_their_data():
    for result in (
        ops.sqrt(np.ones((3, 4)).T),
        ops.one_hot(np.array([1])),
        ops.empty_permuted((2, 3), (1, 0)),
    ):
        assert type(result) is np.ndarray and result.flags.owndata and result.flags.writeable


def test_read_only_and_reversed_inputs():
    x = np.frombuffer(np.array([1.0, 4.0, 9.0]).tobytes())[::-1]
    assert ops.sqrt(x).tolist() == [3, 2, 1]


def test_byte_swapped_inputs_are_converted():
    x = np.arange(6, dtype=np.int32).reshape(2, 3).T
    assert_identical(ops.add(x.astype(x.dtype.newbyteorder()), 1), x + 1)


def test_a_field_of_a_packed_record():
    records = np.zeros(100, [("flag", "u1"), ("value", "f8")])
    records["value"] = np.arange(100)
    ops.mul(records["value"], 2, out=records["value"])
    assert records.tolist() == [(0, 2.0 * k) for k in range(100)]


def test_a_memory_map_is_a_plain_array(tmp_path):
    mapped = np.memmap(tmp_path / "values", np.float32, "w+", shape=3)
    assert ops.add(mapped, 1, out=mapped).tolist() == [1, 1, 1]


def test_an_unknown_subclass_would_lose_its_meaning():
    with pytest.raises(TypeError, match="'self' is a Metres, a subclass"):
        ops.sqrt(np.ones(2).view(type("Metres", (np.ndarray,), {})))


@pytest.mark.parametrize(
    "dtype", ["uint16", "uint64", "longdouble", "object", "U1", "m8[s]", "V2", "T"]
)
def test_unsupported_numpy_dtypes(dtype):
    with pytest.raises(TypeError, match=r"'self' has dtype .*, but must have bool, uint8"):
        ops.sqrt(np.zeros(2, dtype))


@pytest.mark.parametrize(
    "x", [np.ones(2, complex), torch.ones(2, dtype=torch.complex64), torch.tensor([1j]).conj()]
)
def test_complex_arrays_are_refused(x):
    with pytest.raises(TypeError, match="complex"):
        ops.mul(x, 2)


def test_libraries_do_not_mix():
    with pytest.raises(TypeError, match="'other' is a PyTorch array, but must be a NumPy array"):
        ops.add(np.ones(2), torch.ones(2))


def test_torch_results_are_ordinary_tensors():
    result = ops.sqrt(torch.full((6,), 4.0))
    assert type(result) is torch.Tensor and result._base is None
    assert result.resize_(100)[:6].tolist() == [2] * 6
    assert result.untyped_storage().nbytes() == 400


def test_offsets_and_arbitrary_strides_of_single_dims():
    x = torch.arange(10.0).as_strided((1, 3), (2**62, 2), 4)
    assert ops.add(x, 1).tolist() == [[5, 7, 9]]


def test_a_lazily_negated_tensor():
    negated = torch.tensor([1 + 5j, 1 - 7j]).conj().imag
    assert negated.is_neg()
    assert ops.mul(negated, 1).tolist() == [-5, 7]
    with pytest.raises(ValueError, match="'out' is a lazily negated view"):
        ops.mul(torch.ones(2), 1, out=negated)


@pytest.mark.parametrize(
    "x", [torch.ones(2, requires_grad=True), torch.nn.Parameter(torch.ones(2))]
)
def test_gradients_are_never_dropped(x):
    assert ops.sqrt(x).requires_grad
    for source, out in [(torch.ones(2), x), (x, torch.ones(2))]:
        with pytest.raises(TypeError, match="'out' records no gradient"):
            ops.sqrt(source, out=out)
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            result = ops.add(x, x)
        assert type(result) is torch.Tensor and result.tolist() == [2, 2]


def test_writing_to_a_saved_tensor_is_noticed():
    weight, saved = torch.ones(2, requires_grad=True), torch.ones(2)
    loss = (weight * saved).sum()
    ops.add(saved, 1, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def freed(start):
    x = torch.ones(4000)[start:]
    x.untyped_storage().resize_(0)
    return x


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: torch.ones(2).to_sparse(), "sparse"),
        (lambda: torch.nested.nested_tensor([torch.ones(2), torch.ones(3)]), "plain tensor"),
        (lambda: freed(0), "memory"),
        (lambda: freed(2000), "memory"),
    ],
)
def test_tensors_without_plain_memory(make, message):
    with warnings.catch_warnings(action="ignore"):
        x = make()
    # Formatting a failure's arguments would read the memory, so no tensor is one.
    with pytest.raises(TypeError, match=f"sqrt.*'self'.*{message}"):
        ops.sqrt(x)


def test_the_default_device_applies_only_without_inputs():
    x = torch.ones(2)
    with torch.device("meta"):
        assert ops.add(x, x).tolist() == [2, 2]
        assert ops.to(x, torch.int8).tolist() == [1, 1]
        assert ops.empty_strided((1,), (1,), dtype=torch.int8, device="cpu").is_cpu
        assert ops.empty_strided((1,), (1,), dtype=torch.int8).is_meta
    with torch.device("cpu"):
        assert ops.empty_strided((1,), (1,), dtype=torch.int8).is_cpu


@pytest.mark.parametrize("length", [300_007, 9_000_001])
def test_large_numpy_results_are_aligned_and_still_resize(length):
    handler = np._core.multiarray.get_handler_name()
    result = ops.add(np.arange(length, dtype=np.int32), 1)
    assert result.flags.owndata and result.ctypes.data % 64 == 0
    assert np._core.multiarray.get_handler_name() == handler
    result.resize(length + 1000, refcheck=False)
    assert result[length - 2 : length + 1].tolist() == [length - 1, length, 0]
    result.resize(2, refcheck=False)
    assert result.tolist() == [1, 2]


def test_results_follow_inference_mode():
    x = torch.ones(2)
    with torch.inference_mode():
        assert ops.add(x, x).is_inference()
    assert not ops.add(x, x).is_inference()
