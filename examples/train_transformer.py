"""Trains a small transformer block with Opsmith's ops, beside the same model in plain PyTorch.

The task is to continue a sequence that counts up in steps of its own.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

import opsmith
from opsmith import ops

TOKENS, WIDTH, HEADS, BATCH, LENGTH = 32, 64, 4, 16, 24


class Kernels(NamedTuple):
    rms_norm: Callable[..., Tensor]
    swiglu: Callable[[Tensor, Tensor], Tensor]
    cross_entropy: Callable[[Tensor, Tensor], Tensor]


PLAIN = Kernels(
    functional.rms_norm, lambda gate, up: functional.silu(gate) * up, functional.cross_entropy
)


def opsmith_kernels() -> Kernels:
    here = Path(__file__).parent
    return Kernels(
        ops.rms_norm,
        opsmith.load(here / "swiglu.yaml").swiglu,
        opsmith.load(here / "cross_entropy.yaml").cross_entropy,
    )


class Model(nn.Module):
    def __init__(self, kernels: Kernels) -> None:
        super().__init__()
        self.kernels = kernels
        self.embedding = nn.Embedding(TOKENS, WIDTH)
        self.positions = nn.Parameter(torch.randn(LENGTH, WIDTH))
        self.gains = nn.ParameterList(torch.ones(WIDTH) for _ in range(3))
        self.attention_in = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.attention_out = nn.Linear(WIDTH, WIDTH, bias=False)
        self.widen = nn.Linear(WIDTH, 4 * WIDTH, bias=False)
        self.narrow = nn.Linear(2 * WIDTH, WIDTH, bias=False)
        self.head = nn.Linear(WIDTH, TOKENS, bias=False)

    def norm(self, x: Tensor, number: int) -> Tensor:
        return self.kernels.rms_norm(x, (WIDTH,), self.gains[number], eps=1e-6)

    def attend(self, x: Tensor) -> Tensor:
        heads = self.attention_in(x).unflatten(-1, (3, HEADS, -1))
        query, key, value = heads.permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        return mixed.transpose(1, 2).flatten(2)

    def forward(self, tokens: Tensor, targets: Tensor) -> Tensor:
        x = self.embedding(tokens) + self.positions
        x = x + self.attention_out(self.attend(self.norm(x, 0)))
        gate, up = self.widen(self.norm(x, 1)).chunk(2, dim=-1)
        x = x + self.narrow(self.kernels.swiglu(gate, up))
        logits = self.head(self.norm(x, 2))
        return self.kernels.cross_entropy(logits.flatten(0, 1), targets.flatten())


def train(kernels: Kernels, steps: int, backend: str | None = None) -> list[float]:
    """The loss at each step. With a `backend`, the model is compiled."""
    torch.manual_seed(0)
    model = Model(kernels)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    forward = torch.compile(model, fullgraph=True, backend=backend) if backend else model
    losses = []
    for _ in range(steps):
        start, step = torch.randint(TOKENS, (BATCH, 1)), torch.randint(1, 4, (BATCH, 1))
        sequence = (start + step * torch.arange(LENGTH + 1)) % TOKENS
        loss = forward(sequence[:, :-1], sequence[:, 1:])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100, help="default: 100")
    parser.add_argument("--backend", default="inductor", help="torch.compile's; default: inductor")
    options = parser.parse_args()
    kernels = opsmith_kernels()
    runs = {
        "PyTorch": train(PLAIN, options.steps),
        "Opsmith": train(kernels, options.steps),
        "compiled": train(kernels, options.steps, options.backend),
    }
    print("step", *(f"{name:>10}" for name in runs))
    for step in range(0, options.steps, max(options.steps // 10, 1)):
        print(f"{step:4}", *(f"{losses[step]:10.5f}" for losses in runs.values()))


if __name__ == "__main__":
    main()
