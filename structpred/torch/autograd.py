"""The kernels' forward and backward passes as PyTorch functions.

Both take six tensors: the three activations, then the three weights of the recursion.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.utils.dlpack import from_dlpack

from structpred.backend import Array, Backend
from structpred.derivation import Activations, Derivation, Gradient, Search, backpropagate
from structpred.model.network import recursion
from structpred.model.settings import Resolved

from .batch import Part, TreeBatch


def search_of(
    backend: Backend, settings: Resolved, part: Part, tensors: Sequence[Tensor]
) -> Search:
    leaves, context, outer, *weights = (_array(backend, tensor) for tensor in tensors)
    start = Activations(leaves[part.leaves], context[part.edges], outer[part.leaves])
    return Search(backend, part.packed, recursion(settings, *weights), start)


class _Decode(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, settings: Resolved, batch: TreeBatch, *tensors: Tensor
    ) -> tuple[Tensor, ...]:
        def decode(backend: Backend, _: int, part: Part) -> Derivation:
            search = search_of(backend, settings, part, tensors)
            return settings.decoder.decode(replace(search, recording=any(ctx.needs_input_grad)))

        ctx.batch, ctx.found = batch, batch._map(decode)
        ctx.save_for_backward(*tensors)  # so that changing them in place is an error
        vectors, scores, children = [tensors[0]], [], []
        for part, found in zip(batch._parts, ctx.found, strict=True):
            leaves, nodes = part.host.n_leaves, from_dlpack(found.merges.children).long()
            shift = len(tensors[0]) + part.merges.start - leaves
            children.append(torch.where(nodes < leaves, nodes + part.leaves.start, nodes + shift))
            scores.append(from_dlpack(found.merges.scores))
            joins = scores[-1].isneginf()[:, None]
            vectors.append(from_dlpack(found.merges.vectors)[leaves:].masked_fill(joins, 0))
        return torch.cat(vectors), torch.cat(scores), torch.cat(children)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_vectors: Tensor, d_scores: Tensor, _: Tensor) -> tuple[Any, ...]:
        d_merges = d_vectors[len(ctx.saved_tensors[0]) :]

        def gradient(backend: Backend, number: int, part: Part) -> Gradient:
            d_nodes = torch.cat([d_vectors[part.leaves], d_merges[part.merges]])
            return backpropagate(
                ctx.found[number],
                d_merge_scores=_array(backend, d_scores[part.merges]),
                d_vectors=_array(backend, d_nodes),
            )

        return None, None, *_joined(ctx.batch._map(gradient))


class _Loss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, settings: Resolved, batch: TreeBatch, *tensors: Tensor) -> Tensor:
        def evaluate(backend: Backend, _: int, part: Part) -> tuple[Tensor, Gradient]:
            search = search_of(backend, settings, part, tensors)
            search = replace(search, reference=part.reference, recording=True)
            terms = settings.loss.terms(settings.decoder, search)
            value = backend.zeros(1) + sum(term.value for term in terms)
            parts = (backpropagate(t.derivation, t.d_pair_scores, t.d_merge_scores) for t in terms)
            return from_dlpack(value), functools.reduce(Gradient.add, parts)

        values, gradients = zip(*batch._map(evaluate), strict=True)
        ctx.gradients = _joined(gradients)
        return torch.cat(values).sum().float()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Any, ...]:
        return None, None, *(d_loss * gradient for gradient in ctx.gradients)


decoded_nodes: Callable[..., Any] = _Decode.apply
summed_loss: Callable[..., Any] = _Loss.apply


def _array(backend: Backend, tensor: Tensor) -> Array:
    return backend.xp.from_dlpack(tensor.detach().contiguous())


def _joined(gradients: Sequence[Gradient]) -> list[Tensor]:
    """The parts' gradients as the whole batch's: activations end to end, and weights summed."""
    columns = list(zip(*(map(from_dlpack, each.arrays()) for each in gradients), strict=True))
    return [*map(torch.cat, columns[:3]), *(torch.stack(c).sum(dim=0) for c in columns[3:])]
