"""Greedy parsing for one huge graph on a GPU, where `Greedy` would leave the search to the CPU."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from structpred.backend import Array
from structpred.derivation import (
    Activations,
    Derivation,
    Search,
    hidden_vectors,
    pair_geometry,
    parent_vectors,
    scores_of,
)
from structpred.registry.settings import Changeable

from .greedy import Greedy

EDGES_AT_A_TIME = 1 << 18


class Rounds(Greedy):
    """Merges, round after round, all pairs that are each other's best and score above `floor`.

    Each graph is handed over to `Greedy` once a round merges too few of its own regions, so its
    tree does not depend on the rest of the batch. Training and chains use `Greedy` throughout.

    Attributes:
        floor: The lowest raw score that a round merges. Under `MergeLoss`, 0 is an even chance.
        least_share: The share of a graph's regions that a round must merge to be followed by
            another.
    """

    floor: Changeable[float] = 0.0
    least_share: Changeable[Annotated[float, Field(gt=0, le=1)]] = 0.005

    def decode(self, search: Search, cost: float = 0.0) -> Derivation:
        if search.recording or search.reference is not None or search.batch.is_chain:
            return super().decode(search, cost)
        regions = _Regions(search)
        active = search.backend.xp.ones(search.batch.n_trees, bool)
        while len(regions.search.batch.edges) and active.any():
            counts = regions.merge_mutual_best(self.floor, active)
            offsets = regions.search.batch.leaf_offsets
            active &= counts >= self.least_share * (offsets[1:] - offsets[:-1])
        return regions.completed(super().decode(regions.search, cost))


class _Regions:
    """The regions after some rounds, as the leaves of a smaller search."""

    def __init__(self, search: Search) -> None:
        xp, batch = search.backend.xp, search.batch
        self.whole = self.search = search
        self.merges = search.empty_merges()
        self.merged = xp.zeros(batch.n_trees, np.int64)  # so far, in each tree
        self.nodes = xp.arange(batch.n_leaves, dtype=np.int32)
        # By edge, in the order that scored better; NaN until the edge is scored.
        self.scores = xp.full(len(batch.edges), np.nan, np.float32)

    def merge_mutual_best(self, floor: float, active: Array) -> Array:
        """One round in the `active` trees. Returns the number of merges in each."""
        backend, batch, network = self.search.backend, self.search.batch, self.search.network
        xp, (vectors, context, _) = backend.xp, self.search.activations
        perimeters = _add_up(
            self.search, batch.n_leaves, batch.edges.ravel(), batch.boundaries.repeat(2)
        )
        projected = backend.product(vectors, network.compose).reshape(len(vectors), 2, -1)

        def hidden(edges: Array, ends: Array) -> Array:
            geometry = pair_geometry(batch.sizes[ends], perimeters[ends], batch.boundaries[edges])
            left, right = projected[ends[:, 0], 0], projected[ends[:, 1], 1]
            return hidden_vectors(network, left, right, context[edges], geometry)

        ends, scores = batch.edges.copy(), self.scores
        tree_of_edge = batch.tree_of_leaf[ends[:, 0]]
        unscored = xp.flatnonzero(xp.isnan(scores) & active[tree_of_edge])
        for start in range(0, len(unscored), EDGES_AT_A_TIME):
            part = unscored[start : start + EDGES_AT_A_TIME]
            orders = ends[part], ends[part][:, ::-1]
            forward, backward = (scores_of(network, hidden(part, order)) for order in orders)
            scores[part] = xp.maximum(forward, backward)
            ends[part] = xp.where((backward > forward)[:, None], orders[1], orders[0])

        chosen = _mutual_best(self.search, ends, scores)
        chosen = chosen[(scores[chosen] > floor) & active[tree_of_edge[chosen]]]
        chosen = chosen[xp.argsort(tree_of_edge[chosen], kind="stable")]
        (a, b), trees = ends[chosen].T, tree_of_edge[chosen]
        firsts = xp.searchsorted(trees, xp.arange(batch.n_trees + 1))
        places = (self.whole.merge_offsets[:-1] + self.merged - firsts[:-1])[trees]
        places += xp.arange(len(chosen))
        share = batch.sizes[a] / (batch.sizes[a] + batch.sizes[b])
        parents = parent_vectors(
            network, hidden(chosen, ends[chosen]), vectors[a], vectors[b], share
        )
        self.nodes[a] = self._write(places, self.nodes[ends[chosen]], scores[chosen], parents)
        self.merged += firsts[1:] - firsts[:-1]
        self._contract(a, b, ends)
        return firsts[1:] - firsts[:-1]

    def completed(self, rest: Derivation) -> Derivation:
        """The whole trees, given those over the regions that are left."""
        xp, (children, scores, _, vectors) = self.search.backend.xp, rest.merges
        places = xp.arange(len(scores)) + xp.cumsum(self.merged)[self.search.tree_of_merge]
        nodes = xp.concatenate([self.nodes, self.whole.batch.n_leaves + places])
        self._write(places, nodes[children], scores, vectors[len(self.nodes) :])
        self.merges.wrong[...] = 0
        return replace(rest, merges=self.merges, search=self.whole)

    def _write(self, places: Array, children: Array, scores: Array, vectors: Array) -> Array:
        nodes = self.whole.batch.n_leaves + places
        self.merges.children[places], self.merges.scores[places] = children, scores
        self.merges.vectors[nodes] = vectors
        return nodes

    def _contract(self, a: Array, b: Array, ends: Array) -> None:
        """Folds each region `b` into its `a`, and pools the edges that then coincide."""
        search, batch, xp = self.search, self.search.batch, self.search.backend.xp
        changed = xp.zeros(batch.n_leaves, bool)
        changed[b] = True
        kept, number = xp.flatnonzero(~changed), xp.cumsum(~changed) - 1
        self.nodes, tree_of_leaf = self.nodes[kept], batch.tree_of_leaf[kept]
        number[b], changed[a] = number[a], True
        scores = xp.where(changed[ends[:, 0]] | changed[ends[:, 1]], np.nan, self.scores)
        ends = number[ends]
        outer = xp.flatnonzero(ends[:, 0] != ends[:, 1])
        keys = (xp.minimum(*ends.T) * len(kept) + xp.maximum(*ends.T))[outer]
        _, first, pooled = xp.unique(keys, return_index=True, return_inverse=True)

        boundaries = _add_up(search, len(first), pooled, batch.boundaries[outer])
        shares = batch.boundaries[outer] / boundaries[pooled]
        context = search.backend.zeros(len(first), search.network.width)
        search.backend.add_rows(context, pooled, search.activations.context, outer, shares)
        self.scores, edges = scores[outer[first]], ends[outer[first]].astype(np.int32)
        trees = xp.arange(batch.n_trees + 1)
        smaller = batch._replace(
            leaf_offsets=xp.searchsorted(tree_of_leaf, trees).astype(np.int32),
            edge_offsets=xp.searchsorted(tree_of_leaf[edges[:, 0]], trees).astype(np.int32),
            tree_of_leaf=tree_of_leaf,
            sizes=_add_up(search, len(kept), number, batch.sizes),
            edges=edges,
            boundaries=boundaries,
        )
        start = Activations(self.merges.vectors[self.nodes], context, search.activations.outer)
        self.search = replace(search, batch=smaller, activations=start)


def _mutual_best(search: Search, ends: Array, scores: Array) -> Array:
    """The edges that are the best of both their regions, best first. A tie goes to the earlier."""
    xp = search.backend.xp
    ranked = xp.argsort(-scores, kind="stable")
    mentions = ends[ranked].ravel()
    is_first = xp.zeros(len(mentions), bool)
    is_first[xp.unique(mentions, return_index=True)[1]] = True
    return ranked[is_first[0::2] & is_first[1::2]]


def _add_up(search: Search, count: int, targets: Array, values: Array) -> Array:
    # Not `bincount`: CuPy gives that to CUB, which needs gigabytes for millions of bins.
    return search.backend.add_rows(search.backend.zeros(count, 1), targets, values[:, None])[:, 0]
