"""Where Opsmith meets Python's and NumPy's C interfaces. It needs no other array library."""

import gc
import inspect
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import opsmith
from opsmith import ops

pytestmark = pytest.mark.filterwarnings("error")
C_TYPES = [np.byte, np.ubyte, np.short, np.intc, np.long, np.longlong, np.intp, np.half, np.double]


@pytest.mark.parametrize("kind", [*C_TYPES, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2])
def test_each_c_type_keeps_its_width(kind):
    x = np.array([1, 2, 3]).astype(kind)
    copy = ops.clone(x[::-1])
    assert (copy.dtype, copy.tolist()) == (x.dtype, [3, 2, 1])
    assert ops.to(np.float32([2]), kind).dtype == x.dtype


@pytest.mark.parametrize("number", [2**31, 2**40 + 1, -(2**63), np.longlong(2**62 + 1)])
def test_an_integer_keeps_64_bits(number):
    zero, one = np.zeros(1, np.int64), np.ones(1, np.int64)
    assert ops.add(zero, number).tolist() == ops.add(zero, one, alpha=number).tolist() == [number]


def test_results_are_numpys_own():
    for size in (3, 1 << 21):
        result = ops.sqrt(np.full(size, 4.0))
        assert type(result) is np.ndarray and result.flags.owndata and result.flags.writeable
        result.resize(2 * size, refcheck=False)
        assert result[size - 1 : size + 1].tolist() == [2, 0]


def test_arrays_of_other_makes():
    swapped = np.arange(3.0).astype(">f8")
    frozen = np.frombuffer(bytes(25), np.float64, offset=1)
    assert ops.add(swapped, frozen).tolist() == [0, 1, 2]
    assert ops.neg(np.ma.array([1, 2], mask=[0, 1])).tolist() == [-1, None]
    with pytest.raises(ValueError, match="out"):
        ops.neg(swapped, out=frozen)
    for refused in (np.array(["a"], np.dtypes.StringDType()), np.ones(1, np.longdouble)):
        with pytest.raises(TypeError, match="neg"):
            ops.neg(refused)


def test_calls_keep_no_reference():
    x = np.ones(3)
    before = sys.getrefcount(x), sys.getrefcount(x.dtype)
    for _ in range(100):
        ops.add(x, other=x, out=x)
        with pytest.raises(TypeError):
            ops.add(x, "text")
    gc.collect()
    assert (sys.getrefcount(x), sys.getrefcount(x.dtype)) == before


def test_an_op_describes_itself():
    assert [*inspect.signature(ops.softmax).parameters][:2] == ["self", "dim"]
    assert "softmax(Tensor self" in ops.softmax.__doc__


def test_threads():
    x = np.arange(100_000.0)
    with ThreadPoolExecutor(4) as pool:
        totals = pool.map(lambda k: float(ops.sum(ops.add(x, k))), range(16))
        assert [*totals] == [x.sum() + k * x.size for k in range(16)]


def test_a_schema_loads_differentiates_and_is_freed():
    library = opsmith.load("- {func: 'cube(Tensor x) -> Tensor', dtypes: double, pointwise: x**3}")
    result, pull_back = opsmith.vjp(library.cube, np.array([2.0]))
    assert (result.tolist(), pull_back(np.ones(1))[0].tolist()) == ([8], [12])
    # Where PyTorch is loaded, torch.ops holds the first library of this name and code.
    opsmith.Library("unused", library._binary, library._schema)
    unused = weakref.ref(opsmith.Library("unused", library._binary, library._schema))
    gc.collect()
    assert unused() is None
