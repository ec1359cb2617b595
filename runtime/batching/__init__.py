"""Which dims of a call can be split or batched, worked out from the op's kind and rules.

Dask, DTensor and the vmaps of PyTorch and JAX share it, and labelled arrays follow its dims.
"""

from opsmith.batching.relating import Related, related_dims, repeated_dims
from opsmith.batching.splitting import SUMMED, Split, splits
from opsmith.batching.vmapping import vmap

__all__ = ["SUMMED", "Related", "Split", "related_dims", "repeated_dims", "splits", "vmap"]
