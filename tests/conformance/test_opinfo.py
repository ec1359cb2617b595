"""The built-in ops agree with PyTorch on its own OpInfo samples, but where it is wrong."""

import re
from collections import Counter
from math import isfinite, isnan

import numpy as np
import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db

from opsmith import ops
from opsmith.codegen.verification.devices import TorchDevice
from opsmith.codegen.verification.exact.model import expect
from opsmith.codegen.verification.floats import as_list
from opsmith.codegen.verification.judging import readings
from opsmith.overloads import choose
from support.maths import BUILT_IN

PAGE = (BUILT_IN.path.parent / "docs" / "accuracy.md").read_text(encoding="utf-8")
LISTED = set(re.findall(r"`(\w+)`", PAGE.partition("## Where PyTorch is wrong")[2]))

DTYPES = (torch.float32, torch.float64, torch.bfloat16, torch.int64, torch.bool)
TOLERANCES = {torch.float32: 1e-4, torch.float64: 1e-7, torch.bfloat16: 0.04}
MOST_ELEMENTS = 3000
# Of each sort of difference, how many elements mpmath is asked about.
DISPUTES = 2

# Calls that docs/ops.md lists as refused, by what the refusal says.
REFUSED = {
    "all": r"len\(dim\) > 0",
    "any": r"len\(dim\) > 0",
    "clone": "memory_format",
    "gather": r"as many dims as, and be no smaller than, \[[^]]*\b0\b",
    "hardtanh": "must be a 64-bit integer",
    "where": "not complex",
}


def our_name(info):
    names = [info.name, *(alias.name for alias in info.aliases)]
    plain = (re.sub(r"^(torch\.)?(special|linalg|nn\.functional)\.", "", name) for name in names)
    return next((name for name in plain if name in ops.__all__), None)


# Every sample of `to` moves to a device, and ours only casts.
INFOS = [
    info
    for info in op_db
    if our_name(info) not in (None, "to") and info.variant_test_name != "complex"
]


def our_call(name, sample):
    """OpInfo puts a tensor first, whatever the function does."""
    arguments = [sample.input, *sample.args]
    keywords = {key: value for key, value in sample.kwargs.items() if key != "requires_grad"}
    if name == "polygamma":
        return [keywords.pop("n", None) if "n" in keywords else arguments[1], arguments[0]], {}
    if name == "where":
        arguments[:2] = arguments[1], arguments[0]
    return arguments, keywords


def samples(info):
    for dtype in (dtype for dtype in DTYPES if dtype in info.supported_dtypes("cpu")):
        # These add extreme values and layouts, and are many.
        make = info.reference_inputs if dtype is torch.float32 else info.sample_inputs
        torch.manual_seed(0)
        for sample in make("cpu", dtype):
            tensors = [item for item in (sample.input, *sample.args) if torch.is_tensor(item)]
            # With no tensor, a call is NumPy's.
            is_pytorchs = tensors or "dtype" in sample.kwargs
            if is_pytorchs and all(tensor.numel() <= MOST_ELEMENTS for tensor in tensors):
                yield sample


def assert_ours_is_right(name, arguments, keywords, place, ours, theirs):
    overload, given, _, _ = choose(getattr(ops, name), tuple(arguments), keywords)
    subject = BUILT_IN.subjects[".".join(filter(None, (overload.name, overload.overload)))]

    def at_place(parameter, value):
        if parameter not in subject.entry.tensors or value is None:
            return value
        element = torch.as_tensor(value, dtype=ours.dtype).expand(ours.shape)[place]
        return TorchDevice("cpu").fetch(element.reshape(1).clone())

    element = {p.name: at_place(p, v) for p, v in zip(subject.entry.parameters, given, strict=True)}
    expected = expect(subject, element).results
    found = (TorchDevice("cpu").fetch(x[place].reshape(1).clone()) for x in (ours, theirs))
    (mine,), (its,) = (readings(subject, element, expected, [x]) for x in found)
    if mine.excuse:
        inputs = [as_list(x)[0] for x in element.values() if isinstance(x, np.ndarray)]
        # PyTorch casts a degree to int64.
        is_extreme = any(not isfinite(x) or abs(x) >= 2**63 for x in inputs)
        assert is_extreme or isnan(its.actual), (element, mine, its)
    else:
        assert not mine.fails and its.error > mine.error, (element, mine, its)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("info", INFOS, ids=lambda info: info.full_name)
def test_samples(info):
    name, compared, disputes = our_name(info), 0, Counter()
    for sample in samples(info):
        try:
            theirs = info.op(sample.input, *sample.args, **sample.kwargs)
        except (RuntimeError, TypeError):
            continue
        arguments, keywords = our_call(name, sample)
        try:
            ours = getattr(ops, name)(*arguments, **keywords)
        except (TypeError, ValueError) as refusal:
            assert re.search(REFUSED.get(name, "^$"), str(refusal)), sample
            continue
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), sample
        compared += 1
        if name.startswith("empty"):
            assert not ours.numel() or ours.stride() == theirs.stride(), sample
            continue
        tolerance = TOLERANCES.get(ours.dtype, 0)
        differs = ~torch.isclose(ours, theirs, tolerance, tolerance / 10, equal_nan=True)
        for place in map(tuple, differs.nonzero()[:100].tolist()):
            assert name in LISTED, (sample, place, ours[place], theirs[place])
            pair = ours[place].item(), theirs[place].item()
            disputes[sort := (ours.dtype, *map(isfinite, pair), *map(isnan, pair))] += 1
            if disputes[sort] <= DISPUTES:
                assert_ours_is_right(name, arguments, keywords, place, ours, theirs)
    assert compared


def test_every_op_that_pytorch_has_is_sampled():
    sampled = {subject.name for info in INFOS for subject in BUILT_IN.named(our_name(info))}
    assert set(BUILT_IN.subjects) - sampled == {"to", "trigamma", "trunc_divide"}
