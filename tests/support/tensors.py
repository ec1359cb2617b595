"""Tensors for the tests of PyTorch, and the ops of tests/pytorch/ops.yaml in plain PyTorch."""

import subprocess
import sys
import textwrap

import torch


def draw(*shape, grad=False, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, requires_grad=grad)


def swiglu(gate, up, beta=1.0):
    return gate * torch.sigmoid(beta * gate) * up


def rms_norm(x, weight=1, *, eps=1e-6):
    return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + eps) * weight


def run_program(text, *arguments):
    """Runs Python in a new process, and gives what it printed."""
    command = [sys.executable, "-c", textwrap.dedent(text), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout
