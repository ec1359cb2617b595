import pytest

from examples import train_transformer

STEPS = 30


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("backend", [None, "aot_eager"])
def test_the_loss_follows_plain_pytorchs(backend):
    expected = train_transformer.train(train_transformer.PLAIN, STEPS)
    losses = train_transformer.train(train_transformer.opsmith_kernels(), STEPS, backend)
    assert losses == pytest.approx(expected, rel=1e-3)
    assert losses[-1] < losses[0] / 2
