"""The rules in Python agree with the rules in C++, and work on symbolic sizes."""

from pathlib import Path

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv, StatelessSymbolicContext

import opsmith
from opsmith import ops
from opsmith.overloads import Spec, choose, overloads_of
from opsmith.rules.hosts import Host, TorchHost
from support.arrays import scrambled
from support.bridging import check_agreement
from support.calls import overloads_to_test, random_arguments, valid_calls


class ReadsData:
    def find_range(self, array):
        return int(array.min()), int(array.max())


class NumPyWithData(ReadsData, Host):
    pass


class TorchWithData(ReadsData, TorchHost):
    pass


def as_torch(rng, array):
    order = tuple(map(int, rng.permutation(array.ndim)))
    dtype = getattr(torch, array.dtype.name)
    return torch.empty_permuted(array.shape, order, dtype=dtype).copy_(torch.from_numpy(array))


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_infer_agrees_with_the_core_on_results_and_errors(kinds, rng, library):
    setting = {
        "numpy": (NumPyWithData(), scrambled, None),
        "torch": (TorchWithData(), as_torch, torch.empty(())),
    }[library]
    for overload in overloads_to_test(kinds):
        calls = [random_arguments(rng, overload, wild=True) for _ in range(120)]
        calls += [arguments for arguments, _ in valid_calls(rng, overload, 20)]
        ran = sum(check_agreement(rng, overload, arguments, *setting) for arguments in calls)
        assert ran >= 10, overload


def symbolic(mode, *shape, dtype=torch.float32):
    tensor = torch.empty(shape, dtype=dtype)
    context = StatelessSymbolicContext([DimDynamic.DYNAMIC] * len(shape))
    return mode.from_tensor(tensor, symbolic_context=context)


def inferred(op, *args, **kwargs):
    overload, arguments, _, _ = choose(op, args, kwargs)
    return overload.infer(arguments)


def test_symbolic_sizes_get_only_the_guards_that_the_rules_need(kinds):
    mode = FakeTensorMode(shape_env=ShapeEnv())
    guards = mode.shape_env.guards
    x, labels = symbolic(mode, 5, 6, 7), symbolic(mode, 9, dtype=torch.int64)
    a, b, c = x.shape
    turned = x.transpose(0, 2)
    before = len(guards)
    cases = [
        (inferred(ops.mul, x, 2.0), (a, b, c), (b * c, c, 1)),
        (inferred(ops.exp, turned), (c, b, a), (1, c, b * c)),
        (inferred(ops.sum, x, 1), (a, c), (c, 1)),
        (inferred(ops.var, x, [0], True, True), (1, b, c), (b * c, c, 1)),
        (inferred(ops.layer_norm, x, [b, c]), (a, b, c), (b * c, c, 1)),
        (inferred(ops.one_hot, labels, c), (labels.shape[0], c), (c, 1)),
        (inferred(ops.index_select, x, 0, labels), (labels.shape[0], b, c), (b * c, c, 1)),
        (inferred(ops.empty_permuted, (a, b), (1, 0)), (a, b), (1, a)),
    ]
    for (spec,), shape, strides in cases:
        assert (str(spec.shape), str(spec.strides)) == (str(shape), str(strides))
    assert guards[before:] == []

    inferred(kinds.turn, symbolic(mode, 3, 8), 1.0)
    assert ["Mod" in str(guard.expr) for guard in guards[before:]] == [True]
    with pytest.raises(ValueError, match=r"add\(\): the arguments must broadcast together"):
        inferred(ops.add, x, turned)


def test_sizes_that_are_not_known_yet_are_taken_on_trust():
    mode = FakeTensorMode(shape_env=ShapeEnv())
    with mode:
        x, y = (torch.empty(mode.shape_env.create_unbacked_symint(), 4) for _ in range(2))
    (spec,) = inferred(ops.add, x, y)
    assert spec.shape[1:] == (4,)
    assert mode.shape_env.guards == []


def test_a_size_that_depends_on_data_comes_from_the_host():
    class Naming(Host):
        def new_size(self, most):
            return 100 + (most or 0)

    (one_hot,) = overloads_of(ops.one_hot)
    arguments = (Spec((3,), "int64"), -1, "bool")
    assert one_hot.infer(arguments, Naming()) == (Spec((3, 100), "bool", (100, 1)),)
    with pytest.raises(TypeError, match=r"one_hot\(\): the size of a result depends on data"):
        one_hot.infer(arguments)

    (nms,) = overloads_of(opsmith.load(Path(__file__).parents[2] / "examples/nms.yaml").nms)
    arguments = (Spec((7, 4), "float32"), Spec((7,), "float32"), 0.5)
    assert nms.infer(arguments, Naming()) == (Spec((107,), "int64", (1,)),)
