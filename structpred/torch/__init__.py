"""The decoders and losses as a PyTorch module, on the same kernels.

Tensors go to the kernels and come back by DLPack, so on a GPU nothing goes through the host.
"""

from .batch import TreeBatch
from .layer import Nodes, TreeLayer

__all__ = ["Nodes", "TreeBatch", "TreeLayer"]
