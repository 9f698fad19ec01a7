"""What decoders take and give, and backpropagation through it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from structpred_kernels.records import GEOMETRY_FEATURES, Merges, Network, Pairs

from .backend import Array, Backend, namespace
from .structures.batch import Batch
from .structures.reference import Reference

HELD = -1e6  # the cost of a wrong merge that holds a search to the correct trees


class Activations(NamedTuple):
    """What the recursive network starts from, or the gradient of that."""

    leaves: Array  # [leaves, n]
    context: Array  # [edges, n], the bias included
    outer: Array  # [leaves, 2, n] in a chain: context from just before and after each leaf


@dataclass(frozen=True)
class Search:
    """All that a decoder needs."""

    backend: Backend
    batch: Batch
    network: Network
    activations: Activations
    reference: Reference | None = None
    recording: bool = False  # whether the pairs are wanted, for backpropagation

    def empty_merges(self) -> Merges:
        backend, batch = self.backend, self.batch
        vectors = backend.floats(batch.n_leaves + batch.n_merges, self.network.width)
        vectors[: batch.n_leaves] = self.activations.leaves
        count = batch.n_merges
        return Merges(backend.ints(count, 2), backend.floats(count), backend.ints(count), vectors)

    def empty_pairs(self, offsets: Array, count: int) -> Pairs:
        ints, floats = self.backend.ints, self.backend.floats
        return Pairs(
            offsets,
            children=ints(count, 2),
            node=ints(count),
            hidden=floats(count, self.network.width),
            span=ints(count, 2),
            geometry=floats(count, GEOMETRY_FEATURES),
            left_share=floats(count),
            boundary=floats(count),
            successor=ints(count),
        )


class Derivation(NamedTuple):
    """The trees of a batch. For training, also the pairs that were scored on the way."""

    merges: Merges
    pairs: Pairs
    pair_of_edge: Array  # the first pair that has each edge's context


def activate(network: Network, x: Array) -> Array:
    return 1 - network.gain + network.gain * namespace(x).tanh(network.gain * x)


class Gradient(NamedTuple):
    activations: Activations
    compose: Array
    score: Array
    geometry: Array


def backpropagate(
    search: Search, derivation: Derivation, d_scores: Array, d_vectors: Array
) -> Gradient:
    """From the gradients of the pairs' scores and of the nodes' vectors, which it overwrites."""
    backend, network, xp = search.backend, search.network, search.backend.xp
    pairs, vectors = derivation.pairs, derivation.merges.vectors
    leaves, width = search.batch.n_leaves, network.width
    d_scores = xp.ascontiguousarray(d_scores, np.float32)
    transposed = xp.ascontiguousarray(network.compose.T)
    d_projected = backend.zeros(len(vectors), 2, width)
    d_inputs, d_context = xp.empty_like(pairs.hidden), xp.empty_like(pairs.hidden)
    backend.kernels.backpropagate(
        network,
        transposed.reshape(2, width, width),
        pairs,
        d_scores,
        d_vectors,
        d_projected,
        d_inputs,
        d_context,
    )
    d_projected = d_projected.reshape(len(vectors), 2 * width)
    d_outer = xp.zeros_like(search.activations.outer)
    if search.batch.is_chain:
        for side in range(2):
            backend.add_rows(d_outer.reshape(-1, width), 2 * pairs.span[:, side] + side, d_inputs)
    return Gradient(
        Activations(
            d_vectors[:leaves] + d_projected[:leaves] @ transposed,
            d_context.take(derivation.pair_of_edge, axis=0),
            d_outer,
        ),
        compose=vectors.T @ d_projected,
        score=d_scores @ pairs.hidden,
        geometry=pairs.geometry.T @ d_inputs,
    )
