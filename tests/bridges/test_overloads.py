"""Choosing, running and composing overloads, handing calls over, and what `help` shows."""

import inspect
import pydoc
import re
import subprocess
import sys

import numpy as np
import pytest

import opsmith
from opsmith import ops
from opsmith.library import live_libraries
from opsmith.overloads import choose, overloads_of
from support.calls import run_on_copies
from support.schemas import entry, write_schema


def test_choose_gives_the_overload_and_a_plain_value_for_each_parameter():
    x, out = np.ones((2, 3)), np.empty(2)
    overload, arguments, given_out, like = choose(ops.var, (x, np.int8(1), False), {"out": out})
    assert overload is overloads_of(ops.var.dim)[0]
    assert arguments[0] is x
    assert repr(arguments[1:]) == "((1,), False, False)"
    assert given_out is out
    assert like is None
    assert repr(choose(ops.layer_norm, (x, np.array([3])), {"eps": 1})[1][1:]) == (
        "((3,), None, None, 1.0)"
    )


def test_choose_raises_what_the_call_would():
    for args in [(np.ones(3), "dim"), (), (np.ones(3, np.complex64),)]:
        with pytest.raises(TypeError) as called:
            ops.var(*args)
        with pytest.raises(TypeError) as chosen:
            choose(ops.var, args, {})
        assert str(chosen.value) == str(called.value)


def test_run_gives_mutated_arguments_too(kinds):
    table = np.zeros((2, 2), np.float32)
    (result,) = overloads_of(kinds.add_rows_)[0].run((table, np.array([1]), np.ones((1, 2))))
    assert result is table
    assert table.tolist() == [[0, 0], [1, 1]]


@pytest.mark.parametrize("mode", ["sum", "none"])
def test_compose_follows_mutation_through_a_functional_call(kinds, mode):
    (overload,) = overloads_of(kinds.exchange_twice)
    x, y = np.float32([[1, 2, 3]]), np.float32([4, 5, 6])
    result, mutated = overload.compose((x, y, mode), run_on_copies)
    assert x.tolist() == [[1, 2, 3]]
    np.testing.assert_array_equal(result, kinds.exchange_twice(x, y, mode))
    np.testing.assert_array_equal(mutated, x)


def test_an_argument_can_take_the_whole_call():
    class Taker:
        def __opsmith_call__(self, op, args, kwargs):
            return op, args, kwargs

    taker = Taker()
    assert ops.add(1.0, taker, alpha=2) == (ops.add, (1.0, taker), {"alpha": 2})


def test_loading_a_name_again_replaces_it(tmp_path):
    schema = write_schema(tmp_path, entry("twice(Tensor x) -> Tensor", "x + x"))
    first, second = (opsmith.load(schema, name="replaced") for _ in range(2))
    assert first.twice(np.float32([1])) == 2
    assert live_libraries()["replaced"] is second


def test_every_op_has_a_signature_and_help(kinds):
    assert str(inspect.signature(kinds.blend)) == "(self, other, bias=None, gain=2.0, *, out=None)"
    assert str(inspect.signature(kinds.add_rows_)) == "(table, rows, values)"
    assert str(inspect.signature(kinds.filled)) == (
        "(size, value, *, dtype=None, device=None, out=None, like=None)"
    )
    assert str(inspect.signature(ops.var)) == "(*args, **kwargs)"
    assert "unbiased=True" in str(inspect.signature(ops.var.dim))
    page = pydoc.plain(pydoc.render_doc(kinds.blend))
    assert "blend(self, other, bias=None, gain=2.0, *, out=None)\n" in page
    assert "Mixes two arrays." in page
    for name in ops.__all__:
        op = getattr(ops, name)
        assert f"{op.__name__}{inspect.signature(op)}" in pydoc.plain(pydoc.render_doc(op))


def test_an_ordinary_call_imports_none_of_the_bridges():
    code = """if True:
        import sys, numpy
        from opsmith import ops
        ops.var(numpy.ones(3), False)
        print(*sorted(name for name in sys.modules if name.startswith("opsmith.")))
    """
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "opsmith.ops" in shown.stdout
    assert not re.search("handover|overloads|rules|jax|neighbours|codegen", shown.stdout)
