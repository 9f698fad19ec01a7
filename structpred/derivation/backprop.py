"""Backpropagation through structure."""

from typing import NamedTuple

import numpy as np

from structpred.backend import Array

from .search import Activations
from .trees import Derivation


class Gradient(NamedTuple):
    """The gradient of all that a search starts from."""

    activations: Activations
    compose: Array
    score: Array
    geometry: Array

    def arrays(self) -> list[Array]:
        return [*self.activations, *self[1:]]

    def add(self, other: "Gradient") -> "Gradient":
        """Adds in place."""
        for total, part in zip(self.arrays(), other.arrays(), strict=True):
            total += part
        return self


def backpropagate(
    derivation: Derivation,
    d_pair_scores: Array = None,
    d_merge_scores: Array = None,
    d_vectors: Array = None,
    scale: float = 1.0,
) -> Gradient:
    """From the gradients of the scores, times `scale`, and of the vectors, which it overwrites."""
    search, pairs, vectors = derivation.search, derivation.pairs, derivation.merges.vectors
    backend, network, xp = search.backend, search.network, search.backend.xp
    leaves, width = search.batch.n_leaves, network.width
    d_scores = _by_pair(derivation, d_pair_scores, d_merge_scores)
    d_scores = xp.multiply(d_scores, scale, dtype=np.float32)
    d_vectors = xp.zeros_like(vectors) if d_vectors is None else d_vectors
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


def _by_pair(derivation: Derivation, by_pair: Array, by_merge: Array) -> Array:
    backend, node = derivation.search.backend, derivation.pairs.node
    if by_merge is None:
        return backend.zeros(len(node)) if by_pair is None else by_pair
    by_node = backend.zeros(len(derivation.merges.vectors) + 1)  # the last is for a node of -1
    by_node[derivation.search.batch.n_leaves : -1] = by_merge
    return by_node.take(node) if by_pair is None else by_node.take(node) + by_pair
