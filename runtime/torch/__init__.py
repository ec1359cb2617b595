"""Puts every op in `torch.ops`, and serves the calls that PyTorch has to see.

Opsmith imports it when a library or a tensor turns up in a program that has imported PyTorch.
"""

from importlib import import_module

from opsmith.library import live_libraries
from opsmith.torch.calls import call
from opsmith.torch.registry import register

__all__ = ["call", "register"]

# Last, since making a library calls `register`.
import_module("opsmith.ops")
for _library in live_libraries().values():
    register(_library)
