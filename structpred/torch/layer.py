"""The recursive network as a PyTorch module."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from structpred.backend import Backend
from structpred.errors import StructpredError
from structpred.model.network import recursion_parameters
from structpred.model.settings import ModelSettings
from structpred.model.unpacking import Decoded, ForestBuilder
from structpred.structures.batch import Layout
from structpred.structures.tree import Forest
from structpred_kernels.records import GEOMETRY_FEATURES

from .autograd import decoded_nodes, search_of, summed_loss
from .batch import Part, TreeBatch


class Nodes(NamedTuple):
    """The trees of a batch. Nodes are numbered as all leaves, then all merges.

    Attributes:
        vectors: [nodes, width]. Where components are joined, the vector is zero.
        scores: [merges], raw. Where components are joined, the score is minus infinity.
        children: [merges, 2]: the two nodes of each merge.
    """

    vectors: Tensor
    scores: Tensor
    children: Tensor


class TreeLayer(torch.nn.Module):
    """The recursive network alone: your encoder gives its activations.

    Args:
        width: The length of a node's vector.
        chains: Whether the inputs are `Chain`s, and not `Graph`s.
        **settings: `decoder`, `loss`, `activation`, `carry` and `geometry`, as for a `Model`.
    """

    def __init__(self, width: int, *, chains: bool = False, **settings: Any) -> None:
        super().__init__()
        self.chains = chains
        layout = Layout(chains, features=0, lookups=0, edge_features=0)
        self.settings = ModelSettings(width=width).updated(settings).resolved(layout, not chains)
        self.weights = torch.nn.ParameterDict(
            {
                name: torch.nn.Parameter(scale * torch.randn(shape))
                for name, (shape, scale) in recursion_parameters(self.settings).items()
            }
        )

    def forward(
        self,
        batch: TreeBatch,
        leaves: Tensor,
        context: Tensor | None = None,
        outer: Tensor | None = None,
    ) -> Nodes:
        """Finds the best trees. Their vectors and scores are differentiable; their shape is not.

        Args:
            batch: The inputs.
            leaves: [leaves, width]: the vector of each leaf.
            context: [edges, width], in the order of `batch.edges`. It defaults to zeros.
            outer: [leaves, 2, width], for chains: context for the spans that start, and that end,
                at each leaf. It defaults to zeros.

        Returns:
            Every node of every tree.
        """
        tensors = self._tensors(batch, leaves, context, outer)
        return Nodes(*decoded_nodes(self.settings, batch, *tensors))

    def loss(
        self,
        batch: TreeBatch,
        leaves: Tensor,
        context: Tensor | None = None,
        outer: Tensor | None = None,
    ) -> Tensor:
        """Works out the structure loss.

        Args:
            batch: The inputs, with their correct trees.
            leaves: [leaves, width], as for `forward`.
            context: [edges, width].
            outer: [leaves, 2, width].

        Returns:
            A scalar: the mean over the batch's trees.
        """
        if batch._parts[0].reference is None:
            raise StructpredError("a loss needs a TreeBatch with correct trees")
        tensors = self._tensors(batch, leaves, context, outer)
        total: Tensor = summed_loss(self.settings, batch, *tensors)
        return total / len(batch.inputs)

    def predict(
        self,
        batch: TreeBatch,
        leaves: Tensor,
        context: Tensor | None = None,
        outer: Tensor | None = None,
    ) -> Forest:
        """Finds the best trees, to cut or export.

        Args:
            batch: The inputs.
            leaves: [leaves, width], as for `forward`.
            context: [edges, width].
            outer: [leaves, 2, width].

        Returns:
            A `structpred.Tree` for each input.
        """
        settings, tensors = self.settings, self._tensors(batch, leaves, context, outer)
        builder = ForestBuilder(batch.inputs, settings)

        def decode(backend: Backend, _: int, part: Part) -> None:
            found = settings.decoder.decode(search_of(backend, settings, part, tensors))
            builder.add(part.trees, part.host, Decoded(found.merges, chart=found.chart))

        batch._map(decode)
        return builder.forest

    def _tensors(
        self, batch: TreeBatch, leaves: Tensor, context: Tensor | None, outer: Tensor | None
    ) -> list[Tensor]:
        width, packed = self.settings.width, batch._host
        if packed.is_chain != self.chains:
            raise StructpredError("a TreeLayer takes Chains with chains=True, and otherwise Graphs")
        self.settings.decoder.vectors_needed(
            *map(np.diff, (packed.leaf_offsets, packed.edge_offsets))
        )
        wanted = {
            "leaves": (leaves, (packed.n_leaves, width)),
            "context": (context, (len(packed.edges), width)),
            "outer": (outer, (packed.n_leaves * self.chains, 2, width)),
            "compose": (self.weights["compose"], (width, 2 * width)),
            "score": (self.weights["score"], (width,)),
            "geometry": (self.weights.get("geometry"), (GEOMETRY_FEATURES, width)),
        }
        tensors = []
        for name, (tensor, shape) in wanted.items():
            tensor = leaves.new_zeros(shape) if tensor is None else tensor
            if tensor.shape != shape or tensor.device != batch.device:
                raise StructpredError(
                    f"{name} must be {list(shape)} on {batch.device}, "
                    f"not {list(tensor.shape)} on {tensor.device}"
                )
            tensors.append(tensor.float().contiguous())
        return tensors
