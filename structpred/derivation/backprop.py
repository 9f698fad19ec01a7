"""Backpropagation through structure."""

from typing import NamedTuple

import numpy as np

from structpred.backend import Array

from .search import Activations, Search
from .trees import Derivation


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
