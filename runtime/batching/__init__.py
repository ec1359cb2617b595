"""Which dims of a call can be split or batched, worked out from the op's kind and rules.

Dask, DTensor and the vmaps of PyTorch and JAX share it.
"""

from opsmith.batching.splitting import SUMMED, Split, splits
from opsmith.batching.vmapping import vmap

__all__ = ["SUMMED", "Split", "splits", "vmap"]
