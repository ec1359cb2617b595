"""The derived ops that make gradients are inferred, split and batched like any other."""

import pytest

from opsmith import gradients
from opsmith.batching import SUMMED, splits
from opsmith.rules.hosts import Host
from support.arrays import scrambled
from support.bridging import check_agreement, check_splits, check_vmap
from support.calls import run_on_copies, valid_calls


def derived_calls(rng, overload, count):
    """Those that pulling back through random calls makes."""
    calls = []

    def call(derived, arguments):
        calls.append((derived, arguments, run_on_copies(derived, arguments)))
        return calls[-1][-1]

    for arguments, results in valid_calls(rng, overload, count):
        floating = [k for k, value in enumerate(arguments) if gradients.is_floating(value)]
        wanted = [k for k in floating if rng.random() < 0.7]
        cotangents = [result if gradients.is_floating(result) else None for result in results]
        gradients.pull_back(overload, arguments, cotangents, wanted, call, results.__getitem__)
    return calls


@pytest.mark.parametrize("name", ["turn", "share", "take_rows"])
def test_derived_ops_agree_with_their_rules(kinds, rng, name):
    calls = derived_calls(rng, kinds._overload(name, ""), 40)
    for derived, arguments, results in calls:
        assert check_agreement(rng, derived, arguments, Host(), scrambled, None)
        check_splits(rng, derived, arguments, results)
        check_vmap(rng, derived, arguments)
    found = [split for call in calls for split in splits(*call[:2])]
    assert found if name == "share" else any(SUMMED in split.results for split in found)
