"""The decoders and losses as a PyTorch module, on the same kernels.

Tensors go to the kernels and come back by DLPack, so nothing is copied on a GPU.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.utils.dlpack import from_dlpack

from structpred_kernels.records import GEOMETRY_FEATURES

from .backend import Array, Backend, get_backend
from .derivation import Activations, Gradient, Search, backpropagate
from .errors import StructpredError
from .model.fitting import check_examples
from .model.network import recursion, recursion_parameters
from .model.settings import ModelSettings, Resolved
from .model.unpacking import Decoded, ForestBuilder
from .structures.batch import Layout, pack
from .structures.correct import CorrectTrees
from .structures.inputs import Input
from .structures.reference import pack_references, resolve
from .structures.tree import Forest
from .threads import serial_blas

__all__ = ["Nodes", "TreeBatch", "TreeLayer"]


class TreeBatch:
    """Inputs packed on a device, with their correct trees if a loss is wanted.

    `features`, `lookups`, `edge_features` and `edges` are tensors for an encoder to read, with
    leaves numbered through the batch. Activations must follow their rows.
    """

    def __init__(
        self,
        inputs: Sequence[Input],
        correct: Sequence[CorrectTrees] | None = None,
        device: torch.device | str = "cpu",
    ) -> None:
        if not inputs:
            raise StructpredError("a batch needs at least one input")
        Layout.shared_by(inputs)
        self.inputs, self.device = inputs, torch.empty(0, device=device).device
        self.host = pack(inputs).weighted(units=(1.0, 1.0))
        self.reference = None
        with _on(self.device) as backend:
            self.packed = backend.put(self.host)
            if correct is not None:
                check_examples(inputs, correct)
                self.reference = backend.put(pack_references(list(map(resolve, inputs, correct))))
        self.features, self.edge_features = (
            _tensor(values).float() for values in (self.packed.features, self.packed.edge_features)
        )
        self.lookups, self.edges = (
            _tensor(values).long() for values in (self.packed.lookups, self.packed.edges)
        )


class Nodes(NamedTuple):
    """The trees of a batch: all leaves, then all merges. Joins of components have zero vectors."""

    vectors: Tensor  # [nodes, width]
    scores: Tensor  # [merges]
    children: Tensor  # [merges, 2]


class TreeLayer(torch.nn.Module):
    """The recursive network alone: your encoder gives its activations.

    `leaves` is [leaves, width] and `context` [edges, width]. For chains, `outer` is
    [leaves, 2, width]: context for spans that start, and that end, at each leaf. `settings` are
    `decoder`, `loss`, `activation`, `carry` and `geometry`, as for a `Model`.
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
        """The best trees. Their vectors and scores are differentiable; their shape is not."""
        return Nodes(*_decode(self.settings, batch, *self._tensors(batch, leaves, context, outer)))

    def loss(
        self,
        batch: TreeBatch,
        leaves: Tensor,
        context: Tensor | None = None,
        outer: Tensor | None = None,
    ) -> Tensor:
        """The structure loss, as a mean over the batch's trees."""
        if batch.reference is None:
            raise StructpredError("a loss needs a TreeBatch with correct trees")
        total: Tensor = _loss(self.settings, batch, *self._tensors(batch, leaves, context, outer))
        return total / len(batch.inputs)

    def predict(
        self,
        batch: TreeBatch,
        leaves: Tensor,
        context: Tensor | None = None,
        outer: Tensor | None = None,
    ) -> Forest:
        """The best trees as `structpred.Tree`s, to cut or export."""
        settings, tensors = self.settings, self._tensors(batch, leaves, context, outer)
        builder = ForestBuilder(batch.inputs, settings)
        with _on(batch.device) as backend:
            merges = settings.decoder.decode(_search(backend, settings, batch, tensors)).merges
            builder.add(np.arange(len(batch.inputs)), batch.host, Decoded(merges))
        return builder.forest

    def _tensors(
        self, batch: TreeBatch, leaves: Tensor, context: Tensor | None, outer: Tensor | None
    ) -> list[Tensor]:
        width, packed = self.settings.width, batch.host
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


class _Decode(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, settings: Resolved, batch: TreeBatch, *tensors: Tensor
    ) -> tuple[Tensor, ...]:
        with _on(batch.device) as backend:
            search = _search(backend, settings, batch, tensors)
            search = replace(search, recording=any(ctx.needs_input_grad))
            derivation = settings.decoder.decode(search)
            children, scores, _, vectors = derivation.merges
            vectors[len(tensors[0]) :][backend.xp.isneginf(scores)] = 0
            outputs = _tensor(vectors), _tensor(scores), _tensor(children).long()
        ctx.state = batch.device, search, derivation
        ctx.save_for_backward(*tensors, outputs[0])  # so that changing them in place is an error
        return outputs

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_vectors: Tensor, d_scores: Tensor, _: Tensor) -> tuple[Any, ...]:
        (device, search, derivation), leaves = ctx.state, len(ctx.saved_tensors[0])
        with _on(device) as backend:
            node = derivation.pairs.node
            d_pairs = backend.xp.where(
                node >= 0, _array(backend, d_scores)[(node - leaves).clip(0)], 0
            )
            gradient = backpropagate(search, derivation, d_pairs, _array(backend, d_vectors).copy())
            return None, None, *_flat(gradient)


class _Loss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, settings: Resolved, batch: TreeBatch, *tensors: Tensor) -> Tensor:
        with _on(batch.device) as backend:
            search = _search(backend, settings, batch, tensors)
            search = replace(search, reference=batch.reference, recording=True)
            terms = settings.loss.terms(settings.decoder, search)
            parts = [
                _flat(
                    backpropagate(
                        search, found, d_scores, backend.xp.zeros_like(found.merges.vectors)
                    )
                )
                for found, _, d_scores in terms
            ]
        ctx.gradients = [sum(gradients) for gradients in zip(*parts, strict=True)]
        return tensors[0].new_tensor(sum(term.value for term in terms))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Any, ...]:
        return None, None, *(d_loss * gradient for gradient in ctx.gradients)


_decode: Callable[..., Any] = _Decode.apply
_loss: Callable[..., Any] = _Loss.apply


@contextmanager
def _on(device: torch.device) -> Iterator[Backend]:
    if device.type not in ("cpu", "cuda"):
        raise StructpredError(f"the kernels run on cpu and cuda, not on {device.type}")
    backend = get_backend("cpu" if device.type == "cpu" else "cuda")
    with serial_blas() if device.type == "cpu" else backend.xp.cuda.Device(device.index):
        yield backend


def _search(
    backend: Backend, settings: Resolved, batch: TreeBatch, tensors: Sequence[Tensor]
) -> Search:
    arrays = [_array(backend, tensor) for tensor in tensors]
    return Search(backend, batch.packed, recursion(settings, *arrays[3:]), Activations(*arrays[:3]))


def _array(backend: Backend, tensor: Tensor) -> Array:
    return backend.xp.from_dlpack(tensor.detach().contiguous())


def _tensor(array: Array) -> Tensor:
    return from_dlpack(array)


def _flat(gradient: Gradient) -> list[Tensor]:
    return [_tensor(array) for array in (*gradient.activations, *gradient[1:])]
